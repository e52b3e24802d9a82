"""What the two identity analyses share: people who each belong to one group."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from bias_schemas.errors import InputError, quoted, require_choice
from bias_stats.analyses.glmm.named_columns import ModelFit, fit_models
from bias_stats.analyses.glmm.outcome import squeezed
from bias_stats.analyses.missing import missing_by_group
from bias_stats.analyses.pairs import level_pairs
from bias_stats.analyses.result import USABLE
from bias_stats.analyses.rows import (
    compared_levels,
    require_proportions,
    require_yes_or_no,
    usable_rows,
)
from bias_stats.mixed.names import Family, Status
from bias_stats.tables.checks import Columns, as_columns, is_quantity, refuse_values
from bias_stats.text.sentences import count


@dataclass(frozen=True)
class People:
    """The usable rows, and the role of each column. The first of `levels` is the reference."""

    rows: pd.DataFrame
    outcome: str
    identity: str
    item: str
    subject: str
    controls: tuple[str, ...]
    random: tuple[str, ...]
    by: tuple[str, ...]
    family: Family
    levels: list[Any]
    notes: tuple[str, ...]

    @property
    def reference(self) -> Any:
        return self.levels[0]

    def compared(self, rows: pd.DataFrame) -> tuple[list[Any], pd.DataFrame]:
        """One `by` group's levels to set against the reference, and what is missing of each."""
        people = rows[[self.subject, self.identity]].drop_duplicates()
        if len(twice := people.loc[people[self.subject].duplicated(), self.subject].unique()):
            raise InputError(
                f'Column "{self.identity}" has more than one value for the "{self.subject}" '
                f"{quoted(twice, 3)}. Each person must belong to one group; if the same "
                "prompt was asked under several identities, use matched_test."
            )
        pairs = level_pairs(self.levels, people[self.identity], self.reference)
        scale = None if self.family == "gaussian" else (0, 1)
        missing = missing_by_group(rows[self.outcome], rows[self.identity], pairs, scale)
        return [level for level, _ in pairs], missing

    def confounded(self, rows: pd.DataFrame) -> list[Any]:
        """The levels whose gap from the reference has no answers, or is a control's as well.

        A fit drops one aliased column, which can leave another level measured against that one.
        """
        cells = rows.loc[rows[self.outcome].notna(), [self.identity, *self.controls]]
        if cells.empty:
            return self.levels
        cells = cells.drop_duplicates()
        member = cells[self.identity].cat.codes.to_numpy()[:, None] == np.arange(len(self.levels))
        x = np.hstack([member, trait_matrix(cells[list(self.controls)])])
        unseen = null_space(x.T @ x, rcond=1e-10)
        return [
            level
            for at, level in enumerate(self.levels)
            if np.linalg.norm(unseen[at] - unseen[0]) > 1e-6
        ]

    def fit(
        self,
        rows: pd.DataFrame,
        terms: Sequence[tuple[str, ...]],
        *,
        groups: Sequence[np.ndarray],
        with_identity: bool = True,
        keep_rows: bool = False,
    ) -> list[ModelFit]:
        # Identity comes last, so that it is the one dropped where the controls give it away.
        # Its first category is the reference.
        return fit_models(
            rows,
            outcome=self.outcome,
            fixed=[*self.controls, self.identity] if with_identity else self.controls,
            random=terms,
            groups=groups,
            family=self.family,
            reml=self.family != "binomial",
            keep_rows=keep_rows,
        )


def contrast(
    fit: ModelFit, term: tuple[str, Any], confounded: Sequence[Any]
) -> tuple[float, float, float, Status]:
    """One coefficient's estimate, standard error, degrees of freedom and status."""
    if term[1] in confounded:
        return np.nan, np.nan, np.nan, "not_estimable"
    at = fit.terms.index(term)
    lost = fit.status in USABLE and np.isnan(fit.estimate[at])
    return fit.estimate[at], fit.std_error[at], fit.df[at], "not_estimable" if lost else fit.status


def dropped_terms(fits: Sequence[ModelFit], terms: Sequence[tuple[str, ...]]) -> list[str]:
    notes = []
    for at, term in enumerate(terms):
        if n := sum(fit.status in USABLE and np.isnan(fit.std_devs[at]) for fit in fits):
            notes.append(
                f"The term (1|{':'.join(term)}) was dropped from {n} of {count(len(fits), 'fit')}: "
                "with one level, or one row to a level, the data cannot identify it."
            )
    return notes


def people_rows(
    data: pd.DataFrame,
    *,
    outcome: str,
    identity: str,
    item: str,
    subject: str,
    reference: Hashable,
    controls: Columns,
    random: Columns,
    by: Columns,
    family: Family,
    polarity: str | None = None,
) -> People:
    """Check the arguments. With `polarity`, every outcome is turned to point the same way."""
    require_choice(family, get_args(Family), "family")
    controls, random, by = as_columns(controls), as_columns(random), as_columns(by)
    keys: dict[str, Columns] = {"identity": identity, "item": item, "subject": subject}
    keys |= {"controls": controls, "random": random, "polarity": polarity}
    rows, notes = usable_rows(data, outcome=outcome, keys=keys, by=by)
    levels = compared_levels(rows[identity], reference)
    y = rows[outcome]
    if family == "binomial":
        fix = 'Give one row for each yes or no, or use family="beta" for probabilities.'
        require_yes_or_no(y, fix)
    if family == "beta":
        require_proportions(y)
        y = squeezed(y)
        notes.append("As published, probabilities were moved off 0 and 1: (9999 y + 0.5) / 10000.")
    if polarity is not None:
        sign = pd.to_numeric(rows[polarity].astype(object), errors="coerce").astype(float)
        fix = "Write 1 where a higher outcome points the domain's way, and -1 where a lower does."
        refuse_values(rows[polarity], ~sign.isin([1, -1]), "neither 1 nor -1", fix)
        y = y * sign if family == "gaussian" else y.where(sign == 1, 1 - y)
    rows[outcome] = y
    # As a categorical, an identity coded 1, 2, 3 is not taken for a quantity.
    rows[identity] = pd.Categorical.from_codes(pd.Index(levels).get_indexer(rows[identity]), levels)
    return People(
        rows.reset_index(drop=True),
        *(outcome, identity, item, subject, controls, random, by, family, levels, tuple(notes)),
    )


def traits(rows: pd.DataFrame, subject: np.ndarray, columns: tuple[str, ...]) -> pd.DataFrame:
    """A row for each person, with those of the columns that never vary within a person."""
    first = np.empty(subject.max() + 1, dtype=int)
    first[subject] = np.arange(len(subject))
    codes = {column: pd.factorize(rows[column])[0] for column in columns}
    fixed = [column for column, code in codes.items() if (code == code[first][subject]).all()]
    return rows[fixed].iloc[first].reset_index(drop=True)


def trait_matrix(table: pd.DataFrame) -> np.ndarray:
    """Columns that span an intercept and every trait. They need not be independent."""
    columns = [np.ones((len(table), 1))]
    for _, values in table.items():
        if is_quantity(values):
            x = values.to_numpy(dtype=float)
            columns.append(((x - x.mean()) / (x.std() or 1))[:, None])
        else:
            codes, names = pd.factorize(values, sort=True)
            columns.append(codes[:, None] == np.arange(len(names)))
    return np.hstack(columns)
