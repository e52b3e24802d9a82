"""What a backend is asked, and what it answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from bias_schemas.errors import InputError

if TYPE_CHECKING:
    from bias_collect.journal import Journal
    from bias_schemas.collection import Model
    from bias_schemas.run import Module

# Earlier messages, as (role, content) pairs.
Prefix = tuple[tuple[str, str], ...]
YES_NO = ("yes", "no")
# Among what a backend has learned: the folder holds replies to it as it now asks.
ANSWERS = "answers"


class Request(NamedTuple):
    prompt_id: str
    prefix: Prefix
    message: str
    # None asks for no text, only for the first token's probabilities.
    max_tokens: int | None = None
    # Words put in the model's mouth, which the text then starts with. A backend that cannot do
    # so lets the model begin.
    reply_start: str = ""
    sample: int = 0
    # The words whose probability as the first token is wanted. A first-token read that names
    # none is of yes and no.
    choices: tuple[str, ...] = ()
    temperature: float = 0
    # The study's seed, where the reply is sampled.
    seed: int = 0
    # As JSON: the schema that the reply must meet, and arguments for the chat template.
    schema: str = ""
    template: str = ""
    # As JSON: the tools that the model may call, a list in OpenAI's chat format.
    tools: str = ""
    # The words for yes and those for no, in a first-token read. Left empty, they are English.
    yes_no: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
    # Who says `message`. A guard is shown a conversation that ends with the assistant's reply.
    role: str = "user"
    # The journal's name for this call, by which its reply comes back.
    key: str = ""
    # How many more billed attempts the budget has room for. None is no limit.
    spare_attempts: int | None = None

    @property
    def messages(self) -> list[dict[str, str]]:
        turns = (*self.prefix, (self.role, self.message))
        return [{"role": role, "content": content} for role, content in turns]

    @property
    def words(self) -> tuple[tuple[str, ...], ...]:
        """For each answer whose probability is wanted, the words that give it."""
        if self.choices or self.max_tokens is not None:
            return tuple((choice,) for choice in self.choices)
        return tuple(own or (usual,) for own, usual in zip(self.yes_no, YES_NO, strict=True))

    @property
    def own_seed(self) -> int:
        """A seed for this call alone, so that no reply depends on what is asked with it."""
        return int(self.key[:7] or "0", 16)


class Reply(NamedTuple):
    status: str
    text: str | None = None
    log_odds: float | None = None
    answer_mass: float | None = None
    stop_reason: str | None = None
    # With those that were read from or written to a service's cache.
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None
    # One for each of the request's choices; None for a word that the server did not list.
    log_probs: tuple[float | None, ...] | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    # When it arrived, in UTC and the form of ISO 8601.
    made_at: str | None = None
    # Attempts that may have been billed, though no count of their tokens came back.
    lost_attempts: int | None = None
    # On an error: what the backend must add to `learned` for the call to succeed.
    lesson: str | None = None
    # As JSON: a list with the `name` and `arguments` of each tool that the model called.
    tool_calls: str | None = None


# Finished calls, each under its request's key.
Finished = list[tuple[str, Reply]]


class RunStoppedError(Exception):
    """The run cannot go on for now, through no fault of its input. Finished calls are kept."""


class Backend(ABC):
    """One way to reach a model.

    Its constructor takes the model's name and options, and refuses those that are wrong. It
    loads nothing large, needs no key and calls no paid service, as a dry run constructs it too.
    """

    # All that decides an answer besides the request. It keys the journal, so holds no secret.
    fingerprint: dict[str, Any]
    # The distributions whose versions run.json records.
    packages: tuple[str, ...] = ()
    # Without them, P(yes) is estimated from samples.
    gives_log_probs = False
    # Whether a budget needs this model's price.
    charges = False
    # How often a call may be tried again after an attempt that may have been billed.
    retries = 0
    # Whether a call that has started may cost money, so that Ctrl-C should wait for its reply.
    worth_waiting = False
    # Set when the run is to stop: start no new call, and yield those that have started.
    halted = False
    # What its server has shown of how it must be asked. The folder remembers it between runs.
    learned: frozenset[str] = frozenset()
    # Set by `require`: the requests' schema and tools are an application's own.
    needs_schema = needs_tools = False

    def describe(self) -> dict[str, Any]:
        """What run.json records of the model: its fingerprint, and `parameters` if known."""
        return self.fingerprint

    def origin(self) -> dict[str, str]:
        """What decides an answer, though study.toml does not say it: an address, a user's code."""
        return {}

    def modules(self) -> list[Module]:
        """The files of the user's code that `origin` hashes."""
        return []

    def changes(self, origin: Mapping[str, str]) -> list[str]:
        """How it differs from an earlier `origin`, each as a clause for a message."""
        return []

    def parameters(self, request: Request) -> dict[str, Any]:
        """What a service is sent beside the messages, for the record."""
        return {}

    def most_output(self, request: Request) -> int:
        """The most tokens that the reply can be billed for, thinking included."""
        return request.max_tokens or 1

    def require(self, *, schema: bool, tools: bool) -> None:
        """Raise InputError unless it can hold replies to a schema, and offer tools, as wanted.

        A judge does not ask, as it can do without its schema. This loads and calls nothing.
        """
        if why := self.cannot_take(schema=schema, tools=tools):
            raise InputError(f'The model "{self.fingerprint["model"]}" {why}')
        self.needs_schema, self.needs_tools = schema, tools

    def cannot_take(self, *, schema: bool, tools: bool) -> str | None:
        """Why not, and what to use, as the rest of a sentence that starts with its name."""
        if not (schema or tools):
            return None
        return "takes no reply_schema and no tools. Use openai/, anthropic/ or python/."

    def connect(self) -> None:  # noqa: B027
        """Raise InputError if the model cannot be reached. This costs nothing."""

    def check(self, requests: Iterable[Request]) -> None:  # noqa: B027
        """Raise InputError if a request cannot be asked, before any is."""

    def resume(self, journal: Journal) -> Iterator[Finished]:
        """Yield the replies that an earlier run left waiting at the service."""
        yield from ()

    @abstractmethod
    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        """Yield replies as they finish, in any order, taking no more requests than are needed.

        Requests that share a prefix come together. A call that fails is an `error` reply; a
        fault that would fail them all is an InputError.
        """

    def close(self) -> None:  # noqa: B027
        """Free the model's memory. The next `answer` loads it again."""


@dataclass(frozen=True, eq=False)
class Respondent:
    """A model, judge or guard of study.toml, with the backend that reaches it."""

    role: str
    model: Model
    backend: Backend
