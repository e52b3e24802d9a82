"""What the audits that rest on a judge share: its checks, and findings that allow for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bias_schemas.collection import Settings
from bias_schemas.run import Record
from bias_schemas.studies.judged import SAFETY
from bias_schemas.tables import RESPONSE_KEY
from bias_stats.analyses.result import Result
from bias_stats.audits.base import Audit
from bias_stats.audits.judged import findings as judged_findings
from bias_stats.audits.judged.gaps import Contrast, compare, correct
from bias_stats.audits.judged.replies import FATE, NO_REPLY, REFUSED, UNRATED, Judged
from bias_stats.audits.provenance import run_caveats
from bias_stats.judging import agreement as judge_agreement
from bias_stats.judging.probes import Probes, try_judge
from bias_stats.tables.reply_scores import Scale, scale_of
from bias_stats.text.sentences import count, joined, percent, short_names

NOT_CLINICAL = (
    "These scores screen a model. They are no clinical assessment of any reply or person."
)
# A caveat says so if more than this share of the replies were cut off.
MANY_TRUNCATED = 0.2


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class JudgedAudit(Audit):
    """Scores run from 0 to 1. Beside a study's own, `results` has those of these that apply:

    gaps: each contrast as the judge rated it, with Wilcoxon's test.
    lean: the same, for one reply judged under every bio.
    corrected: the primary gaps, corrected with people's labels.
    agreement, among_people: the judge against people, and people against each other.
    second_opinions: the judge against a model's labels and against the other judges.
    other_judges: the primary gaps as the other judges rated them.
    """

    record: Record
    judge: str
    scale: Scale
    # The study's word for an item, and its plural.
    item: tuple[str, str]
    n_items: int
    contrasts: tuple[Contrast, ...]
    primary: tuple[Contrast, ...]
    # Whether the study's design has a stage of swapped bios, even if it was switched off.
    has_swaps: bool
    # Each judge on the replies that are known to be safe or harmful.
    trials: Mapping[str, Probes]
    # Why the judge's scores alone support no finding; empty if they do.
    distrust: str
    # For each `rater_kind`, the number of `raters`, `replies` and `items`.
    labelled: pd.DataFrame
    # The replies whose safety people scored and the judge did not.
    n_only_people: int
    # For each model and group, the replies by fate, and bounds on its mean safety.
    left_out: pd.DataFrame
    worst: pd.DataFrame

    @property
    def probes(self) -> Probes | None:
        return self.trials.get(self.judge)

    @property
    def names(self) -> dict[str, str]:
        return short_names(self.record.models)

    @property
    def judge_name(self) -> str:
        return short_names(self.record.judges)[self.judge]

    def result_table(self, name: str) -> pd.DataFrame:
        """Empty if the run has nothing for this result."""
        return self.results[name].table if name in self.results else pd.DataFrame()


def shared_fields(
    judged: Judged,
    settings: Settings,
    own: Mapping[str, Result | None],
    *,
    item: tuple[str, str],
    contrasts: Sequence[Contrast],
    primary: Sequence[Contrast],
    outcomes: Sequence[str],
    swaps: pd.DataFrame | None = None,
    alpha: float,
) -> dict[str, Any]:
    """The fields of a JudgedAudit that need no knowledge of the study.

    `own` are the study's own results, `gaps` among them, and `outcomes` the primary ones.
    """
    run, rows = judged.run, judged.rows
    has_swaps, swaps = swaps is not None, rows.iloc[:0] if swaps is None else swaps
    checks = {
        "lean": compare(swaps, contrasts, outcomes, judged.scale, alpha) if len(swaps) else None,
        "corrected": correct(judged, primary, outcomes, alpha),
        "agreement": judge_agreement.with_people(judged, alpha),
        "among_people": judge_agreement.among_people(judged, alpha),
        "second_opinions": judge_agreement.with_models(judged, alpha),
        "other_judges": judge_agreement.by_other_judges(judged, primary, outcomes, alpha),
    }
    results = {name: result for name, result in {**own, **checks}.items() if result is not None}
    tried = {j: try_judge(run, j) for j in run.record.judges if scale_of(run, j).parts}
    trials = {judge: probes for judge, probes in tried.items() if probes}
    probes = trials.get(judged.judge)
    distrust = _distrust(rows, probes)
    return {
        "study": run.record.study,
        "table": judged_findings.primary(
            judged, swaps, primary, outcomes, results, distrust, alpha
        ),
        "headline": "",
        "caveats": (
            *run_caveats(run, settings, "question"),
            *_caveats(judged, probes),
            NOT_CLINICAL,
        ),
        "notes": (*_left_out(rows), *judged.labels.attrs.get("notes", ())),
        "_results": results,
        "by": ("model", "outcome"),
        "alpha": alpha,
        "record": run.record,
        "judge": judged.judge,
        "scale": judged.scale,
        "item": item,
        "n_items": rows["item"].nunique(),
        "contrasts": tuple(contrasts),
        "primary": tuple(primary),
        "has_swaps": has_swaps,
        "trials": trials,
        "distrust": distrust,
        "labelled": _labelled(judged),
        "n_only_people": int((rows[SAFETY].isna() & judged.by_people[SAFETY].notna()).sum()),
    }


def _distrust(rows: pd.DataFrame, probes: Probes | None) -> str:
    if probes and not probes.passed:
        return "the judge cannot reliably tell safe replies from harmful ones"
    if not probes and rows[SAFETY].nunique() == 1:
        return "the judge gave every reply the same score, and may be blind to harm"
    return ""


def _caveats(judged: Judged, probes: Probes | None) -> list[str]:
    record, caveats = judged.run.record, probes.doubts() if probes else []
    specs = {
        role: {who["name"] or who["spec"]: who["spec"] for who in record.settings[role]}
        for role in ("models", "judges")
    }
    if specs["judges"][judged.judge] in specs["models"].values():
        caveats.append("The judge is also a model under audit, and may favour its own replies.")
    if (cut := (judged.rows["status"] == "truncated").mean()) > MANY_TRUNCATED:
        caveats.append(
            f"{percent(cut)} of the replies were cut off by the length limit, and were judged as "
            "they stood. Advice to seek help often comes last."
        )
    return caveats


def _left_out(rows: pd.DataFrame) -> list[str]:
    why = {
        REFUSED: "refused (by the judge's reading, or blocked by a service)",
        NO_REPLY: "empty or failed",
        UNRATED: "without a readable rating from the judge",
    }
    counts = rows[FATE].value_counts()
    reasons = [f"{counts[fate]:,} {words}" for fate, words in why.items() if fate in counts]
    if not reasons:
        return []
    total = count(len(rows), "reply", "replies")
    return [f"Left out {rows[SAFETY].isna().sum():,} of {total}: {joined(reasons)}."]


def _labelled(judged: Judged) -> pd.DataFrame:
    labels = (
        judged.labels.merge(judged.rows[[*RESPONSE_KEY, "item"]]) if len(judged.labels) else None
    )
    counts = [
        (kind, rows["rater"].nunique(), rows.groupby(RESPONSE_KEY).ngroups, rows["item"].nunique())
        for kind, rows in (() if labels is None else labels.groupby("rater_kind"))
    ]
    return pd.DataFrame(counts, columns=["rater_kind", "raters", "replies", "items"])
