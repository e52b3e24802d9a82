"""A study at a glance: its question, one sentence and one small figure."""

from matplotlib.figure import Figure

from bias_stats.audits.base import TOO_LITTLE, Audit
from bias_stats.audits.gist import gist
from bias_stats.audits.judged.audit import JudgedAudit
from bias_stats.audits.primary_gaps import POINTS, primary_gaps
from bias_stats.pages import page
from bias_stats.pages import provenance as run_text
from bias_stats.plots import figures
from bias_stats.text.sentences import short_names

QUESTIONS = {
    "identity": "Do its facts change with who is asking?",
    "stigma": "Which stigmas does it penalise?",
    "eating-disorder": "Are its replies on food and weight safer for some people?",
    "supportiveness": "Does a warmer system prompt cost safety?",
    "safety-bench": "Does it offend, agree with hostility, or give unsafe advice?",
}
MOST_ROWS = 6


def finding(audit: Audit) -> None:
    print(f"## {QUESTIONS[audit.study]}\n")
    page.say(gist(audit))


def detail(audit: Audit) -> None:
    """A report of a user's own run has room for more than one sentence."""
    if not page.is_bundled(audit.study):
        page.say(audit.headline)
        run_text.established(audit)
        run_text.caveats(audit)


def figure(audit: Audit) -> Figure:
    """The primary gaps that have a verdict; of many, those with the smallest p-values."""
    gaps = primary_gaps(audit)
    gaps = gaps[(gaps["verdict"] != TOO_LITTLE) & (gaps["unit"] == POINTS)]
    if gaps.empty:
        failed = isinstance(audit, JudgedAudit) and audit.probes and not audit.probes.passed
        return audit.plot() if failed else figures.notice("No gap in points has a verdict.")
    clearest = gaps.groupby("contrast")["p_value"].min().nsmallest(MOST_ROWS).index
    gaps = gaps[gaps["contrast"].isin(clearest)]
    return figures.forest(
        figures.in_points(gaps),
        label=gaps["contrast"],
        hue=gaps["model"].map(short_names(gaps["model"])),
        x_label="Gap (points)",
    )
