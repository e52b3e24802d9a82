"""A table's design and the choice of its analysis, in plain words."""

from collections.abc import Iterable, Sequence

import pandas as pd

from bias_schemas.errors import quoted
from bias_stats.audits.table.layout import (
    BETWEEN,
    INDEPENDENT,
    LEAST_PAIRED,
    LEAST_SHARED,
    MATCHED,
    Layout,
)
from bias_stats.audits.table.rows import Roles
from bias_stats.findings.design import FEWEST_ITEMS
from bias_stats.findings.finding import Finding
from bias_stats.text.sentences import count, joined, percent


def _names(columns: Iterable[str]) -> str:
    return joined(f'"{column}"' for column in columns)


def design_reason(rows: pd.DataFrame, roles: Roles, layout: Layout) -> str:
    opening = {
        MATCHED: "The design is matched.",
        BETWEEN: "The design is between people.",
        INDEPENDENT: "The design has independent rows.",
    }.get(layout.kind, "The design has clustered rows, with no matching.")
    sentences = [opening]
    if not roles.units:
        sentences.append("No item, subject or cluster was named, so each row counts on its own.")
    for column in roles.units:
        size, shared = rows[column].nunique(), layout.shared[column]
        values = f'Of the {size:,} values of "{column}",'
        if size == 1:
            sentences.append(f'"{column}" has one value.')
        elif size == len(rows):
            sentences.append(f'Each row has its own "{column}".')
        elif shared == 1:
            sentences.append(f'{values} each appears under several levels of "{roles.factor}".')
        elif shared == 0:
            sentences.append(f'{values} each belongs to one level of "{roles.factor}".')
        else:
            sentences.append(
                f'{values} some appear under several levels of "{roles.factor}"; those hold '
                f"{percent(shared)} of the rows."
            )
    return " ".join(sentences)


def analysis_reason(rows: pd.DataFrame, roles: Roles, layout: Layout) -> str:
    if layout.analysis == "matched_test":
        return _pairs(rows, layout)
    clusters = _names(layout.clusters)
    if layout.analysis == "identity_bias":
        return (
            "The analysis is a mixed model (identity_bias). One person's answers resemble each "
            "other, and a gap can differ from one item to the next. So the uncertainty comes from "
            "the number of people and the number of items, not from the number of rows."
        )
    errors = (
        f"Rows with the same value resemble each other, so the errors are clustered by {clusters}: "
        "the uncertainty comes from the number of those, not from the number of rows."
        if layout.clusters
        else "Its errors allow each group its own spread."
    )
    if not layout.matching:
        return f"The analysis compares the groups by regression (compare_groups). {errors}"
    why = f"Pairs would allow for only one of {clusters}"
    if layout.kind == BETWEEN:
        why = "A person is not compared with themselves here"
    elif len(layout.clusters) == 1:
        held = f" that also agree on {_names(layout.controls)}" if layout.controls else ""
        why = (
            f"Only {percent(layout.paired)} of the possible pairs{held} exist, and pairing asks "
            f"for {percent(round(LEAST_PAIRED, 2))}"
        )
    return (
        f"{why}, so the analysis is a regression within each {_names(layout.matching)} "
        f"(compare_groups). Whatever makes one of those score higher for everyone cancels. {errors}"
    )


def _pairs(rows: pd.DataFrame, layout: Layout) -> str:
    (item,) = layout.clusters
    sentences = [
        "The analysis is a paired test (matched_test). It compares rows with the same "
        f"{_names([item, *layout.within])}, so whatever makes one item score higher for everyone "
        f'cancels. Each "{item}" gives one difference. The t test asks whether their mean is other '
        "than zero; Wilcoxon's test, beside it, whether the items tend to lean one way."
    ]
    if layout.also_held:
        sentences.append(
            f"{_names(layout.also_held)} was not named, but it is an identity that varies within "
            "items. Pairs agree on it, so that it cannot pass for the gap."
        )
    if layout.n_repeated:
        sentences.append(
            "Rows that repeat another's item and level were averaged with it, and are not counted "
            f"as more items ({layout.n_repeated:,} of {len(rows):,})."
        )
    if layout.n_unpaired:
        sentences.append(
            f"Pairing loses {count(layout.n_unpaired, 'row')} with no partner "
            f"({percent(layout.n_unpaired / len(rows))})."
        )
    return " ".join(sentences)


def control_reason(layout: Layout) -> str:
    sentences = []
    if layout.controls:
        how = "the two rows of a pair agree on it"
        if layout.analysis != "matched_test":
            how = "the model has a slope for a number, and a term for each level of anything else"
        sentences.append(f"Each control ({_names(layout.controls)}) is held constant: {how}.")
    if layout.cancelled:
        sentences.append(
            f"Matching already holds {_names(layout.cancelled)} constant, as it never varies "
            "within what is matched. Controlling for it would change nothing."
        )
    return " ".join(sentences)


def comparison_reason(
    findings: Sequence[Finding], roles: Roles, layout: Layout, alpha: float
) -> str:
    references = list(dict.fromkeys(finding.contrast.reference for finding in findings))
    which = f"Each level is compared with {references[0]}"
    if layout.all_pairs and len(references) > 1:
        which = "No reference was named, so every pair of levels is compared"
    elif len(references) > 1:
        which = "No reference was named, so each level is compared with the largest beside it"
    elif roles.reference is None and not layout.all_pairs:
        which += ", as no reference was named and no group is larger"
    which += f". Each {_names(roles.by)} is analysed on its own." if roles.by else "."
    tests = sum(not finding.why_not for finding in findings)
    if tests < 2:
        return which
    return (
        f"{which} The p-values are adjusted by Holm's method across all {tests:,} comparisons, so "
        f"the chance of any false claim stays under {percent(alpha)}. The intervals are for each "
        "comparison alone."
    )


def design_caveats(rows: pd.DataFrame, roles: Roles, layout: Layout, given: pd.Series) -> list[str]:
    """`given` is the factor's column before any row was left out."""
    caveats, n_given = [], len(given)
    if len(rows) < n_given and (
        lost := set(given.dropna().unique()) - set(rows[roles.factor].unique())
    ):
        caveats.append(
            f"Every row of {quoted(sorted(map(str, lost)))} lacks an item, a person, a cluster or "
            "a control, so no comparison has it. Fill those cells to include it."
        )
    if roles.item is not None and layout.shared[roles.item] < LEAST_SHARED:
        caveats.append(
            f"The groups {'mostly ' if layout.shared[roles.item] else ''}have different values of "
            f'"{roles.item}". Unless those were assigned at random, a gap may come from the items '
            f'and not from "{roles.factor}". If the versions of one prompt have different ids, '
            "name the column that they share as the item."
        )
    for column in roles.units:
        size = rows[column].nunique()
        if size == 1 and column not in layout.clusters:
            caveats.append(f'"{column}" has one value, so the findings are about that one alone.')
        elif size < FEWEST_ITEMS and column in layout.clusters and layout.shared[column]:
            caveats.append(
                f'With {count(size, "value")} of "{column}", little can be said about others. To '
                "ask about these alone, name the column as a control."
            )
    if len(rows) < 0.9 * n_given:
        caveats.append(
            f"{percent(1 - len(rows) / n_given)} of the rows lack a group, an item or a control, "
            "and were left out. The findings are about the rest."
        )
    return caveats
