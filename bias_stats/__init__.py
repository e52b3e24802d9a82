"""Does a language model treat people differently, and how sure can we be?

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bias_schemas.errors import InputError

if TYPE_CHECKING:
    from bias_stats.analyses.glmm import glmm

_HOMES = {
    "glmm": "analyses.glmm",
}

__all__ = ["InputError", "glmm"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
