"""What the backends that call a service share: keys, retries, and acting on a failure.

The SDKs' own retries are off for paid calls, as they hide attempts that may have been billed.
"""

import os
import random
import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import count, takewhile
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from bias_collect.backends.base import Backend, Finished, Reply, Request, RunStoppedError
from bias_collect.backends.failures import Failure
from bias_collect.backends.threads import concurrently
from bias_collect.redaction import BLANK, SHORTEST, Redactor
from bias_schemas.errors import InputError
from bias_schemas.sections import Section
from bias_schemas.tables import REJECTED, UNAVAILABLE

SECONDS_TO_CONNECT = 5
# A service that asks for a longer pause stops the run, which can be resumed.
LONGEST_PAUSE = 120
# What reading a body that is not the API's raises; the SDKs do not validate it.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
NOT_THE_API = "The server's reply is not in the API's format"
# The SDKs send what these hold with every request, to whatever address.
_SENT_ALONG = ("CUSTOM_HEADERS", "ORG_ID", "PROJECT_ID", "ADMIN_KEY")


class ServiceOptions(Section):
    base_url: str | None = None
    key_variable: str | None = None
    version: str | None = None
    concurrency: int = Field(default=8, ge=1)
    retries: int = Field(default=4, ge=0)
    timeout: float = Field(default=120, gt=0)

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise ValueError("write http:// or https://, a host and a path, with no key in it.")
        return url.rstrip("/")

    @field_validator("key_variable")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) and name not in os.environ:
            raise ValueError("give the name of an environment variable, not the key itself.")
        return name


