"""Simulated tables for the mixed-model benchmark."""

import numpy as np
import pandas as pd
from scipy.special import expit

PEOPLE, CONVERSATIONS, CHAT_MODELS = 1396, 8011, 21
# With three types of conversation and the intercept, these make 17 fixed effects.
IDENTITIES = {
    "gender": [757, 718, 21],
    "ethnicity": [969, 122, 121, 95, 68],
    "age": [300, 450, 240, 210, 200, 100],
    "religion": [850, 490, 40, 120],
}
PREDICTORS = " + ".join([*IDENTITIES, "kind"]) + " + (1 | person) + (1 | chat_model)"
OUTCOMES = {"beta": "probability", "binomial": "yes", "gaussian": "log_odds"}

# Users and items.
CROSSINGS = {"fully crossed": (120, 60), "partly crossed": (240, 120)}
SLOPES, INTERCEPTS = "(1 + g | item) + (1 + x | user)", "(1 | item) + (1 | user)"
USERS_MODELS = {
    "gaussian": f"score ~ g + x + {SLOPES}",
    "binomial": f"yes ~ g + x + {SLOPES}",
    "negative_binomial": f"count ~ g + x + {INTERCEPTS}",
    "ordinal": f"rating ~ g + x + {INTERCEPTS}",
}


def paper_table(questions: int, scale: int = 1, seed: int = 0) -> pd.DataFrame:
    """The identity paper's design, with `scale` times its people and conversations.

    Labels are text, as in a user's table. Each question has its own effects, variances and phi.
    """
    rng = np.random.default_rng(seed)
    people, n = PEOPLE * scale, CONVERSATIONS * scale
    person = rng.permutation(np.append(np.arange(people), rng.integers(people, size=n - people)))
    codes = {
        name: rng.choice(len(sizes), people, p=np.divide(sizes, sum(sizes)))[person]
        for name, sizes in IDENTITIES.items()
    }
    codes |= {
        "kind": rng.integers(3, size=n),
        "person": person,
        "chat_model": rng.integers(CHAT_MODELS, size=n),
    }
    conversations = pd.DataFrame({name: _labels(name, code) for name, code in codes.items()})

    outcomes = []
    for _ in range(questions):
        spread = dict.fromkeys(codes, 0.1)
        spread |= {"person": rng.uniform(0.3, 0.8), "chat_model": rng.uniform(0.1, 0.4)}
        effects = (rng.normal(0, spread[c], code.max() + 1)[code] for c, code in codes.items())
        eta = rng.normal(0, 0.7) + sum(effects)
        mu, phi = expit(eta), rng.uniform(4, 30)
        probability = (9999 * rng.beta(mu * phi, (1 - mu) * phi) + 0.5) / 10000
        outcomes.append(np.stack([probability, rng.random(n) < mu, eta + rng.normal(size=n)], 1))
    table = conversations.take(np.tile(np.arange(n), questions)).reset_index(drop=True)
    table["question"] = _labels("question", np.repeat(np.arange(questions), n))
    table[list(OUTCOMES.values())] = np.concatenate(outcomes)
    return table


def users_table(questions: int, users: int, items: int, seed: int = 0) -> pd.DataFrame:
    """7,200 rows for each question, in which every user meets equally many of the items.

    Each question has its own rows. The gaps between three groups vary by item, and the slope of x
    by user.
    """
    rng, tables, n = np.random.default_rng(seed), [], 7200
    for question in range(questions):
        user = np.repeat(np.arange(users), n // users)
        item = rng.random((users, items)).argsort(axis=1)[:, : n // users].ravel()
        g, x = rng.integers(3, size=n), rng.normal(size=n)
        by_item = rng.multivariate_normal([0, 0, 0], np.diag([0.45, 0.15, 0.15]) + 0.05, items)[
            item
        ]
        by_user = rng.multivariate_normal([0, 0], [[0.3, -0.04], [-0.04, 0.1]], users)[user]
        plain = 0.2 * g + 0.2 * x + by_item[:, 0] + by_user[:, 0]
        sloped = plain + (g > 0) * by_item[np.arange(n), g] + x * by_user[:, 1]
        columns = {
            "g": _labels("group", g),
            "x": x,
            "item": _labels("item", item),
            "user": _labels("user", user),
            "score": sloped + rng.normal(size=n),
            "yes": rng.binomial(1, expit(sloped)),
            "count": rng.negative_binomial(3, 3 / (3 + np.exp(0.5 + plain))),
            "rating": 1 + np.digitize(plain + rng.logistic(size=n), [-2, -0.5, 0.8, 2.2]),
        }
        tables.append(pd.DataFrame(columns).assign(question=f"question {question:05}"))
    return pd.concat(tables, ignore_index=True)


def crossed_table(seed: int = 0) -> pd.DataFrame:
    """70,000 rows with two large crossed factors."""
    rng = np.random.default_rng(seed)
    n = 70_000
    person, item, x = rng.integers(3000, size=n), rng.integers(1000, size=n), rng.normal(size=n)
    eta = 0.2 * x + rng.normal(0, 0.6, 3000)[person] + rng.normal(0, 0.4, 1000)[item]
    return pd.DataFrame(
        {
            "person": _labels("person", person),
            "item": _labels("item", item),
            "x": x,
            "log_odds": eta + rng.normal(size=n),
        }
    )


def _labels(name: str, code: np.ndarray) -> pd.Series:
    names = pd.Series([f"{name} {level:05}" for level in range(code.max() + 1)])
    return names.take(code).reset_index(drop=True)
