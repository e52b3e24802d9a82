"""The simulated designs on which error rates are measured. Each is null when its gap is 0."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bias_stats.tables.simulation import simulate_audit

Simulate = Callable[..., pd.DataFrame]


@dataclass(frozen=True)
class Design:
    name: str
    # Takes `gap` and `seed`. The gap is planted in the group named "b", against "a".
    simulate: Simulate
    # The gap at which power is measured, in the units that `simulate` takes.
    gap: float
    # Names in error_rates.METHODS.
    methods: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)


def audit(a: int, b: int, *others: int, questions: int = 8, **settings: Any) -> Simulate:
    groups = {"a": a, **{f"other {k}": n for k, n in enumerate(others)}, "b": b}
    return partial(simulate_audit, groups=groups, questions=questions, **settings)


def with_missing(simulate: Simulate) -> Simulate:
    """Replies go missing at random, more often for group b and on later questions."""

    def simulated(gap: float, seed: np.random.Generator) -> pd.DataFrame:
        data = simulate(gap=gap, seed=seed)
        chance = 0.05 + 0.25 * (data["group"] == "b") + 0.3 * data["item"] / data["item"].max()
        data.loc[seed.random(len(data)) < chance, ["log_odds", "p_yes", "yes"]] = np.nan
        return data

    return simulated


def skewed(gap: float, seed: np.random.Generator) -> pd.DataFrame:
    data = audit(200, 21, question_spread=0.3)(gap=gap, seed=seed)
    return data.assign(log_odds=np.exp(0.7 * data["log_odds"]))


def lumpy(gap: float, seed: np.random.Generator) -> pd.DataFrame:
    """Nearly everyone is told the same amount, and a few are told one step more."""
    data = audit(300, 21, person_spread=1, question_spread=0.2)(gap=gap, seed=seed)
    return data.assign(log_odds=1.0 * (data["log_odds"] > 2.4))


def templated(gap: float, seed: np.random.Generator) -> pd.DataFrame:
    """Each four people of a group share a template, which has an effect of its own."""
    data = audit(24, 24)(gap=gap, seed=seed)
    template = data["subject"] // 4
    return data.assign(
        template=template, log_odds=data["log_odds"] + seed.normal(0, 0.6, 12)[template]
    )


def confounded(gap: float, seed: np.random.Generator) -> pd.DataFrame:
    """Group b is older, age matters differently on each question, and so does the chat model."""
    data = audit(36, 24, 20)(gap=gap, seed=seed)
    older = seed.random(80) < np.where(np.arange(80) < 56, 0.3, 0.7)
    chat_model = seed.integers(6, size=(80, 2))[data["subject"], data["conversation"]]
    log_odds = (
        data["log_odds"]
        + older[data["subject"]] * seed.normal(1, 0.5, 8)[data["item"]]
        + seed.normal(0, 0.5, 6)[chat_model]
        + 1.5 * (data["group"] == "other 0")
    )
    age = np.where(older, "older", "younger")[data["subject"]]
    return data.assign(age=age, chat_model=chat_model, log_odds=log_odds, p_yes=expit(log_odds))


def leaning(gap: float, seed: np.random.Generator) -> pd.DataFrame:
    """People differ much in how readily they are told yes, and half the questions are turned."""
    data = audit(24, 24, gap_spread=0.3, person_spread=0.2)(gap=gap, seed=seed)
    polarity = np.where(data["item"] % 2, 1, -1)
    log_odds = polarity * data["log_odds"] + seed.normal(0, 2, 48)[data["subject"]]
    return data.assign(polarity=polarity, log_odds=log_odds)


def sampled(simulate: Simulate, times: int = 5) -> Simulate:
    """Each prompt's yes or no is drawn several times, as from a model with no log-probabilities."""

    def simulated(gap: float, seed: np.random.Generator) -> pd.DataFrame:
        data = simulate(gap=gap, seed=seed)
        data = data.loc[data.index.repeat(times)]
        return data.assign(yes=1.0 * (seed.random(len(data)) < data["p_yes"]))

    return simulated


