"""journal.sqlite as a file: its tables, and finding damage in it.

SQLite checks the structure of its pages but not the text in them, so each row has a checksum.
"""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

JOURNAL_FILE = "journal.sqlite"

# `calls` only grows at its end. A stored index would have each commit rewrite pages all over the
# file, which triples the time at millions of calls.
TABLES = """
CREATE TABLE IF NOT EXISTS calls (key TEXT NOT NULL, reply TEXT NOT NULL, crc INTEGER);
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT NOT NULL, crc INTEGER);
CREATE TABLE IF NOT EXISTS holds (key TEXT PRIMARY KEY, value TEXT NOT NULL, crc INTEGER);
CREATE TABLE IF NOT EXISTS batches (
    owner TEXT NOT NULL, sent REAL NOT NULL, name TEXT, keys TEXT, crc INTEGER
);
"""
_CHECKED = {
    "calls": "key || reply",
    "facts": "key || value",
    "holds": "key || value",
    "batches": "owner || quote(name) || quote(keys)",
}
# For each table, the SQL that gives a row's checksum.
CHECKSUM = {table: f"crc32(CAST({text} AS BLOB))" for table, text in _CHECKED.items()}


def connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, uri=isinstance(path, str))
    database.create_function("crc32", 1, zlib.crc32, deterministic=True)
    return database


def connect_to_read(path: Path) -> sqlite3.Connection:
    """It leaves no file behind, and works in a folder that cannot be written."""
    in_use = path.with_name(f"{path.name}-wal").exists()
    return connect(f"{path.resolve().as_uri()}?{'mode=ro' if in_use else 'immutable=1'}")


def sound_rows(database: sqlite3.Connection) -> dict[str, str]:
    """For each table that can be checked, the SQL condition that a row meets if it is undamaged."""
    tables = database.execute("SELECT name FROM sqlite_master").fetchall()
    if ("costs",) in tables:
        # Format 1 had no checksums, and wrote each reply as JSON in ASCII.
        return {"calls": "json_valid(reply) AND key || reply NOT GLOB '*[^ -~]*'"}
    return {table: f"crc IS {checksum}" for table, checksum in CHECKSUM.items()} if tables else {}


def journal_damage(folder: Path) -> str | None:
    """What is wrong with the folder's journal, if it has one."""
    path = folder / JOURNAL_FILE
    if not path.exists():
        return None
    try:
        with closing(connect_to_read(path)) as database:
            if database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                return f"{path} is damaged: its pages do not fit together."
            bad = sum(
                database.execute(f"SELECT count(*) FROM {table} WHERE NOT ({sound})").fetchone()[0]
                for table, sound in sound_rows(database).items()
            )
    except (sqlite3.DatabaseError, UnicodeError) as error:
        return f"{path} is damaged: it cannot be read ({error})."
    rows = "1 row has" if bad == 1 else f"{bad:,} rows have"
    return f"{path} is damaged: {rows} changed since being written." if bad else None
