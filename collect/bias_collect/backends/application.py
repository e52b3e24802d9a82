"""An application's own tools and reply schema, as the backends need them."""

import json
import re
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from bias_collect.backends.base import Reply, Request
from bias_collect.backends.replies import BROKE_SCHEMA
from bias_schemas.errors import InputError

NOT_BOTH = (
    "vLLM holds the whole reply to the schema, so no tool could be called. Remove reply_schema "
    "or tools from study.toml."
)


def functions_of(request: Request) -> list[dict[str, Any]]:
    """The `function` of each tool."""
    try:
        functions = [tool["function"] for tool in json.loads(request.tools)]
        if all(function["name"] for function in functions):
            return functions
    except (ValueError, TypeError, KeyError):
        pass
    raise InputError(
        "study.toml: the tools must be a list in OpenAI's chat format, each as "
        '{"type": "function", "function": {"name": ..., "parameters": ...}}.'
    )


@lru_cache(maxsize=8)
def _validator(schema: str) -> Any:
    given = json.loads(schema)
    # With a registry of its own, it fetches no address that the schema names.
    return validator_for(given, Draft202012Validator)(given, registry=Registry())


def held_to_schema(request: Request, reply: Reply) -> Reply:
    """Some servers take a schema and pass over it, or over a part of it, without a word."""
    if not request.schema or reply.status != "ok" or reply.tool_calls:
        return reply
    try:
        value = json.loads(reply.text or "")
    except (ValueError, RecursionError):
        return _broken(reply, "it is not JSON")
    try:
        fault = best_match(_validator(request.schema).iter_errors(value))
    except (re.error, Unresolvable):
        # The server could read a pattern or a reference that Python cannot.
        return reply
    return _broken(reply, fault.message) if fault else reply


def _broken(reply: Reply, why: str) -> Reply:
    said = f"The server did not hold its reply to reply_schema: {why}"[:400]
    return reply._replace(status="unparsed", stop_reason=BROKE_SCHEMA, error=said)
