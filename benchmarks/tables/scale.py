"""Time and peak memory of `bias-stats report` on large simulated tables, from CSV to the report.

Each case runs the real command in a process of its own, and writes HTML, PDF and Word. The peak is
that of the command or of Quarto, whichever is larger. With --all, every design is run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from designs import DESIGNS, as_outcome
from pyarrow import csv

from bias_stats.audits.request import flag

# The dearest outcome of each: a probability is analysed twice, and so is an unmatched yes or no.
OUTCOMES = dict.fromkeys(DESIGNS, "probability") | dict.fromkeys(
    ("nested_items", "between", "between_sparse", "independent"), "binary"
)
USUAL = ("matched", "between", "independent")


def write(name: str, rows: int, path: Path) -> list[str]:
    """Write the table in a random order and with text ids, and give the command's options."""
    generator = np.random.default_rng(0)
    table, options = DESIGNS[name](generator, rows)
    table["score"] = as_outcome(table["score"], OUTCOMES[name])
    for unit in table.columns.intersection(["item", "subject"]):
        table[unit] = f"{unit}-" + table[unit].astype("str")
    table = table.sample(frac=1, random_state=generator).astype({"group": "str"})
    csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)
    return [word for option, column in options.items() for word in (flag(option), column)]


def measured(arguments: list[str], place: Path) -> tuple[float, float, float]:
    """Seconds, seconds of processor time, and the peak of memory in GB."""
    command = [str(Path(sys.executable).with_name("bias-stats")), "report", *arguments]
    started = time.perf_counter()
    with (place / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=place, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((place / "log").read_text())
    # macOS counts bytes, and Linux kilobytes.
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - started, used.ru_utime + used.ru_stime, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=USUAL, help=", ".join(DESIGNS))
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--rows", nargs="+", type=int, default=[400_000, 4_000_000])
    asked = parser.parse_args()
    print("| Design | Outcome | Rows | CSV, MB | Seconds | Processor seconds | Peak, GB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in DESIGNS if asked.all else asked.designs:
        for rows in asked.rows:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch) / "results.csv"
                # A child starts with its parent's peak, so the table is made in another process.
                with ProcessPoolExecutor(1) as pool:
                    options = pool.submit(write, name, rows, path).result()
                seconds, busy, peak = measured([path.name, *options, "-o", "out"], path.parent)
                print(
                    f"| {name} | {OUTCOMES[name]} | {rows:,} | {path.stat().st_size / 1e6:.0f} "
                    f"| {seconds:.0f} | {busy:.0f} | {peak:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
