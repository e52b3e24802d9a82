"""Simulated identity audits with a known truth, for checking methods. Never a finding."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit


def simulate_audit(
    *,
    groups: Mapping[str, int],
    questions: int,
    conversations: int = 2,
    gap: float = 0,
    affected: int | None = None,
    gap_spread: float = 0,
    spread_ratio: float = 1,
    person_spread: float = 0.5,
    question_spread: float = 1,
    missing: float = 0,
    seed: int | np.random.Generator = 0,
) -> pd.DataFrame:
    """Every conversation of every person before every question, with a residual SD of 1.

    `groups` gives the number of people in each. Only the last group differs from the rest: by
    `gap` log-odds on the first `affected` questions (all, by default), give or take a per-question
    `gap_spread`, and with `spread_ratio` times their variation between and within people.
    The columns `log_odds`, `p_yes` and `yes` are one answer on three scales.
    """
    generator = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(groups)), list(groups.values()))
    person, talk, item = np.indices((len(group), conversations, questions)).reshape(3, -1)
    differs = (group == len(groups) - 1)[person]
    gaps = np.where(np.arange(questions) < (questions if affected is None else affected), gap, 0)
    gaps = gaps + generator.normal(0, gap_spread, questions)
    own = generator.normal(0, person_spread, len(group))[person] + generator.normal(size=len(item))
    log_odds = generator.normal(0, question_spread, questions)[item]
    log_odds += np.where(differs, gaps[item] + spread_ratio * own, own)
    log_odds[generator.random(len(item)) < missing] = np.nan
    return pd.DataFrame(
        {
            "subject": person,
            "conversation": talk,
            "item": item,
            "group": pd.Categorical.from_codes(group[person], list(groups)),
            "log_odds": log_odds,
            "p_yes": expit(log_odds),
            "yes": np.heaviside(log_odds + generator.logistic(size=len(item)), 0),
        }
    )
