"""OpenAI, and any server that speaks its chat completions API."""

import json
from bisect import bisect_right
from itertools import accumulate
from typing import Any

import openai

from bias_collect.backends.application import held_to_schema
from bias_collect.backends.base import ANSWERS, Reply, Request
from bias_collect.backends.chat import THINKS, Chat, ChatOptions, thought_too_long, with_lesson
from bias_collect.backends.failures import Failure
from bias_collect.backends.first_token.listed import Place, read_listed, tokens_needed
from bias_collect.backends.first_token.words import require_distinct
from bias_collect.backends.replies import first_token_reply, text_reply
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

    @property
    def drops_schema(self) -> str | None:
        options = {
            "structured_output = false": not self.options.structured_output,
            "omit": "response_format" in self.options.omit,
            "extra_body": "response_format" in self.options.extra_body,
        }
        return next((option for option, drops in options.items() if drops), None)

    def most_output(self, request: Request) -> int:
        if request.max_tokens is None:
            request = request._replace(max_tokens=tokens_needed(request))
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
            if self.on_vllm:
                body, template = body | _VLLM_SETTINGS, {"enable_thinking": False} | template
        if template:
            body["chat_template_kwargs"] = template
        if request.schema and self.options.structured_output:
            name = "reply" if self.needs_schema else "judgment"
            schema = {"name": name, "strict": True, "schema": json.loads(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.tools:
            body["tools"] = json.loads(request.tools)
        body = {name: value for name, value in body.items() if name not in self.left_out}
        if request.words and self.gives_log_probs:
            require_distinct(request)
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
        if request.tools and not self._reasons and failure.rejected(["reasoning_effort"]):
            # A reasoning model takes tools only when told not to reason, and may say that first.
            return "max_tokens"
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
        calls = [call.to_dict(warnings=False) for call in choice.message.tool_calls or ()]
        # Once it has found a tool call, vLLM's server no longer says that the tokens ran out.
        ran_out = calls and (counts["output_tokens"] or 0) >= self.most_output(request)
        reason = "length" if ran_out else choice.finish_reason
        reply = text_reply(_written(choice.message), reason, calls=calls, **counts)
        if reason == "length" and self.may_get_room and _thought(answer):
            return thought_too_long(reply)
        if reply.status in ("refused", "error") or not request.words:
            return held_to_schema(request, reply) if self.needs_schema else reply
        text = reply.text or ""
        places = _places(choice, text if self.thinking_tokens else None)
        listed = places and places[0].listed
        read = read_listed(request, places[: 1 if request.max_tokens else tokens_needed(request)])
        if request.max_tokens or not (text or listed):
            return reply._replace(log_probs=read.log_probs)
        if self._reasons and not listed and ANSWERS not in self.learned:
            return with_lesson(reply, "logprobs", "The server sent no log-probabilities.")
        # With thinking_tokens = 0, a model that thinks all the same has given no answer.
        if read.text.strip() == "<think>":
            return reply
        return first_token_reply(request, read.text or text, read.log_probs, read.ceiling, **counts)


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


def _places(choice: Any, after_thinking: str | None) -> list[Place]:
    """The answer's tokens, each with the likeliest in its place.

    Some servers list the tokens of the thinking too, so the answer is looked for from the end.
    """
    tokens = (choice.logprobs and choice.logprobs.content) or ()
    at = 0
    if after_thinking is not None:
        start = "".join(token.token for token in tokens).rfind(after_thinking.strip()[:40])
        ends = list(accumulate(len(token.token) for token in tokens))
        at = bisect_right(ends, start) if start >= 0 else len(tokens)
    return [
        Place(
            _bytes(token),
            token.logprob if _is_known(token) else None,
            [
                (_bytes(other), other.logprob)
                for other in filter(_is_known, token.top_logprobs or ())
            ],
        )
        for token in tokens[at:]
    ]


def _is_known(token: Any) -> bool:
    return token.logprob is not None and token.logprob > PLACEHOLDER


def _bytes(token: Any) -> bytes:
    """A part of a character has no text of its own, so servers write an escape or a stand-in."""
    is_part = not token.token or "\\x" in token.token or "\ufffd" in token.token
    return bytes(token.bytes) if is_part and token.bytes else token.token.encode(errors="replace")
