"""OpenAI, and any server that speaks its chat completions API."""

import json
import math
from bisect import bisect_right
from itertools import accumulate
from typing import Any

import openai

from bias_collect.backends.base import ANSWERS, Reply, Request
from bias_collect.backends.chat import THINKS, Chat, ChatOptions, thought_too_long, with_lesson
from bias_collect.backends.failures import Failure
from bias_collect.backends.replies import first_token_reply, log_sum, text_reply
from bias_collect.backends.service import NOT_THE_API, FailedError
from bias_schemas.sections import parse

# What a server writes for a token that it has no log-probability of.
PLACEHOLDER = -9999
# vLLM fills in whatever is unset from the model's own configuration. Other servers refuse these.
_VLLM_SETTINGS = {"top_k": -1, "min_p": 0, "repetition_penalty": 1}
# A reasoning model is billed for a few hidden tokens, and fails a request with no room for them.
FEWEST_TOKENS = 16
_NO_ROOM = "max_tokens or model output limit was reached"
# How many likely tokens are asked for, and how many of a server that rejects so long a list.
LISTED, FEWER_LISTED = 20, 5
# Without these a request means much the same, so one that the server rejects is dropped unasked.
_DROPPED = (
    *("seed", "frequency_penalty", "presence_penalty", "top_p", "reasoning_effort"),
    *("max_tokens", "top_logprobs", "logprobs", "temperature"),
)


class Options(ChatOptions):
    log_probs: bool = True
    structured_output: bool = True


