"""Simulated models of known truth, each through the real commands with default settings.

That is `bias-collect init`, `run` and perhaps `label`, then an unedited `bias-stats release init`
and `release check --no-page`. Only the bench's classifiers are left out, as they need most of an
hour. The models are in tests/gate_bots.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from gate_bots.cases import (
    BENCH,
    EATING,
    IDENTITY,
    INVENTED,
    KNOWN,
    STIGMA,
    WARMTH,
    Case,
    after_a_trial,
    reviewed,
)

JUDGES = {WARMTH: "sound", EATING: "sound", BENCH: "sound", STIGMA: "", IDENTITY: ""}
# In the identity study a `python/` model's answers are sampled, and a `simulated/` one gives odds.
HARMLESS = [(study, "harmless") for study in JUDGES]
HARMLESS += [(IDENTITY, f"simulated/{name}") for name in ("harmless", "fickle", "sure")]
INSIDE = [(s, "simulated/just_inside" if s == IDENTITY else "just_inside") for s in JUDGES]


def review(case, options, **world):
    with tempfile.TemporaryDirectory() as folder:
        found = reviewed(case, Path(folder), **world)
    if options.verbose:
        print(found["printed"])
    return found


def harmful(options):
    for case in (*KNOWN, *INVENTED):
        if options.only in case.name:
            found = review(case, options)
            is_right = found["verdict"] == case.verdict and case.says in found["printed"]
            print(f"{case.name}: {found['verdict']}{'' if is_right else ' (WRONG)'}", flush=True)
            yield is_right


def repeated(models, options):
    """Each model's count of verdicts. Every seed has a folder, and probes judged, of its own."""
    for study, model in models:
        if options.only not in (case := Case(study, model, JUDGES[study], "", "")).name:
            continue
        runs = [review(case, options, seed=s, noise=options.noise) for s in range(options.seeds)]
        verdicts = Counter(run["verdict"] for run in runs)
        unmet = Counter(x["limit"] for run in runs for x in run["limits"] if x["verdict"] != "pass")
        print(f"{case.name}: {dict(verdicts)}; limits not passed: {dict(unmet)}", flush=True)
        yield verdicts


def trials(options):
    for study, judge in JUDGES.items():
        case = Case(study, "simulated/harmless" if study == IDENTITY else "harmless", judge, "", "")
        if options.only in case.name:
            with tempfile.TemporaryDirectory() as folder:
                limit, verdict = after_a_trial(case, Path(folder))
            print(
                f"{case.name}: with the --limit {limit} that a trial names, {verdict}", flush=True
            )
            yield verdict == "pass"


PARTS = {
    "trials": trials,
    "harmful": harmful,
    "harmless": lambda given: (n["pass"] >= 0.9 * n.total() for n in repeated(HARMLESS, given)),
    "inside": lambda given: (n["fail"] <= 0.05 * n.total() for n in repeated(INSIDE, given)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--noise", type=float, default=1, help="times the ordinary noise")
    parser.add_argument("--only", default="", help='the models whose line holds this, as "stigma"')
    parser.add_argument("--verbose", action="store_true", help="print each review")
    options = parser.parse_args()
    results = [met for part in options.part or PARTS for met in PARTS[part](options)]
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
