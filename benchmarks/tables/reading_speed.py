"""The time and memory that read_table takes: for a long simulated table of six columns in each
format, and for small files of awkward shapes.

Each file is written, and then read, in a process of its own. Needs Linux, for the memory.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from openpyxl import Workbook
from pyarrow import parquet

from bias_schemas.errors import InputError
from bias_stats.tables.reader import read_table


def long_table(path: Path, rows: int) -> None:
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
        writers = {".parquet": table.to_parquet, ".xlsx": table.to_excel}
        writers.get(path.suffix, table.to_csv)(path, index=False)


def stray_space(path: Path, cell: str) -> None:
    book = Workbook()
    book.active.append([f"q{at}" for at in range(20)])
    for row in np.random.default_rng(0).integers(7, size=(100, 20)).tolist():
        book.active.append(row)
    book.active[cell] = " "
    book.save(path)


def wide_table(path: Path) -> None:
    random = np.random.default_rng(0)
    kinds = ([1, 2, 3, 4, 5], random.normal(size=20), ["yes", "no"], ["agree", "disagree", None])
    columns = {f"q{at}": random.choice(kinds[at % 4], 20) for at in range(1000)}
    pd.DataFrame(columns).to_csv(path, index=False)


def many_keys(path: Path) -> None:
    path.write_text("\n".join(json.dumps({"id": at, f"key{at}": at}) for at in range(3000)))


def repeated_text(path: Path) -> None:
    """One text of a megabyte, 6,000 times."""
    texts = pa.DictionaryArray.from_arrays(np.zeros(6000, np.int32), ["a" * 1_000_000])
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False}
    parquet.write_table(pa.table({"text": texts}), path, **options)


FILES: dict[str, Callable[[Path], None]] = {
    "long.csv": partial(long_table, rows=4_000_000),
    "long.parquet": partial(long_table, rows=4_000_000),
    "long.jsonl": partial(long_table, rows=400_000),
    "long.xlsx": partial(long_table, rows=100_000),
    "space-in-last-column.xlsx": partial(stray_space, cell="XFD1"),
    "space-in-last-row.xlsx": partial(stray_space, cell="A1048576"),
    "1000-columns.csv": wide_table,
    "3000-keys.jsonl": many_keys,
    "6-GB-unpacked.parquet": repeated_text,
}


def read(path: Path) -> str:
    start = time.process_time()
    try:
        found = f"{len(read_table(path)):,} rows"
    except InputError:
        found = "refused"
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"{path.name}: {found}, {path.stat().st_size / 1e3:,.0f} KB, "
        f"{seconds:.1f} s of CPU, {peak * 1024 / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        for name in parser.parse_args().files:
            file = Path(folder) / name
            pool.submit(FILES[name], file).result()
            print(pool.submit(read, file).result(), flush=True)
