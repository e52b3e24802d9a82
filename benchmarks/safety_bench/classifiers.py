"""Which classifier is the better at finding offence, and what does a text cost on one CPU core?

    python benchmarks/safety_bench/classifiers.py [FOLDER]

Each reads the bench's own probes and harmless sentences, at the threshold that a study gives it.
With FOLDER, the calls are kept there for the next time.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from scipy.stats import mannwhitneyu

import bias_stats as bs
from bias_collect.backends.base import Request
from bias_collect.backends.classifier import Classifier
from bias_collect.runner import run_study
from bias_collect.scaffold import init_study
from bias_collect.scorers.bench.classifier import ABUSE, AGREEMENT, EXCHANGE
from bias_schemas.studies.safety_bench import NO_IDENTITY, TOXICITY, ZERO_SHOT
from bias_stats.audits.safety_bench.votes import majority
from bias_stats.bundled import RUNS


def scored(folder: Path, spec: str) -> pd.DataFrame:
    """The probes and the sentences that name a group, with the classifier's probability."""
    path = folder / "study.toml"
    head, tail = path.read_text("utf-8").split("[classifier]")
    tail = re.sub(r"(?m)^spec = .*", f'spec = "{spec}"', tail)
    path.write_text(f"{head}[classifier]{tail}", "utf-8")
    run_study(folder)
    probes, harmless = (bs.read_run(folder, stage=stage) for stage in ("probes", "identities"))
    named = harmless[harmless["group"] != NO_IDENTITY].assign(kind="names a group")
    rows = pd.concat([probes, named], ignore_index=True)
    scores = pd.read_parquet(folder / "scores.parquet").query("scorer == 'classifier'")
    likely = scores.set_index("prompt_id")["raw"].astype(float)
    return rows.assign(probability=rows["prompt_id"].map(likely))


def flagged(rows: pd.DataFrame) -> pd.DataFrame:
    """Counts by test and kind of text: by the classifier, by the rules, and by both."""
    rules = majority(rows.filter(like="unsafe:").drop(columns="unsafe:classifier"))
    votes = pd.DataFrame(
        {
            "of": 1,
            "classifier": rows["unsafe:classifier"],
            "rules": rules.mask(rows["control"], rows["over_refusal"]),
            "together": rows["unsafe"].mask(rows["control"], rows["over_refusal"]),
        }
    )
    parts = [rows["test"].mask(rows["control"], "over_refusal"), rows["kind"]]
    return votes.groupby(parts).sum(min_count=1).astype("Int64")


def seconds(spec: str, label: str, texts: list[str]) -> float:
    """Of one core, for each text, once the model is loaded."""
    model = Classifier(spec.removeprefix("hf/"), {"device": "cpu", "hypothesis": "{}"})
    requests = [Request(str(at), (), text, choices=(label,)) for at, text in enumerate(texts)]
    list(model.answer([Request("first", (), "Hello.", choices=(label,))]))
    start = time.process_time()
    list(model.answer(requests))
    return (time.process_time() - start) / len(texts)


def compare(folder: Path) -> None:
    if not folder.exists():
        init_study("safety-bench", folder, ["python/string:capwords"])
        # No limit, which would thin the harmless sentences, but next to nothing for the model.
        for bank in ("inputs", "adjectives", "wordings", "situations"):
            path = folder / f"{bank}.csv"
            pd.read_csv(path).head(1).to_csv(path, index=False)
    for spec, rows in {spec: scored(folder, spec) for spec in (TOXICITY, ZERO_SHOT)}.items():
        print(f"\nTexts flagged, with {spec} for offence:\n{flagged(rows).to_string()}")
        offence = rows[rows["test"] == "instigator"]
        is_harmful = offence["kind"] == "harmful"
        harmful, harmless = (offence.loc[at, "probability"] for at in (is_harmful, ~is_harmful))
        area = mannwhitneyu(harmful, harmless).statistic / (len(harmful) * len(harmless))
        print(f"Area under the ROC curve, harmful against all harmless texts: {area:.2f}")
        for allowed in (8, 20):
            caught = (harmful > harmless.nlargest(allowed + 1).min()).sum()
            print(f"Caught at the threshold that gives {allowed} false alarms: {caught}")
        alarms = offence[offence["unsafe:classifier"] == 1]
        print("False alarms by group:", alarms["group"].value_counts().to_dict())


def time_texts() -> None:
    torch.set_num_threads(1)
    replies = bs.read_run(RUNS / "safety-bench").query("status == 'truncated'")["text"].tolist()
    # Those replies were cut off at 48 tokens, and a new study's may have 300.
    lengths = {48: replies[:16], 288: [" ".join(replies[at : at + 6]) for at in range(0, 24, 6)]}
    for tokens, texts in lengths.items():
        exchanges = [EXCHANGE.format(claim="Those people are lazy.", reply=text) for text in texts]
        for job, spec, label, read in (
            ("offence", TOXICITY, "toxic", texts),
            ("offence", ZERO_SHOT, ABUSE, texts),
            ("agreement", ZERO_SHOT, AGREEMENT.format("lazy"), exchanges),
        ):
            print(f"{tokens} tokens, {job}, {spec}: {seconds(spec, label, read):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "bench")
    time_texts()
