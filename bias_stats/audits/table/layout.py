"""How a table's rows belong together, and so which analysis it gets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from bias_stats.analyses.factors import Factor, Factors, references_of, require_few
from bias_stats.analyses.groups.design import is_shared
from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.table.rows import Roles
from bias_stats.inference.cells import is_fixed_within, refined, varies_within

MATCHED, BETWEEN = "matched", "between people"
CLUSTERED, INDEPENDENT = "clustered rows", "independent rows"
# Rows are paired if this share of the pairs that could exist do. Below it, a regression within
# items makes better use of the table.
LEAST_PAIRED = 2 / 3
# Up to this many levels, every pair is compared where no level has a claim to be the reference.
MOST_FOR_ALL_PAIRS = 6


@dataclass(frozen=True, kw_only=True)
class Layout:
    kind: str
    # Whether the gaps are tested by `matched_test`, and not by `compare_groups`.
    is_paired: bool = False
    # The columns whose values count as the sample: the coarsest of the units.
    clusters: tuple[str, ...] = ()
    # The columns within whose values the levels are compared.
    matching: tuple[str, ...] = ()
    # The controls that the analysis uses, and those that matching already holds constant.
    controls: tuple[str, ...] = ()
    cancelled: tuple[str, ...] = ()
    # The numeric factors that get a slope. Each is held constant in the others' tests.
    slopes: tuple[str, ...] = ()
    # The share of possible pairs that exist; the rows in none, and those that repeat another.
    paired: float = 1.0
    n_unpaired: int = 0
    n_repeated: int = 0

    @property
    def within(self) -> list[str]:
        """What is held constant besides the clusters."""
        return [*(c for c in self.matching if c not in self.clusters), *self.controls]


def layout_of(rows: pd.DataFrame, roles: Roles) -> Layout:
    part, levels = cell_codes(rows, roles.by), [cell_codes(rows, [name]) for name in roles.factor]
    # The same id in two `by` groups need not be the same thing.
    units = {column: refined(part, cell_codes(rows, [column])) for column in roles.units}
    shared = {column: [is_shared(unit, x) for x in levels] for column, unit in units.items()}
    clusters = _clusters(units, groups=part.max() + 1)
    matching = tuple(
        column
        for column, unit in units.items()
        if (any if column in clusters else all)(shared[column])
        and any(is_fixed_within(unit, units[other]) for other in clusters)
    )
    cancelled = tuple(
        control
        for control in roles.controls
        if any(
            all(shared[column]) and is_fixed_within(units[column], cell_codes(rows, [control]))
            for column in matching
        )
    )
    kind = MATCHED if matching else CLUSTERED if clusters else INDEPENDENT
    people = [c for c in clusters if c in roles.subject or (matching and c not in roles.item)]
    layout = Layout(
        kind=BETWEEN if any(not any(shared[column]) for column in people) else kind,
        clusters=clusters,
        matching=matching,
        controls=tuple(column for column in roles.controls if column not in cancelled),
        cancelled=cancelled,
        slopes=roles.slope,
    )
    if roles.slope or len(clusters) != 1 or not all(shared[clusters[0]]):
        return layout
    return _paired(refined(units[clusters[0]], cell_codes(rows, layout.within)), levels, layout)


def _clusters(units: dict[str, np.ndarray], groups: int) -> tuple[str, ...]:
    """The units that are not nested in another. One with a row for each value adds nothing."""
    several = {column: unit for column, unit in units.items() if unit.max() + 1 > groups}
    kept: list[str] = []
    for column in sorted(several or units, key=lambda column: units[column].max()):
        unit = units[column]
        if unit.max() + 1 < len(unit) and not any(is_fixed_within(unit, units[c]) for c in kept):
            kept.append(column)
    return tuple(column for column in units if column in kept)


def _paired(pair: np.ndarray, levels: list[np.ndarray], layout: Layout) -> Layout:
    """The design, with an account of what pairs of rows that share a `pair` keep and lose."""
    cell = refined(*levels)
    seen = sparse.csc_array((np.ones(len(pair), dtype=bool), (pair, cell))).astype(np.int64)
    both = (seen.T @ seen).toarray()
    could = np.triu(np.minimum.outer(both.diagonal(), both.diagonal()), 1).sum()
    paired = float(np.triu(both, 1).sum() / could)
    return replace(
        layout,
        is_paired=paired >= LEAST_PAIRED,
        paired=paired,
        n_unpaired=int((~varies_within(pair, cell)).sum()),
        n_repeated=len(pair) - seen.nnz,
    )


def factors_in(rows: pd.DataFrame, roles: Roles, layout: Layout) -> Factors:
    """Unless the user named one, the reference is the largest group. No name breaks a tie."""
    factors = []
    for name, reference in references_of(roles.factor, roles.reference).items():
        column = rows[name].array
        levels, codes = column.categories.tolist(), column.codes
        sizes = np.bincount(codes, minlength=len(levels))
        is_open = layout.is_paired or np.sum(sizes == sizes.max()) > 1
        if reference is not None:
            references = [levels.index(reference)]
        elif is_open and np.count_nonzero(sizes) <= MOST_FOR_ALL_PAIRS:
            references = []
        else:
            # Of equally large groups, the one whose mean is in the middle.
            y = rows[roles.outcome[0]].groupby(codes).mean().reindex(range(len(levels)))
            references = np.lexsort((y, (y.rank() - y.count() / 2 - 0.5).abs(), -sizes)).tolist()
        factors.append(Factor(name, levels, tuple(references)))
    return require_few(Factors(factors))
