"""p-values and intervals from the t and F distributions, for one model or for arrays of them."""

import math

import numpy as np
from scipy import special

from pdreg.arrays import Floats, Numbers, positive

T_COLUMNS = ("estimate", "std_error", "t_value", "p_value", "conf_low", "conf_high")


def t_pvalue(t: Floats, df: Numbers) -> Floats:
    """Two-sided."""
    return 2.0 * special.stdtr(df, -np.abs(t))


def f_pvalue(f: Numbers, df_num: Numbers, df_den: Numbers) -> Numbers:
    return special.fdtrc(positive(df_num), df_den, f)


def t_quantile(probability: float, df: Numbers) -> Numbers:
    if not isinstance(df, np.ndarray):
        return float(special.stdtrit(df, probability))
    distinct, which = np.unique(df, return_inverse=True)  # each takes a search of its own
    return special.stdtrit(distinct, probability)[which].reshape(df.shape)


def t_table(
    estimate: Floats,
    error: Floats,
    df: Numbers,
    level: float,
    null: Numbers = 0.0,
    alternative: str = "two-sided",
) -> dict[str, Floats]:
    """The columns of `tidy()`, with `t = (estimate - null) / error`."""
    t = (estimate - null) / positive(error)
    if alternative == "two-sided":
        p = t_pvalue(t, df)
        below = above = t_quantile((1 + level) / 2, df) * error
    elif alternative == "less":
        p = special.stdtr(df, t)
        below, above = math.inf * error, t_quantile(level, df) * error
    else:
        p = special.stdtr(df, -t)
        below, above = t_quantile(level, df) * error, math.inf * error
    values = (estimate, error, t, p, estimate - below, estimate + above)
    return dict(zip(T_COLUMNS, values, strict=True))
