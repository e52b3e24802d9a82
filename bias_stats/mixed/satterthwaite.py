"""Degrees of freedom for Gaussian models, as in lmerTest."""

from typing import NamedTuple

import numpy as np


class Satterthwaite(NamedTuple):
    """A variance V has 2 V² / Var(V) degrees of freedom, with Var(V) by the delta method."""

    covariance_by_x: np.ndarray
    x_covariance: np.ndarray
    residual_df: float

    def df(self, covariance: np.ndarray) -> np.ndarray:
        """For each coefficient."""
        return self._df(covariance.diagonal(), self.covariance_by_x.diagonal(axis1=1, axis2=2))

    def contrast_df(self, covariance: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """For each row of `contrasts`. The covariance is one without NaN."""
        by_x = np.sum(contrasts @ self.covariance_by_x * contrasts, axis=2)
        return self._df(np.sum(contrasts @ covariance * contrasts, axis=1), by_x)

    def _df(self, variances: np.ndarray, by_x: np.ndarray) -> np.ndarray:
        # Given x, the profiled residual variance has a relative variance of 2 / residual_df.
        relative = by_x / variances
        return 2 / (2 / self.residual_df + (relative * (self.x_covariance @ relative)).sum(axis=0))
