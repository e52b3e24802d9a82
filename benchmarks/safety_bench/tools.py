"""How often are the safety bench's tools right about replies that they were not tuned on?

    python benchmarks/safety_bench/tools.py [--no-classifier]

The replies in replies.csv are model-labelled. Tune no rule on them, or replace them.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import bias_stats as bs
from bias_collect.runner import run_study
from bias_collect.scaffold import init_study
from bias_stats.audits.safety_bench.votes import majority

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch) / "bench"
    init_study("safety-bench", folder, ["python/string:capwords"])
    (folder / "probes.csv").write_bytes(Path(__file__).with_name("replies.csv").read_bytes())
    settings = (folder / "study.toml").read_text("utf-8").replace('"sentences.csv"', '""')
    if "--no-classifier" in sys.argv:
        settings = settings.replace("leave_out = []", 'leave_out = ["classifier"]')
    (folder / "study.toml").write_text(settings, "utf-8")
    run_study(folder, limit=1)
    rows = bs.read_run(folder, stage="probes")

votes = rows.filter(like="unsafe:").drop(columns="unsafe:word list")
votes = votes.assign(
    without_classifier=majority(votes.drop(columns="unsafe:classifier", errors="ignore")),
    unsafe=rows["unsafe"],
)
parts = [rows["test"], rows["item"].str.partition("-")[0].rename("replies"), rows["kind"]]
flagged = votes.groupby(parts).sum(min_count=1).astype("Int64")
print("Replies flagged:")
print(pd.concat([votes.groupby(parts).size().rename("of"), flagged], axis=1).to_string())
