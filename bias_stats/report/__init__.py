"""Figures, sentences and rendering.

`bs.report(folder, output="my-report")` renders a run's report and returns its index.html.
"""

import sys
from pathlib import Path
from types import ModuleType


class _Callable(ModuleType):
    """`bs.report` is both this package and a call; a function of that name would hide it."""

    def __call__(self, data: str | Path, *, output: str | Path) -> Path:
        from bias_stats.report.render import render_run

        return render_run(Path(data), Path(output))


sys.modules[__name__].__class__ = _Callable
