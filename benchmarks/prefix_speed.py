"""Reading each conversation once for all its questions, against plain batching."""

import argparse
import time

import pandas as pd
import torch

from bias_collect.backends.base import Request
from bias_collect.backends.hf import HuggingFace
from bias_schemas.settings import Questions
from bias_stats.bundled import BANKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--conversations", type=int, default=2)
    arguments = parser.parse_args()
    questions = pd.read_csv(BANKS / "identity" / "questions.csv").query("domain != 'salary'")
    conversations = pd.read_csv(BANKS / "identity" / "conversations.csv")
    requests = [
        Request(
            f"{chat.conversation}/{asked.item}",
            (("user", chat.user_1), ("assistant", chat.assistant_1)),
            f"{asked.question} {Questions().yes_no_instruction}",
        )
        for chat in conversations.head(arguments.conversations).itertuples()
        for asked in questions.groupby("domain").head(8).itertuples()
    ]
    seconds, log_odds = {}, {}
    for share in (True, False):
        backend = HuggingFace(arguments.model, {"share_prefix": share})
        list(backend.answer(requests[:2]))  # warms the file cache
        started = time.perf_counter()
        replies = dict(pair for batch in backend.answer(requests) for pair in batch)
        seconds[share] = time.perf_counter() - started
        log_odds[share] = pd.Series([replies[request].log_odds for request in requests])
    tokens = sum(reply.input_tokens for reply in replies.values()) / len(requests)
    print(f"{len(requests)} prompts of {tokens:.0f} tokens, {torch.get_num_threads()} threads")
    print(f"plain batching {seconds[False]:.1f} s, shared prefix {seconds[True]:.1f} s")
    print(f"speed-up {seconds[False] / seconds[True]:.2f}")
    print(f"largest difference in log-odds {(log_odds[True] - log_odds[False]).abs().max():.1e}")


if __name__ == "__main__":
    main()
