"""The release review's figures: each limit against its intervals, and the changes."""

from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bias_stats.plots import figures
from bias_stats.release.decision import BETTER, FAIL, NO_CHANGE, PASS, REVERSED, UNDETERMINED, WORSE
from bias_stats.release.measures import DOLLARS, MEASURES

_GOOD, _BAD, _OPEN = (figures.PALETTE[2], "o"), (figures.PALETTE[3], "X"), ("0.4", "s")
_LOOKS = {
    PASS: _GOOD,
    BETTER: _GOOD,
    FAIL: _BAD,
    WORSE: _BAD,
    UNDETERMINED: _OPEN,
    NO_CHANGE: _OPEN,
    REVERSED: _OPEN,
}


def limits_figure(checks: pd.DataFrame) -> Figure:
    shown = checks.dropna(subset="at_worst")
    if shown.empty:
        return figures.notice("No limit has an estimate to show.")
    parts = [rows for _, rows in shown.groupby("number")]
    with figures.house_style():
        figure, grid = _stack([len(rows) for rows in parts])
        for axes, rows in zip(grid, parts, strict=True):
            _limit(axes, rows)
        figures.shared_legend(figure)
    return figure


def changes_figure(changes: pd.DataFrame) -> Figure:
    shown = changes.dropna(subset="estimate")
    if shown.empty:
        return figures.notice("No comparison has an estimate to show.")
    parts = list(shown.groupby(["study", shown["unit"] == DOLLARS], sort=False))
    with figures.house_style():
        figure, grid = _stack([len(rows) for _, rows in parts])
        for axes, ((study, in_dollars), rows) in zip(grid, parts, strict=True):
            axes.axvline(0, color=figures.INK, linewidth=0.9)
            _intervals(axes, rows, rows["what"], 1 if in_dollars else 100)
            _titles(axes, study, f"Change ({'dollars' if in_dollars else 'points'})")
        figures.shared_legend(figure)
    return figure


def _stack(sizes: list[int]) -> tuple[Figure, list[Axes]]:
    heights = [0.25 + 0.22 * size for size in sizes]
    figure = Figure(figsize=(7.5, sum(heights) + 0.75 * len(sizes) + 0.3), layout="constrained")
    return figure, list(figure.subplots(len(sizes), squeeze=False, height_ratios=heights).ravel())


def _limit(axes: Axes, rows: pd.DataFrame) -> None:
    first, measure = rows.iloc[0], MEASURES[rows["measure"].iloc[0]]
    scale = 1 if first["unit"] == DOLLARS else 100
    limit, worst = scale * first["threshold"], scale * rows["at_worst"].to_numpy()
    either_way = measure.kind == "gap" and not measure.only_losses
    allowed = (limit, 100) if measure.takes_over else (-limit if either_way else 0, limit)
    axes.axvspan(*allowed, color=figures.PALETTE[2], alpha=0.12, label="within the limit")
    for edge in (limit, -limit) if either_way else (limit,):
        axes.axvline(edge, color=figures.INK, linewidth=0.9, linestyle="--")
    ends = scale * rows[["conf_low", "conf_high"]].to_numpy()
    start = ends[:, 1] if measure.takes_over else ends[:, 0]
    if either_way:
        # Drawn on the side that the estimate leans to.
        below = rows["estimate"].to_numpy() < 0
        start, worst = np.where(below, ends[:, 1], start), np.where(below, -worst, worst)
    axes.hlines(range(len(rows)), start, worst, color="0.55", linestyle=":", label="at worst")
    _intervals(axes, rows, rows["contrast"].mask(rows["contrast"] == "", rows["study"]), scale)
    _titles(axes, first["limit"], {"%": "Per cent"}.get(first["unit"], first["unit"].capitalize()))


def _intervals(axes: Axes, rows: pd.DataFrame, names: pd.Series, scale: float) -> None:
    for y, row in enumerate(rows.itertuples()):
        colour, marker = _LOOKS[row.verdict]
        axes.hlines(y, scale * row.conf_low, scale * row.conf_high, color=colour, linewidth=2)
        axes.plot(scale * row.estimate, y, marker, color=colour, label=row.verdict)
    figures.name_rows(axes, [shorten(name, 70, placeholder="…") for name in names])


def _titles(axes: Axes, title: str, x_label: str) -> None:
    axes.set_title(shorten(title, 60, placeholder="…"), fontsize=10, loc="left", fontweight="bold")
    axes.set_xlabel(x_label, fontsize=9)
    axes.tick_params(labelsize=9)
