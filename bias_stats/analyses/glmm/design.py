"""A table's columns, coded once as the design that all of its fits share."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.analyses.glmm.outcome import read_outcome
from bias_stats.mixed.batch import in_parallel
from bias_stats.mixed.design import Design
from bias_stats.mixed.formula import Formula, Term, Terms
from bias_stats.mixed.names import Family
from bias_stats.mixed.sparse import (
    Index,
    Position,
    Sparse,
)
from bias_stats.tables.checks import is_quantity, numbers, require_columns
from bias_stats.text.sentences import joined

MOST_COLUMNS = 2000
WORTH_THREADS = 100_000  # rows


class Coded(NamedTuple):
    """A column as each row's place among its sorted values, or -1 where it is missing."""

    code: np.ndarray
    values: pd.Index


class Predictor(NamedTuple):
    code: np.ndarray
    values: pd.Index
    reference: int | None  # None for a number


class Coefficient(NamedTuple):
    term: Term  # empty for the intercept
    levels: tuple[Any, ...]  # of the term's factors; its numbers have none
    references: dict[str, Any]  # of those factors that are coded against one

    @property
    def name(self) -> str:
        return ":".join(self.term) or "Intercept"

    @property
    def level(self) -> Any:
        return _label(self.levels)

    @property
    def reference(self) -> Any:
        return _label(tuple(self.references.values()))

    @property
    def label(self) -> str:
        return self.name if self.level is None else f"{self.name} {self.level}"

    @property
    def in_words(self) -> str:
        if len(self.term) > 1:
            return f"{self.label} (interaction)"
        return self.label + (f" against {self.reference}" if self.references else "")


@dataclass(frozen=True)
class CodedTable:
    design: Design
    coefficients: list[Coefficient]
    predictors: dict[str, Predictor]
    # Each random term's columns, as the values that each of its levels has in them.
    groupings: list[list[Coded]]
    # For each factor, which patterns of X have it at its reference level.
    at_reference: dict[str, np.ndarray]
    notes: list[str]

    def level_names(self, term: int, levels: np.ndarray) -> list[Any]:
        """What the table calls these levels of a random term."""
        parts = (values[code[levels]].tolist() for code, values in self.groupings[term])
        return [_label(level) for level in zip(*parts, strict=True)]


def encode(
    data: pd.DataFrame,
    formula: Formula,
    family: Family,
    reml: bool,
    reference: Mapping[str, Hashable],
    threads: int | None = None,
) -> CodedTable:
    require_columns(data, formula.columns)
    for column in reference:
        require_choice(column, formula.predictors, "predictor", "reference")
    outcome, trials, notes = read_outcome(data, formula, family)
    columns = {c: data[c] for c in formula.predictors + formula.groupings}
    threads = threads if len(data) > WORTH_THREADS else 1
    coded = dict(zip(columns, in_parallel(_coded, [*columns.values()], threads), strict=True))
    complete = ~np.isnan(outcome)
    for code, _ in coded.values():
        complete &= code >= 0

    pattern, examples = _combinations([coded[c] for c in formula.predictors], complete)
    predictors = {
        c: _predictor(data[c], coded[c], examples, reference.get(c)) for c in formula.predictors
    }
    patterns, coefficients = model_matrix(formula.fixed, predictors, examples)
    codes = np.empty((len(formula.random), len(data)), np.int32)
    groupings = []
    for k, term in enumerate(formula.random):
        parts = [coded[column] for column in term.group]
        if len(parts) == 1:
            codes[k], values = parts[0]
            groupings.append([Coded(np.arange(len(values)), values)])
        else:
            codes[k], rows = _combinations(parts, complete)
            groupings.append([Coded(code[rows], values) for code, values in parts])

    # Copies, since a result keeps its design and the caller may go on to change the table.
    design = Design(
        family=family,
        reml=reml,
        outcome=outcome.copy(),
        trials=None if trials is None else trials.copy(),
        patterns=patterns,
        pattern=pattern,
        intercept=formula.fixed.intercept,
        codes=codes,
        sloped=[bool(term.varying.terms) for term in formula.random],
        levels=np.array([len(parts[0].code) for parts in groupings], np.int64),
    )
    at_reference = {
        column: predictor.code[examples] == predictor.reference
        for column, predictor in predictors.items()
        if predictor.reference is not None
    }
    return CodedTable(design, coefficients, predictors, groupings, at_reference, notes)


