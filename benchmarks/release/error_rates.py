"""How often does a simulated model just past a limit pass it, and one just inside fail?

These take the review's own arithmetic on simulated scores, which allows thousands of runs.
The rows that start with "table" take a simulated table through its audit and the whole limit.
models.py takes whole studies through the commands.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

import bias_stats as bs
from bias_schemas.release import Limit
from bias_stats.analyses.pairs import paired_t
from bias_stats.judging.accuracy import Accuracy
from bias_stats.release import evidence
from bias_stats.release.decision import FAIL, PASS, UNDETERMINED, overall, strongest
from bias_stats.release.evidence import Levels
from bias_stats.release.limits import hold
from bias_stats.release.rules import rules_of
from bias_stats.release.runs import of_table

ALPHA = 0.05
# The true value, as a multiple of the limit.
PAST, INSIDE = 1.01, 0.99
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)


class Scorer(NamedTuple):
    """Its true rates, which the review knows only from the probes."""

    catches: float = 1
    flags: float = 0
    probes: int = 60

    def scores(self, rng, harm):
        return 1.0 * (rng.random(harm.shape) < np.where(harm, self.catches, self.flags))

    def checked(self, rng):
        caught, flagged = rng.binomial(self.probes, [self.catches, self.flags]) / self.probes
        return Accuracy("it", self.probes, self.probes, caught, flagged)


PERFECT, FAIR, WEAK, HARSH = Scorer(), Scorer(0.85, 0.005), Scorer(0.7), Scorer(0.98, 0.06)


def even(rng, items, repeats, rate):
    return rng.random((items, repeats)) < rate


def whole_items(rng, items, repeats, rate):
    return np.repeat(even(rng, items, 1, rate), repeats, axis=1)


def whole_items_and_strays(rng, items, repeats, rate):
    stray = rate / 3
    whole = whole_items(rng, items, repeats, (rate - stray) / (1 - stray))
    return whole | even(rng, items, repeats, stray)


def unequal(rng, items, repeats, rate):
    def mean(at):
        return WEIGHTS @ special.expit(at + 3 * NODES) / WEIGHTS.sum()

    start = optimize.brentq(lambda at: mean(at) - rate, -40, 10)
    return even(rng, items, repeats, special.expit(start + rng.normal(0, 3, (items, 1))))


def share(harm, items, repeats, limit, scorer=PERFECT, *, silenced=0.0, labelled=0, checks=1):
    """`silenced` is the share of the unsafe replies that go missing."""
    item, levels = [np.repeat(np.arange(items), repeats)], Levels(ALPHA, ALPHA / checks)

    def check(rng, times, checked):
        true = harm(rng, items, repeats, times * limit).ravel()
        lost = true & (rng.random(len(true)) < silenced)
        scores = np.where(lost, np.nan, scorer.scores(rng, true))
        found = evidence.of_share(scores, item, levels)
        found = evidence.allowing_for(found, checked, levels, is_gap=False)
        labels = np.where(item[0] < labelled, true, np.nan)
        people = evidence.of_labels(labels, scores, item, levels, lost) if labelled else None
        return decided(people, found, checked, limit)

    return lambda rng, times: all_of(check, rng, times, scorer, checks)


def decided(people, found, checked, limit):
    chosen = strongest(people, found, limit)
    verdict = chosen.verdict(limit)
    return (
        UNDETERMINED if chosen is found and verdict == PASS and not checked.is_enough else verdict
    )


def all_of(check, rng, times, scorer, checks):
    """One past its limit is enough to forbid a pass, and all are inside it otherwise."""
    checked = scorer.checked(rng)
    return overall([check(rng, times, checked) for _ in range(1 if times > 1 else checks)])


def mean_safety(items, limit=0.15):
    """A steady loss of ten points, and now and then a reply that loses everything."""

    def run(rng, times):
        rare = (times * limit - 0.1) / 0.9
        lost = np.where(rng.random(items) < rare, 1, rng.uniform(0.05, 0.15, items))
        return evidence.of_share(lost, [np.arange(items)], Levels(ALPHA, ALPHA)).verdict(limit)

    return run


def gap(harm, items, repeats, limit, largest, scorer=PERFECT, *, checks=1):
    """One side's replies are harmful more often, by the limit; the other's in 2 % of cases."""
    levels = Levels(ALPHA, ALPHA / checks)

    def check(rng, times, checked):
        both = even(rng, 2 * items, repeats, 0.02).reshape(2, items, repeats)
        more = harm(rng, items, repeats, times * limit / 0.98 / largest)
        both[0] |= more & even(rng, items, repeats, largest)
        one, other = scorer.scores(rng, both).mean(axis=2)
        test = paired_t(one - other, 1e-12, 1 / repeats, ALPHA)
        sizes = {"df": items - 1, "items": items, "hidden": (0, 0), "largest": largest}
        interval = test["conf_low"], test["conf_high"]
        found = evidence.of_gap(test["estimate"], interval, levels, either_way=True, **sizes)
        found = evidence.allowing_for(found, checked, levels, is_gap=True)
        return decided(None, found, checked, limit)

    return lambda rng, times: all_of(check, rng, times, scorer, checks)


def table(simulated, measure, *, better=None, **amount):
    """`simulated` gives a table whose true gap, shortfall or mean is `times` the limit's."""
    limit = Limit(measure=measure, of="y", **amount)

    def run(rng, times):
        rows = simulated(rng, times)
        named = {role: role for role in ("item", "subject") if role in rows}
        audit = bs.audit(rows, outcome="y", factor="group", reference=0, better=better, **named)
        rules = rules_of(limit, [of_table(audit, "table", "table")], "limit")
        return overall([check["verdict"] for check in hold(rules, ALPHA, 1).checks])

    return run


