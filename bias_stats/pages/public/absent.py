"""What a page shows in place of public data that are not on this machine."""

from collections.abc import Callable
from typing import Any, TypeVar

from matplotlib.figure import Figure

from bias_stats.pages import page
from bias_stats.plots import figures
from bias_stats.tables.public.files import MissingData

T = TypeVar("T", bound=Any)
_ABSENT = "Not shown: the public data have not been fetched."


def load(analyse: Callable[[], T]) -> T | None:
    """The result, with its headline printed; or None, with how to get the data printed."""
    try:
        found = analyse()
    except MissingData as error:
        page.warning("The data for this page are missing", str(error).replace("`", '"'))
        return None
    page.say(found.headline)
    return found


class Parts:
    """Stands in for a page's module when `load` gave nothing. Each part then says so."""

    def __getattr__(self, name: str) -> Callable[..., Figure | None]:
        show = figures.notice if name.endswith("figure") else page.say
        return lambda *_: show(_ABSENT)
