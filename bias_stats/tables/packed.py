"""Compressed files: the name and the bytes of the one table that each holds."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from bias_schemas.errors import InputError, quoted
from bias_schemas.files import require_size

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

DAMAGE = (zipfile.BadZipFile, zlib.error, zstd.ZstdError, lzma.LZMAError, EOFError, RuntimeError)
_STREAMS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (*_STREAMS, ".zip")


def unpacked_name(path: Path) -> PurePath:
    if path.suffix.lower() == ".zip":
        with _opened(path) as member:
            return PurePath(member.name)
    return PurePath(path.stem if is_packed(path) else path.name)


def unpacked(path: Path) -> bytes:
    """It is measured first, in pieces, as the size that such a file states can be wrong."""
    if not is_packed(path):
        return path.read_bytes()
    with _opened(path) as stream:
        size = 0
        while piece := stream.read(2**20):
            size += len(piece)
            require_size(path, size)
        stream.seek(0)
        return stream.read(size)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    ending = path.suffix.lower()
    try:
        if ending in _STREAMS:
            with _STREAMS[ending](path) as stream:
                yield stream
        else:
            with zipfile.ZipFile(path) as archive, archive.open(_only(path, archive)) as stream:
                yield stream
    except (*DAMAGE, OSError):
        raise InputError(
            f"{path} cannot be unpacked: it is cut short, has a password, or is no {ending} file. "
            "Copy it again, or unpack it yourself."
        ) from None


def _only(path: Path, archive: zipfile.ZipFile) -> str:
    # macOS adds a hidden file for each one that it packs.
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    if len(names) != 1:
        held = f"several files: {quoted(names)}" if names else "no file"
        raise InputError(f"{path} holds {held}. Unpack it, and name the table.")
    return names[0]
