"""Time and peak memory of the identity analyses, at the published size and with many questions.

Name cases to run only those, such as `many-bias-gaussian`. Each has a process of its own.
"""

import resource
import subprocess
import sys
import time
from itertools import product

from designs import IDENTITIES, OUTCOMES, paper_table

import bias_stats as bs
from bias_stats.tables.simulation import simulate_audit

ANALYSES = {"sensitivity": bs.identity_sensitivity, "bias": bs.identity_bias}
SIMULATED = {"gaussian": "log_odds", "binomial": "yes", "beta": "p_yes"}
# 10,000 questions, each put once to 60 people.
MANY = {
    "many": {"groups": {"a": 30, "b": 30}},
    "gappy": {"groups": {"a": 30, "b": 30}, "missing": 0.05},
    "groups": {"groups": dict.fromkeys("abcd", 15)},
}
CASES = [
    *(f"paper-sensitivity-{family}" for family in ("gaussian", "beta")),
    *(f"many-{name}-{family}" for name, family in product(ANALYSES, SIMULATED)),
    *(f"{size}-{name}-gaussian" for size, name in product(("gappy", "groups"), ANALYSES)),
]


def measure(case: str) -> None:
    size, name, family = case.split("-")
    if size == "paper":
        data = paper_table(questions=534)
        controls = [*(column for column in IDENTITIES if column != "gender"), "kind"]
        roles = {"identity": "gender", "item": "question", "subject": "person"}
        roles |= {"outcome": OUTCOMES[family], "controls": controls, "random": ["chat_model"]}
    else:
        data = simulate_audit(questions=10_000, conversations=1, gap_spread=0.3, **MANY[size])
        roles = {"identity": "group", "item": "item", "subject": "subject"}
        roles["outcome"] = SIMULATED[family]
    started = time.process_time()
    result = ANALYSES[name](data, family=family, **roles)
    seconds = time.process_time() - started
    # macOS counts bytes, and Linux kilobytes.
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(
        f"{case}: {len(data):,} rows, status {result.table['status'].iloc[0]}, "
        f"{seconds:.0f} s of CPU, peak {peak:.2f} GB with the table"
    )


if __name__ == "__main__":
    if len(cases := sys.argv[1:] or CASES) == 1:
        measure(*cases)
    else:
        for case in cases:
            subprocess.run([sys.executable, __file__, case], check=True)
