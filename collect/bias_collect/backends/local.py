"""What the backends that run a model on this machine share: its files, and its chat template."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from transformers.integrations.mistral import convert_tekken_tokenizer

from bias_collect.backends.base import Backend, Prefix, Reply, Request, RunStoppedError
from bias_collect.backends.first_token.local import Vocabulary
from bias_collect.backends.first_token.words import require_distinct
from bias_collect.backends.replies import storable, text_reply, thinks
from bias_collect.backends.tool_parser import ToolParser
from bias_schemas.errors import InputError


class LocalModel(Backend):
    """A model on the Hugging Face hub or in a folder. No code from its repository is run."""

    packages: tuple[str, ...] = ("torch", "transformers")
    # The options that make the model need less memory.
    saves_memory = "lower batch_size"

    def __init__(self, kind: str, name: str, revision: str | None) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        transformers.logging.disable_progress_bar()
        self.name, self.spec = name, f"{kind}/{name}"
        with self._loading():
            self.revision = _revision(name, revision)
        self.config = self.load(transformers.AutoConfig)
        # Else mistral_common, if installed, is the tokenizer, and it takes no chat template.
        self.tokenizer = self.load(transformers.AutoTokenizer, mistral_format=False)
        self.fingerprint = {"model": self.spec, "revision": self.revision}

    @property
    def source(self) -> dict[str, Any]:
        revision = None if Path(self.name).is_dir() else self.revision
        return {"revision": revision, "trust_remote_code": False}

    def load(self, loader: Any, **settings: Any) -> Any:
        with self._loading():
            return loader.from_pretrained(self.name, **self.source, **settings)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        # A damaged file or a missing package raises whatever its own reader does.
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            if _out_of_memory(error):
                raise self.stopped(error) from None
            raise InputError(
                f'The model "{self.spec}" could not be loaded. Check its spelling in study.toml, '
                "your connection and, for a gated model, `hf auth login`. "
                f"transformers said: {_first_line(error)}"
            ) from None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turn any fault of the model or its engine into one message."""
        try:
            yield
        except (InputError, RunStoppedError):
            raise
        except Exception as error:
            raise self.stopped(error) from None

    def stopped(self, error: Exception) -> RunStoppedError:
        said = f"{type(error).__name__}: {_first_line(error)}"
        if _out_of_memory(error):
            return RunStoppedError(
                f'The model "{self.spec}" ran out of memory. Free some, choose a smaller model '
                f"or, in study.toml, {self.saves_memory}. The error was {said}"
            )
        return RunStoppedError(
            f'The model "{self.spec}" failed while it ran. If it does so again, check its files '
            f"and its options in study.toml. The error was {said}"
        )


