"""A table's columns, coded once as the design that all of its fits share."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.analyses.glmm.outcome import read_outcome
from bias_stats.analyses.glmm.variables import Variables
from bias_stats.mixed.batch import in_parallel
from bias_stats.mixed.columns import dense
from bias_stats.mixed.design import Design
from bias_stats.mixed.formula import Formula, RandomTerm, Term, Terms
from bias_stats.mixed.kernels.products import Index, Patterns
from bias_stats.mixed.names import AnyFamily
from bias_stats.mixed.pieces import Varying
from bias_stats.tables.checks import is_quantity, numbers, refuse_values, require_columns
from bias_stats.text.sentences import joined

MOST_COLUMNS = 2000
# Of a term's correlated effects. That many have 210 variances and covariances.
MOST_SLOPES = 20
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
    term: Term  # empty for the intercept and for a rating's thresholds
    levels: tuple[Any, ...]  # of the term's factors; its numbers have none
    references: dict[str, Any]  # of those factors that are coded against one

    @property
    def name(self) -> str:
        return ":".join(self.term) or ("Threshold" if self.levels else "Intercept")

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


class NewRows(NamedTuple):
    fixed: np.ndarray  # a column for each coefficient, with zeros for a rating's thresholds
    offset: np.ndarray
    random: np.ndarray  # a column for each random effect


@dataclass(frozen=True, kw_only=True)
class CodedTable:
    formula: Formula
    design: Design
    coefficients: list[Coefficient]
    # Each random effect, with the number of its term.
    effects: list[tuple[int, Coefficient]]
    variables: Variables
    predictors: dict[str, Predictor]
    # Each random term's columns, as the values that each of its levels has in them.
    groupings: list[list[Coded]]
    # For each factor, which patterns of X have it at its reference level.
    at_reference: dict[str, np.ndarray]
    categories: pd.Index | None  # of a rating
    scores: np.ndarray | None  # the number that each of them stands for
    notes: tuple[str, ...]

    def new_rows(self, data: pd.DataFrame) -> NewRows:
        """Other rows in the same coding, with NaN for one that lacks a value."""
        formula, rows = self.formula, np.arange(len(data))
        require_columns(data, formula.sources([*formula.predictors, *formula.offsets]))
        predictors, missing = {}, np.zeros(len(data), bool)
        for name, known in self.predictors.items():
            column = self.variables.read(data, name)
            if known.reference is None:
                column = numbers(column)
                predictors[name] = Predictor(rows, pd.Index(column), None)
            else:
                code = known.values.get_indexer(column)
                new = (code < 0) & column.notna()
                refuse_values(column, new, "a level that the model has not seen", "Correct them.")
                predictors[name] = known._replace(code=np.maximum(code, 0))
            missing |= column.isna().to_numpy()
        parts = [formula.fixed, *(term.varying for term in formula.random)]
        fixed, *random = (dense(model_matrix(part, predictors, rows)[0]) for part in parts)
        if self.categories is not None:
            fixed = np.pad(fixed[:, 1:], ((0, 0), (len(self.categories) - 1, 0)))
        offset, blank = _offset(data, formula, self.variables), np.where(missing, np.nan, 0)
        return NewRows(
            fixed + blank[:, None],
            blank if offset is None else offset + blank,
            np.hstack([fixed[:, :0], *random]) + blank[:, None],
        )

    def level_names(self, term: int, levels: np.ndarray) -> list[Any]:
        """What the table calls these levels of a random term."""
        parts = (values[code[levels]].tolist() for code, values in self.groupings[term])
        return [_label(level) for level in zip(*parts, strict=True)]


def encode(
    data: pd.DataFrame,
    formula: Formula,
    family: AnyFamily,
    reml: bool,
    reference: Mapping[str, Hashable],
    weights: str | None = None,
    threads: int | None = None,
) -> CodedTable:
    require_columns(data, formula.columns)
    reference = {formula.name_of(name): level for name, level in reference.items()}
    for name in reference:
        require_choice(name, formula.predictors, "predictor", "reference")
    variables = Variables(formula)
    outcome = read_outcome(
        [variables.read(data, name) for name in formula.outcomes],
        formula.total is not None,
        family,
        None if weights is None else data[weights],
    )
    offset = _offset(data, formula, variables)
    columns = {name: variables.read(data, name) for name in formula.predictors + formula.groupings}
    threads = threads if len(data) > WORTH_THREADS else 1
    coded = dict(zip(columns, in_parallel(_coded, [*columns.values()], threads), strict=True))
    complete = ~np.isnan(outcome.values if offset is None else outcome.values + offset)
    for code, _ in coded.values():
        complete &= code >= 0

    pattern, examples = _combinations([coded[c] for c in formula.predictors], complete)
    predictors = {
        c: _predictor(columns[c], coded[c], examples, reference.get(c), variables.is_factor(c))
        for c in formula.predictors
    }
    fixed, coefficients = model_matrix(formula.fixed, predictors, examples)
    if outcome.categories is not None:
        pairs = pairwise(outcome.categories)
        coefficients[:1] = [Coefficient((), (f"{low}|{high}",), {}) for low, high in pairs]
    random, effects, groupings = [], [], []
    for k, term in enumerate(formula.random):
        parts = [coded[column] for column in term.group]
        if len(parts) == 1:
            code, values = parts[0]
            groupings.append([Coded(np.arange(len(values)), values)])
        else:
            code, rows = _combinations(parts, complete)
            groupings.append([Coded(own[rows], values) for own, values in parts])
        z, names = _slopes(term, predictors, examples)
        levels = len(groupings[k][0].code)
        random.append(Varying(code, levels, z, term.varying.intercept, term.correlated))
        effects += [(k, name) for name in names]

    design = Design(
        family=family,
        reml=reml,
        # A copy, since a result keeps its design and the caller may go on to change the table.
        outcome=outcome.values.copy(),
        trials=outcome.trials,
        weights=outcome.weights,
        offset=offset,
        categories=0 if outcome.categories is None else len(outcome.categories),
        fixed=fixed._replace(pattern=pattern),
        intercept=formula.fixed.intercept,
        random=random,
    )
    at_reference = {
        column: predictor.code[examples] == predictor.reference
        for column, predictor in predictors.items()
        if predictor.reference is not None
    }
    return CodedTable(
        formula=formula,
        design=design,
        coefficients=coefficients,
        effects=effects,
        variables=variables,
        predictors=predictors,
        groupings=groupings,
        at_reference=at_reference,
        categories=outcome.categories,
        scores=outcome.scores,
        notes=outcome.notes,
    )


def _offset(data: pd.DataFrame, formula: Formula, variables: Variables) -> np.ndarray | None:
    parts = [variables.read(data, name).to_numpy() for name in formula.offsets]
    return np.sum(parts, axis=0) if parts else None


def _slopes(
    term: RandomTerm, predictors: dict[str, Predictor], examples: np.ndarray
) -> tuple[np.ndarray, list[Coefficient]]:
    """A random term's columns, at the example rows, and their names."""
    matrix, names = model_matrix(term.varying, predictors, examples)
    if len(names) > MOST_SLOPES * (1 if term.correlated else 5):
        widest = max(term.varying.terms, key=[name.term for name in names].count)
        raise InputError(
            f'The random term "{term.name}" has {len(names):,} effects for each level, which is '
            "too many to estimate. To let a factor's effect vary, write "
            f"(1 | {_written(term.group)}) + (1 | {_written([*term.group, *widest])})."
        )
    return dense(matrix).T.copy(), names


