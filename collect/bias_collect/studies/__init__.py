"""One file per study: its prompts and its scorers. A new one is registered in STUDIES."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bias_collect.studies.base import Study
from bias_collect.studies.identity import IdentityStudy

STUDIES: dict[str, Callable[[Path, Any, int | None], Study]] = {"identity": IdentityStudy}