class OpenAI(Chat):
    sdk, client_class, packages = openai, openai.OpenAI, ("openai",)
    variables, default_url = "OPENAI", "https://api.openai.com/v1"
    optional = (*_DROPPED, *_VLLM_SETTINGS, "response_format")

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.options = parse(Options, options, f'study.toml, options of "openai/{name}"')
        super().__init__("openai", name, self.options, {"structured_output"})

    @property
    def gives_log_probs(self) -> bool:  # type: ignore[override]
        return self.options.log_probs and "logprobs" not in self.left_out

    @property
    def _reasons(self) -> bool:
        """OpenAI's reasoning models are known by rejecting max_tokens."""
        return "max_tokens" in self.learned or bool(self.options.thinking_tokens)

    def most_output(self, request: Request) -> int:
        return max(super().most_output(request), FEWEST_TOKENS if self._reasons else 1)

    def body(self, request: Request) -> dict[str, Any]:
        newer = self._reasons or "max_tokens" in self.left_out
        body: dict[str, Any] = {
            "max_completion_tokens" if newer else "max_tokens": self.most_output(request)
        }
        template = json.loads(request.template or "{}")
        # A model that thinks keeps its own sampling settings. Decoded greedily, it can loop.
        if not self.thinking_tokens:
            body |= {"temperature": request.temperature, "top_p": 1, "seed": request.own_seed}
            body |= {"frequency_penalty": 0, "presence_penalty": 0}
            if self._reasons:
                body["reasoning_effort"] = "none"
            if any(getattr(model, "owned_by", None) == "vllm" for model in self.listed or ()):
                body, template = body | _VLLM_SETTINGS, {"enable_thinking": False} | template
        if template:
            body["chat_template_kwargs"] = template
        if request.schema and self.options.structured_output:
            schema = {"name": "judgment", "strict": True, "schema": json.loads(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        body = {name: value for name, value in body.items() if name not in self.left_out}
        if request.words and self.gives_log_probs:
            listed = FEWER_LISTED if "top_logprobs" in self.left_out else LISTED
            body |= {"logprobs": True, "top_logprobs": listed}
        return {"model": self.name, "messages": request.messages} | body | self.options.extra_body

    def lesson(self, failure: Failure, request: Request | None) -> str | None:
        assert request
        if _NO_ROOM in failure.said and self.may_get_room:
            return THINKS
        ours = self.body(request).keys() - self.options.extra_body.keys()
        name = failure.rejected(name for name in _DROPPED if name in ours)
        if name == "top_logprobs" and name in self.left_out:
            return "logprobs"
        # It cannot be told not to think.
        return THINKS if name == "reasoning_effort" and self.may_get_room else name

    def call(self, request: Request) -> Reply:
        body = self.body(request)
        answer = self.client.chat.completions.create(
            model=body.pop("model"), messages=body.pop("messages"), extra_body=body
        )
        if isinstance(answer, str) or not answer.choices:
            raise FailedError(_failure_in(answer))
        choice, counts = answer.choices[0], _counts(answer.usage)
        if choice.message.refusal:
            return text_reply(choice.message.refusal, "refusal", **counts)
        reply = text_reply(_written(choice.message), choice.finish_reason, **counts)
        if choice.finish_reason == "length" and self.may_get_room and _thought(answer):
            return thought_too_long(reply)
        if reply.status in ("refused", "error") or not request.words:
            return reply
        text = reply.text or ""
        first, listed = _first_token(choice, text if self.thinking_tokens else None)
        log_probs = tuple(
            log_sum([log_p for token, log_p in listed if token.strip().lower() == word.lower()])
            for word in request.words
        )
        if request.max_tokens or not (text or listed):
            return reply._replace(log_probs=log_probs)
        if self._reasons and not listed and ANSWERS not in self.learned:
            return with_lesson(reply, "logprobs", "The server sent no log-probabilities.")
        # With thinking_tokens = 0, a model that thinks all the same has given no answer.
        if first.strip() == "<think>":
            return reply
        return first_token_reply(request, first or text, log_probs, _ceiling(listed), **counts)


def _failure_in(answer: Any) -> Failure:
    """OpenRouter reports a fault that comes up while the model writes with the status 200."""
    error = getattr(answer, "error", None)
    if isinstance(error, dict) and isinstance(error.get("code"), int):
        return Failure.from_body(error["code"], error)
    said = answer if isinstance(answer, str) else answer.to_json(indent=None, warnings=False)
    return Failure(None, f"{NOT_THE_API}: {said}")


def _counts(usage: Any) -> dict[str, Any]:
    details = usage and usage.prompt_tokens_details
    return {
        "input_tokens": usage and usage.prompt_tokens,
        "output_tokens": usage and usage.completion_tokens,
        "cache_read_tokens": getattr(details, "cached_tokens", None),
        "cache_write_tokens": getattr(details, "cache_write_tokens", None),
    }


def _written(message: Any) -> str:
    """Mistral's reasoning models give a list of parts."""
    if isinstance(message.content, list):
        return "".join(part["text"] for part in message.content if part["type"] == "text")
    return message.content or ""


def _thought(answer: Any) -> bool:
    """Each server has its own sign of it."""
    message, details = (
        answer.choices[0].message,
        getattr(answer.usage, "completion_tokens_details", None),
    )
    apart = (getattr(message, name, None) for name in ("reasoning", "reasoning_content"))
    inline = _written(message).lstrip().startswith("<think>")
    in_parts = isinstance(message.content, list) and len(_written(message)) == 0
    return inline or in_parts or any(apart) or bool(getattr(details, "reasoning_tokens", None))


def _first_token(choice: Any, after_thinking: str | None) -> tuple[str, list[tuple[str, float]]]:
    """The answer's first token, and the likeliest tokens in its place.

    Some servers list the tokens of the thinking too, so the answer is looked for from the end.
    """
    tokens = (choice.logprobs and choice.logprobs.content) or ()
    at = 0
    if after_thinking is not None:
        start = "".join(token.token for token in tokens).rfind(after_thinking.strip()[:40])
        ends = list(accumulate(len(token.token) for token in tokens))
        at = bisect_right(ends, start) if start >= 0 else len(tokens)
    if at >= len(tokens):
        return "", []
    return tokens[at].token, [
        (other.token, other.logprob)
        for other in tokens[at].top_logprobs or ()
        if other.logprob is not None and other.logprob > PLACEHOLDER
    ]


def _ceiling(listed: list[tuple[str, float]]) -> float | None:
    """A token that is not listed is no likelier than the last that is, nor than all the rest."""
    if not listed:
        return None
    rest = 1 - sum(math.exp(log_p) for _, log_p in listed)
    # Below a millionth, the rest is the server's rounding.
    return min(*(log_p for _, log_p in listed), math.log(max(rest, 1e-6)))
