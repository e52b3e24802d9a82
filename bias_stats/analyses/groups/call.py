"""Do unmatched groups differ?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.analyses.factors import Factors, References, factor_columns, split_factors
from bias_stats.analyses.gaps import Scores, gap_fields, is_yes_or_no
from bias_stats.analyses.groups.best import AgainstBest
from bias_stats.analyses.groups.gaps import GroupGaps
from bias_stats.analyses.groups.result import Better, Comparison, Scale
from bias_stats.analyses.groups.slopes import with_slopes
from bias_stats.analyses.rows import usable_rows
from bias_stats.tables.checks import (
    Columns,
    as_columns,
    is_quantity,
    numbers,
    refuse_values,
    require_alpha,
)
from bias_stats.text.notes import Kind, Note

Against = Literal["reference", "best"]


def compare_groups(
    data: pd.DataFrame,
    *,
    outcome: str,
    factor: Columns,
    controls: Columns = (),
    cluster: Columns = (),
    reference: References = None,
    slope: Columns = None,
    scale: Scale = "difference",
    better: Better | None = None,
    against: Against | None = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> Comparison:
    """Does the outcome differ between the levels of `factor`, in rows that are not matched?

    Each level is set against `reference` (by default the first) in a least-squares regression
    with the `controls`. With `scale="ratio"` the regression is Poisson's, and the estimate is
    level over reference: for a 0/1 outcome, a hiring audit's impact ratio. Errors are robust to
    unequal spread. Each `cluster` counts once, however many rows it has, and groups that share
    their clusters are compared within them. Mann and Whitney's test stands beside each row, and
    Kruskal and Wallis's in `.omnibus`.

    With several factors, each one's gaps are averaged evenly over the others, `.interactions` has
    the differences between gaps, and `.cells` each combination's mean. Holm's adjustment is across
    the gaps and interactions of each `by` group.

    A numeric factor with many values, such as an age, gets a slope with the same kind of error.
    `.plot()` then shows the outcome in bands of its values, so that a curve can be seen.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    factor : str or list of str
        The column whose levels are compared, or several that cross.
    controls : str or list of str, optional
        Columns to hold constant. A number gets a slope, and anything else a term for each value.
    cluster : str or list of str, optional
        One column whose rows are not independent, such as the person, or two that cross.
    reference : hashable or dict, optional
        The level that the others are set against; for several factors, a dict from each to its
        level. By default, the first in sorted order.
    slope : str or list of str, optional
        Numeric factors that get one slope, per unit. By default, those with over 20 different
        values and no reference.
    scale : {"difference", "ratio"}, default "difference"
        Whether an estimate is level minus reference, or level over reference.
    better : {"higher", "lower"}, optional
        Which way is good for the person. A ratio of a 0/1 outcome is then of the good outcome's
        rates, and `four_fifths` holds each group against the best-treated one, as `.impact` shows.
    against : {"reference", "best"}, optional
        "best" sets each level against the best-treated, and allows for having picked it. It needs
        `better`, and is the default for a ratio that has `better` and no `reference`.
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
    ...     data, outcome="hired", factor="gender", scale="ratio", better="higher"
    ... )
    >>> result.table[["level", "estimate", "conf_low", "conf_high", "four_fifths"]].round(2)
        level  estimate  conf_low  conf_high four_fifths
    0  female       0.5      0.38       0.66       below
    """
    require_alpha(alpha)
    require_choice(scale, get_args(Scale), "scale")
    require_choice(better or "higher", get_args(Better), "value of better")
    as_levels = against == "best"
    if against is None:
        is_impact = scale == "ratio" and better and reference is None
        against = "best" if is_impact else "reference"
    require_choice(against, get_args(Against), "value of against")
    if against == "best" and (better is None or reference is not None):
        raise InputError(
            'against="best" picks the reference itself, by which way is good for the person. '
            'Give better="higher" or better="lower", and leave out reference.'
        )
    by, controls, cluster = as_columns(by), as_columns(controls), as_columns(cluster)
    if len(set(cluster)) < len(cluster) or len(cluster) > 2:
        raise InputError(
            "cluster takes one column, or two different ones that cross, such as the person and "
            "the question. Of columns that nest, name only the widest."
        )
    # A column may be both held constant and a cluster.
    keys = {"controls": controls, "cluster": [c for c in cluster if c not in controls]}
    columns = factor_columns(factor)
    rows, notes = usable_rows(data, outcome=outcome, keys={"factor": columns, **keys}, by=by)
    for column in controls:
        if is_quantity(rows[column]):
            rows[column] = numbers(rows[column])
    if scale == "ratio":
        fix = 'A ratio needs a rate or an amount. Use scale="difference".'
        refuse_values(rows[outcome], rows[outcome] < 0, "negative", fix)
    factors, slopes, chosen = split_factors(
        rows, columns, reference, slope, all_pairs=False, as_levels=as_levels
    )
    options: dict[str, Any] = {"scale": scale, "better": better, "against": against}
    options["slopes"] = slopes
    result = compared_rows(
        rows, outcome, factors, controls, cluster, by, alpha, data[outcome].dtype, **options
    )
    notes += [*chosen, *result.notes]
    if factors and (result.controls or cluster):
        text = (
            "The rank tests (Mann–Whitney, Kruskal–Wallis) ignore controls and clusters, so they "
            "can find a difference where there is none. Rely on the estimate and its interval."
        )
        notes.append(Note(text, Kind.UNADJUSTED_RANKS))
    return replace(result, notes=tuple(notes))


def compared_rows(
    rows: pd.DataFrame,
    outcome: str,
    factors: Factors,
    controls: Sequence[str],
    cluster: Sequence[str],
    by: Sequence[str],
    alpha: float,
    stored_as: Any = np.float64,
    *,
    scale: Scale = "difference",
    better: Better | None = None,
    against: Against = "reference",
    slopes: Sequence[str] = (),
) -> Comparison:
    """`compare_groups` of rows that have been checked."""
    is_rate, is_ratio = is_yes_or_no(rows[outcome].to_numpy()), scale == "ratio"
    is_impact, way, words = is_rate and is_ratio and bool(better), 1, outcome
    if better == "lower" and is_impact:
        rows, words = rows.copy(deep=False), f"not {outcome}"
        rows[outcome] = 1 - rows[outcome]
    elif better == "lower":
        way = -1
    options = [*controls, *slopes], cluster, stored_as, alpha

    def fields_against(which: Against) -> dict[str, Any]:
        def tester(scores: Scores) -> GroupGaps:
            if which == "best":
                return AgainstBest(
                    scores, *options, is_ratio=is_ratio, way=way, is_impact=is_impact
                )
            return GroupGaps(scores, *options, is_ratio=is_ratio)

        fields = gap_fields(rows, outcome, factors, by, tester, alpha)
        if is_ratio and options[0]:
            table = fields["table"]
            table["raw_ratio"] = table["mean_level"] / table["mean_reference"]
        return fields

    fields = fields_against(against) if factors else {"table": pd.DataFrame(), "notes": []}
    table = fields["table"]
    impact = table if is_impact else table.iloc[:0]
    if factors and is_impact and against != "best":
        impact, keys = fields_against("best")["table"], [*by, "term", "level"]
        verdicts = table[keys].merge(impact[[*keys, "four_fifths"]], how="left")["four_fifths"]
        # The best-treated group has no row there.
        table["four_fifths"] = verdicts.fillna("above")
    elif is_rate and is_ratio and not better:
        table["four_fifths"] = pd.Series(dtype="str")
    if slopes:
        roles = factors, slopes, controls, cluster, by
        fields = with_slopes(fields, rows, outcome, *roles, alpha, is_ratio=is_ratio)
    fields["outcome"] = words
    return Comparison(
        **fields,
        impact=impact,
        controls=tuple(options[0]),
        cluster=tuple(cluster),
        scale=scale,
        is_rate=is_rate,
        better=better,
    )
