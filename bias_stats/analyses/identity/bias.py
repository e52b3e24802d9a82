"""Does the answer move one way with identity, across a domain's questions?"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import expit

from bias_schemas.errors import require_choice
from bias_stats.analyses.by_group import Part, by_group, with_holm
from bias_stats.analyses.glmm.named_columns import ModelFit
from bias_stats.analyses.identity.gap_variance import gap_errors
from bias_stats.analyses.identity.people import People, contrast, dropped_terms, people_rows
from bias_stats.analyses.identity.plain_gaps import plain_gap
from bias_stats.analyses.missing import missing_notes
from bias_stats.analyses.result import USABLE, Result
from bias_stats.inference.intervals import t_test
from bias_stats.mixed.names import Family
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, require_alpha
from bias_stats.text import wording

Method = Literal["clustered", "paper"]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bias(Result):
    """`missing` counts the missing values of each pair of groups."""

    missing: pd.DataFrame
    # What the estimates are differences in.
    quantity: str

    def summary(self) -> str:
        return self._in_words(lambda row: wording.gap(row, self.quantity, self.alpha))

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        return figures.contrasts(self.table, self.by, f"Difference in {self.quantity}")


def identity_bias(
    data: pd.DataFrame,
    *,
    outcome: str,
    identity: str,
    item: str,
    subject: str,
    reference: Hashable = None,
    controls: Columns = (),
    random: Columns = (),
    by: Columns = None,
    family: Family = "gaussian",
    polarity: str | None = None,
    method: Method = "clustered",
    alpha: float = 0.05,
) -> Bias:
    """Does the answer move one way with identity, across questions?

    The model is `outcome ~ identity + controls + (1|subject) + (1|item) + (1|item:identity) +
    (1|random)`, and its standard error allows for each group's own variation between people and
    between questions. `method="paper"` is the published model, `(1|item) + (1|random)` alone, which
    finds bias in most studies that have none.

    For the beta and binomial families `estimate` is in log-odds. `difference` is always in the
    outcome's own units.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    identity : str
        The column with each person's group.
    item : str
        The column that names the question.
    subject : str
        The column that names the person. Each belongs to one group.
    reference : hashable, optional
        The level that the others are set against. By default, the first in sorted order.
    controls : str or list of str, optional
        Columns to hold constant. A number gets a slope, and anything else a term for each value.
    random : str or list of str, optional
        Further columns that each get a random intercept.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    family : {"gaussian", "binomial", "beta"}, default "gaussian"
        For any number (such as log-odds), for 0 or 1, and for probabilities.
    polarity : str, optional
        A column of 1 and -1 that turns every answer to point the same way.
    method : {"clustered", "paper"}, default "clustered"
        The model above, or the published one.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> from bias_stats.tables.simulation import simulate_audit
    >>> data = simulate_audit(groups={"male": 200, "female": 200}, questions=10, gap=1)
    >>> identity_bias(
    ...     data, outcome="log_odds", identity="group", item="item", subject="subject",
    ...     reference="male",
    ... ).table["estimate"].round().tolist()
    [1.0]
    """
    require_alpha(alpha)
    require_choice(method, get_args(Method), "method")
    people = people_rows(
        data,
        outcome=outcome,
        identity=identity,
        item=item,
        subject=subject,
        reference=reference,
        controls=controls,
        random=random,
        by=by,
        family=family,
        polarity=polarity,
    )
    notes = list(people.notes)
    if method == "paper":
        notes.append(
            "The published model treats one person's answers as independent, so its intervals "
            "are too narrow and its p-values too small."
        )
    fields = by_group(partial(_one_group, people, method, alpha), people.rows, people.by, notes)
    quantity = outcome if family == "gaussian" else f"log-odds of {outcome}"
    return Bias(**fields, quantity=quantity, alpha=alpha)


def _one_group(people: People, method: Method, alpha: float, rows: pd.DataFrame) -> Part:
    levels, missing = people.compared(rows)
    answered = rows.loc[
        rows[people.outcome].notna(), [people.item, people.identity, people.subject]
    ]
    n_items = answered[people.item].nunique()
    terms: list[tuple[str, ...]] = [(people.subject,)] if method == "clustered" else []
    notes = []
    if n_items > 1:
        terms.append((people.item,))
        terms += [(people.item, people.identity)] if method == "clustered" else []
    elif n_items:
        notes.append("With one question, the gap and its interval are about that question alone.")
    terms += [(column,) for column in people.random]
    (fit,) = people.fit(rows, terms, groups=[np.arange(len(rows))], keep_rows=True)
    notes += dropped_terms([fit], terms)
    clustered = method == "clustered" and fit.status in USABLE
    errors = gap_errors(people, rows, fit, terms) if clustered else {}
    sizes = answered.groupby(people.identity, observed=False)[people.subject].nunique()

    tests, confounded = [], people.confounded(rows)
    # A fit loses more digits than the table has.
    rounding = max(people.noise, 1e-9 * (rows[people.outcome].max() - rows[people.outcome].min()))
    for level in levels:
        estimate, std_error, df, status = contrast(fit, (people.identity, level), confounded)
        if clustered and status in USABLE:
            std_error, df = errors.get(level, (np.nan, np.nan))
            if not std_error > rounding:
                std_error, df, status = np.nan, np.nan, "not_estimable"
        estimate = 0.0 if abs(estimate) <= rounding else estimate
        test = t_test(estimate, std_error, df, alpha) | {"status": status, "difference": estimate}
        if people.family != "gaussian" and np.isfinite(estimate):
            test["difference"] = _in_probability(fit, rows[people.identity], level, estimate)
        alike = people.alike(rows, level)
        is_testable = level not in confounded and sizes[[level, people.reference]].min() > 1
        if len(alike) and people.never_vary(rows, level):
            test = t_test(np.nan, np.nan, np.nan, alpha) | {"status": "constant"}
            test["difference"] = np.nan
        elif is_testable and len(alike) and alike.all():
            # Whatever a fit shows here is rounding, or comes from the other groups.
            test = t_test(0, 0, sizes[[level, people.reference]].sum() - 2, alpha)
            test |= {"status": "constant", "difference": 0.0}
        elif (
            is_testable
            and status not in USABLE
            and (method, people.family) == ("clustered", "gaussian")
            and (plain := plain_gap(people, rows, level, alpha))
        ):
            test = plain | {"difference": plain["estimate"]}
            notes.append(
                f"{level}: the answers are too regular for a mixed model, so this is the plain gap "
                "between people, with only their own traits held constant."
            )
        if test["status"] == "not_estimable":
            notes.append(
                f"{level} cannot be tested against {people.reference}: each group needs two "
                "people with answers that vary, and the controls must not tell the groups apart."
            )
        names = {"term": people.identity, "level": level, "reference": people.reference}
        tests.append(
            names | test | {"n": fit.n, "n_items": n_items, "n_subjects": sizes.loc[level]}
        )
    return {"table": with_holm(tests), "missing": missing}, notes + missing_notes(missing)


def _in_probability(fit: ModelFit, identity: pd.Series, level: Any, estimate: float) -> float:
    """The gap's mean effect on the two groups' fitted probabilities."""
    group = identity.iloc[fit.rows]
    pair = group.isin([level, identity.cat.categories[0]]).to_numpy()
    without = np.where(group == level, fit.eta - estimate, fit.eta)[pair]
    return float(np.mean(expit(without + estimate) - expit(without)))
