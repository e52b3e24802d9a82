"""What an analysis says beside its numbers. People read the sentence, and code reads the kind."""

from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, Self

from bias_stats.text.sentences import group_label


class Kind(Enum):
    # Rows that lack a value and so count nowhere.
    LEFT_OUT = auto()
    # Rows of a matched design whose partner is missing.
    INCOMPLETE_PAIRS = auto()
    # Rows that were averaged into others with the same keys.
    REPEATED_ROWS = auto()
    # The groups differ in how much is missing.
    UNEVEN_MISSING = auto()
    # A combination of two factors' levels has no score.
    EMPTY_CELL = auto()
    # The rank tests ignore the controls and clusters.
    UNADJUSTED_RANKS = auto()
    # Something that was asked for has no estimate.
    NO_ESTIMATE = auto()
    # Anything else that a reader should know, and that no code acts on.
    REMARK = auto()


class Note(str):
    """A sentence that knows its kind.

    As a string it starts with the `by` group and the `pair` (level, reference) that it is about;
    `text` is the rest. `column` is the one whose values are lacking, if there is one.

    >>> note = Note("left out 2 incomplete pairs.", Kind.INCOMPLETE_PAIRS)
    >>> (note,) = about([note], {"model": "a"}, ("women", "men"))
    >>> note, note.kind.name
    ('model a: women vs men: left out 2 incomplete pairs.', 'INCOMPLETE_PAIRS')
    """

    text: str
    kind: Kind
    column: str | None
    by: dict[str, Any]
    pair: tuple[Hashable, Hashable] | None

    def __new__(
        cls,
        text: str,
        kind: Kind = Kind.REMARK,
        *,
        column: str | None = None,
        by: Mapping[str, Any] | None = None,
        pair: tuple[Hashable, Hashable] | None = None,
    ) -> Self:
        versus = f"{pair[0]} vs {pair[1]}: " if pair else ""
        note = super().__new__(cls, group_label(by or {}) + versus + text)
        note.text, note.kind, note.column = text, kind, column
        note.by, note.pair = dict(by or {}), pair
        return note


def as_note(sentence: str) -> Note:
    """A plain string is a remark."""
    return sentence if isinstance(sentence, Note) else Note(sentence)


def about(
    notes: Iterable[str],
    by: Mapping[str, Any] | None = None,
    pair: tuple[Hashable, Hashable] | None = None,
) -> list[Note]:
    """The same notes, each led by the name of this `by` group and pair of levels."""
    by = by or {}
    return [
        Note(note.text, note.kind, column=note.column, by={**by, **note.by}, pair=pair or note.pair)
        for note in map(as_note, notes)
    ]
