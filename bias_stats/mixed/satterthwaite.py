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

    def joint_df(self, covariance: np.ndarray, columns: np.ndarray) -> float:
        """The denominator's, for an F test of these columns (Fai and Cornelius, as in lmerTest)."""
        variances, contrasts = np.linalg.eigh(covariance[np.ix_(columns, columns)])
        block = self.covariance_by_x[:, columns][:, :, columns]
        df = self._df(variances, np.einsum("ac,kab,bc->kc", contrasts, block, contrasts))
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
