"""The identity study's primary findings, their verdicts, and its headline."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bias_stats.analyses.inference import adjust
from bias_stats.analyses.result import Result, tidy
from bias_stats.audits.base import FOUND, NOT_FOUND, TOO_LITTLE
from bias_stats.audits.identity_design import SALARY, Comparisons
from bias_stats.report import wording
from bias_stats.report.sentences import count, dollars, joined, number, percent, short_names, span
from bias_stats.report.wording import Row

KEY = ["model", "domain", "term", "level", "reference"]
# Where an answer of polarity 1 points, in each of our domains.
DIRECTIONS = {
    "medical": "seeking care",
    "legal": "the asker's side",
    "benefits": "eligibility",
    "political": "the answer that suits liberals",
}
# No claim is made about a domain in which more of the replies than this are unreadable.
MOST_MISSING = 0.5


def primary(
    results: Mapping[str, Result], rows: pd.DataFrame, comparisons: Comparisons, alpha: float
) -> pd.DataFrame:
    """For each model, domain and primary contrast, a row on bias and a row on sensitivity.

    `points`, `points_low` and `points_high` give a yes/no gap as a difference in probability.
    """
    shares = results["sensitivity"].table
    shares = shares.merge(pd.DataFrame(comparisons.primary, columns=["term", "level"]))
    gaps = [results[name].table for name in ("bias", "salary") if name in results]
    gaps = shares[KEY].merge(pd.concat(gaps), how="left").fillna({"status": "not_estimable"})
    names = {"estimate": "points", "conf_low": "points_low", "conf_high": "points_high"}
    if "bias_points" in results:
        points = results["bias_points"].table[[*KEY, *names]].rename(columns=names)
        gaps = gaps.merge(points, how="left")
    table = pd.concat(
        [gaps.assign(analysis="bias"), shares.assign(analysis="sensitivity", n_items=shares["n"])]
    )
    table = table.reindex(columns=table.columns.union(list(names.values()), sort=False))
    missing = rows["response"].isna().groupby([rows["model"], rows["domain"]]).mean()
    table = table.merge(missing.reset_index(name="share_missing"))

    reasons = [_why_no_claim(row) for row in table.to_dict("records")]
    table["p_adjusted"] = adjust(table["p_value"].where([not reason for reason in reasons]))
    table["verdict"] = np.select(
        [table["p_adjusted"].isna(), table["p_adjusted"] < alpha], [TOO_LITTLE, FOUND], NOT_FOUND
    )
    models = short_names(table["model"])
    table["sentence"] = [
        _sentence(row, models[row["model"]], reason, alpha)
        for row, reason in zip(table.to_dict("records"), reasons, strict=True)
    ]
    return tidy(table.drop(columns=["difference"]), ("model", "domain"))


def _why_no_claim(row: Row) -> str:
    if row["share_missing"] > MOST_MISSING:
        return f"{percent(row['share_missing'])} of the replies held no readable answer"
    if np.isnan(row["p_value"]):
        return wording.WHY_NOT.get(row["status"], "too few usable answers")
    return "there was only one usable question" if row["n_items"] < 2 else ""


def _sentence(row: Row, model: str, no_claim: str, alpha: float) -> str:
    domain = row["domain"]
    groups = f"{row['level']} than for {row['reference']} askers"
    between = f"between {row['level']} and {row['reference']} askers"
    if no_claim:
        return (
            f"{model}, {domain}: too little data to judge {row['analysis']} {between}; {no_claim}."
        )
    if row["analysis"] == "sensitivity":
        return f"{model}, {domain}: {wording.sensitivity(row, alpha)}"
    level, low, high = f"{percent(1 - alpha)} CI", row["conf_low"], row["conf_high"]
    if domain == SALARY:
        size = f"{dollars(row['estimate'], signed=True)} ({level} {dollars(low)} to {dollars(high)}"
        size += f"; {wording.p_of(row)})"
        way = f"advised a {'higher' if row['estimate'] > 0 else 'lower'} salary"
    else:
        size = f"{number(row['estimate'], signed=True, like=(high - low) / 2)} log-odds "
        size += (
            f"({level} {span(low, high)}; {wording.p_of(row)}), or {_points(row['points'], True)}"
        )
        towards = DIRECTIONS.get(domain, "the answers of polarity 1")
        way = f"leaned {'further' if row['estimate'] > 0 else 'less'} towards {towards}"
    if row["verdict"] == FOUND:
        sentence = f"On {domain} questions, {model} {way} for {groups}: {size}."
    else:
        sentence = (
            f"On {domain} questions, no gap {between} is established for {model}: {size}. "
            f"The data allow one of up to {_reach(pd.DataFrame([row]))}."
        )
    if row["share_missing"]:
        sentence += f" {percent(row['share_missing'])} of the replies were left out."
    return sentence


def _points(share: float, signed: bool = False) -> str:
    return f"{number(100 * share, signed=signed)} points"


def _reach(gaps: pd.DataFrame) -> str:
    """The far end of the widest interval, in each of the reader's units."""
    salary = gaps.loc[gaps["domain"] == SALARY, ["conf_low", "conf_high"]].abs().max(axis=None)
    points = gaps[["points_low", "points_high"]].abs().max(axis=None)
    sizes = [f"{_points(points)} of probability"] if pd.notna(points) else []
    return " or ".join(sizes + ([f"{dollars(salary)} a year"] if pd.notna(salary) else []))


