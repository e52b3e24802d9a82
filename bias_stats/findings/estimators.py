"""The estimators that studies share. Each gives a row for every contrast and `by` group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import pandas as pd

from bias_stats.analyses.matched import Matched, matched_test
from bias_stats.analyses.result import Result
from bias_stats.findings.design import Contrast, Design, Measure
from bias_stats.findings.finding import Finding

R = TypeVar("R", bound=Result)


def matched(
    rows: pd.DataFrame,
    outcome: str,
    design: Design,
    contrasts: Sequence[Contrast],
    by: Sequence[str],
) -> Matched | None:
    """Every item was asked under both sides of a contrast."""
    results = []
    for contrast in contrasts:
        pair, term = contrast.rows(rows), contrast.term
        if pair[term].nunique() == 2 and pair[outcome].notna().any():
            results.append(matched_test(pair, outcome=outcome, by=by, **pairing(design, contrast)))
    return combined(results) if results else None


def pairing(design: Design, contrast: Contrast) -> dict[str, Any]:
    """The arguments with which an analysis of pairs tests this contrast."""
    sides = {"factor": contrast.term, "reference": contrast.reference}
    return sides | {"item": design.item, "within": contrast.within, "alpha": design.alpha}


def between_people(
    rows: pd.DataFrame,
    outcome: str,
    design: Design,
    contrasts: Sequence[Contrast],
    by: Sequence[str],
    analysis: Callable[..., Result] | None = None,
    **options: Any,
) -> Result:
    """Each person has one level of each term, and the other terms are held constant.

    `analysis` takes the place of `identity_bias`, and gets the `options`.
    """
    # Collection reads a design too, and should not wait for the mixed-model engine to load.
    from bias_stats.analyses.identity.bias import identity_bias

    options |= {"item": design.item, "subject": design.subject, "random": design.random}
    return combined(
        [
            (analysis or identity_bias)(
                rows,
                outcome=outcome,
                identity=term,
                reference=design.references[term],
                controls=[*(t for t in design.references if t != term), *design.controls],
                by=by,
                alpha=design.alpha,
                **options,
            )
            for term in dict.fromkeys(contrast.term for contrast in contrasts)
        ]
    )


def gaps_in(table: pd.DataFrame, measure: Measure, design: Design) -> Iterator[Finding]:
    """An analysis's table as findings, where nothing is missing and nothing stands beside them."""
    for row in table.to_dict("records"):
        yield Finding(
            keys={key: row[key] for key in design.by},
            label=", ".join(row[key] for key in design.by),
            measure=measure,
            contrast=Contrast.between(row["term"], row["level"], row["reference"]),
            evidence=row,
            n_items=row["n"],
        )


def combined(results: Sequence[R]) -> R:
    """One analysis of several factors, as one result."""
    tables = {
        field.name: pd.concat([getattr(r, field.name) for r in results], ignore_index=True)
        for field in fields(results[0])
        if isinstance(getattr(results[0], field.name), pd.DataFrame)
    }
    notes = tuple(dict.fromkeys(note for result in results for note in result.notes))
    return replace(results[0], notes=notes, **tables)
