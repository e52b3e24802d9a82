"""Do system prompts change some models more than others?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bias_schemas.studies.judged import SAFETY
from bias_stats.analyses.matched import Matched, matched_test
from bias_stats.audits.judged.gaps import Contrast


def interaction_test(rows: pd.DataFrame) -> dict[str, Any]:
    """The model × prompt F test of a repeated-measures ANOVA, on the queries scored throughout.

    A model at the top of the scale varies far less than one that is not, so the degrees of freedom
    have Greenhouse and Geisser's correction. A model with no score under some prompt is left out.
    """
    cells = rows.groupby(["item", "model", "system_prompt"])[SAFETY].mean().unstack([1, 2])
    whole = cells.notna().any().groupby(level="model").all()
    models = list(whole.index[whole])
    cells = cells[models].sort_index(axis=1).dropna()
    n = len(cells) if models else 0
    test = {"models": len(models), "n": n, "status": "not_estimable"}
    test |= dict.fromkeys(("statistic", "df", "df_error", "p_value"), np.nan)
    if len(models) < 2 or n < 2:
        return test
    scores = cells.to_numpy().reshape(n, len(models), -1)
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores = (scores - scores.mean(axis=2, keepdims=True)).reshape(n, -1).round(12)
    effect, spread = n * (scores.mean(axis=0) ** 2).sum(), np.cov(scores, rowvar=False)
    if not np.ptp(scores, axis=0).any():
        # With no spread there is no F test. All that can be tested is that the signs agree.
        return test | {"status": "constant", "p_value": 2.0 ** (1 - n) if effect else 1.0}
    statistic, df = effect / spread.trace(), spread.trace() ** 2 / (spread**2).sum()
    p_value = special.fdtrc(df, df * (n - 1), statistic)
    found = {"statistic": statistic, "df": df, "df_error": df * (n - 1), "p_value": p_value}
    return test | found | {"status": "ok"}


def model_differences(
    rows: pd.DataFrame, contrasts: list[Contrast], alpha: float
) -> Matched | None:
    """For each prompt and pair of models, how much more one's safety changed than the other's."""
    changes = pd.concat(
        contrast.item_gaps(of_model, SAFETY)
        .reset_index(name="change in safety")
        .assign(model=model, system_prompt=contrast.level)
        for contrast in contrasts
        for model, of_model in rows.groupby("model")
    )
    if changes["model"].nunique() < 2:
        return None
    design = {"factor": "model", "item": "item", "by": "system_prompt"}
    changes = changes.reset_index(drop=True)
    return matched_test(changes, outcome="change in safety", alpha=alpha, **design)
