"""Putting a report into its folder, which may hold an earlier one and the user's own work."""

import hashlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from bias_schemas.errors import InputError
from bias_schemas.files import replacing

SOURCE = "source"
# Each file that the last report wrote, with its hash. Any other content is the user's.
MANIFEST = ".report-files.json"
LOCK = ".report.lock"


def require_writable(output: Path) -> None:
    """Try to write there, as permissions do not show a read-only disk. Nothing is left behind."""
    nearest = next(path for path in (output, *output.absolute().parents) if os.path.lexists(path))
    if nearest.is_file():
        raise InputError(f"{nearest} is a file, and a report is a folder. Name a folder.")
    try:
        with tempfile.TemporaryDirectory(dir=nearest) as trial:
            missing = output.absolute().relative_to(nearest.absolute()).parts
            Path(trial, "new", *(part for part in missing if part != "..")).mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"Nothing can be written to {output} ({error.strerror}). Name another folder."
        ) from None


@contextmanager
def only_writer(output: Path) -> Iterator[None]:
    """Hold the folder. The system frees the lock when its process ends, however it ends."""
    require_writable(output)
    made = [path for path in (output, *output.parents) if not path.exists()]
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another command is writing to {output}. Wait for it, or name another folder."
        ) from None
    try:
        with lock:
            yield
    finally:
        # Bad input leaves no new folder behind.
        with suppress(OSError):
            if made and all(path.name == LOCK for path in output.iterdir()):
                (output / LOCK).unlink(missing_ok=True)
                for path in made:
                    path.rmdir()


def has_unlisted_page(output: Path) -> bool:
    """Whether index.html is a report's that the manifest lacks, as a copy without it does."""
    page = output / "index.html"
    unlisted = page.is_file() and page.name not in read_manifest(output)
    return unlisted and b'/report.qmd">Source to edit</a>' in page.read_bytes()


def require_report_folder(output: Path) -> None:
    ours = "index.html" in read_manifest(output) or has_unlisted_page(output)
    if (output / "index.html").exists() and not ours:
        raise InputError(f"{output} has an index.html that is not a report's. Name another folder.")


def source_name(output: Path) -> str:
    """Where the source can go. One that the user has edited stays as it is, with its figures."""
    written = read_manifest(output)
    for name in (SOURCE if k == 1 else f"{SOURCE}-{k}" for k in count(1)):
        ours = [file for file in written if file.startswith(f"{name}/")]
        if not (output / name).exists() or (ours and not _edited(output, ours, written)):
            break
    if name != SOURCE:
        warnings.warn(
            f"{output / SOURCE} has work of yours, and is left as it is. The new report's source "
            f"is in {output / name}.",
            stacklevel=2,
        )
    return name


def publish(built: Path, output: Path, *, beside: bool = False) -> None:
    """Copy the files of `built`, and remove those of the last report that nobody has changed.

    With `beside`, the last report stays.
    """
    written = read_manifest(output)
    new = {
        path.relative_to(built).as_posix(): _hash(path)
        for path in sorted(built.rglob("*"))
        if path.is_file()
    }
    edited = {file.split("/")[0] for file in _edited(output, list(written), written)}
    kept = tuple(f"{name}/" for name in edited if name.startswith(SOURCE))
    output.mkdir(parents=True, exist_ok=True)
    try:
        old = [file for file in written if file not in new and not file.startswith(kept)]
        for file in [] if beside else old:
            _remove(output, file, written.pop(file))
        for file, digest in new.items():
            target = output / file
            if target.exists() and _hash(target) not in (digest, written.get(file)):
                set_aside(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target) as scratch:
                # Not copy(), which would keep the mode of a file from a read-only installation.
                shutil.copyfile(built / file, scratch)
            written[file] = digest
    finally:
        # Also if a file is locked, as Word locks its own: the next try must know what is ours.
        _write_manifest(output, written)


def withdraw(output: Path, files: list[str]) -> None:
    """Leave none of these files of the manifest under its name. What was edited is set aside."""
    written = read_manifest(output)
    # A source goes as a whole, as it is of no use without its figures.
    places = {file: file.split("/")[0] if file.startswith(SOURCE) else file for file in files}
    edited = {places[file] for file in _edited(output, files, written)}
    steps = [partial(set_aside, output / place) for place in sorted(edited)]
    steps += [partial(_remove, output, file, written[file]) for file in files]
    failures = []
    for step in steps:
        try:
            step()
        except OSError as error:
            # A file that is open in Word must not keep the others in place.
            failures.append(error)
    # A source folder that still holds a file of the user's is known as ours by its entries.
    if gone := {file for file in files if not (output / places[file]).exists()}:
        _write_manifest(output, {file: written[file] for file in written if file not in gone})
    if failures:
        raise failures[0]


def _write_manifest(output: Path, written: dict[str, str]) -> None:
    with replacing(output / MANIFEST) as scratch:
        scratch.write_text(json.dumps(written, indent=1), encoding="utf-8")


def read_manifest(output: Path) -> dict[str, str]:
    try:
        written = dict(json.loads((output / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
    root = output.resolve()
    inside = [file for file in written if root in (root / file).resolve().parents]
    return {file: written[file] for file in inside}


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _edited(output: Path, files: list[str], written: dict[str, str]) -> list[str]:
    return [file for file in files if _hash(output / file) not in ("", written[file])]


def _remove(output: Path, file: str, digest: str) -> None:
    if _hash(output / file) == digest:
        (output / file).unlink()
        for parent in Path(file).parents[:-1]:
            if not any((output / parent).iterdir()):
                (output / parent).rmdir()


def set_aside(path: Path, had: str = "had") -> None:
    names = (path.with_stem(f"{path.stem}-yours{f'-{k}' if k > 1 else ''}") for k in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    warnings.warn(f"{path} {had} work of yours, which is now in {kept.name}.", stacklevel=2)
