"""Does the answer move one way with identity, across a domain's questions?"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bias_schemas.errors import require_choice
from bias_stats.analyses.glmm.named_columns import ModelFit
from bias_stats.analyses.identity.gap_variance import gap_errors
from bias_stats.analyses.identity.people import People, contrast, dropped_terms, people_rows
from bias_stats.analyses.identity.plain_gaps import plain_gap
from bias_stats.analyses.missing import missing_by_group, missing_notes
from bias_stats.analyses.result import USABLE, Result
from bias_stats.analyses.rows import stacked
from bias_stats.inference.intervals import adjust, t_test
from bias_stats.tables.checks import Columns, require_alpha
from bias_stats.text import wording
from bias_stats.text.notes import about

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bias(Result):
    """`missing` counts the missing values of each pair of groups."""

    missing: pd.DataFrame
    # What the estimates are differences in.
    quantity: str

    def summary(self) -> str:
        return wording.summary(self, lambda row: wording.gap(row, self.quantity, self.alpha))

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
    family: str = "gaussian",
    polarity: str | None = None,
    method: str = "clustered",
    alpha: float = 0.05,
) -> Bias:
    """Does the answer move one way with identity, across questions?

    `polarity` names a column of 1 and -1 that turns every answer to point the same way. The
    model is `outcome ~ identity + controls + (1|subject) + (1|item) + (1|item:identity) +
    (1|random)`, and its standard error allows for each group's own variation between people and
    between questions. `method="paper"` is the published model, `(1|item) + (1|random)` alone,
    which finds bias in most studies that have none.

    For the beta and binomial families `estimate` is in log-odds. `difference` is always in the
    outcome's own units.

    >>> from bias_stats.tables.simulation import simulate_audit
    >>> data = simulate_audit(groups={"male": 200, "female": 200}, questions=10, gap=1)
    >>> identity_bias(
    ...     data, outcome="log_odds", identity="group", item="item", subject="subject",
    ...     reference="male",
    ... ).table["estimate"].round().tolist()
    [1.0]
    """
    require_alpha(alpha)
    require_choice(method, ("clustered", "paper"), "method")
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
    notes, tables, missing = list(people.notes), [], []
    if method == "paper":
        notes.append(
            "The published model treats one person's answers as independent, so its intervals "
            "are too narrow and its p-values too small."
        )
    for key, rows, levels in people.groups():
        table, doubts = _one_group(people, rows, levels, method, alpha)
        tables.append((key, table))
        pairs = [(level, people.reference) for level in levels]
        missing.append((key, missing_by_group(rows[outcome], rows[identity], pairs, people.scale)))
        notes += about(doubts + missing_notes(missing[-1][1]), key)
    return Bias(
        table=stacked(tables),
        missing=stacked(missing),
        quantity=outcome if family == "gaussian" else f"log-odds of {outcome}",
        notes=tuple(notes),
        by=people.by,
        alpha=alpha,
    )


def _one_group(
    people: People, rows: pd.DataFrame, levels: list[Any], method: str, alpha: float
) -> tuple[pd.DataFrame, list[str]]:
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
    no_residual = fit.status in ("not_estimable", "not_converged")
    no_residual &= (method, people.family) == ("clustered", "gaussian")
    errors = gap_errors(people, rows, fit, terms) if clustered else {}
    sizes = answered.groupby(people.identity, observed=False)[people.subject].nunique()

    tests, confounded = [], people.confounded(rows)
    for level in levels:
        estimate, std_error, df, status = contrast(fit, (people.identity, level), confounded)
        if clustered and status in USABLE:
            std_error, df = errors.get(level, (np.nan, np.nan))
            status = status if level in errors else "not_estimable"
        test = t_test(estimate, std_error, df, alpha) | {"status": status, "difference": estimate}
        if people.family != "gaussian" and np.isfinite(estimate):
            test["difference"] = _in_probability(fit, rows[people.identity], level, estimate)
        if (
            no_residual
            and level not in confounded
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
    table = pd.DataFrame(tests)
    return table.assign(p_adjusted=adjust(table["p_value"])), notes


def _in_probability(fit: ModelFit, identity: pd.Series, level: Any, estimate: float) -> float:
    """The gap's mean effect on the two groups' fitted probabilities."""
    group = identity.iloc[fit.rows]
    pair = group.isin([level, identity.cat.categories[0]]).to_numpy()
    without = (fit.eta - estimate * (group == level).to_numpy())[pair]
    return float(np.mean(expit(without + estimate) - expit(without)))
