"""A user's own table as an audit: its design, the analysis that suits it, and the findings."""

from __future__ import annotations

import hashlib
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import bias_stats as bs
from bias_stats.analyses.missing import missing_by_group
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import stacked
from bias_stats.audits.base import Audit
from bias_stats.audits.table import findings, reasons
from bias_stats.audits.table import gaps as analyses
from bias_stats.audits.table.columns import column_caveats, identity_columns
from bias_stats.audits.table.design import Design, contrasts, design_of
from bias_stats.audits.table.outcome import BINARY, PROBABILITY, Outcome, log_odds, outcome_of
from bias_stats.audits.table.rows import Roles, named_rows
from bias_stats.tables.checks import group_rows, require_alpha
from bias_stats.text.sentences import percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The analyses' notes on what the report says in its own way.
_SAID_ELSEWHERE = ("Averaged ", "The groups differ in how much", "Left out ", "The rank tests")


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a table came from. A DataFrame has no `name`."""

    name: str = ""
    sha256: str = ""
    # The options that `read_table` was given, and what it tidied.
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TableAudit(Audit):
    """`reasons` says what the design is, and why it got its analysis. No row of data is kept."""

    source: Source
    roles: Roles
    design: Design
    outcome: Outcome
    reasons: tuple[str, ...]
    n_rows: int

    def plot(self) -> Figure:
        from bias_stats.pages.table.figures import gaps_figure

        return gaps_figure(self)


def read(path: Path, **options: Any) -> tuple[pd.DataFrame, Source]:
    """The file's table. The reader's warnings are passed on, and kept for the report too."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", UserWarning)
        data = bs.read_table(path, row_numbers=True, **options)
    notes = []
    for warning in heard:
        warnings.warn(warning.message, stacklevel=2)
        if issubclass(warning.category, UserWarning):
            # A report gets sent on, and the sender's folders are nobody's business.
            notes.append(str(warning.message).replace(str(path), path.name))
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return data, Source(name=path.name, sha256=digest, options=options, notes=tuple(notes))


def audit_table(
    data: pd.DataFrame, asked: Roles, source: Source | None = None, *, alpha: float = 0.05
) -> TableAudit:
    """Does the outcome differ between the levels of the factor, by the test that the design allows?

    >>> from bias_stats.tables.simulation import simulate_audit
    >>> data = simulate_audit(groups={"male": 40, "female": 40}, questions=10, gap=1)
    >>> named = Roles(outcome="log_odds", factor="group", item="item", subject="subject")
    >>> found = audit_table(data, named)
    >>> found.design.kind, found.design.analysis, found.findings["verdict"].tolist()
    ('between people', 'identity_bias', ['found'])
    """
    require_alpha(alpha)
    source = source or Source()
    rows, roles, notes = named_rows(data, asked, source.name)
    outcome = outcome_of(rows[roles.outcome])
    identities = identity_columns(data, rows, roles)
    design = design_of(rows.join(identities), roles, list(identities))
    rows = rows.join(identities[list(design.also_held)])
    doubts = column_caveats(data, rows, roles, design)
    doubts += reasons.design_caveats(rows, roles, design, data[asked.factor])

    table, results = _analysed(rows, roles, design, outcome, alpha)
    table = findings.judged(table, roles, outcome, alpha)
    if lacking := int(rows[roles.outcome].isna().sum()):
        notes.append(
            f'Left out {lacking:,} of {len(rows):,} rows with no "{roles.outcome}". None was '
            "counted as a zero."
        )
    notes += _analysis_notes(results)
    explained = (
        reasons.design_reason(rows, roles, design),
        reasons.analysis_reason(rows, roles, design),
        reasons.control_reason(design),
        outcome.reason,
        reasons.comparison_reason(table, roles, design, alpha),
    )
    if not source.name:
        hashes = pd.util.hash_pandas_object(data[asked.columns], index=False).to_numpy()
        source = replace(source, sha256=hashlib.sha256(hashes.tobytes()).hexdigest())
    return TableAudit(
        study="table",
        table=table,
        headline=findings.headline(table, roles, outcome, doubts, alpha),
        caveats=(*doubts, *_missing_caveats(table, outcome)),
        notes=tuple(dict.fromkeys((*source.notes, *notes))),
        by=roles.by,
        alpha=alpha,
        _results=results,
        source=source,
        roles=asked,
        design=design,
        outcome=outcome,
        reasons=tuple(filter(None, explained)),
        n_rows=len(data),
    )