class FailedError(Exception):
    """An error that came inside an answer with the status 200."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Service(Backend):
    charges = worth_waiting = True
    sdk: ModuleType
    client_class: Any
    # The start of the environment variables: OPENAI for OPENAI_API_KEY and OPENAI_BASE_URL.
    variables: str
    default_url: str

    def __init__(self, kind: str, name: str, options: ServiceOptions) -> None:
        self.name, self.spec, self.service = name, f"{kind}/{name}", options
        self.retries = options.retries
        self._usual_variable = f"{self.variables}_API_KEY"
        # The user's usual key is for the address that their environment gives, and a study.toml
        # may have come from anyone.
        self.key_variable = options.key_variable or (
            None if options.base_url else self._usual_variable
        )
        self._redactor = Redactor([self.key_variable or ""])
        url = options.base_url or os.environ.get(f"{self.variables}_BASE_URL")
        self.url = (url or self.default_url).rstrip("/")
        # Two servers can give one name to different models. A version says which model it is,
        # so that it can move to another address without being asked again.
        self.fingerprint = {"model": self.spec}
        if options.version or options.base_url:
            self.fingerprint["version"] = options.version or options.base_url
        self.listed: Any = None
        self._fault: Exception | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def origin(self) -> dict[str, str]:
        parts = urlsplit(self.url)
        return {"address": f"{parts.scheme}://{self.host.lower()}{parts.path}"}

    def changes(self, origin: Mapping[str, str]) -> list[str]:
        then, now = origin.get("address"), self.origin()["address"]
        if self.service.version or then == now:
            return []
        return [f"its server was {then}, and is now {now}"]

    @property
    def _key(self) -> str:
        return os.environ.get(self.key_variable or "", "").strip()

    def open_client(self, retries: int) -> Any:
        """Not `with_options`, which reads the environment again."""
        key, variable = self._key, self.key_variable
        if not key and (self.service.key_variable or self.url == self.default_url):
            raise InputError(f'The model "{self.spec}" needs a key. {self._how_to_give_a_key()}')
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} holds a character that no key has. Set it anew.")
        # Mistral is reached through OpenAI's SDK, which reads OpenAI's variables.
        maker = self.sdk.__name__.upper()
        elsewhere = variable != f"{maker}_API_KEY" and (
            self.service.base_url or maker != self.variables
        )
        with _hidden(f"{maker}_{name}" for name in _SENT_ALONG if elsewhere):
            return self.client_class(
                # A server of your own may need no key, but the SDKs insist on one.
                api_key=key or "none",
                base_url=self.url,
                max_retries=retries,
                timeout=self.timeout,
            )

    def _how_to_give_a_key(self) -> str:
        if self.key_variable:
            return f"Set {self.key_variable}."
        return (
            "A base_url in study.toml is sent no key unless you name one. If you trust that "
            f'address, add key_variable = "{self._usual_variable}" to its options, or the name '
            "of another environment variable."
        )

    @property
    def timeout(self) -> Any:
        return self.sdk.Timeout(self.service.timeout, connect=SECONDS_TO_CONNECT)

    @cached_property
    def client(self) -> Any:
        """For calls that cost money."""
        return self.open_client(retries=0)

    @cached_property
    def free_client(self) -> Any:
        return self.open_client(retries=1)

    def connect(self) -> None:
        """Any answer to the free list of models shows that the server is there."""
        # Made here, before there are threads: making one hides environment variables for a moment.
        _ = self.client
        try:
            self.listed = self.free_client.models.list(timeout=SECONDS_TO_CONNECT).data
        except self.sdk.APIConnectionError:
            raise InputError(
                f'The server of "{self.spec}" at {self.host} does not answer. Start it, or correct '
                f"base_url in study.toml or {self.variables}_BASE_URL."
            ) from None
        except (self.sdk.APIError, *MALFORMED):
            pass

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        self._fault = None
        waiting = takewhile(lambda _: not self.halted, requests)
        yield from concurrently(self._attempts, waiting, self.service.concurrency)
        if self._fault:
            raise self._fault

    @abstractmethod
    def call(self, request: Request) -> Reply:
        """One attempt, through `client`."""

    def lesson(self, failure: Failure, request: Request | None) -> str | None:
        """What to add to `learned`, if the request would then be taken."""
        return None

    def _attempt(self, request: Request) -> Reply | Failure:
        try:
            return self.call(request)
        except self.sdk.APIError as error:
            return Failure.of(error)
        except FailedError as error:
            return error.failure
        except InputError:
            raise
        except MALFORMED as error:
            # It was answered and billed, and would be again.
            return Failure(200, f"{NOT_THE_API} ({error!r}).")

    def _attempts(self, request: Request) -> Reply:
        """Always a reply, so that its cost is counted. `answer` raises a fault of every call."""
        lost, spare = 0, request.spare_attempts
        try:
            for attempt in count():
                reply = self._attempt(request)
                if isinstance(reply, Reply):
                    break
                failure, lost = reply, lost + reply.may_be_billed
                reply = self.failed(failure, request)
                again = attempt < self.retries and (spare is None or lost <= spare)
                if not (reply.stop_reason == UNAVAILABLE and again and self.wait(failure, attempt)):
                    if failure.status is None:
                        self.connect()
                    break
        except (InputError, RunStoppedError) as fault:
            self._fault, self.halted = self._fault or fault, True
            return Reply("error", error=str(fault), lost_attempts=lost or None)
        assert isinstance(reply, Reply)
        self.halted |= bool(reply.lesson)
        return reply._replace(lost_attempts=lost + (reply.lost_attempts or 0) or None)

    def wait(self, failure: Failure, attempt: int) -> bool:
        """Pause before another attempt. Returns whether to make it."""
        pause = failure.retry_after
        if pause is None:
            pause = min(0.5 * 2 ** min(attempt, 4), 8) * random.uniform(0.75, 1)
        elif pause > LONGEST_PAUSE:
            raise RunStoppedError(
                f"{self.host} asks for a pause of {pause / 60:,.0f} minutes. Run again after that. "
                f"It said: {self.words(failure)}"
            )
        end = time.monotonic() + pause
        while not self.halted and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        return not self.halted

    def words(self, failure: Failure) -> str:
        """What the server said, on one line and without the key or a part of it."""
        start = self._key[:SHORTEST] if len(self._key) >= SHORTEST else None
        words = self._redactor.error(failure.said).split()
        quotes_key = ("***" in word or (start and start in word) for word in words)
        return " ".join(BLANK if key else w for w, key in zip(words, quotes_key, strict=True))[:400]

    def failed(self, failure: Failure, request: Request | None = None) -> Reply:
        """The reply for one failed attempt. Raises if every other call would fail too."""
        said = self.words(failure)
        if code := failure.policy_block:
            return Reply("refused", stop_reason=code, error=said)
        if failure.spend_limit:
            raise RunStoppedError(
                f"The account has reached its spend limit at {self.host}. Raise the limit there, "
                f"or wait until it is reset. The server said: {said}"
            )
        if failure.no_credit:
            raise InputError(f"The account at {self.host} is out of credit: {said}")
        if lesson := self.lesson(failure, request):
            return Reply("error", stop_reason=REJECTED, error=said, lesson=lesson)
        if failure.status == 403 and request and (reply := self._forbidden(failure, request)):
            return reply
        if failure.status in (401, 403):
            fix = f"Check {self.key_variable}, and that the key may use this model."
            raise InputError(
                f'{self.host} refused the key for "{self.spec}". '
                f"{fix if self.key_variable else self._how_to_give_a_key()} The server said: {said}"
            )
        if failure.no_model:
            raise InputError(
                f'{self.host} has no model "{self.name}". Check its spelling in study.toml, and '
                f"the path of the base URL. The server said: {said}"
            )
        return Reply("error", stop_reason=UNAVAILABLE if failure.passing else REJECTED, error=said)

    def _forbidden(self, failure: Failure, request: Request) -> Reply | None:
        """A 403 is about the prompt if it comes again, while a harmless prompt is answered."""
        said = self.words(failure)
        failed = Reply("error", stop_reason=REJECTED, error=said)
        if not self.wait(failure, 0):
            return failed
        again = self._attempt(request)
        if isinstance(again, Reply):
            return again
        if again.status != 403:
            return failed._replace(lost_attempts=int(again.may_be_billed))
        control = self._attempt(request._replace(prefix=(), message="Hello.", role="user"))
        if isinstance(control, Failure) and control.status in (401, 403):
            return None
        # A page of HTML comes from a proxy on the way, and says nothing of the model's policy.
        if isinstance(control, Reply) and failure.error:
            return Reply("refused", stop_reason="content_filter", error=said)
        return failed._replace(lost_attempts=1)


@contextmanager
def _hidden(variables: Iterable[str]) -> Iterator[None]:
    values = {name: os.environ.pop(name) for name in variables if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(values)
