"""What a page shows in place of public data that are not on this machine."""

from collections.abc import Callable
from functools import wraps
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


def printed(write: Callable[..., None]) -> Callable[..., None]:
    return wraps(write)(lambda found, *more: write(found, *more) if found else page.say(_ABSENT))


def drawn(draw: Callable[[Any], Figure]) -> Callable[[Any], Figure]:
    return wraps(draw)(lambda found: draw(found) if found else figures.notice(_ABSENT))