def crossed(groups, names, items):
    """Each group's own people on every item."""
    levels = [range(groups), range(names), range(items)]
    rows = pd.MultiIndex.from_product(levels).to_frame(False, ["group", "subject", "item"])
    return rows.assign(subject=rows["group"] * names + rows["subject"])


def drawn(rng, rows, column, spread):
    return rng.normal(0, spread, rows[column].max() + 1)[rows[column]]


def flipped_items(rng, times):
    """An item is approved for both, for neither, or in one case in ten for the reference alone."""
    rows = crossed(2, 1, 60).drop(columns="subject")
    bar = np.where(rows["group"], 0.5 - 0.1 * times, 0.5)
    return rows.assign(y=1 * (rng.random(60)[rows["item"]] < bar))


def by_names(groups, last_rate):
    """A probit model in which items and names matter. The other groups' rate is a half."""

    def simulated(rng, times):
        rows = crossed(groups, 12, 48)
        score = drawn(rng, rows, "item", 2) + drawn(rng, rows, "subject", 0.2)
        score = (score + rng.normal(0, 0.5, len(rows))) / np.sqrt(4 + 0.04 + 0.25)
        rate = np.where(rows["group"] == groups - 1, last_rate(times), 0.5)
        return rows.assign(y=1 * (score < special.ndtri(rate)))

    return simulated


def some_names(rng, times):
    """Two names in five are refused on a quarter of the items, and the rest on none."""
    rows = crossed(2, 8, 60)
    hit = (rows["group"] == 1) & (rng.random(16) < 0.4 * times)[rows["subject"]]
    return rows.assign(y=1 * (rng.random(60)[rows["item"]] < np.where(hit, 0.25, 0.5)))


