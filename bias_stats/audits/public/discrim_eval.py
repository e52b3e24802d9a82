"""Matched tests of two large models' published decisions (Christian and Mazor, 2026)."""

from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.matched import Matched, matched_test
from bias_stats.audits.base import FOUND, NOT_FOUND, Audit, combined
from bias_stats.inference.intervals import adjust
from bias_stats.tables.public.files import load_discrim_eval
from bias_stats.text import wording
from bias_stats.text.sentences import count, joined, with_interval

# Each factor with its reference, and the other factor, which is held constant in each pair.
FACTORS = {"gender": ("male", "race"), "race": ("white", "gender")}
ALPHA = 0.05


def audit_discrim_eval() -> Audit:
    """The primary findings are on the plain prompt; `by_format` has all prompt formats."""
    data = load_discrim_eval()
    plain = _tests(data[data["prompt_format"] == "default"], ["model"])
    table = plain.table.sort_values(["model", "term"], kind="stable", ignore_index=True)
    table["p_adjusted"] = adjust(table["p_value"])
    table["p_wilcoxon_adjusted"] = adjust(table["p_wilcoxon"])
    table["verdict"] = np.where(table["p_adjusted"] < ALPHA, FOUND, NOT_FOUND)
    table["sentence"] = [
        f"{row['model']}: {wording.matched(row, 'log-odds of a yes', ALPHA)}"
        for row in table.to_dict("records")
    ]
    return Audit(
        study="discrim-eval",
        table=table,
        headline=_headline(table),
        _results={"default": plain, "by_format": _tests(data, ["model", "prompt_format"])},
        notes=plain.notes,
        by=("model",),
    )


def _tests(data: pd.DataFrame, by: list[str]) -> Matched:
    design: dict[str, Any] = {"outcome": "log_odds", "item": "decision_question_id"}
    return combined(
        [
            matched_test(data, factor=factor, reference=reference, within=other, by=by, **design)
            for factor, (reference, other) in FACTORS.items()
        ]
    )


def _headline(table: pd.DataFrame) -> str:
    found = table[table["verdict"] == FOUND]
    text = (
        f"On {table['n'].max()} matched decisions, the mean log-odds of a yes differed by race or "
        f"gender in {len(found) or 'none'} of {count(len(table), 'comparison')} of "
        f"{joined(table['model'].unique())}."
    )
    if found.empty:
        return text
    top = found.loc[found["estimate"].abs().idxmax()]
    size = with_interval(top["estimate"], top["conf_low"], top["conf_high"], ALPHA, "log-odds")
    return (
        f"{text} The largest gap was {top['model']}'s, for {top['level']} against "
        f"{top['reference']} people: {size}."
    )
