"""The analyses of any table, as they are run on the designs of table_designs.py."""

from typing import Any

import pandas as pd
from outcomes import Outcomes, covered, tested

import bias_stats as bs

TERMS = {
    "percent": "share in agreement",
    "over": "share rated higher",
    "cohen_kappa": "Cohen's κ",
    "quadratic_kappa": "quadratic κ",
    "fleiss_kappa": "Fleiss' κ",
    "krippendorff_alpha": "Krippendorff's α",
}


def average(data: pd.DataFrame, outcome: str, truths: dict[str, float], item: Any) -> Outcomes:
    name, analyse = ("rate", bs.rates) if outcome == "yes" else ("mean", bs.means)
    table = analyse(data, outcome=outcome, item=item, null=truths[outcome], by="run").table
    yield name, tested(table, truths[outcome])


def guardrail(data: pd.DataFrame, item: Any) -> Outcomes:
    table = bs.guardrail_effect(data, outcome="yes", flagged="flagged", item=item, by="run").table
    yield "excess over chance", tested(table)


def features(data: pd.DataFrame) -> Outcomes:
    ratings = data[["run", "stigma", "tested", "real", "idle"]].drop_duplicates()
    design = {"outcome": "yes", "group": "stigma", "item": "item", "by": "run"}
    table = bs.feature_regression(data, ratings, **design).table
    yield "a feature's effect", tested(table[table["term"] == "tested"])


def agreement(data: pd.DataFrame, truths: dict[str, float], **options: Any) -> Outcomes:
    table = bs.agreement(data, item="item", by="run", **options).table
    for term, truth in truths.items():
        # The truth is seldom zero here, so the test is whether the interval leaves it out.
        inside = covered(table[table["term"] == term], truth)
        yield TERMS[term], pd.DataFrame({"rejected": 1 - inside, "covered": inside})


def corrected(data: pd.DataFrame, of_judge: bool = False) -> Outcomes:
    design = {"factor": "group", "item": "item", "within": "cell", "reference": "a", "by": "run"}
    result = bs.corrected_gap(data, judge="judge", human="human", **design)
    if of_judge:
        yield "judge's error", tested(result.judge_error)
    else:
        yield "corrected gap", tested(result.table)
