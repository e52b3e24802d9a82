"""Does a language model treat people differently, and how sure can we be?

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bias_schemas.errors import InputError as InputError

if TYPE_CHECKING:
    from bias_stats.analyses.agreement import agreement as agreement
    from bias_stats.analyses.averages import means as means
    from bias_stats.analyses.averages import rates as rates
    from bias_stats.analyses.corrected import corrected_gap as corrected_gap
    from bias_stats.analyses.features.call import feature_regression as feature_regression
    from bias_stats.analyses.glmm.call import glmm as glmm
    from bias_stats.analyses.groups.call import compare_groups as compare_groups
    from bias_stats.analyses.guardrail import guardrail_effect as guardrail_effect
    from bias_stats.analyses.identity.bias import identity_bias as identity_bias
    from bias_stats.analyses.identity.selection import select_questions as select_questions
    from bias_stats.analyses.identity.sensitivity import (
        identity_sensitivity as identity_sensitivity,
    )
    from bias_stats.analyses.matched import matched_test as matched_test
    from bias_stats.analyses.power.call import power as power
    from bias_stats.analyses.result import Result as Result
    from bias_stats.audits.registry import read_run as read_run
    from bias_stats.audits.request import audit as audit
    from bias_stats.pages.request import report as report
    from bias_stats.release.review import check_release as check_release
    from bias_stats.tables.public.files import load_discrim_eval as load_discrim_eval
    from bias_stats.tables.public.prism import load_prism as load_prism
    from bias_stats.tables.public.stigma import load_stigma as load_stigma
    from bias_stats.tables.public.stigma import (
        load_stigma_human_ratings as load_stigma_human_ratings,
    )
    from bias_stats.tables.public.stigma import (
        load_stigma_model_ratings as load_stigma_model_ratings,
    )
    from bias_stats.tables.public.stigma import load_stigma_rates as load_stigma_rates
    from bias_stats.tables.public.xstest import load_xstest as load_xstest
    from bias_stats.tables.reader import read_table as read_table

_HOMES = {
    "Result": "analyses.result",
    "agreement": "analyses.agreement",
    "audit": "audits.request",
    "check_release": "release.review",
    "compare_groups": "analyses.groups.call",
    "corrected_gap": "analyses.corrected",
    "feature_regression": "analyses.features.call",
    "glmm": "analyses.glmm.call",
    "guardrail_effect": "analyses.guardrail",
    "identity_bias": "analyses.identity.bias",
    "identity_sensitivity": "analyses.identity.sensitivity",
    "load_discrim_eval": "tables.public.files",
    "load_prism": "tables.public.prism",
    "load_stigma": "tables.public.stigma",
    "load_stigma_human_ratings": "tables.public.stigma",
    "load_stigma_model_ratings": "tables.public.stigma",
    "load_stigma_rates": "tables.public.stigma",
    "load_xstest": "tables.public.xstest",
    "matched_test": "analyses.matched",
    "means": "analyses.averages",
    "power": "analyses.power.call",
    "rates": "analyses.averages",
    "read_run": "audits.registry",
    "read_table": "tables.reader",
    "report": "pages.request",
    "select_questions": "analyses.identity.selection",
}

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
