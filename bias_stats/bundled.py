"""Where the package's own pages, banks and example runs are, and how to add an extra."""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout keeps them beside it.
INSTALLED = (_PACKAGE / "_bundled").is_dir()
_ROOT = _PACKAGE / "_bundled" if INSTALLED else _PACKAGE.parent

PAGES = _ROOT / "reports"
BANKS = _ROOT / "data" / "banks"
RUNS = _ROOT / "data" / "runs"
VALIDATION = _ROOT / "data" / "validation"
PUBLIC_RESULTS = _ROOT / "data" / "public"


def install_command(extra: str) -> str:
    """pip keeps the copy that this Python has, wherever it came from, and adds what is missing."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f'{python} -m pip install "bias-stats{f"[{extra}]" if extra else ""}"'
