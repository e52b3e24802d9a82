"""A studentised permutation test between two groups of people, for many questions at once.

The statistic is Welch's t on one residual per person. With controls it is the same thing in a
regression: the group's coefficient over its HC2 standard error. Studentising keeps a permutation
test valid when the groups differ in spread (Chung and Romano 2013; DiCiccio and Romano 2017).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import rankdata

# A control joins the strata while this share of the smaller group can still trade labels.
LEAST_MOVABLE = 0.8
# No group's variance is taken below this share of everyone's. Otherwise, with a rare answer, the
# many shuffles in which a small group all agree would outrank any real gap.
LEAST_VARIANCE = 0.25
# A question that no more labellings than this reach gets more shuffles, if its p-value needs them.
FEW_REACH = 10
_PERMUTATIONS_AT_ONCE = 250
_CELLS_AT_ONCE = 2_000_000
_TINY = 1e-9


def strata(member: np.ndarray, candidates: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Each person's stratum, and the candidate columns that would have made strata too small."""
    stratum, unused = np.zeros(len(member), dtype=int), []
    smaller = member if member.mean() <= 0.5 else ~member
    for name, values in candidates.items():
        codes, levels = pd.factorize(values)
        finer = pd.factorize(stratum * len(levels) + codes)[0]
        has_partner = np.bincount(finer, ~smaller)[finer] > 0
        if has_partner[smaller].mean() >= LEAST_MOVABLE:
            stratum = finer
        else:
            unused.append(str(name))
    return stratum, unused


def permuted(
    member: np.ndarray, stratum: np.ndarray, permutations: int, seed: int | np.random.Generator
) -> np.ndarray:
    """The real labels in row 0, and below them labels shuffled within each stratum."""
    generator = np.random.default_rng(seed)
    labels = np.tile(member, (permutations + 1, 1))
    for value in np.unique(stratum):
        people = np.flatnonzero(stratum == value)
        labels[1:, people] = generator.permuted(labels[1:, people], axis=1)
    return labels


class Shuffled(NamedTuple):
    """`p` is for each question. The rest are for each labelling, the real one first."""

    p: np.ndarray
    tested: np.ndarray
    passed: np.ndarray
    # Fisher's sum of minus the log p-values.
    strength: np.ndarray


def shuffle_test(
    residuals: np.ndarray,
    member: np.ndarray,
    stratum: np.ndarray,
    controls: np.ndarray,
    *,
    permutations: int,
    alpha: float,
    seed: int,
) -> Shuffled:
    """Test every question, with more shuffles for those whose p-value is too small to resolve.

    To pass Benjamini and Hochberg's adjustment, k questions need p-values of k × alpha / questions.
    So the fewer are still among the most extreme, the more shuffles they get, and the work is
    linear in the questions (after Besag and Clifford 1991).
    """
    generator, questions = np.random.default_rng(seed), residuals.shape[1]
    labels = permuted(member, stratum, permutations, generator)
    (reached, valid), totals = np.zeros((2, questions)), np.zeros((3, len(labels)))
    for block in _blocks(np.arange(questions), len(labels)):
        p = permutation_p(residuals[:, block], labels, controls)
        # Where no labelling could pass, as with three people a side, there was no test.
        p[:, ~(p < alpha).any(axis=0)] = np.nan
        valid[block] = np.count_nonzero(~np.isnan(p), axis=0)
        reached[block] = np.rint(p[0] * valid[block])
        totals += (~np.isnan(p)).sum(axis=1), (p < alpha).sum(axis=1), -np.nansum(np.log(p), axis=1)

    done, lone = permutations, np.ceil(np.count_nonzero(valid) / alpha)
    extreme = np.flatnonzero(reached <= FEW_REACH)
    while len(extreme) and done < (needed := int(np.ceil(lone * min(FEW_REACH / len(extreme), 1)))):
        more = min(needed - done, permutations)
        labels, done = permuted(member, stratum, more, generator), done + more
        for block in _blocks(extreme, len(labels)):
            evidence = _ranked_by(residuals[:, block], labels, controls)
            reached[block] += np.count_nonzero(evidence[1:] >= evidence[0], axis=0)
            valid[block] += np.count_nonzero(~np.isnan(evidence[1:]), axis=0)
        extreme = extreme[reached[extreme] <= FEW_REACH]
    return Shuffled(reached / valid.clip(1), *totals)


def _blocks(questions: np.ndarray, labellings: int) -> Iterator[np.ndarray]:
    size = max(_CELLS_AT_ONCE // labellings, 1)
    return (questions[start : start + size] for start in range(0, len(questions), size))


def permutation_p(residuals: np.ndarray, labels: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Each labelling's p-value on each question: its rank among all labellings.

    `residuals` is people × questions, NaN where a person has no answer. The result is NaN where
    a group has fewer than two people with answers, or the controls leave no contrast.
    """
    evidence = _ranked_by(residuals, labels, controls)
    valid = ~np.isnan(evidence)
    rank = rankdata(-np.where(valid, evidence, -1), method="max", axis=0)
    return np.where(valid, rank / valid.sum(axis=0).clip(1), np.nan)


def _ranked_by(residuals: np.ndarray, labels: np.ndarray, controls: np.ndarray) -> np.ndarray:
    evidence = np.full((len(labels), residuals.shape[1]), np.nan, order="F")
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
            evidence[block, questions] = _evidence(
                left, labels[block].compress(present, axis=1), basis
            )
    evidence[:, np.isnan(evidence[0])] = np.nan
    # Rounded, so that labellings which tie in exact arithmetic tie here.
    return evidence.round(5)


def _evidence(y: np.ndarray, labels: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Welch's t for each labelling and question, as the square of a normal score."""
    # Products with ones and zeros are several times faster than masks and sums along short rows.
    inside, ones = labels.astype(float), np.ones((len(y), 1))
    x = inside - (inside @ basis) @ basis.T
    squares = x * x
    spread, members = squares @ ones, inside @ ones
    testable = (spread > _TINY) & (members >= 2) & (len(y) - members >= 2)
    spread = np.where(testable, spread, np.nan)
    slope = x @ y / spread
    free = 1 - (basis**2).sum(axis=1) - squares / spread
    free[free <= _TINY] = np.inf
    weight = squares / free
    least = LEAST_VARIANCE * (y**2).sum(axis=0) / max(len(y) - basis.shape[1], 1)
    variance, doubt = np.zeros_like(slope), np.zeros_like(slope)
    for group in (inside, 1 - inside):
        w = group * weight
        fourth = np.einsum("ij,ij->i", w, squares)[:, None]
        # The sum of w (y - slope x)², multiplied out so that it is three matrix products.
        part = w @ y**2 - 2 * slope * ((w * x) @ y) + slope**2 * fourth
        size = np.einsum("ij,ij->i", group, squares)[:, None].clip(_TINY)
        part = np.maximum(part, least * size)
        variance += part
        doubt += part**2 * fourth / size**2
    df = variance**2 / np.where(doubt > 0, doubt, np.nan)
    # Wallace's (1959) normalising transform puts t values with different df on one scale.
    return (df - 0.5).clip(0.25) * np.log1p((slope * spread) ** 2 / variance / df)
