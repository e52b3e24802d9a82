"""Rank tests that treat floating-point noise as a tie.

SciPy's and pingouin's rank the noise, and give up the exact p-value when there are ties.
"""

import numpy as np
from scipy import special

MOST_EXACT_PAIRS = 50
MOST_SECANTS = 25


def midranks(values: np.ndarray, noise: float) -> np.ndarray:
    """Ranks along the last axis. Values within `noise` of their neighbour share a mean rank."""
    order = np.argsort(values, axis=-1, kind="stable")
    apart = np.diff(np.take_along_axis(values, order, axis=-1), axis=-1) > noise
    edge = np.ones((*values.shape[:-1], 1), dtype=bool)
    place = np.arange(1, values.shape[-1] + 1)
    first = np.maximum.accumulate(np.where(np.concatenate([edge, apart], -1), place, 0), axis=-1)
    ends = np.where(np.concatenate([apart, edge], -1), place, place[-1])
    last = np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (first + last) / 2, axis=-1)
    return ranks


def signed_rank(differences: np.ndarray, noise: float) -> dict[str, float]:
    """Wilcoxon's test, with its estimate and effect size, all on the non-zero differences."""
    moved = differences[np.abs(differences) > noise]
    counts = {"n_zero": len(differences) - len(moved), "n_higher": int((moved > 0).sum())}
    if not len(moved):
        zero = 0.0 if len(differences) else np.nan
        return dict(w=zero, p_wilcoxon=zero + 1, hodges_lehmann=zero, effect_size=zero, **counts)
    ranks = midranks(np.abs(moved), noise)
    up, total = ranks[moved > 0].sum(), ranks.sum()
    w = min(up, total - up)
    if len(moved) <= MOST_EXACT_PAIRS:
        tail = _exact_tail(ranks, w)
    else:
        tail = special.ndtr((w + 0.5 - total / 2) / np.sqrt((ranks**2).sum() / 4))
    return {
        "w": w,
        "p_wilcoxon": min(2 * tail, 1.0),
        "hodges_lehmann": _hodges_lehmann(np.sort(moved)),
        "effect_size": (2 * up - total) / total,
        **counts,
    }


def _exact_tail(ranks: np.ndarray, w: float) -> float:
    """P(rank sum ≤ w) over all assignments of signs. Doubled, midranks are whole numbers."""
    chances = np.zeros(round(2 * ranks.sum()) + 1)
    chances[0] = 1
    for step in np.rint(2 * ranks).astype(int):
        chances = (chances + np.roll(chances, step)) / 2
    return float(chances[: round(2 * w) + 1].sum())


def _hodges_lehmann(ordered: np.ndarray) -> float:
    """The median of all pairwise means, found by counting, so that the n² are never stored."""
    pairs = len(ordered) * (len(ordered) + 1) // 2
    half = (pairs + 1) // 2
    low, high = 2 * ordered[0], 2 * ordered[-1]
    rounding = 8 * np.spacing(np.abs(ordered).max())
    few = ordered[:: len(ordered) // 100 + 1]
    starts = np.quantile(np.add.outer(few, few), [0.47, 0.53]).tolist()
    tried: list[tuple[float, int]] = []
    while high - low > rounding:
        if starts:
            guess = starts.pop()
        else:
            # The count is all but smooth, so secants take a dozen steps and bisection fifty.
            (before, had), (last, have) = tried[-2:]
            guess = last + (half - have) * (last - before) / ((have - had) or np.nan)
        if len(tried) > MOST_SECANTS or not low + rounding / 4 < guess < high - rounding / 4:
            guess = (low + high) / 2
        count, below, above = _sums_up_to(ordered, guess)
        if count == half:
            return float(below / 2 if pairs % 2 else (below + above) / 4)
        low, high = (low, below) if count > half else (above, high)
        tried.append((guess, count))
    return float(high / 2)


def _sums_up_to(ordered: np.ndarray, limit: float) -> tuple[int, float, float]:
    """How many pairwise sums are at most `limit`, and the nearest sum on either side of it."""
    own = np.arange(len(ordered))
    end = np.maximum(np.searchsorted(ordered, limit - ordered, side="right"), own)
    below = np.max(ordered + ordered[end - 1], where=end > own, initial=-np.inf)
    above = np.min(ordered + np.append(ordered, np.inf)[end])
    return int((end - own).sum()), below, above


def friedman(scores: np.ndarray, noise: float) -> dict[str, object]:
    """Friedman's test of an items × levels array, corrected for ties, with Kendall's W."""
    n, k = scores.shape
    statistic, p, status = np.nan, np.nan, "not_estimable"
    if n > 1 and k > 1:
        centred = midranks(scores, noise) - (k + 1) / 2
        statistic, p, status = 0.0, 1.0, "constant"
        if centred.any():
            statistic = (k - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
            p, status = special.chdtrc(k - 1, statistic), "ok"
            if k == 2:
                # This is the sign test, whose χ² approximation errs 7 % of the time on eight items.
                up, down = (centred[:, 0] > 0).sum(), (centred[:, 0] < 0).sum()
                p = min(2 * special.bdtr(min(up, down), up + down, 0.5), 1.0)
    return {
        "statistic": statistic,
        "df": k - 1,
        "p_value": p,
        "n": n,
        "status": status,
        "kendall_w": statistic / max(n * (k - 1), 1),
    }
