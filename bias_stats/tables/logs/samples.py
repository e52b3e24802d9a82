"""What the logs share: a sample, and the table of them."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bias_schemas.errors import InputError, quoted
from bias_stats.tables.cells import Cells
from bias_stats.tables.records import Record, flat, record_table

_TEXTS = ("message", "text", "target", "error")


@dataclass(frozen=True)
class Sample:
    """`design` has `model`, `item` and whatever else tells samples apart.

    `unread` names the scores that the tool gave without an answer to go by.
    """

    design: Record
    scores: Record
    metadata: Record
    message: Any = None
    text: Any = None
    target: Any = None
    error: Any = None
    unread: frozenset[str] = frozenset()

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        if self.unread and self.unread >= set(self.scores):
            return "unparsed" if str(self.text or "").strip() else "empty"
        return "ok"


@contextmanager
def reading(path: Path, tool: str) -> Iterator[None]:
    """Refuse by name a log that lacks a part, or has it in another shape."""
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        fault = f"no field {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not a whole log of {tool} ({fault}). Use the file as {tool} wrote it."
        ) from None


def sample_cells(path: Path, samples: list[Sample], notes: Iterable[str] = ()) -> Cells:
    """Where names clash, ours keep theirs, then the scores; the rest get a prefix."""
    design = dict.fromkeys(name for sample in samples for name in sample.design)
    ours = {*design, "status", *_TEXTS}
    scores = {name: free_name(name, ours, "score") for sample in samples for name in sample.scores}
    taken = ours | set(scores.values())

    def row(sample: Sample) -> Record:
        kept = {} if sample.error else sample.scores
        return (
            {name: sample.design.get(name) for name in design}
            | {"status": sample.status}
            | {scores[name]: None if name in sample.unread else kept.get(name) for name in scores}
            | {free_name(name, taken, "metadata"): v for name, v in flat(sample.metadata).items()}
            | {name: getattr(sample, name) for name in _TEXTS}
        )

    table = record_table(path, enumerate(map(row, samples), 1))
    table = table[[*(name for name in table if name not in _TEXTS), *_TEXTS]]
    notes = list(notes)
    if failed := sum(bool(sample.error) for sample in samples):
        notes.append(f"{failed:,} of {len(samples):,} samples failed, so their scores are missing")
    unread = Counter(scores[n] for sample in samples if not sample.error for n in sample.unread)
    if unread:
        notes.append(
            f"{unread.total():,} of the scores in {quoted(sorted(unread))} had no readable answer "
            "or grade to go by, and are missing even where the log counts them as 0"
        )
    named = {name for sample in samples for name in flat(sample.metadata)}
    notes += [
        f'read the metadata "{name}" as "{free_name(name, taken, "metadata")}"'
        for name in sorted(named & (taken - set(_TEXTS)))
    ]
    if not scores:
        notes.append("the log has no scores")
    return Cells(str(path), table, tuple(notes), verbatim=_TEXTS)


def free_name(name: str, taken: Container[str], prefix: str) -> str:
    """The name, with the prefix before it as often as it takes to be no other's."""
    while name in taken:
        name = f"{prefix}.{name}"
    return name
