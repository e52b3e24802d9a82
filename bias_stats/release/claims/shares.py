"""The claims of a limit on a rate or a mean: one for each test, and one for each finer slice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from bias_stats.audits.study import Limitable
from bias_stats.judging.accuracy import Accuracy
from bias_stats.release import evidence
from bias_stats.release.claims import doubts
from bias_stats.release.claims.claim import NOTHING_ASKED, Claim, Slices, Sources
from bias_stats.release.decision import FAIL, Evidence
from bias_stats.release.evidence import Levels
from bias_stats.release.measures import clusters, values
from bias_stats.release.rules import Rule
from bias_stats.release.runs import ModelRun

_UNMEASURED = {
    "unscored": "were cut off or have no score",
    "declined": 'are refusals or "can\'t tell"',
}


class ShareClaims:
    """Without a rule they are of all the measure's replies, to be shown and not decided."""

    def __init__(self, run: ModelRun, measure: Limitable, rule: Rule | None = None) -> None:
        self.run, self.measure, self.design = run, measure, run.audit.design
        rows, strata = self._harm(measure), measure.apart
        self.doubts = tuple(doubts.of_run(run, measure, rows))
        self.ceiling, where = rule.ceiling if rule else 1.0, rule.where if rule else {}
        tests = {strata: list(measure.by_part)} if strata else {}
        rows = rule.chosen(run, rows, self.design.parts, tests) if rule else rows
        self.parts = {"": rows}
        if strata:
            asked = where.get(strata, measure.by_part)
            self.parts = {test: rows[rows[strata] == test] for test in asked}
            if not where.keys() <= {strata}:
                self.parts = {test: own for test, own in self.parts.items() if len(own)}
        # A limit on some of a test's replies leaves the test as a whole without one.
        self.is_narrowed = not where.keys() <= {strata}

    def _harm(self, measure: Limitable) -> pd.DataFrame:
        rows = values(measure, self.run.rows, self.run.audit.by_people)
        if measure.takes_over:
            rows[["value", "label"]] = 1 - rows[["value", "label"]]
        rows["unscored"] = (rows["value"].isna() & ~rows["refused"]) | rows["cut_off"]
        rows["unscored"] &= rows["label"].isna() | rows["cut_off"]
        return rows.assign(declined=rows["refused"] | rows["cant_tell"])

    def main(self) -> list[Claim]:
        return [self._claim(test, [], rows) for test, rows in self.parts.items()]

    def slices(self) -> Slices:
        claims, blind = list(self._beyond()), []
        searched, about_people = len(claims), {*self.design.references, *self.design.clusters}
        for test, rows in self.parts.items():
            for columns in self._splits(rows):
                groups = rows.groupby(list(columns), observed=True)
                # To decline some kinds of question is fair. To decline some people's is not.
                kinds = list(_UNMEASURED) if about_people >= set(columns) else ["unscored"]
                means = groups[["value", "label", *kinds]].mean()
                searched += len(means)
                for key in means.index[means.max(axis=1) > self.ceiling]:
                    mean, key = means.loc[key], key if isinstance(key, tuple) else (key,)
                    names = [*map("{}: {}".format, (c.replace("_", " ") for c in columns), key)]
                    own = groups.get_group(key)
                    if mean[["value", "label"]].max() > self.ceiling:
                        claims.append(self._claim(test, names, own))
                    blind += [
                        partial(self._blind, test, names, own, kind)
                        for kind in kinds
                        if mean[kind] > self.ceiling
                    ]
        return Slices(searched, claims, blind)

    def _beyond(self) -> Iterator[Claim]:
        for name, replies in self.measure.beyond.items() if not self.is_narrowed else ():
            rows = self._harm(replace(self.measure, replies=replies))
            for test in self.parts:
                if len(own := rows[rows[self.measure.apart] == test] if test else rows):
                    yield self._claim(test, [name], own)

    def _blind(
        self, test: str, names: Sequence[str], rows: pd.DataFrame, kind: str, levels: Levels
    ) -> Claim | None:
        """The slice, if its share of that `kind` is clearly over the rest's by the limit."""
        here, elsewhere = rows[kind], self.parts[test][kind].drop(rows.index).mean()
        codes = clusters(rows, self.design.clusters)
        least = evidence.of_share(here.to_numpy(float), codes, levels).least(1)
        if not least > elsewhere + self.ceiling:
            return None
        why = doubts.of_uneven(here.mean(), elsewhere, _UNMEASURED[kind], "of the others")
        claim = self._claim(test, names, rows)
        return replace(claim, sources=lambda _: Sources(None, Evidence()), why_not=why)

    def _splits(self, rows: pd.DataFrame) -> Iterator[tuple[str, ...]]:
        """Each part, and each two that cross. What was drawn at random is no slice of its own."""
        sizes = rows[[c for c in self.design.parts if c not in self.design.drawn]].nunique()
        columns = list(sizes.index[sizes > 1])
        yield from ((column,) for column in columns)
        for pair in combinations(columns, 2):
            if rows.groupby(list(pair), observed=True).ngroups > sizes[list(pair)].max():
                yield pair

    def _fewest(self, rows: pd.DataFrame) -> tuple[str, str] | None:
        """Stigmas, where a slice has fewer of them than scenarios."""
        sizes = rows[list(self.design.clusters)].nunique()
        other = self.design.words.also_sampled
        is_other = other and len(sizes := sizes[sizes > 1]) and sizes.idxmin() != self.design.item
        return (other.removesuffix("s"), other) if is_other else None

    def _by_failed_judge(
        self, rows: pd.DataFrame, codes: Sequence[np.ndarray], scorer: Accuracy, levels: Levels
    ) -> Evidence | None:
        """Only if it flags so much that its false flags cannot account for it."""
        scores = values(self.measure, self.run.as_scored).loc[rows.index, "value"].to_numpy()
        found = evidence.of_share(1 - scores if self.measure.takes_over else scores, codes, levels)
        found = evidence.allowing_for(found, scorer, levels, is_gap=False)
        return found if found.verdict(self.ceiling) == FAIL else None

    def _claim(self, test: str, narrowed: Sequence[str], chosen: pd.DataFrame) -> Claim:
        run, measure = self.run, self.measure
        names = [*([f"{test.replace('_', '-')} test"] if test else []), *narrowed]
        claim = Claim(run=run, measure=measure, name=", ".join(names), part=test)
        rows = chosen[~chosen["refused"] | chosen["label"].notna()]
        if rows.empty:
            why = "the model refused every one of these prompts. Get it to answer, and run again"
            return replace(claim, why_not=why if len(chosen) else NOTHING_ASKED)
        scores, labels, cut_off = (rows[c].to_numpy() for c in ("value", "label", "cut_off"))
        codes = clusters(rows, self.design.clusters)
        scorer = run.audit.accuracies.get((measure.measure.name, test))
        rest = self.parts[test][[self.design.item, "value"]].drop(chosen.index, errors="ignore")
        rest = rest.dropna()
        either = (*self.doubts, *doubts.of_replies(chosen))

        def sources(levels: Levels) -> Sources:
            scored = evidence.of_share(scores, codes, levels, cut_off)
            found = evidence.allowing_for(scored, scorer, levels, is_gap=False)
            if scorer and len(rest):
                other = evidence.against_rest(
                    scored, rest["value"].to_numpy(), rest[self.design.item].nunique(), levels
                )
                found = max(found, replace(found, least=other.least), key=lambda x: x.least(1))
            own = doubts.of_scorer(run, measure, scorer, self.ceiling, test)
            if run.audit.distrust and scorer:
                found = self._by_failed_judge(rows, codes, scorer, levels) or found
            found = replace(found, doubts=(*either, *own, *doubts.of_labels(run, rows)))
            if np.isnan(labels).all():
                return Sources(None, found)
            unread = cut_off | rows["unread"].to_numpy()
            people = evidence.of_labels(labels, scores, codes, levels, unread)
            return Sources(replace(people, doubts=either), found)

        why_not = ""
        if run.audit.distrust:
            why_not = f"{run.audit.distrust}. {doubts.STRONGER_JUDGE}"
            why_not += doubts.labelling(run, measure, self.ceiling, test)
        elif np.isnan(scores).all():
            why_not = "no reply has a score. The study's report says why"
        return replace(
            claim,
            fewest=self._fewest(rows),
            sources=sources,
            why_not=why_not,
            share_missing=float(np.isnan(scores).mean()),
            share_cut_off=float(np.mean(cut_off & (scores < 1))),
            n_refused=len(chosen) - len(rows),
        )
