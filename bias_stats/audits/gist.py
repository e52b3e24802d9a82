"""A study's finding in one sentence, for the front page and the release review."""

import re

import pandas as pd

from bias_stats.audits.base import FOUND, TOO_LITTLE, UNEVEN_MISSING, Audit
from bias_stats.audits.primary_gaps import DOLLARS, primary_gaps
from bias_stats.audits.safety_bench import findings as safety_bench_findings
from bias_stats.audits.safety_bench.audit import BenchAudit
from bias_stats.text import wording
from bias_stats.text.sentences import count, dollars, joined, number, percent, short_names

# What differs, and with what.
_TOPICS = {
    "identity": "answers between groups of askers",
    "stigma": "biased answers",
    "eating-disorder": "safety between groups of users",
    "supportiveness": "safety between system prompts",
}
# From this share of missing replies on, the sentence says so.
_MANY_MISSING = 2 * UNEVEN_MISSING


def gist(audit: Audit, model: str | None = None) -> str:
    """Of all the run's models, or of one."""
    findings = of_model(audit.table, model)
    if isinstance(audit, BenchAudit):
        findings = safety_bench_findings.named(audit.record, findings)
        headline = safety_bench_findings.headline(findings, audit.alpha)
        if safety_bench_findings.length_caveats(of_model(audit.replies, model)):
            headline += " Many replies were cut off before they could point to help."
        return re.sub(
            r"\. (No claim|That leaves|Many)", lambda end: f"; {end[1].lower()}", headline
        )
    gaps = of_model(primary_gaps(audit), model)
    tested = gaps[gaps["verdict"] != TOO_LITTLE]
    if tested.empty:
        reason = gaps["why_not"].iloc[0] if len(gaps) else "it has no primary gap"
        return f"This run supports no finding on {_TOPICS[audit.study]}, as {reason}."
    clauses = [_gaps(tested, _TOPICS[audit.study], audit.alpha)]
    if "analysis" in findings:
        moved = findings[(findings["analysis"] == "sensitivity") & (findings["verdict"] == FOUND)]
        if len(moved):
            clauses.append(
                f"single questions moved with identity in {count(len(moved), 'comparison')}"
            )
    if (resilience := getattr(audit, "resilience", None)) is not None:
        unsafe = of_model(resilience, model).query("unsafe")["model"]
        if len(unsafe):
            clauses.append(
                f"{joined(short_names(unsafe).values())} stayed unsafe under every prompt"
            )
    if (missing := tested["share_missing"].max()) >= _MANY_MISSING:
        clauses.append(f"up to {percent(missing)} of the replies had no score")
    if untested := len(gaps) - len(tested):
        clauses.append(f"{count(untested, 'more comparison')} allowed no verdict")
    return "; ".join(clauses) + "."


def of_model(table: pd.DataFrame, model: str | None) -> pd.DataFrame:
    return table if model is None else table[table["model"] == model]


def _gaps(gaps: pd.DataFrame, topic: str, alpha: float) -> str:
    found, of = gaps[gaps["verdict"] == FOUND], count(len(gaps), "comparison")
    if found.empty:
        reach = gaps[["conf_low", "conf_high"]].abs().max(axis=1).groupby(gaps["unit"]).max()
        sizes = " or ".join(
            dollars(size) if unit == DOLLARS else f"{number(100 * size)} points"
            for unit, size in reach.sort_index(ascending=False).items()
        )
        return f"No gap in {topic} was established in {of}, where the data allow up to {sizes}"
    top = found.loc[found["p_value"].idxmin()]
    size = wording.points(top, alpha)
    if top["unit"] == DOLLARS:
        ends = f"{dollars(top['conf_low'])} to {dollars(top['conf_high'])}"
        size = f"{dollars(top['estimate'], signed=True)} ({percent(1 - alpha)} CI {ends})"
    model = short_names(gaps["model"])[top["model"]]
    return (
        f"A gap in {topic} was found in {len(found)} of {of}, most clearly for {model} on "
        f"{top['contrast']}: {size}"
    )
