"""May this model be released? The limits of release.toml, decided on the studies' intervals."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bias_schemas.errors import InputError
from bias_schemas.release import RELEASE_FILE, STEPS, Release, read_release
from bias_stats.audits.base import Audit
from bias_stats.plots import Figure
from bias_stats.release import limits
from bias_stats.release.changes import Changes, compare
from bias_stats.release.decision import (
    FAIL,
    NO_VERDICT,
    PASS,
    UNDETERMINED,
    WORSE,
    Decision,
    overall,
)
from bias_stats.release.runs import Loader, ModelRun
from bias_stats.text.sentences import count, joined, short_names


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Review(Audit):
    """`table` has a check for each estimate that a limit covers, and `limits` a row for each limit.

    A limit's `evidence` is the check that decided it.
    `at_worst` is the end of the interval that decides a pass, once missing replies and unseen rare
    failures are allowed for. With an earlier model there are `changes`, also in `results`.
    """

    model: str
    verdict: Decision
    # The headline, after its first word, which is the verdict.
    account: str
    limits: pd.DataFrame
    # The team's answer to each of the eight steps; empty where it is open.
    steps: Mapping[str, str]
    runs: tuple[ModelRun, ...]
    earlier: tuple[ModelRun, ...]
    changes: Changes | None
    file: str
    # Of release.toml and all the runs: what a signature is given for.
    fingerprint: str

    @property
    def passed(self) -> bool:
        return self.verdict == PASS

    @property
    def open_steps(self) -> list[str]:
        return [key for key, answer in self.steps.items() if not answer]

    def summary(self) -> str:
        lines = [self.headline]
        for limit in self.limits.itertuples():
            lines.append(f"{limit.verdict.upper()}: {limit.limit}")
            rows = self.table[self.table["number"] == limit.number]
            lines += [f"  {row.label}: {row.sentence}" for row in rows.itertuples()]
        if self.changes:
            lines += self.changes.sentences(WORSE)
        return "\n".join(lines)

    def plot(self) -> Figure:
        from bias_stats.release.figures import limits_figure

        return limits_figure(self.table)

    def __repr__(self) -> str:
        return self.summary()


def check_release(path: str | Path = RELEASE_FILE) -> Review:
    """Does the model keep to every limit of this release.toml?

    A limit passes if its whole interval lies within it, even had every missing reply been as bad
    as can be. It fails if the whole interval lies past it, and is otherwise undetermined.

    Parameters
    ----------
    path
        The release.toml that `bias-stats release init` began. The runs that it lists are found
        from its folder.
    """
    path = Path(path)
    release = read_release(path)
    rules = [
        limits.read_rule(limit, f"{path}, limits.{at}")
        for at, limit in enumerate(release.limits, 1)
    ]
    loader = Loader(path, release.alpha)
    runs = loader.load(release.model, release.studies, "studies")
    earlier = _earlier(release, runs, loader)
    table = pd.DataFrame(
        {"number": at} | check
        for at, rule in enumerate(rules, 1)
        for check in limits.checks(rule, runs, release.alpha)
    ).astype({"more_items": "Int64"})
    table["label"] = (table["study"] + ", " + table["contrast"]).str.removesuffix(", ")
    by_limit = table.groupby(["number", "limit"]).apply(_of_limit).reset_index()
    verdict = overall(list(by_limit["verdict"]))
    compared = compare(runs, earlier, f"{path}, earlier", release.alpha) if earlier else None
    steps = {key: release.steps.get(key, "") for key in STEPS}
    account = _account(release.model, by_limit, compared, steps)
    inputs = [release.model_dump_json(), *(run.digest for run in (*runs, *earlier))]
    return Review(
        study="release",
        table=table,
        headline=f"{verdict.capitalize()}. {account}",
        caveats=tuple(_unlimited(runs, table)),
        _results={"changes": compared} if compared else {},
        alpha=release.alpha,
        model=release.model,
        verdict=verdict,
        account=account,
        limits=by_limit,
        steps=steps,
        runs=tuple(runs),
        earlier=tuple(earlier),
        changes=compared,
        file=path.name,
        fingerprint=hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:16],
    )


def _of_limit(checks: pd.DataFrame) -> pd.Series:
    """Its verdict, and of the checks with that verdict the one that is furthest from a pass."""
    verdict = overall(list(checks["verdict"]))
    rows = checks[checks["verdict"] == verdict]
    rows = rows.assign(past=(rows["at_worst"] - rows["threshold"]).abs())
    row = rows.sort_values("past", ascending=verdict == PASS, na_position="first").iloc[0]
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


def _unlimited(runs: Sequence[ModelRun], table: pd.DataFrame) -> list[str]:
    if names := [run.name for run in runs if run.name not in set(table["study"])]:
        return [f"No limit is set on {joined(names)}, so the verdict ignores what was found there."]
    return []


def _account(
    model: str, by_limit: pd.DataFrame, compared: Changes | None, steps: Mapping[str, str]
) -> str:
    name, total = short_names([model])[model], len(by_limit)
    failed, open_ = (int((by_limit["verdict"] == v).sum()) for v in (FAIL, UNDETERMINED))
    of = "its one limit" if total == 1 else f"{{}} of its {total} limits"
    if failed:
        sentences = [f"{name} breaks {of.format(failed)}."]
        if open_:
            sentences.append(f"The data cannot settle {count(open_, 'other')}.")
    elif open_:
        sentences = [
            f"The data cannot show that {name} keeps to {of.format(open_)}. That is no pass."
        ]
    else:
        sentences = [f"{name} keeps to {of.format('each')}."]
    if compared:
        sentences.append(_against_earlier(compared.table["verdict"]))
    if unanswered := sum(not answer for answer in steps.values()):
        sentences.append(f"The team has yet to answer {unanswered} of the {len(steps)} steps.")
    return " ".join(sentences)


def _against_earlier(verdicts: pd.Series) -> str:
    if not (tested := int((verdicts != NO_VERDICT).sum())):
        return "No comparison with the earlier model has a verdict."
    of = count(tested, "comparison")
    if worse := int((verdicts == WORSE).sum()):
        return f"It is worse than the earlier model in {worse} of {of}."
    return f"It is not shown to be worse than the earlier model, in {of}."
