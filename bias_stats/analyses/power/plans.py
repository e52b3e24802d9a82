"""One comparison's plan: what a design can find, and what a gap needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.power.curves import UNLIMITED, Curve, Size, fewest, smallest_gap

# The share of what the pilot allows that lies between a `_low` and a `_high` column.
RANGE = 0.9


@dataclass(frozen=True)
class Plan:
    # None if the pilot cannot support a plan: every answer is then missing.
    curve: Curve | None
    size: Size
    has_items: bool
    has_people: bool
    gap: float | None
    power: float
    alpha: float
    # People in the reference for each in the level.
    allocation: float

    @property
    def way(self) -> int:
        """The sign of the gap. Without one, a rate moves towards a half, which is the harder."""
        if self.gap is not None:
            return int(np.sign(self.gap))
        rates = self.curve and self.curve.rates
        return -1 if rates and np.ravel(rates.reference)[0] > 0.5 else 1

    @property
    def is_possible(self) -> bool:
        """Whether the gap leaves a rate within 0 and 1."""
        if self.curve is None or self.curve.rates is None or self.gap is None:
            return True
        return bool(abs(np.ravel(self.curve.rates.reference)[0] + self.gap - 0.5) <= 0.5 + 1e-9)

    def columns(self) -> dict[str, Any]:
        items, people, others = self.size
        row = self._found_by(self.size)
        if self.gap is None:
            return row
        row |= {"gap": self.gap} | _with_range("power", self._chance(self.size))
        if self.has_items:
            row |= _with_range("items_needed", self._items_for(people, others))
        if self.has_people:
            row |= _with_range("people_needed", self._people_for(items))
        return row | (self._both() if self.has_items and self.has_people else {})

    def curve_table(self) -> pd.DataFrame:
        """The smallest gap over a range of sizes; with items and people, for three item counts."""
        found = self.columns()
        name = "people" if self.has_people else "items"
        marks = [found[name], found.get(f"{name}_needed", np.nan)]
        marks = [mark for mark in marks if np.isfinite(mark) and mark] or [10]
        steps = np.unique(np.geomspace(max(min(marks) / 2, 4), 4 * max(marks), 14).round())
        sizes = [Size(n, np.nan, np.nan) for n in steps]
        if self.has_people:
            ratio = self.size.others / self.size.people if self.size.people else 1
            counts = [self.size.items * k for k in ((1, 2, 8) if self.has_items else (1,))]
            sizes = [Size(k, n, max(np.ceil(n * ratio), 2)) for k in counts for n in steps]
        return pd.DataFrame(map(self._found_by, sizes))

    def _found_by(self, size: Size) -> dict[str, Any]:
        """A design's size, and the smallest gap that it can find."""
        row = {"items": size.items} if self.has_items else {}
        row |= {"people": size.people, "people_reference": size.others} if self.has_people else {}
        gaps = np.array([np.nan])
        if self.curve is not None:
            gaps = smallest_gap(self.curve, size, self.power, self.alpha, self.way)
        return row | _with_range("smallest_gap", gaps)

    def _chance(self, size: Size) -> np.ndarray:
        if self.curve is None or not self.is_possible:
            return np.array([np.nan])
        return self.curve.chance(self.gap, size, self.alpha)

    def _fewest(self, size_of: Any) -> np.ndarray:
        if self.curve is None or not self.is_possible:
            return np.array([np.nan])
        return fewest(lambda n: self._chance(size_of(n)) >= self.power)

    def _items_for(self, people: Any, others: Any) -> np.ndarray:
        return self._fewest(lambda n: Size(n, people, others))

    def _people_for(self, items: Any) -> np.ndarray:
        return self._fewest(lambda n: Size(items, n, np.ceil(n * self.allocation).clip(2)))

    def _both(self) -> dict[str, float]:
        """The least of each that can ever do, and a design that has enough of both.

        That design doubles the least number of items, which spends about half of the variance
        that the gap allows on them; it never has fewer than were asked for.
        """
        least_items = self._items_for(UNLIMITED, UNLIMITED)[0]
        items = np.maximum(2 * least_items, self.size.items)
        people = self._people_for(items)[0] if np.isfinite(items) else items
        return {
            "least_items": least_items,
            "least_people": self._people_for(UNLIMITED)[0],
            "suggested_items": items,
            "suggested_people": people,
        }


def _with_range(name: str, values: np.ndarray) -> dict[str, float]:
    draws = np.sort(values[1:] if len(values) > 1 else values)
    beyond = round(len(draws) * (1 - RANGE) / 2)
    low, high = min(draws[beyond], values[0]), max(draws[-1 - beyond], values[0])
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}
