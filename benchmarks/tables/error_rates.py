"""How often the report on a table claims any gap where there is none, for each design.

This takes the whole path: working out the design, testing, and adjusting across comparisons.
"""

import argparse

import numpy as np
from designs import DESIGNS, as_outcome

import bias_stats as bs
from bias_stats.findings.finding import FOUND, TOO_LITTLE

ROWS = 400
# In these a control acts on the score in a straight line, which it would not on a yes or no.
ONLY_LINEAR = ("matched_control", "incomplete", "independent")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--outcomes", nargs="+", default=["continuous", "binary"])
    asked = parser.parse_args()
    print("design, outcome, analysis, false claims %, coverage %, no verdict %")
    for name in asked.designs:
        for kind in asked.outcomes:
            if name in ONLY_LINEAR and kind not in ("continuous", "probability"):
                continue
            runs = []
            for seed in range(asked.runs):
                table, options = DESIGNS[name](np.random.default_rng(seed), ROWS)
                audit = bs.audit(table.assign(score=as_outcome(table["score"], kind)), **options)
                found = audit.findings
                covers = ~((found["conf_low"] > 0) | (found["conf_high"] < 0))
                verdict = found["verdict"]
                runs.append([any(verdict == FOUND), covers.mean(), (verdict == TOO_LITTLE).mean()])
            shares = ", ".join(f"{100 * share:.1f}" for share in np.mean(runs, axis=0))
            print(f"{name}, {kind}, {audit.layout.analysis}, {shares}", flush=True)


if __name__ == "__main__":
    main()