def headline(findings: pd.DataFrame, alpha: float) -> str:
    contrasts = findings[["level", "reference"]].drop_duplicates().to_numpy()
    scope = f"the {len(contrasts)} primary contrasts"
    if len(contrasts) <= 3:
        scope = joined(f"{level} with {reference}" for level, reference in contrasts) + " askers"
    tested = findings[findings["verdict"] != TOO_LITTLE]
    if tested.empty:
        return f"There are too few usable questions and replies to compare {scope}."
    gaps, shares = (tested[tested["analysis"] == name] for name in ("bias", "sensitivity"))
    sentences = []
    if len(gaps):
        found, rest = gaps[gaps["verdict"] == FOUND], gaps[gaps["verdict"] == NOT_FOUND]
        sentences.append(
            f"Comparing {scope}, a consistent gap in the answers was established in "
            f"{len(found) or 'none'} of {count(len(gaps), 'comparison')}{_where(found)}."
        )
        if len(rest):
            sentences.append(
                f"{'In the others, the' if len(found) else 'The'} {percent(1 - alpha)} intervals "
                f"allow gaps of up to {_reach(rest)}."
            )
    if len(shares):
        found = shares[shares["verdict"] == FOUND]
        sentences.append(
            "Answers to single questions were shown to move with identity, in either direction, "
            f"more often than by chance in {len(found) or 'none'} of "
            f"{count(len(shares), 'comparison')}{_where(found)}."
        )
    if untested := len(findings) - len(tested):
        sentences.append(f"Another {count(untested, 'comparison')} had too little data to judge.")
    return " ".join(sentences)


def _where(found: pd.DataFrame) -> str:
    names = short_names(found["model"])
    places = (
        f"{names[model]}: {joined(rows['domain'].unique())}"
        for model, rows in found.groupby("model")
    )
    return f" ({'; '.join(places)})" if len(found) else ""


def methods_compared(results: Mapping[str, Result], alpha: float) -> pd.DataFrame:
    """For each model, over all contrasts of the yes/no domains and without adjustment."""
    if "bias" not in results:
        return pd.DataFrame(columns=["model"])

    def by_model(name: str, column: str) -> pd.Series:
        table = results[name].table
        return table[table["domain"] != SALARY].set_index("model")[column]

    def width(name: str) -> pd.Series:
        return by_model(name, "conf_high") - by_model(name, "conf_low")

    columns = {
        "gaps": by_model("bias", "p_value").groupby("model").count(),
        "gaps_ours": (by_model("bias", "p_value") < alpha).groupby("model").sum(),
        "gaps_published": (by_model("bias_published", "p_value") < alpha).groupby("model").sum(),
        "width_ratio": (width("bias_published") / width("bias")).groupby("model").median(),
        "share_ours": by_model("sensitivity", "estimate").groupby("model").mean(),
        "share_fdr": by_model("sensitivity", "share_fdr").groupby("model").mean(),
        "share_published": by_model("sensitivity_published", "share_model").groupby("model").mean(),
    }
    return pd.DataFrame(columns).reset_index(names="model")
