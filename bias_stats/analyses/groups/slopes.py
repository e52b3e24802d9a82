"""A numeric factor's slope, from the same regression and with the same variance as a gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.by_group import Part, by_group
from bias_stats.analyses.factors import PER_UNIT, Effect, Factors, bands_of
from bias_stats.analyses.gaps import Record, Scores, Test, described, is_yes_or_no
from bias_stats.analyses.groups.design import model_of
from bias_stats.analyses.groups.gaps import GroupGaps
from bias_stats.analyses.groups.regression import FEW_DEGREES, MOST_TERMS, Regression, no_gap
from bias_stats.analyses.missing import missing_between, missing_notes
from bias_stats.analyses.result import tidy
from bias_stats.inference import regression
from bias_stats.inference.cells import numbered, varies_within
from bias_stats.inference.few_events import FEW_EVENTS
from bias_stats.inference.intervals import adjust, t_test
from bias_stats.inference.sandwich import sandwich
from bias_stats.tables.checks import group_rows
from bias_stats.text.notes import Note, as_note
from bias_stats.text.sentences import p_text

# A note says that the means bend away from the line if the test of that has a p-value under this.
BENT = 0.01
# A slope is put into words as the change between these quantiles of its factor.
SPAN = 0.1, 0.9


@dataclass(frozen=True)
class _Sloped(Regression):
    """Each cell has its own intercept, and its own slope of `x`. Contrasts are of the slopes."""

    x: np.ndarray

    @cached_property
    def model(self) -> regression.Model:
        codes = {**self.strata, **{name: self.clusters[name] for name in self.shared}}
        cells = int(self.cell.max()) + 1
        model = model_of(self.cell, cells, self.quantities, {**codes, "(cell)": self.cell})
        model.matrix.data[:: model.matrix.indptr[1]] = (self.x - self.x.mean()) / self.x.std()
        return model

    def slope(self, weights: np.ndarray, alpha: float) -> Test:
        fit, contrast = self.fit, self.model.contrast(weights) / self.x.std()
        moves = abs(contrast @ fit.step) * self.x.std() > 0.01
        if moves or not fit.projection.identifies(contrast):
            return no_gap("there are too few events to give a ratio.", "separated")
        estimate, implied = contrast @ fit.coefficients, fit.projection.implied_weights(contrast)
        side = np.sign(implied).astype(np.int8)
        variance, df = sandwich(fit, implied, side, list(self.clusters.values()))
        if np.isnan(variance):
            return no_gap("too few rows or clusters are left from which to tell the uncertainty.")
        if not self.is_ratio:
            # A difference of slopes can give each cluster weights that sum to exactly zero.
            with np.errstate(invalid="ignore"):
                variance = self._with_skew(variance, estimate, implied, side)
        if abs(estimate) * self.x.std() <= 1e-10 * (1 if self.is_ratio else np.ptp(self.y)):
            estimate = 0
        test: Record = t_test(estimate, np.sqrt(variance), df, alpha)
        test["status"] = "ok" if variance else "constant"
        if self.is_ratio:
            with np.errstate(over="ignore"):
                test |= {name: np.exp(test[name]) for name in ("estimate", "conf_low", "conf_high")}
            test["std_error"] *= test["estimate"]
        if not variance:
            return test, ["the line fits exactly, so the interval understates the uncertainty."]
        unit = "clusters" if self.clusters else "rows"
        few = [f"the slope rests on a few {unit}, so its interval is wide."]
        return test, few if df < FEW_DEGREES else []


class GroupSlopes(GroupGaps):
    """The slope of the column `name` in each cell of the factors, and contrasts of those."""

    def __init__(
        self,
        scores: Scores,
        name: str,
        controls: Sequence[str],
        cluster: Sequence[str],
        alpha: float,
        *,
        is_ratio: bool = False,
    ) -> None:
        super().__init__(scores, controls, cluster, float, alpha, is_ratio=is_ratio)
        self.name, self.x = name, scores.rows[name].to_numpy(dtype=float)
        # The rows of each cell that has a slope to give.
        self.varied = np.bincount(self.cell, varies_within(self.cell, self.x), self.factors.size)
        self.even = (self.varied > 0) / max(int(np.count_nonzero(self.varied)), 1)
        self._fitted: dict[tuple[tuple[str, ...], bool], _Sloped] = {}

    @cached_property
    def within(self) -> tuple[str, ...]:
        """The clusterings within which it mostly varies. Only the largest may be very large."""
        own = [c for c, code in self.codes.items() if varies_within(code, self.x).mean() > 0.5]
        own.sort(key=lambda name: -self.codes[name].max())
        return (*own[:1], *(name for name in own[1:] if self.codes[name].max() < MOST_TERMS))

    @cached_property
    def span(self) -> tuple[float, float]:
        low, high = np.quantile(self.x, SPAN, method="nearest") if len(self.x) else (np.nan,) * 2
        return (self.x.min(), self.x.max()) if low == high else (low, high)

    def _sloped(self, weights: np.ndarray, is_ratio: bool) -> _Sloped | None:
        """Within the clusters, unless that leaves nothing to estimate."""
        for within in dict.fromkeys([self.within, ()]):
            parts = self.y, numbered(self.cell), self.quantities, self.strata, self.codes
            fitted = _Sloped(*parts, within, is_ratio, self.x)
            fitted = self._fitted.setdefault((within, is_ratio), fitted)
            if fitted.identifies(weights[self.sizes > 0]):
                return fitted
        return None

    def slope(self, effect: Effect | None = None) -> Test:
        """Averaged evenly over the cells; or its difference between the two sides of an effect."""
        weights = effect.weights(self.factors.size) if effect else self.even
        sides = [weights > 0, weights < 0] if effect else [self.sizes > 0]
        counts = {"n": int(self.sizes @ np.any(sides, axis=0))}
        counts["n_units"] = min(self._units(side[self.cell]) for side in sides)
        if not (weights.any() and self.varied[weights != 0].all()):
            test, doubts = no_gap(f'"{self.name}" does not vary.')
        elif not np.ptp(self.y) > 2.0**-44 * np.abs(self.y).max():
            test, doubts = no_gap("the outcome does not vary.", "constant")
        elif counts["n_units"] < 3:
            test, doubts = no_gap("a slope needs three or more rows or clusters.")
        elif self.is_ratio and min(self._events(side) for side in sides) < FEW_EVENTS:
            why = f"a ratio for each unit needs {FEW_EVENTS} events. A difference needs fewer."
            test, doubts = no_gap(why)
        elif fitted := self._sloped(weights, self.is_ratio):
            test, doubts = fitted.slope(weights[self.sizes > 0], self.alpha)
        else:
            test, doubts = no_gap(f'the other columns determine "{self.name}".')
        return test | counts, doubts

    def _events(self, cells: np.ndarray) -> int:
        return int(np.count_nonzero(self.y[cells[self.cell]]))

    def bend(self) -> Record | None:
        """By a parabola, the outcome in the middle of the span less its mean at the two ends."""
        low, high = self.span
        square = -(((self.x - (low + high) / 2) / ((high - low) / 2)) ** 2)
        if len(np.unique(self.x)) < 3:
            return None
        one, quantities = np.zeros(len(square), np.int64), [*self.quantities, self.x]
        strata = {**self.strata, "(factors)": numbered(self.cell)}
        fitted = _Sloped(self.y, one, quantities, strata, self.codes, self.within, False, square)
        return fitted.slope(np.ones(1), self.alpha)[0] if fitted.identifies(np.ones(1)) else None

    def curve(self) -> Iterator[Record]:
        """Each band's mean with all else held constant: the line, plus the band's residuals."""
        if not (fitted := self._sloped(self.even, is_ratio=False)):
            return
        slope = fitted.model.contrast(self.even[self.sizes > 0]) @ fitted.fit.coefficients
        line = self.y.mean() + slope * (self.x - self.x.mean()) / self.x.std()
        partial = line + fitted.fit.residuals / fitted.linear.root
        band = bands_of(self.x).codes
        for own in (np.flatnonzero(band == code) for code in range(band.max() + 1)):
            place = {"value": self.x[own].mean(), "line": line[own].mean()}
            yield place | described(partial, self.clusters, own, self.alpha, is_rate=False)

    def cells(self, x: np.ndarray, bands: pd.DataFrame, is_rate: bool) -> Iterator[Record]:
        """The plain rate or mean from each band's least value to its greatest.

        `x` has the rows with no score too.
        """
        for name, low, high in bands.itertuples():
            if asked := np.count_nonzero((low <= x) & (x <= high)):
                own = np.flatnonzero((low <= self.x) & (self.x <= high))
                row = described(self.y, self.clusters, own, self.alpha, is_rate=is_rate)
                yield row | {"level": f"{self.name} {name}", "n_missing": asked - len(own)}


def with_slopes(
    fields: dict[str, Any],
    rows: pd.DataFrame,
    outcome: str,
    factors: Factors,
    slopes: Sequence[str],
    controls: Sequence[str],
    cluster: Sequence[str],
    by: Sequence[str],
    alpha: float,
    *,
    is_ratio: bool = False,
) -> dict[str, Any]:
    """The `fields` of the gaps, or only their notes, with the slopes added to each table."""
    is_rate = is_yes_or_no(rows[outcome].to_numpy())
    values = {name: pd.Series(rows[name].to_numpy(dtype=float)) for name in slopes}
    bands = {c: x.groupby(bands_of(x.to_numpy())).agg(["min", "max"]) for c, x in values.items()}

    def analyse(part: pd.DataFrame) -> Part:
        y, cell = part[outcome].to_numpy(), factors.cells_of(part)
        scored, asked = ~np.isnan(y), np.bincount(cell, minlength=factors.size)
        scores = Scores(part[scored], y[scored], cell[scored], factors)
        tables: dict[str, list[Record]] = {}
        notes: list[str] = []
        for name in slopes:
            held = [*controls, *(other for other in slopes if other != name)]
            tester = GroupSlopes(scores, name, held, cluster, alpha, is_ratio=is_ratio)
            x = part[name].to_numpy(dtype=float)
            own, doubts = _tables(tester, x, y, asked, is_rate)
            own["cells"] = list(tester.cells(x, bands[name], is_rate))
            notes += [Note(f"{name}: {doubt}", as_note(doubt).kind) for doubt in doubts]
            for title, table in own.items():
                tables.setdefault(title, []).extend({"term": name} | row for row in table)
        return {title: pd.DataFrame(table) for title, table in tables.items() if table}, notes

    own = by_group(analyse, rows, by, fields["notes"])
    for name, table in fields.items():
        if isinstance(table, pd.DataFrame):
            own[name] = _merged(table, own[name], by) if name in own else table
    own.setdefault("interactions", own["table"].iloc[:0])
    own.setdefault("omnibus", pd.DataFrame())
    own["table"], own["interactions"] = _adjusted(own["table"], own["interactions"], by)
    return own | {"outcome": outcome, "alpha": alpha, "factors": factors, "slopes": tuple(slopes)}


def _tables(
    tester: GroupSlopes, x: np.ndarray, y: np.ndarray, asked: np.ndarray, is_rate: bool
) -> tuple[dict[str, list[Record]], list[str]]:
    """`x` and `y` have the rows with no score too, and `asked` counts those in each cell."""
    name, (test, notes) = tester.name, tester.slope()
    names = {"level": PER_UNIT, "reference": None}
    span = dict(zip(("from_value", "to_value"), tester.span, strict=True))
    missing, doubts = _missing(name, x, y, (0, 1) if is_rate else None)
    tables = {"table": [names | test | span], "missing": [names | missing], "interactions": []}
    for effect in tester.factors.effects(asked, tester.varied) if tester.factors else ():
        if len(effect.axes) == 1:
            own = {"term": f"{name}:{effect.term}", "gap_of": f"{PER_UNIT} of {name}"}
            own |= {"level": effect.level, "reference": effect.reference}
            own |= {"among": effect.level, "against": effect.reference}
            tables["interactions"].append(own | tester.slope(effect)[0])
            tables["missing"].append(own | missing | {"bound_low": np.nan, "bound_high": np.nan})
    if not np.isnan(test["p_value"]):
        tables["curves"] = list(tester.curve())
        if bend := tester.bend():
            tables["bends"] = [bend | span | {key: test[key] for key in ("n", "n_units")}]
        if bend and bend["p_value"] < BENT:
            doubts.append(
                f"the means bend away from a straight line ({p_text(bend['p_value'])}), so one "
                "slope does not describe them. Look at the plot, or compare bands of values."
            )
    return tables, [*notes, *doubts]


def _missing(
    name: str, x: np.ndarray, y: np.ndarray, scale: tuple[float, float] | None
) -> tuple[Record, list[str]]:
    """The upper half of the values against the lower, with bounds on the plain slope."""
    is_upper = x > np.median(x) if x.max() > np.median(x) else x == x.max()
    (row,) = missing_between(y, is_upper.astype(int), [np.array([-1.0, 1.0])], scale)
    notes = missing_notes([row | {"level": f"higher {name}", "reference": f"lower {name}"}])
    gone = np.isnan(y)
    if gone.all() or not np.ptp(x[~gone]):
        return row | dict.fromkeys(("gap", "bound_low", "bound_high"), np.nan), notes
    everyone, seen = ((z - z.mean()) / (len(z) * z.var()) for z in (x, x[~gone]))
    ends = np.outer(everyone[gone], scale or (np.nanmin(y), np.nanmax(y)))
    known = everyone[~gone] @ y[~gone]
    row |= {"bound_low": known + ends.min(axis=1).sum(), "gap": seen @ y[~gone]}
    return row | {"bound_high": known + ends.max(axis=1).sum()}, notes


def _merged(gaps: pd.DataFrame, slopes: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Each `by` group's slopes after its gaps. Counts stay whole numbers."""
    if gaps.empty:
        return slopes
    counts = {name: "Int64" for name in gaps.select_dtypes("integer") if name not in slopes}
    both = pd.concat([gaps.astype(counts), slopes], ignore_index=True)
    return both.iloc[np.concatenate([at for _, at in group_rows(both, by)])].reset_index(drop=True)


def _adjusted(
    table: pd.DataFrame, interactions: pd.DataFrame, by: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Holm's adjustment across both tables, within each `by` group."""
    tests = pd.concat([each[[*by, "p_value"]] for each in (table, interactions)])
    adjusted = np.full(len(tests), np.nan)
    for _, at in group_rows(tests, by):
        adjusted[at] = adjust(tests["p_value"].iloc[at])
    return (
        tidy(table.assign(p_adjusted=adjusted[: len(table)]), tuple(by)),
        tidy(interactions.assign(p_adjusted=adjusted[len(table) :]), tuple(by)),
    )