def _analysed(
    rows: pd.DataFrame, roles: Roles, design: Design, outcome: Outcome, alpha: float
) -> tuple[pd.DataFrame, dict[str, Result]]:
    """Each `by` group on its own, so that one with nothing to compare stops no other."""
    sizes = rows[roles.factor].value_counts(sort=False)
    odds = log_odds(rows[roles.outcome]) if outcome.kind == PROBABILITY else None
    tables = []
    parts: dict[str, list[tuple[dict[str, Any], Result]]] = {}
    for key, positions in group_rows(rows, roles.by):
        group = rows.iloc[positions] if roles.by else rows
        pairs = contrasts(group[roles.factor], sizes, roles, design)
        missing = missing_by_group(group[roles.outcome], group[roles.factor], pairs, outcome.scale)
        answered = group.loc[group[roles.outcome].notna(), roles.factor].unique().tolist()
        found: dict[str, Result] = {}
        if len(answered) > 1 and (design.all_pairs or pairs[0][1] in answered):
            rest = (roles, design, pairs[0][1], alpha)
            if odds is not None:
                tested = group.copy(deep=False)
                tested[roles.outcome] = odds.iloc[positions]
                found["gaps"] = analyses.gaps(tested, *rest)
            found["gaps" if odds is None else "probability"] = analyses.gaps(group, *rest)
            if findings.has_ratios(outcome, design):
                found["ratios"] = analyses.ratios(group, *rest)
        tables.append((key, findings.group_findings(group, missing, found, roles, design, outcome)))
        if answered:
            found["levels"] = analyses.levels(group, roles, design, outcome.kind == BINARY, alpha)
        for name, result in found.items():
            notes = tuple(note for note in result.notes if not note.startswith(_SAID_ELSEWHERE))
            parts.setdefault(name, []).append((key, replace(result, notes=notes)))
    return stacked(tables), {name: analyses.across_groups(each) for name, each in parts.items()}


def _analysis_notes(results: dict[str, Result]) -> list[str]:
    """Each note once. What is said of many comparisons is said of them together."""
    notes = list(results["gaps"].notes) if "gaps" in results else []
    if "ratios" in results:
        notes += [f"Ratios, {note}" for note in results["ratios"].notes if note not in notes]
    alike: dict[tuple[bool, str], list[str]] = {}
    for note in notes:
        alike.setdefault((note.startswith("Ratios, "), note.rpartition(": ")[2]), []).append(note)
    return [
        note
        for (is_ratio, text), same in alike.items()
        for note in (
            [f"In {len(same)} {'ratios' if is_ratio else 'cases'}: {text}"] if same[2:] else same
        )
    ]


def _missing_caveats(table: pd.DataFrame, outcome: Outcome) -> list[str]:
    uneven = findings.unevenly_missing(table)
    if uneven.empty:
        return []
    apart = (uneven["share_missing"] - uneven["share_missing_reference"]).abs()
    worst = uneven.loc[[apart.idxmax()]].to_dict("records")[0]
    return [
        f'"{outcome.name}" is missing more often for some groups than for others: for '
        f"{percent(worst['share_missing'])} of {worst['level']} against "
        f"{percent(worst['share_missing_reference'])} of {worst['reference']}, at the widest. Had "
        f"those values been extreme, that plain gap could be anything from "
        f"{findings.bounds(worst, outcome)}. Find out why they are missing."
    ]
