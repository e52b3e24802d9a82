"""Many fits of one design, on all cores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from bias_stats.mixed.design import Design
from bias_stats.mixed.fit import Fit, fit


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def fit_groups(
    design: Design, groups: Sequence[np.ndarray], keep_rows: bool, threads: int | None
) -> list[Fit]:
    """One fit for each group of row positions.

    Each fit has one thread to itself, BLAS included, so no result depends on how many there are.
    By default that is every core the process may use, or NUMBA_NUM_THREADS.
    """

    def fit_group(rows: np.ndarray) -> Fit:
        return fit(design, np.asarray(rows, np.intp), keep_rows)

    workers = min(threads or numba.config.NUMBA_NUM_THREADS, len(groups))
    with _blas().limit(limits=1):
        if workers <= 1:
            return [fit_group(rows) for rows in groups]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(fit_group, groups))
