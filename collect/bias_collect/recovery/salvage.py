"""A damaged journal is kept under another name, and its sound rows go into a new one."""

import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from bias_collect.journal import Journal
from bias_schemas.errors import InputError
from bias_schemas.journal import (
    CHECKSUM,
    JOURNAL_FILE,
    connect,
    connect_to_read,
    journal_damage,
    sound_rows,
)

_UNREADABLE = (sqlite3.DatabaseError, UnicodeError)
_COLUMNS = {
    "calls": "key, reply",
    "facts": "key, value",
    "holds": "key, value",
    "batches": "owner, sent, name, keys",
}


def require_sound_journal(folder: Path) -> None:
    """The run stops even so, as what could not be saved would be paid for again."""
    if not (damage := journal_damage(folder)):
        return
    names = (folder / f"{JOURNAL_FILE}.damaged-{number}" for number in count(1))
    kept = next(name for name in names if not name.exists())
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            (folder / f"{JOURNAL_FILE}{ending}").rename(f"{kept}{ending}")
    with closing(Journal(folder)) as journal:
        _copy_sound_rows(kept, journal.path)
        # So that the next run takes in what the tables hold.
        journal.note("tables", None)
        saved = len(journal)
    raise InputError(
        f"{damage} It is now {kept.name}, and a new journal has the {saved:,} calls that could be "
        "read from it. The next run adds those in the folder's tables, and asks for any that are "
        "still lacking. To see first how many, run with --dry-run."
    )


def _copy_sound_rows(damaged: Path, new: Path) -> None:
    with closing(connect(new)) as target, target, closing(connect_to_read(damaged)) as source:
        tables = {}
        with suppress(*_UNREADABLE):
            tables = sound_rows(source)
        for table, sound in tables.items():
            columns = _COLUMNS[table]
            query = f"SELECT rowid, {columns} FROM {table} WHERE {sound} ORDER BY rowid"
            rows = {}
            # From both ends, as reading stops at a damaged page.
            for order in ("ASC", "DESC"):
                with suppress(*_UNREADABLE):
                    for place, *row in source.execute(f"{query} {order}"):
                        rows[place] = row
            marks = ", ".join("?" for _ in columns.split(","))
            insert = f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})"
            target.executemany(insert, (rows[place] for place in sorted(rows)))
            target.execute(f"UPDATE {table} SET crc = {CHECKSUM[table]}")
