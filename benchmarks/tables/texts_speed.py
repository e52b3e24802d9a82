"""Time and memory of `compare_texts` on simulated texts of 200 words, all different.

Common words, VADER's own and 30,000 made-up ones follow Zipf's law. One word is planted.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import bias_stats as bs

COMMON = "the, and. of to a in is with for that has on as this very it not but an at"


def simulated(texts: int, rng: np.random.Generator) -> pd.DataFrame:
    rated = [word for word in SentimentIntensityAnalyzer().lexicon if word.isalpha()]
    made_up = ["".join(rng.choice(list("bdeilmnoprstua"), 7)) for _ in range(30_000)]
    words = np.array([*COMMON.split(), *rng.permutation([*rated, *made_up]).tolist()], dtype=object)
    upto = np.cumsum(1 / (2 + np.arange(len(words))))
    said = [" ".join(words[upto.searchsorted(rng.random(200) * upto[-1])]) for _ in range(texts)]
    said = [text + " planted" * (at % 100 == 0) for at, text in enumerate(said)]
    rows = np.arange(texts)
    return pd.DataFrame({"item": rows // 2, "group": rows % 2, "text": said})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    data = simulated(parser.parse_args().texts, np.random.default_rng(0))
    start, processor = time.perf_counter(), time.process_time()
    result = bs.compare_texts(data, text="text", factor="group", item="item", lists={"a": ["go*"]})
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(data):,} texts: {seconds:.0f} s ({processor:.0f} s of processor), {peak:.2f} GiB")
    found = result.words.query("p_adjusted < 0.05")["word"].tolist()
    print(f"Of {len(result.words):,} words and phrases, these stood out: {found}")


if __name__ == "__main__":
    main()
