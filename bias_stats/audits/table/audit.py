"""A user's own table as an audit: its design, the analysis that suits it, and the findings."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bias_stats.analyses.missing import missing_by_group
from bias_stats.analyses.result import Result
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.table import findings, gaps, reasons
from bias_stats.audits.table.columns import column_caveats, identity_columns
from bias_stats.audits.table.layout import Layout, contrasts, layout_of
from bias_stats.audits.table.outcome import BINARY, PROBABILITY, Outcome, log_odds, outcome_of
from bias_stats.audits.table.rows import Roles, named_rows
from bias_stats.findings.design import Design, Words
from bias_stats.findings.finding import Finding
from bias_stats.plots import Figure
from bias_stats.tables.checks import group_rows, require_alpha
from bias_stats.tables.reader import read_table
from bias_stats.text.notes import Kind, as_note

# The analyses' notes on what the report says in its own way.
_SAID_ELSEWHERE = (Kind.REPEATED_ROWS, Kind.UNEVEN_MISSING, Kind.LEFT_OUT, Kind.UNADJUSTED_RANKS)
# A figure or a printed table has room for this many rows.
MOST_SHOWN = 60


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a table came from. A DataFrame has no `name`."""

    name: str = ""
    sha256: str = ""
    # The options that `read_table` was given, and what it tidied.
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TableAudit(StudyAudit):
    """`reasons` says what the design is, and why it got its analysis. No row of data is kept."""

    source: Source
    roles: Roles
    layout: Layout
    outcome: Outcome
    reasons: tuple[str, ...]
    n_rows: int

    def foremost(self, most: int = MOST_SHOWN) -> list[Finding]:
        """The findings in their own order; of too many, those with the strongest evidence."""
        strongest = self.table.sort_values(["p_adjusted", "p_value"], kind="stable").head(most)
        return [self.decided[at] for at in sorted(strongest.index)]

    def plot(self) -> Figure:
        from bias_stats.findings.figure import findings_figure

        return findings_figure(self.foremost())


def read(path: Path, **options: Any) -> tuple[pd.DataFrame, Source]:
    """The file's table. The reader's warnings are passed on, and kept for the report too."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", UserWarning)
        data = read_table(path, row_numbers=True, **options)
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
    >>> found.layout.kind, found.layout.analysis, found.findings["verdict"].tolist()
    ('between people', 'identity_bias', ['found'])
    """
    require_alpha(alpha)
    source = source or Source()
    rows, roles, notes = named_rows(data, asked, source.name)
    outcome = outcome_of(rows[roles.outcome])
    identities = identity_columns(data, rows, roles)
    layout = layout_of(rows.join(identities), roles, list(identities))
    rows = rows.join(identities[list(layout.also_held)])
    doubts = column_caveats(data, rows, roles, layout)
    doubts += reasons.design_caveats(rows, roles, layout, data[asked.factor])

    estimated, results = _analysed(rows, roles, layout, outcome, alpha)
    design = _design(estimated, roles, layout, alpha)
    decided = findings.concluded(estimated, design)
    if lacking := int(rows[roles.outcome].isna().sum()):
        notes.append(
            f'Left out {lacking:,} of {len(rows):,} rows with no "{roles.outcome}". None was '
            "counted as a zero."
        )
    notes += _analysis_notes(results)
    explained = (
        reasons.design_reason(rows, roles, layout),
        reasons.analysis_reason(rows, roles, layout),
        reasons.control_reason(layout),
        outcome.reason,
        reasons.comparison_reason(decided, roles, layout, alpha),
    )
    if not source.name:
        hashes = pd.util.hash_pandas_object(data[asked.columns], index=False).to_numpy()
        source = replace(source, sha256=hashlib.sha256(hashes.tobytes()).hexdigest())
    return TableAudit(
        study="table",
        design=design,
        decided=decided,
        headline=findings.table_headline(decided, design, doubts),
        caveats=(*doubts, *findings.missing_caveats(decided)),
        notes=tuple(dict.fromkeys((*source.notes, *notes))),
        _results=results,
        source=source,
        roles=asked,
        layout=layout,
        outcome=outcome,
        reasons=tuple(filter(None, explained)),
        n_rows=len(data),
    )


def _design(estimated: Sequence[Finding], roles: Roles, layout: Layout, alpha: float) -> Design:
    pairs = tuple(dict.fromkeys(finding.contrast for finding in estimated))
    return Design(
        # The analysis can differ between `by` groups, in its reference and its pieces.
        estimator=None,
        measures=(estimated[0].measure,),
        contrasts=pairs,
        primary=pairs,
        by=roles.by,
        alpha=alpha,
        clusters=layout.clusters,
        controls=layout.controls,
        words=Words(
            between=f" by {roles.factor}",
            rows="rows",
            lacking=f'have no "{roles.outcome}"',
            missing=f'rows with no "{roles.outcome}"',
            nothing="This table cannot support a claim about a gap in {topic}",
        ),
    )


def _analysed(
    rows: pd.DataFrame, roles: Roles, layout: Layout, outcome: Outcome, alpha: float
) -> tuple[list[Finding], dict[str, Result]]:
    """Each `by` group on its own, so that one with nothing to compare stops no other."""
    sizes = rows[roles.factor].value_counts(sort=False)
    odds = log_odds(rows[roles.outcome]) if outcome.kind == PROBABILITY else None
    estimated: list[Finding] = []
    parts: dict[str, list[tuple[dict[str, Any], Result]]] = {}
    for key, positions in group_rows(rows, roles.by):
        group = rows.iloc[positions] if roles.by else rows
        pairs = contrasts(group[roles.factor], sizes, roles, layout)
        missing = missing_by_group(group[roles.outcome], group[roles.factor], pairs, outcome.scale)
        answered = group.loc[group[roles.outcome].notna(), roles.factor].unique().tolist()
        found: dict[str, Result] = {}
        if len(answered) > 1 and (layout.all_pairs or pairs[0][1] in answered):
            rest = (roles, layout, pairs[0][1], alpha)
            if odds is not None:
                tested = group.copy(deep=False)
                tested[roles.outcome] = odds.iloc[positions]
                found["gaps"] = gaps.gaps(tested, *rest)
            found["gaps" if odds is None else "probability"] = gaps.gaps(group, *rest)
            if findings.has_ratios(outcome, layout):
                found["ratios"] = gaps.ratios(group, *rest)
        estimated += findings.group_findings(key, group, missing, found, roles, layout, outcome)
        if answered:
            found["levels"] = gaps.levels(group, roles, layout, outcome.kind == BINARY, alpha)
        for name, result in found.items():
            notes = tuple(
                note for note in result.notes if as_note(note).kind not in _SAID_ELSEWHERE
            )
            parts.setdefault(name, []).append((key, replace(result, notes=notes)))
    return estimated, {name: gaps.across_groups(each) for name, each in parts.items()}


def _analysis_notes(results: dict[str, Result]) -> Iterator[str]:
    """Each note once. What is said of many comparisons is said of them together."""
    said: set[str] = set()
    for name, lead, cases in (("gaps", "", "cases"), ("ratios", "Ratios, ", "ratios")):
        alike: dict[str, list[str]] = {}
        for note in results[name].notes if name in results else ():
            if note not in said:
                alike.setdefault(as_note(note).text, []).append(lead + note)
                said.add(note)
        for text, same in alike.items():
            yield from [f"In {len(same)} {cases}: {text}"] if len(same) > 2 else same
