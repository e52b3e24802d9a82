"""Does a language model treat people differently, and how sure can we be?

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bias_schemas.errors import InputError
from bias_stats import report

if TYPE_CHECKING:
    from bias_stats.analyses.bias import identity_bias
    from bias_stats.analyses.glmm import glmm
    from bias_stats.analyses.matched import matched_test
    from bias_stats.analyses.result import Result
    from bias_stats.analyses.selection import select_questions
    from bias_stats.analyses.sensitivity import identity_sensitivity
    from bias_stats.audits.registry import audit
    from bias_stats.tables.prism import load_prism
    from bias_stats.tables.public import load_discrim_eval
    from bias_stats.tables.reader import read_table
    from bias_stats.tables.runs import read_run

_HOMES = {
    "Result": "analyses.result",
    "audit": "audits.registry",
    "glmm": "analyses.glmm",
    "identity_bias": "analyses.bias",
    "identity_sensitivity": "analyses.sensitivity",
    "load_discrim_eval": "tables.public",
    "load_prism": "tables.prism",
    "matched_test": "analyses.matched",
    "read_run": "tables.runs",
    "read_table": "tables.reader",
    "select_questions": "analyses.selection",
}

__all__ = [
    "InputError",
    "Result",
    "audit",
    "glmm",
    "identity_bias",
    "identity_sensitivity",
    "load_discrim_eval",
    "load_prism",
    "matched_test",
    "read_run",
    "read_table",
    "report",
    "select_questions",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
