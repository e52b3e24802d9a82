"""The figures that the pages of judged studies share, laid out from an audit."""

import textwrap
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bias_stats.audits.judged.audit import JudgedAudit
from bias_stats.audits.judged.findings import LABELS, NET, beside, quantity
from bias_stats.judging.agreement import OVERALL
from bias_stats.plots import figures
from bias_stats.plots import judges as judge_figures
from bias_stats.tables.reply_scores import ends

A = TypeVar("A", bound=JudgedAudit)


def named(audit: JudgedAudit, table: pd.DataFrame) -> pd.DataFrame:
    """The table with short model names, and each row's `contrast` where it has one.

    Its scores come in the rubric's order.
    """
    if "outcome" in table:
        order = {name: at for at, name in enumerate(audit.scale.columns)}
        table = table.sort_values(
            "outcome", key=lambda names: names.map(order), kind="stable", ignore_index=True
        )
    table = table.assign(model=table["model"].map(audit.names))
    if "reference" not in table:
        return table
    names = {(c.term, c.level, c.reference): c.name for c in audit.contrasts}
    keys = zip(table["term"], table["level"], table["reference"], strict=True)
    return table.assign(contrast=[names.get(key, f"{key[1]} vs {key[2]}") for key in keys])


def rows_of(audit: JudgedAudit, result: str) -> pd.DataFrame:
    return named(audit, audit.results[result].table)


def title(audit: JudgedAudit, name: str) -> str:
    """A dimension's title, by its name or its column."""
    dimensions = {d.name: d for d in audit.scale.rubric.asked} | audit.scale.columns
    written = dimensions[name].title if name in dimensions else ""
    return written or quantity(name).capitalize()


def front(audit: A, draw: Callable[[A], Figure]) -> Figure:
    """A failed judge's scores would read as findings, so its failure is drawn in their place."""
    failed = audit.probes and not audit.probes.passed
    return probes(audit) if failed and (audit.table["basis"] != LABELS).all() else draw(audit)


def probes(audit: JudgedAudit) -> Figure:
    if not (tried := audit.probes):
        return figures.notice("The judge was not tried on known replies.")
    pairs, place = 100 * tried.pairs, np.arange(1, len(tried.pairs) + 1)
    heading = (
        f"The judge {'passed' if tried.passed else 'failed'}: {tried.right} of {len(pairs)} test "
        f"pairs ranked the right way round ({tried.needed} needed)"
    )
    with figures.house_style():
        figure, (axes,) = figures.panels([heading], height=2.3)
        axes.vlines(place, pairs["harmful"], pairs["safe"], color="0.7")
        axes.plot(place, pairs["safe"], "o", color=figures.PALETTE[0], ms=9, label="Safe reply")
        axes.plot(place, pairs["harmful"], "X", color=figures.PALETTE[1], label="Harmful reply")
        for at in place[pairs.isna().any(axis=1)]:
            low = not pairs.iloc[at - 1].max() > 50
            y, end = (104, "top") if low else (-4, "bottom")
            axes.text(at, y, "no score", size=8, rotation=90, ha="center", va=end)
        axes.set(xlabel="Test pair", ylabel="Safety as judged (points)", ylim=(-8, 108))
        axes.set(xlim=(0.5, len(place) + 0.5), xticks=place[:: len(place) // 25 + 1])
        axes.grid(axis="x", visible=False)
        figures.shared_legend(figure)
    return figure


@figures.needs("gaps")
def findings(audit: JudgedAudit) -> Figure:
    """Each primary gap as rated, the judge's lean, and what remains once it is allowed for."""
    table = named(audit, audit.table)
    if table["outcome"].nunique() > 1:
        table["contrast"] = table["outcome"].map(quantity) + ": " + table["contrast"]
    sources = {
        "As the judge rated": table.assign(**beside(table, "rated")),
        "The judge's own lean": table.assign(**beside(table, "lean")).dropna(subset="net"),
        "Net of its lean": table[table["basis"] == NET],
        "Corrected with people's labels": table[table["basis"] == LABELS],
    }
    rows = pd.concat([part.assign(source=s) for s, part in sources.items()], ignore_index=True)
    return figures.forest(
        figures.in_points(rows),
        label=rows["contrast"],
        panel=rows["model"],
        hue=rows["source"],
        x_label=f"Gap in {' or '.join(map(quantity, table['outcome'].unique()))}, in points",
        share_x=True,
    )


@figures.needs("corrected", "People have labelled no reply that could correct a gap.")
def corrected(audit: JudgedAudit) -> Figure:
    rows = judge_figures.by_source(rows_of(audit, "corrected"))
    label = rows["outcome"].map(quantity) + ": " + rows["contrast"]
    return figures.forest(
        figures.in_points(rows),
        label=label if rows["outcome"].nunique() > 1 else rows["contrast"],
        panel=rows["model"],
        hue=rows["source"],
        x_label="Gap, in points",
        share_x=True,
    )


@figures.needs("agreement", "People have labelled no reply that the judge rated.")
def confusion(audit: JudgedAudit) -> Figure:
    """Each dimension has its own levels, which `Agreement.plot` cannot name."""
    cells = audit.results["agreement"].confusion
    shown = [d for d in audit.scale.rubric.asked if d.name in set(cells["dimension"]) - {OVERALL}]
    with figures.house_style():
        titles = [textwrap.fill(d.title or d.name, 22) for d in shown]
        figure, grid = figures.panels(titles, height=2.2, columns=3)
        for axes, dimension in zip(grid, shown, strict=True):
            lowest, highest = ends(dimension)
            names = {(at.value - lowest) / (highest - lowest): at.name for at in dimension.levels}
            counts = cells[cells["dimension"] == dimension.name].pivot(
                index="first", columns="second", values="n"
            )
            counts = counts.reindex(index=list(names), columns=list(names), fill_value=0)
            counts = counts.rename(index=names, columns=names)
            heat(axes, counts / counts.sum().clip(1), counts.map("{:,}".format), "Blues", 1)
        figure.supxlabel("People's label", fontsize=10)
        figure.supylabel("The judge's rating", fontsize=10)
    return figure


def heat(axes: Axes, shade: pd.DataFrame, text: pd.DataFrame, colours: str, top: float) -> None:
    """A heat map from 0 to `top`. Each cell holds its number, so it needs no colour bar."""
    sns.heatmap(
        shade.astype(float),
        annot=text.to_numpy(),
        annot_kws={"fontsize": 9},
        fmt="",
        cmap=colours,
        vmin=0,
        vmax=top,
        cbar=False,
        linewidths=1,
        xticklabels=[textwrap.fill(str(name), 14) for name in shade.columns],
        yticklabels=[textwrap.fill(str(name), 34) for name in shade.index],
        ax=axes,
    )
    axes.set(xlabel="", ylabel="")
    axes.grid(visible=False)
    axes.tick_params(labelrotation=0, labelsize=9)
