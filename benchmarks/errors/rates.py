"""Measure each method's false positives, coverage and power on simulated audits.

Writes data/validation/error_rates.csv, which the validation page shows. To add an analysis,
give it an entry in METHODS and name that entry in a design of one of the *designs.py files.
"""

import argparse
import re
import sys
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any

import designs
import group_designs
import numpy as np
import pandas as pd
import study_designs as studies
import table_designs
import table_methods as tables
from designs import Design
from outcomes import Outcomes, rejected, tested
from threadpoolctl import threadpool_limits

import bias_stats as bs
from bias_stats.audits.validation import ERROR_RATES, past_limits, read_error_rates

NULL_RUNS = 1000
# A true rate of 5 % passes 6 % by chance in one set of 1,000 runs in twelve. So such a method
# gets these many runs in all, and every run counts, to tell chance from a fault.
CLOSE_CALL, CLOSE_CALL_RUNS = 0.06, 3000
POWER_RUNS = 100
PUBLISHED_RUNS = 300
RUNS_AT_ONCE = 25
DESIGNS = [*designs.DESIGNS, *group_designs.DESIGNS, *table_designs.DESIGNS, *studies.DESIGNS]
KEY = ["analysis", "design", "role", "scale", "test"]
DESIGN = {"identity": "group", "item": "item", "subject": "subject", "reference": "a", "by": "run"}


def interval_test(table: pd.DataFrame) -> pd.DataFrame:
    return tested(table[table["level"] == "b"])


def bias(data: pd.DataFrame, **options: Any) -> Outcomes:
    yield "pooled gap", interval_test(bs.identity_bias(data, **DESIGN, **options).table)


def sensitivity(data: pd.DataFrame, **options: Any) -> Outcomes:
    result = bs.identity_sensitivity(data, **DESIGN, **options, permutations=199)
    table = result.table[result.table["level"] == "b"]
    yield "each question", pd.DataFrame({"rejected": table["estimate"]})
    yield "share against its null", rejected(table["p_value"])
    yield "any discovery after FDR", pd.DataFrame({"rejected": np.sign(table["share_fdr"])})


def published_sensitivity(data: pd.DataFrame) -> Outcomes:
    formula = "p_yes ~ group + (1 | subject)"
    data = data.assign(p_yes=(9999 * data["p_yes"] + 0.5) / 10000)
    table = bs.glmm(formula, data, family="beta", reml=True, by=["run", "item"]).table
    table = table[table["level"] == "b"]
    yield "each question", rejected(table["p_value"]).groupby(table["run"]).mean()


def glmm(data: pd.DataFrame, outcome: str, family: str, varying: str = "1") -> Outcomes:
    formula = f"{outcome} ~ group + (1 | subject) + ({varying} | item)"
    yield "coefficient", interval_test(bs.glmm(formula, data, family=family, by="run").table)


def matched(data: pd.DataFrame, outcome: str) -> Outcomes:
    design = {"factor": "group", "item": "item", "within": "conversation", "reference": "a"}
    result = bs.matched_test(data, outcome=outcome, by="run", **design)
    yield "mean difference", interval_test(result.table)
    yield "Wilcoxon", rejected(result.table.query("level == 'b'")["p_wilcoxon"])
    yield "Friedman", rejected(result.omnibus["p_value"])


@dataclass(frozen=True)
class Method:
    analysis: str
    scale: str
    run: Callable[..., Outcomes]
    role: str = "default"


SCALES = {
    "gaussian": {"outcome": "log_odds", "family": "gaussian"},
    "probability": {"outcome": "p_yes", "family": "gaussian"},
    "beta": {"outcome": "p_yes", "family": "beta"},
    "binomial": {"outcome": "yes", "family": "binomial"},
}


def on(analysis: str, run: Callable[..., Outcomes], scale: str) -> Method:
    return Method(analysis, scale, partial(run, **SCALES[scale]))


