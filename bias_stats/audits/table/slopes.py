"""A table's numeric factors. The design is read from their bands, and the test is of a slope."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bias_stats.analyses.factors import PER_UNIT, references_of
from bias_stats.audits.table.columns import Reading
from bias_stats.audits.table.layout import Layout
from bias_stats.audits.table.leads import searched
from bias_stats.findings.design import Contrast
from bias_stats.findings.finding import OF_TEST, Finding
from bias_stats.inference.cells import means_of
from bias_stats.text.sentences import rounded
from bias_stats.text.wording import Row


def with_amounts(reading: Reading, data: pd.DataFrame) -> Reading:
    """With the numbers in place of their bands. `roles.factor` is then those that have levels."""
    rows, roles = reading.rows, reading.roles
    if not roles.slope:
        return reading
    amounts = {name: data[name].iloc[rows.index].to_numpy(dtype=float) for name in roles.slope}
    references = references_of(roles.factor, roles.reference)
    references = {name: level for name, level in references.items() if name not in amounts}
    roles = replace(roles, factor=tuple(references), reference=references)
    return reading._replace(rows=rows.assign(**amounts), roles=roles)


def per_unit(name: str) -> Contrast:
    sides = f"at higher {name}", f"at lower {name}"
    return Contrast(name, PER_UNIT, None, f"{PER_UNIT} of {name}", *sides)


def bend(slope: Finding, test: Row) -> Finding:
    """A slope of zero can hide a gap between the middle of the values and their two ends."""
    name, low, high = slope.contrast.term, test["from_value"], test["to_value"]
    middle, ends = rounded((low + high) / 2), f"{rounded(low)} and {rounded(high)}"
    sides = f"at {name} {middle}", f"on average at {ends}"
    return replace(
        slope,
        kind="gap",
        contrast=Contrast(name, middle, ends, f"{name} {middle} vs {ends}", *sides),
        evidence={key: test[key] for key in ("estimate", "conf_low", "conf_high", *OF_TEST)},
        missing=slope.missing._replace(bound_low=np.nan, bound_high=np.nan),
        objections=tuple(each for each in slope.objections if each.against is None),
    )


def variations(
    slope: Finding, rows: pd.DataFrame, reading: Reading, layout: Layout, alpha: float
) -> Iterator[Finding]:
    """Opposite slopes can cancel too. They are searched as gaps between the values' two halves."""
    name, outcome, size = slope.contrast.term, slope.measure.name, slope.tested.estimate
    x = rows[name].to_numpy()
    half = (x > np.median(x)).astype(int)
    means = means_of(half, x)
    # Within a half, the slope is no noise.
    y = rows[outcome] - size * (x - means[half])
    sides = f"higher {name}", f"lower {name}"
    rows = rows.assign(**{name: pd.Categorical.from_codes(half, sides[::-1]), outcome: y})
    gap = replace(slope, kind="gap", contrast=Contrast.between(name, *sides))
    gap = gap.with_evidence(estimate=size * (means[-1] - means[0]))
    roles = replace(reading.roles, factor=(name, *reading.roles.factor))
    leads = searched([gap], rows, reading._replace(roles=roles), layout, alpha)
    return (lead for lead in leads if lead.kind == "variation")
