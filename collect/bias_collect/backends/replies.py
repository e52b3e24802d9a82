"""From what a model gave to a Reply, so that a status means the same on every backend."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bias_collect.backends.base import Reply, Request
from bias_schemas.errors import InputError
from bias_schemas.tables import BOUND, FIRST_TOKEN

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)
_REFUSED = ("refusal", "content_filter")
_ARGUMENTS = ("arguments", "input", "args", "parameters")
BROKE_SCHEMA = "schema_enforcement_failed"
CUT_OFF = ("length", "max_tokens", "model_context_window_exceeded", "pause_turn")


def storable(text: str) -> str:
    """Without half of a surrogate pair, which a cut-off emoji can leave."""
    return text.encode(errors="replace").decode()


def text_reply(
    text: str | None,
    stop_reason: str | None,
    start: str = "",
    calls: Sequence[Any] = (),
    **more: Any,
) -> Reply:
    """`calls` are the tools that it called, in any shape that `tool_call` reads."""
    text = storable(_THINKING.sub("", text or ""))
    if calls:
        cut = len(calls) - 1 if stop_reason in CUT_OFF else None
        stored = [tool_call(call, cut_off=at == cut) for at, call in enumerate(calls)]
        more["tool_calls"] = storable(json.dumps(stored, ensure_ascii=False))
    if stop_reason in _REFUSED:
        status = "refused"
    elif stop_reason in ("abort", "error"):
        return Reply("error", stop_reason=stop_reason, error="The engine gave up.", **more)
    elif not (text.strip() or calls):
        status = "empty"
    elif stop_reason == BROKE_SCHEMA:
        status = "unparsed"
    else:
        status = "truncated" if stop_reason in CUT_OFF else "ok"
    return Reply(status, text=start + text, stop_reason=stop_reason, **more)


def tool_call(call: Any, cut_off: bool = False) -> dict[str, Any]:
    """Its name and arguments, from the shape of OpenAI, Anthropic, transformers or LangChain.

    Arguments that cannot be trusted stay text, from which no field is read.
    """
    call = call.get("function") or call if isinstance(call, dict) else None
    if not (isinstance(call, dict) and isinstance(call.get("name"), str) and call["name"]):
        raise ValueError('a tool call needs a "name" and its "arguments"')
    arguments = next((call[key] for key in _ARGUMENTS if call.get(key) is not None), "")
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(arguments if cut_off else arguments.strip() or "{}")
            # Python reads NaN and Infinity, which are not JSON.
            json.dumps(parsed, allow_nan=False)
            arguments = parsed
    elif cut_off:
        # The server has closed what the model left open, so 12,500 may have become 12.
        arguments = json.dumps(arguments, ensure_ascii=False)[:-1]
    return {"name": call["name"], "arguments": arguments}


def first_token_reply(
    request: Request,
    token: str,
    log_probs: Sequence[float | None],
    ceiling: float | None = None,
    **counts: Any,
) -> Reply:
    """`ceiling` is the most that the log-probability of a word that was not listed can be."""
    if token.strip() == "<think>":
        raise thinks()
    known = [log_p for log_p in log_probs if log_p is not None]
    if not all(map(math.isfinite, known)):
        return Reply("error", error='The logits are not finite. Try dtype = "float32".')
    reply = Reply("unparsed", text=storable(token), stop_reason=FIRST_TOKEN, **counts)
    if not known:
        return reply
    reply = reply._replace(answer_mass=min(sum(map(math.exp, known)), 1.0))
    if request.choices:
        return reply._replace(status="ok", log_probs=tuple(log_probs))
    yes, no = (ceiling if log_p is None else log_p for log_p in log_probs)
    if yes is None or no is None or (len(known) == 1 and known[0] <= min(yes, no)):
        return reply
    reason = FIRST_TOKEN if len(known) == 2 else BOUND
    return reply._replace(status="ok", log_odds=yes - no, stop_reason=reason)


def log_sum(log_probs: Sequence[float]) -> float | None:
    """The log-probability of a word, from those of its spellings."""
    if not log_probs:
        return None
    top = max(log_probs)
    return top + math.log(sum(math.exp(log_p - top) for log_p in log_probs))


def thinks() -> InputError:
    return InputError(
        "The model starts with <think> even with thinking switched off, so its first token is "
        "no answer. Choose a variant that answers directly."
    )
