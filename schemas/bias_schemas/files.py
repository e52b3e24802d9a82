"""Reading text as people save it, and writing files that are never half there."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, suggestion

MOST_BYTES, MOST_CELLS = 2_000_000_000, 200_000_000
_encode = json.JSONEncoder(sort_keys=True).encode


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not path.is_file():
        beside = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = suggestion(path.name, sorted(beside)) if beside else "Check the path."
        raise InputError(f"{path}: no such file. {hint}")


def require_size(path: Path, size: int, cells: int = 0) -> None:
    """Refuse what would not fit in memory. `size` is in bytes, once unpacked."""
    if size > MOST_BYTES or cells > MOST_CELLS:
        found = f"{size / 1e9:,.1f} GB" if size > MOST_BYTES else f"{cells:,} cells"
        raise InputError(
            f"{path} is too large: it holds {found}, and the limit is {MOST_BYTES / 1e9:.0f} GB or "
            f"{MOST_CELLS:,} cells. Split it, or keep only the rows and columns that you need."
        )


def read_unicode(path: Path) -> str:
    """For TOML and JSON, whose standards rule out Windows-1252.

    Among so much punctuation the detector would take a lone UTF-8 "’" for three of its letters.
    """
    require_file(path)
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16"]).best()
    if text is None:
        raise InputError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.")
    return str(text)


def read_text(path: Path, encoding: str | None = None) -> str:
    require_file(path)
    raw = path.read_bytes()
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise InputError(
                f'{path}: no encoding "{encoding}". Name one such as utf-8, cp1251 or shift_jis.'
            ) from None
        except UnicodeError:
            raise InputError(f"{path} is not text in {encoding}. Name another encoding.") from None
    # Left to choose among all code pages, the detector misreads short Western text.
    text = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or name its "
            "encoding."
        )
    return str(text)


def digest(value: Any) -> str:
    return hashlib.sha256(_encode(value).encode()).hexdigest()[:32]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` once it is whole and on disk."""
    scratch = path.with_name(f".{path.name}.part")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def require_known_format(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer bias-stats; this one reads formats up to "
            f"{FORMAT_VERSION}. Upgrade bias-stats."
        )
