"""Who gave a label. Neither the name nor the kind is ever assumed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bias_collect.labelling.grids import Grid
from bias_collect.labelling.layout import OWN_KIND, OWN_NAME, plain
from bias_schemas.errors import InputError
from bias_schemas.labels import RATER_KINDS
from bias_stats.text.unicode import normalized


class Statement(NamedTuple):
    text: str
    place: str


def tidy_name(name: str) -> str:
    return " ".join(normalized("NFC", name).split())


def statements(grid: Grid, title: str, above: int | None) -> Iterator[Statement]:
    """What stands beside `title`, anywhere above the table."""
    for row, cells in grid.rows.items():
        if above is None or row < above:
            for at, cell in enumerate(cells):
                if plain(cell) == plain(title):
                    yield Statement(grid.text(row, at + 1), grid.place(row, at + 1))


def settle_name(stated: Iterable[Statement], file: str) -> str:
    if name := _agreed(stated, "name"):
        return name.text
    raise InputError(f'{file}: who rated it? Give --rater NAME, or fill in "{OWN_NAME}".')


def settle_kind(stated: Iterable[Statement], file: str) -> str:
    kind = _agreed(stated, "kind")
    if kind is None:
        raise InputError(
            f"{file}: was it rated by a person or by a model? Give --kind person or --kind model, "
            f'or fill in "{OWN_KIND}".'
        )
    if kind.text.casefold() not in RATER_KINDS:
        raise InputError(f'{kind.place}: "{kind.text}" is no kind of rater. Write person or model.')
    return kind.text.casefold()


def _agreed(stated: Iterable[Statement], what: str) -> Statement | None:
    given = [Statement(tidy_name(text), place) for text, place in stated if text.strip()]
    for other in given[1:]:
        if other.text.casefold() != given[0].text.casefold():
            raise InputError(
                f'{other.place}: the rater\'s {what} is "{other.text}", but {given[0].place} says '
                f'"{given[0].text}". Correct one, or leave it out.'
            )
    return given[0] if given else None
