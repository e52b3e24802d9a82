"""What does the model expect for each group, and how far apart are the groups?"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, product
from math import prod
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.analyses.factors import MOST_COMPARISONS, PER_UNIT, References, references_of
from bias_stats.analyses.glmm.after_fit.fitted import Fitted, Model, combined
from bias_stats.analyses.glmm.after_fit.grid import (
    At,
    Grid,
    Values,
    held,
    lacking_levels,
    read_at,
    small_step,
    values_of,
)
from bias_stats.analyses.glmm.after_fit.results import Contrasts, MarginalMeans, fields_of
from bias_stats.analyses.glmm.after_fit.scales import (
    Link,
    Scale,
    link_of,
    on_link,
    on_response,
    quantity,
)
from bias_stats.inference.intervals import adjust
from bias_stats.mixed.names import COUNTS
from bias_stats.tables.checks import Columns, as_columns, place_of, require_distinct

ContrastScale = Literal[Scale, "ratio"]
_ENDS = ["conf_low", "conf_high"]


def marginal_means(model: Model, terms: Columns, at: At, scale: Scale) -> MarginalMeans:
    require_choice(scale, get_args(Scale), "scale")
    shown, chosen = _columns(model, terms, "terms"), read_at(model, at)
    require_distinct(term=shown)
    link, parts = link_of(model) if scale == "response" else None, []
    for part in model.each():
        grid = Grid(part, values_of(part, shown, chosen), len(shown))
        table = part.tested(*(on_response(grid, link) if link else on_link(grid)))
        if link and model.coded.categories is None:
            table[_ENDS] = link.inverse(part.tested(*on_link(grid))[_ENDS].to_numpy())
        table = table.drop(columns=["statistic", "p_value"]).assign(n=grid.counts())
        parts.append((part, grid.cells, table))
    fields = fields_of(model, parts)
    fields["notes"] += lacking_levels(model, shown, chosen)
    return MarginalMeans(
        **fields,
        terms=fields["by"][len(model.by) :],
        quantity=quantity(model, scale),
        held=held(model, shown, chosen),
    )


class _Pair(NamedTuple):
    """Two of a column's values, as weights on them all. A slope has no `reference`."""

    level: Any
    reference: Any
    weights: np.ndarray


def contrasts(
    model: Model,
    term: Columns,
    within: Columns,
    reference: References,
    at: At,
    scale: ContrastScale,
    all_pairs: bool,
) -> Contrasts:
    require_choice(scale, get_args(ContrastScale), "scale")
    terms, within = _columns(model, term, "term"), _columns(model, within, "within")
    require_distinct(term=terms, within=within)
    if len(terms) not in (1, 2):
        raise InputError("Name one term, or two for differences of gaps. Put others in within=.")
    chosen, references = read_at(model, at), references_of(terms, reference)
    link = None if scale == "link" else link_of(model)
    if scale == "ratio" and not (link and link.to_log):
        raise InputError('A ratio needs a model of logarithms or log-odds. Use scale="link".')
    curved = link if scale == "response" else None
    notes = [] if curved else list(_without_interaction(model, terms, within))
    # A difference of slopes is worded with the number first.
    terms.sort(key=lambda column: not _is_slope(model, column, chosen))
    parts = []
    for part in model.each():
        values = values_of(part, [*within, *terms], chosen)
        pairs = [_pairs(model, c, values, chosen, references[c], all_pairs) for c in terms]
        grid = Grid(part, values, len(within) + len(terms))
        lead, table = _contrasted(part, grid, terms, pairs, curved)
        if link and link.to_log and scale == "ratio":
            table[["estimate", *_ENDS]] = np.exp(link.to_log * table[["estimate", *_ENDS]])
            table["std_error"] *= link.to_log * table["estimate"]
        parts.append((part, lead, table.assign(p_adjusted=adjust(table["p_value"]))))
    fields = fields_of(model, parts)
    fields["notes"] += [*lacking_levels(model, [*within, *terms], chosen), *notes]
    is_mean = model.coded.design.family in ("gaussian", *COUNTS)
    return Contrasts(
        **fields,
        quantity=quantity(model, scale),
        held=held(model, [*within, *terms], chosen),
        ratio="" if scale != "ratio" else "ratio" if is_mean else "odds ratio",
    )


def _columns(model: Model, names: Columns, where: str) -> list[str]:
    is_listed = names is None or pd.api.types.is_list_like(names)
    given: Sequence[Any] = as_columns(names) if is_listed else [names]
    if not all(isinstance(name, str) for name in given):
        raise InputError(
            f'{where} must be a predictor\'s name or a list of names, such as ["race", "gender"], '
            f"and was given {names!r}."
        )
    for name in given:
        if name in model.by:
            raise InputError(
                f'{where}: each "{name}" has a fit of its own, and so its own rows already. To '
                f"compare them, fit one model with {name} in its formula."
            )
    return [model.column(name, where) for name in given]


