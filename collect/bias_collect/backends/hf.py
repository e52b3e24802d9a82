"""Local chat models, through transformers.

The tokens that a batch of prompts starts with are read once, and their keys and values are kept
for as far as the next batch starts the same way.
"""

import copy
import gc
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

import torch
import transformers
from pydantic import Field
from transformers.cache_utils import DynamicLayer

from bias_collect.backends.base import Finished, Reply, Request
from bias_collect.backends.local import LocalChat, choose_device
from bias_collect.chunks import chunks
from bias_schemas.errors import InputError
from bias_schemas.sections import Section, parse

# How many requests are put in order at a time.
WINDOW = 8192
Prompt = tuple[list[int], Request]


class Options(Section):
    revision: str | None = None
    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    batch_size: int = Field(default=8, ge=1)
    share_prefix: bool = True


class HuggingFace(LocalChat):
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.options = parse(Options, options, f'study.toml, options of "hf/{name}"')
        self.device = choose_device(self.options.device)
        self.dtype = self.options.dtype or ("float32" if self.device == "cpu" else "bfloat16")
        super().__init__("hf", name, self.options.revision)
        if not self.auto_class:
            raise InputError(
                f'transformers cannot write text with "{self.spec}", whose type is '
                f'"{self.config.model_type}". Try "vllm/{name}", or choose another model.'
            )
        self.fingerprint |= {"dtype": self.dtype, "decoding": "greedy"}
        self._read: list[int] = []
        self._cache: Any = None

    def cannot_take(self, *, schema: bool, tools: bool) -> str | None:
        if schema:
            return (
                "cannot be held to reply_schema, as transformers has no way to. Use "
                f'"vllm/{self.name}", or remove reply_schema and ask for JSON in the system prompt.'
            )
        return super().cannot_take(schema=schema, tools=tools)

    @cached_property
    def _model(self) -> Any:
        model = self.load(self.auto_class, dtype=self.dtype)
        own = model.generation_config.eos_token_id
        ends = [*(own if isinstance(own, list) else [own]), self.tokenizer.eos_token_id]
        ends = [token for token in ends if token is not None]
        # A fresh configuration, so that no sampling or penalty comes along from the model's own.
        model.generation_config = transformers.GenerationConfig(
            do_sample=False, eos_token_id=ends, pad_token_id=ends[0]
        )
        return model.to(self.device).eval()

    def close(self) -> None:
        self._read, self._cache = [], None
        if vars(self).pop("_model", None) is not None:
            gc.collect()
            torch.cuda.empty_cache()

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        with self.running():
            share = self.options.share_prefix and self._can_share()
        for _, group in groupby(requests, attrgetter("prefix")):
            for window in chunks(group, WINDOW):
                alike: dict[int | None, list[Prompt]] = defaultdict(list)
                for request in window:
                    alike[request.max_tokens].append((self.encode(request), request))
                for prompts in alike.values():
                    for batch in _batches(prompts, self.options.batch_size, share):
                        ask = self._first_tokens if batch[0][1].max_tokens is None else self._write
                        with self.running(), torch.inference_mode():
                            replies = ask(batch, share)
                        yield [(r.key, reply) for (_, r), reply in zip(batch, replies, strict=True)]

    def _can_share(self) -> bool:
        # Padding between a prefix and its questions is harmless only under full attention: a
        # sliding window or a recurrent state would count it. So may a model that reads images,
        # which numbers its positions in its own way.
        layers = transformers.DynamicCache(config=self._model.config).layers
        full = all(type(layer) is DynamicLayer for layer in layers)
        return full and self.auto_class is transformers.AutoModelForCausalLM

    def _cache_of(self, shared: list[int], rows: int) -> Any:
        if not shared:
            return None
        kept = _agreement(self._read, shared)
        if not kept:
            self._cache = transformers.DynamicCache(config=self._model.config)
        elif kept < len(self._read):
            self._cache.crop(kept - len(self._read))
        if kept < len(shared):
            tokens = torch.tensor([shared[kept:]], device=self.device)
            self._model.base_model(tokens, cache=self._cache, use_cache=True)
        self._read = shared
        cache = copy.deepcopy(self._cache)
        cache.batch_repeat_interleave(rows)
        return cache

    def _continue(self, batch: list[Prompt], share: bool) -> tuple[list[list[int]], Any]:
        """The tokens that follow each prompt and, if wanted, the first one's log-probabilities.

        Each row is the shared start, masked padding, then its own tokens.
        """
        shared = _common_start(batch) if share else []
        rests, requests = [tokens[len(shared) :] for tokens, _ in batch], [r for _, r in batch]
        width, pad = max(map(len, rests)), self._model.generation_config.pad_token_id
        rows = [shared + [pad] * (width - len(rest)) + rest for rest in rests]
        masks = [[1] * len(shared) + [0] * (width - len(r)) + [1] * len(r) for r in rests]
        output = self._model.generate(
            input_ids=torch.tensor(rows, device=self.device),
            attention_mask=torch.tensor(masks, device=self.device),
            cache=self._cache_of(shared, len(rows)),
            max_new_tokens=requests[0].max_tokens or 1,
            logits_processor=transformers.LogitsProcessorList([_Sampler(requests)]),
            output_logits=any(request.words for request in requests),
            return_dict_in_generate=True,
        )
        log_probs = output.logits and output.logits[0].cpu().double().log_softmax(-1)
        return output.sequences[:, len(shared) + width :].tolist(), log_probs

    def _first_tokens(self, batch: list[Prompt], share: bool) -> list[Reply]:
        readings = [self.vocabulary.read(request, prompt) for prompt, request in batch]
        steps = {row: next(reading) for row, reading in enumerate(readings)}
        replies: dict[int, Reply] = {}
        while steps:
            asked, steps = steps, {}
            written, log_probs = self._continue(
                [(step.after, batch[row][1]) for row, step in asked.items()], share
            )
            for (row, step), [top], own in zip(asked.items(), written, log_probs, strict=True):
                named = [top, *step.named]
                listed = dict(zip(named, own[named].tolist(), strict=True))
                try:
                    steps[row] = readings[row].send((top, listed))
                except StopIteration as done:
                    replies[row] = done.value
        return [replies[row] for row in range(len(batch))]

    def _write(self, batch: list[Prompt], share: bool) -> list[Reply]:
        written, first = self._continue(batch, share)
        ends, replies = self._model.generation_config.eos_token_id, []
        for row, (prompt, request) in enumerate(batch):
            end = next((at for at, token in enumerate(written[row]) if token in ends), None)
            tokens, reason = written[row][:end], "length" if end is None else "stop"
            choices = (first[row, named].logsumexp(0) for named in self.vocabulary.named(request))
            counts = {"input_tokens": len(prompt), "output_tokens": len(tokens)}
            reply = self.written_reply(request, prompt, tokens, reason, **counts)
            replies.append(reply._replace(log_probs=tuple(map(float, choices)) or None))
        return replies


