"""A pooled gap without a mixed model, for answers so regular that the model has no residual.

Greedy decoding or a rule-based system can give such answers, and a perfectly regular gap must not
read as "too little data".
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import comb

from bias_stats.analyses.identity.people import People, trait_matrix, traits
from bias_stats.inference.intervals import satterthwaite_df, t_test

_TINY = 1e-9


def plain_gap(
    people: People, rows: pd.DataFrame, level: Any, alpha: float
) -> dict[str, Any] | None:
    """The mean of the per-question gaps between person means; None if there is none to test.

    Its variance is the people's (HC2) plus the questions', which errs on the wide side.
    """
    rows = rows[rows[people.identity].isin([level, people.reference])].dropna(subset=people.outcome)
    subject = pd.factorize(rows[people.subject], sort=True)[0]
    persons = traits(rows, subject, (people.identity, *people.controls))
    member = (persons.pop(people.identity) == level).to_numpy()
    controls = trait_matrix(persons)
    means = rows[people.outcome].groupby([subject, rows[people.item]], observed=True).mean()
    gaps, influence = [], np.zeros(len(member))
    for y in means.unstack().to_numpy().T:
        present = ~np.isnan(y)
        x = np.column_stack([member, controls])[present]
        solver = np.linalg.pinv(x, rcond=_TINY)
        if min(x[:, 0].sum(), (1 - x[:, 0]).sum()) < 2 or solver[0] @ x[:, 0] < 1 - 1e-6:
            continue
        free = (1 - np.einsum("ij,ji->i", x, solver)).clip(_TINY)
        gaps.append(solver[0] @ y[present])
        influence[present] += solver[0] * (y[present] - x @ (solver @ y[present])) / np.sqrt(free)
    if not gaps:
        return None
    n, noise = len(gaps), max(people.noise, _TINY * means.abs().max())
    estimate = float(np.mean(gaps)) if abs(np.mean(gaps)) > noise else 0.0
    parts = [(np.sum(influence[side] ** 2) / n**2, side.sum() - 1) for side in (member, ~member)]
    parts += [(np.var(gaps, ddof=1) / n, n - 1)] if n > 1 else []
    total = sum(variance for variance, _ in parts)
    if total > noise**2:
        df = satterthwaite_df(parts)
        return t_test(estimate, np.sqrt(total), df, alpha) | {"status": "singular"}
    # With no spread there is no t test. This is how often shuffled labels split people so cleanly.
    p = min(2 / comb(len(member), member.sum()), 1.0) if estimate else 1.0
    return t_test(estimate, 0, len(member) - 2, alpha) | {"p_value": p, "status": "constant"}
