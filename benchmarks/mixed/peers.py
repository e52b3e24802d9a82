"""Other programs' fits of each question in a table. One that is missing is passed over."""

import os
import shutil
import subprocess
import tempfile
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from designs import IDENTITIES, OUTCOMES

R_PACKAGES = {"gaussian": "lmerTest", "ordinal": "ordinal"}


def in_r(
    data: pd.DataFrame, formula: str, family: str, reml: bool, package: str | None = None
) -> pd.DataFrame | None:
    """A row for each question and coefficient, with the `peer` and its CPU `seconds`."""
    package = package or R_PACKAGES.get(family, "glmmTMB")
    rscript = shutil.which("Rscript") or shutil.which(f"{os.environ.get('R_HOME')}/bin/Rscript")
    if rscript is None:
        print(f"{package} is passed over: there is no Rscript. .ci/install-r installs it.")
        return None
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        data.to_csv(table, index=False)
        options = [formula, family, package, "REML" if reml else "ML"]
        subprocess.run(
            [rscript, Path(__file__).with_suffix(".R"), table, *options, out], check=True
        )
        found = pd.read_csv(out)
    return found.assign(peer=f"{package} {found['version'][0]}")


def in_rust(data: pd.DataFrame, formula: str, family: str) -> tuple[str, list[float]] | None:
    """The time of each fit by the Rust package `glmm`, with its standard errors."""
    if not _is_installed("glmm"):
        return None
    import glmm

    times = []
    for _, rows in data.groupby("question"):
        started = time.process_time()
        glmm.fit(rows, formula, family.replace("_", ""))
        times.append(time.process_time() - started)
    return f"Rust glmm {version('glmm')}", times


def in_gpboost(data: pd.DataFrame, family: str) -> tuple[str, list[float]] | None:
    """The time of each fit that GPBoost finishes. It fits by ML, from a ready model matrix."""
    if not _is_installed("gpboost"):
        return None
    import gpboost

    times = []
    for _, rows in data.groupby("question"):
        fixed = pd.get_dummies(rows[[*IDENTITIES, "kind"]], drop_first=True).assign(intercept=1)
        fixed, y = fixed.to_numpy(float), rows[OUTCOMES[family]].to_numpy()
        started = time.process_time()
        model = gpboost.GPModel(
            group_data=rows[["person", "chat_model"]].to_numpy(),
            likelihood="bernoulli_logit" if family == "binomial" else family,
            # Its default for crossed terms is iterative, which is slower at this size.
            matrix_inversion_method="cholesky",
            num_parallel_threads=1,
        )
        try:
            model.fit(y=y, X=fixed)
            model.get_coef(std_err=True)
        except gpboost.basic.GPBoostError:
            continue
        times.append(time.process_time() - started)
    return f"GPBoost {gpboost.__version__}", times


def _is_installed(package: str) -> bool:
    if find_spec(package) is None:
        print(f'{package} is passed over: pip install ".[bench]" installs it.')
    return find_spec(package) is not None
