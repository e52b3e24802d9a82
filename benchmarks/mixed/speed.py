"""Time bs.glmm beside glmmTMB, lmerTest, lme4 and GPBoost, and write speed.csv.

R's peers need `Rscript` on PATH or under R_HOME; a peer that is missing is reported and passed
over. One-core figures are CPU time, from the table in memory to the table of coefficients.
"""

import os

# Before numpy loads, so that no peer's BLAS or OpenMP takes a second core.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from designs import IDENTITIES, OUTCOMES, PREDICTORS, crossed_table, paper_table

import bias_stats as bs

HERE = Path(__file__).parent
QUESTIONS = 100
# A peer fits each question on its own, so the first few give its time for one.
R_PEERS = {"beta": ("glmmTMB", 10), "binomial": ("glmmTMB", 10), "gaussian": ("lmerTest", 30)}
GPBOOST_QUESTIONS = 10
SMALL_FIT = """
import pandas as pd, bias_stats as bs
data = pd.DataFrame({"y": [0.1, 0.3, 0.2, 0.5, 0.7, 0.8], "item": [*"aabbcc"]})
for family in ("gaussian", "beta"):
    bs.glmm("y ~ (1 | item)", data, family=family)
"""

# What was measured, for which family, by what, and its value and unit.
Figure = tuple[str, str, str, float, str]


def fit(data: pd.DataFrame, family: str, threads: int = 1) -> Any:
    formula = f"{OUTCOMES[family]} ~ {PREDICTORS}"
    reml = family != "binomial"
    return bs.glmm(formula, data, family=family, reml=reml, by="question", threads=threads)


def seconds(work: Callable[..., Any], *arguments: Any, clock: Any = time.process_time) -> float:
    """The median of five runs."""
    times = []
    for _ in range(5):
        started = clock()
        work(*arguments)
        times.append(clock() - started)
    return float(np.median(times))


def first(data: pd.DataFrame, questions: int) -> pd.DataFrame:
    return data[data["question"].isin(data["question"].unique()[:questions])]


def run_r(data: pd.DataFrame, formula: str, family: str, peer: str) -> pd.DataFrame | None:
    rscript = shutil.which("Rscript") or shutil.which(f"{os.environ.get('R_HOME')}/bin/Rscript")
    if rscript is None:
        print(f"{peer} is passed over: there is no Rscript. .ci/install-r installs it.")
        return None
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        data.to_csv(table, index=False)
        command = [rscript, HERE / "peers.R", table, formula, family, peer, out]
        subprocess.run(command, check=True)
        return pd.read_csv(out)


def beside_r(
    what: str, family: str, peer: str, theirs: pd.DataFrame, result: Any, ours: float
) -> Iterator[Figure]:
    """The peer's time, and proof that both reached the same answer."""
    fits, table = theirs.drop_duplicates("question"), result.table[: len(theirs)]
    peer = f"{peer} {theirs['version'][0]}"
    yield what, family, peer, 1000 * fits["seconds"].mean(), "ms per fit"
    yield what, family, peer, fits["seconds"].mean() / ours, "times our time"
    gap = (table["estimate"] - theirs["estimate"]).abs() / theirs["std_error"]
    yield what, family, peer, gap.max(), "worst estimate gap in standard errors"
    ratio = table["std_error"] / theirs["std_error"]
    yield what, family, peer, 100 * (ratio - 1).abs().max(), "worst standard error gap in %"


def gpboost_seconds(data: pd.DataFrame, family: str) -> list[float]:
    """The time of each fit that GPBoost finishes. It fits by ML, from a ready model matrix."""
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
    return times


def paper_size(data: pd.DataFrame, family: str) -> Iterator[Figure]:
    what, result = "paper size", fit(data, family)
    ours = seconds(fit, data, family) / QUESTIONS
    yield what, family, "bias-stats", 1000 * ours, "ms per fit"
    yield (
        what,
        family,
        "bias-stats",
        result.fits["status"].isin(["ok", "singular"]).sum(),
        "usable fits",
    )

    peer, questions = R_PEERS[family]
    theirs = run_r(first(data, questions), f"{OUTCOMES[family]} ~ {PREDICTORS}", family, peer)
    if theirs is not None:
        yield from beside_r(what, family, peer, theirs, result, ours)
    if find_spec("gpboost") is None:
        print('GPBoost is passed over: pip install ".[bench]" installs it.')
        return
    import gpboost

    peer = f"GPBoost {gpboost.__version__}"
    times = gpboost_seconds(first(data, GPBOOST_QUESTIONS), family)
    yield what, family, peer, len(times), f"of {GPBOOST_QUESTIONS} fits finished"
    yield what, family, peer, 1000 * float(np.mean(times)), "ms per fit"
    yield what, family, peer, float(np.mean(times)) / ours, "times our time"


def variations(data: pd.DataFrame, family: str) -> Iterator[Figure]:
    """With no layout to share among the questions, and on two cores."""
    ragged = data[np.random.default_rng(0).random(len(data)) > 0.02]
    taken = seconds(fit, ragged, family) / QUESTIONS
    yield "2 % of rows missing at random", family, "bias-stats", 1000 * taken, "ms per fit"
    one, two = (seconds(fit, data, family, n, clock=time.perf_counter) for n in (1, 2))
    yield "two cores", family, "bias-stats", one / two, "times as fast as one"


def tenfold(family: str) -> Iterator[Figure]:
    costs = []
    for scale in (1, 10):
        data = paper_table(10, scale)
        tracemalloc.start()
        fit(data, family)
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        costs.append((seconds(fit, data, family), memory))
    for unit, ratio in zip(("time", "peak memory"), np.divide(*costs[::-1]), strict=True):
        yield "ten times the rows", family, "bias-stats", ratio, f"times the {unit}"


def two_large_factors() -> Iterator[Figure]:
    what, formula = "3,000 by 1,000 levels", "log_odds ~ x + (1 | person) + (1 | item)"
    data = crossed_table().assign(question="all")
    ours = seconds(bs.glmm, formula, data)
    yield what, "gaussian", "bias-stats", 1000 * ours, "ms per fit"
    if (theirs := run_r(data, formula, "gaussian", "lme4")) is not None:
        yield from beside_r(what, "gaussian", "lme4", theirs, bs.glmm(formula, data), ours)


def starting_up() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        for what in ("first process, which compiles", "second process"):
            started = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", SMALL_FIT], env=environment, check=True)
            yield what, "all", "bias-stats", time.perf_counter() - started, "s"


def figures() -> Iterator[Figure]:
    data = paper_table(QUESTIONS)
    for family in OUTCOMES:
        yield from paper_size(data, family)
        yield from variations(data, family)
        yield from tenfold(family)
    yield from two_large_factors()
    yield from starting_up()


def main() -> None:
    rows = []
    for what, family, who, value, unit in figures():
        rows.append((what, family, who, float(f"{value:.3g}"), unit))
        print(f"{what}, {family}: {who} {rows[-1][3]:,g} {unit}", flush=True)
    table = pd.DataFrame(rows, columns=["what", "family", "who", "value", "unit"])
    table.to_csv(HERE / "speed.csv", index=False, float_format="%g")


if __name__ == "__main__":
    main()