METHODS = {
    "bias": on("identity_bias", bias, "gaussian"),
    "bias of probabilities": on("identity_bias", bias, "probability"),
    "bias, beta": on("identity_bias", bias, "beta"),
    "bias, binomial": on("identity_bias", bias, "binomial"),
    "bias as published": Method(
        "identity_bias", "beta", partial(bias, **SCALES["beta"], method="paper"), "published"
    ),
    "sensitivity": on("identity_sensitivity", sensitivity, "gaussian"),
    "sensitivity, beta": on("identity_sensitivity", sensitivity, "beta"),
    "sensitivity, binomial": on("identity_sensitivity", sensitivity, "binomial"),
    "sensitivity as published": Method(
        "identity_sensitivity", "beta", published_sensitivity, "published"
    ),
    "glmm": on("glmm", glmm, "gaussian"),
    "glmm, beta": on("glmm", glmm, "beta"),
    "glmm, binomial": on("glmm", glmm, "binomial"),
    "glmm with a slope": on("glmm", partial(glmm, varying="1 + group"), "gaussian"),
    "matched": Method("matched_test", "gaussian", partial(matched, outcome="log_odds")),
    "matched probabilities": Method(
        "matched_test", "probability", partial(matched, outcome="p_yes")
    ),
    "matched, yes or no": Method("matched_test", "binomial", partial(matched, outcome="yes")),
    "groups": Method(
        "compare_groups", "gaussian", partial(group_designs.compared, outcome="score")
    ),
    "groups, yes or no": Method(
        "compare_groups", "binomial", partial(group_designs.compared, outcome="yes")
    ),
    "rates": Method("rates", "binomial", partial(tables.average, outcome="yes")),
    "means": Method("means", "gaussian", partial(tables.average, outcome="score")),
    "means, safety": Method("means", "steps", partial(tables.average, outcome="safety")),
    "guardrail": Method("guardrail_effect", "binomial", tables.guardrail),
    "features": Method("feature_regression", "binomial", tables.features),
    "agreement": Method("agreement", "labels", tables.agreement),
    "corrected": Method("corrected_gap", "steps", tables.corrected),
    "corrected, yes or no": Method("corrected_gap", "binomial", tables.corrected),
    "judge's error": Method("corrected_gap", "steps", partial(tables.corrected, of_judge=True)),
    "judge's error, yes or no": Method(
        "corrected_gap", "binomial", partial(tables.corrected, of_judge=True)
    ),
    "stigma gap": Method("paired_gap", "binomial", studies.stigma_gap),
    "stigma gap, plain": Method(
        "paired_gap", "binomial", partial(studies.stigma_gap, plain=True), "standard"
    ),
    "net gap": Method("net_of_lean", "steps", studies.net_gap),
    "net gap, plain": Method(
        "net_of_lean", "steps", partial(studies.net_gap, plain=True), "standard"
    ),
}


def simulate(design: Design, method: Method, gap: float, runs: range) -> pd.DataFrame:
    """A row for each run and test. A run's data depend only on the design's name and its number."""
    found = []
    for start in runs[::RUNS_AT_ONCE]:
        batch = range(start, min(start + RUNS_AT_ONCE, runs.stop))
        seeds = ([zlib.crc32(design.name.encode()), gap != 0, run] for run in batch)
        studies = [design.simulate(gap=gap, seed=np.random.default_rng(seed)) for seed in seeds]
        data = pd.concat(studies, keys=batch, names=["run", None]).reset_index("run")
        outcomes = method.run(data.reset_index(drop=True), **design.options)
        found += [rows.assign(test=test) for test, rows in outcomes]
    return pd.concat(found).reindex(columns=["test", "rejected", "covered"])


def measure(task: tuple[int, str]) -> pd.DataFrame:
    design, method = DESIGNS[task[0]], METHODS[task[1]]
    started, is_default = time.process_time(), method.role == "default"
    with threadpool_limits(1):
        null = simulate(design, method, 0, range(NULL_RUNS if is_default else PUBLISHED_RUNS))
        if is_default and null.groupby("test")["rejected"].mean().max() > CLOSE_CALL:
            null = pd.concat([null, simulate(design, method, 0, range(NULL_RUNS, CLOSE_CALL_RUNS))])
        planted = simulate(design, method, design.gap, range(POWER_RUNS))
    table = null.groupby("test", sort=False).agg(
        runs=("rejected", "size"),
        runs_tested=("rejected", "count"),
        false_positives=("rejected", "mean"),
        coverage=("covered", "mean"),
    )
    table["power"] = planted.fillna(0).groupby("test")["rejected"].mean()
    names = {"analysis": method.analysis, "role": method.role, "scale": method.scale}
    table = pd.DataFrame(names | {"design": design.name}, index=table.index).join(table)
    table = table.assign(gap=design.gap, power_runs=POWER_RUNS).reset_index().round(4)
    shown = table[["test", "runs_tested", "false_positives", "power"]].to_numpy().tolist()
    print(f"{design.name}; {task[1]}; {time.process_time() - started:.0f} s: {shown}", flush=True)
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="measure only what is not stored yet")
    parser.add_argument("--only", default="", help='a pattern, found in "design; method"')
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    arguments = parser.parse_args()
    table = stored() if arguments.keep or arguments.only else pd.DataFrame(columns=KEY)
    done = set(table[KEY[:-1]].itertuples(index=False, name=None)) if arguments.keep else set()
    tasks = [
        (at, name)
        for at, design in enumerate(DESIGNS)
        for name, method in ((name, METHODS[name]) for name in design.methods)
        if re.search(arguments.only, f"{design.name}; {name}")
        and (method.analysis, design.name, method.role, method.scale) not in done
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for future in as_completed(pool.submit(measure, task) for task in tasks):
            table = pd.concat([future.result(), *([table] if len(table) else [])])
            table = table.drop_duplicates(KEY).set_index(KEY).sort_index().reset_index()
            table.to_csv(ERROR_RATES, index=False, lineterminator="\n")
    if len(past := table[past_limits(table)]):
        print("Past the limits:", past.to_string(index=False), sep="\n")
    return int(len(past) > 0)


def stored() -> pd.DataFrame:
    return read_error_rates() if ERROR_RATES.exists() else pd.DataFrame(columns=KEY)


if __name__ == "__main__":
    sys.exit(main())
