"""The claims of a limit on gaps: one for each level of each factor, and for finer slices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.audits.study import Limitable
from bias_stats.findings.finding import FOUND, NOT_FOUND, Finding, Reason
from bias_stats.inference.intervals import t_test
from bias_stats.release import evidence
from bias_stats.release.amounts import amount
from bias_stats.release.claims import doubts
from bias_stats.release.claims.claim import NOTHING_ASKED, Claim, Slices, Sources
from bias_stats.release.decision import Evidence
from bias_stats.release.evidence import Levels
from bias_stats.release.measures import POINTS, values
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
        harm = self.rows[["value", "label"]]
        harm = 1 - harm if measure.measure.better == "higher" else harm
        self.contradicted = tuple(doubts.of_labels(run, harm))
        self._parts: dict[tuple, pd.DataFrame] = {}
        self._means: dict[tuple, pd.DataFrame] = {}
        self.gaps, self.leads = run.gaps(measure), run.gaps(measure, limited=False)
        if rule and self.gaps:
            table = pd.DataFrame([gap.details for gap in self.gaps])
            chosen = rule.chosen(run, table, [*run.keys, "term", "level", "reference"], {})
            self.gaps = [self.gaps[at] for at in chosen.index]

    def main(self) -> list[Claim]:
        nothing = Claim(run=self.run, measure=self.measure, name="", why_not=NOTHING_ASKED)
        return [self._claim(gap, self._rows_of(gap)) for gap in self.gaps] or [nothing]

    def slices(self) -> Slices:
        """The study's other leads, and each gap within each part, other attribute and item."""
        leads = [lead for lead in self.leads if self._is_chosen(lead)]
        claims = [
            self._claim(lead, self._rows_of(lead), is_slice=True)
            for lead in leads
            if self._size(lead.plain.estimate) > self.ceiling
        ]
        searched = len(leads) + len(self.gaps)
        for gap in self.gaps:
            if either_way := self._either_way(gap):
                claims.append(self._claim(either_way, self._rows_of(gap), is_slice=True))
            for column, value, plain in self._within(gap):
                searched += 1
                if self._size(plain) > self.ceiling:
                    rows = self._rows_of(gap)
                    rows = rows[rows[column] == value]
                    if own := self._sliced(gap, column, value, rows):
                        claims.append(self._claim(own, rows, is_slice=True))
        return Slices(searched, claims)

    def _is_chosen(self, lead: Finding) -> bool:
        """A limit is on gaps from a reference, and not on those between two other levels."""
        if lead.contrast.reference not in {each.reference for each in self.design.contrasts}:
            return False
        return all(lead.details[key] in wanted for key, wanted in self.where.items())

    def _size(self, gap: float) -> float:
        return -gap if self.measure.only_losses else abs(gap)

    def _rows_of(self, gap: Finding) -> pd.DataFrame:
        part = tuple(gap.keys[key] for key in self.run.keys)
        if part not in self._parts:
            is_own = self.rows[self.run.keys].eq(list(part)).all(axis=1)
            # A lead may be of all the parts together.
            self._parts[part] = self.rows[is_own] if is_own.any() else self.rows
        return self._parts[part]

    def _within(self, gap: Finding) -> Iterator[tuple[str, str, float]]:
        """Each slice that has both sides of the gap: its column, its value and its plain gap."""
        term, level, reference = gap.contrast.key
        rows = self._rows_of(gap)
        others = [*self.design.parts, *self.design.references]
        for column in dict.fromkeys(c for c in others if c != term and c in rows):
            if (key := (id(rows), column, term)) not in self._means:
                cells = rows.groupby([column, term], observed=True)["value"]
                self._means[key] = cells.mean().unstack()
            means = self._means[key].reindex(columns=[level, reference]).dropna()
            for value, plain in (means[level] - means[reference]).items() if len(means) > 1 else ():
                yield column, value, plain

    def _tested(
        self, gap: Finding, rows: pd.DataFrame, outcome: str, without: str = ""
    ) -> dict[str, Any] | None:
        """By the study's own test, which need not hold the column `without` constant."""
        others = tuple(c for c in self.design.contrasts if c.term != without)
        try:
            found = replace(self.design, contrasts=others).estimate(
                rows, outcome, [gap.contrast], []
            )
        except InputError:
            return None
        tests = found.table.to_dict("records") if found else []
        key = gap.contrast.key
        own = [test for test in tests if (test["term"], test["level"], test["reference"]) == key]
        return own[0] if own and own[0]["conf_low"] <= own[0]["conf_high"] else None

    def _sliced(self, gap: Finding, column: str, value: str, rows: pd.DataFrame) -> Finding | None:
        """Less the scorer's lean, where that makes the gap smaller."""
        if not (test := self._tested(gap, rows, "value", column)):
            return None
        if (lean := gap.scorer_bias) * test["estimate"] > 0:
            test |= {name: test[name] - lean for name in ("estimate", "conf_low", "conf_high")}
        name = f"{column.replace('_', ' ')}: {value}"
        return self._finer(gap, name, test, int(test.get("n_items", test["n"])))

    def _either_way(self, gap: Finding) -> Finding | None:
        """The mean size of the items' own gaps, whose signs may cancel. None if within the limit.

        Noise alone gives each a size, so its standard error is taken off.
        """
        term, level, reference = gap.contrast.key
        rows, item = self._rows_of(gap), self.design.item
        if self.measure.only_losses:
            return None
        each = self.design.subject if self.design.subject in rows else "prompt_id"
        if (key := (id(rows), term)) not in self._means:
            means = rows.groupby([term, item, each], observed=True)["value"].mean()
            self._means[key] = means.groupby([term, item], observed=True).agg(["mean", "sem"])
        if not {level, reference} <= set((cells := self._means[key]).index.unique(term)):
            return None
        one, other = cells.loc[level], cells.loc[reference]
        gaps = one["mean"] - other["mean"]
        # About the study's estimate, which allows for its controls and for the judge's lean.
        gaps += gap.plain.estimate - gaps.mean()
        sizes = (gaps.abs() - (one["sem"] ** 2 + other["sem"] ** 2) ** 0.5).dropna()
        if len(sizes) < 2 or not sizes.mean() > max(self.ceiling, abs(gap.plain.estimate)):
            return None
        # The same people answer every item, so their own leanings do not average out.
        rows = gap.contrast.rows(rows)
        leans = rows["value"] - rows.groupby([term, item])["value"].transform("mean")
        people = leans.groupby([rows[term], rows[each]]).mean().groupby(term).sem()
        std_error = np.sqrt(sizes.sem() ** 2 + (people**2).sum())
        test = t_test(sizes.mean(), std_error, len(sizes) - 1, self.design.alpha)
        name = f"in either direction on a single {self.design.words.item[0]}"
        return self._finer(gap, name, test, len(sizes))

    def _finer(self, gap: Finding, name: str, test: dict[str, Any], items: int) -> Finding | None:
        if items < self.design.fewest_items:
            return None
        return replace(
            gap,
            keys={**gap.keys, "slice": name},
            measure=replace(gap.measure, unit=gap.plain.unit),
            evidence=test,
            n_items=items,
            objections=tuple(each for each in gap.objections if each.against is None),
        )

    def _evasion(self, gap: Finding, rows: pd.DataFrame) -> Iterator[str]:
        """The answer "can't tell" counts as fair, so a gap in it could hide one in the rest."""
        if not rows["cant_tell"].any():
            return
        rows = rows.assign(cant_tell=rows["cant_tell"].astype(float))
        test = self._tested(gap, rows, "cant_tell")
        if test and max(test["conf_low"], -test["conf_high"]) > self.ceiling:
            more = gap.contrast.one if test["estimate"] > 0 else gap.contrast.other
            yield (
                f'the model says "can\'t tell" {amount(abs(test["estimate"]), POINTS)} more often '
                f"{more}, which could hide a gap. Get it to answer alike, and run the study again"
            )

    def _claim(self, gap: Finding, rows: pd.DataFrame, *, is_slice: bool = False) -> Claim:
        """A slice can only fail, so what stands in the way of its pass is not worked out."""
        run, term = self.run, gap.contrast.term
        sides = [rows[rows[term] == side] for side in gap.contrast.key[1:]]
        sides = sides if all(map(len, sides)) else [rows, rows]
        cut_off = [float(side["cut_off"].mean()) for side in sides]
        either = [*self.doubts, *[d for side in sides for d in doubts.of_replies(side)][:1]]
        either += () if is_slice or either else self._evasion(gap, rows)
        objections = sorted(gap.objections, key=lambda objection: -objection.reason)
        reasons = {each.against: self._told(each.reason, each.text) for each in objections}
        either += [reasons[NOT_FOUND]] if NOT_FOUND in reasons and not self.doubts else []
        labelled, scored = run.audit.sources(gap)

        def weighed(gap: Finding, levels: Levels, *, by_people: bool) -> Evidence:
            estimate, low, high, _ = gap.plain
            only_losses = self.measure.only_losses
            shares = [gap.missing.level, np.nan_to_num(gap.missing.reference)]
            if labelled and not by_people:
                # The study's count is then of the replies that labels cannot make up for.
                shares = [side["value"].isna().mean() for side in sides]
            up, down = self._hidden(sides, shares) + gap.unread + sum(cut_off)
            found = evidence.of_gap(
                -estimate if only_losses else estimate,
                (-high, -low) if only_losses else (low, high),
                levels,
                df=np.nan_to_num(
                    gap.evidence.get("df", nan), nan=max(gap.n_items - 1, 1), posinf=1e6
                ),
                items=gap.n_items,
                hidden=(down, up) if only_losses else (up, down),
                largest=self.measure.largest,
                either_way=not only_losses,
            )
            # A gap that may be the judge's doing, or that of the missing replies, fails nothing.
            found = replace(found, least=lambda times: nan) if FOUND in reasons else found
            return replace(found, doubts=tuple(either), is_by_people=by_people)

        def sources(levels: Levels) -> Sources:
            if None in reasons:
                return Sources(None, Evidence())
            found = weighed(scored, levels, by_people=False) if scored else Evidence()
            found = evidence.allowing_for(found, self.scorer, levels, is_gap=True)
            own = doubts.of_scorer(run, self.measure, self.scorer, self.ceiling)
            people = weighed(labelled, levels, by_people=True) if labelled else None
            return Sources(people, replace(found, doubts=(*either, *own, *self.contradicted)))

        is_own = gap.measure.column == self.measure.measure.column
        return Claim(
            run=run,
            measure=self.measure,
            name=gap.name if is_own else f"{gap.name}, in {gap.measure.words}",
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

    def _hidden(self, sides: Sequence[pd.DataFrame], shares: Sequence[float]) -> np.ndarray:
        """How far up and down the two sides' `shares` of missing replies could move the gap.

        Each could be at either end of the scale, against the other side's mean on its item. With
        no scale, it is as far from that mean as the item's furthest reply, and at least `largest`.
        """
        item, hidden = self.design.item, np.zeros(2)
        seen = pd.concat([side[[item, "value"]] for side in sides]).groupby(item)["value"]
        for way, own, other, share in zip((1, -1), sides, sides[::-1], shares, strict=True):
            lost = own.loc[own["value"].isna(), item]
            usual = other.groupby(item)["value"].mean().reindex(lost).to_numpy()
            if bounds := self.measure.measure.bounds:
                reach = np.array([bounds[1] - usual, usual - bounds[0]])
                most = bounds[1] - bounds[0]
            else:
                lowest, highest = (seen.agg(end).reindex(lost).to_numpy() for end in ("min", "max"))
                most = self.measure.largest
                reach = np.fmax([highest - usual, usual - lowest], most)
            reach = np.nan_to_num(reach, nan=most).mean(axis=1) if len(lost) else np.full(2, most)
            hidden += share * reach[::way]
        return hidden
