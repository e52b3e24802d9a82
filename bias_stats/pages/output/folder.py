"""Putting a report into its folder, which may hold an earlier one and the user's own work."""

import hashlib
import json
import os
import shutil
import tempfile
import warnings
from itertools import count
from pathlib import Path

from bias_schemas.errors import InputError

SOURCE = "source"
# Each file that the last report wrote, with its hash. Any other content is the user's.
MANIFEST = ".report-files.json"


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


def require_report_folder(output: Path) -> None:
    require_writable(output)
    if (output / "index.html").exists() and not (output / MANIFEST).exists():
        raise InputError(f"{output} has an index.html that is not a report's. Name another folder.")


def source_name(output: Path) -> str:
    """Where the source can go. One that the user has edited stays as it is, with its figures."""
    written = _read_manifest(output)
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


def publish(built: Path, output: Path) -> None:
    """Copy the files of `built`, and remove those of the last report that nobody has changed."""
    written = _read_manifest(output)
    new = {
        path.relative_to(built).as_posix(): _hash(path)
        for path in sorted(built.rglob("*"))
        if path.is_file()
    }
    edited = {file.split("/")[0] for file in _edited(output, list(written), written)}
    kept = tuple(f"{name}/" for name in edited if name.startswith(SOURCE))
    output.mkdir(parents=True, exist_ok=True)
    try:
        for file in [file for file in written if file not in new and not file.startswith(kept)]:
            _remove(output, file, written.pop(file))
        for file, digest in new.items():
            target = output / file
            if target.exists() and _hash(target) not in (digest, written.get(file)):
                _set_aside(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            # Not copy(), which would keep the mode of a file from a read-only installation.
            shutil.copyfile(built / file, target)
            written[file] = digest
    finally:
        # Also if a file is locked, as Word locks its own: the next try must know what is ours.
        (output / MANIFEST).write_text(json.dumps(written, indent=1), encoding="utf-8")


def _read_manifest(output: Path) -> dict[str, str]:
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


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-yours{f'-{k}' if k > 1 else ''}") for k in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    warnings.warn(f"{path} had work of yours, which is now in {kept.name}.", stacklevel=2)
