"""The one rule by which a finding gets its verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import isnan, nan

import numpy as np

from bias_stats.findings.design import Design
from bias_stats.findings.finding import (
    FOUND,
    NOT_FOUND,
    TOO_LITTLE,
    Finding,
    Objection,
    Reason,
    Verdict,
)
from bias_stats.findings.sentences import missing_shares
from bias_stats.inference.intervals import adjust
from bias_stats.text.sentences import count
from bias_stats.text.wording import WHY_NOT

# No claim is made if more than this share of a side's replies are missing.
MOST_MISSING = 0.5
# A model that gives one reply this often is not answering the questions.
SAME_REPLY = 0.95


def decide(findings: Iterable[Finding], design: Design) -> list[Finding]:
    """Give each finding its verdict, with Holm's adjustment across all that can have one.

    A gap or a share is found if its adjusted p-value is under `design.alpha`, and a rate if it is
    above zero. Any objection, the study's or ours, makes that "too little data". An objection to
    one verdict alone leaves the test among those that are adjusted for. Where there are placebos,
    a gap must pass their test too, so the larger of its two p-values counts.
    """
    findings = [replace(f, objections=(*f.objections, *_objections(f, design))) for f in findings]
    p_values = [
        max(f.p_value, f.evidence.get("p_placebo", 0))
        if all(o.against for o in f.objections)
        else nan
        for f in findings
    ]
    if design.for_interactions:
        is_minor = np.array([finding.kind == "interaction" for finding in findings], dtype=bool)
        adjusted = _weighted_holm(np.array(p_values), is_minor, design.for_interactions)
    else:
        adjusted = adjust(p_values)
    return [
        _decided(finding, p_adjusted, design.alpha)
        for finding, p_adjusted in zip(findings, adjusted, strict=True)
    ]


def _weighted_holm(p_values: np.ndarray, is_minor: np.ndarray, share: float) -> np.ndarray:
    """Holm's (1979) test with weights, of which the minor tests have `share` between them.

    A minor test never weighs more than another.
    """
    tested = np.flatnonzero(~np.isnan(p_values))
    minor, major = np.count_nonzero(is_minor[tested]), np.count_nonzero(~is_minor[tested])
    less = min(share / (1 - share) * major / minor, 1) if minor and major else 1
    weights = np.where(is_minor, less, 1.0)
    order = tested[np.argsort((p_values / weights)[tested], kind="stable")]
    left = np.cumsum(weights[order][::-1])[::-1]
    adjusted = np.full(len(p_values), nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (left / weights[order])).clip(max=1)
    return adjusted


def _decided(finding: Finding, p_adjusted: float, alpha: float) -> Finding:
    is_found = finding.tested.estimate > 0 if finding.kind == "rate" else p_adjusted < alpha
    verdict: Verdict = FOUND if is_found else NOT_FOUND
    standing = [each for each in finding.objections if each.against in (None, verdict)]
    why_not = min(standing, key=lambda objection: objection.reason, default=None)
    return replace(
        finding, p_adjusted=p_adjusted, verdict=TOO_LITTLE if why_not else verdict, why_not=why_not
    )


def _objections(finding: Finding, design: Design) -> Iterator[Objection]:
    """Those that hold in every study."""
    if max(finding.missing.shares) > MOST_MISSING:
        yield Objection(Reason.MOSTLY_MISSING, missing_shares(finding, design))
    is_gap = finding.kind in ("gap", "slope", "interaction")
    if is_gap and finding.missing.is_uneven and not finding.survives_bounds:
        why = f"{missing_shares(finding, design)}, and those could account for the gap"
        yield Objection(Reason.HANGS_ON_MISSING, why, against=FOUND)
    if finding.n_items < design.fewest_items:
        only = f"only {count(finding.n_items, *design.words.item)} could be compared"
        needed = f"{finding.counted or only}, and {design.fewest_items} are needed"
        yield Objection(Reason.FEW_ITEMS, needed)
    if isnan(finding.tested.conf_low if finding.kind == "rate" else finding.p_value):
        status = finding.evidence.get("status", "")
        reason = Reason.CONSTANT if status in ("constant", "separated") else Reason.NO_ESTIMATE
        yield Objection(reason, WHY_NOT.get(status, WHY_NOT["not_estimable"]))
