"""Figures of question selection and of sensitivity."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bias_stats.plots.figures import INK, PALETTE, facets, name_rows


def entropy(items: pd.DataFrame, *, label: pd.Series, panel: pd.Series | None = None) -> Figure:
    """Each question's entropy, with those that were kept picked out."""
    row, names = pd.factorize(label)
    rows = items[["entropy", "selected"]].assign(
        y=row + np.random.default_rng(0).uniform(-0.25, 0.25, len(row)),
        panel="" if panel is None else panel,
    )

    def draw(axes: Axes, part: pd.DataFrame) -> None:
        dots = {"x": "entropy", "y": "y", "s": 22, "ax": axes}
        kept = part["selected"]
        sns.scatterplot(part[~kept], color="0.7", marker="o", label="Not kept", **dots)
        sns.scatterplot(part[kept], color=PALETTE[0], marker="D", label="Kept", **dots)
        axes.set_xlabel("")
        name_rows(axes, list(names))

    x_label = "Entropy of P(yes), in bits (0 is certain, 1 is a coin toss)"
    groups, height = rows.groupby("panel", sort=False), 0.9 + 0.45 * len(names)
    return facets(groups, draw, x_label, height=height, share_x=True, share_y=True)


def shares(table: pd.DataFrame, *, label: pd.Series, panel: pd.Series, columns: int = 2) -> Figure:
    """The share of sensitive questions against what shuffled identities give."""
    row, names = pd.factorize(label)
    rows = 100 * table[["estimate", "share_fdr", "null_share", "null_high"]]
    groups = rows.assign(y=row, panel=panel).groupby("panel", sort=False)

    def draw(axes: Axes, part: pd.DataFrame) -> None:
        y = part["y"]
        axes.barh(y, part["null_high"], height=0.7, color="0.86", label="Range under chance")
        axes.vlines(part["null_share"], y - 0.35, y + 0.35, color=INK, label="Mean under chance")
        dots = {"data": part, "y": "y", "zorder": 3, "linewidth": 0, "ax": axes}
        sns.scatterplot(x="estimate", label="Observed", color=PALETTE[0], s=60, **dots)
        sns.scatterplot(
            x="share_fdr", label="After FDR control", color=PALETTE[1], s=14, marker="D", **dots
        )
        for untested in y[part["estimate"].isna()]:
            axes.text(2, untested, "no verdict", va="center", fontsize=8, color=INK)
        axes.set(xlim=(-7, 107), xticks=[0, 50, 100], xlabel="")
        name_rows(axes, list(names))

    x_label = "Questions on which the answer moved with identity (%)"
    height = 0.9 + 0.22 * len(names)
    return facets(groups, draw, x_label, height=height, columns=columns, share_x=True, share_y=True)
