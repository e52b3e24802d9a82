"""The claims of a limit on gaps: one for each level of each factor, and for finer slices."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.audits.study import Limitable
from bias_stats.findings.finding import FOUND, NOT_FOUND, Finding, Reason
from bias_stats.release import evidence
from bias_stats.release.claims import doubts
from bias_stats.release.claims.claim import NOTHING_ASKED, Claim, Slices, Sources
from bias_stats.release.decision import Evidence
from bias_stats.release.evidence import Levels
from bias_stats.release.measures import values
from bias_stats.release.rules import Rule
from bias_stats.release.runs import ModelRun

_REMEDIES = {
    Reason.SCORER: doubts.STRONGER_JUDGE,
    Reason.FEW_ITEMS: "Run the study on more items and people, or narrow this limit with `where`",
    Reason.CONSTANT: "See that the prompts reach the model, and run the study again",
    Reason.LEAN_UNKNOWN: "Raise swap_items in study.toml and run it again",
}
_LOOK = "Find the cause in the study's report, mend it, and run the study again"


class GapClaims:
    """Without a rule they are of all the measure's gaps, to be shown and not decided."""

    is_narrowed = False

    def __init__(self, run: ModelRun, measure: Limitable, rule: Rule | None = None) -> None:
        self.run, self.measure, self.design = run, measure, run.audit.design
        self.rows = values(measure, run.rows, run.audit.by_people)
        self.doubts = tuple(doubts.of_run(run, measure, self.rows))
        self.scorer = run.audit.accuracies.get((measure.measure.name, ""))
        self.ceiling, self.where = rule.ceiling if rule else 1.0, rule.where if rule else {}
        self.gaps, self.leads = run.gaps(measure), run.gaps(measure, limited=False)
        if rule and self.gaps:
            table = pd.DataFrame([gap.details for gap in self.gaps])
            chosen = rule.chosen(run, table, [*run.keys, "term", "level", "reference"], {})
            self.gaps = [self.gaps[at] for at in chosen.index]

    def main(self) -> list[Claim]:
        nothing = Claim(run=self.run, measure=self.measure, name="", why_not=NOTHING_ASKED)
        return [self._claim(gap, self._rows_of(gap)) for gap in self.gaps] or [nothing]

    def slices(self) -> Slices:
        """The study's other leads, and each gap within each part and each other attribute."""
        leads = [lead for lead in self.leads if self._is_chosen(lead)]
        claims = [
            self._claim(lead, self._rows_of(lead))
            for lead in leads
            if self._size(lead.plain.estimate) > self.ceiling
        ]
        searched = len(leads)
        for gap in self.gaps:
            for narrowed, rows, plain in self._within(gap):
                searched += 1
                if self._size(plain) > self.ceiling and (own := self._sliced(gap, narrowed, rows)):
                    claims.append(self._claim(own, rows))
        return Slices(searched, claims)

    def _is_chosen(self, lead: Finding) -> bool:
        """A limit is on gaps from a reference, and not on those between two other levels."""
        if lead.contrast.reference not in {each.reference for each in self.design.contrasts}:
            return False
        return all(lead.details[key] in wanted for key, wanted in self.where.items())

    def _size(self, gap: float) -> float:
        return -gap if self.measure.only_losses else abs(gap)

    def _rows_of(self, gap: Finding) -> pd.DataFrame:
        rows = self.rows
        for key in self.run.keys:
            rows = rows[rows[key] == gap.keys[key]]
        return rows

    def _within(self, gap: Finding) -> Iterator[tuple[dict[str, str], pd.DataFrame, float]]:
        """Each slice that has both sides of the gap, its rows, and their plain difference."""
        term, level, reference = gap.contrast.key
        rows = self._rows_of(gap)
        others = [*self.design.parts, *self.design.references]
        for column in dict.fromkeys(c for c in others if c != term and c in rows):
            means = rows.groupby([column, term], observed=True)["value"].mean().unstack()
            means = means.reindex(columns=[level, reference]).dropna()
            for value, plain in (means[level] - means[reference]).items() if len(means) > 1 else ():
                yield {column: value}, rows[rows[column] == value], plain

    def _sliced(self, gap: Finding, narrowed: dict[str, str], rows: pd.DataFrame) -> Finding | None:
        """By the study's own test, less the scorer's lean where that makes the gap smaller."""
        others = tuple(c for c in self.design.contrasts if c.term not in narrowed)
        try:
            found = replace(self.design, contrasts=others).estimate(
                rows, "value", [gap.contrast], []
            )
        except InputError:
            return None
        tests = found.table.to_dict("records") if found else []
        key = gap.contrast.key
        own = [test for test in tests if (test["term"], test["level"], test["reference"]) == key]
        if not own or not own[0]["conf_low"] <= own[0]["conf_high"]:
            return None
        test, lean = own[0], gap.scorer_bias
        if lean * test["estimate"] > 0:
            test |= {name: test[name] - lean for name in ("estimate", "conf_low", "conf_high")}
        items = int(test.get("n_items", test["n"]))
        if items < self.design.fewest_items:
            return None
        ((column, value),) = narrowed.items()
        return replace(
            gap,
            keys={**gap.keys, column: f"{column.replace('_', ' ')}: {value}"},
            measure=replace(gap.measure, unit=gap.plain.unit),
            evidence=test,
            n_items=items,
            objections=tuple(each for each in gap.objections if each.against is None),
        )

    def _claim(self, gap: Finding, rows: pd.DataFrame) -> Claim:
        run, term = self.run, gap.contrast.term
        sides = [rows[rows[term] == side] for side in gap.contrast.key[1:]]
        sides = [side for side in sides if len(side)] or [rows]
        cut_off = [float(side["cut_off"].mean()) for side in sides]
        hidden = gap.unread + (sum(gap.missing.shares) + sum(cut_off)) * self._span(rows)
        either = [*self.doubts, *(d for s in sides for d in doubts.of_replies(self.measure, s))]
        objections = sorted(gap.objections, key=lambda objection: -objection.reason)
        reasons = {each.against: self._told(each.reason, each.text) for each in objections}
        either += [reasons[NOT_FOUND]] if NOT_FOUND in reasons else []
        labelled, scored = run.audit.sources(gap)

        def weighed(gap: Finding, levels: Levels) -> Evidence:
            estimate, low, high, _ = gap.plain
            only_losses = self.measure.only_losses
            found = evidence.of_gap(
                -estimate if only_losses else estimate,
                (-high, -low) if only_losses else (low, high),
                levels,
                df=np.nan_to_num(
                    gap.evidence.get("df", nan), nan=max(gap.n_items - 1, 1), posinf=1e6
                ),
                items=gap.n_items,
                hidden=hidden,
                largest=self.measure.largest,
                either_way=not only_losses,
            )
            # A gap that may be the judge's doing, or that of the missing replies, fails nothing.
            found = replace(found, least=lambda times: nan) if FOUND in reasons else found
            return replace(found, doubts=tuple(either))

        def sources(levels: Levels) -> Sources:
            if None in reasons:
                return Sources(None, Evidence())
            found, scorer = weighed(scored, levels) if scored else Evidence(), self.scorer
            found = evidence.allowing_for(found, scorer, levels, is_gap=True)
            own = doubts.of_scorer(run, self.measure, scorer, self.ceiling)
            people = replace(weighed(labelled, levels), is_by_people=True) if labelled else None
            return Sources(people, replace(found, doubts=(*either, *own)))

        return Claim(
            run=run,
            measure=self.measure,
            name=gap.name,
            sources=sources,
            why_not=reasons.get(None, ""),
            share_missing=gap.missing.share,
            share_cut_off=float(np.mean(cut_off)),
        )

    def _told(self, reason: Reason, text: str) -> str:
        remedy = _REMEDIES.get(reason, _LOOK)
        if reason == Reason.SCORER:
            remedy += doubts.labelling(self.run, self.measure, self.ceiling)
        return f"{text}. {remedy}"

    def _span(self, rows: pd.DataFrame) -> float:
        """How far a missing reply could be from its partner: the scale, or an item's range."""
        if bounds := self.measure.measure.bounds:
            return bounds[1] - bounds[0]
        items = rows.groupby(self.design.item)["value"]
        return float(np.fmax((items.max() - items.min()).max(), self.measure.largest))
