"""A measure that a judge rates: its checks, and its gaps once people's labels are allowed for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bias_schemas.run import Run
from bias_schemas.studies.custom import CustomMeasure
from bias_schemas.tables import READABLE, RESPONSE_KEY
from bias_stats.analyses.corrected import FEW_LABELLED
from bias_stats.analyses.result import Result
from bias_stats.audits.custom.findings import CustomFindings
from bias_stats.audits.custom.plan import ITEM, STATUS
from bias_stats.audits.custom.rows import rated, scales_for
from bias_stats.audits.table.gaps import with_column
from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import Finding
from bias_stats.judging import agreement
from bias_stats.judging.gaps import AS_RATED, LABELS, with_labels
from bias_stats.judging.probes import Probes
from bias_stats.judging.replies import load_judged


class Check(NamedTuple):
    """How far the judge can be trusted in one measure."""

    probes: Probes | None
    distrust: str
    # People's ratings, on the index of the replies.
    by_people: pd.Series
    results: dict[str, Result]
    notes: tuple[str, ...]


def checked(
    run: Run, folder: Path, measure: CustomMeasure, replies: pd.DataFrame, alpha: float
) -> Check:
    judged = load_judged(run, folder, scales_for(run, measure))
    scale, labels = judged.scale, judged.labels
    people = scale.ratings(labels[labels["rater_kind"] == "person"], replies[RESPONSE_KEY])
    results = {
        "agreement": agreement.with_people(judged, alpha),
        "second_opinions": agreement.with_models(judged, alpha),
    }
    return Check(
        probes=judged.trials.get(scale.judge),
        distrust=judged.distrust,
        by_people=rated(scale, people),
        results={name: result for name, result in results.items() if result is not None},
        notes=tuple(labels.attrs.get("notes", ())),
    )


@dataclass(frozen=True, kw_only=True)
class JudgedFindings(CustomFindings):
    """A gap rests on people's labels if both of its groups have them on enough items."""

    by_people: pd.Series

    def findings(self) -> Iterator[Finding]:
        rows = self.reading.rows
        labelled = rows[self.by_people.reindex(rows.index).notna()]
        corrected = {} if self.is_aside or labelled.empty else self._corrected()
        for finding in super().findings():
            model, (term, *levels) = finding.keys["model"], finding.contrast.key
            own = labelled[labelled["model"] == model]
            sides = [own[own[term] == level] for level in levels] if term in own else [own]
            n = min(side[ITEM].nunique() for side in sides)
            beside = finding.tested.beside("rated") | {"n_labelled": n}
            other = corrected.get((model, finding.contrast.key))
            if n < FEW_LABELLED or other is None:
                yield finding.with_evidence(basis=AS_RATED, **beside)
            else:
                yield other.with_evidence(basis=LABELS, **beside)

    def _corrected(self) -> dict[tuple, Finding]:
        rows, name = self.reading.rows, self.outcome.name
        people = self.by_people.reindex(rows.index)
        if self.distrust:
            # Labels make up for the judge, but not for a refusal or a lost reply.
            is_seen = people.notna().groupby([rows["model"], rows[ITEM]], observed=True)
            is_lost = is_seen.transform("any") & ~rows[STATUS].isin(READABLE)
            rows = with_column(rows, name, people)[people.notna() | is_lost]
        else:
            rows = with_column(rows, name, with_labels(rows[name], people, rows["model"]))
        part = replace(self.aside(rows), distrust="")
        return {(f.keys["model"], f.contrast.key): f for f in part.findings()}


def sources(gap: Finding) -> tuple[Finding | None, Finding | None]:
    """The gap by people's labels, and by the judge alone."""
    if gap.evidence.get("basis") != LABELS:
        return None, gap
    alone = Estimate.of(gap.evidence, "rated")._asdict()
    return replace(gap, n_items=int(gap.evidence["n_labelled"])), gap.with_evidence(**alone)


def caveats(name: str, check: Check) -> list[str]:
    if check.probes:
        return check.probes.doubts()
    if check.distrust or check.by_people.notna().any():
        return []
    return [
        f'Nothing here shows that the judge rates "{name}" well. Give it test replies under '
        "[checks], or have people label a sample with `bias-collect label`."
    ]
