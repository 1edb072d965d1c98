"""p-values and intervals for a *family* of tests, so that 5% is the chance of any false finding.

    Bonferroni    p m, for m tests
    Holm          the i-th smallest p times (m - i + 1), and never less than the one before
    Tukey         P(Q > |t| sqrt(2)), where Q is the studentised range of k means

Holm's has no intervals of its own, and takes Bonferroni's.
"""

import math

import numpy as np

from pdreg.arrays import Floats, Numbers
from pdreg.inference import studentized_range
from pdreg.inference.distributions import t_table


def adjusted_table(
    estimate: Floats,
    error: Floats,
    df: Numbers,
    level: float,
    adjust: str,
    null: Numbers = 0.0,
    alternative: str = "two-sided",
) -> dict[str, Floats]:
    """`t_table` for one family, by any method but Tukey's. A test that is NaN does not count."""
    count = 1 if adjust == "none" else max(int(np.count_nonzero(error > 0)), 1)
    table = t_table(estimate, error, df, 1 - (1 - level) / count, null, alternative)
    p_values = table["p_value"]
    if adjust == "holm":
        rising = np.argsort(p_values)[:count]
        p_values[rising] = np.maximum.accumulate(p_values[rising] * np.arange(count, 0, -1))
    else:
        p_values *= count
    return table | {"p_value": np.minimum(p_values, 1.0)}


def tukey_table(
    estimate: Floats, error: Floats, df: Numbers, level: float, means: int
) -> dict[str, Floats]:
    """`t_table` for differences among so many means (Tukey, 1953; Kramer, 1956)."""
    table = adjusted_table(estimate, error, df, level, "none")
    is_tested = ~np.isnan(table["p_value"])
    if means <= 2 or not is_tested.any():
        return table
    df = np.broadcast_to(df, estimate.shape)
    ranges = math.sqrt(2) * np.abs(table["t_value"])
    margins = np.full(len(estimate), np.nan)
    for own in np.unique(df[is_tested]).tolist():
        at = is_tested & (df == own)
        table["p_value"][at] = studentized_range.upper_tail(ranges[at], means, own)
        margins[at] = studentized_range.quantile(level, means, own) / math.sqrt(2) * error[at]
    table["conf_low"][is_tested] = (estimate - margins)[is_tested]
    table["conf_high"][is_tested] = (estimate + margins)[is_tested]
    return table
