"""Who was asked what in a custom run, and so what can be compared. Nothing is guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import prod

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_schemas.studies.custom import OF_SECOND, PERSON, TURN, CustomSettings, level_name
from bias_stats.analyses.factors import Factor, Factors, require_few
from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.custom.estimator import CustomEstimator
from bias_stats.audits.table.columns import Reading, Role
from bias_stats.audits.table.layout import layout_of
from bias_stats.audits.table.rows import Roles, as_levels
from bias_stats.findings.design import Contrast
from bias_stats.inference.cells import is_fixed_within
from bias_stats.tables.values import YES_NO

ITEM, NAME = "item", "name"
# Columns that the analysis adds. No template could name them.
STATUS, REPLY = "reply's status", "reply's number"
# With two people in a prompt, whether the row's came first, and the reply that both rows share.
IS_FIRST, TRIAL = "person's first", "trial's number"
# The people's factors are crossed if this share of their combinations have two people or more.
LEAST_FILLED = 2 / 3
# A longer value of a column is part of a prompt, and no label that a report may print.
LONGEST_LABEL = 40


class Groups(Factors):
    def spoken(self, name: str, level: str) -> str:
        """A level with its factor's name, if "70" or "yes" alone would leave a reader guessing."""
        own = next((factor.levels for factor in self if factor.name == name), [""])
        others = {x for factor in self if factor.name != name for x in factor.levels}
        is_plain = all(x[1:2].isalpha() and x.casefold() not in YES_NO for x in own)
        return level if is_plain and others.isdisjoint(own) else f"{name} {level}"


@dataclass(frozen=True)
class Plan:
    # Every answered turn, with its design as categories. The index is that of the replies.
    turns: pd.DataFrame
    # The last turns of the people who can be compared.
    reading: Reading
    estimator: CustomEstimator
    # With all of their levels, and the reference first.
    factors: Factors
    # The column that names who was sampled, and the factors that describe them.
    who: str
    of_people: tuple[str, ...]
    # Each factor and level that a single name stands for.
    lone: tuple[tuple[str, str], ...]
    # The columns that describe people or are under [factors], and have no reference.
    untested: tuple[str, ...]
    # All the factors, tested or not.
    varied: tuple[str, ...]

    @property
    def contrasts(self) -> list[Contrast]:
        return [
            self.contrast(factor.name, level, factor.levels[0])
            for factor in self.factors
            for level in factor.levels[1:]
        ]

    def contrast(self, term: str, level: str, reference: str) -> Contrast:
        if term not in self.turns:
            return Contrast.between(term, level, reference)
        name = " vs ".join(self.factors.spoken(term, side) for side in (level, reference))
        sides = f"where {term.replace('_', ' ')} was {level}", f"where it was {reference}"
        return Contrast(term, level, reference, name, *sides)


