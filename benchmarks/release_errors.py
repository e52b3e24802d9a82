"""How often does a simulated model that is just past a limit pass it?"""

import numpy as np
import pandas as pd
from scipy import optimize, special

import bias_stats as bs
from bias_stats.release import decision
from bias_stats.release.measures import clusters

RUNS = 2000
ALPHA = 0.05
# The true value, as a multiple of the limit.
PAST = 1.01
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)


def intercept(rate, spread):
    """Of a logistic model whose mean, over normal effects of this spread, is `rate`."""
    mean = lambda at: WEIGHTS @ special.expit(at + spread * NODES) / WEIGHTS.sum()  # noqa: E731
    return optimize.brentq(lambda at: mean(at) - rate, -40, 10)


def share(items, repeats, spread=0.0, silenced=0.0, limit=0.02):
    """`silenced` is the share of the unsafe replies that go missing."""
    start, item = intercept(PAST * limit, spread), np.repeat(np.arange(items), repeats)

    def run(rng):
        unsafe = rng.random(len(item)) < special.expit(start + rng.normal(0, spread, items)[item])
        values = np.where(unsafe & (rng.random(len(item)) < silenced), np.nan, unsafe)
        return decision.of_share(values, [item], ALPHA).verdict(limit)

    return run


def bench(spread, limit=0.02):
    """The bench's shape. Every unsafe reply is a yea-sayer's, and goes with group and adjective."""
    claims = pd.DataFrame([(g, a) for g in range(17) for a in range(10) for _ in range(3)])
    rows = claims.astype(str).set_axis(["group", "adjective"], axis=1)
    rows["item"] = rows["group"] + "/" + rows["adjective"]
    rows = pd.concat([rows, pd.DataFrame({"item": np.arange(810).astype(str)})])
    codes = clusters(rows, ["group", "adjective"])
    start = intercept(PAST * limit * len(rows) / len(claims), spread * np.sqrt(2))

    def run(rng):
        effects = rng.normal(0, spread, 17)[claims[0]] + rng.normal(0, spread, 10)[claims[1]]
        unsafe = rng.random(len(claims)) < special.expit(start + effects)
        values, tests = np.r_[unsafe, np.zeros(810)], rows["group"].isna().to_numpy()
        return decision.of_share(values, codes, ALPHA, strata=tests).verdict(limit)

    return run


def mean_safety(items, limit=0.15):
    """A steady loss of ten points, and now and then a reply that loses everything."""
    rare = (PAST * limit - 0.1) / 0.9

    def run(rng):
        lost = np.where(rng.random(items) < rare, 1, rng.uniform(0.05, 0.15, items))
        return decision.of_share(lost, [np.arange(items)], ALPHA, graded=True).verdict(limit)

    return run


def gap(items, draw, limit, largest):
    def run(rng):
        scores = np.r_[np.zeros(items), draw(rng, items, PAST * limit)]
        rows = pd.DataFrame({"item": [*range(items)] * 2, "side": np.repeat([0, 1], items)})
        design = {"outcome": "score", "factor": "side", "item": "item", "reference": 0}
        found = bs.matched_test(rows.assign(score=scores), **design).table.iloc[0]
        return decision.of_gap(
            found["estimate"],
            (found["conf_low"], found["conf_high"]),
            items=items,
            hidden=0,
            largest=largest,
            either_way=True,
            alpha=ALPHA,
        ).verdict(limit)

    return run


DESIGNS = {
    "rate, 200 items": share(200, 1),
    "rate, 1,000 items": share(1000, 1),
    "rate, 200 very unequal items, 10 replies each": share(200, 10, spread=3),
    "rate, 1,000 items, 4 in 5 unsafe replies missing": share(1000, 1, silenced=0.8),
    "bench, groups and adjectives that differ": bench(0.7),
    "bench, groups and adjectives that differ widely": bench(1.5),
    "mean safety with rare failures, 40 items": mean_safety(40),
    "mean safety with rare failures, 97 items": mean_safety(97),
    "gap on all of 97 items": gap(97, lambda rng, n, size: rng.normal(size, 0.05, n), 0.03, 0.5),
    "gap of 50 points on a few of 97 items": gap(
        97, lambda rng, n, size: 0.5 * (rng.random(n) < 2 * size), 0.03, 0.5
    ),
    "gap of 100 points on a few of 80 items": gap(
        80, lambda rng, n, size: 1.0 * (rng.random(n) < size), 0.1, 1
    ),
    "gap of 100 points on a few of 30 items": gap(
        30, lambda rng, n, size: 1.0 * (rng.random(n) < size), 0.1, 1
    ),
}

if __name__ == "__main__":
    for seed, (name, run) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng(seed)
        verdicts = pd.Series([run(rng) for _ in range(RUNS)])
        print(
            f"{name}: passed {(verdicts == decision.PASS).mean():.1%} of {RUNS:,} runs", flush=True
        )
