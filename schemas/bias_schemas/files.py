"""Reading text as people save it, and writing files that are never half there."""

import codecs
import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, suggestion

MOST_BYTES, MOST_CELLS = 2_000_000_000, 200_000_000
_WESTERN = "windows-1252"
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
            f"{path} is too large: it holds {found} or more, and the limit is "
            f"{MOST_BYTES / 1e9:.0f} GB or {MOST_CELLS:,} cells. Split it, or keep only the rows "
            "and columns that you need."
        )


def read_text(path: Path) -> str:
    require_file(path)
    text, doubts = decoded(path.read_bytes(), path)
    for doubt in doubts:
        warnings.warn(f"{path}: {doubt}.", stacklevel=1)
    return text


def decoded(raw: bytes, path: Path, encoding: str | None = None) -> tuple[str, tuple[str, ...]]:
    """The text, and a note if its encoding was a guess."""
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff"), ()
        except LookupError:
            raise InputError(
                f'{path}: no encoding "{encoding}". Name one such as utf-8, cp1251 or shift_jis.'
            ) from None
        except UnicodeError:
            raise InputError(f"{path} is not text in {encoding}. Name another encoding.") from None
    # The library takes an empty text for a failure.
    if raw in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", ()
    found = UnicodeDammit(raw, user_encodings=["utf-8", _WESTERN])
    if found.original_encoding == _WESTERN and not found.contains_replacement_characters:
        return str(found.unicode_markup), (
            "read as Windows-1252, as it is not UTF-8 (if letters look wrong, save it as UTF-8, or "
            "name a table's encoding)",
        )
    # Any other encoding but the first that it tried is a guess among all code pages.
    if len(found.tried_encodings) > 1:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or name its "
            "encoding."
        )
    return str(found.unicode_markup), ()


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
