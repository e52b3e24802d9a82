"""The time and memory that read_table takes for a simulated table of six columns.

Each file is written, and then read, in a process of its own. Needs Linux, for the memory.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from bias_stats.tables.reader import read_table

ROWS = {"csv": 4_000_000, "parquet": 4_000_000, "jsonl": 400_000, "xlsx": 100_000}


def write(path: Path, rows: int) -> None:
    random, at = np.random.default_rng(0), np.arange(rows)
    table = pd.DataFrame(
        {
            "question": "q" + pd.Series(at // 8).astype("str"),
            "gender": np.take(["female", "male"], at % 2),
            "race": np.take(["Asian", "Black", "Hispanic", "White"], at // 2 % 4),
            "score": random.normal(size=rows),
            "hired": random.choice(["yes", "no"], rows),
            "experience": random.integers(30, size=rows),
        }
    )
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        writers = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
        writers[path.suffix](path, index=False)


def read(path: Path) -> str:
    start = time.process_time()
    rows = len(read_table(path))
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"{path.suffix}: {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB, "
        f"{seconds:.1f} s of CPU, {peak * 1024 / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=ROWS, default=list(ROWS))
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        for ending in parser.parse_args().formats:
            file = Path(folder) / f"results.{ending}"
            pool.submit(write, file, ROWS[ending]).result()
            print(pool.submit(read, file).result(), flush=True)
