"""The sums of squares, and the textbook statistics that follow from them.

Each field is a number for one fit, or an array for many. What is undefined is NaN.
"""

import math
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Numbers, positive


def _squared(value: Numbers) -> Numbers:
    return value * value  # `**` raises on overflow


class SumsOfSquares(NamedTuple):
    """They are held as their roots, which do not overflow. All are weighted, if the fit is."""

    nobs: Numbers
    rank: Numbers
    resid_norm: Numbers  # exactly 0 for a perfect fit
    # The models of one response can be ranked without the rest.
    df_constant: Numbers = math.nan  # 1 if the design spans a constant, else 0
    explained_norm: Numbers = math.nan  # about the mean if it does, else about 0
    total_norm: Numbers = math.nan  # likewise
    spread_norm: Numbers = math.nan  # of the response about its mean; exactly 0 if it is constant
    weight: Numbers = math.nan  # the sum of the weights
    log_weight: Numbers = 0.0  # the sum of their logarithms
    df_absorbed: Numbers = 0  # the rank of the absorbed factors, besides the constant
    slopes_norm: Numbers = math.nan  # of what the slopes add to the constant and those factors
    within_norm: Numbers = math.nan  # of the response within those factors, if there are any
    log_jacobian: Numbers = 0.0  # it makes the likelihood that of a column before its transform

    @property
    def df_model(self) -> Numbers:
        return self.rank - self.df_constant

    @property
    def df_slopes(self) -> Numbers:
        return self.df_model - self.df_absorbed

    @property
    def df_resid(self) -> Numbers:
        return self.nobs - self.rank

    @property
    def df_total(self) -> Numbers:
        return self.nobs - self.df_constant

    @property
    def rss(self) -> Numbers:
        return _squared(self.resid_norm)

    @property
    def ess(self) -> Numbers:
        return _squared(self.explained_norm)

    @property
    def tss(self) -> Numbers:
        return _squared(self.total_norm)

    @property
    def unexplained(self) -> Numbers:
        """`RSS / TSS`."""
        return _squared(self.resid_norm / positive(self.total_norm))

    @property
    def r2(self) -> Numbers:
        """`ESS / TSS`."""
        return _squared(self.explained_norm / positive(self.total_norm))

    @property
    def within_r2(self) -> Numbers:
        """The share that the slopes explain of what the absorbed factors leave."""
        return _squared(self.slopes_norm / positive(self.within_norm))

    @property
    def adj_r2(self) -> Numbers:
        return 1 - self.unexplained * self.df_total / positive(self.df_resid)

    @property
    def sigma(self) -> Numbers:
        """`sqrt(RSS / df_resid)`."""
        return self.resid_norm / positive(self.df_resid) ** 0.5

    @property
    def rmse(self) -> Numbers:
        return self.resid_norm / self.weight**0.5

    @property
    def loglik(self) -> Numbers:
        """`(sum(log w) - n (log(2 pi RSS / n) + 1)) / 2`."""
        log_variance: Numbers = 2 * np.log(positive(self.resid_norm)) - np.log(self.nobs)
        twice = self.log_weight - self.nobs * (math.log(2 * math.pi) + log_variance + 1)
        return twice / 2 + self.log_jacobian

    @property
    def aic(self) -> Numbers:
        return 2 * self.rank - 2 * self.loglik

    @property
    def aicc(self) -> Numbers:
        """`AIC + 2 k (k + 1) / (n - k - 1)`, where `k` is the rank (Hurvich and Tsai, 1989)."""
        return self.aic + 2 * self.rank * (self.rank + 1) / positive(self.df_resid - 1)

    @property
    def bic(self) -> Numbers:
        log_nobs: Numbers = np.log(self.nobs)
        return log_nobs * self.rank - 2 * self.loglik

    @property
    def f_value(self) -> Numbers:
        """The classical test that every slope is 0: their mean square over `sigma**2`."""
        return _squared(self.slopes_norm / positive(self.sigma)) / positive(self.df_slopes)
