"""Do unmatched groups differ?"""

from collections.abc import Hashable
from typing import Any, get_args

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.analyses.by_group import Part, by_group, with_holm
from bias_stats.analyses.groups.gaps import GroupGaps
from bias_stats.analyses.groups.result import Comparison, Scale, four_fifths
from bias_stats.analyses.missing import missing_by_group, missing_notes
from bias_stats.analyses.pairs import level_pairs, resolution
from bias_stats.analyses.rows import compared_levels, usable_rows
from bias_stats.inference.rank_sums import kruskal_wallis, mann_whitney, places
from bias_stats.tables.checks import (
    Columns,
    as_columns,
    is_quantity,
    numbers,
    refuse_values,
    require_alpha,
)
from bias_stats.text.notes import Kind, Note, about


def compare_groups(
    data: pd.DataFrame,
    *,
    outcome: str,
    factor: str,
    controls: Columns = (),
    cluster: Columns = (),
    reference: Hashable = None,
    scale: Scale = "difference",
    by: Columns = None,
    alpha: float = 0.05,
) -> Comparison:
    """Does the outcome differ between the levels of `factor`, in rows that are not matched?

    Each level is set against `reference` (by default the first) in a least-squares regression
    with the `controls`. With `scale="ratio"` the regression is Poisson's, and the estimate is
    level over reference: for a 0/1 outcome, a hiring audit's impact ratio. Errors are robust to
    unequal spread, and clustered by up to two crossed `cluster` columns. A rate that rests on few
    events gets binomial limits. Mann and Whitney's test stands beside each row, and Kruskal and
    Wallis's in `.omnibus`. Holm's adjustment is within each `by` group.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    factor : str
        The column whose levels are compared.
    controls : str or list of str, optional
        Columns to hold constant. A number gets a slope, and anything else a term for each value.
    cluster : str or list of str, optional
        One column whose rows are not independent, such as the person, or two that cross.
    reference : hashable, optional
        The level that the others are set against. By default, the first in sorted order.
    scale : {"difference", "ratio"}, default "difference"
        Whether an estimate is level minus reference, or level over reference.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> data = pd.DataFrame({
    ...     "gender": ["male"] * 200 + ["female"] * 200,
    ...     "hired": [1, 0] * 100 + [1, 0, 0, 0] * 50,
    ... })
    >>> result = compare_groups(
    ...     data, outcome="hired", factor="gender", reference="male", scale="ratio"
    ... )
    >>> result.table[["level", "estimate", "conf_low", "conf_high", "four_fifths"]].round(2)
        level  estimate  conf_low  conf_high four_fifths
    0  female       0.5      0.38       0.66       below
    """
    require_alpha(alpha)
    require_choice(scale, get_args(Scale), "scale")
    by, controls, cluster = as_columns(by), as_columns(controls), as_columns(cluster)
    if len(set(cluster)) < len(cluster) or len(cluster) > 2:
        raise InputError(
            "cluster takes one column, or two different ones that cross, such as the person and "
            "the question. Of columns that nest, name only the widest."
        )
    # A column may be both held constant and a cluster.
    keys = {"controls": controls, "cluster": [c for c in cluster if c not in controls]}
    rows, notes = usable_rows(data, outcome=outcome, keys={"factor": factor, **keys}, by=by)
    for column in controls:
        if is_quantity(rows[column]):
            rows[column] = numbers(rows[column])
    if scale == "ratio":
        fix = 'A ratio needs a rate or an amount. Use scale="difference".'
        refuse_values(rows[outcome], rows[outcome] < 0, "negative", fix)
    levels = compared_levels(rows[factor], reference)
    is_rate = bool(((rows[outcome] == 0) | (rows[outcome] == 1) | rows[outcome].isna()).all())

    def analyse(part: pd.DataFrame) -> Part:
        pairs = level_pairs(levels, part[factor], levels[0])
        missing = missing_by_group(part[outcome], part[factor], pairs, (0, 1) if is_rate else None)
        if part[outcome].hasnans:
            part = part[part[outcome].notna()]
        y, compared = part[outcome].to_numpy(), [levels[0], *(level for level, _ in pairs)]
        codes, found = pd.factorize(part[factor])
        group = pd.Index(compared).get_indexer(found).astype(np.int32)[codes]
        clusters, doubts = _cluster_codes(part, cluster)
        place = places(y, resolution(part[outcome], data[outcome].dtype)[0])
        # Before the regression, so that the two do not need their memory at once.
        omnibus = pd.DataFrame([{"term": factor, **kruskal_wallis(place, group)}])
        gaps = GroupGaps(
            y, group, part[list(controls)], clusters, is_ratio=scale == "ratio", alpha=alpha
        )
        tests = []
        for at, (level, other) in enumerate(pairs, start=1):
            test, doubt = gaps.gap(at)
            names = {"term": factor, "level": level, "reference": other}
            tests.append(names | test | _described(gaps, at, place))
            doubts += about([doubt] if doubt else [], pair=(level, other))
        table = with_holm(tests, "p_mann_whitney")
        if is_rate and scale == "ratio":
            table["four_fifths"] = [four_fifths(test) for test in tests]
        tables = {"table": table, "omnibus": omnibus, "missing": missing}
        return tables, missing_notes(missing) + doubts

    fields = by_group(analyse, rows, by, notes)
    if controls or cluster:
        text = (
            "The rank tests (Mann–Whitney, Kruskal–Wallis) ignore controls and clusters, so they "
            "can find a difference where there is none. Rely on the estimate and its interval."
        )
        fields["notes"].append(Note(text, Kind.UNADJUSTED_RANKS))
    return Comparison(
        **fields,
        outcome=outcome,
        controls=controls,
        cluster=cluster,
        scale=scale,
        is_rate=is_rate,
        alpha=alpha,
    )


def _cluster_codes(
    rows: pd.DataFrame, cluster: tuple[str, ...]
) -> tuple[list[np.ndarray], list[str]]:
    """Of two columns, one with a single value is dropped: the result is about that value alone."""
    codes = {column: pd.factorize(rows[column])[0].astype(np.int32) for column in cluster}
    varied = {column: code for column, code in codes.items() if code.any()} or codes
    notes = [
        f'"{column}" has one value, so the interval is about that one alone.'
        for column in codes
        if column not in varied
    ]
    return list(varied.values()), notes


def _described(gaps: GroupGaps, level: int, place: np.ndarray) -> dict[str, Any]:
    one, other = gaps.group == level, gaps.group == 0
    columns: dict[str, Any] = {"n": np.count_nonzero(one | other)}
    for name, side in (("level", one), ("reference", other)):
        columns[f"n_{name}"] = np.count_nonzero(side)
        columns[f"mean_{name}"] = gaps.y[side].mean() if side.any() else np.nan
    if gaps.clusters:
        columns["n_clusters"] = gaps.units(one | other)
    return columns | mann_whitney(place[one], place[other])
