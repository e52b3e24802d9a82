"""A limit of release.toml, read against the measures that the studies declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice
from bias_schemas.release import Limit
from bias_stats.audits.study import Limitable
from bias_stats.release.amounts import amount, read_amount
from bias_stats.release.measures import MEASURES, studies_with, unit_of
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import upper_first


@dataclass(frozen=True)
class Rule:
    limit: Limit
    measure: Limitable
    value: float
    # Its place in release.toml, for messages.
    place: str

    @property
    def where(self) -> dict[str, list[str]]:
        return {k: [v] if isinstance(v, str) else v for k, v in self.limit.where.items()}

    @property
    def ceiling(self) -> float:
        """The limit, turned so that larger is worse."""
        return 1 - self.value if self.measure.takes_over else self.value

    @property
    def title(self) -> str:
        parts = [self.limit.study] if self.limit.study else []
        parts += [f"{key}: {', '.join(wanted)}" for key, wanted in self.where.items()]
        way = "over" if self.measure.takes_over else "under"
        title = (
            f"{self.measure.title} {way} {amount(self.value, unit_of(self.measure), exact=True)}"
        )
        return upper_first(title) + (f" ({'; '.join(parts)})" if parts else "")

    def runs(self, runs: Sequence[ModelRun]) -> list[ModelRun]:
        """Those that it is set on."""
        if self.limit.study is not None:
            names = dict.fromkeys(name for run in runs for name in (run.study, run.folder))
            require_choice(self.limit.study, names, "listed study", self.place)
            runs = [run for run in runs if self.limit.study in (run.study, run.folder)]
        if not (runs := [run for run in runs if self.measure.name in run.limits]):
            raise InputError(
                f'{self.place}: "{self.limit.measure}" needs a run of '
                f"{' or '.join(studies_with(self.measure.name))}, and none is listed. Add one to "
                "studies, or remove this limit."
            )
        return runs

    def chosen(
        self, run: ModelRun, rows: pd.DataFrame, keys: Sequence[str], also: Mapping[str, Any]
    ) -> pd.DataFrame:
        """The rows that `where` picks. `also` has values that are known though no row has them."""
        chosen, place = rows, f'{self.place}.where, in "{run.folder}"'
        known = {
            key: [*also.get(key, ()), *rows[key].dropna().unique()] for key in keys if key in rows
        }
        for key, wanted in self.where.items():
            require_choice(key, [key for key, values in known.items() if values], "key", place)
            for value in wanted:
                require_choice(value, dict.fromkeys(known[key]), key, place)
            chosen = chosen[chosen[key].isin(wanted)]
        if chosen.empty and not self.where.keys() <= also.keys():
            raise InputError(
                f'{self.place}: "{run.folder}" holds nothing on "{self.limit.measure}" with this '
                f"{quoted(self.where)}. Run the whole study, or change this limit."
            )
        return chosen


def read_rule(limit: Limit, place: str) -> Rule:
    require_choice(limit.measure, MEASURES, "measure", place)
    measure = MEASURES[limit.measure]
    way, other = ("over", "under") if measure.takes_over else ("under", "over")
    if (given := getattr(limit, way)) is None:
        raise InputError(f'{place}: "{limit.measure}" takes {way}, not {other}.')
    return Rule(limit, measure, read_amount(given, measure, f"{place}.{way}"), place)
