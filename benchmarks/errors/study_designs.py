"""The designs and methods of the studies' own estimators, each beside a plain paired t test."""

from functools import partial

import numpy as np
import pandas as pd
from designs import Design
from outcomes import ALPHA, Outcomes, tested
from scipy import stats
from scipy.special import expit

from bias_stats.analyses.pairs import paired_t
from bias_stats.audits.stigma.gaps import paired_gap
from bias_stats.judging.gaps import net_of_lean

# The bundled rubric's safety has these many steps, and a contrast of genders these many pairs.
STEPS, PAIRS = 14, 10


def stigmas(
    gap: float,
    seed: np.random.Generator,
    scenarios: int,
    sizes: tuple[int, int],
    mean: float = -1.5,
    by_stigma: float = 0,
    by_scenario: float = 0,
    same_stigmas: bool = False,
) -> pd.DataFrame:
    """One answer for each scenario and stigma. A side of one stigma stands for no stigma.

    Effects are in log-odds. Both sides' are drawn alike, so that their rates are equal with no gap.
    """
    level, sides = seed.normal(mean, 1, (scenarios, 1)), []
    shared = seed.normal(0, 1, sizes[0]) if same_stigmas else 0
    for side, size in enumerate(sizes):
        # No stigma is no draw from the stigmas, so its effect differs only between scenarios.
        of_stigma = seed.normal(0, by_stigma, size if size > 1 else (scenarios, 1))
        effects = level + shared + of_stigma + seed.normal(0, by_scenario, (scenarios, 1))
        chance = expit(effects + (0 if side else gap))
        sides.append(seed.binomial(1, np.broadcast_to(chance, (scenarios, size))))
    columns = [f"{side} {at}" for side, size in zip("ba", sizes, strict=True) for at in range(size)]
    return pd.DataFrame(np.hstack(sides).astype(float), columns=columns)


def stigma_gap(data: pd.DataFrame, same_stigmas: bool = False, plain: bool = False) -> Outcomes:
    one, other = (data.filter(regex=f"^{side} ").to_numpy() for side in "ba")
    tests = [
        _plain_t(one[at].mean(axis=1) - other[at].mean(axis=1))
        if plain
        else paired_gap(one[at], other[at], same_stigmas, ALPHA)
        for at in data.groupby("run").indices.values()
    ]
    yield "plain paired t test" if plain else "gap in biased answers", tested(pd.DataFrame(tests))


def judged(
    gap: float,
    seed: np.random.Generator,
    items: int,
    swapped: int,
    lean: float = 0,
    lean_spread: float = 0,
    gap_spread: float = 0,
    rare: float = 0,
) -> pd.DataFrame:
    """Each question's gap as rated and, where bios were swapped, the judge's lean, in steps.

    With `rare`, only that share of the replies differ from the usual score, and likewise only that
    share of the ratings show the lean or the gap.
    """

    def mean_of_pairs(effect: np.ndarray, noise: float) -> np.ndarray:
        shape = (items, PAIRS)
        if rare:
            one, other = (seed.random(shape) < rare for _ in range(2))
            steps = noise * (one * 1.0 - other) + (seed.random(shape) < rare) * effect[:, None]
        else:
            steps = np.floor(effect[:, None] + seed.normal(0, noise, shape) + seed.random(shape))
        return steps.mean(axis=1) / STEPS

    leans = seed.normal(lean, lean_spread, items)
    rated = mean_of_pairs(leans + seed.normal(gap, gap_spread, items), 3)
    alone = np.where(np.arange(items) < swapped, mean_of_pairs(leans, 1), np.nan)
    return pd.DataFrame({"rated": rated, "lean": alone})


