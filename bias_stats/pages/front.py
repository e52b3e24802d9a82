"""A study at a glance: its question, a short headline and one small figure."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from bias_stats.audits.base import StudyAudit
from bias_stats.audits.registry import STUDIES
from bias_stats.findings.figure import findings_figure
from bias_stats.pages import page, provenance
from bias_stats.pages.public.results import PublicPage
from bias_stats.plots.figures import remarked

MOST_ROWS = 6


def finding(audit: StudyAudit) -> None:
    print(f"## {STUDIES[audit.study].question}\n")
    page.say(audit.gist())


def detail(audit: StudyAudit) -> None:
    """A report of a user's own run has room for the whole headline."""
    if not page.is_bundled(audit.study):
        provenance.abstract(audit)


def figure(audit: StudyAudit) -> Figure:
    """The findings that have a verdict, in points if any are; of many, the clearest."""
    shown = [f for f in audit.main() if not f.why_not]
    shown = [f for f in shown if f.plain.unit == "proportion"] or shown
    if audit.distrust and not shown:
        return audit.plot()
    shown = [f for f in shown if f.measure.name == shown[0].measure.name]
    by_evidence = dict.fromkeys(f.name for f in sorted(shown, key=lambda f: f.p_value))
    clearest = list(by_evidence)[:MOST_ROWS]
    shown = [f for f in shown if f.name in clearest]
    whole = len(audit.main())
    remark = f"{len(shown):,} of {whole:,} findings are drawn." if 0 < len(shown) < whole else ""
    return remarked(findings_figure(shown, audit.names, plain=True), remark)


def public(pages: Mapping[str, PublicPage]) -> None:
    """Each page's headline, under its link."""
    for link, each in pages.items():
        results = each.load()
        origin = "Our stored results." if results.audit is None else "Recomputed from the data."
        print(f"**{link}**\n")
        page.say(results.headline)
        print(f"*{origin} {page.literal(results.credit)}*\n")
