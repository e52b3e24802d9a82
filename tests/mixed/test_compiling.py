import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SMALL_KERNEL = """
import numpy as np
from bias_stats.mixed.kernels.schur import factorise_rest
factorise_rest(np.array([[3.0]]), 1, root := np.empty((1, 1)))
print(root.item(), sum(factorise_rest.stats.cache_hits.values()))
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
    assert (printed, said.count("compiling")) == ("2.0 0", 1)
    assert run(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == ("2.0 1", "")


def test_an_install_that_has_no_home_to_write_in_still_caches(tmp_path):
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "file" / "home"))
    nowhere |= {"TMPDIR": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    installed = f"import bias_stats.bundled as bundled\nbundled.INSTALLED = True{SMALL_KERNEL}"
    assert [run(installed, **nowhere)[0] for _ in range(2)] == ["2.0 0", "2.0 1"]
    [folder] = tmp_path.glob("bias-stats-engine-*")
    assert folder.stat().st_mode & 0o077 == 0


def test_every_kernel_of_a_fit_is_cached():
    run(SMALL_FIT)
    assert run(SMALL_FIT) == ("ok\nok", "")
