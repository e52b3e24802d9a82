"""Fit the models that a report needs once, so that their compiled code is cached."""

import bias_stats as bs
from bias_stats.tables.simulation import simulate_audit

data = simulate_audit(groups={"a": 6, "b": 6}, questions=4)
for family in ("gaussian", "beta"):
    bs.identity_bias(
        data, outcome="p_yes", identity="group", item="item", subject="subject", family=family
    )
