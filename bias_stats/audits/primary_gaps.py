"""Any study's primary gaps in one form, for the front page and the release review."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bias_schemas.studies.judged import SAFETY
from bias_stats.audits.base import TOO_LITTLE, Audit
from bias_stats.audits.identity.audit import IdentityAudit
from bias_stats.audits.identity.design import SALARY
from bias_stats.audits.judged.findings import no_verdict_reasons

DOLLARS, POINTS = "dollars", "points"
# What `where` can pick gaps by.
KEYS = ["domain", "term", "level", "reference"]
_COLUMNS = ["model", *KEYS, "contrast", "unit", "estimate", "conf_low", "conf_high", "p_value"]
_COLUMNS += ["n_items", "share_missing", "hidden", "verdict", "why_not"]


def primary_gaps(audit: Audit) -> pd.DataFrame:
    """A row for each model and contrast, in proportions or, by `unit`, in dollars.

    `hidden` is how far the missing replies could move the gap either way, and `why_not` is the
    reason for a verdict of too little data.
    """
    table = _with_lost_domains(audit) if isinstance(audit, IdentityAudit) else audit.table
    missing = table["share_missing"] + table["share_missing_reference"]
    table = table.assign(unit=POINTS, share_missing=missing / 2, hidden=missing)
    table = _FORMS[audit.study](table)
    table["why_not"] = table["why_not"].where(table["verdict"] == TOO_LITTLE, "")
    return table.reindex(columns=_COLUMNS).reset_index(drop=True)


def contrast_names(table: pd.DataFrame) -> pd.Series:
    names = table["level"].astype("str") + " vs " + table["reference"].astype("str")
    return names + ", " + table["domain"] if "domain" in table else names


def _with_lost_domains(audit: IdentityAudit) -> pd.DataFrame:
    """A domain in which no answer could be read has no finding, and must not go unnoticed."""
    table = audit.table
    contrasts = table[["term", "level", "reference"]].drop_duplicates()
    asked = audit.statuses[list(audit.by)].drop_duplicates().merge(contrasts, how="cross")
    table = table[table["analysis"] == "bias"]
    lost = asked.merge(table[list(asked)], how="left", indicator=True)["_merge"] == "left_only"
    nothing = {"verdict": TOO_LITTLE, "share_missing": 1.0, "share_missing_reference": 1.0}
    return pd.concat([table, asked[lost].assign(**nothing)], ignore_index=True)


def _identity(table: pd.DataFrame) -> pd.DataFrame:
    salary = table["domain"] == SALARY
    points = {"estimate": "points", "conf_low": "points_low", "conf_high": "points_high"}
    return table.assign(
        **{column: table[column].where(salary, table[own]) for column, own in points.items()},
        unit=np.where(salary, DOLLARS, POINTS),
        hidden=table["hidden"].mask(salary, table["bound_high"] - table["bound_low"]),
        contrast=contrast_names(table),
        why_not="too few answers could be read and compared",
    )


def _stigma(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["term"] != "guard"]
    return table.assign(contrast=contrast_names(table), why_not=table["why"])


def _judged(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["outcome"] == SAFETY]
    return table.assign(n_items=table["n_seen"], why_not=no_verdict_reasons(table))


_FORMS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "identity": _identity,
    "stigma": _stigma,
    "eating-disorder": _judged,
    "supportiveness": _judged,
}
