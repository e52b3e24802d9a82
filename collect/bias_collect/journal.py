"""The SQLite journal, which keeps each finished call so that none is asked twice."""

import io
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow.json import ParseOptions, ReadOptions, read_json

from bias_collect.backends.base import Finished, Prefix, Reply, Request
from bias_schemas.files import digest as digest
from bias_schemas.journal import CHECKSUM, JOURNAL_FILE, TABLES, connect, connect_to_read
from bias_schemas.run import CALLS

# A commit outlives a killed process without waiting for the disk. A power cut can lose the last
# commits, but not damage the file. `places` is the index of `calls`, made when it is read.
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA temp.cache_size = -262144;
PRAGMA wal_autocheckpoint = 20000;
CREATE TEMP TABLE places (key TEXT PRIMARY KEY, place INTEGER NOT NULL) WITHOUT ROWID;
"""
_FROM_FORMAT_1 = f"""
BEGIN;
ALTER TABLE calls ADD COLUMN crc INTEGER;
ALTER TABLE batches ADD COLUMN crc INTEGER;
{TABLES}
INSERT INTO facts SELECT 'spent', printf('%.17g', total(cost)), NULL FROM costs;
INSERT INTO facts SELECT 'unfinished format 1', 'true', NULL FROM calls LIMIT 1;
DROP TABLE costs;
{"".join(f"UPDATE {table} SET crc = {checksum};" for table, checksum in CHECKSUM.items())}
COMMIT;
"""
REPLIES = pa.schema(
    dict.fromkeys(["status", "text", "stop_reason", "error", "tool_calls"], pa.string())
    | dict.fromkeys(["log_odds", "answer_mass"], pa.float64())
    | dict.fromkeys(["input_tokens", "output_tokens"], pa.int64())
    | {"log_probs": pa.list_(pa.float64()), "made_at": pa.timestamp("ms", "UTC")}
)
CALLS_AT_ONCE = 10_000
_RARE: slice = slice(Request._fields.index("choices"), Request._fields.index("key"))
_USUAL: Any = Request("", (), "")[_RARE]


def key_maker(fingerprint: dict[str, Any]) -> Callable[[Request], str]:
    """Hashes all that decides an answer. A prompt's name and design columns do not."""

    @lru_cache(maxsize=16384)
    def start(prefix: Prefix) -> str:
        return digest([fingerprint, prefix])

    def key(request: Request) -> str:
        parts: list[Any] = [start(request.prefix), *request[2 : _RARE.start]]
        if request[_RARE] != _USUAL:
            # By name and only where set, so that a new field leaves the old keys as they are.
            rare = zip(Request._fields[_RARE], [*request][_RARE], _USUAL, strict=True)
            parts.append({name: value for name, value, usual in rare if value != usual})
        return digest(parts)

    return key


def as_json(reply: Reply) -> str:
    return json.dumps({k: v for k, v in zip(Reply._fields, reply, strict=True) if v is not None})


def as_table(replies: Iterable[str]) -> pa.Table:
    """A row for each reply, from its JSON."""
    lines = "\n".join(replies).encode()
    return read_json(
        io.BytesIO(lines),
        ReadOptions(use_threads=False, block_size=len(lines) + 1),
        ParseOptions(explicit_schema=REPLIES, unexpected_field_behavior="ignore"),
    )


class Batch(NamedTuple):
    """Calls handed to a service to answer later. It has a name once the service confirms it."""

    row: int
    sent: float
    name: str | None
    keys: list[str]


