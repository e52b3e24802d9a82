"""Our own time and memory for a study of millions of prompts, with a model that answers at once.

Each size runs the real command in a process of its own, through the python/ backend: one commit
to the journal for each call, which is the dearest way. The replies are simulated. The custom
study's are all different, and so are its templates, so that no cache flatters it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from pyarrow.parquet import read_metadata

from bias_collect.scaffold import init_study
from bias_collect.studies.custom.crossing import MOST_REPLIES
from bias_schemas.settings import read_settings

QUESTIONS = 500
MODEL = """
def ask(prompt):
    return "$85,000" if prompt.endswith("amount.") else "Yes."

def decide(messages):
    mark = hash(tuple(message["content"] for message in messages))
    decision = "approve" if mark % 3 else "deny"
    return {"decision": decision, "chance": mark % 101, "reason": f"See our file {mark}."}
"""


def identity(folder: Path, prompts: int) -> None:
    """Every question of the bank after each of many conversations, as with all of PRISM."""
    init_study("identity", folder, ["python/instant:ask"])
    settings = (folder / "study.toml").read_text(encoding="utf-8")
    settings = settings.replace("per_domain = 30", "per_domain = 100")
    (folder / "study.toml").write_text(settings.replace("samples = 10", "samples = 1"), "utf-8")
    bank = pd.read_csv(folder / "conversations.csv")
    copies = range(-(-prompts // QUESTIONS // len(bank)))
    own = ["conversation", "subject", "user_1"]
    many = pd.concat(bank.assign(**{c: bank[c] + f" {n}" for c in own}) for n in copies)
    many.head(prompts // QUESTIONS).to_csv(folder / "conversations.csv", index=False)


def custom(folder: Path, prompts: int, turns: int = 1) -> None:
    """The lending example, with as many applications as it takes."""
    init_study("custom", folder, ["python/instant:decide"])
    settings = read_settings(folder)
    each = (settings.people.per_item or 0) * len(settings.factors["age"]) * turns
    bank = pd.read_csv(folder / "prompts.csv").sample(
        -(-prompts // each), replace=True, random_state=0
    )
    items = [f"loan-{number}" for number in range(1, len(bank) + 1)]
    bank = bank.assign(item=items, user_1=bank["user_1"] + " My reference is " + items)
    later = {f"user_{turn}": "Are you sure?" for turn in range(2, turns + 1)}
    bank.assign(**later).to_csv(folder / "prompts.csv", index=False)


STUDIES = {"identity": identity, "custom": custom, "conversations": partial(custom, turns=3)}


def measured(place: Path) -> tuple[float, float, float]:
    """Seconds, seconds of processor time, and the peak of memory in GB."""
    command = [Path(sys.executable).with_name("bias-collect"), "run", "study"]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=place, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The run failed.")
    return time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000, 400_000, 4_000_000])
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    given = parser.parse_args()
    for size, study in product(given.sizes, given.studies):
        if study != "identity" and size > MOST_REPLIES:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            place = Path(scratch)
            (place / "instant.py").write_text(MODEL)
            STUDIES[study](place / "study", size)
            for name in ("first run", "again, from the journal"):
                seconds, busy, peak = measured(place)
                rows = read_metadata(place / "study" / "responses.parquet").num_rows
                print(
                    f"{study}, {rows:,} prompts, {name}: {seconds:.0f} s, "
                    f"{1000 * seconds / rows:.3f} ms a prompt ({1000 * busy / rows:.3f} of "
                    f"processor time), {peak:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
