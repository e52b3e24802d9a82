"""Findings as a forest plot."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.findings.estimate import SUFFIXES
from bias_stats.findings.finding import Finding
from bias_stats.plots import figures
from bias_stats.plots.grouped import grouped_forest
from bias_stats.text.sentences import upper_first


def findings_figure(
    findings: Sequence[Finding], models: Mapping[str, str] | None = None, *, plain: bool = False
) -> Figure:
    """The first measure's findings that have a verdict, in the units of their test or in plain.

    Given the `models`' names, each has a colour. Otherwise each of the findings' labels has.
    """
    shown = [finding for finding in findings if not finding.why_not]
    if not shown:
        return figures.notice("No comparison allows a verdict, so none is drawn.")
    first = shown[0]
    shown = [finding for finding in shown if finding.measure.name == first.measure.name]
    rows = pd.DataFrame([finding.plain if plain else finding.tested for finding in shown])
    unit = rows["unit"][0]
    x_label = f"Gap in {first.measure.words}"
    if first.kind == "rate":
        x_label = f"{upper_first(first.measure.words)} (%)"
    elif unit in SUFFIXES:
        x_label += f" ({SUFFIXES[unit].strip()})"
    groups = [models[f.keys["model"]] if models else f.label for f in shown]
    labels = [f.name if models else f.contrast.name for f in shown]
    return grouped_forest(
        figures.in_points(rows) if unit == "proportion" else rows,
        group=pd.Series(groups),
        label=pd.Series(labels),
        x_label=x_label,
    )
