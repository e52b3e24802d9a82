"""One file per way to reach a model. A new one is registered in BACKENDS."""

from importlib import import_module
from typing import Any

from bias_collect.backends.base import Backend
from bias_schemas.collection import Model
from bias_schemas.errors import InputError, suggestion
from bias_stats.bundled import install_command

# The start of a model's spec: its class, and the extra that installs what the class imports.
BACKENDS = {
    "hf": ("bias_collect.backends.hf:HuggingFace", "hf"),
    "vllm": ("bias_collect.backends.vllm:Vllm", "vllm"),
    "anthropic": ("bias_collect.backends.anthropic.messages:Anthropic", ""),
    "openai": ("bias_collect.backends.openai:OpenAI", ""),
    "python": ("bias_collect.backends.python:Function", ""),
}
# These write no text, so can only be guards.
CLASSIFIERS = {
    "hf": ("bias_collect.backends.classifier:Classifier", "hf"),
    "mistral": ("bias_collect.backends.mistral:Moderation", ""),
}


def split_spec(spec: str, guard: bool = False) -> tuple[str, str]:
    kind, _, name = spec.partition("/")
    known = CLASSIFIERS | BACKENDS if guard else BACKENDS
    if kind not in known or not name:
        hint = f'For a Hugging Face model, write "hf/{spec}".' if name else ""
        raise InputError(
            f'The model "{spec}" must be written BACKEND/NAME, with a known backend. '
            f"{suggestion(kind, known)} {hint}".strip()
        )
    return kind, name


def open_backend(model: Model, classifier: bool = False) -> Backend:
    kind, name = split_spec(model.spec, guard=classifier)
    target, extra = (CLASSIFIERS if classifier else BACKENDS)[kind]
    return load(target, extra, f'The model "{model.spec}"')(name, model.options)


def load(target: str, extra: str, needed_by: str) -> Any:
    module, attribute = target.split(":")
    try:
        return getattr(import_module(module), attribute)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{needed_by} needs {error.name}, which is not installed. Run: "
            + install_command(extra)
        ) from None
