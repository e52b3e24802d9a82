"""The groups and controls of a table as a sparse model matrix."""

import numpy as np
import pandas as pd
from scipy import sparse

from bias_schemas.errors import InputError, quoted
from bias_stats.inference.regression import Model
from bias_stats.tables.checks import is_quantity

MOST_COLUMNS = 1000
# Of the absorbed control's levels times the other columns, which are held as a dense array.
MOST_MEANS = 30_000_000


def model_of(group: np.ndarray, groups: int, controls: pd.DataFrame) -> Model:
    quantities = [name for name, column in controls.items() if is_quantity(column)]
    codes = {
        name: pd.factorize(column, sort=True)[0].astype(np.int32)
        for name, column in controls.drop(columns=quantities).items()
    }
    names = sorted(codes, key=lambda name: codes[name].max())
    strata = [codes[name] for name in names]
    # Without a categorical control, the intercept is what is absorbed.
    terms = [*[0] * len(quantities), *(strata or [0])]
    starts = np.cumsum([groups, *(np.max(term) + 1 for term in terms)])
    dense, absorbed = int(starts[-2]), int(starts[-1] - starts[-2])
    if dense > MOST_COLUMNS or dense * absorbed > MOST_MEANS:
        sizes = {name: codes[name].max() + 1 for name in names}
        raise InputError(
            f"There are too many levels to fit: {groups:,} in the factor"
            + "".join(f", {size:,} in {quoted([name])}" for name, size in sizes.items())
            + f". Beside the largest control there may be {MOST_COLUMNS:,}, and fewer if that has "
            f"over {MOST_MEANS // MOST_COLUMNS:,}. Merge rare levels, or name a column of ids as a "
            "cluster and not as a control."
        )
    shape = len(group), len(terms) + 1
    index = np.int32 if shape[0] * shape[1] < 2**31 else np.int64
    columns, values = np.empty(shape, index), np.ones(shape)
    for at, (start, term) in enumerate(zip([0, *starts], [group, *terms], strict=False)):
        columns[:, at] = start + term
    for at, name in enumerate(quantities, start=1):
        x = controls[name].to_numpy(dtype=float)
        values[:, at] = (x - x.mean()) / (x.std() or 1)
    rows = np.arange(0, columns.size + 1, shape[1], dtype=index)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), rows), (shape[0], starts[-1]))
    return Model(matrix, groups, dense, strata)
