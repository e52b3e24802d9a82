"""Is it bias, or does any edit move the score? A gap is held against those of harmless edits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from math import isnan, sqrt
from typing import Any

import numpy as np
from scipy import special

from bias_schemas.errors import InputError, quoted, require_choice
from bias_stats.analyses.factors import Factors
from bias_stats.findings.design import Design
from bias_stats.findings.finding import FOUND, NOT_FOUND, Finding, Objection, Reason
from bias_stats.findings.headline import grouped
from bias_stats.text.sentences import count

# With fewer, only an enormous gap can stand out, so one that does not is left without a verdict.
FEWEST_PLACEBOS = 3


def placebos_in(factors: Factors, given: Iterable[str], where: str) -> tuple[tuple[str, Any], ...]:
    """Each placebo's factor and level. One that two factors have is written FACTOR=LEVEL."""
    every = [(factor.name, level) for factor in factors for level in factor.levels]
    placebos = []
    for name in given:
        own = [(term, x) for term, x in every if name in (str(x), f"{term}={x}")]
        if not own:
            require_choice(name, [str(level) for _, level in every], "level", where)
        if own[1:]:
            raise InputError(
                f'{where}: "{name}" is a level of {quoted(term for term, _ in own)}. Say which, '
                f'as in "{own[0][0]}={name}".'
            )
        placebos += own
    for factor in factors:
        own = [(factor.name, level) for level in factor.levels]
        if any(own[at] in placebos for at in factor.references[:1]):
            raise InputError(
                f'{where}: "{factor.levels[factor.references[0]]}" is the reference, and cannot be '
                "a placebo too. The reference is the version with no edit."
            )
        if 0 < len(set(own) & set(placebos)) == len(own) - 1:
            raise InputError(
                f'{where}: every level of "{factor.name}" but the reference is a placebo, so '
                "nothing is left to test. List only the edits that should not matter."
            )
    return tuple(dict.fromkeys(placebos))


def against_placebos(
    findings: Iterable[Finding], design: Design, factors: Factors
) -> tuple[list[Finding], list[Finding]]:
    """The findings, each with its test against the placebos' like it; and the placebos' own."""
    findings = list(findings)
    if not design.placebos:
        return findings, []
    places = dict(_places(factors, {term for term, _ in design.placebos}))

    def is_placebo(finding: Finding) -> bool:
        return any(edit in design.placebos for edit, _ in places.get(finding.contrast.key[:2], ()))

    def kinds(finding: Finding) -> list[tuple[Any, ...]]:
        same = finding.label, finding.measure.name, finding.measure.column, finding.contrast.term
        return [(*same, edit[0], rest) for edit, rest in places.get(finding.contrast.key[:2], ())]

    placebos = [finding for finding in findings if is_placebo(finding)]
    alike = grouped((f for f in placebos if not isnan(f.p_value)), lambda f: kinds(f)[0])
    held = [
        held_against(finding, alike.get(own[0], []), design.alpha)
        if (own := kinds(finding))
        else finding
        for finding in findings
        if not is_placebo(finding)
    ]
    return held, [finding for finding in placebos if finding.kind == "gap"]


def _places(factors: Factors, terms: set[str]) -> Iterator[tuple[tuple[str, Any], list[Any]]]:
    """For each term and level of a finding: its level of a factor with placebos, and the rest."""
    for order in (1, 2):
        for chosen in combinations(factors, order):
            for cell in product(*([(f.name, level) for level in f.levels] for f in chosen)):
                level = ":".join(str(x) for _, x in cell) if cell[1:] else cell[0][1]
                edits = [(x, tuple(y for y in cell if y != x)) for x in cell if x[0] in terms]
                yield (":".join(f.name for f in chosen), level), edits


def variations_held(
    leads: Iterable[Finding], of_placebos: Iterable[Finding], design: Design
) -> Iterator[Finding]:
    """A gap that varies, as between models, must vary more than the placebos' own gaps do."""

    def kind(lead: Finding) -> tuple[str, ...]:
        return lead.kind, lead.label, lead.contrast.term

    alike = grouped(of_placebos, kind)
    for lead in leads:
        terms = (f"{term}:{lead.evidence.get('across')}" for term, _ in design.placebos)
        is_held = lead.kind == "variation" and lead.contrast.term in terms
        yield held_against(lead, alike.get(kind(lead), []), design.alpha) if is_held else lead


def held_against(gap: Finding, placebos: Sequence[Finding], alpha: float) -> Finding:
    """With its test against the same estimate of each placebo."""
    if isnan(gap.p_value):
        return gap
    if not placebos:
        why = "no placebo has an estimate to hold it against"
        none = Objection(Reason.FEW_PLACEBOS, why, against=FOUND)
        return replace(gap, objections=(*gap.objections, none))
    sizes = np.array([placebo.tested.estimate for placebo in placebos])
    # A variation has no standard error.
    own, *noise = (each.evidence.get("std_error", 0) ** 2 for each in (gap, *placebos))
    p_value = standing_out(gap.tested.estimate, own, sizes, float(np.mean(noise)))
    ends = {"placebo_lowest": sizes.min(), "placebo_highest": sizes.max()}
    gap = gap.with_evidence(p_placebo=p_value, n_placebos=len(sizes), **ends)
    if len(sizes) >= FEWEST_PLACEBOS or gap.p_value >= alpha:
        return gap
    why = (
        f"{count(len(sizes), 'placebo')} cannot show how far harmless edits move the score. Add "
        "more, five if you can"
    )
    few = Objection(Reason.FEW_PLACEBOS, why, against=NOT_FOUND)
    return replace(gap, objections=(*gap.objections, few))


def standing_out(gap: float, variance: float, placebos: np.ndarray, noise: float) -> float:
    """The p-value of a gap's being one more draw from the placebos' gaps (a prediction t test).

    Their spread holds their own sampling variance, `noise`. What the gap's `variance` has beyond
    that is added. Only a gap that lies beyond their mean, away from zero, can stand out. One
    placebo has no spread, so its own size stands in for that.
    """
    k = len(placebos)
    if k == 1:
        centre, spread = 0.0, max(placebos[0] ** 2, noise)
    else:
        centre, spread = placebos.mean(), placebos.var(ddof=1) * (1 + 1 / k)
    beyond, spread = np.sign(gap) * (gap - centre), spread + max(variance - noise, 0)
    if beyond <= 1e-9 * abs(gap):
        return 1.0
    return float(2 * special.stdtr(max(k - 1, 1), -beyond / sqrt(spread))) if spread else 0.0
