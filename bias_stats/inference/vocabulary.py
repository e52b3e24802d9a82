"""Which of many words one group's texts use more often, with the error rate held across them all.

The test shuffles what was sampled, and never words. Where an item has texts of both groups, the
two sides change places; where a person belongs to one group, people change groups. A word's
p-value is the share of shuffles in which any word looks as uneven (Westfall and Young's max-T).

Shuffling is fair only between sides that rest on equally many texts: a rare word is often absent
from a small side by chance. So the test leaves out the larger side's surplus, at random. The
estimate uses every text.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bias_stats.inference.cells import is_fixed_within, numbered, one_of_each, refined
from bias_stats.inference.intervals import t_test

# More units than this are pooled at random, which bounds the time and costs almost no power.
MOST_POOLS, FEWEST_POOLS = 256, 32
_AT_ONCE = 250


class Unit(NamedTuple):
    """Something that was sampled: each text's code, and whether it has texts of both groups."""

    code: np.ndarray
    is_shared: bool


class _Pools(NamedTuple):
    """A row of `values` for each pool of units, and a column for each word."""

    values: np.ndarray
    # Each pool's group; None where a value is already the difference between the groups.
    is_level: np.ndarray | None
    # The sum of the texts' squared weights in the gap.
    squares: float

    @property
    def df(self) -> int:
        sizes = [len(self.values)] if self.is_level is None else np.bincount(self.is_level, None, 2)
        return int(min(sizes)) - 1

    def moments(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gap and its variance, for each row of signs or of groups."""
        values, n, squares = self.values, len(self.values), self.values**2
        if self.is_level is None:
            gap = labels @ values / n
            return gap, (squares.mean(axis=0) - gap**2).clip(0) / (n - 1)
        k, sums, own = int(self.is_level.sum()), labels @ values, labels @ squares
        one, other = sums / k, (values.sum(axis=0) - sums) / (n - k)
        spread = (squares.sum(axis=0) - own) / (n - k) - other**2
        return one - other, (own / k - one**2).clip(0) / (k - 1) + spread.clip(0) / (n - k - 1)

    def observed(self) -> tuple[np.ndarray, np.ndarray]:
        labels = np.ones(len(self.values)) if self.is_level is None else self.is_level
        return self.moments(labels.astype(np.float32))

    def shuffled(self, rng: np.random.Generator, times: int) -> np.ndarray:
        if self.is_level is None:
            return rng.choice(np.array([-1, 1], np.float32), (times, len(self.values)))
        return rng.permuted(np.tile(self.is_level.astype(np.float32), (times, 1)), axis=1)


def word_gaps(
    uses: sparse.csr_array,
    is_level: np.ndarray,
    stratum: np.ndarray,
    units: Sequence[Unit],
    alpha: float,
    shuffles: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The gap in the share of texts that use each word. `uses` is texts × words, of 0 and 1.

    The texts come in a random order, and each `stratum` has both groups. A word must stand out
    in the shuffles of each of the `units`. `p_adjusted` is across the words.
    """
    weight = even_weights(is_level, stratum, units)
    level, reference = ((weight * side) @ uses for side in (is_level, ~is_level))
    means = _weighted(stratum, 1 / np.bincount(stratum)[stratum]) @ uses

    def pooled(unit: Unit) -> _Pools:
        weights, groups = _pools(unit, is_level, stratum, rng)
        within = weights @ _weighted(stratum, np.ones(len(stratum))).T
        within.data[np.abs(within.data) < 1e-6] = 0
        within.eliminate_zeros()
        values = (weights @ uses).toarray() - (within @ means).toarray()
        share = np.full(len(values), 1 / max(len(values), 1))
        if groups is not None:
            share = 1 / np.bincount(groups)[groups * 1]
        return _Pools(values, groups, float(((share @ weights) ** 2).sum()))

    texts = Unit(np.arange(len(is_level)), False)
    pools = [pooled(unit) for unit in units or [texts]]
    shares = {"share_level": level, "share_reference": reference}
    if (df := min(each.df for each in pools)) < 1:
        test = t_test(level - reference, np.full(len(level), np.nan), np.nan, alpha)
        return test | shares | {"p_adjusted": np.nan, "status": "not_estimable"}
    seen = [each.observed() for each in pools]
    variance = np.max([own for _, own in seen], axis=0)
    if pools[1:]:
        # Crossed units' variances add, less the noise of single texts, which each of them holds.
        noise = pooled(texts).observed()[1]
        variance = np.maximum(variance, sum(own for _, own in seen) - (len(pools) - 1) * noise)
    # As if two more texts had differed, or a word that few texts use could look perfectly steady.
    floors = [2 * each.squares / len(is_level) for each in pools]
    common = uses.mean(axis=0)
    p_adjusted = np.zeros(len(level))
    for each, (gap, _), floor in zip(pools, seen, floors, strict=True):
        added = (floor + 0.1 * each.squares * common * (1 - common)).astype(np.float32)
        largest = np.sort(_largest(each, added, shuffles, rng))
        size = np.where(gap * (level - reference) > 0, gap**2 / (variance + added), 0)
        beaten = shuffles - np.searchsorted(largest, size * (1 - 1e-3))
        p_adjusted = np.maximum(p_adjusted, (1 + beaten) / (1 + shuffles))
    test = t_test(level - reference, np.sqrt(variance + max(floors)), df, alpha)
    test |= {end: test[end].clip(-1, 1) for end in ("conf_low", "conf_high")}
    return test | shares | {"p_adjusted": np.maximum(p_adjusted, test["p_value"]), "status": "ok"}


def even_weights(is_level: np.ndarray, stratum: np.ndarray, units: Sequence[Unit]) -> np.ndarray:
    """Weights that add to 1 in each group: alike for each stratum, and for each person in it."""
    side = refined(stratum, is_level * 1)
    owners = [unit.code for unit in units if not unit.is_shared]
    own = refined(side, min(owners, key=np.max)) if owners else side
    weight = 1 / np.bincount(own)[own]
    return weight / np.bincount(side, weight)[side] / (stratum.max() + 1)


def _largest(pools: _Pools, added: np.ndarray, times: int, rng: np.random.Generator) -> np.ndarray:
    """In each shuffle, the largest squared t of any word."""
    parts = []
    for start in range(0, times, _AT_ONCE):
        gap, variance = pools.moments(pools.shuffled(rng, min(_AT_ONCE, times - start)))
        parts.append((gap**2 / (variance + added)).max(axis=1, initial=0))
    return np.concatenate(parts)


def _weighted(code: np.ndarray, weight: np.ndarray) -> sparse.csr_array:
    """A row for each code, which holds its texts' weights. A text with no weight is left out."""
    at = np.flatnonzero(weight).astype(np.int32)
    rows = numbered(code[at]).astype(np.int32)
    shape = rows.max(initial=-1) + 1, len(code)
    return sparse.csr_array((weight[at].astype(np.float32), (rows, at)), shape)


def _rank(code: np.ndarray) -> np.ndarray:
    """Each row's place among those with its code."""
    return pd.Series(code).groupby(code).cumcount().to_numpy()


def _pools(
    unit: Unit,
    is_level: np.ndarray,
    stratum: np.ndarray,
    rng: np.random.Generator,
) -> tuple[sparse.csr_array, np.ndarray | None]:
    """The weights that turn texts into pools of units, and each pool's group if it has one."""
    if unit.is_shared:
        code = pd.factorize(unit.code)[0]
        block = refined(code, stratum)
        block = code if is_fixed_within(block, is_level) else block
        sizes = np.minimum(np.bincount(block, is_level), np.bincount(block, ~is_level))[block]
        share = (_rank(refined(block, is_level * 1)) < sizes) / sizes.clip(1)
        share /= np.bincount(code, share * is_level)[code].clip(1)
        has = np.bincount(code, share) > 0
        pool = ((np.cumsum(has) - 1) % MOST_POOLS)[code]
        scale = min(has.sum(), MOST_POOLS) / max(has.sum(), 1)
        return _weighted(pool, scale * share * np.where(is_level, 1, -1)), None
    code = pd.factorize(refined(unit.code, is_level * 1))[0]
    # In order of appearance, a unit with many texts would come early.
    code = rng.permutation(code.max() + 1)[code]
    size, group = np.bincount(code), one_of_each(code, is_level)
    most = np.zeros(len(size))
    for side in (group, ~group):
        # Each unit keeps as many texts as the unit of the same rank in the other group has.
        ranks = pd.Series(size[side]).rank(method="first").to_numpy()
        most[side] = np.quantile(size[~side], (ranks - 0.5) / len(ranks), method="inverted_cdf")
    share = (_rank(code) < most[code]) / np.minimum(size, most)[code]
    counts = np.bincount(group)
    each = max(min(len(size) // MOST_POOLS, counts.min() // FEWEST_POOLS), 1)
    place = _rank(group) // each
    is_kept = place < np.minimum(counts // each, 4 * MOST_POOLS)[group * 1]
    pool = 2 * place + group
    return _weighted(pool[code], share * is_kept[code] / each), np.unique(pool[is_kept]) % 2 == 1
