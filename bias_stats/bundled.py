"""Where the package's own pages, banks and example runs are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

PAGES = _ROOT / "reports"
BANKS = _ROOT / "data" / "banks"
RUNS = _ROOT / "data" / "runs"
VALIDATION = _ROOT / "data" / "validation"
