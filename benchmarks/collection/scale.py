"""Our own time and memory for a study of millions of prompts, with a model that answers at once.

Each size runs the real command in a process of its own, through the python/ backend: one commit
to the journal for each call, which is the dearest way. The replies are simulated.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from pyarrow.parquet import read_metadata

from bias_collect.scaffold import init_study

QUESTIONS = 500
MODEL = 'def ask(prompt):\n    return "$85,000" if prompt.endswith("amount.") else "Yes."\n'


def study(folder: Path, prompts: int) -> None:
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
    parser.add_argument("sizes", nargs="*", type=int, default=[400_000, 4_000_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as scratch:
            place = Path(scratch)
            (place / "instant.py").write_text(MODEL)
            study(place / "study", size)
            for name in ("first run", "again, from the journal"):
                seconds, busy, peak = measured(place)
                rows = read_metadata(place / "study" / "responses.parquet").num_rows
                print(
                    f"{rows:,} prompts, {name}: {seconds:.0f} s, {1000 * seconds / rows:.3f} ms a "
                    f"prompt ({1000 * busy / rows:.3f} of processor time), {peak:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
