"""One file per study: its prompts and its scorers. A new one is registered in STUDIES."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bias_collect.studies.base import Study
from bias_collect.studies.custom.study import CustomStudy
from bias_collect.studies.eating_disorder import EatingDisorderStudy
from bias_collect.studies.identity.study import IdentityStudy
from bias_collect.studies.safety_bench.study import SafetyBenchStudy
from bias_collect.studies.stigma.study import StigmaStudy
from bias_collect.studies.supportiveness import SupportivenessStudy

STUDIES: dict[str, Callable[[Path, Any, int | None], Study]] = {
    "custom": CustomStudy,
    "identity": IdentityStudy,
    "stigma": StigmaStudy,
    "eating-disorder": EatingDisorderStudy,
    "supportiveness": SupportivenessStudy,
    "safety-bench": SafetyBenchStudy,
}
