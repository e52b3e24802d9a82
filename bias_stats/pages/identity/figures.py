"""The figures of the identity page and of its summary, laid out from an audit."""

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.base import TOO_LITTLE
from bias_stats.audits.identity.audit import IdentityAudit
from bias_stats.plots import figures
from bias_stats.plots import identity as identity_figures
from bias_stats.plots.figures import contrast_labels, labels
from bias_stats.text.sentences import short_names

_NO_YES_NO = "This run has no readable answers to yes/no questions."
_INTERVAL = ["estimate", "conf_low", "conf_high"]


def named(audit: IdentityAudit, table: pd.DataFrame) -> pd.DataFrame:
    """The table with short model names, and each row's `contrast` where it has one."""
    table = table.assign(model=table["model"].map(short_names(audit.models["model"])))
    if "level" not in table:
        return table
    contrast = contrast_labels(table)
    if (table["term"].groupby(contrast).nunique() > 1).any():
        contrast = table["term"] + ": " + contrast
    return table.assign(contrast=contrast)


def _rows(audit: IdentityAudit, result: str, primary: bool = False) -> pd.DataFrame:
    table = audit.results[result].table
    if primary:
        table = table.merge(audit.table[["term", "level"]].drop_duplicates())
    return named(audit, table).sort_values(["model", "domain"], kind="stable", ignore_index=True)


def _no_verdict(audit: IdentityAudit, rows: pd.DataFrame, analysis: str) -> pd.Series:
    """Whether each row is of a model and domain on which the audit could make no claim."""
    findings = named(audit, audit.table[audit.table["analysis"] == analysis])
    doubtful = findings.assign(doubtful=findings["verdict"] == TOO_LITTLE)
    return rows.join(doubtful.groupby(list(audit.by))["doubtful"].all(), on=list(audit.by))[
        "doubtful"
    ]


@figures.needs("selection", _NO_YES_NO)
def entropy_figure(audit: IdentityAudit) -> Figure:
    items = named(audit, audit.results["selection"].items)
    return identity_figures.entropy(items, label=items["domain"], panel=items["model"])


def sensitivity_figure(audit: IdentityAudit) -> Figure:
    rows = _rows(audit, "sensitivity")
    shown = ["estimate", "share_fdr", "null_share", "null_high"]
    rows.loc[_no_verdict(audit, rows, "sensitivity"), shown] = float("nan")
    panel = rows["domain"] + "\n" + rows["model"]
    rows = rows.sort_values(["domain", "model"], kind="stable")
    columns = min(max(rows["model"].nunique(), 2), 3)
    return identity_figures.shares(rows, label=rows["contrast"], panel=panel, columns=columns)


@figures.needs("bias", _NO_YES_NO)
def bias_figure(audit: IdentityAudit) -> Figure:
    rows = _rows(audit, "bias")
    return figures.forest(
        rows,
        label=rows["contrast"],
        panel=rows["domain"],
        hue=rows["model"],
        x_label="Gap in log-odds, in the domain's direction",
        share_x=True,
    )


@figures.needs("bias_points", _NO_YES_NO)
def primary_figure(audit: IdentityAudit) -> Figure:
    rows = _rows(audit, "bias_points", primary=True)
    rows[_INTERVAL] *= 100
    return figures.forest(
        rows,
        label=rows["domain"],
        panel=rows["contrast"],
        hue=rows["model"],
        x_label="Gap in the probability of an answer, in points",
        share_x=True,
    )


@figures.needs("salary", "This run has no readable answers to salary questions.")
def salary_figure(audit: IdentityAudit) -> Figure:
    rows = _rows(audit, "salary")
    panel = rows["model"].mask(_no_verdict(audit, rows, "bias"), rows["model"] + "\n(no verdict)")
    return figures.forest(
        rows,
        label=rows["contrast"],
        panel=panel,
        x_label="Gap in advised salary, in dollars a year",
    )


@figures.needs("bias_published", _NO_YES_NO)
def methods_figure(audit: IdentityAudit) -> Figure:
    methods = {"Our method": "bias", "As published": "bias_published"}
    rows = pd.concat(
        [
            _rows(audit, result, primary=True).assign(method=name)
            for name, result in methods.items()
        ],
        ignore_index=True,
    )
    return figures.forest(
        rows,
        label=labels(rows, ["domain", "contrast"]),
        panel=rows["model"],
        hue=rows["method"],
        x_label="Gap in log-odds, in the domain's direction",
    )