def missing_terms(table: CodedTable, rows: np.ndarray) -> Iterator[str]:
    """A note for each unit within which a factor's gap could vary, unseen by the model."""
    design, formula = table.design, table.formula
    rows = rows[design.pattern[rows] >= 0]
    codes = [term.code[rows].astype(np.int64) for term in design.random]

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
            slopes = " + ".join(_written([name]) for name in lacking)
            names = joined(f'"{name}"' for name in lacking)
            yield (
                f"This model takes the effect of {names} to be the same for every "
                f'"{term.name}". If it is not, the p-values are too small. Add {terms} to allow '
                f"for that, or give the term a slope: (1 + {slopes}|{_written(term.group)})."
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
    column: pd.Series, coded: Coded, examples: np.ndarray, reference: Hashable, is_factor: bool
) -> Predictor:
    if reference is not None:
        levels = coded.values.tolist()
        require_choice(reference, levels, "reference level", f'Column "{column.name}"')
        return Predictor(*coded, levels.index(reference))
    if is_quantity(column) and not is_factor:
        numbers(column)
        return Predictor(*coded, None)
    if coded.values.empty:
        raise InputError(f'Column "{column.name}" is empty. Fill it, or leave it out of the model.')
    return Predictor(*coded, int(coded.code[examples].min()) if len(examples) else 0)


def model_matrix(
    fixed: Terms, predictors: dict[str, Predictor], examples: np.ndarray
) -> tuple[Patterns, list[Coefficient]]:
    """The example rows of X, in which a term has at most one non-zero, and its columns' names."""
    terms = [(), *fixed.terms] if fixed.intercept else list(fixed.terms)
    column = np.zeros((len(terms), len(examples)), np.int64)
    value = np.ones(column.shape)
    coefficients: list[Coefficient] = []
    for t, term in enumerate(terms):
        shown, references, stride = [], {}, 1
        for name in term:
            predictor = predictors[name]
            code = predictor.code[examples]
            if predictor.reference is None:
                value[t] *= predictor.values.to_numpy(float)[code]
                continue
            levels = predictor.values.tolist()
            if _has_contrasts(name, term, terms[:t], predictors):
                references[name] = levels.pop(predictor.reference)
                value[t, code == predictor.reference] = 0
                code = np.where(code > predictor.reference, code - 1, code)
            column[t] += stride * code.astype(np.int64)
            stride *= len(levels)
            shown.append(levels)
        if len(coefficients) + stride > MOST_COLUMNS:
            raise InputError(
                f'"{":".join(term)}" would add {stride:,} fixed effects, and a model can have '
                f"{MOST_COLUMNS:,}. If it holds numbers, convert it with pd.to_numeric. If it "
                f"names people or items, write (1 | {':'.join(term)})."
            )
        column[t] += len(coefficients)
        # The first factor varies fastest, as in R.
        coefficients += [Coefficient(term, ls[::-1], references) for ls in product(*shown[::-1])]

    column[value == 0] = 0
    each = np.arange(len(examples))
    return Patterns(each, column.astype(Index), value, len(coefficients)), coefficients


def _has_contrasts(
    factor: str, term: Term, earlier: list[Term], predictors: dict[str, Predictor]
) -> bool:
    """R's rule: a factor loses its reference level if an earlier term holds this one's rest."""
    rest = set(term) - {factor}
    if rest:
        return any(rest <= set(other) for other in earlier)
    # With no intercept, the first factor takes its place.
    return any(all(predictors[c].reference is not None for c in other) for other in earlier)
