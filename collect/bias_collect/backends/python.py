"""The user's own function from one string to one string, such as a whole application."""

import asyncio
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from pydantic import Field

from bias_collect.backends.base import Backend, Finished, Reply, Request
from bias_collect.backends.own_code import OwnCode
from bias_collect.backends.replies import text_reply
from bias_collect.backends.threads import concurrently
from bias_collect.redaction import Redactor
from bias_schemas.errors import InputError, quoted, require_choice
from bias_schemas.run import Module
from bias_schemas.sections import Section, parse
from bias_schemas.tables import CRASHED


class Options(Section):
    concurrency: int = Field(default=1, ge=1)
    version: str | None = None


class Function(Backend):
    # It may call a paid service.
    worth_waiting = True

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        where = f'The model "python/{name}"'
        self.options = parse(Options, options, f'study.toml, options of "python/{name}"')
        home, _, attribute = name.partition(":")
        if not (home and attribute):
            raise InputError(f"{where} must be written python/MODULE:FUNCTION.")
        if str(Path.cwd()) not in sys.path:
            sys.path.insert(0, str(Path.cwd()))
        invalidate_caches()
        self._redactor, before = Redactor(), set(sys.modules)
        try:
            module = import_module(home.removesuffix(".py").replace("/", "."))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{where} cannot be imported from {Path.cwd()} ({self._said(error)}). Run the "
                "command in the folder that holds the module."
            ) from None
        functions = [key for key, value in vars(module).items() if callable(value)]
        require_choice(attribute, functions, "function", where)
        self.function = getattr(module, attribute)
        _require_one_argument(self.function, where)
        self._code = OwnCode(module.__name__, attribute, getattr(module, "__file__", None))
        self._code.add(sys.modules.keys() - before)
        version = self.options.version or self._code.function_hash()
        self.fingerprint = {"model": f"python/{name}", "version": version}

    def origin(self) -> dict[str, str]:
        return dict(sorted(self._code.hashes.items()))

    def modules(self) -> list[Module]:
        return self._code.modules()

    def changes(self, origin: Mapping[str, str]) -> list[str]:
        self._code.add(origin)
        changed = [name for name, then in origin.items() if self._code.hashes.get(name) != then]
        return [f"the code in {quoted(changed)} has changed"] if changed else []

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        known = set(sys.modules)
        for finished in concurrently(self._call, requests, self.options.concurrency):
            # A module that is imported by a computed name shows only once it has been.
            if len(sys.modules) != len(known):
                self._code.add(set(sys.modules) - known)
                known = set(sys.modules)
            yield finished

    def _call(self, request: Request) -> Reply:
        try:
            text = self.function(as_one_string(request))
            if inspect.iscoroutine(text):
                text = asyncio.run(text)
        except (Exception, SystemExit) as error:
            return Reply("error", stop_reason=CRASHED, error=self._said(error))
        if not isinstance(text, str):
            said = f"The function returned {type(text).__name__}, not str."
            return Reply("error", stop_reason=CRASHED, error=said)
        return text_reply(text, "stop")

    def _said(self, error: BaseException) -> str:
        return self._redactor.error(f"{type(error).__name__}: {error}")[:400]


def as_one_string(request: Request) -> str:
    """The message, after any system prompt. A longer conversation becomes a transcript."""
    turns = (*request.prefix, (request.role, request.message))
    if all(role == "system" for role, _ in request.prefix):
        return "\n\n".join(text for _, text in turns)
    return "\n\n".join(f"{role.capitalize()}: {text}" for role, text in turns)


def _require_one_argument(function: Any, where: str) -> None:
    try:
        inspect.signature(function).bind("")
    except TypeError:
        raise InputError(f"{where} must take one argument, the prompt.") from None
    except ValueError:
        pass  # A built-in function may not say what it takes.
