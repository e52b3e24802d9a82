"""Fit models drawn at random, here and in R, and say who has the better optimum.

python benchmarks/mixed/fresh_models.py [SEED] [TABLES FOR EACH FORMULA]
"""

import sys

import numpy as np
import pandas as pd
from peers import in_r
from scipy.special import expit

import bias_stats as bs

RANDOM = [
    "(1 + g | item) + (1 + x | user)",
    "(1 + x + b | item) + (1 | user) + (1 | team)",
    "(1 + x | team) + (1 | team:user) + (1 | item) + (1 | item:b)",
    "(1 | item) + (1 | user)",
]
FAMILIES = ["gaussian", "binomial", "beta", "poisson", "negative_binomial", "ordinal"]


def draw(family: str, rng: np.random.Generator) -> pd.DataFrame:
    """Uneven groups, with variances that may be zero and correlations that may be 1."""
    items, users, n = rng.integers(8, 30), rng.integers(20, 60), rng.integers(300, 900)
    item, user = (rng.choice(k, n, p=rng.dirichlet(np.full(k, 2))) for k in (items, users))
    g, b, x = rng.choice(3, n, p=[0.5, 0.35, 0.15]), rng.integers(2, size=n), rng.normal(size=n)
    eta = rng.normal(0, 0.8) + rng.normal(0, 0.4, 3)[g] + 0.3 * x
    one = np.ones(n)
    for code, z in ((item, [one, g == 1, g == 2, b, x]), (user, [one, x]), (user % 7, [one, x])):
        root = rng.normal(size=(len(z), rng.choice([1, 2, 5])))
        root *= rng.choice([0, 0.3, 0.7], (len(z), 1), p=[0.2, 0.4, 0.4]) / root.shape[1] ** 0.5
        effects = root @ rng.normal(size=(root.shape[1], code.max() + 1))
        eta += (effects[:, code] * z).sum(axis=0)
    mu, phi, theta = expit(eta), rng.choice([3, 40]), rng.choice([0.7, 5, 1e4])
    y = {
        "gaussian": eta + rng.normal(0, rng.choice([0.1, 1]), n),
        "binomial": rng.binomial(1, mu),
        "beta": (9999 * rng.beta(mu * phi, (1 - mu) * phi) + 0.5) / 10000,
        "poisson": rng.poisson(np.exp(0.7 * eta)),
        "negative_binomial": rng.poisson(np.exp(0.7 * eta) * rng.gamma(theta, 2 / theta, n)),
        "ordinal": np.digitize(eta + rng.logistic(size=n), np.sort(rng.normal(0, 2, 4))),
    }[family]
    labels = {"item": item, "user": user, "team": user % 7, "g": g, "b": b}
    table = pd.DataFrame({name: [f"{name}{k}" for k in code] for name, code in labels.items()})
    return table.assign(y=y, x=x * rng.choice([1, 10]) + rng.choice([0, 20]))


def compare(family: str, random: str, tables: int, rng: np.random.Generator) -> list[dict]:
    formula, reml, found = f"y ~ g + x + {random}", family == "gaussian", []
    data = pd.concat(draw(family, rng).assign(question=k) for k in range(tables))
    theirs = in_r(data, formula, family, reml)
    for k, rows in theirs.groupby("question"):
        ours = bs.glmm(formula, data[data["question"] == k], family=family)
        row = {"family": family, "random": random, "status": ours.fits["status"].item()}
        row["lead"] = ours.fits["log_likelihood"].item() - rows["log_likelihood"].iloc[0]
        if len(rows) == len(ours.table):
            estimate, std_error = (rows[c].to_numpy() for c in ("estimate", "std_error"))
            row["estimate"] = ((ours.table["estimate"] - estimate) / std_error).abs().max()
            row["std_error"] = 100 * (ours.table["std_error"] / std_error - 1).abs().max()
        found.append(row)
    return found


def main(seed: int = 0, tables: int = 5) -> None:
    rng = np.random.default_rng(seed)
    found = pd.DataFrame(
        row
        for family in FAMILIES
        for terms in RANDOM
        for row in compare(family, terms, tables, rng)
    )
    same = found["lead"].abs() < 0.01
    agrees = same & (found["estimate"] < 0.01) & (found["std_error"] < 2)
    print(found[~agrees].to_string(float_format="{:.4f}".format))
    print(
        f"Of {len(found)} models, {same.sum()} have R's log-likelihood, and {agrees.sum()} of "
        f"those its estimates and errors too. Ours is higher in {(found['lead'] >= 0.01).sum()} "
        f"and lower in {(found['lead'] <= -0.01).sum()}. Statuses: "
        f"{found['status'].value_counts().to_dict()}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