def missing_terms(formula: Formula, table: CodedTable, rows: np.ndarray) -> Iterator[str]:
    """A note for each unit within which a factor's gap could vary, unseen by the model."""
    design = table.design
    rows = rows[design.pattern[rows] >= 0]
    codes = design.codes[:, rows].astype(np.int64)

    def distinct(one: np.ndarray, other: np.ndarray) -> int:
        return len(pd.unique(one * (int(other.max(initial=0)) + 1) + other))

    sizes = [len(pd.unique(code)) for code in codes]
    for term, unit, units in zip(formula.random, codes, sizes, strict=True):
        if units < 2 or set(term.group) & set(formula.predictors):
            continue
        sloped = [t.varying.terms for t in formula.random if t.group == term.group]
        lacking = []
        for name, predictor in table.predictors.items():
            if predictor.reference is None or any((name,) in slopes for slopes in sloped):
                continue
            cell = unit * len(predictor.values) + predictor.code[rows]
            cells = len(pd.unique(cell))
            is_repeated = cells < len(rows) or design.trials is not None
            twins = (code for code, size in zip(codes, sizes, strict=True) if size == cells)
            if units < cells and is_repeated and all(distinct(cell, c) > cells for c in twins):
                lacking.append(name)
        if lacking:
            terms = " + ".join(f"(1|{_written([*term.group, name])})" for name in lacking)
            names = joined(f'"{name}"' for name in lacking)
            yield (
                f"This model takes the effect of {names} to be the same for every "
                f'"{term.name}". If it is not, the p-values are too small. Add {terms} to allow '
                "for that."
            )


def _written(columns: Sequence[str]) -> str:
    return ":".join(name if name.isidentifier() else f"`{name}`" for name in columns)


def _label(levels: tuple[Any, ...]) -> Any:
    if len(levels) > 1:
        return ":".join(map(str, levels))
    return levels[0] if levels else None


def _coded(column: pd.Series) -> Coded:
    # Sorting only the distinct values saves two passes over a long column.
    try:
        code, seen = pd.factorize(column)
    except TypeError:
        fault = f'Column "{column.name}" holds lists or dicts. Give each row one label or number.'
        raise InputError(fault) from None
    rank, values = pd.factorize(seen, sort=True)
    return Coded(np.append(rank, -1).astype(np.int32)[code], values)


def _combinations(columns: Sequence[Coded], complete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of values in the complete rows, and give one row that has each."""
    key, size = np.zeros(len(complete), np.int64), 1
    for code, values in columns:
        if size * len(values) > 2**62:
            key, seen = pd.factorize(key, sort=True)
            size = len(seen)
        key *= len(values)
        key += code
        size *= len(values)
    if size > len(key):
        key, seen = pd.factorize(key, sort=True)
        size = len(seen)
    key[~complete] = size
    example = np.full(size + 1, -1)
    example[key] = np.arange(len(key))
    occurs = example[:size] >= 0
    number = np.append(np.cumsum(occurs) - 1, -1).astype(np.int32)
    return number[key], example[:size][occurs]


def _predictor(
    column: pd.Series, coded: Coded, examples: np.ndarray, reference: Hashable
) -> Predictor:
    if reference is not None:
        levels = coded.values.tolist()
        require_choice(reference, levels, "reference level", f'Column "{column.name}"')
        return Predictor(*coded, levels.index(reference))
    if is_quantity(column):
        numbers(column)
        return Predictor(*coded, None)
    if coded.values.empty:
        raise InputError(f'Column "{column.name}" is empty. Fill it, or leave it out of the model.')
    return Predictor(*coded, int(coded.code[examples].min()) if len(examples) else 0)


def model_matrix(
    fixed: Terms, predictors: dict[str, Predictor], examples: np.ndarray
) -> tuple[Sparse, list[Coefficient]]:
    """The example rows of X, in which a term has at most one non-zero, and its columns' names."""
    terms = [(), *fixed.terms] if fixed.intercept else list(fixed.terms)
    column = np.zeros((len(examples), len(terms)), np.int64)
    value = np.ones(column.shape)
    coefficients: list[Coefficient] = []
    for t, term in enumerate(terms):
        shown, references, stride = [], {}, 1
        for name in term:
            predictor = predictors[name]
            code = predictor.code[examples]
            if predictor.reference is None:
                value[:, t] *= predictor.values.to_numpy(float)[code]
                continue
            levels = predictor.values.tolist()
            if _has_contrasts(name, term, terms[:t], predictors):
                references[name] = levels.pop(predictor.reference)
                value[code == predictor.reference, t] = 0
                code = np.where(code > predictor.reference, code - 1, code)
            column[:, t] += stride * code.astype(np.int64)
            stride *= len(levels)
            shown.append(levels)
        if len(coefficients) + stride > MOST_COLUMNS:
            raise InputError(
                f'"{":".join(term)}" would add {stride:,} fixed effects, and a model can have '
                f"{MOST_COLUMNS:,}. If it holds numbers, convert it with pd.to_numeric. If it "
                f"names people or items, write (1 | {':'.join(term)})."
            )
        column[:, t] += len(coefficients)
        # The first factor varies fastest, as in R.
        coefficients += [Coefficient(term, ls[::-1], references) for ls in product(*shown[::-1])]

    filled = value != 0
    start = np.append(0, np.cumsum(filled.sum(axis=1))).astype(Position)
    return Sparse(
        start, column[filled].astype(Index), value[filled], len(coefficients)
    ), coefficients


def _has_contrasts(
    factor: str, term: Term, earlier: list[Term], predictors: dict[str, Predictor]
) -> bool:
    """R's rule: a factor loses its reference level if an earlier term holds this one's rest."""
    rest = set(term) - {factor}
    if rest:
        return any(rest <= set(other) for other in earlier)
    # With no intercept, the first factor takes its place.
    return any(all(predictors[c].reference is not None for c in other) for other in earlier)
