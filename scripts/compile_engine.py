"""Fit a small model of each family once, so that all of the engine's compiled code is cached."""

from typing import get_args

import bias_stats as bs
from bias_stats.mixed.batch import BULK
from bias_stats.mixed.names import AnyFamily
from bias_stats.tables.simulation import simulate_audit

data = simulate_audit(groups={"a": 6, "b": 6}, questions=BULK)
for family in get_args(AnyFamily):
    outcome = "p_yes" if family == "beta" else "yes"
    for terms in ("(1 | subject)", "(1 | subject) + (1 + group | item)"):
        bs.glmm(f"{outcome} ~ group + {terms}", data, family=family)
bs.glmm("yes ~ group + (1 | subject)", data, family="binomial", by="item")