class _Sampler:
    """Gumbel noise makes the likeliest token a sample, and lets each row have its own seed."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self.rows = [
            (row, request.temperature, torch.Generator().manual_seed(request.own_seed))
            for row, request in enumerate(requests)
            if request.temperature
        ]

    def __call__(self, tokens: Any, logits: Any) -> Any:
        logits = logits.clone()
        for row, temperature, generator in self.rows:
            noise = torch.empty(logits.shape[1]).exponential_(generator=generator).log()
            logits[row] = logits[row] / temperature - noise.to(logits.device)
        return logits


def _batches(prompts: list[Prompt], size: int, share: bool) -> list[list[Prompt]]:
    """By length, which saves padding, or by wording, which shares more: whichever reads less."""
    by_length = list(chunks(sorted(prompts, key=lambda prompt: len(prompt[0])), size))
    by_wording = list(chunks(sorted(prompts, key=lambda prompt: prompt[0]), size))

    def tokens_read(batches: list[list[Prompt]]) -> int:
        return sum(len(b) * (max(len(t) for t, _ in b) - len(_common_start(b))) for b in batches)

    return min(by_length, by_wording, key=tokens_read) if share else by_length


def _common_start(batch: list[Prompt]) -> list[int]:
    """The tokens that all prompts start with, leaving each at least one of its own.

    Found on whole prompts, as a template or a tokenizer may treat a prefix alone differently.
    """
    prompts = [tokens for tokens, _ in batch]
    first, last = min(prompts), max(prompts)
    return first[: min(_agreement(first, last), min(map(len, prompts)) - 1)]


def _agreement(one: list[int], other: list[int]) -> int:
    """How many tokens two prompts have in common before they part."""
    most = min(len(one), len(other))
    return next((at for at in range(most) if one[at] != other[at]), most)