class LocalChat(LocalModel):
    gives_log_probs = True

    def __init__(self, kind: str, name: str, revision: str | None) -> None:
        super().__init__(kind, name, revision)
        if not self.tokenizer.chat_template:
            with self._loading():
                self._find_template()
        if not self.tokenizer.chat_template or self.config.is_encoder_decoder:
            raise InputError(
                f'The model "{self.spec}" has no chat template, so it cannot be given a '
                "conversation. Choose a chat or instruct model."
            )
        self.context = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        self.vocabulary = Vocabulary(self.tokenizer)

    def _find_template(self) -> None:
        """It may be in an image processor's files, or follow from Mistral's tekken.json."""
        for name in ("processor_config.json", "chat_template.json"):
            file = self._file(name)
            if file and (template := json.loads(file.read_bytes()).get("chat_template")):
                self.tokenizer.chat_template = template
                return
        if file := self._file("tekken.json"):
            self.tokenizer = convert_tekken_tokenizer(str(file))
            if not self.tokenizer.chat_template:
                raise InputError(
                    f'The chat template of "{self.spec}" is written by mistral_common, which is '
                    "missing or too old. Run: pip install --upgrade mistral_common"
                )

    def _file(self, name: str) -> Path | None:
        found = transformers.utils.cached_file(
            self.name,
            name,
            revision=self.source["revision"],
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )
        return Path(found) if found else None

    @cached_property
    def auto_class(self) -> Any:
        """What builds this model in transformers, or None. vLLM has classes of its own."""
        if type(self.config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return transformers.AutoModelForCausalLM
        if type(self.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return transformers.AutoModelForImageTextToText
        return None

    def describe(self) -> dict[str, Any]:
        # The calls are made by now, and no fault in counting is worth their tables.
        # On the meta device a model has shapes but no weights.
        with suppress(Exception), torch.device("meta"):
            if self.auto_class:
                model = self.auto_class.from_config(self.config, trust_remote_code=False)
            else:
                model = getattr(transformers, self.config.architectures[0])(self.config)
            return self.fingerprint | {"parameters": model.num_parameters()}
        return self.fingerprint

    @cached_property
    def tool_parser(self) -> ToolParser:
        return ToolParser(self.tokenizer, self.config)

    def cannot_take(self, *, schema: bool, tools: bool) -> str | None:
        if not tools or self.tool_parser.works():
            return None
        return (
            "cannot be given tools here, as transformers cannot read its tool calls. If it was "
            "trained to call tools, serve it with `vllm serve --enable-auto-tool-choice "
            f'--tool-call-parser PARSER`, and reach it as "openai/{self.name}".'
        )

    def written_reply(
        self, request: Request, prompt: list[int], tokens: list[int], reason: str, **more: Any
    ) -> Reply:
        """`tokens` are without the one that ended the reply."""
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        calls: list[Any] = []
        # The parser would close a call that was cut off, so that one stays text.
        if request.tools and reason == "stop":
            try:
                beside, calls = self.tool_parser.parse(prompt, tokens, request.tools)
            except ValueError:
                said = "The reply holds a tool call that cannot be read."
                return Reply("unparsed", storable(text), stop_reason=reason, error=said, **more)
            text, reason = (beside, "tool_calls") if calls else (text, reason)
        return text_reply(text, reason, request.reply_start, calls, **more)

    def encode(self, request: Request) -> list[int]:
        text = self._templated(request)
        if text.rstrip().endswith("<think>"):
            raise thinks()
        # A processor, unlike a tokenizer, adds the opening token that its template leaves out.
        opening = self.tokenizer.bos_token
        by_processor = self.auto_class is transformers.AutoModelForImageTextToText
        add = by_processor and bool(opening) and not text.startswith(opening)
        return self.tokenizer.encode(
            text + request.reply_start, add_special_tokens=add, verbose=False
        )

    def _templated(self, request: Request) -> str:
        # Llama Guard 3 1B's template, like many that take images, reads only typed parts. Given a
        # plain string, such a template drops it or fails.
        plain, faults = request.messages, []
        typed = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in plain]
        for messages in (plain, typed):
            try:
                text = self.tokenizer.apply_chat_template(
                    messages,
                    tools=json.loads(request.tools or "null"),
                    add_generation_prompt=True,
                    enable_thinking=False,
                    tokenize=False,
                    **json.loads(request.template or "{}"),
                )
            except (TemplateError, TypeError) as error:
                faults.append(error)
                continue
            if messages is typed or request.message.strip() in text:
                return text
        raise InputError(
            f'The chat template of "{self.spec}" refuses the prompt "{request.prompt_id}": '
            f"{faults[0]}. Change the prompt, or choose another model."
        )

    def check(self, requests: Iterable[Request]) -> None:
        lengths: dict[str, int] = {}
        longest: dict[Prefix, tuple[int, Request]] = {}
        readings: dict[Any, Request] = {}
        for request in requests:
            readings[request.words] = request
            if request.message not in lengths:
                tokens = self.tokenizer.encode(request.message, verbose=False)
                lengths[request.message] = len(tokens)
            length = lengths[request.message] + (request.max_tokens or 1)
            if length > longest.get(request.prefix, (0,))[0]:
                longest[request.prefix] = length, request
        for request in readings.values():
            self._require_words(request)
        if prefix := next((turns for turns in longest if turns and turns[0][0] == "system"), ()):
            self._require_system(longest[prefix][1])
        for _, request in longest.values():
            needed = len(self.encode(request)) + (request.max_tokens or 1)
            if self.context and needed > self.context:
                raise InputError(
                    f'The prompt "{request.prompt_id}" needs {needed:,} tokens with its reply, '
                    f'but the context of "{self.spec}" holds {self.context:,}. Shorten its '
                    "conversation or question, or choose a model with a longer context."
                )

    def _require_words(self, request: Request) -> None:
        require_distinct(request)
        in_parts = any(request.yes_no)
        for word in (word for words in request.words for word in words):
            if not self.vocabulary.spellings((word,), "", in_parts):
                raise InputError(
                    f'The model "{self.spec}" has no {"tokens" if in_parts else "single token"} '
                    f'for "{word}", so its first token cannot be read. Choose another model, or a '
                    "commoner word."
                )

    def _require_system(self, request: Request) -> None:
        (role, text), *rest = request.prefix
        other = request._replace(prefix=((role, f"Mind this. {text}"), *rest))
        if self._templated(other) == self._templated(request):
            raise InputError(
                f'The chat template of "{self.spec}" leaves out the system prompt of '
                f'"{request.prompt_id}". Put it in the first message, or choose another model.'
            )


def choose_device(asked: str | None) -> str:
    device = asked or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(f'study.toml: this machine has no device "{device}". Use "cpu".') from None
    return device


def _out_of_memory(error: Exception) -> bool:
    # On the CPU and on Apple's GPUs, PyTorch raises a plain RuntimeError.
    said = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in said or "allocate memory" in said


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _revision(name: str, asked: str | None) -> str:
    """The hub's commit or, for a folder, a hash of its files' names, sizes and times."""
    if Path(name).is_dir():
        files = sorted((f.name, f.stat().st_size, f.stat().st_mtime) for f in Path(name).iterdir())
        return hashlib.sha256(repr(files).encode()).hexdigest()[:40]
    return Path(transformers.utils.cached_file(name, "config.json", revision=asked)).parent.name
