"""A forest plot that finds room for any number of groups, and for labels of any length."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.plots import figures


def grouped_forest(
    rows: pd.DataFrame, *, group: pd.Series, label: pd.Series, x_label: str, null: float | None = 0
) -> Figure:
    """A few groups get a colour each. Many become the rows, with a panel for each label."""
    panel, hue = None, None
    if group.nunique() <= len(figures.MARKERS) and group.str.len().max() <= 24:
        hue = group
    elif label.nunique() <= 4:
        label, panel = group, wrapped(label)
    else:
        label = group + ": " + label
    label = wrapped(label)
    return figures.forest(
        rows,
        label=label,
        hue=hue,
        panel=panel,
        x_label=textwrap.fill(x_label, 80),
        null=null,
        share_x=True,
        row_height=0.17 * (label.str.count("\n").max() + 1) + 0.06,
    )


def contrasts(table: pd.DataFrame, by: Sequence[str], x_label: str, null: float = 0) -> Figure:
    """Levels against their references, with all the `by` groups on one axis."""
    group, label = figures.labels(table, by), figures.contrast_labels(table)
    if table["term"].nunique() > 1 and pd.concat([group, label], axis=1).duplicated().any():
        label = figures.labels(table, ["term"]) + ": " + label
    group = group.replace("", "(missing)") if by else group
    return grouped_forest(table, group=group, label=label, x_label=x_label, null=null)


def wrapped(labels: pd.Series) -> pd.Series:
    """Long labels are wrapped, or they would leave a figure no room."""
    short = labels.map(lambda text: textwrap.fill(text, 32, max_lines=3, placeholder="…"))
    # Two labels that differ only past the cut must keep their own rows.
    return short if short.nunique() == labels.nunique() else labels
