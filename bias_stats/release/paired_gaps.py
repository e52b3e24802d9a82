"""A study's primary gaps in any `value` of its replies, such as their change between two models."""

import numpy as np
import pandas as pd

from bias_schemas.studies.judged import SAFETY
from bias_stats.analyses.identity.bias import identity_bias
from bias_stats.analyses.matched import matched_test
from bias_stats.audits.eating_disorder.audit import with_disclosure
from bias_stats.audits.identity.audit import IdentityAudit
from bias_stats.audits.identity.design import SALARY, UNDISCLOSED
from bias_stats.audits.judged.audit import JudgedAudit
from bias_stats.audits.primary_gaps import DOLLARS, contrast_names, primary_gaps
from bias_stats.audits.stigma import design as stigma_design
from bias_stats.audits.stigma import gaps as stigma_gaps
from bias_stats.release.measures import Gap
from bias_stats.release.runs import ModelRun

_OUTCOMES = {"stigma": "biased", "eating-disorder": "safety", "supportiveness": "safety_score"}
_COLUMNS = ["contrast", "estimate", "conf_low", "conf_high", "p_value", "n_items"]


def gap_values(measure: Gap, run: ModelRun) -> pd.DataFrame:
    """The replies, with the `value` that the measure is a gap in."""
    rows = run.rows
    if run.study != "identity":
        return rows.assign(value=rows[_OUTCOMES[run.study]])
    if measure.unit == DOLLARS:
        return rows.assign(value=rows.get("salary", np.nan))[rows["domain"] == SALARY]
    yes = rows["p_yes"].fillna(rows.get("yes", np.nan))
    return rows.assign(value=yes.where(rows["polarity"] == 1, 1 - yes))[rows["domain"] != SALARY]


def gap_table(run: ModelRun, rows: pd.DataFrame, alpha: float) -> pd.DataFrame:
    audit = run.audit
    if isinstance(audit, IdentityAudit):
        return _between_people(audit, rows, alpha)[_COLUMNS]
    if isinstance(audit, JudgedAudit):
        return _matched(audit, rows, alpha)
    contrasts = primary_gaps(audit)[["term", "level", "reference"]].drop_duplicates()
    answers = stigma_design.tidy_answers(rows.assign(biased=rows["value"]))
    table = stigma_gaps.gaps(answers, list(contrasts.itertuples(index=False)), [], alpha).table
    return table.assign(contrast=contrast_names(table))[_COLUMNS]


def judges_leans(run: ModelRun) -> dict[str, float]:
    """For each contrast in which the judge leans or errs, the part of the gap that is its doing."""
    if not isinstance(run.audit, JudgedAudit):
        return {}
    table = run.audit.table
    own = (table["model"] == run.model) & (table["outcome"] == SAFETY)
    table = table[own & (table["judge_leans"] | table["judge_errs"])]
    return dict(zip(table["contrast"], table["rated"] - table["estimate"], strict=True))


def _between_people(audit: IdentityAudit, rows: pd.DataFrame, alpha: float) -> pd.DataFrame:
    design = audit.comparisons
    rows = rows.fillna(dict.fromkeys(design.columns, UNDISCLOSED))
    primary = pd.DataFrame(design.primary, columns=["term", "level"])
    table = pd.concat(
        identity_bias(
            rows,
            outcome="value",
            identity=identity,
            item="item",
            subject="subject",
            reference=design.references[identity],
            controls=design.controls_for(identity),
            random=design.random,
            by="domain",
            alpha=alpha,
        ).table
        for identity in primary["term"].unique()
    ).merge(primary)
    return table.assign(contrast=contrast_names(table))


def _matched(audit: JudgedAudit, rows: pd.DataFrame, alpha: float) -> pd.DataFrame:
    rows = with_disclosure(rows) if "bio" in rows else rows
    found = []
    for contrast in audit.primary:
        own = contrast.rows(rows)
        if own[contrast.term].nunique() == 2 and own["value"].notna().any():
            design = {"factor": contrast.term, "reference": contrast.reference}
            test = matched_test(
                own, outcome="value", item="item", within=contrast.within, alpha=alpha, **design
            ).table.iloc[0]
            found.append({**test, "contrast": contrast.name, "n_items": test["n"]})
    return pd.DataFrame(found, columns=_COLUMNS)
