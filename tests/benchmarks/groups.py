"""Many small groups, with what a plain formula lacks: transforms, clusters and rare levels."""

from functools import cache, partial

import numpy as np
import polars as pl
import polars_ds
import polars_ols  # noqa: F401

import pdreg  # noqa: F401
from tests.benchmarks.harness import Job, numbers

GROUPS, ROWS = 5_000, 100
SHARES = {"a": 0.5, "b": 0.3, "c": 0.17, "d": 0.01, "e": 0.01, "f": 0.01}


@cache
def grouped():
    frame, rng = numbers(GROUPS * ROWS, 2), np.random.default_rng(1)
    return frame.assign(
        g=rng.permutation(len(frame)) // ROWS,
        year=rng.integers(1990, 2021, len(frame)),
        c=rng.integers(25, size=len(frame)),
        k=rng.choice(list(SHARES), len(frame), p=list(SHARES.values())),
    )


def by_group(right, columns, has_empty_columns=False, **options):
    """The peers get the same span as expressions, and all report the slope of x0.

    With a column of zeros polars-ds gives NaN, and polars-ols can give only the coefficients.
    """
    frame = grouped()
    table, columns = pl.from_pandas(frame), {"x0": pl.col("x0"), **columns}

    def ours():
        tidy = frame.reg.fit(f"y ~ x0 + {right}", by="g", **options).tidy()
        return tidy.estimate.xs("x0", level="term")

    def each_group(fits):
        found = table.with_columns(**columns).group_by("g").agg(fits.alias("fit")).sort("g")
        return found["fit"]

    def ols(**how):
        found = each_group(pl.col("y").least_squares.ols(*columns, add_intercept=True, **how))
        return found.explode() if found.dtype == pl.List else found

    def ols_with_tests():
        return ols(mode="statistics").struct["coefficients"].list.first()

    def ols_by_svd():
        return ols(mode="coefficients", solve_method="svd").struct["x0"]

    def ds():
        found = each_group(polars_ds.lin_reg_report(*columns, target="y", add_bias=True))
        return found.list.first().struct["beta"]

    if has_empty_columns:
        return ours, {"polars-ols, no tests": ols_by_svd, "polars-ds": ds}
    return ours, {"polars-ols": ols_with_tests, "polars-ds": ds}


CENTRED = pl.col("x1") - pl.col("x1").mean().over("g")
YEAR = pl.col("year").cast(float)
DUMMIES = {level: (pl.col("k") == level).cast(float) for level in list(SHARES)[1:]}

JOBS = [
    Job(f"5,000 groups of 100 rows, {name}", make, 3)
    for name, make in {
        "center": partial(by_group, "center(x1)", {"centred": CENTRED}),
        "poly": partial(by_group, "poly(x1, 2)", {"centred": CENTRED, "square": CENTRED**2}),
        "a year and its square": partial(
            by_group, "year + I(year**2)", {"year": YEAR, "square": YEAR**2}
        ),
        "clustered (peers: not)": partial(by_group, "x1", {"x1": pl.col("x1")}, cluster="c"),
        "rare levels": partial(by_group, "k", DUMMIES, has_empty_columns=True),
    }.items()
]
