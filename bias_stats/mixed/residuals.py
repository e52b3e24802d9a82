"""Quantile residuals (Dunn and Smyth), which are standard normal in any family that fits."""

import numpy as np
from scipy import special

from bias_stats.mixed.columns import dense
from bias_stats.mixed.design import Design
from bias_stats.mixed.fit import Fit
from bias_stats.mixed.names import COUNTS
from bias_stats.mixed.ratings import chances_above, finite_cuts


def fitted_and_residuals(
    design: Design, fit: Fit, scores: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean, given its predicted random effects, and its residual.

    `scores` has the number that each category of a rating stands for.
    """
    y, eta = design.outcome[fit.rows], fit.eta
    if design.family == "gaussian":
        weights = 1 if design.weights is None else design.weights[fit.rows]
        return eta, (y - eta) * np.sqrt(weights) / fit.dispersion
    mu = np.exp(eta) if design.family in COUNTS else special.expit(eta)
    if design.family == "beta":
        below = special.betainc(mu * fit.dispersion, special.expit(-eta) * fit.dispersion, y)
        return mu, _normal(below)

    # A count or a rating owns an interval of the distribution function, and gets a random place
    # in it.
    ends = np.array([np.maximum(y - 1, 0), y], int)
    if scores is not None:
        known = np.ones(design.categories - 1, bool)
        if fit.undetermined.size:
            fixed = dense(design.fixed._replace(pattern=design.pattern[fit.rows]))[:, 1:]
            known = finite_cuts(fit, np.pad(fixed, ((0, 0), (len(known), 0))), len(known))
        above = chances_above(fit, eta, known)
        mu = scores[0] + above @ np.diff(scores)
        cumulative = np.pad(1 - above, ((0, 0), (0, 1)), constant_values=1)
        low, high = cumulative[np.arange(len(y)), ends]
    elif design.family == "binomial":
        trials = 1 if design.trials is None else design.trials[fit.rows].astype(int)
        low, high = special.bdtr(ends, trials, mu)
    elif design.family == "negative_binomial" and fit.dispersion < np.inf:
        low, high = special.betainc(fit.dispersion, ends + 1, 1 / (1 + mu / fit.dispersion))
    else:
        low, high = special.pdtr(ends, mu)
    low, place = np.where(y > 0, low, 0), np.empty(len(y))
    place[np.lexsort((y, mu.round(8)))] = np.random.default_rng(0).random(len(y))
    return mu, _normal(low + place * (high - low))


def _normal(below: np.ndarray) -> np.ndarray:
    return special.ndtri(below.clip(1e-15, 1 - 1e-15))
