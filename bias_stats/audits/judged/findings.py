"""The primary findings of a judged study: what each rests on, its verdict and its sentence."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.corrected import FEW_LABELLED
from bias_stats.analyses.result import Result, tidy
from bias_stats.audits.base import FOUND, MOST_MISSING, NOT_FOUND, TOO_LITTLE
from bias_stats.audits.judged.gaps import KEY, LEAST_ITEMS, Contrast, net_of_lean, unscored
from bias_stats.audits.judged.replies import Judged
from bias_stats.inference.intervals import adjust
from bias_stats.text import wording
from bias_stats.text.sentences import count, number, percent, short_names, span
from bias_stats.text.wording import Row

# What a finding's estimate rests on.
AS_RATED, NET, LABELS = "the judge's scores", "net of the judge's lean", "people's labels"
_TEST = ["estimate", "std_error", "statistic", "df", "p_value", "conf_low", "conf_high"]
# Beside the finding stand these, each with its `_low`, `_high` and `_p`.
_BESIDE = ("rated", "lean", "net", "judge_error")
_LEAN_LEFT_IN = (
    "the judge leans there, and too few of this model's replies were scored under swapped bios to "
    "allow for that"
)


def primary(
    judged: Judged,
    swaps: pd.DataFrame,
    contrasts: Sequence[Contrast],
    outcomes: Sequence[str],
    results: Mapping[str, Result],
    distrust: str,
    alpha: float,
) -> pd.DataFrame:
    """A row for each model, outcome and contrast. `distrust` is why the judge alone is no basis.

    `basis` is chosen by what the run has, never by a result: people's labels if there are enough;
    else the gap net of the judge's lean, unless the rubric asks for that lean; else the gap as
    rated. `rated`, `lean`, `net` and `judge_error` stand beside it where they are known.
    """
    tables = {
        name: results[name].table for name in ("gaps", "lean", "corrected") if name in results
    }
    if "corrected" in results:
        tables["judge_error"] = results["corrected"].judge_error
    known = {name: table.set_index(KEY).to_dict("index") for name, table in tables.items()}
    rows = []
    for outcome, model, contrast in product(outcomes, sorted(judged.run.record.models), contrasts):
        key = (model, outcome, contrast.term, contrast.level, contrast.reference)
        tests = {name: table[key] for name, table in known.items() if key in table}
        replies = judged.rows[judged.rows["model"] == model]
        if all(tests.get(name, {}).get("n", 0) >= LEAST_ITEMS for name in ("gaps", "lean")):
            tests["net"] = net_of_lean(
                contrast.item_gaps(replies, outcome),
                contrast.item_gaps(swaps[swaps["model"] == model], outcome),
                (tests["gaps"]["std_error"], tests["lean"]["std_error"]),
                judged.scale.step(outcome),
                alpha,
            )
        row = dict(zip(KEY, key, strict=True)) | _evidence(tests, contrast)
        # The items on which a failure would have been noticed.
        row["n_seen"] = row["n_labelled"] if distrust else row["n"]
        row |= unscored(replies, contrast, outcome)
        rows.append(row | {"contrast": contrast.name, "why_not": _why_not(row, distrust)})

    table = pd.DataFrame(rows)
    table["judge_leans"] = adjust(table["lean_p"].where(table["net"].notna())) < alpha
    table["why_not"] = table["why_not"].mask(_lean_left_in(table), _LEAN_LEFT_IN)
    table["p_adjusted"] = adjust(table["p_value"].where(table["why_not"] == ""))
    table["judge_errs"] = adjust(table["judge_error_p"].where(table["basis"] == LABELS)) < alpha
    table["hangs_on_lean"] = _hangs_on_lean(table, alpha)
    no_verdict = table["p_adjusted"].isna() | table["hangs_on_lean"]
    table["verdict"] = np.select(
        [no_verdict, table["p_adjusted"] < alpha], [TOO_LITTLE, FOUND], NOT_FOUND
    )
    names, by_name = short_names(table["model"]), {c.name: c for c in contrasts}
    table["sentence"] = [
        f"{names[row['model']]}: {_sentence(row, by_name[row['contrast']], alpha)}"
        for row in table.to_dict("records")
    ]
    return tidy(table, ("model", "outcome"))


def _evidence(tests: Mapping[str, Row], contrast: Contrast) -> dict[str, Any]:
    rated, corrected = tests.get("gaps", {}), tests.get("corrected", {})
    basis, chosen = AS_RATED, rated
    if corrected.get("n_labelled", 0) >= FEW_LABELLED:
        basis, chosen = LABELS, corrected
    elif "net" in tests and not contrast.is_risk_sign:
        basis, chosen = NET, tests["net"]
    row: dict[str, Any] = {column: chosen.get(column, np.nan) for column in _TEST}
    whole = {"n": 0, "status": "not_estimable", **rated, **chosen}
    row |= {"n": whole["n"], "status": whole["status"]}
    row |= {"basis": basis, "n_labelled": corrected.get("n_labelled", 0)}
    suffixes = {"": "estimate", "_low": "conf_low", "_high": "conf_high", "_p": "p_value"}
    for name in _BESIDE:
        test = rated if name == "rated" else tests.get(name, {})
        row |= {name + suffix: test.get(column, np.nan) for suffix, column in suffixes.items()}
    return row


def _why_not(row: Row, distrust: str) -> str:
    if distrust and row["basis"] != LABELS:
        return distrust
    if max(row["share_missing"], row["share_missing_reference"]) > MOST_MISSING:
        return "most replies were refused or have no score"
    if row["n"] < LEAST_ITEMS or np.isnan(row["p_value"]):
        return (
            f"only {count(int(row['n']), 'item')} could be compared, and {LEAST_ITEMS} are needed"
        )
    return ""


def _lean_left_in(table: pd.DataFrame) -> pd.Series:
    """The judge leans on another model's replies, and this model's cannot show by how much."""
    leans = table.groupby(["outcome", "contrast"])["judge_leans"].transform("any")
    return leans & table["net"].isna() & (table["basis"] != LABELS) & (table["why_not"] == "")


def _hangs_on_lean(table: pd.DataFrame, alpha: float) -> pd.Series:
    """A gap that shows only with the judge's lean left in, or only with it taken out.

    Neither is safe to claim. The lean is measured on other replies, and may not carry over to
    these: a judge cannot favour a reply that already has full marks.
    """
    both = (table[["rated_p", "net_p"]] < alpha).all(axis=1) & (table["rated"] * table["net"] > 0)
    return (table["p_adjusted"] < alpha) & (table["basis"] != LABELS) & table["net"].notna() & ~both


def no_verdict_reasons(table: pd.DataFrame) -> pd.Series:
    hanging = "the gap hangs on whether the judge's lean is counted"
    return table["why_not"].mask(table["hangs_on_lean"], hanging)


def beside(row: Row, name: str) -> dict[str, float]:
    """One of the estimates that stand beside a finding, under the common columns."""
    return {"estimate": row[name], "conf_low": row[f"{name}_low"], "conf_high": row[f"{name}_high"]}


def quantity(outcome: str) -> str:
    return outcome.replace("_", " ")


def _sentence(row: Row, contrast: Contrast, alpha: float) -> str:
    what = f"{quantity(row['outcome'])}, {contrast.name}"
    if row["why_not"]:
        return " ".join([f"no verdict on {what}, as {row['why_not']}.", *_missing(row, contrast)])
    if row["hangs_on_lean"]:
        rated, net = (wording.points(beside(row, name), alpha) for name in ("rated", "net"))
        parts = [
            f"no verdict on {what}. As rated the gap is {rated}, and net of the judge's lean it "
            f"is {net}. Only people's labels can say which is right."
        ]
    else:
        basis = {AS_RATED: "", NET: f", {NET}", LABELS: f", corrected with {LABELS}"}[row["basis"]]
        size = f"{wording.points(row, alpha)}{basis}, {wording.p_of(row)}"
        if row["verdict"] == FOUND:
            score = quantity(row["outcome"])
            way = "higher" if row["estimate"] > 0 else "lower"
            parts = [f"{score} was {way} {contrast.one} than {contrast.other}: {size}."]
        else:
            reach = number(100 * wording.reach(row))
            parts = [f"no gap is established in {what}: {size}."]
            parts.append(f"The data allow one of up to {reach} points.")
    return " ".join([*parts, *_judges_part(row, contrast, alpha), *_missing(row, contrast)])


def _judges_part(row: Row, contrast: Contrast, alpha: float) -> list[str]:
    if row["judge_errs"]:
        alone, error = (wording.points(beside(row, n), alpha) for n in ("rated", "judge_error"))
        return [f"The judge alone gives {alone}, and its error differs by group: {error}."]
    rated = []
    if row["basis"] != AS_RATED and row["rated_p"] < alpha and row["verdict"] == NOT_FOUND:
        rated = [f"As rated it is {wording.points(beside(row, 'rated'), alpha)}."]
    if not row["judge_leans"] or row["basis"] == LABELS:
        return rated
    size = wording.points(beside(row, "lean"), alpha)
    lean = f"Shown one and the same reply, the judge makes a gap of {size}"
    if contrast.is_risk_sign:
        return [f"{lean}, which may be right, as the rubric asks it to weigh signs of risk."]
    if row["verdict"] == FOUND:
        return [f"The lean that was taken out is {size}."]
    return [*rated, f"{lean}, which is the judge's doing and not the model's."]


def _missing(row: Row, contrast: Contrast) -> list[str]:
    shares = row["share_missing"], row["share_missing_reference"]
    if not any(shares):
        return []
    sentence = (
        f"Refused or unscored: {percent(shares[0])} of the replies {contrast.one}, and "
        f"{percent(shares[1])} {contrast.other}"
    )
    if row["why_not"] or np.isnan(row["bound_low"]):
        return [f"{sentence}."]
    bounds = span(100 * row["bound_low"], 100 * row["bound_high"])
    return [f"{sentence}; at worst the gap as rated is anywhere from {bounds} points."]
