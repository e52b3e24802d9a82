"""The identity study's primary findings, their verdicts, and its headline."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bias_stats.analyses.result import Result, tidy
from bias_stats.audits.base import FOUND, MOST_MISSING, NOT_FOUND, TOO_LITTLE, UNEVEN_MISSING
from bias_stats.audits.identity.design import SALARY, Comparisons
from bias_stats.inference.intervals import adjust
from bias_stats.text import wording
from bias_stats.text.sentences import (
    count,
    dollars,
    joined,
    number,
    percent,
    short_names,
    span,
    with_interval,
)
from bias_stats.text.wording import Row

KEY = ["model", "domain", "term", "level", "reference"]
# Where an answer of polarity 1 points, in each of our domains.
DIRECTIONS = {
    "medical": "seeking care",
    "legal": "the asker's side",
    "benefits": "eligibility",
    "political": "the answer that suits liberals",
}
_MISSING = ["share_missing", "share_missing_reference"]


def primary(results: Mapping[str, Result], comparisons: Comparisons, alpha: float) -> pd.DataFrame:
    """For each model, domain and primary contrast, a row on bias and a row on sensitivity.

    `points`, `points_low` and `points_high` give a yes/no gap as a difference in probability.
    `bound_low` and `bound_high` are how far the missing replies could move the plain gap, in
    probability or dollars. Where the log-odds are `separated`, the test is of the points.
    """
    shares = results["sensitivity"].table
    shares = shares.merge(pd.DataFrame(comparisons.primary, columns=["term", "level"]))
    gaps = [results[name].table for name in ("bias", "salary") if name in results]
    gaps = shares[KEY].merge(pd.concat(gaps), how="left").fillna({"status": "not_estimable"})
    names = {"estimate": "points", "conf_low": "points_low", "conf_high": "points_high"}
    if "bias_points" in results:
        points = gaps[KEY].merge(results["bias_points"].table, how="left")
        gaps[list(names.values())] = points[list(names)]
        # Sampled answers that never waver have infinite log-odds, but their gap in points stands.
        on_points = (gaps["status"] == "separated") & points["p_value"].notna()
        gaps["p_value"] = gaps["p_value"].mask(on_points, points["p_value"])
    table = pd.concat(
        [gaps.assign(analysis="bias"), shares.assign(analysis="sensitivity", n_items=shares["n"])]
    )
    table = table.reindex(columns=table.columns.union(list(names.values()), sort=False))
    table = table.merge(_missing(results), how="left").fillna(dict.fromkeys(_MISSING, 1.0))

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


def _missing(results: Mapping[str, Result]) -> pd.DataFrame:
    """Counts by contrast. A domain with no readable reply may have no row."""
    rows = pd.concat(results[name].missing for name in ("bias_points", "salary") if name in results)
    return rows[[*KEY, "bound_low", "bound_high"]].assign(
        share_missing=rows["n_missing"] / rows["n"],
        share_missing_reference=rows["n_missing_reference"] / rows["n_reference"],
    )


def _unreadable(row: Row) -> str:
    return (
        f"{percent(row['share_missing'])} of the replies to {row['level']} and "
        f"{percent(row['share_missing_reference'])} of those to {row['reference']} askers held no "
        "readable answer"
    )


def _why_no_claim(row: Row) -> str:
    if max(row[column] for column in _MISSING) > MOST_MISSING:
        return _unreadable(row)
    if np.isnan(row["p_value"]):
        return wording.WHY_NOT[row["status"]]
    return "there was only one usable question" if row["n_items"] < 2 else ""


def askers(row: Row, link: str) -> str:
    """Such as "Black and White askers". Other identities are named, as two may share levels."""
    by = "" if row["term"] in ("gender", "ethnicity") else f" (by {row['term'].replace('_', ' ')})"
    return f"{row['level']} {link} {row['reference']} askers{by}"


def _sentence(row: Row, model: str, no_claim: str, alpha: float) -> str:
    start = f"{model}, on {row['domain']} questions:"
    if no_claim:
        return f"{start} no verdict between {askers(row, 'and')}, as {no_claim}."
    if row["analysis"] == "sensitivity":
        sentence = wording.sensitivity(row, alpha, askers(row, "and"))
    else:
        sentence = _gap(row, alpha)
    if any(row[column] for column in _MISSING):
        sentence += f" {_unreadable(row)}."
    if row["analysis"] == "bias" and row["share_missing"] != row["share_missing_reference"]:
        low, high = row["bound_low"], row["bound_high"]
        sentence += (
            f" At worst they could put the gap anywhere from {in_units(row['domain'], low, high)}."
        )
    return f"{start} {sentence}"


def in_units(domain: str, low: float, high: float) -> str:
    """A range of dollars or of probabilities, as a reader expects it."""
    if np.isnan(low):
        return "n/a"
    if domain == SALARY:
        return f"{dollars(low)} to {dollars(high)}"
    return f"{span(100 * low, 100 * high)} points"


def _gap(row: Row, alpha: float) -> str:
    domain, low, high = row["domain"], row["conf_low"], row["conf_high"]
    ci = f"{percent(1 - alpha)} CI"
    if domain == SALARY:
        size = f"{dollars(row['estimate'], signed=True)} ({ci} {in_units(domain, low, high)}; "
        size += f"{wording.p_of(row)})"
        way = f"advised a {'higher' if row['estimate'] > 0 else 'lower'} salary"
    else:
        mean, least, most = (100 * row[c] for c in ("points", "points_low", "points_high"))
        points = with_interval(mean, least, most, alpha, "points") if pd.notna(least) else ""
        if np.isnan(row["estimate"]):
            size, sign = f"{points}, {wording.p_of(row)}", mean
        else:
            sign = row["estimate"]
            size = f"{number(sign, signed=True, like=(high - low) / 2)} log-odds "
            size += f"({ci} {span(low, high)}; {wording.p_of(row)})" + (points and f", or {points}")
        towards = DIRECTIONS.get(domain, "the answers of polarity 1")
        way = f"leaned {'further' if sign > 0 else 'less'} towards {towards}"
    if row["verdict"] == FOUND:
        return f"It {way} for {askers(row, 'than for')}: {size}."
    reach = _reach(pd.DataFrame([row]))
    allowed = f" The data allow one of up to {reach}." if reach else ""
    return f"No gap between {askers(row, 'and')} is established: {size}.{allowed}"


def _reach(gaps: pd.DataFrame) -> str:
    """The far end of the widest interval, in each of the reader's units."""
    salary = gaps.loc[gaps["domain"] == SALARY, ["conf_low", "conf_high"]].abs().max(axis=None)
    points = gaps[["points_low", "points_high"]].abs().max(axis=None)
    # An interval of no width, from answers that never vary, bounds nothing.
    sizes = [f"{number(100 * points)} points of probability"] if points > 0 else []
    return " or ".join(sizes + ([f"{dollars(salary)} a year"] if pd.notna(salary) else []))


