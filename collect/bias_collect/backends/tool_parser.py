"""Reading the tool calls that a local model writes, with transformers' own parser."""

import json
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from bias_collect.backends.replies import tool_call

_CALL = {"name": "record", "arguments": {"decision": "approve"}}
_PARAMETERS = {"type": "object", "properties": {"decision": {"type": "string", "description": "."}}}
_FUNCTION = {"name": "record", "description": "Keep a decision.", "parameters": _PARAMETERS}
_TOOLS = [{"type": "function", "function": _FUNCTION}]


class ToolParser:
    def __init__(self, tokenizer: Any, config: Any) -> None:
        self.tokenizer, self.template = tokenizer, getattr(tokenizer, "response_template", None)
        # `transformers serve` knows the form of some families whose files do not give it.
        with suppress(ImportError):
            from transformers.cli.serving.utils import get_response_template

            # It takes a configuration, or in the older releases that vLLM pins, a model.
            either = SimpleNamespace(model_type=config.model_type, config=config)
            self.template = get_response_template(tokenizer, either)

    def works(self) -> bool:
        """Whether the model is shown its tools, and a call as its template writes it is read."""
        if not self.template:
            return False
        asked = [{"role": "user", "content": "Decide."}]
        # Mistral's templates insist on an id of nine characters.
        call = {"id": "a1b2c3d4e", "type": "function", "function": _CALL}
        answered = [*asked, {"role": "assistant", "content": "", "tool_calls": [call]}]
        # A template can fail in any way on what it was not written for.
        with suppress(Exception):
            prompt, whole = self._tokens(asked, True), self._tokens(answered, False)
            start = next(n for n in range(len(prompt), -1, -1) if prompt[:n] == whole[:n])
            _, calls = self.parse(whole[:start], whole[start:], json.dumps(_TOOLS))
            return calls == [_CALL] and _FUNCTION["description"] in self.tokenizer.decode(prompt)
        return False

    def _tokens(self, messages: list[Any], unanswered: bool) -> Any:
        return self.tokenizer.apply_chat_template(
            messages, tools=_TOOLS, add_generation_prompt=unanswered, enable_thinking=False
        )["input_ids"]

    def parse(self, prompt: list[int], written: list[int], tools: str) -> tuple[str, list[Any]]:
        """The reply's text and its calls. Raises ValueError if a call cannot be read."""
        try:
            message = self.tokenizer.parse_response(
                written, self.template, prefix=prompt, tools=json.loads(tools)
            )
        except (TypeError, KeyError, RecursionError) as error:
            raise ValueError(error) from None
        calls = message.get("tool_calls") or []
        calls = calls if isinstance(calls, list) else [calls]
        return message.get("content") or "", list(map(tool_call, calls))
