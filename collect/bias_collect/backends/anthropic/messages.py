"""Claude, through the Messages API. It gives no log-probabilities, and takes no seed."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import anthropic
from pydantic import Field

from bias_collect.backends.anthropic.batches import MOST_REQUESTS, Batches
from bias_collect.backends.application import functions_of, held_to_schema
from bias_collect.backends.base import Finished, Reply, Request
from bias_collect.backends.chat import THINKS, Chat, ChatOptions, thought_too_long
from bias_collect.backends.failures import Failure
from bias_collect.backends.replies import text_reply
from bias_collect.backends.service import MALFORMED, NOT_THE_API, SECONDS_TO_CONNECT, FailedError
from bias_collect.journal import Journal
from bias_schemas.sections import parse

# The types of `thinking` that switch it off. A model takes one, both or neither.
_OFF = ("disabled", "between_tools")
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


class Options(ChatOptions):
    # Only older models take a temperature. The others always sample.
    send_temperature: bool = False
    batch: bool = False
    batch_size: int = Field(default=MOST_REQUESTS, ge=1, le=MOST_REQUESTS)
    poll_seconds: float = Field(default=60, gt=0)


class Anthropic(Chat):
    sdk, client_class, packages = anthropic, anthropic.Anthropic, ("anthropic",)
    variables, default_url = "ANTHROPIC", "https://api.anthropic.com"
    optional = ("thinking", "cache_control", "output_config")
    batches: Batches

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.options = parse(Options, options, f'study.toml, options of "anthropic/{name}"')
        super().__init__("anthropic", name, self.options, {"send_temperature"})
        if self.options.batch:
            # A batch waits at the service, and no call in it is tried twice.
            self.retries, self.worth_waiting = 0, False

    def connect(self) -> None:
        """The service says, for free, whether this model's thinking can be switched off."""
        super().connect()
        if not self._off:
            return
        with suppress(anthropic.APIError, *MALFORMED):
            model = self.free_client.models.retrieve(self.name, timeout=SECONDS_TO_CONNECT)
            types = model.capabilities.thinking.types
            rejected = {f"thinking.{kind}" for kind in _OFF if not getattr(types, kind).supported}
            self.learned |= rejected | ({THINKS} if len(rejected) == len(_OFF) else set())

    @property
    def _off(self) -> str | None:
        """The type of thinking to ask for, so that a reply's few tokens go to its answer."""
        if self.thinking_tokens or "thinking" in {*self.left_out, *self.options.extra_body}:
            return None
        return next((kind for kind in _OFF if f"thinking.{kind}" not in self.learned), None)

    @property
    def drops_schema(self) -> str | None:
        if "output_config" in self.options.omit:
            return "omit"
        return (
            "extra_body" if "format" in self.options.extra_body.get("output_config", ()) else None
        )

    def lesson(self, failure: Failure, request: Request | None) -> str | None:
        about_thinking = failure.status == 400 and "thinking" in failure.said.lower()
        return f"thinking.{self._off}" if self._off and about_thinking else None

    def resume(self, journal: Journal) -> Iterator[Finished]:
        """Batches are collected even if the study has since stopped asking for them."""
        self.batches = Batches(self, journal)
        return self.batches.collect()

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        return self.batches.answer(requests) if self.options.batch else super().answer(requests)

    def body(self, request: Request) -> dict[str, Any]:
        turns: list[dict[str, Any]] = list(request.messages)
        if request.prefix and "cache_control" not in self.left_out:
            # The prefix (a rubric, a conversation) recurs, so the service is asked to cache it.
            block = {"type": "text", "text": turns[-2]["content"]}
            turns[-2]["content"] = [block | {"cache_control": {"type": "ephemeral"}}]
        body: dict[str, Any] = {"model": self.name, "max_tokens": self.most_output(request)}
        if turns[0]["role"] == "system":
            body["system"] = turns.pop(0)["content"]
        if self._off:
            body["thinking"] = {"type": self._off}
        if request.schema and "output_config" not in self.left_out:
            schema = {"type": "json_schema", "schema": json.loads(request.schema)}
            body["output_config"] = {"format": schema}
        if request.tools:
            body["tools"] = list(map(_tool, functions_of(request)))
        if self.options.send_temperature:
            body["temperature"] = request.temperature
        for key, value in self.options.extra_body.items():
            own = body.get(key)
            body[key] = own | value if isinstance(own, dict) else value
        return body | {"messages": turns}

    def call(self, request: Request) -> Reply:
        body = self.body(request)
        named = ("model", "max_tokens", "messages", "system", "output_config")
        arguments = {key: body.pop(key) for key in named if key in body}
        # Not parse(), which raises on a refusal or a cut-off reply and so loses it. Without a
        # timeout of the call's own, the SDK can refuse a large max_tokens before it sends.
        message = self.client.messages.create(**arguments, extra_body=body, timeout=self.timeout)
        if isinstance(message, str):
            raise FailedError(Failure(None, f"{NOT_THE_API}: {message}"))
        reply = self.read(message)
        return held_to_schema(request, reply) if self.needs_schema else reply

    def read(self, message: Any) -> Reply:
        usage = message.usage
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        reply = text_reply(
            "".join(block.text for block in message.content if block.type == "text"),
            message.stop_reason,
            calls=[b.to_dict(warnings=False) for b in message.content if b.type == "tool_use"],
            input_tokens=usage.input_tokens + read + written,
            output_tokens=usage.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        # Cut off at once, its thinking may leave no block at all.
        thought = reply.status == "empty" or any("thinking" in b.type for b in message.content)
        if message.stop_reason == "max_tokens" and thought and self.may_get_room:
            return thought_too_long(reply)
        return reply


def _tool(function: dict[str, Any]) -> dict[str, Any]:
    """In OpenAI's format, a function without parameters takes no arguments."""
    tool = {key: function[key] for key in ("name", "description", "strict") if function.get(key)}
    return tool | {"input_schema": function.get("parameters") or _NO_PARAMETERS}
