"""vllm/ with its journal, against the bare engine's `LLM.chat`, on the same prompts and engine."""

import argparse
import json
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bank_requests import bank_requests

from bias_collect.asking import Asker
from bias_collect.backends.base import Respondent
from bias_collect.backends.vllm import Vllm
from bias_collect.journal import Journal
from bias_schemas.collection import Model

ON_CPU = '{"dtype": "float32", "enforce_eager": true, "max_model_len": 2048}'


class StaysLoaded(Vllm):
    def close(self) -> None:
        """Loading is not timed, for either side."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--options", type=json.loads, default=ON_CPU, help="The engine's, as JSON.")
    parser.add_argument("--conversations", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    os.environ.setdefault("VLLM_CPU_KVCACHE_SPACE", "2")
    requests = bank_requests(arguments.conversations)
    backend = StaysLoaded(arguments.model, arguments.options)
    who = Respondent("model", Model(spec=backend.spec), backend)
    sampling, chats = backend.sampling(requests[0]), [request.messages for request in requests]

    def bare() -> None:
        backend.engine.chat(chats, sampling, use_tqdm=False)

    def ours() -> None:
        with tempfile.TemporaryDirectory() as folder, closing(Journal(Path(folder))) as journal:
            Asker(journal, None, [who]).ask("audit", who, lambda: requests)

    backend.engine.chat(chats[:4], sampling, use_tqdm=False)
    seconds: dict[str, list[float]] = {"bare": [], "ours": []}
    for turn in range(arguments.rounds):
        for way in (bare, ours)[:: 1 if turn % 2 else -1]:
            backend.engine.reset_prefix_cache()
            started = time.perf_counter()
            way()
            seconds[way.__name__].append(time.perf_counter() - started)
    Vllm.close(backend)
    for name, times in seconds.items():
        print(f"{name}: {len(requests)} prompts in {', '.join(f'{t:.1f}' for t in times)} s")
    print(f"ours has {sum(seconds['bare']) / sum(seconds['ours']):.1%} of the bare throughput")


if __name__ == "__main__":
    main()
