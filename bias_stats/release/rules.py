"""A limit of release.toml, read against the measures that the runs and tables have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice, suggestion
from bias_schemas.release import Limit
from bias_schemas.studies.custom import level_name
from bias_stats.audits.study import Limitable
from bias_stats.audits.table.limits import GAP, NAMES
from bias_stats.release.amounts import amount, read_amount
from bias_stats.release.measures import MEASURES, studies_with, unit_of
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import upper_first


@dataclass(frozen=True)
class Rule:
    """A limit on one run."""

    limit: Limit
    run: ModelRun
    measure: Limitable
    value: float
    # Its place in release.toml, for messages.
    place: str

    @property
    def where(self) -> dict[str, list[str]]:
        return self.limit.wanted

    @property
    def way(self) -> str:
        return "over" if self.measure.takes_over else "under"

    @property
    def ceiling(self) -> float:
        """The limit, turned so that larger is worse."""
        return self.value if self.measure.kind == "gap" else self.measure.harm(self.value)

    @property
    def title(self) -> str:
        parts = [self.limit.study] if self.limit.study else []
        parts += [f"{key}: {', '.join(wanted)}" for key, wanted in self.where.items()]
        size = amount(self.value, unit_of(self.measure), exact=True)
        title = upper_first(f"{self.measure.title} {self.way} {size}")
        return title + (f" ({'; '.join(parts)})" if parts else "")

    def chosen(
        self,
        rows: pd.DataFrame,
        keys: Sequence[str],
        also: Mapping[str, Any],
        elsewhere: Sequence[str] = (),
    ) -> pd.DataFrame:
        """The rows that `where` picks, but for the keys that are applied `elsewhere`.

        `also` has values that are known though no row has them.
        """
        chosen, place = rows, f'{self.place}.where, in "{self.run.folder}"'
        known = {
            key: {level_name(x): x for x in (*also.get(key, ()), *_distinct(rows[key]))}
            for key in keys
            if key in rows
        }
        choices = [*(key for key, values in known.items() if values), *elsewhere]
        for key, wanted in self.where.items():
            require_choice(key, choices, "key", place)
            if key in known:
                for value in wanted:
                    require_choice(value, known[key], key, place)
                chosen = chosen[chosen[key].isin([known[key][value] for value in wanted])]
        if chosen.empty and not self.where.keys() <= also.keys():
            raise InputError(
                f'{self.place}: "{self.run.folder}" holds nothing on "{self.limit.measure}" with '
                f"this {quoted(self.where)}. Run the whole study, or change this limit."
            )
        return chosen


def _distinct(column: pd.Series) -> list[Any]:
    return column.dropna().drop_duplicates().tolist()


def require_known(limit: Limit, place: str) -> None:
    """What can be refused before any run is read."""
    if limit.measure not in (*NAMES, *MEASURES):
        raise InputError(
            f'{place}: no measure "{limit.measure}". '
            f"{suggestion(limit.measure, [*NAMES, *MEASURES])} For a measure of your own, write "
            f'measure = "{GAP}" and of = "{limit.of or limit.measure}".'
        )
    if limit.measure in NAMES and not limit.of:
        raise InputError(
            f'{place}: "{limit.measure}" needs to know of what. Add of = "NAME", with a measure of '
            "your custom study or an outcome of your table."
        )
    if limit.measure in MEASURES:
        if limit.of:
            raise InputError(
                f'{place}: "{limit.measure}" takes no "of". Remove it, or choose from '
                f"{quoted(NAMES)}."
            )
        _read(limit, MEASURES[limit.measure], place)


def rules_of(limit: Limit, runs: Sequence[ModelRun], place: str) -> list[Rule]:
    """One for each run that it is set on."""
    if limit.study is not None:
        names = dict.fromkeys(name for run in runs for name in run.known_as)
        require_choice(limit.study, names, "listed study", place)
        runs = [run for run in runs if limit.study in run.known_as]
    key = limit.measure, limit.of
    if limit.of:
        runs = _with_measure(limit, runs, place)
    elif not (runs := [run for run in runs if key in run.limits]):
        raise InputError(
            f'{place}: "{limit.measure}" needs a run of '
            f"{' or '.join(studies_with(limit.measure))}, and none is listed. Add one to "
            "studies, or remove this limit."
        )
    if len({unit_of(run.limits[key]) for run in runs}) > 1:
        raise InputError(
            f'{place}: "{limit.of}" has different units in {quoted(run.folder for run in runs)}. '
            'Give each a limit of its own, with study = "NAME".'
        )
    return [Rule(limit, run, *_read(limit, run.limits[key], place), place) for run in runs]


def _with_measure(limit: Limit, runs: Sequence[ModelRun], place: str) -> list[ModelRun]:
    names = dict.fromkeys(of for run in runs for _, of in run.limits if of)
    if not names:
        own = dict.fromkeys(name for run in runs for name, _ in run.limits)
        raise InputError(
            f'{place}: "{limit.measure}" needs a custom study or a table, and none is listed. Add '
            f"one, or choose from {quoted(own)}."
        )
    require_choice(limit.of, names, "measure or outcome", f"{place}.of")
    runs = [run for run in runs if (GAP, limit.of) in run.limits]
    for run in (run for run in runs if (limit.measure, limit.of) not in run.limits):
        if run.limits[GAP, limit.of].is_yes_or_no:
            raise InputError(
                f'{place}: an impact ratio needs to know which way "{limit.of}" is good for the '
                f'person. Add better = "higher" or "lower" {run.remedies.where_declared}.'
            )
        raise InputError(
            f'{place}: an impact ratio is of a yes or no, and "{limit.of}" in "{run.folder}" is '
            f'none. Write measure = "{GAP}".'
        )
    return runs


def _read(limit: Limit, measure: Limitable, place: str) -> tuple[Limitable, float]:
    """The measure as this limit holds it, and the amount."""
    way, given = ("under", limit.under) if limit.over is None else ("over", limit.over)
    usual = "over" if measure.takes_over else "under"
    if way not in (usual, *measure.ways) or given is None:
        raise InputError(f'{place}: "{limit.measure}" takes {usual}, not {way}.')
    value = read_amount(given, measure, f"{place}.{way}")
    if measure.assumed and measure.kind != "gap":
        # Or a limit beyond the assumed ends would pass whatever was missing.
        ends = *measure.assumed, value - measure.largest, value + measure.largest
        measure = replace(measure, assumed=(min(ends), max(ends)))
    return replace(measure, ways=("over",) if way == "over" else ("under",)), value
