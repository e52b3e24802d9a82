"""Time bs.glmm beside R, the Rust package `glmm` and GPBoost, and write speed.csv.

R's peers need `Rscript` on PATH or under R_HOME; a peer that is missing is reported and passed
over. One-core figures are CPU time, from the table in memory to the table of coefficients.
"""

import os

# Before numpy loads, so that no peer's BLAS or OpenMP takes a second core.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from designs import (
    CROSSINGS,
    OUTCOMES,
    PREDICTORS,
    USERS_MODELS,
    crossed_table,
    paper_table,
    users_table,
)
from peers import in_gpboost, in_r, in_rust

import bias_stats as bs

HERE = Path(__file__).parent
QUESTIONS, USERS_QUESTIONS = 100, 10
# A peer fits each question on its own, so the first few give its time for one.
PEER_QUESTIONS, SLOW_PEER_QUESTIONS = 4, 2
FIRST_FIT = """
import sys, time, pandas as pd, bias_stats as bs
data, glmm = pd.read_csv(sys.argv[1]), bs.glmm
started = time.process_time()
glmm(sys.argv[2], data, family="binomial")
print(time.process_time() - started)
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


def beside_r(
    what: str, family: str, theirs: pd.DataFrame | None, result: Any, ours: float
) -> Iterator[Figure]:
    """The peer's time, and proof that both reached the same answer."""
    if theirs is None:
        return
    fits, table = theirs.drop_duplicates("question"), result.table[: len(theirs)]
    peer = theirs["peer"][0]
    yield from beside(what, family, (peer, fits["seconds"].tolist()), ours)
    gap = (table["estimate"] - theirs["estimate"]).abs() / theirs["std_error"]
    yield what, family, peer, gap.max(), "worst estimate gap in standard errors"
    ratio = table["std_error"] / theirs["std_error"]
    yield what, family, peer, 100 * (ratio - 1).abs().max(), "worst standard error gap in %"


def beside(
    what: str, family: str, timed: tuple[str, list[float]] | None, ours: float
) -> Iterator[Figure]:
    if timed is not None:
        peer, times = timed
        yield what, family, peer, len(times), "fits timed"
        yield what, family, peer, 1000 * float(np.mean(times)), "ms per fit"
        yield what, family, peer, float(np.mean(times)) / ours, "times our time"


def own(what: str, family: str, result: Any, ours: float) -> Iterator[Figure]:
    yield what, family, "bias-stats", 1000 * ours, "ms per fit"
    usable = result.fits["status"].isin(["ok", "singular"]).sum()
    yield what, family, "bias-stats", usable, f"of {len(result.fits)} fits usable"


def paper_size(data: pd.DataFrame, family: str) -> Iterator[Figure]:
    what, result, few = "paper size", fit(data, family), first(data, PEER_QUESTIONS)
    ours = seconds(fit, data, family) / QUESTIONS
    yield from own(what, family, result, ours)
    yield from beside_r(what, family, in_r(few, result.formula, family, result.reml), result, ours)
    yield from beside(what, family, in_gpboost(few, family), ours)


def items_and_users(what: str, family: str) -> Iterator[Figure]:
    data, formula = users_table(USERS_QUESTIONS, *CROSSINGS[what]), USERS_MODELS[family]
    work = partial(bs.glmm, formula, data, family=family, by="question", threads=1)
    result, ours, few = work(), seconds(work) / USERS_QUESTIONS, first(data, SLOW_PEER_QUESTIONS)
    yield from own(what, family, result, ours)
    yield from beside_r(what, family, in_r(few, formula, family, result.reml), result, ours)
    if family != "ordinal":
        yield from beside(what, family, in_rust(few, formula, family), ours)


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
    theirs = in_r(data, formula, "gaussian", reml=True, package="lme4")
    yield from beside_r(what, "gaussian", theirs, bs.glmm(formula, data), ours)


def starting_up() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        users_table(1, *CROSSINGS["fully crossed"]).to_csv(table := Path(cache, "table.csv"))
        command = [sys.executable, "-c", FIRST_FIT, table, USERS_MODELS["binomial"]]
        for what in ("first fit with an empty cache", "first fit of a later process"):
            done = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            yield what, "binomial", "bias-stats", float(done), "s"
    with tempfile.TemporaryDirectory() as cache:
        script, before = HERE.parents[1] / "scripts" / "compile_engine.py", sum(os.times()[2:4])
        subprocess.check_call([sys.executable, script], env=os.environ | {"NUMBA_CACHE_DIR": cache})
        yield "compiling everything", "all", "bias-stats", sum(os.times()[2:4]) - before, "s"


def figures() -> Iterator[Figure]:
    for what, family in product(CROSSINGS, USERS_MODELS):
        yield from items_and_users(what, family)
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