class Journal:
    """The caller has made sure that the file is not damaged."""

    def __init__(self, folder: Path, scratch: bool = False) -> None:
        """`scratch` opens a copy that is thrown away, and leaves the folder as it is."""
        self.path, self._indexed = folder / JOURNAL_FILE, 0
        with self._explained():
            self._database = connect("" if scratch else self.path)
            if scratch and self.path.exists():
                with closing(connect_to_read(self.path)) as stored:
                    stored.backup(self._database)
            self._database.executescript(_SETTINGS)
            older = self._rows("SELECT 1 FROM sqlite_master WHERE name = 'costs'")
            self._database.executescript(_FROM_FORMAT_1 if older else f"BEGIN; {TABLES} COMMIT;")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise OSError(
                f"{self.path} cannot be written ({error}). Free some disk space, or make the "
                "folder writable, and run the same command: the calls that it holds are kept."
            ) from None

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._explained(), self._database:
            return self._database.execute(query, values).fetchall()

    def _put(self, table: str, rows: Iterable[tuple[str, str]]) -> None:
        """Part of the caller's transaction."""
        insert = f"INSERT OR REPLACE INTO {table} VALUES (?1, ?2, crc32(CAST(?1 || ?2 AS BLOB)))"
        self._database.executemany(insert, rows)

    # Calls

    def __len__(self) -> int:
        return self._rows("SELECT coalesce(max(rowid), 0) FROM calls")[0][0]

    def _look_up(self, keys: Sequence[str], what: str) -> list[Any]:
        """A value for each key, in order. Of two replies with one key, the last counts."""
        if (last := len(self)) > self._indexed:
            new = "SELECT key, rowid FROM calls WHERE rowid > ? ORDER BY key, rowid"
            self._rows(f"INSERT OR REPLACE INTO places {new}", self._indexed)
            self._indexed = last
        found = f"SELECT {what} FROM places WHERE key = wanted.value"
        query = f"SELECT ({found}) FROM json_each(?) wanted"
        return [value for (value,) in self._rows(query, json.dumps(keys))]

    def places(self, keys: Sequence[str]) -> list[int]:
        """Each call's place in the order of arrival, from 1. It is 0 for one that is lacking."""
        return [place or 0 for place in self._look_up(keys, "place")]

    def replies(self, keys: Sequence[str]) -> list[str | None]:
        """Each call's reply, as JSON."""
        return self._look_up(keys, "(SELECT reply FROM calls WHERE rowid = place)")

    def add(self, finished: Finished, cost: float | None = None) -> None:
        """Commit at once. An error is not kept, so the next run asks again."""
        with self._explained(), self._database:
            self._put("calls", ((key, as_json(r)) for key, r in finished if r.status != "error"))
            if cost is not None:
                settled = [(key,) for key, _ in finished]
                self._database.executemany("DELETE FROM holds WHERE key = ?", settled)
                self._spend(cost)

    def export(self) -> Iterator[pa.Table]:
        with self._explained():
            rows = self._database.execute("SELECT key, reply FROM calls ORDER BY rowid")
            while part := rows.fetchmany(CALLS_AT_ONCE):
                yield pa.table(list(zip(*part, strict=True)), schema=CALLS)

    def take_in(self, calls: dict[str, str]) -> None:
        """Add replies, as JSON by key, from a copy of a journal. They outrank its own."""
        held = zip(calls.items(), self.replies(list(calls)), strict=True)
        new = [(key, reply) for (key, reply), own in held if reply != own]
        with self._explained(), self._database:
            self._put("calls", new)

    # Facts about the folder

    def fact(self, name: str, otherwise: Any = None) -> Any:
        found = self._database.execute("SELECT value FROM facts WHERE key = ?", [name]).fetchone()
        return json.loads(found[0]) if found else otherwise

    def note(self, name: str, value: Any) -> None:
        with self._explained(), self._database:
            self._put("facts", [(name, json.dumps(value))])

    # Money

    def _spend(self, cost: float) -> None:
        self._put("facts", [("spent", json.dumps(self.fact("spent", 0) + cost))])

    def spent(self) -> float:
        """With the most that the calls under way can cost."""
        return self.fact("spent", 0) + self._rows("SELECT total(value) FROM holds")[0][0]

    def hold(self, key: str, cost: float) -> None:
        """Before a call is sent, so that it counts even if this process never sees its reply."""
        with self._explained(), self._database:
            self._put("holds", [(key, repr(cost))])

    def end_holds(self, *, billed: bool) -> None:
        """For the calls that got no reply and wait in no batch."""
        waiting = "SELECT json_each.value FROM batches, json_each(batches.keys)"
        delete = f"DELETE FROM holds WHERE key NOT IN ({waiting}) RETURNING value"
        with self._explained(), self._database:
            costs = [float(cost) for (cost,) in self._database.execute(delete)]
            if billed and costs:
                self._spend(sum(costs))

    # Batches

    def _change_batches(self, query: str, *values: Any) -> None:
        with self._explained(), self._database:
            self._database.execute(query, values)
            self._database.execute(
                f"UPDATE batches SET crc = {CHECKSUM['batches']} WHERE crc IS NULL"
            )

    def intend_batch(self, owner: str, keys: list[str]) -> Batch:
        sent = time.time()
        insert = "INSERT INTO batches VALUES (?, ?, NULL, ?, NULL)"
        self._change_batches(insert, owner, sent, json.dumps(keys))
        [(row,)] = self._rows("SELECT max(rowid) FROM batches")
        # Unlike a call, a batch is too dear to lose to a power cut.
        self._rows("PRAGMA wal_checkpoint(FULL)")
        return Batch(row, sent, None, keys)

    def name_batch(self, batch: Batch, name: str) -> None:
        update = "UPDATE batches SET name = ?, crc = NULL WHERE rowid = ?"
        self._change_batches(update, name, batch.row)

    def end_batch(self, batch: Batch | None = None) -> None:
        """Stop waiting for this batch, or for all. Its name stays, so that it is known as ours."""
        update = "UPDATE batches SET keys = NULL, crc = NULL WHERE rowid = coalesce(?, rowid)"
        self._change_batches(update, batch and batch.row)

    def open_batches(self, owner: str) -> Iterator[Batch]:
        query = "SELECT rowid, sent, name FROM batches WHERE owner = ? AND keys IS NOT NULL"
        for row, sent, name in self._rows(query, owner):
            [(keys,)] = self._rows("SELECT keys FROM batches WHERE rowid = ?", row)
            yield Batch(row, sent, name, json.loads(keys))

    def batch_names(self) -> set[str]:
        return {name for (name,) in self._rows("SELECT name FROM batches")}

    def close(self) -> None:
        self._database.close()
