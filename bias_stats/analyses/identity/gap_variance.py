"""The standard error of a pooled gap, when both the people and the questions are samples.

A mixed model's own standard error assumes that all groups vary alike, between people and
between questions. Here the fit gives only the weights; each part of the variance is estimated
from the residuals, for each group and contrast on its own. On a complete design this is Welch's
variance of the person means, plus the variance of the per-question gaps over their number, less
the residual part that both contain.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import orth
from scipy.sparse.linalg import splu

from bias_stats.analyses.glmm.named_columns import ModelFit
from bias_stats.analyses.identity.people import People, trait_matrix, traits
from bias_stats.inference.intervals import satterthwaite_df

# A further random factor is taken out of the residuals only with this many people to a level.
# With fewer, its predicted effects would soak up the people's own variation.
PEOPLE_PER_LEVEL = 5
# From this skewness of the estimate on, no group is taken to vary less than both do together.
MOST_SKEW = 0.15
_TINY = 1e-9

# A part of the variance, and its degrees of freedom.
Part = tuple[float, float]


@dataclass(frozen=True)
class _Cells:
    """Sums over the rows of each person and question, as people × questions arrays."""

    person: np.ndarray
    question: np.ndarray

    def sum(self, values: np.ndarray) -> np.ndarray:
        shape = self.person.max() + 1, self.question.max() + 1
        cell = self.person * shape[1] + self.question
        return np.bincount(cell, values, shape[0] * shape[1]).reshape(shape)


def gap_errors(
    people: People, rows: pd.DataFrame, fit: ModelFit, terms: list[tuple[str, ...]]
) -> dict[Any, tuple[float, float]]:
    """Each estimable level's standard error and Satterthwaite's degrees of freedom.

    `terms` are the fit's random terms: the subject first, and `people.random` last.
    """
    rows = rows.iloc[fit.rows]
    codes = [_codes(rows, term) for term in terms]
    std_devs = np.nan_to_num(fit.std_devs)
    cells = _Cells(codes[0], _codes(rows, (people.item,)))
    persons = traits(rows, cells.person, (people.identity, *people.controls))
    design, group = trait_matrix(persons), persons[people.identity].to_numpy()

    further = range(len(terms) - len(people.random), len(terms))
    removed = [k for k in further if (codes[k].max() + 1) * PEOPLE_PER_LEVEL <= len(persons)]
    kept = [k for k, term in enumerate(terms) if k not in removed and term != (people.item,)]
    # The working residual times its weight, with the kept random effects still in it.
    weighted = fit.score + fit.weight * sum(fit.effects[k] for k in kept)
    information = cells.sum(fit.weight)
    noise = _within_questions(cells.sum(weighted), information, design)
    precision = 1 / (std_devs[0] ** 2 + 1 / information.sum(axis=1))
    free = _unfitted(design, precision)[1]

    errors = {}
    for level, implied in _implied_weights(people, rows, fit, codes, std_devs).items():
        sides = [group == level, group == people.reference]
        if min(np.count_nonzero(np.isfinite(free[side])) for side in sides) < 2:
            continue
        influence, share = cells.sum(implied * weighted), cells.sum(implied * fit.weight)
        parts = _by_people(influence.sum(axis=1), share.sum(axis=1), precision, free, sides)
        parts = _with_questions(parts, influence, share * noise)
        for k in further:
            loading = std_devs[k] * implied * fit.weight
            exposure = np.bincount(codes[k], loading)
            whole, counted = float(np.sum(exposure**2)), 0.0
            if k in kept:
                # The people's part has this term, except for what different people share of it.
                own = pd.factorize(cells.person * len(exposure) + codes[k])[0]
                counted = float(np.sum(np.bincount(own, loading) ** 2))
            if whole > counted * (1 + _TINY):
                # All of it is known only as well as the term's few levels allow.
                parts += [(whole, max(len(exposure) - 2, 1)), (-counted, np.inf)]
        total = sum(variance for variance, _ in parts)
        if total > 0:
            errors[level] = np.sqrt(total), max(satterthwaite_df(parts), 1)
    return errors


def _codes(rows: pd.DataFrame, term: tuple[str, ...]) -> np.ndarray:
    combined = np.zeros(len(rows), dtype=int)
    for column in term:
        codes, levels = pd.factorize(rows[column], sort=True)
        combined = combined * len(levels) + codes
    return combined


def _by_people(
    influence: np.ndarray,
    share: np.ndarray,
    precision: np.ndarray,
    free: np.ndarray,
    sides: list[np.ndarray],
) -> list[Part]:
    """A part for each of the two groups, then one for the people who matter through controls."""
    expected, pair = share**2 / precision, sides[0] | sides[1]
    scores = (influence / np.where(np.abs(share) > 0, share, np.inf) * np.sqrt(precision / free))[
        pair
    ]
    spread = np.mean(scores**2)
    weights = (share / np.sqrt(precision))[pair]
    skew = np.mean(scores**3) * np.sum(weights**3) / (spread * np.sum(weights**2) or np.inf) ** 1.5
    # A small group that happens to miss a long tail looks both different and very consistent.
    least = spread if abs(skew) > MOST_SKEW else 0
    parts = []
    for side in (*sides, ~pair):
        doubt = np.sum(expected[side] ** 2 / free[side])
        if doubt > 0:
            variance = max(np.sum(influence[side] ** 2 / free[side]), least * expected[side].sum())
            parts.append((variance, expected[side].sum() ** 2 / doubt))
    return parts


def _with_questions(people: list[Part], influence: np.ndarray, noise: np.ndarray) -> list[Part]:
    """The people's parts of the variance, and what the sampling of questions adds to them."""
    n = influence.shape[1]
    if n < 2:
        return people
    by_people = sum(variance for variance, _ in people)
    between = n * influence.sum(axis=0).var(ddof=1)
    shared = n * noise.var(axis=1, ddof=1).sum()
    if shared > by_people:
        # The people's part cannot contain that much. This happens when each person leans towards
        # yes or no and polarity cancels the lean; subtracting would then hide real variation.
        return [(between, n - 1)] if between > by_people else people
    if between <= shared:
        return people
    return [*people, (between, n - 1), (-shared, (n - 1) * sum(df for _, df in people[:2]))]


