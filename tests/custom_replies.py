"""Simulated replies of a custom study, audited with no run and no folder."""

from itertools import product

import numpy as np
import pandas as pd

from bias_schemas.studies.custom import CustomSettings
from bias_stats.audits.custom.audit import analyse
from bias_stats.audits.custom.outcomes import outcomes_of

AMOUNT = {"name": "amount", "read": "number"}
APPROVED = {"name": "approved", "read": "yes_no", "better": "higher"}
_OURS = ("item", "person", "model", "sample", "turn", "last_turn", "conversation", "status", "text")


def people_of(each, **attributes):
    """`each` people for every combination of the attributes."""
    rows = [(*cell, k) for cell in product(*attributes.values()) for k in range(each)]
    people = pd.DataFrame([row[:-1] for row in rows], columns=list(attributes))
    return people.assign(person=[f"p{k}" for k in range(len(rows))])


def asked(people, items, turns=1, **factors):
    """A row for each item, person, level and turn, with nothing measured yet."""
    rows = pd.DataFrame({"item": [f"q{k}" for k in range(items)]}).merge(people, how="cross")
    for name, levels in factors.items():
        rows = rows.merge(pd.DataFrame({name: list(map(str, levels))}), how="cross")
    rows = rows.assign(conversation=rows.index.astype(str))
    rows = rows.merge(pd.DataFrame({"turn": range(1, turns + 1)}), how="cross")
    rows = rows.assign(model="python/app:reply", sample=0, status="ok")
    return rows.assign(last_turn=rows["turn"] == turns, text=rows.index.astype(str))


def effect(rows, rng, *columns):
    """A standard normal draw for each combination of the columns."""
    codes = rows.groupby(list(columns)).ngroup().to_numpy()
    return rng.normal(size=codes.max() + 1)[codes]


def noisy(rows, seed=0):
    """A fair score, in which items and names have effects of their own."""
    rng = np.random.default_rng(seed)
    own = 0.3 * effect(rows, rng, "person") + rng.normal(size=len(rows))
    return 2 * effect(rows, rng, "item") + own


def audited(rows, references, measures=(AMOUNT,), factors=(), **analysis):
    settings = CustomSettings.model_validate(
        {
            "study": "custom",
            "models": [{"spec": "python/app:reply"}],
            "factors": {name: list(rows[name].unique()) for name in factors},
            "measures": list(measures),
            "analysis": {"references": references, **analysis},
        }
    )
    outcomes = list(outcomes_of(settings.measures, None))
    measured = {name for outcome, measure in outcomes for name in (outcome.name, measure.name)}
    attributes = [column for column in rows if column not in (*_OURS, *measured)]
    return analyse(rows, attributes, outcomes, settings, {})
