"""What a backend is asked, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

# Earlier messages, as (role, content) pairs.
Prefix = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Request:
    prompt_id: str
    prefix: Prefix
    message: str
    # None asks for the first token's log-odds of yes over no, instead of text.
    max_tokens: int | None = None
    # Words put in the model's mouth, which the reply's text then starts with.
    reply_start: str = ""
    sample: int = 0

    @property
    def messages(self) -> list[dict[str, str]]:
        turns = (*self.prefix, ("user", self.message))
        return [{"role": role, "content": content} for role, content in turns]


@dataclass(frozen=True, slots=True)
class Reply:
    status: str
    text: str | None = None
    log_odds: float | None = None
    answer_mass: float | None = None
    stop_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None


class Backend(Protocol):
    """One way to reach a model.

    Its constructor takes the model's name and options, refuses a model that does not exist,
    and loads nothing large.
    """

    # All that decides an answer besides the request. It keys the journal, so holds no secret.
    fingerprint: dict[str, Any]
    # The distributions whose versions run.json records.
    packages: tuple[str, ...]

    def describe(self) -> dict[str, Any]:
        """What run.json records of the model: its fingerprint, and `parameters` if known."""

    def check(self, requests: Sequence[Request]) -> None:
        """Raise InputError if a request cannot be asked, before any is."""

    def answer(self, requests: Sequence[Request]) -> Iterator[list[tuple[Request, Reply]]]:
        """Yield replies as they finish, in any order. The model is held only meanwhile."""
