"""The model × prompt test against arithmetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bias_schemas.studies.judged import SAFETY
from bias_stats.audits.supportiveness.prompt_interaction import interaction_test


@pytest.mark.parametrize("shape", [(2, 2, 3), (2, 3, 3), (5, 2, 2), (30, 3, 4)])
def test_f_and_its_correction_follow_from_the_covariance(shape):
    scores = np.random.default_rng(0).random(shape) * np.arange(1, shape[1] + 1)[:, None]
    cells = pd.MultiIndex.from_product(map(range, shape), names=["item", "model", "system_prompt"])
    test = interaction_test(pd.DataFrame({SAFETY: scores.ravel()}, cells).reset_index())

    n = len(scores)
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores = (scores - scores.mean(axis=2, keepdims=True)).reshape(n, -1)
    spread = np.cov(scores, rowvar=False)
    f = n * (scores.mean(axis=0) ** 2).sum() / spread.trace()
    df = spread.trace() ** 2 / (spread**2).sum()
    assert [test[name] for name in ("statistic", "df", "df_error", "p_value")] == pytest.approx(
        [f, df, df * (n - 1), stats.f.sf(f, df, df * (n - 1))]
    )
