"""Ill-conditioned groups and clustered errors, in stacks."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.groups.support import agrees_with_single_fits, stacked_and_single, unstacked
from tests.support import close, exact_fit, random_frame


@pytest.fixture
def frame():
    frame = random_frame(400, levels=7)
    return frame.assign(year=1995.0 + frame.c, n=1 + frame.c % 2)


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_year_and_its_square_to_the_last_digit(frame, weights):
    frame.loc[frame.g == "g003", ["year", "y"]] *= 2.0**40  # which must not coarsen its neighbours
    fits = frame.reg.fit("y ~ x + year + I(year**2)", by="g", weights=weights)
    assert not unstacked(fits)
    for key, rows in frame.groupby("g"):
        design = np.c_[np.ones(len(rows)), rows.x, rows.year, rows.year**2]
        coef, rss = exact_fit(design, rows.y.to_numpy(), weights and rows.w.to_numpy())
        close(fits.coef.loc[key], coef, rtol=1e-15)
        close(fits.glance().rss[key], rss, rtol=1e-13)


@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC3", "weights": "w"}, {"cluster": "c"}, {"frequency": "n"}]
)
@pytest.mark.parametrize(
    "right", ["year + I(year**2)", "h * year + I(year**2)", "0 + x + I(x + z / 1e4)"]
)
def test_ill_conditioned_groups(frame, right, options):
    assert not unstacked(agrees_with_single_fits(frame, f"y ~ {right}", **options))


@pytest.mark.parametrize("closeness", [1e-5, 1e-6, 1e-7, 1e-12, 0])
def test_up_to_aliasing(frame, closeness):
    frame["z"] = frame.z.mask(frame.g < "g003", frame.x + closeness * frame.z)
    fits, singly = stacked_and_single(frame, "y ~ x + z")
    close(fits.coef, singly.coef, rtol=1e-11)
    close(fits.tidy().std_error, singly.tidy().std_error, rtol=1e-8)


def test_rounded_copies_are_aliased(frame):
    frame = frame.assign(x=(frame.x + 100).astype("float32"))
    frame["z"] = frame.z.mask(frame.g == "g000", frame.x * 3).astype("float32")
    fits, _ = stacked_and_single(frame, "y ~ x + z")
    assert fits.coef.z.isna().tolist() == [True] + [False] * 6


@pytest.mark.parametrize("options", [{}, {"weights": "w", "frequency": "n"}])
@pytest.mark.parametrize("right", ["x + z", "1", "0 + x", "center(x) + h"])
def test_clusters(frame, right, options):
    frame["c"] = frame.c.mask(frame.g == "g001", frame.c % 9 + 100).mask(frame.index < 4)
    assert not unstacked(agrees_with_single_fits(frame, f"y ~ {right}", cluster="c", **options))


def test_clusters_against_statsmodels(frame):
    errors = frame.reg.fit("y ~ x + z", by="g", cluster="c").tidy().std_error
    for key, rows in frame.groupby("g"):
        fit = smf.ols("y ~ x + z", rows).fit(cov_type="cluster", cov_kwds={"groups": rows.c})
        close(errors[key], fit.bse)


def test_groups_whose_clusters_are_blind_are_on_their_own(frame):
    frame.loc[frame.g == "g000", "c"] = 1  # a single cluster
    frame.loc[frame.g == "g001", "c"] %= 2  # fewer than coefficients
    frame.loc[frame.g == "g002", "z"] *= frame.c == frame.c[frame.g == "g002"].iloc[0]
    fits, singly = stacked_and_single(frame, "y ~ x + z", cluster="c")
    assert unstacked(fits) == ["g000", "g001", "g002"]
    close(fits.tidy(), singly.tidy(), 1e-7)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3", "weights": "w"}, {"cluster": "c"}])
@pytest.mark.parametrize("right", ["x + z + v", "z + h * x + v", "x + z + v + year + I(year**2)"])
def test_aliased_columns_in_some_groups(frame, right, options):
    frame.loc[frame.g == "g000", "z"] = 0.0
    frame.loc[frame.g == "g001", "z"] = 0.1
    frame.loc[frame.g == "g002", "v"] = 1.5 * frame.x - frame.z
    frame.loc[frame.g == "g003", ["x", "v"]] = 7.0
    assert not unstacked(agrees_with_single_fits(frame, f"y ~ {right}", **options))


@pytest.mark.parametrize(
    "right",
    [
        "h * b",
        "C(h, Sum) * b",
        "0 + h:b",
        "0 + x + h",
        "h + x",
        "x:C(h, Treatment('a')) + v",
        "z + tiny",
    ],
)
def test_which_column_gives_way(frame, right):
    frame.loc[(frame.g < "g003") & (frame.h == "c"), "b"] = False  # an empty cell
    frame.loc[frame.g == "g004", "x"] = (frame.h == "b") * 1.0
    frame = frame.assign(v=frame.v.mask(frame.g == "g005", frame.x), tiny=frame.v * 1e-170)
    agrees_with_single_fits(frame, f"y ~ {right}")


@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC1", "frequency": "n"}, {"cov_type": "HC3", "weights": "w"}]
)
@pytest.mark.parametrize(
    "right", ["x + z | h", "center(x) * b | h + firm", "x + size | firm", "year + I(year**2) | h:b"]
)
def test_absorbed_factors(frame, right, options):
    frame["firm"] = frame.g + (frame.c % (2 + frame.g.str[-1].astype(int) % 3)).astype(str)
    frame["size"] = frame.groupby("firm").v.transform("mean")
    assert not unstacked(agrees_with_single_fits(frame, f"y ~ {right}", **options))


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"cluster": "c"}, {"cluster": "h"}])
@pytest.mark.parametrize("right", ["x | h", "x | c", "1 | h", "x | h + copy", "x | g"])
def test_absorbed_factors_that_are_nested_or_have_lone_rows(frame, right, options):
    agrees_with_single_fits(frame.assign(copy=frame.h), f"y ~ {right}", **options)
