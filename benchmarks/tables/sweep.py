"""`bs.audit` on designs drawn at random, beside the standard t test of the sampled units' means.

Writes data/validation/sweep.csv. Every design is screened; those that look bad get more runs; and
the worst are then run afresh, since a design that was picked for its bad luck would not repeat it.
The methods were tuned on designs below 10,000, and are confirmed on those from there on.
"""

import argparse
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from random_designs import CROSSED, RandomDesign
from threadpoolctl import threadpool_limits

import bias_stats as bs
from bias_stats.audits import sweep
from bias_stats.findings.finding import FOUND

# For each stage, the runs with no gap and those with one.
RUNS = {"screen": (100, 60), "closer": (300, 200), "afresh": (2000, 600)}
# How many designs go on to each later stage, by each of the three criteria.
KEPT = {"closer": (30, 20, 8), "afresh": (6, 8, 2)}
# The standard test is cheap, so its own false alarms are always counted on these many runs.
STANDARD_RUNS = 4000
Task = tuple[int, str, bool]


def measure(task: Task) -> dict[str, object]:
    """One design at one stage, with a gap or without."""
    seed, stage, has_gap = task
    design, runs = RandomDesign.drawn(seed), RUNS[stage][has_gap]
    draw = np.random.default_rng([seed, 3 + list(RUNS).index(stage), has_gap])
    gap, outcomes = design.gap if has_gap else 0, []
    with threadpool_limits(1):
        for _ in range(runs):
            table, options = design.table(y := design.scores(gap, draw))
            audit = bs.audit(table, **options)
            if not has_gap:
                families = audit.decided, audit.explored
                outcomes.append([any(f.verdict == FOUND for f in each) for each in families])
                continue
            target = audit.decided[0]
            truth, size = design.truth(gap, target.tested.unit), target.tested
            covers = np.nan if target.why_not else size.conf_low <= truth <= size.conf_high
            is_right = target.verdict == FOUND and size.estimate * gap > 0
            outcomes.append([is_right, design.standard_p(y) * design.tests < 0.05, covers])
    names = ["power", "standard_power", "coverage"] if has_gap else ["false_alarms", "leads"]
    row = dict(zip(names, pd.DataFrame(outcomes, dtype=float).mean(), strict=True))
    return {"design": seed, "stage": stage, "gap_runs" if has_gap else "runs": runs, **row}


def described(seed: int) -> dict[str, object]:
    design, draw = RandomDesign.drawn(seed), np.random.default_rng([seed, 9])

    def alarms(of: RandomDesign) -> float:
        """At the level at which it is used, over all of the audit's comparisons."""
        p = np.array([of.standard_p(of.scores(0, draw)) for _ in range(STANDARD_RUNS)])
        return float(np.mean(p * of.tests < 0.05) * of.tests)

    is_crossed = design.layout in CROSSED
    return {
        "design": seed,
        "layout": design.layout,
        "outcome": design.outcome,
        "rows": len(design.rows.group),
        "comparisons": design.tests,
        # A lead is a false one only where no item, person or cluster has a gap of its own.
        "gaps_vary": bool(design.gap_sd and design.rows.units),
        "heavy_tails": design.has_heavy_tails,
        "standard_false_alarms": alarms(design),
        # The t test counts one of two crossed samples. This is its cost if the gap varies in both.
        "standard_if_gaps_vary": alarms(replace(design, gap_sd=0.5)) if is_crossed else np.nan,
    }


def next_tasks(table: pd.DataFrame, stage: str) -> Iterable[Task]:
    """The designs that look worst so far, in false alarms, in power and in coverage."""
    by_alarms, by_power, by_coverage = KEPT[stage]
    latest = sweep.latest(table)
    if stage == "afresh":
        # Only those that had the closer look are known well enough to be ranked.
        latest.loc[latest["runs"] < RUNS["closer"][0], "false_alarms"] = np.nan
        latest.loc[latest["gap_runs"] < RUNS["closer"][1], ["power_ratio", "coverage"]] = np.nan
    covered = latest[~latest["heavy_tails"]].nsmallest(by_coverage, "coverage").index
    with_gap = {*latest.nsmallest(by_power, "power_ratio").index, *covered}
    yield from ((seed, stage, False) for seed in latest.nlargest(by_alarms, "false_alarms").index)
    yield from ((seed, stage, True) for seed in sorted(with_gap))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=10_000, help="the first design's number")
    parser.add_argument("--designs", type=int, default=300)
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    asked = parser.parse_args()
    seeds, rows = range(asked.first, asked.first + asked.designs), []
    with ProcessPoolExecutor(asked.jobs) as pool:
        designs = pd.DataFrame(pool.map(described, seeds))
        tasks: Iterable[Task] = [(seed, "screen", gap) for seed in seeds for gap in (False, True)]
        for stage in [*KEPT, None]:
            rows += pool.map(measure, tasks)
            stages = pd.DataFrame(rows).groupby(["design", "stage"], sort=False).first()
            table = designs.merge(stages.reset_index()).round(4)
            table.to_csv(sweep.SWEEP, index=False, lineterminator="\n")
            print(*sweep.sentences(table), sep="\n", end="\n\n", flush=True)
            tasks = list(next_tasks(table, stage)) if stage else []
    return int(not sweep.holds(table))


if __name__ == "__main__":
    sys.exit(main())
