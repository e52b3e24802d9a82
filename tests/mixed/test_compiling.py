import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SMALL_KERNEL = """
import numpy as np
from bias_stats.mixed.sparse import Sparse, distinct_rows
rows = Sparse(np.arange(4, dtype=np.uint64), np.zeros(3, np.uint32), np.array([5.0, 7.0, 5.0]), 1)
print(distinct_rows(rows)[0].tolist(), sum(distinct_rows.stats.cache_hits.values()))
"""
SMALL_FIT = """
import pandas as pd, bias_stats as bs
data = pd.DataFrame({"y": [0.1, 0.3, 0.2, 0.5, 0.7, 0.8], "item": [*"aabbcc"]})
for family in ("gaussian", "beta"):
    print(bs.glmm("y ~ (1 | item)", data, family=family).fits["status"].item())
"""


def run(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    )
    return done.stdout.strip(), done.stderr


def test_the_first_process_says_that_it_compiles_and_the_second_reads_the_cache(tmp_path):
    printed, said = run(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))
    assert (printed, said.count("compiling")) == ("[0, 1, 0] 0", 1)
    assert run(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == ("[0, 1, 0] 1", "")


def test_every_kernel_of_a_fit_is_cached():
    run(SMALL_FIT)
    assert run(SMALL_FIT) == ("ok\nok", "")
