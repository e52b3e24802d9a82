"""Each group's gap from the reference in one table of unmatched rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.groups.design import model_of
from bias_stats.inference import few_events, regression
from bias_stats.inference.intervals import t_test
from bias_stats.inference.sandwich import Sandwich
from bias_stats.mixed.names import Status
from bias_stats.text.notes import Kind, Note

FEW_DEGREES = 4

# A gap's common columns, and what to doubt about it.
Gap = tuple[dict[str, Any], str]


class GroupGaps:
    """`group` numbers each row's group from 0, the reference. No value may be missing."""

    def __init__(
        self,
        y: np.ndarray,
        group: np.ndarray,
        controls: pd.DataFrame,
        clusters: Sequence[np.ndarray],
        *,
        is_ratio: bool,
        alpha: float,
    ) -> None:
        self.y, self.group, self.controls, self.clusters = y, group, controls, clusters
        self.is_ratio, self.alpha = is_ratio, alpha

    @cached_property
    def model(self) -> regression.Model:
        return model_of(self.group, int(self.group.max()) + 1, self.controls)

    @cached_property
    def unweighted(self) -> regression.Projection:
        return regression.Projection(self.model, np.ones(len(self.y)))

    @cached_property
    def fit(self) -> regression.Fit:
        if self.is_ratio:
            return regression.poisson(self.model, self.group, self.y)
        return regression.least_squares(self.model, self.unweighted, self.y)

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich(self.fit, self.group, self.clusters)

    @cached_property
    def ends(self) -> tuple[float, float] | None:
        """The outcome's two values, if it has no others. A ratio needs the lower to be zero."""
        low, high = self.y.min(), self.y.max()
        if low == high:
            return (0, 1) if low in (0, 1) else None
        two = ((self.y == low) | (self.y == high)).all()
        return (low, high) if two and not (self.is_ratio and low) else None

    def units(self, rows: np.ndarray) -> int:
        """The fewest clusters that these rows have in any clustering; without one, the rows."""
        counts = (np.count_nonzero(np.bincount(code[rows])) for code in self.clusters)
        return int(min(counts, default=np.count_nonzero(rows)))

    def gap(self, level: int) -> Gap:
        sides = [self.group == level, self.group == 0]
        if (units := min(map(self.units, sides))) < 2:
            unit = "clusters" if self.clusters else "rows"
            return self.no_gap(f"each group needs values in two or more {unit}.")
        contrast = self.model.contrast(level)
        if not self.unweighted.identifies(contrast):
            return self.no_gap("the controls tell these groups apart, so no gap is left to find.")
        if self._is_sparse(sides):
            return self._from_counts(contrast, sides)
        fit = self.fit
        if self._diverges(contrast):
            why = "among rows alike in the controls, only one of the groups has events."
            return self.no_gap(why, "separated")
        variance, df = self.sandwich.variance(fit.projection.implied_weights(contrast), level)
        if np.isnan(variance):
            return self.no_gap("the controls leave no rows from which to tell the uncertainty.")
        estimate = contrast @ fit.coefficients
        noise = 1e-10 if self.is_ratio else max(1e-10 * np.ptp(self.y), 2.0**-44 * abs(self.y[0]))
        std_error = np.sqrt(variance) if variance > (noise / len(self.y)) ** 2 else 0
        test = t_test(estimate if abs(estimate) > noise else 0, std_error, df, self.alpha)
        test["status"], doubt = "ok", ""
        if not std_error:
            # With no spread there is no t test. All that can be tested is that the signs agree.
            test |= {"p_value": 2.0 ** (1 - units) if test["estimate"] else 1.0}
            test["status"] = "constant"
            doubt = "nothing varies, so the interval has no width and understates the uncertainty."
        elif df < FEW_DEGREES:
            unit = "clusters" if self.clusters else "rows"
            doubt = f"the gap rests on a few {unit}, so its interval is wide. More would narrow it."
        if self.is_ratio:
            with np.errstate(over="ignore"):
                test |= {name: np.exp(test[name]) for name in ("estimate", "conf_low", "conf_high")}
            test["std_error"] *= test["estimate"]
        return test, doubt

    def no_gap(self, why: str, status: Status = "not_estimable") -> Gap:
        test = t_test(np.nan, np.nan, np.nan, self.alpha) | {"status": status}
        return test, Note(f"no test, as {why}", Kind.NO_ESTIMATE)

    def _diverges(self, contrast: np.ndarray) -> bool:
        return not self.fit.projection.identifies(contrast) or abs(contrast @ self.fit.step) > 0.01

    def _is_sparse(self, sides: list[np.ndarray]) -> bool:
        if self.ends is None:
            return self.is_ratio and not all(self.y[side].any() for side in sides)
        return any(
            few_events.has_few_events(
                (self.y[side] == self.ends[1]).astype(float), [code[side] for code in self.clusters]
            )
            for side in sides
        )

    def _from_counts(self, contrast: np.ndarray, sides: list[np.ndarray]) -> Gap:
        low, high = self.ends or (0, self.y.max())
        inflation = contrast @ self.unweighted.solve(contrast) / sum(1 / s.sum() for s in sides)

        def of(rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], float]:
            return (self.y[rows] - low) / (high - low), [c[rows] for c in self.clusters], self.alpha

        alike = few_events.correlation(*of(sides[0] | sides[1]))
        one, other = (few_events.rate_of(*of(side), inflation, alike) for side in sides)
        # What the controls alone lead one to expect of each group.
        expected = [1.0, 1.0]
        if len(self.controls.columns) and (one.p or other.p):
            expected = [self.fit.expected[side].mean() for side in sides]
        if not self.is_ratio:
            shift = (expected[0] - expected[1]) / (high - low)
            test = few_events.rate_difference(one, other, shift, self.alpha)
            for name in ("estimate", "std_error", "conf_low", "conf_high"):
                test[name] *= high - low
        elif min(expected) == 0 or (one.p and other.p and self._diverges(contrast)):
            why = "among rows alike in the controls, there are too few events to give a ratio."
            return self.no_gap(why, "separated")
        else:
            test = few_events.rate_ratio(one, other, expected[0] / expected[1], self.alpha)
        status = "constant" if one.p == other.p and one.p in (0, 1) else "ok"
        return {**test, "status": status}, (
            "a group has few events or few non-events, or has them in few clusters, so the "
            "interval is built from each group's binomial limits. It errs on the wide side."
        )