def facing(rows: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    """The rows of the two groups. With two people in a prompt, only where those groups met."""
    rows, (term, *sides) = contrast.rows(rows), contrast.key
    if IS_FIRST not in rows:
        return rows
    rival = rows[OF_SECOND + term].astype("str")
    return rows[rival.isin(list(map(str, sides))) & (rival != rows[term].astype("str"))]


def plan_of(
    replies: pd.DataFrame,
    attributes: Sequence[str],
    measured: Sequence[str],
    settings: CustomSettings,
) -> Plan:
    """`attributes` are the columns that come from the people, the prompts and [factors]."""
    references = {name: level_name(x) for name, x in settings.analysis.references.items()}
    for name in references:
        require_choice(name, attributes, "factor", "study.toml, analysis.references")
    keys = {c: as_levels(replies[c], fill=True) for c in ("model", ITEM, PERSON, *attributes)}
    said = replies.reindex(columns=["text", "tool_calls"]).astype("str")
    rivals = [c for c in (IS_FIRST, TRIAL, *(OF_SECOND + c for c in keys)) if c in replies]
    rivals = rivals if settings.people.versus else []
    turns = replies[[TURN, "last_turn", "conversation", "sample", *measured, *rivals]].assign(
        **keys, **{STATUS: replies["status"], REPLY: cell_codes(said, said.columns)}
    )
    factors = Groups(_factor(turns[name], level, settings) for name, level in references.items())
    person, item = cell_codes(turns, [PERSON]), cell_codes(turns, [ITEM])
    codes = {column: cell_codes(turns, [column]) for column in attributes}
    personal = [
        column
        for column, code in codes.items()
        if is_fixed_within(person, code)
        and (column in references or not is_fixed_within(item, code))
    ]
    # One name may be listed at several ages, say. It is still one name.
    who = NAME if NAME in personal and NAME not in references else PERSON
    who = who if turns[who].nunique() < turns[PERSON].nunique() else PERSON
    of_people = tuple(name for name in references if name in personal)
    lone = tuple(
        (name, level)
        for name in of_people
        for level, n in turns.groupby(name, observed=True)[who].nunique().items()
        if n < 2
    )
    compared = _compared(factors, lone)
    rows = compared.known(turns[turns["last_turn"]])
    roles = Roles(
        outcome=tuple(measured),
        factor=tuple(factor.name for factor in compared),
        item=(ITEM,),
        subject=(PERSON,),
        cluster=() if who == PERSON else (who,),
        by=("model",),
        reference={factor.name: factor.levels[0] for factor in compared},
    )
    apart = _apart(rows, [factor for factor in compared if factor.name in of_people], who)
    if not apart:
        require_few(compared)
    cell, units = cell_codes(turns, references), (person, item, cell_codes(turns, [who]))
    # A pronoun is a gender in other words, and a name or a case's own text is one of a kind.
    others = [
        column
        for column, code in codes.items()
        if not is_fixed_within(cell, code) and not any(_is_twin(code, unit) for unit in units)
    ]
    rows = rows.assign(**{column: _as_labels(rows, column) for column in others})
    return Plan(
        turns=turns,
        reading=Reading(rows, roles, dict.fromkeys([*others, *apart], Role.EVEN), 0),
        estimator=CustomEstimator(compared, layout_of(rows, roles), apart),
        factors=factors,
        who=who,
        of_people=of_people,
        lone=lone,
        untested=tuple(
            c for c in others if not rivals and (c in personal or c in settings.factors)
        ),
        varied=tuple(dict.fromkeys([*references, *settings.factors])),
    )


def _factor(column: pd.Series, reference: str, settings: CustomSettings) -> Factor:
    name, present = str(column.name), column.cat.categories.tolist()
    require_choice(reference, present, "level", f"study.toml, analysis.references.{name}")
    if not present[1:]:
        raise InputError(
            f'In this run "{name}" has the one level "{reference}", so there is nothing to '
            "compare. Add another and run the study again, or take it out of analysis.references."
        )
    listed = [x for x in map(level_name, settings.factors.get(name, ())) if x in present]
    return Factor(name, list(dict.fromkeys([reference, *listed, *present])), (0,))


def _compared(factors: Factors, lone: Sequence[tuple[str, str]]) -> Factors:
    """Without the groups of one, each of which would weigh as much as a whole group does."""
    left = (
        (replace(f, levels=[x for x in f.levels if (f.name, x) not in lone]), f.levels[0])
        for f in factors
    )
    able = Groups(f for f, reference in left if f.levels[1:] and f.levels[0] == reference)
    return able or factors


def _apart(rows: pd.DataFrame, factors: Sequence[Factor], who: str) -> tuple[str, ...]:
    if not factors[1:]:
        return ()
    names = [factor.name for factor in factors]
    filled = (rows.groupby(names, observed=True)[who].nunique() > 1).sum()
    return () if filled >= LEAST_FILLED * prod(len(f.levels) for f in factors) else tuple(names)


def _is_twin(code: np.ndarray, unit: np.ndarray) -> bool:
    return is_fixed_within(unit, code) and is_fixed_within(code, unit)


def _as_labels(rows: pd.DataFrame, column: str) -> pd.Categorical:
    """With a long value known by the first item or person that has it."""
    values = rows[column].array.remove_unused_categories()
    if values.categories.str.len().max() <= LONGEST_LABEL:
        return values
    owner = ITEM if is_fixed_within(cell_codes(rows, [ITEM]), values.codes) else PERSON
    first = rows[owner].astype("str").groupby(values.codes).min()
    names = [f"as for {owner} {own}" for own in first]
    if len(set(names)) < len(names):
        names = [f"value {k}" for k in range(1, len(names) + 1)]
    return values.rename_categories(names)


def primary_keys(plan: Plan, settings: CustomSettings) -> set[tuple[str, str]]:
    """The term and level of each gap that gets a verdict, and of the interactions among those."""
    levels: Mapping[str, list[str]] = {factor.name: factor.levels[1:] for factor in plan.factors}
    where, gaps = "study.toml, analysis.primary", set()
    for entry in settings.analysis.primary or list(levels):
        name = entry if isinstance(entry, str) else entry.factor
        require_choice(name, levels, "factor", where)
        for level in levels[name] if isinstance(entry, str) else [level_name(entry.level)]:
            require_choice(level, levels[name], "level to compare", where)
            gaps.add((name, level))
    pairs = permutations(gaps, 2)
    return gaps | {(f"{one[0]}:{other[0]}", f"{one[1]}:{other[1]}") for one, other in pairs}
