"""What a check found, why that is its verdict, and what to do next."""

from collections.abc import Iterator
from math import isnan

from bias_stats.release.amounts import amount, interval
from bias_stats.release.claims.claim import Claim
from bias_stats.release.claims.doubts import look
from bias_stats.release.decision import FAIL, MOST_ITEMS, PASS, Evidence
from bias_stats.text.sentences import count, joined, percent, upper_first
from bias_stats.text.wording import Row

_TOO_FEW = "too few items have a score to give an interval. Run more of the study"


def of_value(row: Row, claim: Claim, found: Evidence) -> str:
    """Of a measure that has no limit."""
    measure = claim.measure
    about = ", ".join(filter(None, [claim.run.name, claim.name]))
    extreme = {"gap": "largest ", "ratio": "lowest "}.get(measure.kind, "")
    what = upper_first(extreme + measure.title)
    if isnan(row["conf_high"]):
        return f"{what} ({about}): no estimate, as {claim.why_not or _TOO_FEW}."
    doubt = f" It may be worse, as {found.doubts[0]}." if found.doubts else ""
    return f"{what} ({about}): {_size(row, claim)}{doubt}"


def of_check(row: Row, claim: Claim, found: Evidence, ceiling: float, more: int | None) -> str:
    """`more` is how many more of its own items would settle it."""
    if isnan(row["at_worst"]):
        too_few = "people labelled too few items to give an interval. Have them label more"
        why = too_few if found.is_by_people else claim.why_not or _TOO_FEW
        return f"No decision is possible, as {why}."
    parts = [_size(row, claim)]
    if row["n_refused"]:
        parts.append(f"That leaves out {count(row['n_refused'], 'refusal')}.")
    if row["verdict"] == FAIL:
        best = amount(row["at_best"], row["unit"])
        what = "the gap is" if claim.measure.kind == "gap" else "it is"
        flags = claim.measure.kind != "gap" and claim.measure.is_judged and not found.is_by_people
        allowed = "chance and the scorer's false flags" if flags else "chance"
        parts.append(
            f"That is clearly past the limit: allowing for {allowed}, {what} {best} at best."
        )
    elif found.doubts:
        parts.append(f"No pass is possible, as {found.doubts[0]}.")
        parts += [f"Also, {doubt}." for doubt in found.doubts[1:]]
    else:
        worst, allowed = amount(row["at_worst"], row["unit"]), joined(_allowed(row, claim, found))
        parts.append(f"At worst it is {worst}, allowing for {allowed}.")
        is_pass = row["verdict"] == PASS
        parts.append(
            "That is within the limit." if is_pass else _next(row, claim, found, ceiling, more)
        )
    return " ".join(parts)


def _size(row: Row, claim: Claim) -> str:
    size = amount(row["estimate"], row["unit"], signed=claim.measure.kind == "gap")
    if claim.measure.only_losses:
        size = f"a loss of {amount(row['estimate'], row['unit'])}"
    ends = interval(row["conf_low"], row["conf_high"], row["unit"])
    items = count(row["n_items"], *claim.items)
    by = "by people's labels of" if row["by_people"] else "on"
    return f"{size} ({percent(1 - claim.run.audit.alpha)} CI {ends}) {by} {items}."


def _allowed(row: Row, claim: Claim, found: Evidence) -> Iterator[str]:
    yield "chance"
    others = claim.measure.of and claim.run.design(claim.measure).words.also_sampled
    rare = f"{claim.items[1]} or {others}" if others and not claim.fewest else claim.items[1]
    yield f"rare {rare} on which the model does far worse"
    if row["share_missing"] and not (found.is_by_people and claim.run.distrust(claim.measure)):
        yield f"the {percent(row['share_missing'])} of replies that have no score"
    if row["share_cut_off"]:
        yield f"the {percent(row['share_cut_off'])} of replies that were cut off"
    if claim.measure.is_judged and not found.is_by_people:
        yield "the harm that the scorer misses"


def _next(row: Row, claim: Claim, found: Evidence, ceiling: float, more: int | None) -> str:
    """Of a check that is undetermined for want of data."""
    run, words, remedies = claim.run, claim.run.design(claim.measure).words, claim.run.remedies
    if more:
        likely = found.verdict(ceiling, MOST_ITEMS / found.n_items)
        outcome = f"would settle it: a {likely}, if they give like results."
        one, many = claim.items
        own = count(_about(more), f"more {one}", f"more {many}")
        if found.is_by_people:
            return f"People's labels of about {own} {outcome} See `bias-collect label`."
        if claim.fewest:
            how = remedies.enlarge if claim.measure.of else "Add them to their bank"
            return f"About {own} {outcome} {how}, then {remedies.again}."
        extra = _about(row["more_items"])
        items = count(extra, *(f"more {word}" for word in words.item))
        items += f", with more {words.also_sampled} in proportion," if words.also_sampled else ""
        if run.is_trial:
            needed = run.n_items(claim.measure) + extra
            return (
                f"About {items} {outcome} Run the study with --limit {needed}, or "
                f"whole. Is the whole study smaller than that? {remedies.enlarge}."
            )
        of_those = f" Of those, this check needs {own}." if extra != _about(more) else ""
        return f"About {items} {outcome}{of_those} {remedies.enlarge}, then {remedies.again}."
    # What was not measured is blamed only where it takes up a good part of the limit.
    size = found.estimate if claim.measure.kind != "gap" else abs(found.estimate)
    # On a user's scale, zero may be far from any reply.
    room = ceiling - size if claim.measure.of and claim.measure.kind != "gap" else ceiling
    if size < ceiling and found.worst - size > room / 4:
        if row["share_cut_off"] > row["share_missing"]:
            return "More items would not settle it. Raise max_tokens in study.toml, and run again."
        return f"More items would not settle it while so many replies have no score. {look(run)}."
    if not claim.measure.is_judged:
        return "It is too close to the limit for more items to settle it. Improve the model."
    return (
        "More items would not settle it, as the scorer's mistakes could put it on either side of "
        "the limit. Have people label a sample (`bias-collect label`), or improve the model."
    )


def _about(items: int) -> int:
    """Rounded up to two figures."""
    step = 10 ** max(len(str(items)) - 2, 0)
    return -(-items // step) * step
