"""What `matched_test` and `compare_groups` share: from the tests of effects to a result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.analyses.averages import average
from bias_stats.analyses.crossed import Cells, Crossed
from bias_stats.analyses.factors import Effect, Factors
from bias_stats.analyses.missing import missing_between, missing_notes
from bias_stats.analyses.result import Result, tabulated
from bias_stats.analyses.rows import refuse_clash
from bias_stats.inference.cells import numbered
from bias_stats.inference.intervals import adjust
from bias_stats.plots import Figure
from bias_stats.tables.checks import group_rows
from bias_stats.text import wording
from bias_stats.text.notes import about
from bias_stats.text.sentences import group_label, joined

Record = dict[str, Any]
# A row of results, and what to doubt about it.
Test = tuple[Record, list[str]]
_ADJUSTED = {"p_value": "p", "p_wilcoxon": "p_wilcoxon", "p_mann_whitney": "p_mann_whitney"}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Gaps(Result, Crossed):
    """`table` has each factor's gaps, and `interactions` their differences between two factors.

    `cells` describes the rows of each combination of levels, `omnibus` has a rank test of each
    factor, and `missing` counts the missing values behind each gap.

    A numeric factor's row is its slope. `curves` then has the outcome in each band of its values,
    with all else held constant, and `bends` the test of whether that departs from a straight line.
    """

    interactions: pd.DataFrame
    cells: pd.DataFrame
    omnibus: pd.DataFrame
    missing: pd.DataFrame
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    bends: pd.DataFrame = field(default_factory=pd.DataFrame)
    outcome: str
    # Those that have levels, and the names of those that have a slope.
    factors: Factors = field(default_factory=Factors)
    slopes: tuple[str, ...] = ()

    @property
    def in_points(self) -> bool:
        """Whether figures and sentences show its proportions as percentages."""
        return False

    def crossed(self) -> Cells:
        return cells_of(self.cells, self.factors, self.by, self.outcome, self.in_points, self.alpha)

    def plot_curves(self) -> Figure:
        """The outcome along each numeric factor, beside its fitted line."""
        from bias_stats.plots.curves import curves

        if not self.slopes:
            raise InputError('No factor has a slope. Name a numeric one, as in slope="age".')
        table = self.curves
        if self.in_points and len(table):
            table[["estimate", "conf_low", "conf_high", "line"]] *= 100
        return curves(table, self.by, _label(self.outcome, self.in_points))

    def plotted(self, gaps: Callable[[pd.DataFrame], Figure]) -> Figure:
        from bias_stats.plots.figures import remarked

        if not self.slopes:
            return gaps(self.table)
        if not self.factors:
            return self.plot_curves()
        figure = gaps(self.table[~self.table["term"].isin(self.slopes)])
        return remarked(figure, f"The slope of {joined(self.slopes)} has a figure of its own.")

    def summarised(
        self,
        gap: Callable[[wording.Row], str],
        null: float = 0,
        more: Sequence[str] = (),
        controls: Sequence[str] = (),
    ) -> str:
        def main(row: wording.Row) -> str:
            if row["term"] not in self.slopes:
                return gap(row)
            held = [name for name in controls if name != row["term"]]
            options = {"is_ratio": bool(null), "in_points": self.in_points}
            return wording.slope(row, self.outcome, self.alpha, held, **options)

        lines = [
            group_label({column: row[column] for column in self.by}) + say(row)
            for table, say in [
                (self.table, main),
                (self.interactions, lambda row: wording.interaction(row, self.alpha, null)),
            ]
            for row in table.to_dict("records")
        ]
        return wording.with_notes([*lines, *more], self.notes)


def cells_of(
    cells: pd.DataFrame,
    factors: Factors,
    by: Sequence[str],
    outcome: str,
    in_points: bool,
    alpha: float,
) -> Cells:
    """Read from `level`, as a factor's own column may have given way to one of the result's."""
    each = (factors.levels_at(cell) for cell in range(factors.size if factors[1:] else 0))
    known = {":".join(map(str, levels.values())): levels for levels in each}
    cells = cells[cells["level"].isin(list(known))].reset_index(drop=True)
    estimates = cells[["estimate", "conf_low", "conf_high"]] * (100 if in_points else 1)
    levels = pd.DataFrame([known[name] for name in cells["level"]])
    return Cells(estimates, levels, cells[list(by)], _label(outcome, in_points), alpha)


def _label(outcome: str, in_points: bool) -> str:
    return f"{outcome} (%)" if in_points else f"Mean of {outcome}"


class Scores(NamedTuple):
    """The rows of one `by` group that have a score."""

    rows: pd.DataFrame
    y: np.ndarray
    cell: np.ndarray
    factors: Factors


class Tester(Protocol):
    factors: Factors
    # The codes of what was sampled.
    clusters: Sequence[np.ndarray]
    notes: list[str]

    def test(self, effect: Effect) -> Test: ...
    def omnibus(self, axis: int) -> Record: ...


def gap_fields(
    rows: pd.DataFrame,
    outcome: str,
    factors: Factors,
    by: Sequence[str],
    tester_of: Callable[[Scores], Tester],
    alpha: float,
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """The fields of `Gaps`. Holm's adjustment is across a `by` group's gaps and interactions."""
    outcomes = rows[outcome].to_numpy()
    scale = (0, 1) if is_yes_or_no(outcomes) else None
    records: dict[str, list[Record]] = {}
    notes = list(notes)
    for key, positions in group_rows(rows, by):
        part = rows.iloc[positions] if by else rows
        y, cell = outcomes[positions] if by else outcomes, factors.cells_of(part)
        scored = ~np.isnan(y)
        asked, answered = (np.bincount(cell, x, factors.size) for x in (None, scored))
        scores = Scores(part, y, cell, factors)
        if not scored.all():
            scores = Scores(part[scored], y[scored], cell[scored], factors)
        tester = tester_of(scores)
        effects = list(tester.factors.effects(asked, answered))
        tables, doubts = _tested(tester, effects)
        counts = missing_between(y, cell, [each.weights(factors.size) for each in effects], scale)
        tables["missing"] = [each.names | row for each, row in zip(effects, counts, strict=True)]
        tables["omnibus"] = [
            {"term": factor.name, **tester.omnibus(axis)} for axis, factor in enumerate(factors)
        ]
        tables["cells"] = list(_cells(scores, asked, tester, scale is not None, alpha))
        doubts += missing_notes(tables["missing"][: len(tables["table"])])
        notes += about([*tester.notes, *factors.empty_notes(asked, answered), *doubts], key)
        for name, table in tables.items():
            refuse_clash(list(key), list(table[0]) if table else [])
            records.setdefault(name, []).extend(key | row for row in table)
    frames = {name: tabulated(table, tuple(by)) for name, table in records.items() if table}
    frames.setdefault("interactions", frames["table"].iloc[:0])
    about_it = {"by": tuple(by), "outcome": outcome, "alpha": alpha, "factors": factors}
    return {**frames, "notes": notes, **about_it}


def is_yes_or_no(y: np.ndarray) -> bool:
    return bool(((y == 0) | (y == 1) | np.isnan(y)).all())


def with_adjusted(tests: list[Record]) -> list[Record]:
    for column, name in _ADJUSTED.items():
        if tests and column in tests[0]:
            adjusted = adjust([test.get(column, np.nan) for test in tests])
            tests = [t | {f"{name}_adjusted": p} for t, p in zip(tests, adjusted, strict=True)]
    return tests


def _tested(tester: Tester, effects: Sequence[Effect]) -> tuple[dict[str, list[Record]], list[str]]:
    tests, notes = [], []
    for effect in effects:
        test, doubts = tester.test(effect)
        tests.append(effect.names | test)
        notes += about(doubts, pair=(effect.level, effect.reference))
    tests, gaps = with_adjusted(tests), sum(len(effect.axes) == 1 for effect in effects)
    return {"table": tests[:gaps], "interactions": tests[gaps:]}, list(notes)


def described(
    y: np.ndarray, clusters: Sequence[np.ndarray], own: np.ndarray, alpha: float, *, is_rate: bool
) -> Record:
    """The rate or mean of the rows `own`, as `rates` and `means` give it."""
    units = [numbered(code[own]) for code in clusters] or [np.arange(len(own))]
    row = average(y[own], [code for code in units if code.any()], None, alpha, is_rate=is_rate)
    sizes = {name: row[name] for name in ("estimate", "std_error", "conf_low", "conf_high")}
    return sizes | {"n": len(own)}


def _cells(
    scores: Scores, asked: np.ndarray, tester: Tester, is_rate: bool, alpha: float
) -> Iterator[Record]:
    _, y, cell, factors = scores
    members = factors.members(cell)
    for at in factors.grid(asked).ravel().tolist():
        own, levels = members[at], factors.levels_at(at)
        row = described(y, tester.clusters, own, alpha, is_rate=is_rate)
        level = ":".join(map(str, levels.values())) if factors[1:] else levels[factors[0].name]
        row |= {"term": ":".join(levels), "level": level, "n_missing": int(asked[at]) - len(own)}
        # `level` has them all, so a factor named like a column of the result loses nothing.
        yield levels | row
