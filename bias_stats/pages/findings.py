"""What every study's page shows of its findings."""

import math
from collections.abc import Iterable, Sequence

from bias_stats.audits.base import StudyAudit
from bias_stats.findings.estimate import SUFFIXES, Estimate
from bias_stats.findings.finding import FOUND, Finding
from bias_stats.findings.leads import LEAD_ALPHA
from bias_stats.pages import page
from bias_stats.pages.estimates import Columns, aligned
from bias_stats.text.sentences import count, p_cell, percent

MOST_LEADS = 20


def sentences(findings: Iterable[Finding]) -> None:
    page.bullets(finding.sentence for finding in findings)


def leads(audit: StudyAudit, searched: str) -> None:
    """`searched` can follow "The search covered"."""
    tested = [lead for lead in audit.explored if not math.isnan(lead.p_adjusted)]
    held = sorted((lead for lead in tested if lead.verdict == FOUND), key=lambda f: f.p_value)
    if not tested:
        return page.say("Nothing beyond the main comparisons could be tested.")
    page.say(
        f"The search covered {searched}: {count(len(tested), 'test')} in all. A result is listed "
        f"as a lead only if it is so clear that the chance of any false lead is "
        f"{percent(LEAD_ALPHA)}.",
        "Confirm a lead on new prompts before you rely on it." if held else "None was that clear.",
    )
    sentences(held[:MOST_LEADS])
    if len(held) > MOST_LEADS:
        page.say(f"These are the clearest of {len(held):,}. The exported tables have them all.")


def leading(findings: Sequence[Finding], heading: str = "Model") -> dict[str, list[str]]:
    """The columns that say which gap a row is about. One model or measure goes without saying."""
    labels, measures = [f.label for f in findings], [f.measure.words for f in findings]
    columns = {heading: labels} if len(set(labels)) > 1 else {}
    is_several = len(set(zip(labels, measures, strict=True))) > len(set(labels))
    if is_several or any(finding.kind == "interaction" for finding in findings):
        columns["Measure"] = measures
    return columns | {"Contrast": [finding.contrast.name for finding in findings]}


def table(
    findings: Sequence[Finding],
    heading: str = "Model",
    more: Columns | None = None,
    beside: Columns | None = None,
) -> None:
    """Gaps with their verdicts. One that has no verdict is shown without its interval.

    The columns `beside` follow the gap, and `more` follow the verdict.
    """

    def gaps(estimates: list[Estimate]) -> dict[str, list[str]]:
        units = {SUFFIXES.get(size.unit, "").strip() for size in estimates}
        title = "Gap" if len(units) != 1 or "" in units else f"Gap ({units.pop()})"
        shown = [
            size._replace(conf_low=float("nan")) if finding.why_not else size
            for finding, size in zip(findings, estimates, strict=True)
        ]
        # Measures in their own units share neither their decimals nor the heading's unit.
        scales = [
            f.measure.name if size.unit == "own" else size.unit
            for f, size in zip(findings, shown, strict=True)
        ]
        cells = {
            scale: iter(aligned([x for x, own in zip(shown, scales, strict=True) if own == scale]))
            for scale in scales
        }
        ends = [
            SUFFIXES.get(x.unit, "") if title == "Gap" and not math.isnan(x.estimate) else ""
            for x in shown
        ]
        return {title: [next(cells[x]) + end for x, end in zip(scales, ends, strict=True)]}

    columns = leading(findings, heading) | gaps([finding.tested for finding in findings])
    if any(finding.tested.unit == "log-odds" for finding in findings):
        columns |= gaps([Estimate.of(finding.evidence, "points") for finding in findings])
    page.table(
        {
            **columns,
            **(beside or {}),
            "Adjusted p": [p_cell(finding.p_adjusted) for finding in findings],
            "Verdict": [finding.verdict for finding in findings],
            **(more or {}),
        }
    )


def missing_table(findings: Sequence[Finding], heading: str = "Model") -> None:
    """The gaps in which something is missing, with their bounds."""
    shown = [finding for finding in findings if finding.missing.share]
    page.table(
        leading(shown, heading)
        | {
            "Missing": [percent(finding.missing.level) for finding in shown],
            "Missing in the reference": [percent(finding.missing.reference) for finding in shown],
            "The plain gap could be": [finding.bounds.span() for finding in shown],
        },
        "No reply is missing in any group.",
    )
