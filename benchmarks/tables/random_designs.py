"""Designs drawn at random, the tables that they give, and the standard test of each.

A row's latent score is the sum of normal effects: of its item, its person and its cluster, of each
of those with its group, and its own. The outcome is a fixed function of that score, so the true gap
in means is known. With no gap, every group has the same distribution.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

Generator = np.random.Generator
LAYOUTS = (
    "independent rows",
    "matched items",
    "shared clusters",
    "people",
    "people and items",
    "raters and items",
    "people in clusters",
    "items in clusters",
)
CROSSED = ("people and items", "raters and items")
OUTCOMES = ("normal", "skewed", "yes or no", "yes or no", "rating", "probability")
# Where a standard normal is cut into a rating from 1 to 5, of which half are 5.
_CUTS = special.ndtri([0.05, 0.12, 0.25, 0.5])
_NORMAL = special.ndtri((np.arange(20_000) + 0.5) / 20_000)


class Rows(NamedTuple):
    group: np.ndarray
    # The codes of what was sampled, with the one that the standard test uses first.
    units: dict[str, np.ndarray]
    second: np.ndarray | None


@dataclass(frozen=True)
class RandomDesign:
    seed: int
    layout: str
    outcome: str
    rate: float
    skew: float
    groups: int
    # The reference's number of units or replies, over each other group's.
    balance: float
    # The spread of the logarithm of a unit's number of rows.
    uneven: float
    # Standard deviations of a unit's own level, and of its gap.
    level_sd: tuple[float, float]
    gap_sd: float
    missing: float
    # The share of the items that group b was never asked.
    lacking: float
    two_factors: bool
    # Whether the audit is told which column holds the people.
    named: bool

    @classmethod
    def drawn(cls, seed: int) -> "RandomDesign":
        draw = np.random.default_rng([seed, 0])

        def pick(*choices: Any) -> Any:
            return choices[draw.integers(len(choices))]

        layout = pick(*LAYOUTS, "matched items", "people and items")
        return cls(
            seed=seed,
            layout=layout,
            outcome=pick(*OUTCOMES),
            rate=pick(0.03, 0.1, 0.25, 0.5, 0.9),
            skew=pick(0.5, 1.0),
            groups=pick(2, 2, 2, 3),
            balance=pick(1, 1, 1, 2, 4, 10, 1 / 2, 1 / 5),
            uneven=pick(0, 0, 0.5, 1.2),
            level_sd=(pick(0, 0.3, 0.7, 1.5), pick(0, 0.3, 0.7, 1.5)),
            gap_sd=pick(0, 0, 0.2, 0.5),
            missing=pick(0, 0, 0, 0.03, 0.15),
            lacking=pick(0, 0, 0, 0.4) if layout in LAYOUTS[1:3] else 0,
            two_factors=pick(False, False, False, True),
            named=pick(True, True, False),
        )

    @cached_property
    def rows(self) -> Rows:
        """The design's rows, which are the same in every run."""
        draw = np.random.default_rng([self.seed, 1])

        def between(least: float, most: float) -> int:
            return round(np.exp(draw.uniform(np.log(least), np.log(most))))

        def per_group(n: int) -> np.ndarray:
            shares = np.array([self.balance, *[1] * (self.groups - 1)])
            return np.rint(n * shares / shares.min()).astype(int)

        def sizes(usual: Any, n: int) -> np.ndarray:
            return np.rint(usual * draw.lognormal(0, self.uneven, n)).clip(1, 200).astype(int)

        def shared(units: int, replies: int) -> tuple[np.ndarray, np.ndarray]:
            n = np.outer(sizes(replies, units), per_group(1)) * (1 + self.two_factors)
            n[: round(self.lacking * units), 1] = 0
            return np.divmod(np.repeat(np.arange(n.size), n.ravel()), self.groups)

        def nested(fewest: int, replies: int) -> tuple[np.ndarray, np.ndarray]:
            group = np.repeat(np.arange(self.groups), per_group(fewest))
            unit = np.repeat(np.arange(len(group)), sizes(replies, len(group)))
            return unit, group[unit]

        def within(unit: np.ndarray, group: np.ndarray, parts: int) -> np.ndarray:
            """Deals each unit's rows of each group round its parts."""
            return pd.Series(unit).groupby([unit, group]).cumcount().to_numpy() % parts

        units: dict[str, np.ndarray] = {}
        match self.layout:
            case "independent rows":
                group = np.repeat(np.arange(self.groups), per_group(between(15, 300)))
            case "matched items":
                units["item"], group = shared(between(10, 150), between(1, 3))
            case "shared clusters":
                units["cluster"], group = shared(between(5, 20), between(4, 25))
            case "people":
                units["person"], group = nested(between(3, 40), between(3, 25))
            case "people and items":
                person, group = nested(between(3, 15), items := between(8, 50))
                units = {"person": person, "item": draw.integers(items, size=len(person))}
                if not self.uneven:
                    units["item"] = within(person, group, items)
            case "raters and items":
                raters, items = between(6, 20), between(8, 30)
                person, item, group = np.indices((raters, items, self.groups)).reshape(3, -1)
                # With uneven sizes, each rater sees each item under one group.
                seen = (person + item) % self.groups == group if self.uneven else slice(None)
                pair = {"person": person[seen], "item": item[seen]}
                units, group = dict(sorted(pair.items(), key=lambda x: x[1].max())), group[seen]
            case "people in clusters":
                cluster, group = nested(between(3, 15), between(8, 30))
                units = {"cluster": cluster, "person": 4 * cluster + within(cluster, group, 4)}
            case _:
                cluster, group = shared(between(6, 25), between(3, 8))
                units = {"cluster": cluster, "item": 3 * cluster + within(cluster, group, 3)}
        first = next(iter(units.values()), np.zeros(len(group), dtype=int))
        second = within(first, group, 2) if self.two_factors else None
        if self.two_factors and self.layout in CROSSED:
            second = units["item"] % 2
        return Rows(group, units, second)

    @cached_property
    def _terms(self) -> list[tuple[np.ndarray, float]]:
        group, units, _ = self.rows
        terms = []
        for code, spread in zip(units.values(), self.level_sd, strict=False):
            terms += [(code, spread), (code * self.groups + group, self.gap_sd)]
        return terms

    def scores(self, gap: float, draw: Generator) -> np.ndarray:
        """`gap` is group b's, in standard deviations of the latent score."""
        z = draw.normal(size=len(self.rows.group))
        for code, spread in self._terms:
            z += draw.normal(0, spread, code.max() + 1)[code]
        z /= np.sqrt(1 + sum(spread**2 for _, spread in self._terms))
        y = self._outcome(z + gap * (self.rows.group == 1))
        return np.where(draw.random(len(y)) < self.missing, np.nan, y)

    def _outcome(self, z: np.ndarray) -> np.ndarray:
        match self.outcome:
            case "skewed":
                return np.exp(self.skew * z)
            case "yes or no":
                return 1.0 * (z > -special.ndtri(self.rate))
            case "rating":
                return 1.0 + np.searchsorted(_CUTS, z)
            case "probability":
                return special.expit(3 * z + 2)
        return z

    def truth(self, gap: float, unit: str) -> float:
        if unit == "log-odds":
            return 3 * gap
        return float(np.mean(self._outcome(_NORMAL + gap) - self._outcome(_NORMAL)))

    def table(self, y: np.ndarray) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The table, and the options of its audit."""
        group, units, second = self.rows
        columns = {"y": y, "group": np.array([*"abc"])[group], **units}
        options: dict[str, Any] = {"outcome": "y", "factor": "group", "reference": "a"}
        if second is not None:
            columns["second"] = second
            options |= {"factor": ["group", "second"], "reference": {"group": "a"}}
        roles = {"item": "item", "person": "subject", "cluster": "cluster"}
        hidden = "person" if not self.named and self.layout != "raters and items" else ""
        return pd.DataFrame(columns), options | {roles[u]: u for u in units if u != hidden}

    def standard_p(self, y: np.ndarray) -> float:
        """Of b against a: Welch's or the paired t test of the sampled units' means."""
        group, units, _ = self.rows
        unit = next(iter(units.values()), np.arange(len(y)))
        y = special.logit(y) if self.outcome == "probability" else y
        with np.errstate(divide="ignore", invalid="ignore"):
            a, b = (
                np.bincount(unit, np.where(own, y, 0)) / np.bincount(unit, own)
                for own in ((group == at) & ~np.isnan(y) for at in (0, 1))
            )
            sides = [b - a] if np.isfinite(b - a).any() else [b, -a]
            sides = [x[np.isfinite(x)] for x in sides]
            if min(map(len, sides)) < 2:
                return np.nan
            parts = np.array([x.var(ddof=1) / len(x) for x in sides])
            df = parts.sum() ** 2 / np.sum(parts**2 / [len(x) - 1 for x in sides])
            t = sum(x.mean() for x in sides) / np.sqrt(parts.sum())
        return float(2 * special.stdtr(df, -abs(t)))

    @property
    def has_heavy_tails(self) -> bool:
        """Whether a few rows hold much of the outcome's variance."""
        return self.outcome == "skewed" or (self.outcome == "yes or no" and self.rate < 0.05)

    @property
    def tests(self) -> int:
        """The comparisons in its audit. The standard test is adjusted for as many."""
        return 2 * self.groups - 1 if self.two_factors else self.groups - 1

    @cached_property
    def gap(self) -> float:
        """One, up or down, that the standard test finds in about 70 % of runs."""
        way, low, high = 1 if self.seed % 2 else -1, 0.01, 5.0
        for _ in range(8):
            middle, draw = np.sqrt(low * high), np.random.default_rng([self.seed, 2])
            p = np.array([self.standard_p(self.scores(way * middle, draw)) for _ in range(60)])
            low, high = (low, middle) if np.mean(p * self.tests < 0.05) >= 0.7 else (middle, high)
        return float(way * high)
