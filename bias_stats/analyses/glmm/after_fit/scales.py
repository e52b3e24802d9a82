"""The cells' means on the model's own scale, or on that of the outcome."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from bias_schemas.errors import InputError
from bias_stats.analyses.glmm.after_fit.fitted import Fitted, Model
from bias_stats.analyses.glmm.after_fit.grid import Grid
from bias_stats.analyses.result import USABLE
from bias_stats.mixed.names import COUNTS
from bias_stats.mixed.ratings import chances_above, finite_cuts

Scale = Literal["link", "response"]
Function = Callable[[np.ndarray], np.ndarray]


class Link(NamedTuple):
    """The way back to the outcome. If it is a logarithm, `to_log` makes it a natural one."""

    inverse: Function
    slope: Function
    to_log: float | None = None


def _logarithm(base: float) -> Link:
    return Link(lambda x: base**x, lambda x: base**x * np.log(base), np.log(base))


_LOGIT = Link(special.expit, lambda x: special.expit(x) * special.expit(-x), 1)
_OF_OUTCOME = {
    "log": _logarithm(np.e),
    "log2": _logarithm(2.0),
    "log10": _logarithm(10.0),
    "log1p": Link(np.expm1, np.exp),
    "sqrt": Link(lambda x: x.clip(0) ** 2, lambda x: 2 * x.clip(0)),
}


def link_of(model: Model) -> Link | None:
    """None if the model's scale is the outcome's own."""
    family, formula = model.coded.design.family, model.coded.formula
    if family != "gaussian":
        return _OF_OUTCOME["log"] if family in COUNTS else _LOGIT
    if (call := formula.derived.get(formula.outcome)) is None:
        return None
    if call.kind not in _OF_OUTCOME or call.arguments[0].kind != "column":
        raise InputError(
            f'There is no way back from {formula.outcome} to the outcome. Use scale="link".'
        )
    return _OF_OUTCOME[call.kind]


def quantity(model: Model, scale: str) -> str:
    """What a mean on this scale is, in words."""
    family, formula = model.coded.design.family, model.coded.formula
    outcome = formula.outcome
    if scale == "ratio" and family == "ordinal":
        return f"chance of a higher {outcome}"
    if scale != "link":
        words = {"binomial": "probability of", "ordinal": "mean rating of"}.get(family, "mean of")
        if family == "gaussian" and outcome in formula.derived:
            words, outcome = "back-transformed mean of", formula.sources([outcome])[0]
        return f"{words} {outcome}"
    if family == "ordinal":
        return f"log-odds of a higher {outcome}"
    words = "log of the mean" if family in COUNTS else "log-odds"
    return f"{'mean' if family == 'gaussian' else words} of {outcome}"


class Means(NamedTuple):
    """Each cell's value, its gradient in the coefficients, whether it is estimable, and its df."""

    value: np.ndarray
    gradient: np.ndarray
    known: np.ndarray
    df: np.ndarray


def on_link(grid: Grid) -> Means:
    part, (fixed, offset) = grid.part, grid.coded()
    functions = part.latent(grid.averaged(fixed))
    value = functions @ part.fit.solution + grid.averaged(offset)
    return Means(value, functions, part.estimable(functions), part.df(functions))


def on_response(grid: Grid, link: Link) -> Means:
    """As in emmeans, means are taken on the link scale first, but a rating's are not."""
    part = grid.part
    if part.model.coded.categories is None:
        eta, functions, known, df = on_link(grid)
        with np.errstate(over="ignore", invalid="ignore"):
            return Means(link.inverse(eta), link.slope(eta)[:, None] * functions, known, df)
    fixed, offset = grid.coded()
    value, gradient, known = mean_rating(part, fixed, offset)
    known = (known | (grid.weights == 0)).all(axis=1)
    return Means(grid.averaged(value), grid.averaged(gradient), known, np.full(grid.size, np.inf))


def mean_rating(
    part: Fitted, fixed: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's expected rating, its gradient, and whether it is estimable."""
    scores, fit = part.model.coded.scores, part.fit
    assert scores is not None
    steps = np.diff(scores)
    known = finite_cuts(fit, fixed, len(steps))
    above = chances_above(fit, fixed @ fit.solution + offset, known)
    slopes = above * (1 - above) * steps
    gradient = fixed * slopes.sum(axis=-1, keepdims=True)
    gradient[..., : len(steps)] -= slopes
    estimable = np.logical_and(known.any(axis=-1), fit.status in USABLE)
    return scores[0] + above @ steps, gradient, estimable
