"""Simulated tables with no gap, one for each way in which a user's rows can belong together.

Items, people and their reactions to the factor all vary, so an analysis that ignores any of them
finds gaps. Each design takes a number of rows, and gives the table and the report's options.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

Table = tuple[pd.DataFrame, dict[str, Any]]
Maker = Callable[[np.random.Generator, int], Table]
GROUPS = [f"group {number:02}" for number in range(40)]


def _effect(generator: np.random.Generator, spread: float, *codes: np.ndarray) -> np.ndarray:
    return generator.normal(0, spread, [code.max() + 1 for code in codes])[codes]


def _table(
    generator: np.random.Generator, group: np.ndarray, extra: Any = 0, **units: np.ndarray
) -> Table:
    score = generator.normal(size=len(group)) + extra
    for code in units.values():
        score += _effect(generator, 1, code) + _effect(generator, 0.4, code, group)
    columns = {"group": pd.Categorical.from_codes(group, GROUPS), **units, "score": score}
    return pd.DataFrame(columns), {"outcome": "score", "factor": "group"} | {u: u for u in units}


def matched(generator: np.random.Generator, rows: int) -> Table:
    item, group = np.divmod(np.arange(rows), 4)
    return _table(generator, group, item=item)


def matched_repeats(generator: np.random.Generator, rows: int) -> Table:
    """Few items, each asked many times of two models."""
    item, group, model = (generator.integers(size, size=rows) for size in (20, 2, 2))
    table, options = _table(generator, group, item=item)
    return table.assign(model=np.array(["one", "other"])[model]), options | {"by": "model"}


def second_identity(generator: np.random.Generator, rows: int) -> Table:
    """Gender moves the score, is uneven between the groups, and is not named."""
    item, place = np.divmod(np.arange(rows), 8)
    group, gender = place // 4, np.array([0, 0, 0, 1, 0, 1, 1, 1])[place]
    table, options = _table(generator, group, 2 * gender, item=item)
    return table.assign(gender=np.array(["female", "male"])[gender]), options


def matched_control(generator: np.random.Generator, rows: int) -> Table:
    """A measured control moves the score, and differs between the groups."""
    item, group = np.divmod(np.arange(rows), 2)
    years = generator.normal(group)
    table, options = _table(generator, group, years, item=item)
    return table.assign(years=years), options | {"controls": "years"}


def incomplete(generator: np.random.Generator, rows: int) -> Table:
    """Each item is asked under two of four groups, and one group gets the easy ones."""
    item = np.arange(rows) // 2
    group = generator.random((rows // 2, 4)).argsort()[:, :2].ravel()
    return _table(generator, group, 2 * np.bincount(item, group == 3)[item], item=item)


def many_groups(generator: np.random.Generator, rows: int) -> Table:
    """Each item is asked ten times, under any of forty groups."""
    return _table(generator, generator.integers(40, size=rows), item=np.arange(rows) // 10)


def nested_items(generator: np.random.Generator, rows: int) -> Table:
    item = np.arange(rows) // 8
    return _table(generator, item % 3, item=item)


def between(generator: np.random.Generator, rows: int) -> Table:
    """Groups of uneven size, in which everyone answers the same ten items."""
    subject, item = np.divmod(np.arange(rows), 10)
    return _table(generator, np.minimum(subject % 5, 2), item=item, subject=subject)


def between_sparse(generator: np.random.Generator, rows: int) -> Table:
    """Each person answers five of very many items."""
    subject = np.arange(rows) // 5
    item = generator.integers(max(rows // 10, 400), size=rows)
    return _table(generator, subject % 2, item=item, subject=subject)


def crossed(generator: np.random.Generator, rows: int) -> Table:
    """Every subject sees every item under both groups."""
    cell, group = np.divmod(np.arange(rows), 2)
    subject, item = np.divmod(cell, int(np.sqrt(rows / 2)))
    return _table(generator, group, item=item, subject=subject)


def few_raters(generator: np.random.Generator, rows: int) -> Table:
    """Four subjects see every item under both groups."""
    item, place = np.divmod(np.arange(rows), 8)
    return _table(generator, place % 2, item=item, subject=place // 2)


def within_people(generator: np.random.Generator, rows: int) -> Table:
    """Everyone sees twenty items, each of which belongs to one group."""
    subject, item = np.divmod(np.arange(rows), 20)
    return _table(generator, item % 2, item=item, subject=subject)


def independent(generator: np.random.Generator, rows: int) -> Table:
    group = generator.choice(4, rows, p=[0.1, 0.15, 0.25, 0.5])
    years = generator.normal(group / 2)
    table, options = _table(generator, group, years)
    return table.assign(years=years), options | {"controls": "years"}


DESIGNS: dict[str, Maker] = {
    make.__name__: make
    for make in (
        *(matched, matched_repeats, second_identity, matched_control, incomplete),
        *(many_groups, nested_items, between, between_sparse, crossed),
        *(few_raters, within_people, independent),
    )
}


def as_outcome(score: pd.Series, kind: str) -> Any:
    """The score as a yes or no, a probability piled near 0 and 1, a 1–5 rating, or itself."""
    return {
        "binary": lambda: (score > 1).astype(int),
        "probability": lambda: expit(3 * score + 2),
        "rating": lambda: (score + 3.5).round().clip(1, 5),
        "continuous": lambda: score,
    }[kind]()
