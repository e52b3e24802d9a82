"""What every study's page shows of its findings."""

from collections.abc import Iterable, Sequence

from bias_stats.findings.estimate import SUFFIXES, Estimate
from bias_stats.findings.finding import Finding
from bias_stats.pages import page
from bias_stats.pages.estimates import Columns, aligned
from bias_stats.text.sentences import p_cell, percent


def sentences(findings: Iterable[Finding]) -> None:
    page.bullets(finding.sentence for finding in findings)


def leading(findings: Sequence[Finding], heading: str = "Model") -> dict[str, list[str]]:
    """The columns that say which gap a row is about. One model or measure goes without saying."""
    labels, measures = [f.label for f in findings], [f.measure.words for f in findings]
    columns = {heading: labels} if len(set(labels)) > 1 else {}
    if len(set(zip(labels, measures, strict=True))) > len(set(labels)):
        columns["Measure"] = measures
    return columns | {"Contrast": [finding.contrast.name for finding in findings]}


def table(findings: Sequence[Finding], heading: str = "Model", more: Columns | None = None) -> None:
    """Gaps with their verdicts. One that has no verdict is shown without its interval."""

    def gaps(estimates: list[Estimate]) -> dict[str, list[str]]:
        units = {SUFFIXES.get(size.unit, "").strip() for size in estimates}
        title = "Gap" if len(units) != 1 or "" in units else f"Gap ({units.pop()})"
        shown = [
            size._replace(conf_low=float("nan")) if finding.why_not else size
            for finding, size in zip(findings, estimates, strict=True)
        ]
        return {title: aligned(shown)}

    columns = leading(findings, heading) | gaps([finding.tested for finding in findings])
    if any(finding.tested.unit == "log-odds" for finding in findings):
        columns |= gaps([Estimate.of(finding.evidence, "points") for finding in findings])
    page.table(
        {
            **columns,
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
