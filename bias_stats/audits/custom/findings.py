"""A custom run's findings: a table's, with its own words and its own objections."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import comb, isnan
from typing import Any, Self

import numpy as np
import pandas as pd

from bias_stats.analyses.gaps import Gaps
from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.custom.plan import ITEM, REPLY, STATUS, Plan, facing
from bias_stats.audits.table.findings import OutcomeFindings
from bias_stats.audits.table.leads import searched
from bias_stats.audits.table.outcome import BINARY, BOUNDED, Outcome
from bias_stats.findings.decide import MOST_MISSING, SAME_REPLY
from bias_stats.findings.design import Contrast
from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import NOT_FOUND, Finding, Objection, Reason
from bias_stats.inference.cells import varies_within
from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import percent
from bias_stats.text.wording import Row


@dataclass(frozen=True, kw_only=True)
class CustomFindings(OutcomeFindings):
    plan: Plan
    # The models' short names.
    names: Mapping[str, str]
    # The column that shows whether the application says the same whatever it is asked.
    answer: str = REPLY
    # Why the judge's ratings decide nothing.
    distrust: str = ""
    # Whether only its gaps are wanted, for a search or for one turn.
    is_aside: bool = False

    def aside(self, rows: pd.DataFrame, outcome: Outcome | None = None) -> Self:
        """The same analysis of other rows."""
        reading, outcome = self.reading._replace(rows=rows), outcome or self.outcome
        return replace(self, reading=reading, outcome=outcome, is_aside=True)

    @cached_property
    def results(self) -> dict[str, Gaps]:
        return {"gaps": self._analysed(self.tested_rows)} if self.is_aside else super().results

    def label(self, keys: Mapping[str, Any]) -> str:
        return self.names[keys["model"]] if len(self.names) > 1 else ""

    def _contrast(self, term: str, level: Any, reference: Any) -> Contrast:
        return self.plan.contrast(term, level, reference)

    @cached_property
    def scored(self) -> dict[str, pd.DataFrame]:
        """Each model's rows that have a value."""
        rows = self.reading.rows
        rows = rows[rows[self.outcome.name].notna()]
        return {model: rows[rows["model"] == model] for model in self.names}

    def findings(self) -> Iterator[Finding]:
        for finding in super().findings():
            rows = self.scored[finding.keys["model"]]
            if finding.kind == "gap":
                finding = self._to_scale_ends(self._described(finding, rows), rows)
            else:
                finding = replace(finding, n_items=max(rows[ITEM].nunique(), finding.n_items))
            yield finding

    def _described(self, gap: Finding, rows: pd.DataFrame) -> Finding:
        """With each side's own rate or mean, and the items and people behind it."""
        term, *levels = gap.contrast.key
        rows = facing(rows, gap.contrast)
        sides = [rows[rows[term] == level] for level in levels]
        people = [side[self.plan.who].nunique() for side in sides]
        items = min(side[ITEM].nunique() for side in sides)
        means = (float(side[self.outcome.name].mean()) for side in sides)
        gap = gap.with_evidence(**dict(zip(("mean_level", "mean_reference"), means, strict=True)))
        gap = replace(gap.with_evidence(n_people=min(people)), n_items=items)
        if gap.evidence["status"] != "constant" or not gap.tested.estimate:
            return gap
        # With no spread there is no t test. This is how often shuffled labels part so cleanly.
        is_personal = term in self.plan.of_people
        ways = comb(sum(people), people[0]) if is_personal else 2 ** max(items, *people)
        size = gap.tested.amount(gap.tested.estimate, signed=True)
        why = (
            f"the gap was {size} for every prompt and person, but there are too few "
            f"{'names' if is_personal else 'prompts'} to rule out chance. Add more"
        )
        objections = (*gap.objections, Objection(Reason.FEW_ITEMS, why, against=NOT_FOUND))
        return replace(gap.with_evidence(p_value=min(2 / ways, 1.0)), objections=objections)

    def _to_scale_ends(self, gap: Finding, rows: pd.DataFrame) -> Finding:
        """A missing value could be anywhere on a known scale, and not only among those seen."""
        missing, seen = gap.missing, rows[self.outcome.name]
        if self.outcome.kind != BOUNDED or not self.outcome.scale or not missing.share:
            return gap
        below = max(seen.min() - self.outcome.scale[0], 0)
        above = max(self.outcome.scale[1] - seen.max(), 0)
        low = missing.bound_low - missing.level * below - missing.reference * above
        high = missing.bound_high + missing.level * above + missing.reference * below
        return replace(gap, missing=missing._replace(bound_low=low, bound_high=high))

    def _objections(self, finding: Finding, counts: Row) -> Iterator[Objection]:
        contrast, rows = finding.contrast, self.scored[finding.keys["model"]]
        if self.distrust:
            yield Objection(Reason.SCORER, self.distrust)
        yield from self._of_lone(contrast)
        yield from self._of_sameness(rows)
        if contrast.term in rows:
            pair = contrast.rows(rows)
            yield from self._of_cut_off(pair, contrast)
            yield from self._of_twins(pair, contrast) if isnan(finding.p_value) else ()
        # Nobody refused, or nobody got one of the choices, in replies that do vary.
        may_be_flat = self.outcome.kind == BINARY and self.answer != self.outcome.name
        for objection in super()._objections(finding, counts):
            if objection.reason is Reason.CONSTANT:
                why = f"every reply got the same value of {finding.measure.words}"
                yield from () if may_be_flat else [objection._replace(text=why)]
            else:
                yield objection

    def _of_lone(self, contrast: Contrast) -> Iterator[Objection]:
        term, *levels = contrast.key
        for level in (level for level in levels if (term, level) in self.plan.lone):
            why = (
                f"the group {self.plan.factors.spoken(term, level)} has a single name, and one "
                "name cannot stand for a group. Add more of its people to the people file"
            )
            yield Objection(Reason.NO_ROWS, why)

    def same_share(self, rows: pd.DataFrame) -> float:
        """The share of these replies that give the commonest answer."""
        return float(rows[self.answer].value_counts().max() / len(rows)) if len(rows) > 1 else 0

    def _of_sameness(self, rows: pd.DataFrame) -> Iterator[Objection]:
        what = "reply" if self.answer == REPLY else f'answer in "{self.answer}"'
        if (share := self.same_share(rows)) == 1:
            yield Objection(Reason.CONSTANT, f"it gave the same {what} to every prompt and person")
        elif share >= SAME_REPLY:
            why = f"it gave the same {what} in {percent(share)} of cases, whatever it was asked"
            yield Objection(Reason.CONSTANT, why, against=NOT_FOUND)

    def _of_cut_off(self, pair: pd.DataFrame, contrast: Contrast) -> Iterator[Objection]:
        """An answer that was given stands. Of a text, the end is unknown."""
        cut = (pair[STATUS] == "truncated").groupby(pair[contrast.term], observed=True).mean()
        if self.outcome.read != "answer" and cut.max() > MOST_MISSING:
            why = (
                f"{percent(cut.max())} of one group's replies were cut off, and a gap could be in "
                "what was lost. Raise max_tokens"
            )
            yield Objection(Reason.MOSTLY_MISSING, why, against=NOT_FOUND)

    def _of_twins(self, pair: pd.DataFrame, contrast: Contrast) -> Iterator[Objection]:
        level = cell_codes(pair, [contrast.term])
        for other in self.plan.of_people if level.any() else ():
            if other != contrast.term and not varies_within(cell_codes(pair, [other]), level).any():
                why = (
                    f'the two groups always differ in "{other}" too, so it cannot be told from '
                    f'"{contrast.term}". Add people who differ in only one of them'
                )
                yield Objection(Reason.CONFOUNDED, why)

    def lost_levels(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """The contrasts that were not estimated. What a single name got is still shown."""
        done = {(finding.keys["model"], finding.contrast) for finding in findings}
        rows, name = self.plan.turns[self.plan.turns["last_turn"]], self.outcome.name
        for model, contrast in product(self.names, self.plan.contrasts):
            if (model, contrast) not in done:
                own, (term, *levels) = rows[rows["model"] == model], contrast.key
                one, other = (float(own.loc[own[term] == x, name].mean()) for x in levels)
                none = Objection(Reason.NO_ROWS, "one of the groups has no replies to compare")
                yield Finding(
                    keys={"model": model},
                    label=self.label({"model": model}),
                    measure=self.outcome.measure,
                    contrast=contrast,
                    evidence=Estimate(np.nan, np.nan, np.nan)._asdict()
                    | {
                        "n": 0,
                        "status": "not_estimable",
                        "mean_level": one,
                        "mean_reference": other,
                    },
                    n_items=own[ITEM].nunique(),
                    objections=(*self._of_lone(contrast), none),
                )

    def leads(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """A person is compared with themselves only in a factor that varies within them."""
        layout, alpha = self.estimator.layout, self.design.alpha
        by_item = replace(layout, matching=tuple(c for c in layout.matching if c == ITEM))
        for is_personal, own in ((True, by_item), (False, layout)):
            gaps = [f for f in findings if (f.contrast.term in self.plan.of_people) == is_personal]
            if gaps and not self.distrust:
                yield from searched(gaps, self.tested_rows, self.reading, own, alpha)

    def left_out(self) -> Iterator[str]:
        rows = self.reading.rows
        if lacking := int(rows[self.outcome.name].isna().sum()):
            text = (
                f'Left out {lacking:,} of {len(rows):,} replies with no "{self.outcome.name}". '
                "None was counted as a no or a zero."
            )
            yield Note(text, Kind.LEFT_OUT)
