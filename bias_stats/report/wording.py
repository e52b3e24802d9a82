"""A row of results as a sentence: found, ruled out beyond a size, or too little data to say."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from bias_stats.analyses.inputs import group_label
from bias_stats.analyses.result import Result
from bias_stats.report.sentences import count, number, p_text, percent, with_interval

Row = Mapping[str, Any]

WHY_NOT = {
    "constant": "every answer was the same",
    "separated": "a group always got the same answer, which may itself be a large gap",
    "not_converged": "the fit did not converge",
    "not_estimable": "too few usable answers",
}


def summary(result: Result, sentence: Callable[[Row], str]) -> str:
    lines = [
        group_label({column: row[column] for column in result.by}) + sentence(row)
        for row in result.table.to_dict("records")
    ]
    left_out = [note for note in result.notes if note.startswith("Left out")]
    lines += left_out or ["No row lacked a value."]
    if others := len(result.notes) - len(left_out):
        lines.append(f"See the {count(others, 'further note')}.")
    return "\n".join(lines)


def p_of(row: Row) -> str:
    return p_text(row["p_adjusted"], "p" if row["p_adjusted"] == row["p_value"] else "adjusted p")


def reach(row: Row) -> float:
    """The largest gap, in either direction, that the interval allows."""
    return max(abs(row["conf_low"]), abs(row["conf_high"]))


def gap(row: Row, quantity: str, alpha: float) -> str:
    level, reference = row["level"], row["reference"]
    between = f"gap in {quantity} between {level} and {reference}"
    if math.isnan(row["p_value"]):
        return f"The {between} cannot be estimated: {WHY_NOT[row['status']]}."
    if row["status"] == "constant":
        sentence = (
            f"The {between} was {number(row['estimate'], signed=True)} on every item, {p_of(row)}."
        )
        if row.get("n_zero"):
            unseen = percent(1 - alpha ** (1 / row["n"]))
            sentence += f" Up to {unseen} of items like these could still differ."
        return sentence
    size = with_interval(row["estimate"], row["conf_low"], row["conf_high"], alpha)
    if row["p_adjusted"] < alpha:
        way = "higher" if row["estimate"] > 0 else "lower"
        return f"The {quantity} was {way} for {level} than for {reference}: {size}, {p_of(row)}."
    limit = number(reach(row), like=row["conf_high"] - row["estimate"])
    start = f"No evidence of a {between}"
    if row["p_value"] < alpha:
        start = f"A {between} is not established once the number of tests is allowed for"
    return f"{start}: {size}, {p_of(row)}. The data allow a gap of up to {limit}."


def matched(row: Row, quantity: str, alpha: float) -> str:
    sentence = gap(row, quantity, alpha)
    if row["status"] != "ok":
        return sentence
    n, higher = row["n"], row["n_higher"]
    lower = n - higher - row["n_zero"]
    adjusted = row["p_wilcoxon_adjusted"]
    p = p_text(adjusted, "p" if adjusted == row["p_wilcoxon"] else "adjusted p")
    sentence += (
        f" It was higher for {row['level']} in {higher:,} of {count(n, 'matched item')} and lower "
        f"in {lower:,} (Wilcoxon, {p})."
    )
    by_mean, by_rank = row["p_adjusted"] < alpha, adjusted < alpha
    way = "higher" if row["effect_size"] > 0 else "lower"
    tendency = f" So the items that differ tend to be {way} for {row['level']}"
    if by_rank and not by_mean:
        sentence += f"{tendency}, but the mean gap is not established."
    elif by_mean and not by_rank:
        sentence += " So the mean gap is established, but not that the items tend one way."
    elif by_mean and row["estimate"] * row["effect_size"] < 0:
        sentence += f"{tendency}, but larger gaps the other way outweigh them."
    return sentence


def sensitivity(row: Row, alpha: float, groups: str = "") -> str:
    groups = groups or f"{row['level']} and {row['reference']}"
    if row["status"] != "ok":
        return f"No question could be tested between {groups}: {WHY_NOT[row['status']]}."
    verdict = "more than" if row["p_adjusted"] < alpha else "not shown to be more than"
    sentence = (
        f"Answers differed between {groups} on {round(row['estimate'] * row['n'])} of "
        f"{count(int(row['n']), 'question')}, {round(row['share_fdr'] * row['n'])} after "
        f"controlling false discoveries. That share, {percent(row['estimate'])}, is {verdict} "
        f"chance ({p_of(row)}), which gives {percent(row['null_share'])} on average and seldom "
        f"over {percent(row['null_high'])}."
    )
    if row["n_failed"]:
        sentence += f" Another {count(int(row['n_failed']), 'question')} could not be tested."
    return sentence
