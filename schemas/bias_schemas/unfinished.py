"""The mark of a run that set out to replace a folder's tables, and has not yet done so.

It is a file of its own, as git and other means of sharing leave the journal behind.
"""

from enum import StrEnum
from pathlib import Path

from bias_schemas.files import replacing

UNFINISHED_FILE = "unfinished.txt"
_EXPLAINED = "A run of this study has not finished. `bias-collect run` removes this file."


class Unfinished(StrEnum):
    STOPPED = "stopped"
    # It was asked for with --fresh.
    FRESH = "fresh"
    # An address or the user's code has changed, and the run asked for --fresh or --same-model.
    UNDECIDED = "undecided"


def read_unfinished(folder: Path) -> Unfinished | None:
    try:
        words = (folder / UNFINISHED_FILE).read_text("utf-8-sig", "replace").split()
    except FileNotFoundError:
        return None
    return next((kind for kind in Unfinished if words[:1] == [kind]), Unfinished.STOPPED)


def mark_unfinished(folder: Path, kind: Unfinished) -> None:
    marked = read_unfinished(folder)
    # A --fresh run that goes on to ask is still one that needs its flag.
    if marked == kind or (marked, kind) == (Unfinished.FRESH, Unfinished.STOPPED):
        return
    with replacing(folder / UNFINISHED_FILE) as scratch:
        scratch.write_text(f"{kind}\n\n{_EXPLAINED}\n", encoding="utf-8")


def mark_finished(folder: Path) -> None:
    (folder / UNFINISHED_FILE).unlink(missing_ok=True)
