"""Running the analysis that a table's design asks for, one `by` group at a time."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsmr

from bias_stats.analyses.averages import means, rates
from bias_stats.analyses.groups.call import compare_groups
from bias_stats.analyses.identity.bias import identity_bias
from bias_stats.analyses.matched import matched_test
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import stacked
from bias_stats.audits.table.layout import Layout
from bias_stats.audits.table.rows import Roles, cell_codes
from bias_stats.findings.estimators import combined
from bias_stats.inference.intervals import adjust
from bias_stats.tables.checks import is_quantity
from bias_stats.text.notes import about

# What is left of a column once others explain it, as a share of its size, if it is nothing.
_NOTHING = 1e-7
# One regression's time, and within items its memory, grow with rows × levels.
MOST_CELLS = 25_000_000


def gaps(rows: pd.DataFrame, roles: Roles, layout: Layout, reference: Any, alpha: float) -> Result:
    """The gaps in the outcome's own units."""
    shared: dict[str, Any] = {"outcome": roles.outcome, "reference": reference, "alpha": alpha}
    if layout.analysis == "matched_test":
        shared |= {"reference": None} if layout.all_pairs else {}
        pairing: dict[str, Any] = {"item": layout.clusters[0], "within": layout.within}
        return matched_test(rows, factor=roles.factor, **pairing, **shared)
    if layout.analysis == "identity_bias":
        item, subject = layout.clusters
        shared |= {"item": item, "subject": subject, "controls": layout.controls}
        return identity_bias(rows, identity=roles.factor, **shared)

    def regress(part: pd.DataFrame) -> Result:
        controls = list(layout.controls)
        if layout.matching:
            part, controls = within_units(part, roles, layout, reference)
        shared.update(controls=controls, cluster=layout.clusters)
        return compare_groups(part, factor=roles.factor, **shared)

    return _in_pieces(regress, rows, roles, reference)


def ratios(
    rows: pd.DataFrame, roles: Roles, layout: Layout, reference: Any, alpha: float
) -> Result:
    """Each level's rate over the reference's, within the same items as its gap."""
    regress = partial(
        compare_groups,
        outcome=roles.outcome,
        factor=roles.factor,
        controls=(*roles.controls, *layout.matching),
        cluster=layout.clusters,
        reference=reference,
        scale="ratio",
        alpha=alpha,
    )
    return _in_pieces(regress, rows, roles, reference)


def _in_pieces(
    regress: Callable[[pd.DataFrame], Result], rows: pd.DataFrame, roles: Roles, reference: Any
) -> Result:
    """One regression or, for millions of rows in many levels, one for each pair of levels."""
    factor = rows[roles.factor]
    answered = factor[rows[roles.outcome].notna()].unique().sort_values()
    if len(rows) * len(answered) <= MOST_CELLS or len(answered) < 3:
        return regress(rows)
    in_reference = factor == reference
    others = (level for level in answered if level != reference)
    whole: Any = combined([regress(rows[in_reference | (factor == level)]) for level in others])
    table = whole.table
    for test, column in (("p_value", "p"), ("p_mann_whitney", "p_mann_whitney")):
        table[f"{column}_adjusted"] = adjust(table[test])
    note = "The table is so large that each pair of levels has a regression of its own."
    return replace(whole, table=table, omnibus=whole.omnibus[:0], notes=(*whole.notes, note))


def levels(rows: pd.DataFrame, roles: Roles, layout: Layout, is_rate: bool, alpha: float) -> Result:
    """Each level's own rate or mean, with the factor in the column `level`."""
    # Neither a user's column nor its name may stand where the result has its own.
    units = {f"unit {at}": rows[column] for at, column in enumerate(layout.clusters)}
    units = units or {"row": pd.Series(np.arange(len(rows)), rows.index)}
    own = pd.DataFrame({"y": rows[roles.outcome], "level": rows[roles.factor], **units})
    average = rates if is_rate else means
    result = average(own, outcome="y", item=list(units), by="level", alpha=alpha)
    table = result.table.assign(term=roles.outcome)
    return replace(result, table=table, outcome=roles.outcome, notes=())


def within_units(
    rows: pd.DataFrame, roles: Roles, layout: Layout, reference: Any
) -> tuple[pd.DataFrame, list[str]]:
    """Rows and controls whose plain regression has an intercept for each matching value.

    Those intercepts, and the categorical controls', are taken out of the outcome and the numeric
    controls. What they explain of each level's indicator becomes a control, which leaves the
    level its fixed-effects coefficient (Mundlak 1978) without a column for every item.
    """
    rows = rows[rows[roles.outcome].notna()]
    quantities = [column for column in layout.controls if is_quantity(rows[column])]
    absorbed = [*layout.matching, *(c for c in layout.controls if c not in quantities)]
    intercepts = _indicators([cell_codes(rows, [column]) for column in absorbed])

    def explained(column: pd.Series) -> np.ndarray:
        values = column.to_numpy(dtype=float)
        centred = values - values.mean()
        fitted = intercepts @ lsmr(intercepts, centred, atol=1e-12, btol=1e-12, maxiter=1000)[0]
        is_all = np.linalg.norm(centred - fitted) <= _NOTHING * np.linalg.norm(centred)
        return values if is_all else fitted + values.mean()

    own = rows[[roles.factor, *layout.clusters]]
    own[roles.outcome] = rows[roles.outcome] - explained(rows[roles.outcome])
    controls = {column: rows[column] - explained(rows[column]) for column in quantities}
    for level in rows[roles.factor].unique().sort_values():
        if level != reference:
            share = explained(rows[roles.factor] == level)
            if np.ptp(share) > _NOTHING:
                controls[f"share of {roles.factor} {level}"] = pd.Series(share, rows.index)
    controls = {name: values for name, values in controls.items() if np.ptp(values) > 0}
    return pd.concat([own, pd.DataFrame(controls, own.index)], axis=1), list(controls)


def _indicators(terms: Sequence[np.ndarray]) -> sparse.csr_array:
    """A column of unit length for each value of each term; one term then takes a single step."""
    starts = np.cumsum([0, *(term.max() + 1 for term in terms)])
    columns = np.column_stack(terms) + starts[:-1]
    values = np.column_stack([np.bincount(term)[term] ** -0.5 for term in terms])
    rows = np.arange(0, columns.size + 1, len(terms))
    return sparse.csr_array((values.ravel(), columns.ravel(), rows), (len(columns), starts[-1]))


def across_groups(parts: Sequence[tuple[dict[str, Any], Result]]) -> Result:
    """The groups' results as the one that `by` would have given."""
    keyed = []
    for key, result in parts:
        names = (
            f.name for f in fields(result) if isinstance(getattr(result, f.name), pd.DataFrame)
        )
        changes: dict[str, Any] = {n: stacked([(key, getattr(result, n))]) for n in names}
        changes["notes"] = tuple(about(result.notes, key))
        keyed.append(replace(result, by=(*key, *result.by), **changes))
    return combined(keyed)
