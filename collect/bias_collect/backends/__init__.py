"""One file per way to reach a model. A new one is registered in BACKENDS."""

from importlib import import_module

from bias_collect.backends.base import Backend
from bias_schemas.errors import InputError, suggestion
from bias_schemas.settings import Model

# The start of a model's spec: its class, and the extra that installs what the class imports.
BACKENDS = {"hf": ("bias_collect.backends.hf:HuggingFace", "hf")}


def split_spec(spec: str) -> tuple[str, str]:
    kind, _, name = spec.partition("/")
    if kind not in BACKENDS or not name:
        hint = f'For a Hugging Face model, write "hf/{spec}".' if name else ""
        raise InputError(
            f'The model "{spec}" must be written BACKEND/NAME, with a known backend. '
            f"{suggestion(kind, BACKENDS)} {hint}".strip()
        )
    return kind, name


def open_backend(model: Model) -> Backend:
    kind, name = split_spec(model.spec)
    target, extra = BACKENDS[kind]
    module, attribute = target.split(":")
    try:
        backend = getattr(import_module(module), attribute)
    except ModuleNotFoundError as error:
        raise InputError(
            f'The model "{model.spec}" needs the {extra} extra ({error.name} is not installed). '
            f'In your clone of bias-stats, run: pip install -c constraints.txt -e ".[{extra}]"'
        ) from None
    return backend(name, model.options)
