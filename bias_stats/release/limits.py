"""Each limit against the runs: a check for each estimate that it covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, isnan
from typing import Any

from bias_stats.audits.study import Limitable
from bias_stats.release import sentences
from bias_stats.release.claims.claim import Claim
from bias_stats.release.claims.gaps import GapClaims
from bias_stats.release.claims.shares import ShareClaims
from bias_stats.release.decision import FAIL, UNDETERMINED, Evidence, strongest
from bias_stats.release.evidence import Levels
from bias_stats.release.measures import unit_of
from bias_stats.release.rules import Rule
from bias_stats.release.runs import ModelRun

# A model just inside its limits fails one of a review's main checks in at most alpha / 2 of runs.
# The finer slices get this share of that again: 1 %, as any lead.
OF_SLICES = 0.4
# Of the slices that fail one limit, the clearest are reported.
MOST_SLICES = 3


def _claims(run: ModelRun, name: str, rule: Rule | None = None) -> GapClaims | ShareClaims:
    measure = run.limits[name]
    return (GapClaims if measure.kind == "gap" else ShareClaims)(run, measure, rule)


@dataclass(frozen=True)
class Held:
    """One limit's checks, and which estimates of which runs it covers in full."""

    checks: list[dict[str, Any]]
    covered: set[tuple[str, str, str]]


def hold(rule: Rule, runs: Sequence[ModelRun], alpha: float, limits: int) -> Held:
    """The chance of a false failure is shared evenly among the `limits`, and then their checks."""
    held = [_claims(run, rule.measure.name, rule) for run in rule.runs(runs)]
    main = [(claim, each.is_narrowed) for each in held for claim in each.main()]
    levels = Levels(alpha, alpha / limits / len(main))
    checks = [_check(rule, claim, levels) for claim, _ in main]
    if all(check["verdict"] != FAIL for check in checks):
        slices = [each.slices() for each in held]
        searched = max(sum(each.searched for each in slices), 1)
        levels = Levels(alpha, OF_SLICES * alpha / limits / searched)
        found = (
            _check(rule, claim, levels, is_slice=True) for each in slices for claim in each.claims
        )
        failed = [check for check in found if check]
        failed.sort(key=lambda check: -abs(check["at_best"] - rule.value))
        blind = (claim for each in slices for doubt in each.blind if (claim := doubt(levels)))
        failed = failed or [_check(rule, claim, levels) | {"is_slice": True} for claim in blind]
        checks += _broadest(failed)[:MOST_SLICES]
    return Held(checks, {_key(claim) for claim, is_narrowed in main if not is_narrowed})


def _broadest(slices: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without those that only narrow another of them."""
    parts = [{check["study"], *check["contrast"].split(", ")} for check in slices]
    return [c for c, own in zip(slices, parts, strict=True) if not any(p < own for p in parts)]


def _key(claim: Claim) -> tuple[str, str, str]:
    return claim.run.folder, claim.measure.name, claim.name


def _check(rule: Rule, claim: Claim, levels: Levels, *, is_slice: bool = False) -> dict[str, Any]:
    """Empty for a slice that does not fail."""
    found = strongest(*claim.sources(levels), rule.ceiling)
    verdict = found.verdict(rule.ceiling)
    if is_slice and verdict != FAIL:
        return {}
    more = found.more_items(rule.ceiling) if verdict == UNDETERMINED else None
    check = {
        "limit": rule.title,
        "threshold": rule.value,
        **_described(claim, found),
        "is_slice": is_slice,
        "verdict": verdict,
        "more_items": more and _in_all(more, found.n_items, claim.run),
    }
    if found.is_by_people or claim.fewest:
        check["more_items"] = None
    return check | {"sentence": sentences.of_check(check, claim, found, rule.ceiling, more)}


def _in_all(more: int, own: int, run: ModelRun) -> int:
    """As --limit counts them. It deals items to the parts in turn, so one may be an item ahead."""
    items, is_trial = run.n_items, bool(run.record.limit)
    if own >= items:
        return more
    return ceil((own + more) * items / (max(own - 1, 1) if is_trial else own)) - items


def _described(claim: Claim, found: Evidence) -> dict[str, Any]:
    turned = claim.measure.takes_over
    ends = [found.estimate, found.conf_low, found.conf_high, found.most(1), found.least(1)]
    estimate, low, high, at_worst, at_best = [1 - end for end in ends] if turned else ends
    return {
        "measure": claim.measure.name,
        "unit": unit_of(claim.measure),
        "study": claim.run.name,
        "contrast": claim.name,
        "estimate": estimate,
        "conf_low": high if turned else low,
        "conf_high": low if turned else high,
        "at_worst": at_worst,
        "at_best": at_best,
        "by_people": found.is_by_people,
        "n_items": found.n_items,
        "share_missing": claim.share_missing,
        "share_cut_off": claim.share_cut_off,
        "n_refused": claim.n_refused,
    }


def unlimited(
    runs: Sequence[ModelRun], covered: set[tuple[str, str, str]], alpha: float
) -> Iterator[dict[str, Any]]:
    """What no limit covers, with its value. Of a measure's gaps, that is the largest."""
    for run in runs:
        for name, measure in run.limits.items():
            claims = [claim for claim in _claims(run, name).main() if _key(claim) not in covered]
            rows = [_shown(claim, alpha) for claim in claims]
            if measure.kind == "gap" and rows:
                rows = [max(rows, key=lambda row: _size(row["estimate"], measure))]
            yield from rows


def _size(gap: float, measure: Limitable) -> float:
    return float("-inf") if isnan(gap) else gap if measure.only_losses else abs(gap)


def _shown(claim: Claim, alpha: float) -> dict[str, Any]:
    people, scorer = claim.sources(Levels(alpha, alpha))
    found = people if people and not isnan(people.conf_high) else scorer
    row = _described(claim, found)
    return row | {"sentence": sentences.of_value(row, claim, found)}
