"""How a table's rows belong together, and so which analysis it gets.

The choice reads the key columns alone, never the outcome, so it cannot favour a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bias_schemas.errors import InputError, quoted
from bias_stats.audits.table.rows import Roles, cell_codes, refined, varies_within
from bias_stats.tables.checks import group_rows

MATCHED, BETWEEN = "matched", "between people"
CLUSTERED, INDEPENDENT = "clustered rows", "independent rows"
# A column matches the rows if this share of them is in a value that has several levels.
LEAST_SHARED = 0.5
# Rows are paired if this share of the pairs that could exist do. Below it, a regression within
# items makes better use of the table.
LEAST_PAIRED = 2 / 3
# Up to this many levels, a matched table with no reference has every pair compared.
MOST_FOR_ALL_PAIRS = 6
# The mixed model is dense in items × levels, and its errors in people × items. Past these sizes
# it needs minutes and gigabytes, and clustered errors have all the clusters that they need.
MOST_MIXED_LEVELS, MOST_MIXED_ROWS = 1000, 1_000_000


@dataclass(frozen=True, kw_only=True)
class Layout:
    kind: str
    # The public function that tests the gaps.
    analysis: str
    # The columns whose values count as the sample: the coarsest of those that the user named.
    clusters: tuple[str, ...] = ()
    # The columns within whose values the levels are compared.
    matching: tuple[str, ...] = ()
    # For each named unit, the share of rows in a value of it that has several levels.
    shared: dict[str, float]
    # The controls that the analysis uses, and those that matching already holds constant.
    controls: tuple[str, ...] = ()
    cancelled: tuple[str, ...] = ()
    # Identities that the user did not name, on which the two rows of a pair agree as well.
    also_held: tuple[str, ...] = ()
    all_pairs: bool = False
    # The share of possible pairs that exist; the rows in none, and those that repeat another.
    paired: float = 1.0
    n_unpaired: int = 0
    n_repeated: int = 0

    @property
    def within(self) -> list[str]:
        """What the two rows of a pair share, besides their cluster."""
        finer = (column for column in self.matching if column not in self.clusters)
        return [*finer, *self.controls, *self.also_held]


def layout_of(rows: pd.DataFrame, roles: Roles, identities: Sequence[str]) -> Layout:
    """`identities` are further columns of `rows`, which a pair should agree on if it can."""
    level = cell_codes(rows, [roles.factor])
    # The same id in two `by` groups need not be the same thing.
    units = {column: cell_codes(rows, [*roles.by, column]) for column in roles.units}
    shared = {column: float(varies_within(unit, level).mean()) for column, unit in units.items()}
    clusters = _clusters(units, groups=cell_codes(rows, roles.by).max() + 1)
    matching = tuple(
        column
        for column in units
        if column not in roles.cluster
        and shared[column] >= LEAST_SHARED
        and any(not varies_within(units[column], units[other]).any() for other in clusters)
    )
    if matching and len(clusters) == 2:
        # Left in the residuals, a crossed cluster's own level would distort two-way errors.
        matching += tuple(c for c in clusters if c in roles.cluster and shared[c] >= LEAST_SHARED)
    cancelled = tuple(c for c in roles.controls if any(_fixed(rows, c, units[m]) for m in matching))
    layout = Layout(
        kind=MATCHED if matching else CLUSTERED if clusters else INDEPENDENT,
        analysis="compare_groups",
        clusters=clusters,
        matching=matching,
        shared=shared,
        controls=tuple(column for column in roles.controls if column not in cancelled),
        cancelled=cancelled,
    )
    if roles.subject in clusters and shared[roles.subject] < LEAST_SHARED:
        layout = replace(layout, kind=BETWEEN)
        if _suits_mixed_model(rows, roles, layout):
            # That model's items are random, so a control of theirs does not quite cancel.
            return replace(layout, analysis="identity_bias", controls=roles.controls, cancelled=())
    if not (matching and len(clusters) == 1):
        return layout
    widest = max(rows[roles.factor].iloc[at].nunique() for _, at in group_rows(rows, roles.by))
    all_pairs = roles.reference is None and widest <= MOST_FOR_ALL_PAIRS
    paired = _paired(rows, roles, replace(layout, analysis="matched_test", all_pairs=all_pairs))
    if paired.paired < LEAST_PAIRED:
        return replace(layout, paired=paired.paired)
    for column in identities:
        if not _fixed(rows, column, cell_codes(rows, [*roles.by, *clusters, *paired.within])):
            finer = _paired(rows, roles, replace(paired, also_held=(*paired.also_held, column)))
            paired = finer if finer.paired >= LEAST_PAIRED else paired
    return paired


def contrasts(
    factor: pd.Series, sizes: pd.Series, roles: Roles, layout: Layout
) -> list[tuple[Any, Any]]:
    """The (level, reference) pairs of one `by` group. `sizes` counts the whole table's levels.

    Unless the user named one, the reference is the largest group that is present.
    """
    counts = factor.value_counts(sort=False)
    present = counts.index[counts > 0].tolist()
    if len(present) < 2 and roles.reference in (None, *present):
        present += [sizes.drop(present).idxmax()]
    if layout.all_pairs:
        return [(level, reference) for reference, level in combinations(present, 2)]
    reference = roles.reference
    if reference is None:
        reference = max(present, key=sizes.to_dict().__getitem__)
    return [(level, reference) for level in present if level != reference]


def _clusters(units: dict[str, np.ndarray], groups: int) -> tuple[str, ...]:
    """The units that are not nested in another. One with a row for each value adds nothing."""
    several = {column: unit for column, unit in units.items() if unit.max() + 1 > groups}
    kept: list[str] = []
    for column in sorted(several or units, key=lambda column: units[column].max()):
        unit = units[column]
        nested = any(not varies_within(unit, units[other]).any() for other in kept)
        if not nested and unit.max() + 1 < len(unit):
            kept.append(column)
    if len(kept) > 2:
        raise InputError(
            f"The columns {quoted(kept)} cross one another, and the uncertainty can allow for two "
            "such columns. Give the one with the fewest values as a control instead."
        )
    return tuple(column for column in units if column in kept)


def _fixed(rows: pd.DataFrame, column: str, cell: np.ndarray) -> bool:
    return not varies_within(cell, cell_codes(rows, [column])).any()


def _suits_mixed_model(rows: pd.DataFrame, roles: Roles, layout: Layout) -> bool:
    if layout.clusters != (roles.item, roles.subject) or layout.matching != (roles.item,):
        return False
    items, people = (rows[column].nunique() for column in layout.clusters)
    return (
        layout.shared[layout.clusters[1]] == 0
        and items * (rows[roles.factor].nunique() + 1) <= MOST_MIXED_LEVELS
        and max(len(rows), items * people) <= MOST_MIXED_ROWS
    )


def _paired(rows: pd.DataFrame, roles: Roles, layout: Layout) -> Layout:
    """The design, with an account of what its pairs keep and lose."""
    cell = cell_codes(rows, [*roles.by, *layout.clusters, *layout.within])
    factor = rows[roles.factor]
    level, sizes = factor.cat.codes.to_numpy(), factor.value_counts(sort=False)
    place = {name: at for at, name in enumerate(factor.cat.categories)}
    have = could = 0
    for _, at in group_rows(rows, roles.by):
        entries = (np.ones(len(at), dtype=bool), (cell[at], level[at]))
        seen = sparse.csc_array(entries, shape=(cell.max() + 1, len(place))).astype(np.int64)
        both = (seen.T @ seen).toarray()
        for pair in contrasts(factor.iloc[at], sizes, roles, layout):
            one, other = (place[name] for name in pair)
            have, could = have + both[one, other], could + min(both[one, one], both[other, other])
    return replace(
        layout,
        paired=float(have / max(could, 1)),
        n_unpaired=int((~varies_within(cell, level)).sum()),
        n_repeated=len(rows) - int(refined(cell, level).max()) - 1,
    )
