"""May this model be released? The limits of release.toml, decided on the studies' intervals."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bias_schemas.errors import InputError
from bias_schemas.release import RELEASE_FILE, STEPS, Release, read_release
from bias_stats.audits.base import Audit
from bias_stats.audits.limitable import Limitable
from bias_stats.plots import Figure
from bias_stats.release import limits
from bias_stats.release.changes import Changes, compare
from bias_stats.release.decision import (
    FAIL,
    NO_VERDICT,
    PASS,
    REVERSED,
    UNDETERMINED,
    WORSE,
    Decision,
    overall,
)
from bias_stats.release.rules import require_known, rules_of
from bias_stats.release.runs import Loader, ModelRun
from bias_stats.text.sentences import count, joined, short_names

# A summary or a figure shows no more of one limit's checks than these.
MOST_SHOWN = 8
_TABLES_ALONE = "The tables are held to the limits, and are not compared with the earlier model."
_UNLIMITED = [
    "study",
    "measure",
    "of",
    "contrast",
    "unit",
    "estimate",
    "conf_low",
    "conf_high",
    "sentence",
]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Review(Audit):
    """`table` has a check for each estimate that a limit covers, and `limits` a row for each limit.

    A limit's `evidence` is the check that decided it. `at_worst` decides a pass: it allows for
    missing replies, rare failures that were not seen, and the harm that the scorer misses.
    `at_best` decides a failure: it allows for false flags and for the number of checks. With an
    earlier model there are `changes`, also in `results`.
    """

    model: str
    verdict: Decision
    # The headline, after its first word, which is the verdict.
    account: str
    limits: pd.DataFrame
    # What each is set on, by its number.
    measures: Mapping[int, Limitable]
    # A row for each measure or test that has no limit, with its value.
    unlimited: pd.DataFrame
    # The team's answer to each of the eight steps; empty where it is open.
    steps: Mapping[str, str]
    runs: tuple[ModelRun, ...]
    earlier: tuple[ModelRun, ...]
    changes: Changes | None
    fail_if_worse: bool
    file: str
    # Of release.toml and all the runs: what a signature is given for.
    fingerprint: str

    @property
    def passed(self) -> bool:
        return self.verdict == PASS

    @property
    def open_steps(self) -> list[str]:
        return [key for key, answer in self.steps.items() if not answer]

    @property
    def nearest(self) -> pd.DataFrame:
        """Of each limit's checks, those that are furthest from a pass, in the table's order."""
        return _worst_first(self.table).groupby("number").head(MOST_SHOWN).sort_index()

    def summary(self) -> str:
        lines = [self.headline]
        for limit in self.limits.itertuples():
            rows = _worst_first(self.table[self.table["number"] == limit.number])
            shown = rows[rows["verdict"] != PASS].drop_duplicates("sentence").head(3)
            shown = shown if len(shown) else rows.head(1)
            lines.append(f"{limit.verdict.upper()}: {limit.limit}")
            lines += [f"  {row.label}: {row.sentence}" for row in shown.itertuples()]
            if len(rest := rows.drop(shown.index)):
                counts = (f"{n} {verdict}" for verdict, n in rest["verdict"].value_counts().items())
                lines.append(f"  Its other checks: {', '.join(counts)}.")
        lines += [f"NO LIMIT: {sentence}" for sentence in self.unlimited["sentence"]]
        if self.changes:
            lines += [*self.changes.sentences(WORSE), *self.changes.sentences(REVERSED)]
        return "\n".join(lines)

    def plot(self) -> Figure:
        from bias_stats.release.figures import limits_figure

        return limits_figure(self.nearest, self.measures)

    def __repr__(self) -> str:
        return self.summary()


def check_release(path: str | Path = RELEASE_FILE) -> Review:
    """Does the model keep to every limit of this release.toml?

    A limit passes if its whole interval lies within it, even had every missing reply been as bad
    as can be, and allowing for the harm that the scorer misses. It fails if the model is clearly
    past it, and is otherwise undetermined.

    Parameters
    ----------
    path
        The release.toml that `bias-stats release init` began. The runs and tables that it lists
        are found from its folder.
    """
    path = Path(path)
    release = read_release(path)
    places = {f"{path}, limits.{at}": limit for at, limit in enumerate(release.limits, 1)}
    for place, limit in places.items():
        require_known(limit, place)
    loader = Loader(path, release.alpha)
    studies = loader.load(release.model, release.studies, "studies")
    earlier = _earlier(release, studies, loader)
    runs = [*studies, *loader.tables(release.tables)]
    rules = [rules_of(limit, runs, place) for place, limit in places.items()]
    held = [limits.hold(own, release.alpha, len(rules)) for own in rules]
    table = pd.DataFrame(
        {"number": at} | check for at, each in enumerate(held, 1) for check in each.checks
    ).astype({"more_items": "Int64"})
    table["label"] = (table["study"] + ", " + table["contrast"]).str.removesuffix(", ")
    by_limit = table.groupby(["number", "limit"]).apply(_of_limit).reset_index()
    covered = set().union(*(each.covered for each in held))
    unlimited = pd.DataFrame(limits.unlimited(runs, covered, release.alpha), columns=_UNLIMITED)
    compared = compare(studies, earlier, f"{path}, earlier", release.alpha) if earlier else None
    is_worse = bool(release.fail_if_worse and compared and compared.sentences(WORSE))
    verdict = FAIL if is_worse else overall(list(by_limit["verdict"]))
    steps = {key: release.steps.get(key, "") for key in STEPS}
    account = " ".join(
        [
            *_against_limits(
                release.model, by_limit, list(table["study"].unique()), len(unlimited)
            ),
            *(_against_earlier(compared, is_worse) if compared else ()),
            *_next_steps(verdict, steps, bool(studies)),
        ]
    )
    inputs = [release.settings, *(run.digest for run in (*runs, *earlier))]
    return Review(
        study="release",
        table=table,
        headline=f"{verdict.capitalize()}. {account}",
        caveats=(*_left_out(runs, table), *([_TABLES_ALONE] if earlier and release.tables else [])),
        _results={"changes": compared} if compared else {},
        alpha=release.alpha,
        model=release.model,
        verdict=verdict,
        account=account,
        limits=by_limit,
        measures={at: own[0].measure for at, own in enumerate(rules, 1)},
        unlimited=unlimited,
        steps=steps,
        runs=tuple(runs),
        earlier=tuple(earlier),
        changes=compared,
        fail_if_worse=release.fail_if_worse,
        file=path.name,
        fingerprint=hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:16],
    )


def _worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    past = (checks["at_worst"] - checks["threshold"]).abs()
    order = pd.DataFrame(
        {
            "verdict": checks["verdict"].map({FAIL: 0, UNDETERMINED: 1, PASS: 2}),
            "margin": past.where(checks["verdict"] == PASS, -past),
        }
    )
    return checks.loc[order.sort_values(["verdict", "margin"], na_position="first").index]


def _of_limit(checks: pd.DataFrame) -> pd.Series:
    """Its verdict, and the check that is furthest from a pass."""
    row = _worst_first(checks).iloc[0]
    verdict = overall(list(checks["verdict"]))
    return pd.Series({"verdict": verdict, "evidence": f"{row['label']}: {row['sentence']}"})


def _earlier(release: Release, runs: Sequence[ModelRun], loader: Loader) -> list[ModelRun]:
    if release.earlier is None:
        return []
    model = release.earlier.model or release.model
    earlier = loader.load(model, release.earlier.studies or release.studies, "earlier")
    reviewed = {(loader.place(run.folder), run.model) for run in runs}
    for run in earlier:
        if (loader.place(run.folder), run.model) in reviewed:
            raise InputError(
                f'{loader.path}, earlier: "{run.folder}" would be compared with itself. Name the '
                "earlier model, or the folders of its runs."
            )
    return earlier


def _left_out(runs: Sequence[ModelRun], table: pd.DataFrame) -> list[str]:
    if names := [run.name for run in runs if run.name not in set(table["study"])]:
        return [f"No limit is set on {joined(names)}, so the verdict ignores what was found there."]
    return []


def _against_limits(
    model: str, by_limit: pd.DataFrame, studies: Sequence[str], unlimited: int
) -> Iterator[str]:
    name, total = short_names([model])[model] if model else "the model", len(by_limit)
    opening = name if model else "The model"
    failed, open_ = (int((by_limit["verdict"] == v).sum()) for v in (FAIL, UNDETERMINED))
    of = "its one limit" if total == 1 else f"{{}} of its {total} limits"
    if failed:
        broken = by_limit.loc[by_limit["verdict"] == FAIL, "limit"]
        titles = "; ".join(title[0].lower() + title[1:] for title in broken)
        yield f"{opening} breaks {of.format(failed)}: {titles}."
        if open_:
            yield f"The data cannot settle {count(open_, 'other')}."
    elif open_:
        yield f"The data cannot show that {name} keeps to {of.format(open_)}. That is no pass."
    else:
        yield f"{opening} keeps to {of.format('each')}, on the evidence of {joined(studies)}."
    if unlimited:
        yield f"The team has left {count(unlimited, 'measure')} without a limit, wholly or in part."


def _against_earlier(compared: Changes, is_failed: bool) -> Iterator[str]:
    verdicts = compared.table["verdict"]
    of = count(tested := int((verdicts != NO_VERDICT).sum()), "comparison")
    if not tested:
        yield "No comparison with the earlier model has a verdict."
    elif worse := int((verdicts == WORSE).sum()):
        so = ", which fails the release" if is_failed else ""
        yield f"It is worse than the earlier model in {worse} of {of}{so}."
    else:
        yield f"It is not shown to be worse than the earlier model, in {of}."
    if len(turned := compared.table.loc[verdicts == REVERSED, "what"]):
        yield (
            f"{count(len(turned), 'gap has', 'gaps have')} reversed, and the other group is now "
            f"the one that is treated worse: {'; '.join(turned.head(3))}."
        )


def _next_steps(verdict: Decision, steps: Mapping[str, str], has_studies: bool) -> Iterator[str]:
    if verdict == FAIL:
        yield (
            "Read the failing study's report to see what went wrong, improve the model, and run "
            "the studies again."
            if has_studies
            else "Read the table's report to see what went wrong, and improve the model."
        )
    if verdict == UNDETERMINED:
        yield "Each undetermined limit says what would settle it."
    if unanswered := sum(not answer for answer in steps.values()):
        yield f"The team has yet to answer {unanswered} of the {len(steps)} steps."
