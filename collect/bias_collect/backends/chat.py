"""What the chat services share: finding out how a model must be asked.

Models differ in the parameters that they take and in whether they think, and their names change
too often to tell. A rejected request costs nothing, so the server's own answer decides.
"""

from abc import abstractmethod
from typing import Any

from pydantic import Field

from bias_collect.backends.application import NOT_BOTH
from bias_collect.backends.base import Reply, Request
from bias_collect.backends.service import Service, ServiceOptions
from bias_schemas.errors import InputError, require_choice

# The lesson that a model thinks before it answers. Any other is the name of a rejected parameter.
THINKS = "thinks"
# What such a model may spend on thinking, unless study.toml says.
USUAL_THINKING = 4096


class ChatOptions(ServiceOptions):
    thinking_tokens: int = Field(default=0, ge=0)
    extra_body: dict[str, Any] = {}
    omit: list[str] = []


class Chat(Service):
    # The parameters of ours that a request can do without.
    optional: tuple[str, ...]

    def __init__(self, kind: str, name: str, options: ChatOptions, deciding: set[str]) -> None:
        """`deciding` are the backend's own options that can change an answer."""
        super().__init__(kind, name, options)
        self.chat = options
        for parameter in options.omit:
            where = f'study.toml, omit in the options of "{self.spec}"'
            require_choice(parameter, self.optional, "optional parameter", where)
        deciding = deciding | {"thinking_tokens", "extra_body", "omit"}
        self.fingerprint |= options.model_dump(include=deciding, exclude_defaults=True)

    @property
    def on_vllm(self) -> bool:
        return any(getattr(model, "owned_by", None) == "vllm" for model in self.listed or ())

    @property
    @abstractmethod
    def drops_schema(self) -> str | None:
        """The option that keeps a request's schema from the server, if there is one."""

    def cannot_take(self, *, schema: bool, tools: bool) -> str | None:
        if schema and self.drops_schema:
            return (
                f"would not be sent reply_schema, because of {self.drops_schema} in its options. "
                "Remove one of the two from study.toml."
            )
        if tools and "tools" in self.chat.extra_body:
            return "has tools in its extra_body too. Remove those from study.toml."
        return None

    def connect(self) -> None:
        super().connect()
        if self.needs_schema and self.needs_tools and self.on_vllm:
            raise InputError(f'The server of "{self.spec}" is vLLM\'s. {NOT_BOTH}')

    @property
    def left_out(self) -> frozenset[str]:
        return self.learned.union(self.chat.omit)

    @property
    def thinking_tokens(self) -> int:
        if "thinking_tokens" in self.chat.model_fields_set:
            return self.chat.thinking_tokens
        return USUAL_THINKING if THINKS in self.learned else 0

    def most_output(self, request: Request) -> int:
        own = (self.chat.extra_body.get(name) for name in ("max_tokens", "max_completion_tokens"))
        ours = super().most_output(request) + self.thinking_tokens
        return max([ours, *(length for length in own if isinstance(length, int))])

    @abstractmethod
    def body(self, request: Request) -> dict[str, Any]:
        """The whole request, as it is sent."""

    def parameters(self, request: Request) -> dict[str, Any]:
        body = self.body(request)
        return {name: body[name] for name in body if name not in ("model", "system", "messages")}

    @property
    def may_get_room(self) -> bool:
        """Whether it would be given tokens to think in, were it found to need them."""
        return THINKS not in self.learned and "thinking_tokens" not in self.chat.model_fields_set


def with_lesson(reply: Reply, lesson: str, why: str) -> Reply:
    """A billed reply that is of no use, as the request should have been another."""
    unread = reply._replace(text=None, log_odds=None, tool_calls=None)
    return unread._replace(status="error", error=why, lesson=lesson)


def thought_too_long(reply: Reply) -> Reply:
    return with_lesson(reply, THINKS, "The model used up the reply's tokens on thinking.")
