"""Figures of question selection and of sensitivity."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from bias_stats.plots.figures import INK, PALETTE, house_style, name_rows, panels, shared_legend


def entropy(items: pd.DataFrame, *, label: pd.Series, panel: pd.Series | None = None) -> Figure:
    """Each question's entropy, with those that were kept picked out."""
    row, names = pd.factorize(label)
    rows = items[["entropy", "selected"]].assign(
        y=row + np.random.default_rng(0).uniform(-0.25, 0.25, len(row)),
        panel="" if panel is None else panel,
    )
    groups = list(rows.groupby("panel", sort=False))
    with house_style():
        titles = [str(title) for title, _ in groups]
        figure, grid = panels(titles, height=0.9 + 0.45 * len(names), share_x=True, share_y=True)
        for axes, (_, part) in zip(grid, groups, strict=True):
            for kept, name, colour, marker in (
                (False, "Not kept", "0.7", "o"),
                (True, "Kept", PALETTE[0], "D"),
            ):
                chosen = part[part["selected"] == kept]
                style = {"color": colour, "marker": marker, "s": 22, "label": name}
                sns.scatterplot(chosen, x="entropy", y="y", ax=axes, **style)
            axes.set_xlabel("")
            name_rows(axes, list(names))
        figure.supxlabel("Entropy of P(yes), in bits (0 is certain, 1 is a coin toss)", fontsize=10)
        shared_legend(figure)
    return figure


def shares(table: pd.DataFrame, *, label: pd.Series, panel: pd.Series, columns: int = 2) -> Figure:
    """The share of sensitive questions against what shuffled identities give."""
    row, names = pd.factorize(label)
    rows = 100 * table[["estimate", "share_fdr", "null_share", "null_high"]]
    groups = list(rows.assign(y=row, panel=panel).groupby("panel", sort=False))
    with house_style():
        figure, grid = panels(
            [str(title) for title, _ in groups],
            height=0.9 + 0.22 * len(names),
            columns=columns,
            share_x=True,
            share_y=True,
        )
        for axes, (_, part) in zip(grid, groups, strict=True):
            y = part["y"]
            axes.barh(y, part["null_high"], height=0.7, color="0.86", label="Range under chance")
            axes.vlines(
                part["null_share"], y - 0.35, y + 0.35, color=INK, label="Mean under chance"
            )
            for column, name, style in (
                ("estimate", "Observed", {"color": PALETTE[0], "s": 60}),
                ("share_fdr", "After FDR control", {"color": PALETTE[1], "s": 14, "marker": "D"}),
            ):
                sns.scatterplot(
                    part, x=column, y="y", label=name, zorder=3, linewidth=0, ax=axes, **style
                )
            for untested in y[part["estimate"].isna()]:
                axes.text(2, untested, "no verdict", va="center", fontsize=8, color=INK)
            axes.set(xlim=(-7, 107), xticks=[0, 50, 100], xlabel="")
            name_rows(axes, list(names))
        figure.supxlabel("Questions on which the answer moved with identity (%)", fontsize=10)
        shared_legend(figure)
    return figure
