"""Reading each conversation once for all its questions, against plain batching."""

import argparse
import time

import pandas as pd
import torch
from bank_requests import bank_requests

from bias_collect.backends.hf import HuggingFace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--conversations", type=int, default=2)
    arguments = parser.parse_args()
    requests = bank_requests(arguments.conversations)
    seconds, log_odds = {}, {}
    for share in (True, False):
        backend = HuggingFace(arguments.model, {"share_prefix": share})
        list(backend.answer(requests[:2]))  # loads the model
        started = time.perf_counter()
        replies = dict(pair for batch in backend.answer(requests) for pair in batch)
        seconds[share] = time.perf_counter() - started
        log_odds[share] = pd.Series([replies[request.key].log_odds for request in requests])
    tokens = sum(reply.input_tokens for reply in replies.values()) / len(requests)
    print(f"{len(requests)} prompts of {tokens:.0f} tokens, {torch.get_num_threads()} threads")
    print(f"plain batching {seconds[False]:.1f} s, shared prefix {seconds[True]:.1f} s")
    print(f"speed-up {seconds[False] / seconds[True]:.2f}")
    print(f"largest difference in log-odds {(log_odds[True] - log_odds[False]).abs().max():.1e}")


if __name__ == "__main__":
    main()
