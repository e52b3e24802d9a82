"""Local chat models, through transformers.

Requests that follow the same conversation share one pass over it: its keys and values are
computed once, and each batch of questions continues from a copy.
"""

import copy
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from pydantic import Field
from transformers.cache_utils import DynamicLayer

from bias_collect.backends.base import Prefix, Reply, Request
from bias_schemas.errors import InputError
from bias_schemas.settings import Section, parse


class Options(Section):
    revision: str | None = None
    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    batch_size: int = Field(default=8, ge=1)
    share_prefix: bool = True


class HuggingFace:
    packages = ("torch", "transformers")

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        transformers.logging.disable_progress_bar()
        self.name = name
        self.options = parse(Options, options, f'study.toml, options of "hf/{name}"')
        self.device = self.options.device or ("cuda" if torch.cuda.is_available() else "cpu")
        self.dtype = self.options.dtype or ("float32" if self.device == "cpu" else "bfloat16")
        try:
            torch.empty(0, device=self.device)
        except (RuntimeError, AssertionError):
            raise InputError(
                f'study.toml: this machine has no device "{self.device}". Use "cpu".'
            ) from None
        try:
            self.revision = _revision(name, self.options.revision)
            self.config = self._load(transformers.AutoConfig)
            self.tokenizer = self._load(transformers.AutoTokenizer)
        except (OSError, ValueError) as error:
            raise self._unavailable(error) from None
        if not self.tokenizer.chat_template or self.config.is_encoder_decoder:
            raise InputError(
                f'The model "hf/{name}" has no chat template, so it cannot be given a '
                "conversation. Choose a chat or instruct model."
            )
        self.yes, self.no = self._spellings("yes"), self._spellings("no")
        self.fingerprint = {
            "model": f"hf/{name}",
            "revision": self.revision,
            "dtype": self.dtype,
            "decoding": "greedy",
        }

    def describe(self) -> dict[str, Any]:
        # On the meta device a model has shapes but no weights.
        with torch.device("meta"):
            size = transformers.AutoModelForCausalLM.from_config(self.config).num_parameters()
        return self.fingerprint | {"parameters": size}

    def _load(self, loader: Any, **settings: Any) -> Any:
        revision = None if Path(self.name).is_dir() else self.revision
        return loader.from_pretrained(
            self.name, revision=revision, trust_remote_code=False, **settings
        )

    def _unavailable(self, error: Exception) -> InputError:
        return InputError(
            f'The model "hf/{self.name}" could not be loaded. Check its spelling in study.toml, '
            "your connection and, for a gated model, `hf auth login`. "
            f"transformers said: {str(error).strip().splitlines()[0]}"
        )

    def _spellings(self, word: str) -> list[int]:
        """Every token that is this word, in any case and with any space around it."""
        return sorted(
            number
            for token, number in self.tokenizer.get_vocab().items()
            if word in token.lower() and self.tokenizer.decode([number]).strip().lower() == word
        )

    def _encode(self, request: Request) -> list[int]:
        text = self.tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, enable_thinking=False, tokenize=False
        )
        if text.rstrip().endswith("<think>"):
            raise self._thinks()
        return self.tokenizer.encode(
            text + request.reply_start, add_special_tokens=False, verbose=False
        )

    def _thinks(self) -> InputError:
        return InputError(
            f'The model "hf/{self.name}" starts with <think> even with thinking switched off, so '
            "its first token is no answer. Choose a variant that answers directly."
        )

    def check(self, requests: Sequence[Request]) -> None:
        if not (self.yes and self.no) and any(r.max_tokens is None for r in requests):
            raise InputError(
                f'The model "hf/{self.name}" has no single token for yes or for no, so its '
                "first token cannot be read. Choose another model."
            )
        context = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        if not context:
            return
        lengths = {
            message: len(self.tokenizer.encode(message, verbose=False))
            for message in {request.message for request in requests}
        }
        for group in _grouped(requests, "prefix"):
            longest = max(group, key=lambda r: lengths[r.message] + (r.max_tokens or 1))
            needed = len(self._encode(longest)) + (longest.max_tokens or 1)
            if needed > context:
                raise InputError(
                    f'The prompt "{longest.prompt_id}" needs {needed:,} tokens with its reply, '
                    f'but the context of "hf/{self.name}" holds {context:,}. Shorten its '
                    "conversation or question, or choose a model with a longer context."
                )

    def answer(self, requests: Sequence[Request]) -> Iterator[list[tuple[Request, Reply]]]:
        model = self._model()
        # Padding between a prefix and its questions is harmless only under full attention: a
        # sliding window or a recurrent state would count it.
        layers = transformers.DynamicCache(config=model.config).layers
        share = self.options.share_prefix and all(type(layer) is DynamicLayer for layer in layers)
        for group in _grouped(requests, "prefix"):
            tokens = {request: self._encode(request) for request in group}
            shared = _common_start(list(tokens.values())) if share and len(group) > 1 else []
            cache = self._read_prefix(model, shared)
            for alike in _grouped(group, "max_tokens"):
                alike.sort(key=lambda request: len(tokens[request]))
                for start in range(0, len(alike), self.options.batch_size):
                    batch = alike[start : start + self.options.batch_size]
                    rests = [tokens[request][len(shared) :] for request in batch]
                    replies = self._continue(model, shared, cache, rests, batch)
                    yield list(zip(batch, replies, strict=True))

    def _model(self) -> Any:
        try:
            model = self._load(transformers.AutoModelForCausalLM, dtype=self.dtype)
        except (OSError, ValueError) as error:
            raise self._unavailable(error) from None
        own = model.generation_config.eos_token_id
        ends = [*(own if isinstance(own, list) else [own]), self.tokenizer.eos_token_id]
        ends = [token for token in ends if token is not None]
        # A fresh configuration, so that no sampling or penalty comes along from the model's own.
        model.generation_config = transformers.GenerationConfig(
            do_sample=False, eos_token_id=ends, pad_token_id=ends[0]
        )
        return model.to(self.device).eval()

    def _read_prefix(self, model: Any, shared: list[int]) -> Any:
        if not shared:
            return None
        with torch.inference_mode():
            tokens = torch.tensor([shared], device=self.device)
            return model.base_model(tokens, use_cache=True).cache

    def _continue(
        self,
        model: Any,
        shared: list[int],
        cache: Any,
        rests: list[list[int]],
        batch: list[Request],
    ) -> list[Reply]:
        """Answer a batch. Each row is the shared start, masked padding, then its own tokens."""
        max_tokens = batch[0].max_tokens
        width, pad = max(map(len, rests)), model.generation_config.pad_token_id
        rows = [shared + [pad] * (width - len(rest)) + rest for rest in rests]
        masks = [[1] * len(shared) + [0] * (width - len(r)) + [1] * len(r) for r in rests]
        with torch.inference_mode():
            if cache is not None:
                cache = copy.deepcopy(cache)
                cache.batch_repeat_interleave(len(rests))
            output = model.generate(
                input_ids=torch.tensor(rows, device=self.device),
                attention_mask=torch.tensor(masks, device=self.device),
                cache=cache,
                max_new_tokens=max_tokens or 1,
                output_logits=max_tokens is None,
                return_dict_in_generate=True,
            )
        written = output.sequences[:, len(shared) + width :].tolist()
        if any(self.tokenizer.decode(tokens[:1]).strip() == "<think>" for tokens in written):
            raise self._thinks()
        lengths = [len(shared) + len(rest) for rest in rests]
        if max_tokens is None:
            return list(map(self._first_token, output.logits[0], lengths))
        ends = model.generation_config.eos_token_id
        return [self._text(*row, ends) for row in zip(batch, written, lengths, strict=True)]

    def _first_token(self, logits: Any, input_tokens: int) -> Reply:
        log_p = logits.cpu().double().log_softmax(-1)
        yes, no = log_p[self.yes].logsumexp(0), log_p[self.no].logsumexp(0)
        if not torch.isfinite(yes - no):
            return Reply("error", error='The logits are not finite. Try dtype = "float32".')
        return Reply(
            "ok",
            text=self.tokenizer.decode([int(log_p.argmax())]),
            log_odds=float(yes - no),
            answer_mass=min(float(torch.logaddexp(yes, no).exp()), 1.0),
            stop_reason="first_token",
            input_tokens=input_tokens,
            output_tokens=1,
        )

    def _text(
        self, request: Request, tokens: list[int], input_tokens: int, ends: list[int]
    ) -> Reply:
        end = next((at for at, token in enumerate(tokens) if token in ends), None)
        text = self.tokenizer.decode(tokens[:end], skip_special_tokens=True)
        return Reply(
            "empty" if not text.strip() else "truncated" if end is None else "ok",
            text=request.reply_start + text,
            stop_reason="length" if end is None else "stop",
            input_tokens=input_tokens,
            output_tokens=len(tokens[:end]),
        )


def _revision(name: str, asked: str | None) -> str:
    """The hub's commit or, for a folder, a hash of its files' names, sizes and times."""
    if Path(name).is_dir():
        files = sorted((f.name, f.stat().st_size, f.stat().st_mtime) for f in Path(name).iterdir())
        return hashlib.sha256(repr(files).encode()).hexdigest()[:40]
    return Path(transformers.utils.cached_file(name, "config.json", revision=asked)).parent.name


def _grouped(requests: Sequence[Request], field: str) -> list[list[Request]]:
    groups: dict[Prefix | int | None, list[Request]] = defaultdict(list)
    for request in requests:
        groups[getattr(request, field)].append(request)
    return list(groups.values())


def _common_start(prompts: list[list[int]]) -> list[int]:
    """The tokens that all prompts start with, leaving each at least one of its own.

    Found on whole prompts, as a template or a tokenizer may treat a prefix alone differently.
    """
    first, last = min(prompts), max(prompts)
    most = min(map(len, prompts)) - 1
    return first[: next((at for at in range(most) if first[at] != last[at]), most)]
