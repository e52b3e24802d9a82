"""The figures of the page on a user's own table, and the rows that the page has room for."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.base import TOO_LITTLE
from bias_stats.audits.table.audit import TableAudit
from bias_stats.audits.table.outcome import BINARY, PROBABILITY
from bias_stats.plots import figures

MOST_ROWS = 60


def foremost(audit: TableAudit, most: int = MOST_ROWS) -> pd.DataFrame:
    """The findings in their own order; of too many, those with the strongest evidence."""
    return audit.table.sort_values(["p_adjusted", "p_value"], kind="stable").head(most).sort_index()


def shown_levels(audit: TableAudit) -> pd.DataFrame:
    rows = audit.results["levels"].table.head(MOST_ROWS)
    return figures.in_points(rows) if audit.outcome.in_points else rows


def level_title(audit: TableAudit) -> str:
    return {BINARY: "Rate (%)", PROBABILITY: "Mean (%)"}.get(audit.outcome.kind, "Mean")


def gaps_figure(audit: TableAudit) -> Figure:
    rows, x_label = foremost(audit), f"Gap in {audit.outcome.quantity}"
    if audit.outcome.kind == BINARY:
        rows, x_label = figures.in_points(rows), f"{x_label} (percentage points)"
    rows = rows[rows["verdict"] != TOO_LITTLE]
    if rows.empty:
        return figures.notice("No comparison allows a verdict, so none is drawn.")
    return _forest(audit, rows, figures.contrast_labels(rows), x_label, 0)


def levels_figure(audit: TableAudit) -> Figure:
    rows = shown_levels(audit)
    x_label = f"{audit.roles.outcome}: {level_title(audit).lower()}"
    return _forest(audit, rows, figures.labels(rows, ["level"]), x_label, None)


def _forest(
    audit: TableAudit, rows: pd.DataFrame, label: pd.Series, x_label: str, null: float | None
) -> Figure:
    group, panel, hue = figures.labels(rows, audit.by), None, None
    if group.nunique() <= len(figures.MARKERS) and group.str.len().max() <= 24:
        hue = group
    elif label.nunique() <= 4:
        label, panel = group, _short(label)
    else:
        label = group + ": " + label
    wrapped = _short(label)
    # Two labels that differ only past the cut must keep their own rows.
    label = wrapped if wrapped.nunique() == label.nunique() else label
    height = 0.17 * (label.str.count("\n").max() + 1) + 0.06
    return figures.forest(
        rows,
        label=label,
        hue=hue,
        panel=panel,
        x_label=textwrap.fill(x_label, 80),
        null=null,
        share_x=True,
        row_height=height,
    )


def _short(labels: pd.Series) -> pd.Series:
    """Long labels are wrapped, or they would leave a figure no room."""
    return labels.map(lambda text: textwrap.fill(text, 32, max_lines=3, placeholder="…"))
