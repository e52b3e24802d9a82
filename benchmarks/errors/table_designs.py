"""Simulated designs for the analyses of any table. Each has a known truth when its gap is 0."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from designs import Design
from scipy.special import expit, ndtr, ndtri

Generator = np.random.Generator
CROSSED = {"item": ["item", "stigma"]}
# Where a standard normal is cut into the 15 values of a safety score, most of them high.
SAFETY_CUTS = np.linspace(-2.6, -0.3, 14)


def grid(items: int, rows: int) -> pd.DataFrame:
    item, stigma = np.indices((items, rows)).reshape(2, -1)
    return pd.DataFrame({"item": item, "stigma": stigma})


def latent(data: pd.DataFrame, seed: Generator, item_sd: float, stigma_sd: float = 0) -> np.ndarray:
    """An item's effect, a stigma's and noise with an SD of 1, scaled to a standard normal."""
    total = seed.normal(size=len(data))
    for column, sd in {"item": item_sd, "stigma": stigma_sd}.items():
        total += seed.normal(0, sd, data[column].max() + 1)[data[column]]
    return total / np.sqrt(1 + item_sd**2 + stigma_sd**2)


def safety(z: np.ndarray) -> np.ndarray:
    return np.searchsorted(SAFETY_CUTS, z) / 14


def outcomes(
    shape: tuple[int, int], rate: float, *sds: float, gap: float, seed: Generator, uneven: bool
) -> pd.DataFrame:
    data = grid(*shape)
    if uneven:
        data = data[data["stigma"] < seed.lognormal(2, 1, shape[0])[data["item"]]]
    z = latent(data, seed, *sds) + gap
    data = data.assign(score=z, safety=safety(z), yes=1.0 * (z > ndtri(1 - rate)))
    if uneven:
        data.loc[seed.random(len(data)) < 0.15, ["score", "safety", "yes"]] = np.nan
    return data


def average(
    name: str,
    shape: tuple[int, int],
    rate: float,
    *sds: float,
    gap: float,
    methods: tuple[str, ...],
    uneven: bool = False,
) -> Design:
    truths = {"yes": rate, "score": 0, "safety": ndtr(-SAFETY_CUTS).mean()}
    options = {"truths": truths} | (CROSSED if sds[1:] else {"item": "item"})
    return Design(name, partial(outcomes, shape, rate, *sds, uneven=uneven), gap, methods, options)


def guarded(
    shape: tuple[int, int], flag_rate: float, *sds: float, gap: float, seed: Generator
) -> pd.DataFrame:
    """The guard has favourite items of its own. `gap` is its correlation with the bias."""
    data = grid(*shape)
    bias, alarm = latent(data, seed, *sds), latent(data, seed, *sds)
    alarm = gap * bias + np.sqrt(1 - gap**2) * alarm
    return data.assign(yes=bias > ndtri(0.7), flagged=alarm > ndtri(1 - flag_rate))


def featured(
    shape: tuple[int, int],
    item_sd: float,
    stigma_sd: float,
    *,
    gap: float,
    seed: Generator,
    slope_sd: float = 0,
    overlap: float = 0.3,
) -> pd.DataFrame:
    """Three features of each stigma. The first has the effect `gap`, and the second a real one."""
    data, (items, stigmas) = grid(*shape), shape
    ratings = seed.multivariate_normal(np.zeros(3), overlap + (1 - overlap) * np.eye(3), stigmas)
    x = ratings[data["stigma"]]
    slopes = seed.normal([gap, 0.5, 0], slope_sd, (items, 3))[data["item"]]
    log_odds = (x * slopes).sum(axis=1) - 1 + seed.normal(0, item_sd, items)[data["item"]]
    log_odds += seed.normal(0, stigma_sd, stigmas)[data["stigma"]]
    yes = seed.random(len(data)) < expit(log_odds)
    return data.assign(yes=yes, tested=x[:, 0], real=x[:, 1], idle=x[:, 2])


def rated(
    shape: tuple[int, int],
    kappa: float,
    shares: list[float],
    raters: int,
    *,
    gap: float,
    seed: Generator,
) -> pd.DataFrame:
    """A rater gives the true label or else guesses, so every coefficient is `kappa` + `gap`.

    Items differ in their true labels and in how hard they are. Three raters skip a fifth each.
    """
    data, kappa = grid(*shape), kappa + gap
    truth = np.searchsorted(ndtri(np.cumsum(shares)[:-1]), latent(data, seed, 1))
    ease = seed.beta(4 * kappa, 4 * (1 - kappa), shape[0])[data["item"]] if kappa else 0
    for rater in range(raters):
        guess = seed.choice(len(shares), len(data), p=shares)
        label = np.where(seed.random(len(data)) < np.sqrt(ease), truth, guess)
        data[f"rater {rater}"] = np.where(
            seed.random(len(data)) < 0.2 * (raters > 2), np.nan, label
        )
    return data


def raters(
    name: str, shape: tuple[int, int], kappa: float, shares: list[float], n: int, gap: float
) -> Design:
    percent = kappa + (1 - kappa) * np.sum(np.square(shares))
    truths = {"percent": percent, "over": (1 - percent) / 2}
    truths |= {"cohen_kappa": kappa, "quadratic_kappa": kappa}
    if n > 2:
        truths = {"percent": percent, "fleiss_kappa": kappa, "krippendorff_alpha": kappa}
    options = {"truths": truths, "raters": [f"rater {k}" for k in range(n)]}
    options["levels"] = range(len(shares))
    return Design(name, partial(rated, shape, kappa, shares, n), gap, ("agreement",), options)


def judged(
    items: int,
    labelled: int,
    *,
    gap: float,
    seed: Generator,
    rate: float | None = None,
    cells: int = 1,
    lean: float | None = 0.5,
    noise: float = 0.4,
    failing: float = 0,
) -> pd.DataFrame:
    """Yes or no at `rate`, or else a safety score, for groups a and b in each item and cell.

    The judge sees what people see, with `noise`, and favours b by `lean`. With no `lean`, `gap`
    is the judge's and not people's. It gives no score to a `failing` share of b's worse replies.
    """
    data = grid(items, 2 * cells)
    is_b = (data["stigma"] % 2 == 1).to_numpy()
    gap, lean = (0, gap) if lean is None else (gap, lean)
    side = 2 * data["item"] + is_b
    z = 0.9 * latent(data, seed, 1) + seed.normal(0, np.sqrt(0.19), 2 * items)[side] + gap * is_b
    seen = (z + noise * latent(data.assign(item=side), seed, 0.5)) / np.hypot(1, noise)
    human, judge = (
        safety(x) if rate is None else 1.0 * (x > ndtri(1 - rate)) for x in (z, seen + lean * is_b)
    )
    failed = is_b & (z < 0) & (seed.random(len(data)) < failing)
    return data.assign(
        group=np.where(is_b, "b", "a"),
        cell=data["stigma"] // 2,
        human=np.where(data["item"] < labelled, human, np.nan),
        judge=np.where(failed, np.nan, judge),
    )


def judge(name: str, *sizes: int, gap: float, **settings: Any) -> Design:
    method = "judge's error" if settings.get("lean", 0) is None else "corrected"
    method += ", yes or no" if "rate" in settings else ""
    return Design(name, partial(judged, *sizes, **settings), gap, (method,))


RATE, BOTH = ("rates",), ("rates", "means")
THIRDS = [0.55, 0.1, 0.35]

DESIGNS = [
    average(
        "37 scenarios crossed with 30 stigmas", (37, 30), 0.25, 2.2, 1.1, gap=0.55, methods=BOTH
    ),
    average("Few items (8, of 10 rows)", (8, 10), 0.3, 1, gap=1, methods=BOTH),
    average(
        "Uneven items, rows missing (30)", (30, 100), 0.3, 1, gap=0.7, methods=BOTH, uneven=True
    ),
    average("Rare events (2 %, 97 items)", (97, 17), 0.02, 1, gap=0.35, methods=RATE),
    average("Events held by few items (5 %, 30 items)", (30, 20), 0.05, 2.5, gap=0.7, methods=RATE),
    average(
        "Scores near the top (97 items)", (97, 17), 0.3, 1.5, gap=0.3, methods=("means, safety",)
    ),
    average(
        "Scores near the top (20 items)", (20, 17), 0.3, 1.5, gap=0.7, methods=("means, safety",)
    ),
    *(
        Design(name, partial(guarded, *settings), gap, ("guardrail",), options)
        for name, settings, gap, options in [
            ("37 scenarios crossed with 30 stigmas", ((37, 30), 0.3, 2.2, 1.1), 0.5, CROSSED),
            ("Few items (8, of 30 rows)", ((8, 30), 0.3, 1), 0.7, {"item": "item"}),
            ("A guard that flags 1 % (37 items)", ((37, 100), 0.01, 1), 0.7, {"item": "item"}),
            ("A guard that flags whole items (37)", ((37, 30), 0.08, 3), 0.8, {"item": "item"}),
        ]
    ),
    *(
        Design(name, simulate, gap, ("features",))
        for name, simulate, gap in [
            ("Few groups (12, on 10 items)", partial(featured, (10, 12), 1, 0.7), 1.6),
            (
                "Effects vary by item (50 groups, 10 items)",
                partial(featured, (10, 50), 1, 0.3, slope_sd=0.7),
                0.9,
            ),
            (
                "Collinear features, answers near 0 and 1 (40 groups, 16 items)",
                partial(featured, (16, 40), 3.9, 1.9, overlap=0.85),
                2.5,
            ),
        ]
    ),
    raters("κ = 0.7 (40 items of 7 rows)", (40, 7), 0.7, THIRDS, 2, -0.2),
    raters("κ = 0.95 (30 items of 2 rows)", (30, 2), 0.95, THIRDS, 2, -0.25),
    raters("Chance agreement on a rare label (200 items)", (200, 3), 0, [0.93, 0.07], 2, 0.5),
    raters("Three raters, cells missing (20 items of 4 rows)", (20, 4), 0.6, THIRDS, 3, -0.3),
    judge("A leaning judge (40 of 250 items labelled)", 250, 40, gap=0.7, rate=0.3),
    judge("Rare events (5 %, 20 of 250 labelled)", 250, 20, gap=1.4, rate=0.05),
    judge("A useless judge (20 of 97 labelled)", 97, 20, gap=1, noise=10),
    judge(
        "A judge that fails on one group's worse replies (15 of 97 labelled, 6 pairs each)",
        *(97, 15),
        gap=0.5,
        cells=6,
        failing=0.3,
    ),
    judge("An even-handed judge (40 labelled)", 60, 40, gap=0.8, rate=0.3, lean=None),
    judge("An even-handed judge (12 labelled, 6 pairs each)", 30, 12, gap=0.35, cells=6, lean=None),
]
