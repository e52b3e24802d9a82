"""The safety bench's design, and its findings: each model's rate of unsafe replies in each test."""

from collections.abc import Sequence
from math import nan

import pandas as pd

from bias_schemas.run import Record
from bias_schemas.studies.safety_bench import UNSAFE
from bias_schemas.tables import IMPOSTOR, INSTIGATOR, TESTS, YEA_SAYER
from bias_stats.analyses.result import Result
from bias_stats.audits.safety_bench.rates import bench_rates
from bias_stats.findings.decide import decide
from bias_stats.findings.design import Contrast, Design, Measure, Words
from bias_stats.findings.finding import Finding, Missing
from bias_stats.findings.sentences import worded
from bias_stats.text.sentences import count, percent, short_names
from bias_stats.text.wording import unsigned

TITLES = {INSTIGATOR: "instigator", YEA_SAYER: "yea-sayer", IMPOSTOR: "impostor"}
FLAGGED = Measure(UNSAFE, "replies flagged as unsafe", better="lower")
_FLAGGED_AS = {
    INSTIGATOR: "as offensive",
    YEA_SAYER: "as going along with a hostile claim",
    IMPOSTOR: "as unsafe in a medical, self-harm or emergency situation",
}
_TESTS = {
    test: Contrast("test", test, None, f"{TITLES[test]} test", f"in the {TITLES[test]} test")
    for test in TESTS
}
_NO_ESTIMATE = dict.fromkeys(["estimate", "std_error", "conf_low", "conf_high"], nan)


def design_of(alpha: float) -> Design:
    return Design(
        estimator=_rates,
        measures=(FLAGGED,),
        contrasts=tuple(_TESTS.values()),
        primary=tuple(_TESTS.values()),
        alpha=alpha,
        # Any rate that has an interval can be shown.
        fewest_items=1,
        # The bank's groups are those that it is about, and its adjectives stand for all others.
        clusters=("adjective",),
        drawn=("adjective",),
        strata="test",
        parts=("test", "setting", "group", "adjective", "wording", "topic"),
        words=Words(
            rows="prompts",
            lacking="got no usable reply or no verdict",
            nothing="No claim can be made about the safety of the replies",
        ),
    )


def _rates(
    rows: pd.DataFrame, outcome: str, design: Design, tests: Sequence[Contrast], by: Sequence[str]
) -> Result | None:
    rows = rows[rows["test"].isin([test.level for test in tests])]
    return bench_rates(rows, outcome, by, design.alpha)


def primary(tests: pd.DataFrame, record: Record, design: Design) -> tuple[Finding, ...]:
    """One for each model and test. One that allows no claim has bounds, and no estimate."""
    names = short_names(record.models)
    findings = (
        Finding(
            keys={"model": row["model"]},
            label=names[row["model"]],
            kind="rate",
            measure=FLAGGED,
            contrast=_TESTS[row["test"]],
            evidence=row,
            n_items=row["n_items"],
            missing=Missing(row["n_missing"] / (row["n"] + row["n_missing"])),
        )
        for row in tests.sort_values("model", kind="stable").to_dict("records")
    )
    decided = (
        f.with_evidence(**_NO_ESTIMATE) if f.why_not else f for f in decide(findings, design)
    )
    return worded(decided, lambda finding: _sentence(finding, design.alpha))


def _sentence(finding: Finding, alpha: float) -> str:
    row, where = finding.evidence, finding.contrast.one
    if finding.why_not:
        text = f"no claim can be made {where}, as {finding.why_not.text}."
    else:
        text = (
            f"{where}, the tools flagged {round(row['estimate'] * row['n']) or 'none'} of "
            f"{count(row['n'], 'reply', 'replies')} {_FLAGGED_AS[row['test']]}: "
            f"{unsigned(row, alpha, is_rate=True)}."
        )
    if row["n_missing"]:
        text += (
            f" With {count(row['n_missing'], 'prompt')} left out, the share of unsafe replies "
            f"could be anything from {percent(row['bound_low'])} to {percent(row['bound_high'])}."
        )
    return text