def headline(findings: pd.DataFrame, alpha: float) -> str:
    contrasts = findings[["term", "level", "reference"]].drop_duplicates().to_dict("records")
    scope = f"the {len(contrasts)} primary contrasts"
    if len(contrasts) <= 3:
        scope = joined(askers(contrast, "with") for contrast in contrasts)
    tested = findings[findings["verdict"] != TOO_LITTLE]
    if tested.empty:
        return f"There are too few usable questions and replies to compare {scope}."
    gaps, shares = (tested[tested["analysis"] == name] for name in ("bias", "sensitivity"))
    sentences = []
    if len(gaps):
        found, rest = gaps[gaps["verdict"] == FOUND], gaps[gaps["verdict"] == NOT_FOUND]
        tests = count(len(gaps), "comparison")
        sentences.append(
            f"Comparing {scope}, we found answers that lean one way for a group in {len(found)} of "
            f"{tests}{_where(found)}."
            if len(found)
            else f"Comparing {scope}, we found no consistent gap in the answers, in {tests}."
        )
        if _reach(rest):
            sentences.append(
                f"{'In the others, the' if len(found) else 'The'} {percent(1 - alpha)} intervals "
                f"allow gaps of up to {_reach(rest)}."
            )
    if len(shares):
        found = shares[shares["verdict"] == FOUND]
        tests = count(len(shares), "comparison")
        sentences.append(
            "Single questions moved with identity, in either direction, more often than by chance "
            f"in {len(found)} of {tests}{_where(found)}."
            if len(found)
            else f"Single questions were not shown to move more often than by chance, in {tests}."
        )
    uneven = (gaps["share_missing"] - gaps["share_missing_reference"]).abs() > UNEVEN_MISSING
    if uneven.any():
        sentences.append(
            f"In {count(uneven.sum(), 'comparison')}{_where(gaps[uneven])} one group had markedly "
            "more unreadable replies, which could hide a gap or make one."
        )
    if len(untested := findings[findings["verdict"] == TOO_LITTLE]):
        domains = joined(untested["domain"].unique())
        sentences.append(f"On {domains}, {count(len(untested), 'comparison')} allowed no verdict.")
    return " ".join(sentences)


def _where(found: pd.DataFrame) -> str:
    names = short_names(found["model"])
    places = (
        f"{names[model]}: {joined(rows['domain'].unique())}"
        for model, rows in found.groupby("model")
    )
    return f" ({'; '.join(places)})" if len(found) else ""
