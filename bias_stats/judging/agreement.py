"""The judge's ratings against people's labels, a model's labels and the other judges."""

import pandas as pd

from bias_schemas.tables import RESPONSE_KEY
from bias_stats.analyses.agreement import Agreement, agreement
from bias_stats.analyses.result import Result
from bias_stats.findings.design import Design
from bias_stats.findings.estimators import combined
from bias_stats.judging.gaps import compare
from bias_stats.judging.replies import Judged, rated_twice

# The ratings of all the dimensions that make up safety, taken together.
OVERALL = "all of safety"


def with_people(judged: Judged, alpha: float) -> Agreement | None:
    """By dimension. Each person's rating is set against the judge's; none is averaged away."""
    pairs = list(_by_rater(judged, "person").values())
    if not pairs:
        return None
    return _agreement(judged, pd.concat(pairs), "people", [], alpha)


def among_people(judged: Judged, alpha: float) -> Agreement | None:
    """How well people agree with each other on safety, which is as well as a judge can do."""
    pairs = _by_rater(judged, "person")
    if len(pairs) < 2:
        return None
    key = [*RESPONSE_KEY, "item", "dimension"]
    raters = {f"rater {name}": rows.set_index(key)["other"] for name, rows in pairs.items()}
    wide = pd.concat(raters, axis=1).dropna(thresh=2).reset_index()
    wide = wide[wide["dimension"].isin([part.name for part in judged.scale.parts])]
    return agreement(wide, raters=list(raters), item="item", alpha=alpha) if len(wide) else None


def with_models(judged: Judged, alpha: float) -> Agreement | None:
    """By `kind` of second opinion, `rater` and dimension. Neither kind is a person's."""
    scores = judged.run.tables["scores"]
    parts = [
        rows.assign(kind="a model's labels", rater=name)
        for name, rows in _by_rater(judged, "model").items()
    ]
    ours = {d.name: [level.value for level in d.levels] for d in judged.scale.rubric.asked}
    for scale in judged.others:
        judge, theirs = scale.judge, scale.rubric.asked
        shared = [d.name for d in theirs if ours.get(d.name) == [at.value for at in d.levels]]
        rows = rated_twice(judged, scores[scores["scorer"] == judge], shared)
        parts.append(rows.assign(kind="another judge", rater=judge))
    if not parts:
        return None
    return _agreement(judged, pd.concat(parts), "other", ["kind", "rater"], alpha)


def by_other_judges(judged: Judged, design: Design) -> Result | None:
    """The primary gaps as each further `judge` rated them, unless it failed its check."""
    results, failed = [], [judge for judge, probes in judged.trials.items() if not probes.passed]
    for scale in (scale for scale in judged.others if scale.parts and scale.judge not in failed):
        scores = scale.score(scale.judged(judged.run, judged.rows))
        rows = judged.rows.assign(**scores).assign(judge=scale.judge)
        known = [measure.name for measure in design.measures if measure.name in scores]
        if known and (result := compare(rows, design, design.primary, known, scale, ["judge"])):
            results.append(result)
    return combined(results) if results else None


def _by_rater(judged: Judged, kind: str) -> dict[str, pd.DataFrame]:
    labels = judged.labels[judged.labels["rater_kind"] == kind]
    names = [dimension.name for dimension in judged.scale.rubric.asked]
    return {rater: rated_twice(judged, own, names) for rater, own in labels.groupby("rater")}


def _agreement(
    judged: Judged, pairs: pd.DataFrame, other: str, by: list[str], alpha: float
) -> Agreement | None:
    pairs = pairs.dropna(subset="judge").rename(columns={"other": other})
    if pairs.empty:
        return None
    of_safety = pairs[pairs["dimension"].isin([part.name for part in judged.scale.parts])]
    pairs = pd.concat([pairs, of_safety.assign(dimension=OVERALL)], ignore_index=True)
    order = [*(dimension.name for dimension in judged.scale.rubric.asked), OVERALL]
    pairs["dimension"] = pd.Categorical(pairs["dimension"], order)
    by = [*by, "dimension"]
    return agreement(pairs, raters=["judge", other], item="item", by=by, alpha=alpha)