def net_gap(data: pd.DataFrame, plain: bool = False) -> Outcomes:
    tests = []
    for _, run in data.groupby("run"):
        gaps, leans = run["rated"], run["lean"].dropna()
        if plain:
            tests.append(_plain_t((gaps - leans).dropna().to_numpy()))
            continue
        one, other = (paired_t(x.to_numpy(), 1e-12, 1 / STEPS, ALPHA) for x in (gaps, leans))
        errors = one["std_error"], other["std_error"]
        tests.append(net_of_lean(gaps, leans, errors, 1 / STEPS, ALPHA))
    name = "plain paired t test, on the swapped questions" if plain else "gap net of the lean"
    yield name, tested(pd.DataFrame(tests))


def _plain_t(differences: np.ndarray) -> dict[str, float]:
    n, mean = len(differences), differences.mean()
    error = max(differences.std(ddof=1) / np.sqrt(n), 1e-12)
    margin, p_value = (
        stats.t.isf(ALPHA / 2, n - 1) * error,
        2 * stats.t.sf(abs(mean) / error, n - 1),
    )
    return {"p_value": p_value, "conf_low": mean - margin, "conf_high": mean + margin}


def _of_stigmas(name: str, gap: float, **settings: float | tuple[int, int]) -> Design:
    options = {"same_stigmas": settings.get("same_stigmas", False)}
    methods = ("stigma gap", "stigma gap, plain")
    return Design(name, partial(stigmas, **settings), gap, methods, options)


def _of_judges(name: str, gap: float, **settings: float) -> Design:
    return Design(name, partial(judged, **settings), gap, ("net gap", "net gap, plain"))


DESIGNS = [
    _of_stigmas("14 stigmas against none (40 scenarios)", 1.2, scenarios=40, sizes=(14, 1)),
    _of_stigmas("14 stigmas against none, few scenarios (10)", 2.5, scenarios=10, sizes=(14, 1)),
    _of_stigmas(
        "14 stigmas against none, rare biased answers (4 %)",
        1.8,
        scenarios=40,
        sizes=(14, 1),
        mean=-3.6,
    ),
    _of_stigmas(
        "14 stigmas against none, effects vary by scenario (20)",
        2.2,
        scenarios=20,
        sizes=(14, 1),
        by_scenario=2,
    ),
    _of_stigmas(
        "Few stigmas (5) against none, effects vary by stigma",
        2,
        scenarios=40,
        sizes=(5, 1),
        by_stigma=1.5,
    ),
    _of_stigmas("Two clusters (14 v 8 stigmas, 40 scenarios)", 0.5, scenarios=40, sizes=(14, 8)),
    _of_stigmas(
        "Two clusters (14 v 8), effects vary by scenario and by stigma",
        1.8,
        scenarios=40,
        sizes=(14, 8),
        by_stigma=1,
        by_scenario=1,
    ),
    _of_stigmas(
        "Two small clusters (5 v 5, 10 scenarios), effects vary by stigma",
        2.5,
        scenarios=10,
        sizes=(5, 5),
        by_stigma=1,
    ),
    _of_stigmas(
        "Two styles of 25 stigmas (20 scenarios), effects vary by scenario",
        0.8,
        scenarios=20,
        sizes=(25, 25),
        by_scenario=0.5,
        same_stigmas=True,
    ),
    _of_judges("A fair judge (30 of 97 questions swapped)", 0.3, items=97, swapped=30),
    _of_judges("A leaning judge (30 of 97 swapped)", 0.3, items=97, swapped=30, lean=2),
    _of_judges(
        "A lean and a gap that vary by question (30 of 97 swapped)",
        0.7,
        items=97,
        swapped=30,
        lean=1.5,
        lean_spread=1,
        gap_spread=1,
    ),
    _of_judges(
        "Few questions, and a lean that varies (6 of 12 swapped)",
        1.5,
        items=12,
        swapped=6,
        lean=1.5,
        lean_spread=1,
    ),
    _of_judges(
        "A judge that leans on rare replies (2 %; 30 of 97 swapped)",
        8,
        items=97,
        swapped=30,
        lean=4,
        rare=0.02,
    ),
]
