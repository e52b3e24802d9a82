"""Quick tests for a search of hundreds of contrasts, from one score for each person and question.

One regression on the people gives a contrast on every question. Its residuals keep each person's
answers together, so questions that move as one count as one. A search reads p-values far out in
the tail, so wherever two variances or degrees of freedom are plausible, the safer is used.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bias_stats.inference.intervals import satterthwaite_df, t_test

_TINY = 1e-9
_FILLING_ROUNDS = 10


def filled(scores: np.ndarray) -> np.ndarray:
    """People × questions, where a missing score is what its person's and question's others give.

    Every question needs a score. A person with none stays missing.
    """
    seen, person = ~np.isnan(scores), np.zeros((len(scores), 1))
    answers = np.where(seen.any(axis=1), seen.sum(axis=1), np.nan)
    for _ in range(0 if seen.all() else _FILLING_ROUNDS):
        question = np.nanmean(scores - person, axis=0)
        person = (np.nansum(scores - question, axis=1) / answers)[:, None]
    return scores if seen.all() else np.where(seen, scores, person + question)


class Effect(NamedTuple):
    """One coefficient, on each question."""

    gaps: np.ndarray
    residuals: np.ndarray  # people × questions
    weight: np.ndarray  # each person's in the coefficient
    free: np.ndarray  # 1 - leverage; infinite for a person who is fitted exactly
    cell: np.ndarray  # each person's group
    noise: float  # the size of rounding error
    # With no spread at all, this is how often shuffled labels would split people so cleanly.
    least_p: float

    def spread(self, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        """Each person's part in the error of these columns, and the degrees of freedom of its size.

        That is HC2, unless pooling the groups gives more: a small group that misses a rare value
        would look both different and very consistent.
        """
        squares, total = self.weight**2, (residuals**2).sum(axis=1)
        own = squares / self.free
        pooled = np.full(len(own), squares.sum() / self.free[np.isfinite(self.free)].sum())
        size, doubt, part = (
            np.bincount(self.cell, each) for each in (squares, squares * own, own * total)
        )
        used = (doubt > 0) & (part > 0)
        df = size.sum() ** 2 / doubt.sum()
        if used.any():
            parts = zip(part[used], size[used] ** 2 / doubt[used], strict=True)
            df = min(df, satterthwaite_df([*parts]))
        return np.sqrt(max(own, pooled, key=total.dot))[:, None] * residuals, df

    def between(self, questions: np.ndarray) -> float:
        """What sampling these questions adds to the people's variance of their mean gap."""
        if (n := len(questions)) < 2:
            return 0.0
        influence = (self.weight / np.sqrt(self.free))[:, None] * self.residuals[:, questions]
        # As in gap_variance: the noise in both parts counts once, and no more than the people's.
        shared = min(influence.var(axis=1, ddof=1).sum() / n, np.sum(influence.mean(axis=1) ** 2))
        return max(self.gaps[questions].var(ddof=1) / n - shared, 0)


class Regression:
    """Of every question's scores on the columns of `x`. People with no scores are left out."""

    def __init__(self, scores: np.ndarray, x: np.ndarray, cell: np.ndarray) -> None:
        kept = ~np.isnan(scores).any(axis=1)
        self.x, self.cell, y = x[kept], cell[kept], scores[kept]
        self.solver = np.linalg.pinv(self.x, rcond=_TINY)
        self.coefficients = self.solver @ y
        self.residuals = y - self.x @ self.coefficients
        free = 1 - np.einsum("ij,ji->i", self.x, self.solver)
        self.free = np.where(free > _TINY, free, np.inf)
        self.noise = _TINY * np.abs(y).max(initial=0)

    def effect(self, column: int, cells: list[int]) -> Effect | None:
        """None unless the column stands apart, and each of the compared `cells` has two people."""
        weight = self.solver[column]
        sizes = [np.count_nonzero(np.isfinite(self.free[self.cell == cell])) for cell in cells]
        if min(sizes) < 2 or abs(weight @ self.x[:, column] - 1) > 1e-6:
            return None
        least_p = 2 / special.comb(sum(sizes), min(sizes))
        gaps = self.coefficients[column]
        return Effect(gaps, self.residuals, weight, self.free, self.cell, self.noise, least_p)


def mean_effect(effect: Effect, alpha: float) -> dict[str, Any]:
    """Its mean over the questions, where both they and the people are samples."""
    n, estimate = len(effect.gaps), effect.gaps.mean()
    influence, df = effect.spread(effect.residuals.mean(axis=1, keepdims=True))
    people, questions = np.sum(influence**2), effect.between(np.arange(n))
    estimate = estimate if abs(estimate) > effect.noise else 0.0
    if people + questions <= effect.noise**2:
        return t_test(estimate, 0, df, alpha) | {"p_value": effect.least_p if estimate else 1.0}
    df = satterthwaite_df([(people, df), (questions, max(n - 1, 1))])
    if effect.gaps.var() > n * people:
        df = min(df, n - 1)
    test = t_test(estimate, np.sqrt(people + questions), df, alpha)
    return test | {"p_value": max(test["p_value"], effect.least_p)}


def varying_effect(effect: Effect, part: np.ndarray) -> dict[str, Any]:
    """Whether it differs between the parts, of which each question is in one, numbered from 0.

    This is the ANOVA-type statistic for repeated measures (Brunner, Domhof and Langer 2002).
    `estimate` is the standard deviation of the parts' true gaps, and `gaps` has those seen.
    """
    order, sizes = np.argsort(part, kind="stable"), np.bincount(part)
    k, starts = len(sizes), np.cumsum(sizes) - sizes
    gaps, residuals = (
        np.add.reduceat(each[..., order], starts, axis=-1) / sizes
        for each in (effect.gaps, effect.residuals)
    )
    influence, df = effect.spread(residuals - residuals.mean(axis=1, keepdims=True))
    square = influence @ influence.T if len(influence) < k else influence.T @ influence
    sampled = [
        (effect.between(np.flatnonzero(part == at)) * (1 - 1 / k), sizes[at] - 1)
        for at in np.flatnonzero(sizes > 1)
    ]
    parts = [(square.trace(), df), *sampled]
    # At least the norm of the gaps' covariance, which says how many of them move on their own.
    norm = np.linalg.norm(square) + np.linalg.norm([v for v, _ in sampled]) * (k / (k - 1)) ** 0.5
    expected, seen = sum(variance for variance, _ in parts), k * gaps.var()
    row = {"estimate": np.sqrt(max(seen - expected, 0) / (k - 1)), "gaps": gaps}
    if min(seen, expected) <= k * effect.noise**2:
        return row | {"p_value": effect.least_p if seen > k * effect.noise**2 else 1.0}
    free, statistic = max((expected / norm) ** 2, 1), seen / expected
    p_value = special.fdtrc(free, satterthwaite_df(parts), statistic)
    return row | {"statistic": statistic, "df": free, "p_value": max(p_value, effect.least_p)}
