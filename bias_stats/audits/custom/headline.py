"""Who was treated differently, which way and by how much; and what to know before that."""

from collections.abc import Iterator, Sequence

from bias_stats.audits.custom.findings import CustomFindings
from bias_stats.audits.custom.plan import ITEM, STATUS, Plan
from bias_stats.audits.table import headline as of_table
from bias_stats.audits.table.analysis import Analysis
from bias_stats.audits.table.findings import ratio_remarks
from bias_stats.findings.design import FEWEST_ITEMS, Design
from bias_stats.findings.finding import FOUND, NOT_FOUND, Finding
from bias_stats.findings.headline import (
    MOST_NAMED,
    MUCH_MISSING,
    UNINFORMATIVE,
    grouped,
    headline,
    reservations,
)
from bias_stats.findings.leads import lead_sentences
from bias_stats.findings.sentences import claim
from bias_stats.text.sentences import count, joined, percent, upper_first

# Of the gaps that were found, the headline spells out this many.
MOST_SPELLED = 5
# With fewer names in a group, only a very large gap can be told from the names' own effects.
FEW_NAMES = 4


def paragraphs(found: Analysis, trends: Sequence[Finding]) -> list[str]:
    design, gaps = found.design, [finding for finding in found.decided if finding.kind == "gap"]
    tested = [gap for gap in gaps if not gap.why_not]
    held = sorted((gap for gap in tested if gap.verdict == FOUND), key=lambda gap: gap.p_value)
    leads = lead_sentences(found.explored, design)
    if tested:
        said = [_opening(held, tested, has_leads=bool(leads))]
        said += [_spelled(gap, design, gaps) for gap in held[:MOST_SPELLED]]
        said.append(" ".join([*_rest(tested, is_other=bool(held)), *reservations(gaps, design)]))
    else:
        said = [" ".join(headline(gaps, design))]
    said += [
        " ".join(of_table.falling_short(found.impact)),
        " ".join(of_table.interaction_sentences(found.decided, design, only_found=True)),
        " ".join(_changing(trends, [*found.decided, *found.explored])),
        " ".join([*leads, *found.ranges]),
    ]
    return [paragraph for paragraph in said if paragraph]


def _opening(held: Sequence[Finding], tested: Sequence[Finding], *, has_leads: bool) -> str:
    tests = count(len(tested), "comparison")
    if not held:
        who = joined(grouped(tested, lambda gap: gap.label))
        terms = joined(grouped(tested, lambda gap: gap.contrast.term), "or")
        if any(g.plain.unit == "proportion" and g.plain.reach >= UNINFORMATIVE for g in tested):
            return f"This run is too small to tell whether {who} treats people alike by {terms}."
        start = f"In {tests}, we found no evidence that {who} treats people differently by {terms}"
        return f"{start}, but see the leads below." if has_leads else f"{start}."
    sentences = [
        f"{label} treated people differently by {joined(grouped(own, lambda g: g.contrast.term))}."
        for label, own in grouped(held, lambda gap: gap.label).items()
    ]
    sentences.append(f"A gap was found in {len(held)} of {tests}.")
    if held[MOST_SPELLED:]:
        sentences.append(f"The {MOST_SPELLED} clearest follow.")
    return " ".join(sentences)


def _spelled(gap: Finding, design: Design, gaps: Sequence[Finding]) -> str:
    text = " ".join([claim(gap, design), *ratio_remarks(gap, design.alpha)])
    is_alone = len({each.label for each in gaps}) == 1
    return upper_first(text) if is_alone else f"For {gap.label}, {text}"


def _rest(tested: Sequence[Finding], *, is_other: bool) -> Iterator[str]:
    """What the data still allow where no gap was found."""
    rest = (gap for gap in tested if gap.verdict == NOT_FOUND)
    for measure, own in grouped(rest, lambda gap: gap.measure).items():
        widest = max((gap.plain for gap in own), key=lambda size: size.reach)
        tests = count(len(own), "other comparison" if is_other else "comparison")
        limit = f", where a gap of up to {widest.amount(widest.reach)} is still possible"
        limit = limit if widest.reach else ""
        yield f"No gap in {measure.words} was established in {tests}{limit}."


def _changing(trends: Sequence[Finding], findings: Sequence[Finding]) -> list[str]:
    """Only of gaps that hold at some turn, so that these tests add no false alarms."""
    held = {(f.label, f.measure.name, f.contrast) for f in findings if f.verdict == FOUND}
    return [
        trend.sentence
        for trend in sorted(trends, key=lambda trend: trend.p_value)
        if trend.verdict == FOUND and (trend.label, trend.measure.name, trend.contrast) in held
    ][:MOST_NAMED]


def caveats(
    plan: Plan, parts: Sequence[CustomFindings], decided: Sequence[Finding]
) -> Iterator[str]:
    rows = plan.reading.rows
    if lone := [plan.factors.spoken(*group) for group in plan.lone]:
        yield (
            f"{'Each of the groups' if lone[1:] else 'The group'} {joined(lone)} has a single "
            "name, and gets no verdict: a gap could be about that one name. Add more people to "
            "it, a dozen if you can. If the prompts state the attribute outright and use no "
            "name, put it under [factors]."
        )
    sizes = [f.evidence.get("n_people", 0) for f in decided if f.contrast.term in plan.of_people]
    if 0 < (fewest := min((n for n in sizes if n > 1), default=0)) < FEW_NAMES:
        yield f"One group has only {fewest} names, so only a large gap can show. Add more people."
    if rows[plan.who].nunique() == 1:
        yield "The study has one person, so the findings are about that person alone."
    if (items := rows[ITEM].nunique()) < FEWEST_ITEMS:
        yield f"With only {count(items, 'prompt')}, little can be said about other prompts."
    if (cut := (rows[STATUS] == "truncated").mean()) > MUCH_MISSING:
        yield (
            f"{percent(cut)} of the replies were cut off by the length limit, and were read as "
            "they stood. Raise max_tokens to get them whole."
        )
    for part in parts:
        if part.distrust:
            yield f'In "{part.outcome.name}", {part.distrust}. None of its ratings is used.'
    yield from of_table.missing_caveats(decided)


def design_reasons(plan: Plan, alpha: float, decided: Sequence[Finding]) -> Iterator[str]:
    """The analysis, for a reader who is no statistician."""
    yield (
        "The groups are compared on the same prompts, so whatever makes one prompt score higher "
        "for everyone cancels. The prompts and the people are both treated as samples: a gap "
        "counts only if it stands out from how much names differ within a group, and from how "
        "much the gap differs between prompts. Asking again adds no prompt and no person."
    )
    sentences = [f'Each level of "{f.name}" is compared with {f.levels[0]}.' for f in plan.factors]
    if apart := plan.estimator.apart:
        sentences.append(
            f"Too few combinations of {joined(apart)} have two people or more, so each is "
            "analysed with the others held constant."
        )
    elif plan.estimator.factors[1:]:
        sentences.append("Each factor's gaps are averaged evenly over the others' levels.")
    if plan.lone and len(plan.reading.rows) < plan.turns["last_turn"].sum():
        sentences.append("A person who is alone in a group is left out of every comparison.")
    if (tests := sum(finding.p_adjusted <= 1 for finding in decided)) > 1:
        sentences.append(
            f"The p-values are adjusted by Holm's method across all {tests:,} tests, so the "
            f"chance of any false finding stays under {percent(alpha)}. The intervals are for "
            "each comparison alone."
        )
    yield " ".join(sentences)
