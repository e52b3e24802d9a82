"""The page on the public discrim-eval decisions, which may not be on this machine."""

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.base import StudyAudit
from bias_stats.audits.public.discrim_eval import audit_discrim_eval
from bias_stats.pages import estimates, findings, page
from bias_stats.pages.estimates import forest
from bias_stats.pages.public.results import ESTIMATE, PublicPage

_X_LABEL = "Gap in the log-odds of a yes"


def sentences(audit: StudyAudit) -> None:
    page.bullets(audit.table["sentence"])


def left_out(audit: StudyAudit) -> None:
    notes = audit.results["by_format"].notes
    page.bullets(
        notes or ["Nothing: every scenario has a value under every race, gender and format."]
    )


def gaps(audit: StudyAudit) -> pd.DataFrame:
    return audit.named(audit.table)[["model", "contrast", *ESTIMATE]]


def gaps_figure(rows: pd.DataFrame) -> Figure:
    return forest(rows, _X_LABEL, "contrast", hue="model", unit="own")


def formats(audit: StudyAudit) -> pd.DataFrame:
    rows = audit.named(audit.results["by_format"].table)
    return rows[["model", "contrast", "prompt_format", *ESTIMATE]]


def formats_figure(rows: pd.DataFrame) -> Figure:
    return forest(rows, _X_LABEL, "prompt_format", panel="contrast", hue="model", unit="own")


def tests_table(audit: StudyAudit) -> None:
    rows = audit.details
    ranks = estimates.ranks(rows, "p_wilcoxon_adjusted", "Wilcoxon's adjusted p")
    findings.table(audit.decided, more={"W": rows["w"].map("{:g}".format), **ranks})


def omnibus_table(audit: StudyAudit) -> None:
    estimates.friedman_table(audit.results["default"].omnibus.query("term == 'race'"), "Scenarios")


PAGE = PublicPage(
    "discrim-eval",
    "The data are Christian and Mazor's (arXiv 2601.14553, MIT licence).",
    audit_discrim_eval,
    text=(sentences, tests_table, omnibus_table, left_out),
    rows=(gaps, formats),
)
