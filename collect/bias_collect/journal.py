"""The SQLite journal, which keeps each finished call so that none is asked twice."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bias_collect.backends.base import Prefix, Reply, Request
from bias_schemas.errors import InputError

JOURNAL_FILE = "journal.sqlite"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def call_keys(fingerprint: dict[str, Any], requests: Sequence[Request]) -> list[str]:
    """A hash of all that decides each answer. A prompt's name and design columns do not."""
    starts: dict[Prefix, str] = {}
    for request in requests:
        if request.prefix not in starts:
            starts[request.prefix] = digest([fingerprint, request.prefix])
    return [
        digest([starts[r.prefix], r.message, r.max_tokens, r.reply_start, r.sample])
        for r in requests
    ]


class Journal:
    def __init__(self, folder: Path) -> None:
        path = folder / JOURNAL_FILE
        self._database = sqlite3.connect(path)
        try:
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, reply TEXT NOT NULL)"
            )
        except sqlite3.DatabaseError as error:
            self.close()
            raise InputError(
                f"{path} cannot be opened ({error}). Restore it, or move it away to start afresh."
            ) from None

    def find(self, keys: Iterable[str]) -> dict[str, Reply]:
        query = "SELECT key, reply FROM calls WHERE key = ?"
        rows = (row for key in keys for row in self._database.execute(query, (key,)))
        return {key: Reply(**json.loads(reply)) for key, reply in rows}

    def add(self, replies: dict[str, Reply]) -> None:
        """Commit at once. An error is not kept, so the next run asks again."""
        rows = [(key, json.dumps(asdict(r))) for key, r in replies.items() if r.status != "error"]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO calls VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()