def _without_interaction(
    model: Model, terms: Sequence[str], within: Sequence[str]
) -> Iterator[str]:
    def has(*columns: str) -> bool:
        return any(set(columns) <= set(term) for term in model.terms)

    product = " * ".join(terms)
    if not has(*terms):
        raise InputError(
            f'The model takes the gap by "{terms[0]}" to be the same for every "{terms[1]}", so '
            f"there is no difference to estimate. Write {product} in its formula."
        )
    for column in (column for column in within if not has(*terms, column)):
        yield (
            f'The model takes this to be the same for every "{column}". To let it differ, write '
            f"{product} * {column} in its formula."
        )


def _is_slope(model: Model, column: str, at: Values) -> bool:
    if column in model.factors:
        return False
    return len(at.get(column) or model.levels.get(column, ())) < 2


def _pairs(
    model: Model, column: str, values: Values, at: Values, reference: Hashable, all_pairs: bool
) -> list[_Pair]:
    """A slope's one value in `values` is replaced by two, a small step to either side."""
    levels = values[column]
    if _is_slope(model, column, at):
        if reference is not None:
            raise InputError(
                f'"{column}" is a number in the model, so it has a slope and no reference. To '
                f'compare some of its values, list them: at={{"{column}": [...]}}.'
            )
        step = small_step(model.complete[column], levels[0])
        values[column] = [levels[0] - step, levels[0] + step]
        return [_Pair(PER_UNIT, None, np.array([-1, 1]) / (2 * step))]
    if not levels[1:]:
        raise InputError(f'"{column}" has the one level "{levels[0]}", so it has no contrasts.')
    if reference is None and model.reference(column) in levels:
        reference = model.reference(column)
    first = 0 if reference is None else place_of(reference, levels, f'Column "{column}"')
    order, unit = [first, *(at for at in range(len(levels)) if at != first)], np.eye(len(levels))
    chosen = combinations(order, 2) if all_pairs else product(order[:1], order[1:])
    return [_Pair(levels[b], levels[a], unit[b] - unit[a]) for a, b in chosen]


def _contrasted(
    part: Fitted, grid: Grid, terms: Sequence[str], pairs: Sequence[list[_Pair]], link: Link | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `within` columns, and a row for each of their cells and each choice of pairs."""
    size = prod(len(own[0].weights) for own in pairs)
    groups = grid.size // size
    if (rows := groups * prod(map(len, pairs))) > MOST_COMPARISONS:
        raise InputError(
            f"That makes {rows:,} contrasts, and the limit is {MOST_COMPARISONS:,}. Pick some "
            "levels with at=."
        )
    chosen = list(product(*pairs))
    own = [np.outer(*(x.weights for x in xs)).ravel() if xs[1:] else xs[0].weights for xs in chosen]
    weights = np.kron(np.eye(groups), own)
    value, gradient, known, df = on_response(grid, link) if link else on_link(grid)
    functions, used = combined(weights, gradient), weights != 0
    if link:
        # Unlike a linear contrast, this needs each of its cells. Its df are their fewest.
        known, df = ~(used @ ~known), np.where(used, df, np.inf).min(axis=1)
    else:
        known, df = part.estimable(functions), part.df(functions)
    table = part.tested(weights @ np.nan_to_num(value), functions, known, df)
    table["n"] = used @ grid.counts() // 2 ** sum(not grid.is_level(column) for column in terms)
    names = pd.DataFrame([_names(terms, each) for each in chosen] * groups)
    lead = grid.cells.iloc[np.arange(groups).repeat(len(chosen)) * size, : -len(terms)]
    return lead.reset_index(drop=True), names.join(table)


def _names(terms: Sequence[str], pairs: Sequence[_Pair]) -> dict[str, Any]:
    """As in the `interactions` of `compare_groups`."""
    first, last = pairs[0], pairs[-1]
    names = {"term": ":".join(terms), "level": last.level, "reference": last.reference}
    if not pairs[1:]:
        return names
    if last.reference is None:
        raise InputError(
            f'"{terms[0]}" and "{terms[1]}" are both numbers. Give one of them two values to '
            f'compare, as in at={{"{terms[1]}": [...]}}.'
        )
    names |= {"gap_of": f"{PER_UNIT} of {terms[0]}", "among": last.level, "against": last.reference}
    if first.reference is not None:
        names["gap_of"] = f"{first.level} vs {first.reference}"
        names["level"] = f"{first.level}:{last.level}"
        names["reference"] = f"{first.reference}:{last.reference}"
    return names
