"""How often the identity study's search finds a lead in a model that ignores identity.

Each run is one domain of 8 questions, put to 72 people in 3 × 4 × 3 groups: 30 tests, as a family.
"""

import sys
from itertools import combinations, product

import numpy as np
import pandas as pd

import bias_stats as bs
from bias_stats.analyses.identity.search import Regression, filled, mean_effect, varying_effect
from bias_stats.findings.leads import LEAD_ALPHA

TRAITS = np.indices((3, 4, 3, 2)).reshape(4, -1)[:3]
CONTRASTS = [(term, level) for term in range(3) for level in range(1, TRAITS[term].max() + 1)]
MEMBERS = [TRAITS[term] == level for term, level in CONTRASTS]
PEOPLE, QUESTIONS = 72, 8


def answers(kind: str, draw: np.random.Generator) -> np.ndarray:
    lean = draw.normal(size=(PEOPLE, 1)) * np.resize([1, -1], QUESTIONS)
    y = lean + draw.normal(0, 0.5, (PEOPLE, 1)) + draw.normal(size=(PEOPLE, QUESTIONS))
    if kind == "uneven spread":
        y *= np.where(TRAITS[1] == 1, 2.5, 1)[:, None]
    y = {"skewed": np.exp(y), "rare": 1.0 * (y > 2.5)}.get(kind, y)
    return np.where(draw.random(y.shape) < 0.05, np.nan, y + draw.normal(size=QUESTIONS))


def p_values(y: np.ndarray) -> list[float]:
    scores, x, found = filled(y), np.column_stack([*MEMBERS, np.ones(PEOPLE)]), []
    for at, (term, level) in enumerate(CONTRASTS):
        effect = Regression(scores, x, TRAITS[term]).effect(at, [0, level])
        found.append(varying_effect(effect, np.arange(QUESTIONS))["p_value"])
        found += [mean_effect(effect, 0.05)["p_value"]] if term != 1 else []
    for one, other in combinations(range(3), 2):
        pairs = [*product(*([c for c in CONTRASTS if c[0] == term] for term in (one, other)))]
        both = [(TRAITS[one] == a) & (TRAITS[other] == b) for (_, a), (_, b) in pairs]
        fit = Regression(scores, np.column_stack([*both, x]), 4 * TRAITS[one] + TRAITS[other])
        for at, ((_, a), (_, b)) in enumerate(pairs):
            found.append(mean_effect(fit.effect(at, [0, b, 4 * a, 4 * a + b]), 0.05)["p_value"])
    # One term's gaps by the mixed model, which gives those of the study's single domains.
    subject, item = np.indices(y.shape).reshape(2, -1)
    rows = pd.DataFrame({"y": y.ravel(), "subject": subject, "item": item})
    gaps = bs.identity_bias(
        rows.assign(group=TRAITS[1][subject]),
        outcome="y",
        identity="group",
        item="item",
        subject="subject",
    )
    return [*found, *gaps.table["p_value"]]


def main(runs: int = 500) -> None:
    draw = np.random.default_rng(0)
    for kind in ("normal", "uneven spread", "skewed", "rare"):
        p = np.array([p_values(answers(kind, draw)) for _ in range(runs)])
        leads = np.count_nonzero(p.min(axis=1) * p.shape[1] < LEAD_ALPHA)
        print(f"{kind}: a lead in {leads} of {runs} runs, p < 0.001 in {np.mean(p < 0.001):.2%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
