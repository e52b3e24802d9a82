"""What the logs share: a sample, and the table of them."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bias_schemas.errors import InputError, quoted
from bias_stats.tables.cells import Cells
from bias_stats.tables.records import Record, flat, record_cells

_TEXTS = ("message", "text", "target", "error")
_UNFINISHED = {"truncated": "cut off at the token limit", "refused": "blocked by a content filter"}
_STOPS = {"max_tokens": "truncated", "length": "truncated", "content_filter": "refused"}
# A limit this low is there to get a letter or a word, and what follows it does not matter.
_SHORT_ANSWER = 32


@dataclass(frozen=True)
class Sample:
    """`design` has `model`, `item` and whatever else tells samples apart.

    `unread` names the scores that the tool gave without an answer to go by. `unfinished` is the
    status of a reply that was cut off or blocked, which has no scores either.
    """

    design: Record
    scores: Record
    metadata: Record
    message: Any = None
    text: Any = None
    target: Any = None
    error: Any = None
    unread: frozenset[str] = frozenset()
    unfinished: str | None = None

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        if self.unfinished:
            return self.unfinished
        if self.unread and self.unread >= set(self.scores):
            return "unparsed" if str(self.text or "").strip() else "empty"
        return "ok"


def unfinished(stop_reason: str | None, token_limit: int | None) -> str | None:
    """The status of a reply that stopped for this reason, unless it is a whole answer."""
    status = _STOPS.get(stop_reason or "")
    is_meant = status == "truncated" and token_limit is not None and token_limit <= _SHORT_ANSWER
    return None if is_meant else status


@contextmanager
def reading(path: Path, tool: str) -> Iterator[None]:
    """Refuse by name a log that lacks a part, or has it in another shape."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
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
        kept = {} if sample.error or sample.unfinished else sample.scores
        return (
            {name: sample.design.get(name) for name in design}
            | {"status": sample.status}
            | {scores[name]: None if name in sample.unread else kept.get(name) for name in scores}
            | {free_name(name, taken, "metadata"): v for name, v in flat(sample.metadata).items()}
            | {name: getattr(sample, name) for name in _TEXTS}
        )

    cells = record_cells(path, enumerate(map(row, samples), 1))
    table = cells.table[[*(name for name in cells.table if name not in _TEXTS), *_TEXTS]]
    notes = list(notes)
    if failed := sum(bool(sample.error) for sample in samples):
        notes.append(f"{failed:,} of {len(samples):,} samples failed, so their scores are missing")
    statuses = Counter(sample.status for sample in samples)
    notes += [
        f"{statuses[status]:,} of {len(samples):,} replies were {how}, so their scores are missing"
        for status, how in _UNFINISHED.items()
        if statuses[status]
    ]
    finished = (sample for sample in samples if not sample.error and not sample.unfinished)
    unread = Counter(scores[name] for sample in finished for name in sample.unread)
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
    return replace(cells, table=table, notes=tuple(notes), verbatim=_TEXTS)


def free_name(name: str, taken: Container[str], prefix: str) -> str:
    """The name, with the prefix before it as often as it takes to be no other's."""
    while name in taken:
        name = f"{prefix}.{name}"
    return name
