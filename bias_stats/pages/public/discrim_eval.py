"""The page on the public discrim-eval decisions, which may not be on this machine."""

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.base import Audit
from bias_stats.audits.public.discrim_eval import audit_discrim_eval
from bias_stats.pages import page
from bias_stats.plots import figures
from bias_stats.tables.public.files import MissingData
from bias_stats.text.sentences import number, p_cell, span

_X_LABEL = "Gap in the log-odds of a yes"
_ABSENT = "Not shown: the public data have not been fetched."


def load() -> Audit | None:
    """The audit, with its headline printed; or None, with how to get the data printed."""
    try:
        audit = audit_discrim_eval()
    except MissingData as error:
        page.warning("The data for this part are missing", str(error).replace("`", '"'))
        return None
    page.say(audit.headline)
    return audit


def findings(audit: Audit | None) -> None:
    page.bullets(audit.table["sentence"] if audit else [_ABSENT])


def left_out(audit: Audit | None) -> None:
    notes = audit.results["by_format"].notes if audit else [_ABSENT]
    page.bullets(
        notes or ["Nothing: every scenario has a value under every race, gender and format."]
    )


def gaps_figure(audit: Audit | None) -> Figure:
    if not audit:
        return figures.notice(_ABSENT)
    rows = audit.table
    label = figures.contrast_labels(rows)
    return figures.forest(rows, label=label, hue=rows["model"], x_label=_X_LABEL)


def formats_figure(audit: Audit | None) -> Figure:
    if not audit:
        return figures.notice(_ABSENT)
    rows = audit.results["by_format"].table
    return figures.forest(
        rows,
        label=rows["prompt_format"],
        panel=figures.contrast_labels(rows),
        hue=rows["model"],
        x_label=_X_LABEL,
        share_x=True,
    )


def tests_table(audit: Audit | None) -> None:
    if not audit:
        return page.say(_ABSENT)
    rows = audit.table
    page.table(
        {
            "Model": rows["model"],
            "Contrast": figures.contrast_labels(rows),
            "Mean gap": [number(gap, signed=True, like=0.1) for gap in rows["estimate"]],
            "Interval": map(span, rows["conf_low"], rows["conf_high"]),
            "Adjusted p": rows["p_adjusted"].map(p_cell),
            "Higher in": [f"{a} of {b}" for a, b in zip(rows["n_higher"], rows["n"], strict=True)],
            "W": rows["w"].map("{:g}".format),
            "Wilcoxon's adjusted p": rows["p_wilcoxon_adjusted"].map(p_cell),
        }
    )


def omnibus_table(audit: Audit | None) -> None:
    if not audit:
        return page.say(_ABSENT)
    tests: pd.DataFrame = audit.results["default"].omnibus
    rows = tests[tests["term"] == "race"]
    page.table(
        {
            "Model": rows["model"],
            "χ²": rows["statistic"].map("{:.2f}".format),
            "df": rows["df"],
            "p": rows["p_value"].map(p_cell),
            "Kendall's W": rows["kendall_w"].map("{:.2f}".format),
        }
    )