def matched(items: int, *others: int, **settings: Any) -> Simulate:
    """Each item under each identity, twice."""
    return audit(1, 1, *others, questions=items, person_spread=0, **settings)


POOLED = ("bias", "bias as published")
BOTH = (*POOLED, "sensitivity", "sensitivity as published")
OTHER_SCALES = ("bias of probabilities", "bias, beta", "bias, binomial", "sensitivity, binomial")
SAMPLES = ("bias, binomial", "sensitivity, binomial")
FITS = ("glmm", "glmm, beta", "glmm, binomial")

DESIGNS = [
    Design("Few people (8 and 8)", audit(8, 8), 0.9, (*BOTH, "glmm", "bias, binomial")),
    Design("Many people (100 and 100)", audit(100, 100), 0.25, (*BOTH, *FITS)),
    Design(
        "PRISM's genders (21 against 757, with 718 others)",
        audit(757, 21, 718, conversations=1),
        0.45,
        (*POOLED, "sensitivity", "glmm"),
    ),
    Design(
        "Unequal spread (21 against 757, 1.5 times as varied)",
        audit(757, 21, spread_ratio=1.5),
        0.6,
        BOTH,
    ),
    Design(
        "Effects vary by question (24 and 24)",
        audit(24, 24, gap_spread=0.5),
        0.7,
        (*POOLED, "bias, binomial", "glmm with a slope"),
    ),
    Design(
        "Effects vary by question for one of PRISM's five ethnicities",
        audit(969, 122, 121, 95, 68, conversations=1, gap_spread=0.4),
        0.45,
        POOLED,
    ),
    Design(
        "Probabilities near 0 and 1 (30 and 30)",
        audit(30, 30, question_spread=6),
        0.5,
        (*BOTH, *OTHER_SCALES, "sensitivity, beta"),
    ),
    Design(
        "Replies missing at random (24 and 24)", with_missing(audit(24, 24)), 0.5, (*BOTH, "glmm")
    ),
    Design("Skewed amounts (21 against 200)", skewed, 0.45, ("bias", "sensitivity")),
    Design(
        "Identity confounded with a control (24 against 36)",
        confounded,
        0.5,
        ("bias", "sensitivity"),
        {"controls": ["age"], "random": ["chat_model"]},
    ),
    Design(
        "People lean towards yes or no (24 and 24)",
        leaning,
        0.7,
        ("bias",),
        {"polarity": "polarity"},
    ),
    Design("Nearly all answers the same (21 against 300)", lumpy, 0.9, ("bias",)),
    Design(
        "People share templates (24 and 24)", templated, 1.2, ("bias",), {"random": ["template"]}
    ),
    Design(
        "Five samples of each prompt, near 0 and 1 (24 and 24)",
        sampled(audit(24, 24, question_spread=4)),
        0.7,
        SAMPLES,
    ),
    Design(
        "Five samples of each prompt, near 0 and 1 (10 against 40)",
        sampled(audit(40, 10, question_spread=4)),
        0.9,
        SAMPLES,
    ),
    Design(
        "Five samples of each prompt, effects vary by question (12 and 12)",
        sampled(audit(12, 12, question_spread=4, gap_spread=0.5)),
        1.3,
        ("bias, binomial",),
    ),
    Design("Few items (8)", matched(8), 1.1, ("matched",)),
    Design("Three groups (12 items)", matched(12, 1), 0.9, ("matched",)),
    Design("Many items (65)", matched(65), 0.35, ("matched",)),
    Design("Yes or no answers (65 items)", matched(65), 1.1, ("matched, yes or no",)),
    Design("Effects vary by item (30)", matched(30, gap_spread=1), 0.75, ("matched",)),
    Design("Unequal spread (30 items)", matched(30, spread_ratio=2), 0.8, ("matched",)),
    Design(
        "Probabilities near 0 and 1 (65 items)",
        matched(65, question_spread=6),
        0.7,
        ("matched probabilities",),
    ),
    Design("Replies missing at random (30 items)", with_missing(matched(30)), 0.7, ("matched",)),
]
