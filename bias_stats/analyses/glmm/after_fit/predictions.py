"""What the model expects of any rows."""

import warnings
from typing import get_args

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice, row_list
from bias_stats.analyses.glmm.after_fit.fitted import Fitted, Model
from bias_stats.analyses.glmm.after_fit.scales import Scale, link_of, mean_rating
from bias_stats.analyses.glmm.engines import Engine
from bias_stats.analyses.result import USABLE
from bias_stats.mixed.fit import Fit
from bias_stats.tables.checks import group_rows, refuse_values, require_columns
from bias_stats.text.sentences import group_name


def predict(
    model: Model, engine: Engine, data: pd.DataFrame, scale: Scale, random: bool
) -> pd.Series:
    require_choice(scale, get_args(Scale), "scale")
    require_columns(data, model.by)
    formula, link = model.coded.formula, link_of(model) if scale == "response" else None
    groups = (formula.sources(term.group) for term in formula.random)
    terms = [k for k, group in enumerate(groups) if random and set(group) <= set(data)]
    fixed, offset, slopes = model.rows_of(data, terms)
    parts = {group_name(part.key): (number, part) for number, part in enumerate(model.each())}
    values, lost = np.full(len(data), np.nan), np.zeros(len(data), bool)
    for key, at in group_rows(data, model.by):
        if group_name(key) not in parts:
            raise InputError(f"There is no fit for {group_name(key)} ({row_list(data.index[at])}).")
        number, part = parts[group_name(key)]
        functions, shift = part.latent(fixed[at]), offset[at]
        if terms and part.fit.status in USABLE:
            effects = _effects(part, engine.with_rows(number), terms, data.iloc[at])
            shift = shift + np.sum(slopes[at] * effects, axis=1)
        values[at], known = functions @ part.fit.solution + shift, part.estimable(functions)
        if link and model.coded.categories is not None:
            values[at], _, known = mean_rating(part, fixed[at], shift)
        elif link:
            values[at] = link.inverse(values[at])
        lost[at] = ~known & ~np.isnan(offset[at])
    if lost.any():
        warnings.warn(
            f"There is no prediction for {row_list(data.index[lost])}: the fit has no finite "
            "estimate for those levels together. Its notes say why.",
            stacklevel=3,
        )
    return pd.Series(np.where(lost, np.nan, values), data.index, name="prediction")


def _effects(part: Fitted, fit: Fit, terms: list[int], data: pd.DataFrame) -> np.ndarray:
    """For each row, each random effect of these terms at its level."""
    coded, table, columns = part.model.coded, part.model.data, []
    for k in terms:
        term = coded.formula.random[k]
        old, new = (
            pd.MultiIndex.from_arrays([coded.variables.read(rows, name) for name in term.group])
            for rows in (table.iloc[part.positions], data)
        )
        levels = old.unique()
        place, is_missing = levels.get_indexer(new), new.to_frame().isna().any(axis=1).to_numpy()
        names = pd.Series([":".join(map(str, level)) for level in new], data.index, name=term.name)
        fix = "Give random=False, or leave that column out, to predict for a typical one."
        refuse_values(names, (place < 0) & ~is_missing, "a level that the fit has not seen", fix)
        # A level whose rows separation decides has no effect of its own.
        fitted = levels.get_indexer(old)[np.searchsorted(part.positions, fit.rows)]
        for at in (at for at, (own, _) in enumerate(coded.effects) if own == k):
            effect = np.zeros(len(levels))
            effect[fitted] = fit.effects[at]
            columns.append(np.where(is_missing, np.nan, effect[place]))
    return np.column_stack(columns)
