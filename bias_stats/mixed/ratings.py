"""The chance of each rating after a fit, some of whose thresholds may be infinite."""

import numpy as np
from scipy import special

from bias_stats.mixed.columns import without_noise
from bias_stats.mixed.fit import Fit


def finite_cuts(fit: Fit, fixed: np.ndarray, cuts: int) -> np.ndarray:
    """For each row of X and each threshold, whether the fit knows how far apart the two are."""
    known, fixed = np.ones((*fixed.shape[:-1], cuts), bool), np.nan_to_num(fixed)
    for cut in range(cuts) if fit.undetermined.size else ():
        distance = fixed - (np.arange(fixed.shape[-1]) == cut)
        known[..., cut] = ~without_noise(distance, fit.undetermined).any(axis=-1)
    return known


def chances_above(fit: Fit, eta: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each row's chance of a rating above each threshold.

    Thresholds are in order, so those beyond the row's `known` ones are infinitely far from it.
    The result means nothing for a row that has none.
    """
    above = special.expit(eta[..., None] - fit.solution[: known.shape[-1]])
    is_infinite = ~known & known.any(axis=-1, keepdims=True)
    return np.where(is_infinite, known.cumsum(axis=-1) == 0, above)
