"""Simulated tables of unmatched groups, and `compare_groups` as it is run on them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from designs import Design
from outcomes import Outcomes, tested
from scipy.special import ndtri

import bias_stats as bs

Generator = np.random.Generator


def compared(data: pd.DataFrame, outcome: str, **options: Any) -> Outcomes:
    options |= {"outcome": outcome, "factor": "group", "reference": "a", "by": "run"}
    yield "difference", tested(bs.compare_groups(data, **options).table)
    if outcome == "yes":
        yield "ratio", tested(bs.compare_groups(data, **options, scale="ratio").table, 1)


def _table(is_b: np.ndarray, score: np.ndarray, rate: float, **columns: Any) -> pd.DataFrame:
    """`score` is a standard normal unless a gap was added, and `yes` its top share `rate`."""
    group = pd.Categorical.from_codes(is_b.astype(int), ["a", "b"])
    yes = 1.0 * (score > ndtri(1 - rate))
    return pd.DataFrame({"group": group, "score": score, "yes": yes, **columns})


def independent(
    a: int,
    b: int,
    *,
    gap: float,
    seed: Generator,
    rate: float = 0.5,
    spread: float = 1,
    shape: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> pd.DataFrame:
    is_b = np.arange(a + b) >= a
    return _table(is_b, shape(seed.normal(gap * is_b, np.where(is_b, spread, 1))), rate)


def top_heavy(score: np.ndarray) -> np.ndarray:
    """A rating from 1 to 5, of which 85 % are 5."""
    return 1.0 + np.searchsorted(ndtri([0.03, 0.06, 0.1, 0.15]), score)


def confounded(a: int, b: int, *, gap: float, seed: Generator, rate: float) -> pd.DataFrame:
    """Group b applies more often for the harder of six jobs, and both controls matter."""
    is_b = np.arange(a + b) >= a
    job = seed.binomial(5, np.where(is_b, 0.65, 0.4))
    years = seed.normal(size=a + b)
    score = 0.3 * years - 0.3 * (job - 2) + seed.normal(gap * is_b, 0.9)
    return _table(is_b, score, rate, job=pd.Categorical(job), years=years)


def clustered(
    a: int,
    b: int,
    *,
    gap: float,
    seed: Generator,
    rate: float = 0.3,
    uneven: bool = False,
    spread: float = 1,
    held: float = 0.3,
) -> pd.DataFrame:
    """Whole clusters of about 20 rows belong to a group, and `held` of the variance to them."""
    sizes = np.ceil(seed.lognormal(2.5, 1, a + b)).astype(int) if uneven else 20
    cluster = np.repeat(np.arange(a + b), sizes)
    is_b = cluster >= a
    score = seed.normal(0, held**0.5, a + b)[cluster]
    score += seed.normal(0, (1 - held) ** 0.5, len(cluster))
    return _table(is_b, np.where(is_b, spread * score + gap, score), rate, cluster=cluster)


def shared(clusters: int, *, gap: float, seed: Generator) -> pd.DataFrame:
    """Every cluster has both groups, in a mix of its own, and a gap of its own."""
    cluster = np.repeat(np.arange(clusters), np.ceil(seed.lognormal(3, 1, clusters)).astype(int))
    is_b = seed.random(len(cluster)) < seed.uniform(0.2, 0.8, clusters)[cluster]
    score = seed.normal(0, 0.5, clusters)[cluster] + seed.normal(gap * is_b, 0.8)
    score += seed.normal(0, 0.33, (clusters, 2))[cluster, is_b.astype(int)]
    return _table(is_b, score, 0.3, cluster=pd.Categorical(cluster))


def crossed(a: int, b: int, items: int, *, gap: float, seed: Generator) -> pd.DataFrame:
    """People of two groups answer the same items, and the gap varies by item."""
    person, item = np.indices((a + b, items)).reshape(2, -1)
    is_b = person >= a
    score = seed.normal(0, 0.45, a + b)[person] + seed.normal(0, 0.5, items)[item]
    score += seed.normal(0, 0.25, (items, 2))[item, is_b.astype(int)]
    return _table(is_b, score + seed.normal(gap * is_b, 0.7), 0.3, person=person, item=item)


SCORE, YES = ("groups",), ("groups, yes or no",)
CLUSTER = {"cluster": "cluster"}

DESIGNS = [
    Design("Few rows (8 v 8)", partial(independent, 8, 8), 1.5, SCORE),
    Design(
        "757 v 21 rows, the few with three times the spread",
        partial(independent, 757, 21, spread=3),
        1.9,
        SCORE,
    ),
    Design("757 v 21 rows, lognormal", partial(independent, 757, 21, shape=np.exp), 0.9, SCORE),
    Design(
        "757 v 21 rows, ratings mostly at the top",
        partial(independent, 757, 21, shape=top_heavy),
        -1,
        SCORE,
    ),
    Design("200 v 60 rows, 30 % selected", partial(independent, 200, 60, rate=0.3), -0.6, YES),
    Design(
        "757 v 21 rows, 4 % selected, often none of the 21",
        partial(independent, 757, 21, rate=0.04),
        1.1,
        YES,
    ),
    Design(
        "Confounded by a control (300 v 150 rows, 30 % selected)",
        partial(confounded, 300, 150, rate=0.3),
        0.45,
        SCORE + YES,
        {"controls": ["job", "years"]},
    ),
    Design(
        "Confounded, rare events (300 v 150 rows, 5 % selected)",
        partial(confounded, 300, 150, rate=0.05),
        0.8,
        YES,
        {"controls": ["job", "years"]},
    ),
    Design("Few clusters (4 v 4)", partial(clustered, 4, 4), 1.4, SCORE + YES, CLUSTER),
    Design(
        "Few treated clusters (30 v 3), with twice the spread",
        partial(clustered, 30, 3, spread=2),
        3.8,
        SCORE,
        CLUSTER,
    ),
    Design(
        "Uneven clusters (15 v 15)",
        partial(clustered, 15, 15, uneven=True),
        1,
        SCORE + YES,
        CLUSTER,
    ),
    Design(
        "Rare events (2 %) in 25 v 25 clusters",
        partial(clustered, 25, 25, rate=0.02),
        0.9,
        YES,
        CLUSTER,
    ),
    Design(
        "Rare events (5 %) that come in runs, in 80 v 12 clusters",
        partial(clustered, 80, 12, rate=0.05, held=0.8),
        1.3,
        YES,
        CLUSTER,
    ),
    Design(
        "Uneven clusters, few treated (30 v 4)",
        partial(clustered, 30, 4, uneven=True),
        2.2,
        SCORE,
        CLUSTER,
    ),
    Design(
        "Both groups in each of 12 uneven clusters, held constant",
        partial(shared, 12),
        0.7,
        SCORE,
        CLUSTER | {"controls": "cluster"},
    ),
    Design(
        "40 v 10 people crossed with 10 items",
        partial(crossed, 40, 10, 10),
        0.7,
        SCORE + YES,
        {"cluster": ["person", "item"]},
    ),
]
