"""The result of `compare_groups`, and its sentences."""

import math
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from bias_stats.analyses.result import Result
from bias_stats.plots import Figure
from bias_stats.text import wording
from bias_stats.text.sentences import joined, number, percent, with_interval
from bias_stats.text.wording import Row

Scale = Literal["difference", "ratio"]

FOUR_FIFTHS = 0.8


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Result):
    """`omnibus` is Kruskal and Wallis's test; `missing` counts each pair's missing values."""

    omnibus: pd.DataFrame
    missing: pd.DataFrame
    outcome: str
    controls: tuple[str, ...]
    cluster: tuple[str, ...]
    scale: Scale
    # Whether the outcome is 0 or 1.
    is_rate: bool

    def summary(self) -> str:
        return self._in_words(lambda row: _sentences(row, self))

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        if self.scale == "ratio":
            x_label = f"Ratio of the {'rates' if self.is_rate else 'means'} of {self.outcome}"
            limit = FOUR_FIFTHS if self.is_rate else None
            return figures.ratios(self.table, self.by, x_label, limit=limit)
        if self.is_rate:
            x_label = f"Difference in the rate of {self.outcome} (points)"
            return figures.contrasts(figures.in_points(self.table), self.by, x_label)
        return figures.contrasts(self.table, self.by, f"Difference in {self.outcome}")


def four_fifths(row: Row) -> Literal["below", "above", "undetermined"]:
    """Where a ratio's whole interval lies against four fifths."""
    if row["conf_high"] < FOUR_FIFTHS:
        return "below"
    return "above" if row["conf_low"] >= FOUR_FIFTHS else "undetermined"


def _sentences(row: Row, result: Comparison) -> str:
    if math.isnan(row["p_value"]):
        return (
            f"The gap in {result.outcome} between {row['level']} and {row['reference']} cannot be "
            "estimated: the notes say why."
        )
    means = row["mean_level"], row["mean_reference"]
    like = min(abs(means[0] - means[1]) or math.inf, max(map(abs, means)) / 10)
    one, other = (percent(x) if result.is_rate else number(x, like=like) for x in means)
    sentences = [
        f"The {'rate' if result.is_rate else 'mean'} of {result.outcome} was {one} for "
        f"{row['level']} (n = {row['n_level']:,}) and {other} for {row['reference']} "
        f"(n = {row['n_reference']:,})."
    ]
    held = f"With {joined(result.controls)} held constant, the" if result.controls else "The"
    if result.scale == "difference":
        sentences.append(f"{held} {_difference(row, result)}")
    elif math.isnan(row["estimate"]):
        sentences.append("With no events in either group, there is no ratio.")
    else:
        sentences.append(f"{held} {_ratio(row, result.alpha)}")
        sentences += [_rule(row)] if result.is_rate else []
    if not (result.is_rate or result.controls or result.cluster):
        sentences.append(_ranks(row, result))
    return " ".join(sentences)


def _verdict(row: Row, alpha: float, null: float, allowed: str) -> str:
    if row["p_adjusted"] < alpha:
        return f"so it was {'higher' if row['estimate'] > null else 'lower'} for {row['level']}."
    if row["p_value"] < alpha:
        return f"which is not established once the number of tests is allowed for.{allowed}"
    return f"which is no evidence of a gap.{allowed}"


def _difference(row: Row, result: Comparison) -> str:
    alpha, times = result.alpha, 100 if result.is_rate else 1
    estimate, low, high = (times * row[name] for name in ("estimate", "conf_low", "conf_high"))
    unit = "points" if result.is_rate else ""
    size = with_interval(estimate, low, high, alpha, unit)
    limit = f"{number(times * wording.reach(row), like=(high - low) / 2)} {unit}".strip()
    allowed = f" The data allow a gap of up to {limit}." if high > low else ""
    return f"difference was {size}, {wording.p_of(row)}, {_verdict(row, alpha, 0, allowed)}"


def ratio_interval(row: Row, alpha: float) -> str:
    """For example "0.71 (95 % CI 0.55 to 0.92)"."""
    like = min((row["conf_high"] - row["conf_low"]) / 2, 0.5)
    estimate, low, high = (
        "infinite" if math.isinf(row[name]) else number(row[name], like=like)
        for name in ("estimate", "conf_low", "conf_high")
    )
    limits = f"{low} or more" if math.isinf(row["conf_high"]) else f"{low} to {high}"
    return f"{estimate} ({percent(1 - alpha)} CI {limits})"


def _ratio(row: Row, alpha: float) -> str:
    verdict = _verdict(row, alpha, 1, "")
    return f"ratio was {ratio_interval(row, alpha)}, {wording.p_of(row)}, {verdict}"


def _rule(row: Row) -> str:
    level, reference = row["level"], row["reference"]
    if row["four_fifths"] == "below":
        return f"The whole interval is below 0.8: {level} falls short of the four-fifths rule."
    if row["four_fifths"] == "undetermined":
        side = "below" if row["estimate"] < FOUR_FIFTHS else "not below"
        return (
            f"The ratio is {side} 0.8, but its interval lies on both sides: the data do not settle "
            f"whether {level} meets the four-fifths rule."
        )
    sentence = f"The whole interval is above 0.8: {level} meets the four-fifths rule."
    if row["conf_low"] > 1 / FOUR_FIFTHS:
        return f"{sentence} It is also above 1.25, so {reference} falls short of it."
    if row["conf_high"] > 1 / FOUR_FIFTHS:
        return f"{sentence} It reaches past 1.25, so {reference} may not."
    return sentence


def _ranks(row: Row, result: Comparison) -> str:
    adjusted, p = row["p_mann_whitney_adjusted"], wording.p_of(row, "p_mann_whitney")
    sentence = (
        f"A row of {row['level']} outranks one of {row['reference']} "
        f"{percent((row['effect_size'] + 1) / 2)} of the time, ties split (Mann–Whitney, {p})."
    )
    by_mean, by_rank = row["p_adjusted"] < result.alpha, adjusted < result.alpha
    if by_rank and not by_mean:
        return f"{sentence} So the groups' values differ, but a gap in means is not established."
    if by_mean and not by_rank:
        return f"{sentence} So the gap in means is established, but not one between typical rows."
    if by_mean and (row["mean_level"] - row["mean_reference"]) * row["effect_size"] < 0:
        return f"{sentence} So extreme values pull the means against the typical rows."
    return sentence