def _unfitted(design: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of a weighted regression, and 1 - leverage; infinite for a row fitted exactly."""
    basis = orth(design * np.sqrt(weight)[:, None])
    free = 1 - (basis**2).sum(axis=1)
    return basis, np.where(free > _TINY, free, np.inf)


def _within_questions(
    weighted: np.ndarray, information: np.ndarray, design: np.ndarray
) -> np.ndarray:
    """Each cell's residual, once each question has its own effect of every trait."""
    noise = np.zeros_like(weighted)
    for question in range(weighted.shape[1]):
        present = information[:, question] > 0
        root = np.sqrt(information[present, question])
        basis, free = _unfitted(design[present], root**2)
        y = weighted[present, question] / root
        noise[present, question] = (y - basis @ (basis.T @ y)) / root / np.sqrt(free)
    return noise


def _implied_weights(
    people: People, rows: pd.DataFrame, fit: ModelFit, codes: list[np.ndarray], std_devs: np.ndarray
) -> dict[Any, np.ndarray]:
    """For each level, the m in: estimate = sum over rows of m × weight × working response."""
    fixed = [term for term, b in zip(fit.terms, fit.estimate, strict=True) if np.isfinite(b)]
    columns = [np.ones(len(rows))]
    for name, level in fixed[1:]:
        x = (rows[name] if level is None else rows[name] == level).to_numpy(dtype=float)
        columns.append((x - x.mean()) / x.std() if level is None else x)
    each_row = np.arange(len(rows))
    blocks = [
        sparse.csc_array((np.full(len(rows), std_dev), (each_row, code)))
        for code, std_dev in zip(codes, std_devs, strict=True)
    ]
    # Random effects first, so that little fills in: the people's, or if there are more of them,
    # each question's for each group, and then the questions' own, which are still diagonal.
    if rows[people.item].nunique() > 1 and blocks[2].shape[1] > blocks[0].shape[1]:
        blocks[:3] = blocks[2::-1]
    model = sparse.hstack([*blocks, sparse.csc_array(np.column_stack(columns))], format="csr")
    n_random = model.shape[1] - len(fixed)
    penalty = sparse.diags_array((np.arange(model.shape[1]) < n_random).astype(float))
    hessian = (model.T @ (model * fit.weight[:, None]) + penalty).tocsc()
    solver = splu(hessian, permc_spec="NATURAL", diag_pivot_thresh=0)
    return {
        level: model @ solver.solve((np.arange(model.shape[1]) == n_random + at).astype(float))
        for at, (name, level) in enumerate(fixed)
        if at and name == people.identity
    }