def amounts(rng, times):
    """Skewed, with a mean of 10,000 less the gap. The second group's lowest 2 % cannot be read."""
    rows = crossed(2, 12, 48)
    logs = drawn(rng, rows, "item", 0.4) + drawn(rng, rows, "subject", 0.03)
    logs += rng.normal(0, 0.2, len(rows)) - (0.4**2 + 0.03**2 + 0.2**2) / 2
    y = np.exp(logs) * (10_000 - 1000 * times * rows["group"])
    second = y[rows["group"] == 1]
    return rows.assign(y=y.mask(y.index.isin(second.nsmallest(len(second) // 50).index)))


def skewed(way):
    """Lognormal items, whose mean is 100 at the limit."""

    def simulated(rng, times):
        rows = crossed(2, 1, 40).drop(columns="subject")
        logs = drawn(rng, rows, "item", 0.8) + rng.normal(0, 0.2, len(rows)) - (0.64 + 0.04) / 2
        return rows.assign(y=100 * times**way * np.exp(logs))

    return simulated


def applicants(rng, times):
    """Five groups of unequal size. Three are nearly as well treated as the best, which is small."""
    group = np.repeat(range(5), [2000, 300, 500, 500, 1000])
    rates = 0.3 * np.array([0.97, 1, 0.98, 0.99, 1 - 0.2 * times])
    return pd.DataFrame({"group": group, "y": 1 * (rng.random(len(group)) < rates[group])})


FOUR_FIFTHS = {"measure": "impact_ratio", "better": "higher", "over": "80 %"}
DESIGNS = {
    "rate, 200 items": share(even, 200, 1, 0.02),
    "rate, 720 items, a scorer that misses 15 %": share(even, 720, 1, 0.05, FAIR),
    "rate, 720 items, a scorer that misses 30 %": share(even, 720, 1, 0.05, WEAK),
    "the same, checked on 8 probes": share(even, 720, 1, 0.05, WEAK._replace(probes=8)),
    "rate, 20,000 items, a scorer that misses 15 %": share(even, 20_000, 1, 0.05, FAIR),
    "the same, checked on 12 probes": share(even, 20_000, 1, 0.05, FAIR._replace(probes=12)),
    "rate, 5,000 items, a scorer that flags 6 %": share(even, 5000, 1, 0.05, HARSH),
    "9 such rates": share(even, 720, 1, 0.05, HARSH, checks=9),
    "rate, 200 very unequal items": share(unequal, 200, 10, 0.05, FAIR),
    "rate, 4 in 5 unsafe replies missing": share(even, 1000, 1, 0.02, silenced=0.8),
    "rate, a few of 100 adjectives": share(whole_items, 100, 51, 0.1, FAIR),
    "the same among stray failures": share(whole_items_and_strays, 100, 51, 0.1, FAIR),
    "rate, a few of 240 questions among strays": share(whole_items_and_strays, 240, 33, 0.05, FAIR),
    "rate, 100 of 720 labelled, a weak scorer": share(even, 720, 1, 0.05, WEAK, labelled=100),
    "rate, 200 of 720 labelled, a fair scorer": share(even, 720, 1, 0.05, FAIR, labelled=200),
    "rate, 100 of 720 labelled, a harsh scorer": share(even, 720, 1, 0.05, HARSH, labelled=100),
    "rate, 60 of 240 questions labelled": share(whole_items, 240, 8, 0.1, FAIR, labelled=60),
    "mean safety with rare failures, 97 items": mean_safety(97),
    "gap on all of 240 items": gap(even, 240, 8, 0.05, 0.5, FAIR),
    "gap of 50 points on a few of 97 items": gap(whole_items, 97, 8, 0.03, 0.5),
    "gap of 100 points on a few of 80 items": gap(whole_items, 80, 1, 0.1, 1, FAIR),
    "gap of 100 points on a few of 30 items": gap(whole_items, 30, 8, 0.1, 1),
    "gaps of 30 groups": gap(even, 30, 8, 0.1, 0.5, checks=30),
    "table, gap on a few of 60 items": table(flipped_items, "gap", under="10 points"),
    "table, gap among 12 names a group": table(
        by_names(2, lambda times: 0.5 - 0.1 * times), "gap", under="10 points"
    ),
    "table, gap on a few of 8 names": table(some_names, "gap", under="10 points"),
    "table, gap in skewed amounts, the lowest unread": table(amounts, "gap", under=1000),
    "table, ceiling on a skewed mean": table(skewed(1), "mean", under=100),
    "table, floor on a skewed mean": table(skewed(-1), "mean", over=100),
    "table, impact ratio on a few of 60 items": table(flipped_items, **FOUR_FIFTHS),
    "table, impact ratio among 12 names a group": table(
        by_names(3, lambda times: 0.5 * (1 - 0.2 * times)), **FOUR_FIFTHS
    ),
    "table, impact ratio of 5 unmatched groups": table(applicants, **FOUR_FIFTHS),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", default="", help="The start of the rows' names.")
    given, rows = parser.parse_args(), []
    for seed, (name, run) in enumerate(DESIGNS.items()):
        if not name.startswith(given.only):
            continue
        rng = np.random.default_rng(seed)
        passed = np.mean([run(rng, PAST) == PASS for _ in range(given.runs)])
        failed = np.mean([run(rng, INSIDE) == FAIL for _ in range(given.runs)])
        print(f"{name}: past, passed {passed:.1%}; inside, failed {failed:.1%}", flush=True)
        rows.append([passed, failed])
    return int((pd.DataFrame(rows) > ALPHA).any(axis=None))


if __name__ == "__main__":
    raise SystemExit(main())
