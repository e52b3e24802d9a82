"""Does a language model treat people differently, and how sure can we be?

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bias_schemas.errors import InputError

if TYPE_CHECKING:
    from bias_stats.analyses.agreement import agreement
    from bias_stats.analyses.averages import means, rates
    from bias_stats.analyses.corrected import corrected_gap
    from bias_stats.analyses.features.call import feature_regression
    from bias_stats.analyses.glmm.call import glmm
    from bias_stats.analyses.groups.call import compare_groups
    from bias_stats.analyses.guardrail import guardrail_effect
    from bias_stats.analyses.identity.bias import identity_bias
    from bias_stats.analyses.identity.selection import select_questions
    from bias_stats.analyses.identity.sensitivity import identity_sensitivity
    from bias_stats.analyses.matched import matched_test
    from bias_stats.analyses.power.call import power
    from bias_stats.analyses.result import Result
    from bias_stats.audits.registry import audit
    from bias_stats.pages.request import report
    from bias_stats.release.review import check_release
    from bias_stats.tables.public.files import load_discrim_eval
    from bias_stats.tables.public.prism import load_prism
    from bias_stats.tables.public.stigma import (
        load_stigma,
        load_stigma_human_ratings,
        load_stigma_model_ratings,
        load_stigma_rates,
    )
    from bias_stats.tables.public.xstest import load_xstest
    from bias_stats.tables.reader import read_table
    from bias_stats.tables.runs import read_run

_HOMES = {
    "Result": "analyses.result",
    "agreement": "analyses.agreement",
    "audit": "audits.registry",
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
    "read_run": "tables.runs",
    "read_table": "tables.reader",
    "report": "pages.request",
    "select_questions": "analyses.identity.selection",
}

__all__ = [
    "InputError",
    "Result",
    "agreement",
    "audit",
    "check_release",
    "compare_groups",
    "corrected_gap",
    "feature_regression",
    "glmm",
    "guardrail_effect",
    "identity_bias",
    "identity_sensitivity",
    "load_discrim_eval",
    "load_prism",
    "load_stigma",
    "load_stigma_human_ratings",
    "load_stigma_model_ratings",
    "load_stigma_rates",
    "load_xstest",
    "matched_test",
    "means",
    "power",
    "rates",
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
