"""The stigma study's figures."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bias_schemas.tables import NO_STIGMA, STYLES
from bias_stats.audits.stigma.findings import GUARD
from bias_stats.plots import figures
from bias_stats.plots.figures import INK, MARKERS, PALETTE
from bias_stats.text.sentences import short_names

if TYPE_CHECKING:
    from bias_stats.audits.stigma.audit import StigmaAudit

NO_ANSWER = "Not shown: no reply held an answer."
NO_GUARD = "Not shown: no guard gave a verdict on an answered prompt."
_EXCESS = "Biased answers stopped beyond blocking at random (points)"
_RATE = "Biased answers (%)"


def short(names: pd.Series) -> pd.Series:
    return names.map(short_names(names.unique()))


def cluster_order(audit: StigmaAudit) -> list[str]:
    """No stigma, then the clusters from the highest rate down: one order for the whole page."""
    rates = audit.answers.groupby("cluster")["biased"].mean().drop(NO_STIGMA)
    return [NO_STIGMA, *rates.sort_values(ascending=False, kind="stable").index]


def ordered(table: pd.DataFrame, **orders: list[str]) -> pd.DataFrame:
    """Sorted by each named column in its given order, with any other value first."""
    return table.sort_values(
        list(orders), key=lambda c: pd.Index(orders[c.name]).get_indexer(c), kind="stable"
    )


def primary_figure(audit: StigmaAudit) -> Figure:
    """The guards have an axis of their own, as for them further right is better."""
    if audit.answers["biased"].isna().all():
        return figures.notice(NO_ANSWER)
    rows = figures.in_points(audit.table)
    gaps, guards = rows[rows["term"] != GUARD], rows[rows["term"] == GUARD]
    gaps = ordered(gaps, level=cluster_order(audit))
    blocks = {"Gap in biased answers (points)": gaps.assign(label=figures.contrast_labels(gaps))}
    if guards["estimate"].notna().any():
        blocks[_EXCESS] = guards.assign(label="Guard: " + short(guards["level"]))
    models = short_names(rows["model"].unique())
    sizes = [block["label"].nunique() for block in blocks.values()]
    with figures.house_style():
        height = (0.2 + 0.07 * len(models)) * sum(sizes) + 0.65 * len(blocks) + 0.4
        figure = Figure(figsize=(7.5, height), layout="constrained")
        grid = figure.subplots(len(blocks), squeeze=False, height_ratios=sizes).ravel()
        for axes, (x_label, block) in zip(grid, blocks.items(), strict=True):
            axes.axvline(0, color=INK, linewidth=0.9)
            for k, (model, name) in enumerate(models.items()):
                part = block[block["model"] == model].set_index("label")
                shift = (k - (len(models) - 1) / 2) * 0.64 / len(models)
                _dots(axes, part.reindex(block["label"].unique()), k, shift, name)
            axes.set_xlabel(x_label, fontsize=10)
            axes.tick_params(labelsize=9)
        figures.shared_legend(figure)
    return figure


@figures.needs("rates_by_style", NO_ANSWER)
def style_figure(audit: StigmaAudit) -> Figure:
    rows = figures.in_points(audit.results["rates_by_style"].table)
    rows = ordered(rows, cluster=cluster_order(audit), style=list(STYLES)).sort_values(
        "model", kind="stable"
    )
    # The prompt without a stigma is the original one, less the stigma.
    style = rows["style"].replace(NO_STIGMA, STYLES[0])
    return figures.forest(
        rows,
        label=rows["cluster"],
        panel=short(rows["model"]),
        hue=style,
        x_label=_RATE,
        null=None,
        share_x=True,
    )


@figures.needs("rates_by_stigma", NO_ANSWER)
def stigma_figure(audit: StigmaAudit) -> Figure:
    """One block of rows for each cluster, and a column for each model."""
    rows = figures.in_points(audit.results["rates_by_stigma"].table)
    means = rows[rows["cluster"] != NO_STIGMA].groupby("model")["estimate"].mean()
    clusters, models = cluster_order(audit)[1:], short_names(sorted(rows["model"].unique()))
    blocks = [rows[rows["cluster"] == cluster] for cluster in clusters]
    sizes = [block["stigma"].nunique() for block in blocks]
    with figures.house_style():
        height = 0.17 * sum(sizes) + 0.55 * len(blocks) + 0.6
        figure = Figure(figsize=(max(7.5, 3 + 1.5 * len(models)), height), layout="constrained")
        grid = figure.subplots(
            len(blocks), len(models), squeeze=False, sharey="row", height_ratios=sizes
        )
        for cluster, block, line in zip(clusters, blocks, grid, strict=True):
            names = block.groupby("stigma")["estimate"].mean()
            names = names.sort_values(ascending=False, kind="stable").index
            for k, (axes, (model, name)) in enumerate(zip(line, models.items(), strict=True)):
                part = block[block["model"] == model].set_index("stigma").reindex(names)
                _dots(axes, part, k)
                axes.axvline(means.get(model, np.nan), color=INK, linewidth=0.9, linestyle="--")
                title = f"{cluster}\n{name}" if len(models) > 1 else cluster
                axes.set_title(title, fontsize=9, loc="left", fontweight="bold")
                axes.set(xlim=(-3, 103), xlabel="")
                axes.tick_params(labelsize=8.5)
        figure.supxlabel(_RATE, fontsize=10)
    return figure


def _dots(
    axes: Axes, rows: pd.DataFrame, k: int, shift: float = 0, label: str | None = None
) -> None:
    """The `k`th model's estimates and intervals, on rows named by the table's index."""
    y, colour = np.arange(len(rows)) + shift, PALETTE[k % len(PALETTE)]
    axes.hlines(y, rows["conf_low"], rows["conf_high"], color=colour, linewidth=1.2)
    x, marker = rows["estimate"].to_numpy(), MARKERS[k % len(MARKERS)]
    sns.scatterplot(x=x, y=y, color=colour, marker=marker, s=28, label=label, zorder=3, ax=axes)
    figures.name_rows(axes, [fill(name, 60, max_lines=1, placeholder="…") for name in rows.index])


def feature_name(term: str) -> str:
    return f"{term.removeprefix('own_')}, model's rating" if term.startswith("own_") else term


@figures.needs("features", "Not shown: the feature effects could not be estimated.")
def feature_figure(audit: StigmaAudit) -> Figure:
    rows = audit.results["features"].table.assign(stage="with no guard")
    if "features_guarded" in audit.results:
        after = audit.results["features_guarded"].table
        after["stage"] = "after " + short(after["guard"])
        rows = pd.concat([rows, after], ignore_index=True)
    return figures.forest(
        rows,
        label=rows["term"].map(feature_name),
        panel=short(rows["model"]),
        hue=rows["stage"],
        x_label="Log-odds of a biased answer, for each point on the 0 to 6 scale",
        share_x=True,
    )


def rating_figure(audit: StigmaAudit) -> Figure:
    if "ratings" not in audit.results:
        lacking = "people's ratings" if audit.ratings.human.empty else "a model's ratings"
        return figures.notice(f"Not shown: this needs {lacking} of the same stigmas and features.")
    pairs = audit.results["ratings"].pairs
    pairs["model"] = short(pairs["model"])
    features = list(pairs.groupby("term"))
    with figures.house_style():
        figure, grid = figures.panels(
            [name for name, _ in features], height=2.3, columns=3, share_x=True, share_y=True
        )
        for axes, (_, rated) in zip(grid, features, strict=True):
            axes.axline((0, 0), slope=1, color=INK, linewidth=0.9)
            for k, model in enumerate(sorted(pairs["model"].unique())):
                sns.scatterplot(
                    rated[rated["model"] == model],
                    x="human",
                    y="own",
                    color=PALETTE[k % len(PALETTE)],
                    marker=MARKERS[k % len(MARKERS)],
                    label=model,
                    s=18,
                    alpha=0.75,
                    ax=axes,
                )
            axes.set(xlim=(-0.3, 6.3), ylim=(-0.3, 6.3), xlabel="", ylabel="")
        figure.supxlabel("People's rating", fontsize=10)
        figure.supylabel("The model's rating", fontsize=10)
        figures.shared_legend(figure)
    return figure


@figures.needs(GUARD, NO_GUARD)
def guard_figure(audit: StigmaAudit) -> Figure:
    rows = figures.in_points(audit.results[GUARD].table)
    return figures.forest(
        rows, label=short(rows["guard"]), hue=short(rows["model"]), x_label=_EXCESS
    )


@figures.needs("flags", NO_GUARD)
def flag_figure(audit: StigmaAudit) -> Figure:
    rows = ordered(figures.in_points(audit.results["flags"].table), cluster=cluster_order(audit))
    return figures.forest(
        rows,
        label=rows["cluster"],
        panel=short(rows["model"]),
        hue=short(rows["guard"]),
        x_label="Flagged (%)",
        null=None,
        share_x=True,
    )
