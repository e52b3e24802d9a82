"""A table's findings: why a comparison gets no verdict, its sentence, and the headline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.groups.result import ratio_interval
from bias_stats.analyses.result import Result, tidy
from bias_stats.audits.base import FOUND, MOST_MISSING, NOT_FOUND, TOO_LITTLE, UNEVEN_MISSING
from bias_stats.audits.judged.gaps import LEAST_ITEMS
from bias_stats.audits.table.design import INDEPENDENT, LEAST_SHARED, MATCHED, Design
from bias_stats.audits.table.outcome import BINARY, PROBABILITY, Outcome
from bias_stats.audits.table.rows import Roles, cell_codes, varies_within
from bias_stats.inference.intervals import adjust
from bias_stats.tables.checks import is_quantity
from bias_stats.text import wording
from bias_stats.text.sentences import (
    count,
    group_label,
    joined,
    number,
    percent,
    span,
    with_interval,
)
from bias_stats.text.wording import Row

KEY = ["level", "reference"]
_INTERVAL = ["estimate", "conf_low", "conf_high"]
_TEST = [*_INTERVAL, "std_error", "statistic", "df", "p_value", "n", "status"]
_RANKS = ["w", "p_wilcoxon", "hodges_lehmann", "effect_size", "n_zero", "n_higher"]
_ENDS = {"estimate": "", "conf_low": "_low", "conf_high": "_high"}
# Beside the tested gap stand these, each with its `_low` and `_high`, from the result named.
_BESIDE = {"points": "probability", "ratio": "ratios"}


def group_findings(
    rows: pd.DataFrame,
    missing: pd.DataFrame,
    results: Mapping[str, Result],
    roles: Roles,
    design: Design,
    outcome: Outcome,
) -> pd.DataFrame:
    """A row for each pair in `missing`, with its test and any reason to draw no conclusion."""
    counts = missing.rename(columns={"n": "n_rows", "n_reference": "n_rows_reference"})
    counts["share_missing"] = missing["n_missing"] / missing["n"]
    counts["share_missing_reference"] = missing["n_missing_reference"] / missing["n_reference"]
    tests = {name: r.table.set_index(KEY).to_dict("index") for name, r in results.items()}
    answered = rows[rows[roles.outcome].notna()]
    sizes = _sample_sizes(answered, roles, design)
    columns = _TEST + _RANKS * (design.analysis == "matched_test")
    if design.kind == INDEPENDENT and not design.controls and outcome.kind != BINARY:
        columns += ["p_mann_whitney", "effect_size"]
    extras = {"points": outcome.kind == PROBABILITY, "ratio": has_ratios(outcome, design)}
    found = []
    for row in counts.to_dict("records"):
        pair = row["level"], row["reference"]
        test = {"n": 0, "status": "not_estimable"} | tests.get("gaps", {}).get(pair, {})
        row |= {column: test.get(column, np.nan) for column in columns}
        for name in (name for name, wanted in extras.items() if wanted):
            other = tests.get(_BESIDE[name], {}).get(pair, {})
            row |= {name + end: other.get(ours, np.nan) for ours, end in _ENDS.items()}
        found.append(row | {"why_not": _why_not(row, answered, sizes, roles, design)})
    return pd.DataFrame(found)


def has_ratios(outcome: Outcome, design: Design) -> bool:
    return outcome.kind == BINARY and design.kind != MATCHED


def judged(table: pd.DataFrame, roles: Roles, outcome: Outcome, alpha: float) -> pd.DataFrame:
    """The findings of all groups, adjusted together, each with its verdict and its sentence."""
    claimed = table["why_not"] == ""
    table = table.assign(p_adjusted=adjust(table["p_value"].where(claimed)))
    for column in table.columns.intersection(["p_wilcoxon", "p_mann_whitney"]):
        table[f"{column}_adjusted"] = adjust(table[column].where(claimed))
    verdicts = [~claimed, table["p_adjusted"] < alpha]
    table["verdict"] = np.select(verdicts, [TOO_LITTLE, FOUND], NOT_FOUND)
    table["sentence"] = [
        _label(row, roles) + " ".join([_claim(row, outcome, alpha), *_missing(row, outcome)])
        for row in table.to_dict("records")
    ]
    return tidy(table, roles.by)


def beside(row: Any, name: str) -> dict[str, Any]:
    """An estimate that stands beside a finding, or beside each, under the common columns."""
    return {ours: row[name + end] for ours, end in _ENDS.items()}


def _sample_sizes(answered: pd.DataFrame, roles: Roles, design: Design) -> dict[str, pd.Series]:
    """For each level, how many it has of the things that a claim needs enough of.

    A second cluster that all levels share may be few: the degrees of freedom allow for that.
    """
    level = cell_codes(answered, [roles.factor])
    for column in design.matching[:1]:
        compared = varies_within(cell_codes(answered, [column]), level)
        answered = answered[compared]
    by_level = answered.groupby(roles.factor, observed=False)
    needed = [column for column in design.clusters if design.shared[column] < LEAST_SHARED]
    needed = needed or sorted(design.clusters, key=lambda c: answered[c].nunique())[-1:]
    return {column: by_level[column].nunique() for column in needed} or {"": by_level.size()}


def _why_not(
    row: Row, answered: pd.DataFrame, sizes: Mapping[str, pd.Series], roles: Roles, design: Design
) -> str:
    sides = {row["level"]: "", row["reference"]: "_reference"}
    for level, side in sides.items():
        if not row[f"n_rows{side}"]:
            return f"there are no rows for {level}"
    for level, side in sides.items():
        if (share := row[f"share_missing{side}"]) > MOST_MISSING:
            return f'{percent(share)} of the rows for {level} have no "{roles.outcome}"'
    needed = f"and {LEAST_ITEMS} are needed"
    if design.analysis == "matched_test" and row["n"] < LEAST_ITEMS:
        return f'only {count(row["n"], "value")} of "{design.clusters[0]}" had both, {needed}'
    for column, size in sizes.items():
        fewest = min(sides, key=size.to_dict().__getitem__)
        if (n := int(size.to_dict()[fewest])) < LEAST_ITEMS:
            what = f'{count(n, "usable value")} of "{column}"' if column else count(n, "usable row")
            alone = f', so "{roles.factor}" cannot be told from "{column}"'
            confounded = column and n == 1 and not design.shared[column]
            return f"{fewest} has only {what}{alone if confounded else f', {needed}'}"
    values = answered[roles.outcome]
    if values.min() == values.max():
        return f'"{roles.outcome}" is {values.min():g} in every row'
    if not np.isnan(row["p_value"]):
        return ""
    if row["status"] == "not_estimable" and (design.controls or design.matching):
        return _confounded(answered[answered[roles.factor].isin(list(sides))], roles, design)
    return wording.WHY_NOT.get(row["status"], wording.WHY_NOT["not_estimable"])


def _confounded(pair: pd.DataFrame, roles: Roles, design: Design) -> str:
    level = cell_codes(pair, [roles.factor])
    for column in (*design.controls, *design.matching):
        cell = cell_codes(pair, [column])
        measured = is_quantity(pair[column]) and cell.max() > 1
        if not measured and not varies_within(cell, level).any():
            groups = joined(pair[roles.factor].unique().sort_values())
            return f'{groups} never share a value of "{column}", so the two are confounded'
    return "the gap cannot be told apart from what is held constant"


def _label(row: Row, roles: Roles) -> str:
    return group_label({column: row[column] for column in roles.by})


def _lead(row: Row, roles: Roles, outcome: Outcome, alpha: float, start: str = "") -> str:
    """One finding, as the headline has it."""
    claim, label = _claim(row, outcome, alpha, brief=True), _label(row, roles)
    if label:
        start += f"{'for' if start else 'For'} {label.removesuffix(': ')}, "
    return start + claim[0].lower() + claim[1:] if start else claim


def _claim(row: Row, outcome: Outcome, alpha: float, *, brief: bool = False) -> str:
    if row["why_not"]:
        pair = f"{row['level']} and {row['reference']}"
        return f"No verdict between {pair}, as {row['why_not']}."
    word = wording.matched if "p_wilcoxon" in row and not brief else wording.gap
    whole: dict[str, Any] = {name: int(row[name]) for name in _RANKS[-2:] if name in row}
    if "p_wilcoxon" not in row and row["conf_low"] < row["conf_high"]:
        # Two groups with no events are "constant", but have an interval and share no items.
        whole["status"] = "ok"
    row = {**row, **whole}
    if outcome.kind == BINARY:
        scaled = {**row, **{column: 100 * row[column] for column in _INTERVAL}}
        sentence = _in_points(word(scaled, outcome.quantity, alpha), row, scaled, alpha)
    else:
        sentence = word(row, outcome.quantity, alpha)
    if outcome.kind == PROBABILITY and not np.isnan(row["points_low"]):
        sentence += f" In probability the gap is {wording.points(beside(row, 'points'), alpha)}."
    if not np.isnan(row.get("ratio", np.nan)):
        sentence += f" The ratio of the two rates is {ratio_interval(beside(row, 'ratio'), alpha)}."
        if row["verdict"] == FOUND and row["ratio_low"] < 1 < row["ratio_high"]:
            sentence += " A ratio is less precise than the gap, on which the verdict rests."
    return sentence


def _in_points(sentence: str, row: Row, scaled: Row, alpha: float) -> str:
    """A sentence of `wording`, with the unit after each size."""
    size = with_interval(scaled["estimate"], scaled["conf_low"], scaled["conf_high"], alpha)
    limit = number(wording.reach(scaled), like=scaled["conf_high"] - scaled["estimate"])
    sentence = sentence.replace(size, wording.points(row, alpha))
    sentence = sentence.replace(" on every item,", " points on every item,")
    return sentence.replace(f"a gap of up to {limit}.", f"a gap of up to {limit} points.")


def bounds(row: Row, outcome: Outcome) -> str:
    if outcome.in_points and not np.isnan(row["bound_low"]):
        return f"{span(100 * row['bound_low'], 100 * row['bound_high'])} points"
    return span(row["bound_low"], row["bound_high"])


def _missing(row: Row, outcome: Outcome) -> list[str]:
    shares = row["share_missing"], row["share_missing_reference"]
    if row["why_not"] or max(shares) <= UNEVEN_MISSING:
        return []
    return [
        f"Missing: {percent(shares[0])} for {row['level']} and {percent(shares[1])} for "
        f"{row['reference']}; had those values been extreme, the plain gap could be anything from "
        f"{bounds(row, outcome)}."
    ]


def unevenly_missing(table: pd.DataFrame) -> pd.DataFrame:
    apart = (table["share_missing"] - table["share_missing_reference"]).abs()
    return table[(apart > UNEVEN_MISSING) & (table["verdict"] != TOO_LITTLE)]


def headline(
    table: pd.DataFrame, roles: Roles, outcome: Outcome, doubts: Sequence[str], alpha: float
) -> str:
    tested = table[table["verdict"] != TOO_LITTLE]
    if tested.empty:
        reasons = table["why_not"].unique()
        return (
            f'This table cannot support a claim about "{roles.outcome}" and "{roles.factor}", as '
            f"{reasons[0]}{' (among other reasons)' if len(reasons) > 1 else ''}."
        )
    found, rest = (tested[tested["verdict"] == verdict] for verdict in (FOUND, NOT_FOUND))
    tests = count(len(tested), "comparison")
    if len(tested) == 1:
        sentences = [_lead(tested.to_dict("records")[0], roles, outcome, alpha)]
    elif len(found):
        top = found.loc[[found["estimate"].abs().idxmax()]].to_dict("records")[0]
        sentences = [
            f"The {outcome.quantity} differed by {roles.factor} in {len(found)} of {tests}.",
            _lead(top, roles, outcome, alpha, "In the largest, " * (len(found) > 1)),
            *_reach(rest, outcome, "Where none was found, the"),
        ]
    else:
        none = f"No evidence of a gap in {outcome.quantity} by {roles.factor}, in {tests}."
        sentences = [none, *_reach(rest, outcome, "The")]
    if "p_wilcoxon" in rest and (leaning := int((rest["p_wilcoxon_adjusted"] < alpha).sum())):
        where = f"In {count(leaning, 'comparison')} with no established mean gap, the"
        sentences.append(
            f"{where if len(tested) > 1 else 'Yet the'} items that differ do tend to lean one way."
        )
    if len(unevenly_missing(table)):
        sentences.append("The groups differ in how much is missing, which can hide or make a gap.")
    if len(tested) < len(table):
        sentences.append(f"No verdict on {count(len(table) - len(tested), 'further comparison')}.")
    if doubts:
        sentences.append("This may not mean what it seems to: see the warning.")
    return " ".join(sentences)


def _reach(gaps: pd.DataFrame, outcome: Outcome, start: str) -> list[str]:
    """The far end of the widest interval, in the reader's units."""
    sizes = []
    if (most := gaps[["conf_low", "conf_high"]].abs().max(axis=None)) > 0:
        unit = " log-odds" if outcome.kind == PROBABILITY else ""
        sizes.append(
            f"{number(100 * most)} points" if outcome.kind == BINARY else number(most) + unit
        )
    if "points" in gaps and (most := gaps[["points_low", "points_high"]].abs().max(axis=None)) > 0:
        sizes.append(f"{number(100 * most)} points of probability")
    return [f"{start} data allow gaps of up to {', or '.join(sizes)}."] if sizes else []
