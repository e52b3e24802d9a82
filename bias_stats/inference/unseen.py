"""The allowance for items of a kind that the sample happened to miss."""

from typing import Any, NamedTuple


class Allowance(NamedTuple):
    """What to add to a mean and to its spread. Both are arrays where the arguments were."""

    shift: Any
    variance: Any


def unseen(step: Any, items: Any, alpha: float | None = None) -> Allowance:
    """Allow, in the mean of `items` items, for an unseen one that lies `step` from the rest.

    An interval knows only the spread that it has seen, and rare differences are easily not seen.
    For a test, this is one more item in each direction, as Bonett and Price (2012) add for paired
    proportions. The mean stays, and `variance` adds to its squared standard error.

    With `alpha` it is for one end of an interval, and `variance` adds to the squared margin. An
    interval of no width then reaches to the share of such items that a sample misses with
    probability `alpha`. That is about 3 / items: a third moves the mean, and the rest is margin.

    >>> unseen(1, 4)
    Allowance(shift=0.0, variance=0.125)
    """
    if alpha is None:
        return Allowance(0.0, 2 * step**2 / items**2)
    reach = step * (1 - alpha ** (1 / items))
    return Allowance(reach / 3, (2 * reach / 3) ** 2)


def reaching_further(test: dict[str, Any], step: float, items: int, alpha: float) -> dict[str, Any]:
    """A t test whose interval has that allowance at its end away from zero.

    Few differences understate how large a gap could be. They do not overstate that there is one,
    so the p-value and the end towards zero stay as they are.
    """
    shift, variance = unseen(step, items, alpha / 2)
    estimate = test["estimate"]
    reach = shift + ((test["conf_high"] - estimate) ** 2 + variance) ** 0.5
    low = {"conf_low": estimate - reach} if estimate <= 0 else {}
    return test | low | ({"conf_high": estimate + reach} if estimate >= 0 else {})


def reaching_nearer(test: dict[str, Any], items: int, alpha: float) -> dict[str, Any]:
    """The same at the end towards zero, for a side whose `items` all gave the most extreme answer.

    The share of items that a sample can miss may show no gap. That shrinks a gap and never ends it.

    >>> reaching_nearer({"estimate": 1, "conf_low": 1, "conf_high": 1}, 2, 0.5)["conf_low"]
    0.5
    """
    least = test["estimate"] * (alpha / 2) ** (1 / items)
    return test | {
        "conf_low": min(test["conf_low"], least),
        "conf_high": max(test["conf_high"], least),
    }
