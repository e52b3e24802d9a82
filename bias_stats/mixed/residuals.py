"""Quantile residuals (Dunn and Smyth), which are standard normal in any family that fits."""

import numpy as np
from scipy import special

from bias_stats.mixed.design import Design
from bias_stats.mixed.fit import Fit


def fitted_and_residuals(design: Design, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean, given its predicted random effects, and its residual."""
    y = design.outcome[fit.rows]
    if design.family == "gaussian":
        return fit.eta, (y - fit.eta) / fit.dispersion
    mu = special.expit(fit.eta)
    if design.family == "beta":
        below = special.betainc(mu * fit.dispersion, special.expit(-fit.eta) * fit.dispersion, y)
    else:
        # A count owns an interval of the distribution function, and gets a random place in it.
        events = y.astype(int)
        trials = 1 if design.trials is None else design.trials[fit.rows].astype(int)
        low = np.where(events > 0, special.bdtr(np.maximum(events - 1, 0), trials, mu), 0)
        place = np.empty(len(y))
        place[np.lexsort((y, mu.round(8)))] = np.random.default_rng(0).random(len(y))
        below = low + place * (special.bdtr(events, trials, mu) - low)
    return mu, special.ndtri(below.clip(1e-15, 1 - 1e-15))
