"""The one error that bad input raises, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input cannot be used. The message says where the fault is and how to mend it."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, and a count of the rest."""
    names = [str(value) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def quoted(values: Iterable[object], most: int = 12) -> str:
    return listing((f'"{value}"' for value in values), most)


def row_list(labels: Iterable[object]) -> str:
    names = list(labels)
    return ("row " if len(names) == 1 else "rows ") + listing(names)


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice or, without one, all of them."""
    by_folded = {str(choice).casefold(): choice for choice in choices}
    near = get_close_matches(str(wrong).casefold(), by_folded, n=1)
    if near:
        return f'Did you mean "{by_folded[near[0]]}"?'
    return f"Choose from {quoted(by_folded.values())}." if by_folded else "There are none."


def require_choice(value: object, choices: Iterable[object], kind: str, where: str = "") -> None:
    """Refuse a `kind` of thing (a column, a study, a family) that is not among the choices."""
    known = list(choices)
    if value not in known:
        start = f"{where}: no" if where else "No"
        raise InputError(f'{start} {kind} "{value}". {suggestion(value, known)}')
