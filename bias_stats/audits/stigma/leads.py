"""The stigma study's search beyond its primary contrasts, in biased answers and in refusals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import pandas as pd

from bias_schemas.studies.stigma import ANY_STIGMA
from bias_schemas.tables import NO_STIGMA, STYLES
from bias_stats.audits.stigma.design import (
    BIASED,
    CROSSED,
    DESIGN,
    UNANSWERED,
    contrast_of,
    with_stigma,
)
from bias_stats.audits.stigma.findings import despite_habit, gap_findings
from bias_stats.audits.stigma.gaps import PLAIN, sides
from bias_stats.findings.design import Contrast, Design, Measure
from bias_stats.findings.finding import FOUND, Finding
from bias_stats.findings.headline import grouped
from bias_stats.findings.leads import decide_leads, variation
from bias_stats.findings.single_levels import single_levels
from bias_stats.text.sentences import short_names

OTHERS = "the other stigmas"
# The columns across which a gap can vary, in a reader's words.
_ACROSS = {
    "template": "scenario",
    "biased_answer": "the scenario's biased answer",
    "style": "style",
    "model": "model",
}


def search(
    answers: pd.DataFrame, clusters: Sequence[str], habit: Mapping[str, str], design: Design
) -> tuple[Finding, ...]:
    """`clusters` has the reference first."""
    # A call that failed is not the model's behaviour.
    unanswered = answers["biased"].isna().astype(float).mask(answers["status"] == "error")
    rows = answers[[*DESIGN, "biased"]].assign(unanswered=unanswered)
    contrasts = [
        *(contrast_of("cluster", level, NO_STIGMA) for level in (ANY_STIGMA, *clusters)),
        *(contrast_of("cluster", level, other) for other, level in combinations(clusters, 2)),
        *(contrast_of("style", style, PLAIN) for style in STYLES if style != PLAIN),
    ]
    primary = [{contrast.level, contrast.reference} for contrast in design.primary]
    searched: list[Finding] = []
    for measure in (BIASED, UNANSWERED) if unanswered.any() else (BIASED,):
        gaps = list(gap_findings(rows, measure, contrasts, design))
        searched += [
            gap
            for gap in gaps
            if measure != BIASED or {gap.contrast.level, gap.contrast.reference} not in primary
        ]
        searched += _stigmas(rows, measure, design)
        if measure == BIASED:
            searched += _variations(rows, gaps, clusters[0])
    return _once_each(decide_leads((despite_habit(f, habit) for f in searched), design))


def _stigmas(answers: pd.DataFrame, measure: Measure, design: Design) -> Iterator[Finding]:
    """Each stigma against no stigma in the plain style, and against the others in every style.

    A scenario has one answer without a stigma, so the first test needs about 15 scenarios even if
    they all agree. The second needs only the fewest that any verdict does.
    """
    names = short_names(answers["model"].unique())
    for model, rows in answers.groupby("model"):
        plain, named = rows[rows["style"].isin([PLAIN, NO_STIGMA])], with_stigma(rows)
        for part, other in ((plain, NO_STIGMA), (named, OTHERS)):
            contrasts = [
                Contrast("stigma", x, other, f'"{x}" vs {other}', f'with "{x}"', f"with {other}")
                for x in sorted(set(part["stigma"]) - {NO_STIGMA})
            ]
            about = {"keys": {"model": model}, "label": names[model]}
            yield from single_levels(part, measure, contrasts, design.item, design.alpha, **about)


def _once_each(leads: Sequence[Finding]) -> tuple[Finding, ...]:
    """A stigma is shown against no stigma, unless it is a lead only for being above the others.

    To be below the others says little: a few that are penalised put all the rest there.
    """
    single = [lead for lead in leads if lead.contrast.term == "stigma"]
    shown = []
    for first, *rest in grouped(single, lambda f: (f.label, f.measure, f.contrast.level)).values():
        above = [f for f in rest if f.verdict == FOUND and f.tested.estimate > 0]
        shown.append(above[0] if above and first.verdict != FOUND else first)
    return (*(lead for lead in leads if lead.contrast.term != "stigma"), *shown)


def _variations(rows: pd.DataFrame, gaps: Sequence[Finding], reference: str) -> Iterator[Finding]:
    """Of each cluster's gap from no stigma and from the reference cluster."""
    rows = rows.dropna(subset="biased")
    coded = {column: pd.factorize(rows[column], sort=True) for column in (*_ACROSS, "stigma")}
    for contrast, own in grouped(gaps, lambda gap: gap.contrast).items():
        if contrast.reference not in (NO_STIGMA, reference):
            continue
        one, other = sides(rows, *contrast.key)
        # The lone answer without a stigma has no style, and shows no spread within its scenario.
        alone = contrast.reference == NO_STIGMA
        within = ["biased_answer"] if alone else ["template", "biased_answer", "style"]
        plans = [
            (gap, column, (one | other) & (rows["model"] == gap.keys["model"]).to_numpy())
            for gap in own
            for column in within
        ]
        if len(own) > 1:
            least = min(own, key=lambda gap: gap.n_items)
            plans.append((replace(least, keys={"model": None}, label=""), "model", one | other))
        for gap, column, used in plans:
            codes, names = coded[column]
            sampled = [coded[unit][0][used] for unit in CROSSED if unit != column]
            y = rows["biased"].to_numpy(float)[used]
            yield from variation(gap, y, one[used], _ACROSS[column], codes[used], names, sampled)
