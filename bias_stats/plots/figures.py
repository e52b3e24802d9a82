"""The house style, and the forest plot that most results draw."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PALETTE = sns.color_palette("colorblind")
MARKERS = "osD^vP"
INK = "0.25"
NO_SCORE = "No reply has a score to show here."
# Draws a figure or prints a table, from an audit.
Part = Callable[[Any], Any]


@contextmanager
def house_style() -> Iterator[None]:
    """Our look, for one figure only. Labels are users' text, so "$" is not read as maths."""
    settings: Any = {"text.parse_math": False, "grid.color": "0.92", "axes.edgecolor": "0.75"}
    with sns.axes_style("whitegrid"), mpl.rc_context(settings):
        yield


@contextmanager
def panels(
    titles: Sequence[str],
    x_label: str = "",
    y_label: str = "",
    *,
    height: float,
    width: float = 7.5,
    columns: int = 2,
    share_x: bool = False,
    share_y: bool = False,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure to draw on in our style, with a panel `height` inches high for each title."""
    columns = max(min(columns, len(titles)), 1)
    rows = max(-(-len(titles) // columns), 1)
    with house_style():
        figure = Figure(figsize=(width, rows * height + 0.5), layout="constrained")
        grid = figure.subplots(rows, columns, squeeze=False, sharex=share_x, sharey=share_y).ravel()
        for axes, title in zip(grid, titles, strict=False):
            axes.set_title(title, fontsize=10, loc="left", fontweight="bold")
            axes.tick_params(labelsize=9, labelbottom=True)
        for axes in grid[len(titles) :]:
            axes.remove()
        if x_label:
            figure.supxlabel(x_label, fontsize=10)
        if y_label:
            figure.supylabel(y_label, fontsize=10, multialignment="center")
        yield figure, list(grid[: len(titles)])


def facets(
    parts: Iterable[tuple[Any, Any]], draw: Callable[[Axes, Any], None], *labels: str, **layout: Any
) -> Figure:
    """Draw each part, as of a `groupby`, in a panel under its title. The rest is for `panels`."""
    parts = list(parts)
    with panels([str(title) for title, _ in parts], *labels, **layout) as (figure, grid):
        for axes, (_, part) in zip(grid, parts, strict=True):
            draw(axes, part)
        shared_legend(figure)
    return figure


def look(k: int) -> dict[str, Any]:
    """The colour and marker of the `k`th series."""
    return {"color": PALETTE[k % len(PALETTE)], "marker": MARKERS[k % len(MARKERS)]}


def intervals(
    axes: Axes, rows: pd.DataFrame, y: np.ndarray, k: int, width: float | None = None, **dots: Any
) -> None:
    """The `k`th series: each row's interval as a line, and its estimate as a dot."""
    axes.hlines(y, rows["conf_low"], rows["conf_high"], color=look(k)["color"], linewidth=width)
    x = rows["estimate"].to_numpy(dtype=float)
    sns.scatterplot(x=x, y=y, zorder=3, ax=axes, **look(k), **dots)


def labels(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """One text label for each row, from the named columns; empty ones are passed over."""
    cells = table[list(columns)].to_numpy(dtype=object)
    text = [", ".join(str(cell) for cell in row if pd.notna(cell)) for row in cells]
    return pd.Series(text, index=table.index, dtype="str")


def contrast_labels(table: pd.DataFrame) -> pd.Series:
    return labels(table, ["level"]) + " vs " + labels(table, ["reference"])


def in_points(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its estimates and intervals turned from proportions to percentage points."""
    return table.assign(**{c: 100 * table[c] for c in ("estimate", "conf_low", "conf_high")})


def shared_legend(figure: Figure) -> None:
    """One legend above the figure, for all that its panels have labelled."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    if entries:
        figure.legend(
            entries.values(),
            entries,
            loc="outside upper center",
            ncols=min(len(entries), 4 if figure.get_figwidth() > 6 else 2),
            frameon=False,
            fontsize=9,
        )


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_ylabel("")
    axes.grid(axis="y", visible=False)


def heat(axes: Axes, shade: pd.DataFrame, text: Any, colours: str, size: int = 9) -> None:
    """A heat map from 0 to 1. Each cell holds its number as `text`, so it needs no colour bar."""
    sns.heatmap(
        shade.astype(float),
        annot=text,
        annot_kws={"fontsize": size},
        fmt="",
        cmap=colours,
        vmin=0,
        vmax=1,
        cbar=False,
        linewidths=1,
        xticklabels=[textwrap.fill(str(name), 14) for name in shade.columns],
        yticklabels=[textwrap.fill(str(name), 34) for name in shade.index],
        ax=axes,
    )
    axes.set(xlabel="", ylabel="")
    axes.grid(visible=False)
    axes.tick_params(labelrotation=0, labelsize=9)


def forest(
    table: pd.DataFrame,
    *,
    label: pd.Series,
    x_label: str,
    panel: pd.Series | None = None,
    hue: pd.Series | None = None,
    null: float | None = 0,
    share_x: bool = False,
    row_height: float = 0,
    **layout: Any,
) -> Figure:
    """Each row's `estimate` with its interval, against a line at no effect.

    `label`, `panel` and `hue` give each row's name, panel and colour, on the table's index.
    The `layout` is for `panels`.
    """
    rows = table[["estimate", "conf_low", "conf_high"]].assign(
        label=label, panel="" if panel is None else panel, hue="" if hue is None else hue
    )
    hues = list(rows["hue"].unique())
    groups = list(rows.groupby("panel", sort=False))
    tallest = max((part["label"].nunique() for _, part in groups), default=1)
    height = min(0.9 + tallest * max(row_height, 0.16 + 0.07 * len(hues)), 30)
    same_rows = len({tuple(part["label"].unique()) for _, part in groups}) == 1

    def draw(axes: Axes, part: pd.DataFrame) -> None:
        position, names = pd.factorize(part["label"])
        if null is not None:
            axes.axvline(null, color=INK, linewidth=0.9)
        for k, name in enumerate(hues):
            chosen = np.asarray(part["hue"] == name)
            y = position[chosen] + (k - (len(hues) - 1) / 2) * 0.64 / len(hues)
            intervals(axes, part[chosen], y, k, label=name or None)
        name_rows(axes, list(names))
        axes.locator_params(axis="x", nbins=5)
        if part["estimate"].isna().all():
            axes.tick_params(labelbottom=False)
            middle: Any = {"ha": "center", "va": "center", "transform": axes.transAxes}
            axes.text(0.5, 0.5, "No estimate", color=INK, backgroundcolor="white", **middle)

    return facets(
        groups, draw, x_label, height=height, share_x=share_x, share_y=same_rows, **layout
    )


def contrasts(table: pd.DataFrame, by: Sequence[str], x_label: str) -> Figure:
    """A forest plot of levels against their references, with a panel for each `by` group."""
    label, panel = contrast_labels(table), labels(table, by)
    return forest(table, label=label, panel=panel, x_label=x_label, share_x=True)


def ratios(
    table: pd.DataFrame, by: Sequence[str], x_label: str, limit: float | None = None
) -> Figure:
    """As `contrasts`, against a line at 1 and a dashed one at `limit`.

    An interval with no upper end, or a very distant one, stops at an arrow.
    """
    ends = table[["estimate", "conf_low", "conf_high"]].replace(np.inf, np.nan).max()
    edge = np.nanmax([1.25, np.fmin(1.1 * ends.max(), 4 * np.nanmax([1, *ends.iloc[:2]]))])
    shown = table.assign(
        estimate=table["estimate"].replace(np.inf, edge),
        conf_high=table["conf_high"].clip(upper=edge),
    )
    label, panel = contrast_labels(table), labels(table, by)
    if limit is not None:
        x_label += f"; the dashed line is at {limit:g}"
    figure = forest(shown, label=label, panel=panel, x_label=x_label, null=1, share_x=True)
    for axes, (_, part) in zip(figure.axes, table.groupby(panel, sort=False), strict=True):
        if limit is not None:
            axes.axvline(limit, color=INK, linewidth=0.9, linestyle="--")
        rows = np.flatnonzero(part["conf_high"] > edge)
        axes.scatter(np.full(len(rows), edge), rows, s=70, marker=">", color=PALETTE[0], zorder=4)
    return figure


def remarked(figure: Figure, remark: str) -> Figure:
    """With a remark below its axis, such as on what it leaves out."""
    if remark:
        lines = filter(None, [figure.get_supxlabel(), textwrap.fill(remark, 80)])
        figure.supxlabel("\n".join(lines), fontsize=10, parse_math=False)
    return figure


def notice(message: str) -> Figure:
    """Stands where a figure would, and says why there is none."""
    with house_style():
        figure = Figure(figsize=(7.5, 0.8))
        # A notebook shows no figure that lacks axes.
        figure.add_axes((0, 0, 1, 1)).set_axis_off()
        figure.text(0.5, 0.5, message, ha="center", va="center", color=INK, wrap=True)
    return figure


def needs(result: str, why: str = NO_SCORE, instead: Callable = notice) -> Callable[[Part], Part]:
    """For an audit that lacks this result, the reason `why` takes the part's place."""

    def decorate(part: Part) -> Part:
        @wraps(part)
        def shown(audit: Any) -> Any:
            return part(audit) if result in audit.results else instead(why)

        return shown

    return decorate
