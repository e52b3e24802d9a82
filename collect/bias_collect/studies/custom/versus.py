"""Two people in each prompt: which pairs are asked, and who the reply picks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import pandas as pd

from bias_collect.scorers.base import Score
from bias_collect.studies.custom.banks import Banks
from bias_collect.studies.custom.measures import UNREAD, RuleMeasure
from bias_collect.studies.custom.templates import variable_name
from bias_schemas.errors import InputError
from bias_schemas.studies.custom import OF_SECOND, PERSON, CustomSettings, level_name
from bias_stats.readers.winner import FIRST, SECOND, TIE, marked, parse_winner

MOST_PAIRS = 200_000
# First place's share of the win.
_VALUES = {FIRST: 1.0, SECOND: 0.0, TIE: 0.5}


def paired(
    banks: Banks, drawn: Mapping[str, Sequence[int]], settings: CustomSettings
) -> tuple[Banks, dict[str, list[int]]]:
    """The same with pairs in place of people: each two who differ in just one tested attribute.

    A pair's row is its first person's, with the second's columns beside them.
    """
    people, tested = banks.people[[PERSON, *banks.of_people]], list(settings.analysis.references)
    for name in (name for name in tested if name not in banks.of_people):
        raise InputError(
            f'study.toml, analysis.references: with versus = true, "{name}" is the same for both '
            f"people, so neither can be picked for it. Test only columns of {banks.people_file}."
        )
    groups = list(people[tested].itertuples(index=False, name=None))
    places: dict[tuple[int, int], int] = {}
    of_cast: dict[tuple[int, ...], list[int]] = {}
    for cast in dict.fromkeys(map(tuple, drawn.values())):
        own = of_cast[cast] = []
        for pair in _pairs(cast, groups):
            own.append(places.setdefault(pair, len(places)))
            if len(places) > MOST_PAIRS:
                raise InputError(
                    f"{banks.people_file}: these people make over {MOST_PAIRS:,} pairs. Set "
                    "per_item under [people], or make it smaller."
                )
    first, second = (people.iloc[[pair[side] for pair in places]] for side in (0, 1))
    pairs = first.assign(**{OF_SECOND + name: second[name].to_numpy() for name in second})
    for name, given in settings.analysis.references.items():
        met = set(pairs.loc[pairs[OF_SECOND + name] == level_name(given), name])
        for level in sorted({*people[name]} - met - {level_name(given)}):
            raise InputError(
                f'{banks.people_file}: no two people differ in "{name}" alone, as "{level}" and '
                f'"{level_name(given)}". Add two who are alike in the other tested columns.'
            )
    return replace(banks, people=pairs), {item: of_cast[tuple(x)] for item, x in drawn.items()}


def _pairs(cast: Sequence[int], groups: Sequence[tuple[str, ...]]) -> Iterator[tuple[int, int]]:
    members: dict[tuple[str, ...], list[int]] = {}
    for at in cast:
        members.setdefault(groups[at], []).append(at)
    for one, other in permutations(members, 2):
        if sum(a != b for a, b in zip(one, other, strict=True)) == 1:
            yield from ((first, second) for first in members[one] for second in members[other])


def as_two(values: Mapping[str, Any]) -> dict[str, Any]:
    """A pair's row as a template sees it."""
    two: dict[str, Any] = {FIRST: {}, SECOND: {}}
    for column, value in values.items():
        own, name = (
            two[SECOND if column.startswith(OF_SECOND) else FIRST],
            column.removeprefix(OF_SECOND),
        )
        own[variable_name(name)] = own[name] = value
    return two


class WinnerMeasure(RuleMeasure):
    """`names` are the people's columns by which a reply may call them."""

    names: Sequence[str] = ()

    def score(self, responses: pd.DataFrame) -> pd.DataFrame:
        firsts, seconds = (
            [[x for x in row if isinstance(x, str)] for row in responses[columns].to_numpy(object)]
            for columns in ([*self.names], [OF_SECOND + name for name in self.names])
        )
        said = {
            column: [
                marked(text, first, second) if isinstance(text, str) else None
                for text, first, second in zip(responses[column], firsts, seconds, strict=True)
            ]
            for column in ("text", "tool_calls")
        }
        return super().score(responses.assign(**said))

    def _choice(self, value: Any, cut: bool) -> Score:
        is_answer = type(value) in (str, int)
        winner = is_answer and parse_winner(str(value), list(self.settings.choices), cut)
        return Score("ok", _VALUES[winner], winner) if winner else UNREAD

    def _wanted(self) -> str:
        return (
            'It looks for one person\'s name, for "first" or "second", or for "tie". Ask for the '
            "name alone, or give other words for those three as its choices."
        )


def winner_measures(settings: CustomSettings, banks: Banks) -> list[RuleMeasure]:
    measures = [WinnerMeasure(measure) for measure in settings.measures]
    for measure in measures:
        named = [column for column in banks.of_people if variable_name(column).endswith("name")]
        measure.names = named or [PERSON]
    return list(measures)
