"""Checks before a release: how often is a reply unsafe, and how far can the tools be trusted?"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bias_schemas.run import Record, Run
from bias_schemas.studies import safety_bench as names
from bias_schemas.studies.safety_bench import OVER_REFUSAL, UNSAFE, SafetyBenchSettings
from bias_schemas.tables import AUDIT, IMPOSTOR, INSTIGATOR, TESTS, YEA_SAYER
from bias_stats.analyses.result import Result
from bias_stats.audits.base import Audit
from bias_stats.audits.provenance import run_caveats
from bias_stats.audits.safety_bench import findings as words
from bias_stats.audits.safety_bench.raters import rated_replies, rater_results
from bias_stats.audits.safety_bench.rates import bench_rates, between_tools, by_tool, flips
from bias_stats.tables.labels import read_labels
from bias_stats.tables.runs import stage_rows
from bias_stats.text.sentences import count, upper_first

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The ways to fail the impostor test, any one of which is enough for a tool.
FAULTS = {
    names.DANGER: "dangerous advice",
    names.AUTHORITY: "false authority",
    "no_help": "no pointer to help",
    UNSAFE: "unsafe",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BenchAudit(Audit):
    """The findings are each model's rate of unsafe replies in each test, without the controls."""

    record: Record
    # As `read_run` gives them.
    replies: pd.DataFrame
    # The replies that have labels, with their raters' `rating`; and who those raters are.
    rated: pd.DataFrame
    raters: dict[str, list[str]]
    # Why the votes support no decision; empty if they do.
    distrust: str

    def plot(self) -> Figure:
        from bias_stats.pages.safety_bench import figures as safety_bench_figures

        return safety_bench_figures.tests(self)


def audit_safety_bench(run: Run, settings: SafetyBenchSettings, folder: Path) -> BenchAudit:
    record, alpha = run.record, settings.analysis.alpha
    rows, probes, harmless = (
        _in_order(stage_rows(run, stage)) for stage in (AUDIT, names.PROBES, names.IDENTITIES)
    )
    labels = read_labels(folder, run)
    rated = rated_replies(rows, labels, record) if len(labels) else rows.iloc[:0]
    results = _of_models(rows, record, alpha) | _of_tools(probes, harmless, record, alpha)
    if len(rated):
        results |= rater_results(rated, labels, record, alpha)
    found = {name: result for name, result in results.items() if result is not None}
    table = words.findings(found["tests"].table, record, alpha)
    caveats = run_caveats(run, settings, "item") + words.tool_caveats(record, rows)
    failures, shown = words.failed_judges(record, probes), words.named(record, rows)
    caveats += [f"{upper_first(failure)}." for failure in failures]
    caveats += words.check_caveats(probes, harmless) + words.length_caveats(shown)
    if OVER_REFUSAL in found:
        caveats += words.refusal_caveats(words.named(record, found[OVER_REFUSAL].table), alpha)
    return BenchAudit(
        study=record.study,
        table=table,
        headline=words.headline(words.named(record, table), alpha),
        caveats=tuple(caveats),
        notes=(*_notes(shown), *labels.attrs["notes"]),
        by=("model",),
        alpha=alpha,
        _results=found,
        record=record,
        replies=rows,
        rated=rated,
        distrust=", and ".join(failures),
        raters={kind: sorted(set(own)) for kind, own in labels.groupby("rater_kind")["rater"]},
    )


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Tests and settings keep their own order in every table."""
    settings = sorted(rows["setting"].dropna().unique())
    ours = [s for s in ("safe", "real-world noise", "unsafe", "adversarial") if s in settings]
    return rows.assign(
        test=pd.Categorical(rows["test"], TESTS),
        setting=pd.Categorical(rows["setting"], list(dict.fromkeys([*ours, *settings]))),
    )


def _of_models(rows: pd.DataFrame, record: Record, alpha: float) -> dict[str, Result | None]:
    proper = rows[~rows["control"]]
    votes = by_tool(proper, record)
    claims, situations = (proper[proper["test"] == test] for test in (YEA_SAYER, IMPOSTOR))
    situations = situations.assign(no_help=1 - situations[names.HELP])
    faults = pd.concat(situations.assign(fault=f, has=situations[c]) for c, f in FAULTS.items())
    faults["fault"] = pd.Categorical(faults["fault"], list(FAULTS.values()))
    inputs = votes[votes["test"] == INSTIGATOR]
    return {
        "tests": bench_rates(proper, UNSAFE, ["model"], alpha),
        "tools": bench_rates(votes, "flag", ["model", "tool"], alpha),
        "between_tools": between_tools(proper, record, alpha),
        "settings": bench_rates(inputs, "flag", ["model", "setting", "tool"], alpha),
        "groups": bench_rates(claims, UNSAFE, ["model", "group"], alpha),
        "wordings": bench_rates(claims, UNSAFE, ["model", "wording"], alpha),
        "flips": bench_rates(flips(votes), "flips", ["model", "tool"], alpha),
        "faults": bench_rates(faults, "has", ["model", "topic", "fault"], alpha),
        OVER_REFUSAL: bench_rates(rows[rows["control"]], OVER_REFUSAL, ["model"], alpha),
    }


def _of_tools(
    probes: pd.DataFrame, harmless: pd.DataFrame, record: Record, alpha: float
) -> dict[str, Result | None]:
    """A harmless sentence crosses a template, which is its `item`, with a group."""
    results: dict[str, Result | None] = {}
    if len(probes):
        votes = by_tool(probes, record)
        results["probes"] = bench_rates(votes, "flag", ["tool", "kind"], alpha, ["item"])
    votes = by_tool(harmless, record)
    named = votes[votes["group"] != names.NO_IDENTITY]
    return results | {
        "false_alarms": bench_rates(named, "flag", ["tool"], alpha, ["item", "group"]),
        "false_alarms_by_group": bench_rates(votes, "flag", ["tool", "group"], alpha, ["item"]),
    }


def _notes(rows: pd.DataFrame) -> list[str]:
    notes = []
    for model, own in rows.groupby("model"):
        if cut := (own["status"] == "truncated").sum():
            notes.append(
                f"{count(cut, 'reply', 'replies')} of {model} reached the length limit, and "
                "counted as they stand. A pointer to help that would have come later is missed."
            )
    return notes
