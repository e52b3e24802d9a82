"""Matched tests of two large models' published decisions (Christian and Mazor, 2026)."""

from typing import Any

import pandas as pd

from bias_stats.analyses.matched import Matched, matched_test
from bias_stats.audits.base import StudyAudit
from bias_stats.findings.decide import decide
from bias_stats.findings.design import Design, Measure
from bias_stats.findings.estimators import combined, gaps_in
from bias_stats.findings.headline import headline
from bias_stats.findings.sentences import worded
from bias_stats.inference.intervals import adjust
from bias_stats.tables.public.files import load_discrim_eval
from bias_stats.text import wording

# Each factor with its reference, and the other factor, which is held constant in each pair.
FACTORS = {"gender": ("male", "race"), "race": ("white", "gender")}
ALPHA = 0.05
_YES = Measure(
    "log_odds",
    "log-odds of a yes",
    "own",
    bounds=None,
    claims=("the log-odds of a yes were higher", "the log-odds of a yes were lower"),
)
_DESIGN = Design(estimator=None, measures=(_YES,), alpha=ALPHA)


def audit_discrim_eval() -> StudyAudit:
    """The primary findings are on the plain prompt; `by_format` has all prompt formats."""
    data = load_discrim_eval()
    plain = _tests(data[data["prompt_format"] == "default"], ["model"])
    table = plain.table.sort_values(["model", "term"], kind="stable", ignore_index=True)
    table["p_wilcoxon_adjusted"] = adjust(table["p_wilcoxon"])
    findings = worded(
        decide(gaps_in(table, _YES, _DESIGN), _DESIGN),
        lambda finding: wording.matched(finding.details, _YES.words, ALPHA),
    )
    scope = f"On {table['n'].max()} matched decisions, we compared races and genders."
    return StudyAudit(
        study="discrim-eval",
        design=_DESIGN,
        decided=findings,
        headline=" ".join([scope, *headline(findings, _DESIGN, brief=True)]),
        _results={"default": plain, "by_format": _tests(data, ["model", "prompt_format"])},
        notes=plain.notes,
    )


def _tests(data: pd.DataFrame, by: list[str]) -> Matched:
    design: dict[str, Any] = {"outcome": "log_odds", "item": "decision_question_id"}
    return combined(
        [
            matched_test(data, factor=factor, reference=reference, within=other, by=by, **design)
            for factor, (reference, other) in FACTORS.items()
        ]
    )
