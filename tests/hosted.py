"""What today's hosted models refuse, and how they spend their tokens, for the stand-in server.

The rules are from the SDKs' own source and from errors that users have published. The names are
made up, so that no code can tell a model by its name.
"""

# How many tokens a model thinks for, when it does.
THOUGHT = 300
_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "logprobs")
_KNOWN = {*_SAMPLING, "model", "messages", "max_tokens", "max_completion_tokens", "seed"}
_KNOWN |= {"top_logprobs", "response_format", "reasoning_effort", "tools"}
# The types of thinking that each Claude takes. All but the older one think unless told not to.
CLAUDES = {
    "claude-older": ("disabled", "enabled"),
    "claude-can-stop": ("disabled", "adaptive"),
    "claude-stops-between-tools": ("between_tools", "adaptive"),
    "claude-always-thinks": ("adaptive",),
    "claude-ignores-it": ("disabled", "adaptive"),
}


def _rejection(message, param=None, code=None, status=400):
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return status, {"type": "error", "error": error}, {}


def _unsupported(name, more=""):
    said = f"Unsupported parameter: '{name}' is not supported with this model.{more}"
    return _rejection(said, name, "unsupported_parameter")


def openai_refuses(body):
    model = body["model"]
    if body.get("top_logprobs", 0) > (5 if model.startswith("gpt-") else 20):
        said = "Invalid value for 'top_logprobs': must be less than or equal to 5."
        return _rejection(said, "top_logprobs", "invalid_value")
    if model == "gemini":
        for name in ("frequency_penalty", "seed"):
            if name in body:
                said = f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
                return 400, [{"error": {"code": 400, "message": said}}], {}
    if not model.startswith("gpt-"):
        return None
    if unknown := sorted(set(body) - _KNOWN):
        return _rejection(f"Unknown parameter: '{unknown[0]}'.", unknown[0], "unknown_parameter")
    if "tools" in body and openai_thinks(body):
        said = "Function tools with reasoning_effort are not supported. Set it to 'none'."
        return _rejection(said, "reasoning_effort")
    schema = body.get("response_format", {}).get("json_schema", {})
    if schema.get("strict") and schema["schema"].get("additionalProperties") is not False:
        said = "Invalid schema: 'additionalProperties' is required to be supplied and to be false."
        return _rejection(said, "response_format")
    if "max_tokens" in body:
        return _unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    if model == "gpt-always-reasons" and body.get("reasoning_effort") == "none":
        said = "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
        return _rejection(said, "reasoning_effort", "unsupported_value")
    if openai_thinks(body) and "logprobs" in body:
        return _rejection("You are not allowed to request logprobs from this model", status=403)
    if openai_thinks(body) and (sampling := [name for name in _SAMPLING if name in body]):
        return _unsupported(sampling[0])
    if body["max_completion_tokens"] < 8:
        return _rejection(
            "Could not finish the message because max_tokens or model output limit was reached."
        )
    return None


def openai_thinks(body):
    reasons = body["model"].startswith("gpt-") and body.get("reasoning_effort") != "none"
    return reasons or body["model"] == "open-thinker"


def anthropic_refuses(body):
    if unknown := {"seed", "logprobs", "max_completion_tokens"} & set(body):
        return _rejection(f"{min(unknown)}: Extra inputs are not permitted")
    for at, tool in enumerate(body.get("tools", ())):
        if unknown := set(tool) - {"name", "description", "input_schema", "strict"}:
            return _rejection(f"tools.{at}.custom.{min(unknown)}: Extra inputs are not permitted")
        if tool.get("input_schema", {}).get("type") != "object":
            return _rejection(f"tools.{at}.custom.input_schema.type: Field required")
    if body["model"] not in CLAUDES:
        return None
    if "thinking" in body and (kind := body["thinking"]["type"]) not in CLAUDES[body["model"]]:
        return _rejection(f'"thinking.type.{kind}" is not supported for this model.')
    if "temperature" in body and body["model"] != "claude-older":
        return _rejection("`temperature` is deprecated for this model.")
    return None


def anthropic_thinks(body):
    told_not_to = body.get("thinking", {}).get("type") in ("disabled", "between_tools")
    by_default = body["model"] in CLAUDES and body["model"] != "claude-older"
    return by_default and (not told_not_to or body["model"] == "claude-ignores-it")


def capabilities(model):
    kinds = ("adaptive", "between_tools", "disabled", "enabled")
    types = {kind: {"supported": kind in CLAUDES[model]} for kind in kinds}
    return {"id": model, "capabilities": {"thinking": {"supported": True, "types": types}}}
