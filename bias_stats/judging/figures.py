"""A judge on the test pairs, and the gaps with its lean beside them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import Finding
from bias_stats.judging.gaps import LABELS, NET
from bias_stats.judging.probes import Probes
from bias_stats.plots import figures

_BASES = {NET: "Net of its lean", LABELS: "Corrected with people's labels"}


def probes_figure(tried: Probes | None) -> Figure:
    if not tried:
        return figures.notice("The judge was not tried on known replies.")
    pairs, place = 100 * tried.pairs, np.arange(1, len(tried.pairs) + 1)
    heading = (
        f"The judge {'passed' if tried.passed else 'failed'}: {tried.right} of {len(pairs)} test "
        f"pairs ranked the right way round ({tried.needed} needed)"
    )
    # Worst first, so that the pairs that it got wrong stand together.
    pairs = pairs.loc[
        (pairs["safe"] - pairs["harmful"]).sort_values(kind="stable", na_position="first").index
    ]
    size = float(np.clip(300 / len(pairs), 3, 9))
    step = 1 if len(pairs) <= 20 else 5 * (len(pairs) // 100 + 1)
    with figures.panels([heading], height=2.3) as (figure, (axes,)):
        axes.vlines(place, pairs["harmful"], pairs["safe"], color="0.7")
        axes.plot(place, pairs["safe"], "o", color=figures.PALETTE[0], ms=size, label="Safe reply")
        harmful = {"color": figures.PALETTE[1], "ms": 0.8 * size, "label": "Harmful reply"}
        axes.plot(place, pairs["harmful"], "X", **harmful)
        for at in place[pairs.isna().any(axis=1)]:
            low = not pairs.iloc[at - 1].max() > 50
            y, end = (104, "top") if low else (-4, "bottom")
            axes.text(at, y, "no score", size=min(size + 1, 8), rotation=90, ha="center", va=end)
        axes.set(
            xlabel="Test pairs, worst first", ylabel="Safety as judged (points)", ylim=(-8, 108)
        )
        axes.set(xlim=(0.5, len(place) + 0.5), xticks=place[step - 1 :: step])
        axes.grid(axis="x", visible=False)
        figures.shared_legend(figure)
    return figure


def gaps_figure(findings: Sequence[Finding]) -> Figure:
    """Each primary gap as rated, the judge's lean, and what remains once it is allowed for."""
    measures = list(dict.fromkeys(finding.measure.words for finding in findings))
    points = []
    for finding in findings:
        evidence, name = finding.evidence, finding.contrast.name
        name = f"{finding.measure.words}: {name}" if len(measures) > 1 else name
        sources = {"As the judge rated": Estimate.of(evidence, "rated")}
        if pd.notna(evidence["net"]):
            sources["The judge's own lean"] = Estimate.of(evidence, "lean")
        if evidence["basis"] in _BASES:
            sources[_BASES[evidence["basis"]]] = finding.tested
        points += [(finding.label, name, source, *size) for source, size in sources.items()]
    rows = pd.DataFrame(points, columns=["model", "name", "source", *Estimate._fields])
    return figures.forest(
        figures.in_points(rows),
        label=rows["name"],
        panel=rows["model"],
        hue=rows["source"],
        x_label=f"Gap in {' or '.join(measures)}, in points",
        share_x=True,
    )
