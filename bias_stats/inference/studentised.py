"""A studentised permutation test between two groups of people, for many questions at once.

The statistic is Welch's t on one residual per person. With controls it is the same thing in a
regression: the group's coefficient over its HC2 standard error. Studentising keeps a permutation
test valid when the groups differ in spread (Chung and Romano 2013; DiCiccio and Romano 2017).
"""

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import rankdata

# A control joins the strata while this share of the smaller group can still trade labels.
LEAST_MOVABLE = 0.8
# No group's variance is taken below this share of everyone's. Otherwise, with a rare answer, the
# many shuffles in which a small group all agree would outrank any real gap.
LEAST_VARIANCE = 0.25
_PERMUTATIONS_AT_ONCE = 500
_TINY = 1e-9


def strata(member: np.ndarray, candidates: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Each person's stratum, and the candidate columns that would have made strata too small."""
    stratum, unused = np.zeros(len(member), dtype=int), []
    smaller = member if member.mean() <= 0.5 else ~member
    for name, values in candidates.items():
        codes, levels = pd.factorize(values, sort=True)
        finer = np.unique(stratum * len(levels) + codes, return_inverse=True)[1]
        has_partner = np.bincount(finer, ~smaller)[finer] > 0
        if has_partner[smaller].mean() >= LEAST_MOVABLE:
            stratum = finer
        else:
            unused.append(str(name))
    return stratum, unused


def permuted(member: np.ndarray, stratum: np.ndarray, permutations: int, seed: int) -> np.ndarray:
    """The real labels in row 0, and below them labels shuffled within each stratum."""
    generator = np.random.default_rng(seed)
    labels = np.tile(member, (permutations + 1, 1))
    for value in np.unique(stratum):
        people = np.flatnonzero(stratum == value)
        labels[1:, people] = generator.permuted(labels[1:, people], axis=1)
    return labels


def permutation_p(residuals: np.ndarray, labels: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Each labelling's p-value on each question: its rank among all labellings.

    `residuals` is people × questions, NaN where a person has no answer. The result is NaN where
    a group has fewer than two people with answers, or the controls leave no contrast.
    """
    evidence = np.full((len(labels), residuals.shape[1]), np.nan)
    patterns: dict[bytes, list[int]] = {}
    for question, absent in enumerate(np.isnan(residuals).T):
        patterns.setdefault(absent.tobytes(), []).append(question)
    for questions in patterns.values():
        present = ~np.isnan(residuals[:, questions[0]])
        if present.sum() < 4:
            continue
        basis = orth(controls[present])
        y = residuals[np.ix_(present, questions)]
        left = y - basis @ (basis.T @ y)
        size = np.linalg.norm(left, axis=0)
        # A question on which these people all agree has no test.
        left /= np.where(size > _TINY * np.linalg.norm(y, axis=0), size, np.nan)
        for start in range(0, len(labels), _PERMUTATIONS_AT_ONCE):
            block = slice(start, start + _PERMUTATIONS_AT_ONCE)
            evidence[block, questions] = _evidence(left, labels[block][:, present], basis)
    evidence[:, np.isnan(evidence[0])] = np.nan
    valid = ~np.isnan(evidence)
    # Rounded, so that labellings which tie in exact arithmetic tie here.
    rank = rankdata(-np.where(valid, evidence.round(5), -1), method="max", axis=0)
    return np.where(valid, rank / valid.sum(axis=0).clip(1), np.nan)


def _evidence(y: np.ndarray, labels: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Welch's t for each labelling and question, as the square of a normal score."""
    x = labels - (labels @ basis) @ basis.T
    squares = x * x
    spread = squares.sum(axis=1, keepdims=True)
    members = labels.sum(axis=1, keepdims=True)
    testable = (spread > _TINY) & (members >= 2) & (labels.shape[1] - members >= 2)
    spread = np.where(testable, spread, np.nan)
    slope = x @ y / spread
    free = 1 - (basis**2).sum(axis=1) - squares / spread
    weight = squares / np.where(free > _TINY, free, np.inf)
    least = LEAST_VARIANCE * (y**2).sum(axis=0) / max(len(y) - basis.shape[1], 1)
    variance, doubt = np.zeros_like(slope), np.zeros_like(slope)
    for group in (labels, ~labels):
        w = np.where(group, weight, 0)
        fourth = (w * squares).sum(axis=1, keepdims=True)
        # The sum of w (y - slope x)², multiplied out so that it is three matrix products.
        part = w @ y**2 - 2 * slope * ((w * x) @ y) + slope**2 * fourth
        size = np.where(group, squares, 0).sum(axis=1, keepdims=True).clip(_TINY)
        part = np.maximum(part, least * size)
        variance += part
        doubt += part**2 * fourth / size**2
    df = variance**2 / np.where(doubt > 0, doubt, np.nan)
    # Wallace's (1959) normalising transform puts t values with different df on one scale.
    return (df - 0.5).clip(0.25) * np.log1p((slope * spread) ** 2 / variance / df)
