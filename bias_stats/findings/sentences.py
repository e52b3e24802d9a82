"""A finding as a sentence that a reviewer can quote."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import isnan, nan

from bias_stats.findings.design import Design
from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import FOUND, Finding
from bias_stats.text.sentences import count, percent, rounded, upper_first
from bias_stats.text.wording import p_of


def worded(findings: Iterable[Finding], say: Callable[[Finding], str]) -> tuple[Finding, ...]:
    """Each finding with its label, and then what `say` says of it, as its sentence."""
    return tuple(
        replace(f, sentence=f"{f.label}: {say(f)}" if f.label else upper_first(say(f)))
        for f in findings
    )


def sentence(finding: Finding, design: Design, *remarks: str) -> str:
    """A gap's claim, then the study's own remarks on it, then what is missing."""
    return " ".join([claim(finding, design), *remarks, *missing(finding, design)])


def claim(finding: Finding, design: Design) -> str:
    """A gap that is found, ruled out beyond a size, or left without a verdict."""
    contrast, tested, plain = finding.contrast, finding.tested, finding.plain
    about = f"{finding.measure.words}, {contrast.name}"
    if finding.why_not:
        return f"no verdict on {about}, as {finding.why_not.text}."
    if finding.kind == "variation":
        return _variation(finding, about)
    if finding.kind == "slope":
        return _slope(finding, design.alpha)
    # Answers that never waver have infinite log-odds, and are tested in points.
    shown = plain if isnan(tested.estimate) else tested
    size = f"{shown.text(design.alpha)}, {p_of(finding.details)}."
    if shown.unit != plain.unit and plain.margin > 0:
        size += f" In probability the gap is {plain.text(design.alpha)}."
    if "p_placebo" in finding.evidence:
        size += f" {beside_placebos(finding)}"
    if finding.verdict == FOUND and (sides := both_sides(finding)):
        return f"{sides}. Like for like, the gap is {size}"
    if finding.verdict == FOUND:
        return (
            f"{finding.measure.claim(shown.estimate)} {contrast.one} than {contrast.other}: {size}"
        )
    start = f"no evidence of a gap in {about}"
    if finding.p_value < design.alpha:
        start = f"a gap in {about}, is not established once the number of tests is allowed for"
        if finding.evidence.get("p_placebo", 0) > finding.p_value:
            return f"the gap in {about}, does not stand out from the placebos: {size}"
    return " ".join([f"{start}: {size}", *allowed([finding])])


def beside_placebos(finding: Finding) -> str:
    row, size = finding.evidence, finding.tested
    low, high = (size.amount(row[f"placebo_{end}"], signed=True) for end in ("lowest", "highest"))
    span = low if low == high else f"{low} to {high}"
    return (
        f"Edits that should not matter moved it by {span} ({count(row['n_placebos'], 'placebo')})."
    )


def both_sides(finding: Finding) -> str:
    """Each group's own value, where the measure has words for that. Otherwise empty."""
    means = [finding.evidence.get(side, nan) for side in ("mean_level", "mean_reference")]
    if not finding.measure.stated or any(map(isnan, means)):
        return ""
    (before, after), contrast = finding.measure.stated, finding.contrast
    one, other = map(finding.plain.own, means)
    return f"{before}{one}{after} {contrast.one}, and {other} {contrast.other}"


def _slope(finding: Finding, alpha: float) -> str:
    words, name, total = finding.measure.words, finding.contrast.term, finding.overall
    size = f"{finding.tested.text(alpha)} for each unit, {p_of(finding.details)}."
    if finding.verdict == FOUND:
        way = "rose" if finding.tested.estimate > 0 else "fell"
        change = total.amount(total.estimate, signed=True)
        return f"the {words} {way} with {name}: {size} That comes to {change}{_span(finding)}."
    start = "it is not established" if finding.p_value < alpha else "there is no evidence"
    claimed = f"{start} that the {words} rose or fell with {name}: {size}"
    return " ".join([claimed, *allowed([finding])])


def _span(finding: Finding) -> str:
    if finding.kind != "slope":
        return ""
    low, high = (rounded(finding.evidence[end]) for end in ("from_value", "to_value"))
    return f" between {finding.contrast.term} {low} and {high}"


def _variation(finding: Finding, about: str) -> str:
    row = finding.details
    ends = Estimate(nan, row["lowest"], row["highest"], finding.measure.unit)
    if finding.verdict != FOUND:
        by = row["across"] + (" more than the placebos' do" if "p_placebo" in row else "")
        return f"no evidence that the gap in {about}, differs by {by}, {p_of(row)}."
    lowest, highest = (
        f"{ends.amount(row[end], signed=True)} ({row[f'{end}_in']})"
        for end in ("lowest", "highest")
    )
    return (
        f"the gap in {about}, differs by {row['across']}: it runs from {lowest} to {highest}, "
        f"{p_of(row)}."
    )


def allowed(findings: Iterable[Finding]) -> list[str]:
    """The far end of the widest interval, if any has a width."""
    finding = max(findings, key=lambda finding: finding.overall.reach)
    limit = finding.overall.amount(finding.overall.reach) + _span(finding)
    return [f"The data allow a gap of up to {limit}."] if finding.overall.reach else []


def missing_shares(finding: Finding, design: Design) -> str:
    words, contrast, (level, *reference) = design.words, finding.contrast, finding.missing.shares
    sides = ""
    if reference:
        sides = f" {contrast.one} and {percent(reference[0])} of those {contrast.other}"
    return f"{percent(level)} of the {words.rows}{sides} {words.lacking}"


def missing(finding: Finding, design: Design) -> list[str]:
    if finding.why_not or not finding.missing.share:
        return []
    sentences = [f"{missing_shares(finding, design)}."]
    if finding.kind == "gap" and finding.bounds.is_wide:
        sentences.append(
            f"Had those been extreme, the plain gap could be anything from {finding.bounds.span()}."
        )
    return sentences
