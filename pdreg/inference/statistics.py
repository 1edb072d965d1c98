"""The textbook statistics, for one model or for arrays of them. What is undefined is NaN."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pdreg.arrays import Array
from pdreg.linalg.solve import Solution


def positive(value: Any) -> Any:
    """The value where it is above 0, else NaN: a divisor that may not exist."""
    if isinstance(value, np.ndarray):
        return np.where(value > 0, value, np.nan)
    return value if value > 0 else math.nan


def squared(value: Any) -> Any:
    return value * value  # `**` raises on overflow


class Sums(NamedTuple):
    """All that the statistics of fit depend on. Sums of squares are held as their roots."""

    nobs: Any
    rank: Any
    resid_norm: Any
    # The criteria of one response's models can be ranked without the rest.
    centred: Any = math.nan
    total_norm: Any = math.nan
    explained_norm: Any = math.nan
    weight: Any = math.nan
    log_weight: Any = 0.0

    @classmethod
    def of(cls, s: Solution) -> "Sums":
        total = math.hypot(s.resid_norm, s.explained_norm)
        return cls(
            s.nobs, s.rank, s.resid_norm, s.centred, total, s.explained_norm, s.weight, s.log_weight
        )

    @property
    def df_model(self) -> Any:
        return self.rank - self.centred

    @property
    def df_resid(self) -> Any:
        return self.nobs - self.rank

    @property
    def rss(self) -> Any:
        return squared(self.resid_norm)

    @property
    def ess(self) -> Any:
        return squared(self.explained_norm)

    @property
    def tss(self) -> Any:
        return squared(self.total_norm)

    @property
    def unexplained(self) -> Any:
        return squared(self.resid_norm / positive(self.total_norm))

    @property
    def r2(self) -> Any:
        return squared(self.explained_norm / positive(self.total_norm))

    @property
    def adj_r2(self) -> Any:
        return 1 - self.unexplained * (self.nobs - self.centred) / positive(self.df_resid)

    @property
    def sigma(self) -> Any:
        return self.resid_norm / positive(self.df_resid) ** 0.5

    @property
    def rmse(self) -> Any:
        return self.resid_norm / self.weight**0.5

    @property
    def loglik(self) -> Any:
        log_variance = 2 * np.log(positive(self.resid_norm)) - np.log(self.nobs)
        return (self.log_weight - self.nobs * (math.log(2 * math.pi) + log_variance + 1)) / 2

    @property
    def aic(self) -> Any:
        return 2 * self.rank - 2 * self.loglik

    @property
    def bic(self) -> Any:
        return np.log(self.nobs) * self.rank - 2 * self.loglik

    @property
    def f_value(self) -> Any:
        """The classical test that every slope is 0."""
        return squared(self.explained_norm / positive(self.sigma)) / positive(self.df_model)


def t_pvalue(t: Any, df: Any) -> Any:
    return 2 * special.stdtr(df, -np.abs(t))


def f_pvalue(f: Any, df_num: Any, df_den: Any) -> Any:
    return special.fdtrc(positive(df_num), df_den, f)


def t_quantile(level: float, df: Any) -> Any:
    """The multiple of a standard error that gives a two-sided interval."""
    if not isinstance(df, np.ndarray):
        return special.stdtrit(df, (1 + level) / 2)
    distinct, which = np.unique(df, return_inverse=True)  # each takes a search of its own
    return special.stdtrit(distinct, (1 + level) / 2)[which].reshape(df.shape)


def t_table(
    estimate: Array,
    error: Array,
    df: Any,
    level: float,
    null: Any = 0.0,
    alternative: str = "two-sided",
) -> dict[str, Array]:
    """The columns of `tidy()`."""
    t = (estimate - null) / positive(error)
    if alternative == "two-sided":
        p, below = t_pvalue(t, df), t_quantile(level, df) * error
        above = below
    else:
        p, below = special.stdtr(df, t), error * math.inf
        above = special.stdtrit(df, level) * error
        if alternative == "greater":
            p, below, above = special.stdtr(df, -t), above, below
    return {
        "estimate": estimate,
        "std_error": error,
        "t_value": t,
        "p_value": p,
        "conf_low": estimate - below,
        "conf_high": estimate + above,
    }


def glance_columns(sums: Sums, seen: Any, f_value: Any, df: Any) -> dict[str, Any]:
    counts = {"nobs": sums.nobs, "n_dropped": seen - sums.nobs}
    names = ("df_model", "df_resid", "rss", "ess", "tss", "r2", "adj_r2", "sigma", "rmse")
    return {
        **counts,
        **{name: getattr(sums, name) for name in (*names, "loglik", "aic", "bic")},
        "f_value": f_value,
        "f_pvalue": f_pvalue(f_value, sums.df_model, df),
    }
