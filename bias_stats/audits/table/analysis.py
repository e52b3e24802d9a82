"""From each outcome's gaps to verdicts and leads. A user's table and a custom run share this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from bias_stats.analyses.result import Result
from bias_stats.audits.table import headline
from bias_stats.audits.table.findings import OutcomeFindings, concluded
from bias_stats.audits.table.leads import exact_ranges
from bias_stats.findings.design import Contrast, Design
from bias_stats.findings.finding import Finding
from bias_stats.findings.leads import decide_leads
from bias_stats.findings.placebos import against_placebos, variations_held
from bias_stats.text.notes import Kind, as_note

# The analyses' notes on what the report says in its own way.
_SAID_ELSEWHERE = (Kind.REPEATED_ROWS, Kind.UNEVEN_MISSING, Kind.EMPTY_CELL)


class Analysis(NamedTuple):
    # With its contrasts.
    design: Design
    decided: tuple[Finding, ...]
    explored: tuple[Finding, ...]
    results: dict[str, Result]
    cells: pd.DataFrame
    impact: pd.DataFrame
    placebo_gaps: tuple[Finding, ...]
    # Sentences: on gaps that cancel, on combinations with no scores, and on the rest.
    ranges: list[str]
    empty_cells: list[str]
    notes: list[str]

    @property
    def fields(self) -> dict[str, Any]:
        """Those that a `TableAudit` takes as they are."""
        names = ("design", "decided", "explored", "cells", "impact", "placebo_gaps")
        return {name: getattr(self, name) for name in names} | {"_results": self.results}


def analysed(
    parts: Sequence[OutcomeFindings],
    design: Design,
    is_primary: Callable[[Finding], bool] = lambda _: True,
    further: Iterable[Finding] = (),
) -> Analysis:
    """What is not primary is decided with the leads, and so is the `further` search."""
    estimated: list[Finding] = []
    leads: list[Finding] = []
    placebos: list[Finding] = []
    notes: list[str] = []
    factors = parts[0].estimator.factors
    further = against_placebos(further, design, factors)[0]
    for part in parts:
        every = list(part.findings())
        own, harmless = against_placebos(every, design, factors)
        placebos += harmless
        lost = (f for f in part.lost_levels(every) if f.contrast.key[:2] not in design.placebos)
        estimated += [*own, *lost]
        leads += variations_held(part.leads(own), part.leads(harmless) if harmless else (), design)
        notes += [*part.left_out(), *_analysis_notes(part, named=len(parts) > 1)]
    primary = [finding for finding in estimated if is_primary(finding)]
    leads = [*(finding for finding in estimated if not is_primary(finding)), *leads, *further]
    design = replace(design, contrasts=_contrasts(estimated), primary=_contrasts(primary))
    decided, explored = concluded(primary, design), decide_leads(leads, design)
    impact = [row for part in parts for row in headline.impact_rows(part, [*decided, *explored])]
    cells = [part.plain.cells.assign(measure=part.outcome.name) for part in parts]
    return Analysis(
        design=design,
        decided=decided,
        explored=explored,
        results={
            f"{name} {result.outcome}" if parts[1:] else name: result
            for part in parts
            for name, result in part.results.items()
        },
        cells=pd.concat(cells, ignore_index=True) if cells[1:] else cells[0],
        impact=pd.DataFrame(impact),
        placebo_gaps=tuple(placebos),
        ranges=[
            sentence
            for part in parts
            for own in [[f for f in decided if f.measure.name == part.outcome.name]]
            for sentence in exact_ranges(own, part.tested_rows, part.reading, part.estimator.layout)
        ],
        empty_cells=[n for p in parts for n in p.plain.notes if as_note(n).kind is Kind.EMPTY_CELL],
        notes=notes,
    )


def _contrasts(findings: Iterable[Finding]) -> tuple[Contrast, ...]:
    return tuple(dict.fromkeys(f.contrast for f in findings if f.kind == "gap"))


def _analysis_notes(part: OutcomeFindings, *, named: bool) -> Iterator[str]:
    """Each note once. What is said of many comparisons is said of them together."""
    said: set[str] = set()
    start = f"{part.outcome.name}: " if named else ""
    # An interaction has the rows of its gaps, and so their doubts.
    both = part.plain.interactions
    crossed = set(zip(both["level"], both["reference"], strict=True))
    for name, lead, cases in (("gaps", "", "cases"), ("ratios", "Ratios, ", "ratios")):
        alike: dict[str, list[str]] = {}
        for note in map(as_note, part.results[name].notes if name in part.results else ()):
            if note not in said and note.kind not in _SAID_ELSEWHERE and note.pair not in crossed:
                alike.setdefault(note.text, []).append(start + lead + note)
                said.add(note)
        for text, same in alike.items():
            yield from [f"{start}In {len(same)} {cases}: {text}"] if len(same) > 2 else same
