"""How a table's clusters enter its regression, and that regression's sparse model matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bias_schemas.errors import InputError, quoted
from bias_stats.inference.cells import refined, varies_within
from bias_stats.inference.clustered import kish
from bias_stats.inference.regression import Model

MOST_COLUMNS = 1000
# Of the absorbed control's levels times the other columns, which are held as a dense array.
MOST_MEANS = 30_000_000
# A clustering is shared if more than the second share of some level's rows are in clusters that
# hold other levels too, and is not if under the first.
SELDOM, MOSTLY = 0.2, 0.8


def is_shared(unit: np.ndarray, level: np.ndarray) -> bool:
    """Whether the levels are to be compared within these clusters.

    That cancels each cluster's own level, which matters most when one group lacks some clusters.
    It wastes the clusters with one level, so it is not done where the levels merely meet by chance.
    """
    mixed, sizes = varies_within(unit, level), np.bincount(level)
    share = np.max(np.bincount(level, mixed) / sizes.clip(1), initial=0)
    if not SELDOM <= share <= MOSTLY:
        return bool(share > MOSTLY)
    rows, units = np.unique(np.bincount(unit), return_counts=True)
    chance = 1 - np.sum((sizes / len(level))[:, None] ** rows.clip(1), axis=0)
    excess = np.count_nonzero(np.bincount(unit, mixed)) - units @ chance
    return bool(excess**2 > 9 * units @ (chance * (1 - chance)))


def even_weights(cell: np.ndarray, clusters: Sequence[np.ndarray]) -> np.ndarray:
    """Weights by which each cluster counts once in each cell, however many rows it has.

    Of crossed clusterings, that is the one with the fewest clusters in effect.
    """
    if not clusters:
        return np.ones(len(cell))
    unit = min((refined(code, cell) for code in clusters), key=lambda x: kish(np.bincount(x)))
    sizes = np.bincount(unit)
    return (sizes.mean() / sizes)[unit]


def model_of(
    cell: np.ndarray,
    cells: int,
    quantities: Sequence[np.ndarray],
    codes: Mapping[str, np.ndarray],
) -> Model:
    """`quantities` get a slope, and `codes` a term for each value."""
    strata: list[Any] = sorted(codes.values(), key=np.max)
    # Without a categorical control, the intercept is what is absorbed.
    terms = [*[0] * len(quantities), *(strata or [0])]
    starts = np.cumsum([cells, *(np.max(term) + 1 for term in terms)])
    dense, absorbed = int(starts[-2]), int(starts[-1] - starts[-2])
    if dense > MOST_COLUMNS + cells or dense * absorbed > MOST_MEANS:
        raise InputError(
            f"There are too many levels to fit: {cells:,} in the factor"
            + "".join(f", {code.max() + 1:,} in {quoted([name])}" for name, code in codes.items())
            + f". Beside the largest control there may be {MOST_COLUMNS:,}, and fewer if that has "
            f"over {MOST_MEANS // MOST_COLUMNS:,}. Merge rare levels, or name a column of ids as a "
            "cluster and not as a control."
        )
    shape = len(cell), len(terms) + 1
    index = np.int32 if shape[0] * shape[1] < 2**31 else np.int64
    columns, values = np.empty(shape, index), np.ones(shape)
    for at, (start, term) in enumerate(zip([0, *starts], [cell, *terms], strict=False)):
        columns[:, at] = start + term
    for at, x in enumerate(quantities, start=1):
        values[:, at] = (x - x.mean()) / (x.std() or 1)
    rows = np.arange(0, columns.size + 1, shape[1], dtype=index)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), rows), (shape[0], starts[-1]))
    return Model(matrix, cells, dense, strata)
