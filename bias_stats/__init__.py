"""Does a language model treat people differently, and how sure can we be?

The public names are listed in `__init__.pyi`. They load on first use, so that importing the package
costs nothing. Here, too, each call learns to take the tables of Polars and Arrow.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_HOMES = {
    alias.name: line.module
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bias_stats.tables.frames import taking_any_frame

    return taking_any_frame(getattr(import_module(_HOMES[name]), name))


def __dir__() -> list[str]:
    return __all__
