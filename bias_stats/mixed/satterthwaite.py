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

    def joint_df(self, covariance: np.ndarray, contrasts: np.ndarray) -> float:
        """The denominator's, for an F test of them all (Fai and Cornelius, as in lmerTest)."""
        axes = np.linalg.eigh(contrasts @ covariance @ contrasts.T)[1]
        df = self.contrast_df(covariance, axes.T @ contrasts)
        if len(df) == 1 or np.ptp(df) < 1e-8:
            return float(df.mean())
        if df.min() <= 2:
            return 2.0
        mean = np.sum(df / (df - 2))
        return float(2 * mean / (mean - len(df)))

    def _df(self, variances: np.ndarray, by_x: np.ndarray) -> np.ndarray:
        # Given x, the profiled residual variance has a relative variance of 2 / residual_df.
        relative = by_x / variances
        return 2 / (
            2 / self.residual_df + np.sum(relative * (self.x_covariance @ relative), axis=0)
        )
