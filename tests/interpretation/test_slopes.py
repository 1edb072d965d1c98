import numpy as np
import pandas as pd
import pytest

from tests.interpretation.support import estimate_and_error, mean_row
from tests.support import close, random_frame, refuses, warns_once
from tests.test_absorbed import both, panel


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cov_type": "HC3"}], ids=str)
@pytest.mark.parametrize(
    "terms",
    [
        "x * z * g",
        "poly(x, 3) * h + log(z) + I(x / z)",
        "bs(x, df=5):b + cr(z, df=3, constraints='center')",
        "0 + g:x + np.sin(z):standardize(x) + I(z * (h == 'a'))",
    ],
)
def test_slopes_are_differences_of_predictions(data, terms, options):
    fit, weights = data.reg.fit(f"y ~ {terms}", **options), data.w if options else None
    table = fit.slopes(["x", "z"])
    for name in ("x", "z"):
        above, below = (
            mean_row(fit, data, weights, **{name: data[name] + step}) for step in (1e-5, -1e-5)
        )
        close(table.loc[name].iloc[:2], estimate_and_error(fit, (above - below) / 2e-5), 1e-7)


def test_a_model_without_curves_has_its_coefficients(data):
    fit = data.reg.fit("y ~ x + C(g, Treatment('g002')) + b + C(c)", cov_type="HC1")
    pd.testing.assert_frame_equal(fit.slopes(), fit.tidy().iloc[1:], rtol=1e-9)


def test_factors_give_differences_from_their_reference(data):
    fit = data.reg.fit("y ~ C(h, Sum) * x + I(z > 9) * x + I(v * (g == 'g001'))")
    table = fit.slopes()
    assert table.index.tolist() == [
        *("C(h, Sum)[T.b]", "C(h, Sum)[T.c]", "x", "I(z > 9)[T.True]", "v"),
        *("g[T.g001]", "g[T.g002]", "g[T.g003]"),
    ]
    for name, column, level, reference in [
        ("C(h, Sum)[T.c]", "h", "c", "a"),
        ("I(z > 9)[T.True]", "z", 10, 8),
        ("g[T.g001]", "g", "g001", "g000"),
    ]:
        row = mean_row(fit, data, **{column: level}) - mean_row(fit, data, **{column: reference})
        close(table.loc[name].iloc[:2], estimate_and_error(fit, row))


def test_by_averages_within_rows_and_at_sets_them(data):
    frame = data.assign(key=data.h.mask(data.c == 0))
    fit = frame.reg.fit("y ~ x * g + I(x**2)", weights="w")
    b = fit.coef
    each = b["x"] + 2 * b["I(x ** 2)"] * frame.x + frame.g.map(lambda g: b.get(f"x:g[T.{g}]", 0))
    expected = (each * frame.w).groupby([frame.key, frame.b]).sum() / frame.groupby(
        ["key", "b"]
    ).w.sum()
    table = fit.slopes("x", by=["key", "b"])
    assert table.index.names == ["key", "b", "term"]
    close(table.estimate, expected)
    table = fit.slopes("x", at={"x": [0, 2], "g": "g000"})
    assert table.index.tolist() == [(0, "x"), (2, "x")]
    close(table, fit.t_test(["x", "x + 4 * I(x^2)"]), 1e-8)


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 1e-9), (0, 1e12), (2000, 1), (1e6, 10), (-1.7e9, 1e4)]
)
@pytest.mark.parametrize("terms", ["t + I(t**2)", "poly(t, 3)", "bs(t, df=5)"])
def test_offsets_and_scales_do_not_matter(data, terms, offset, scale):
    frame = data.assign(y=data.y + (data.x - 6) ** 2)
    expected = frame.assign(t=frame.x).reg.fit(f"y ~ {terms}").slopes()
    found = frame.assign(t=offset + scale * frame.x).reg.fit(f"y ~ {terms}").slopes()
    close(found.iloc[:, :2] * scale, expected.iloc[:, :2], 1e-5 if offset < 0 else 1e-6)


def test_logarithms_over_many_orders_of_magnitude(data):
    frame = data.assign(size=10.0 ** np.linspace(-8, 6, len(data)))
    fit = frame.reg.fit("y ~ log(size) + I(x + 1e12)")
    close(fit.slopes("size").estimate, fit.coef["log(size)"] * (1 / frame["size"]).mean(), 1e-8)
    close(fit.slopes("x").estimate, fit.coef.iloc[2], 1e-4)  # the sum is rounded to 1e-4


def test_nanoseconds_as_integers(data):
    frame = data.assign(t=1_700_000_000 * 10**9 + 1_000 * data.c)
    fit = frame.reg.fit("y ~ I((t - 1700000000 * 10**9)**2)")
    close(fit.slopes().estimate, fit.coef.iloc[1] * 2_000 * data.c.mean())


@pytest.mark.parametrize(
    "kind",
    [
        lambda days: days.dt.as_unit("s"),
        lambda days: days.dt.as_unit("ns").dt.tz_localize("Etc/GMT+5"),
        lambda days: days.dt.date,
        lambda days: days.dt.to_period("D"),
        lambda days: days - days.min(),
        lambda days: days.astype("timestamp[ms][pyarrow]"),
    ],
)
def test_dates_give_slopes_per_day(data, kind):
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(data.c, "D")
    frame = data.assign(day=kind(days))
    found = frame.reg.fit("y ~ poly(day, 3) + x + center(day):x").slopes("day")
    close(found, data.reg.fit("y ~ poly(c, 3) + x + center(c):x").slopes("c"), 1e-6)


def test_kinks_jumps_and_gaps(data):
    frame = data.assign(z=data.z.mask(data.h == "a"))
    fit = frame.reg.fit("y ~ np.maximum(c - 10, 0) + I(c * (c >= 20)) + z.fillna(0)")
    _, hinge, jump, filled = fit.coef
    past_knot = (frame.c > 10).mean() + (frame.c == 10).mean() / 2
    expected = [hinge * past_knot + jump * (frame.c >= 20).mean(), filled * frame.z.notna().mean()]
    close(fit.slopes().estimate, expected, 1e-8)
    with warns_once(r"I\(c // 5\) is flat in c at every row"):
        assert frame.reg.fit("y ~ I(c // 5)").slopes().estimate["c"] == 0
    with warns_once("NaN for 'c': some row has no finite derivative"):
        table = frame.reg.fit("y ~ sqrt(c) + x").slopes()
    assert table.estimate.isna().tolist() == [True, False]


def test_a_column_that_others_determine_has_no_slope():
    frame = random_frame().assign(total=lambda d: 1e12 * (d.x + d.z))
    with warns_once("Aliased"):
        fit = frame.reg.fit("y ~ x + z + total + poly(v, 2) + I(v**2)")
    with warns_once("NaN for 'x', 'z', 'total'"):
        table = fit.slopes()
    close(table.loc["v"], frame.reg.fit("y ~ x + z + poly(v, 2)").slopes().loc["v"], 1e-7)


def test_a_slope_runs_through_every_lag():
    fit = panel().reg.fit("y ~ x + lag(x) + lag(log(x), 2) | worker", time="year", unit="worker")
    earlier = fit.design_matrix()["lag(log(x), 2)"].dropna()
    close(fit.slopes().estimate, fit.coef @ [1, 1, np.exp(-earlier).mean()], 1e-8)
    with refuses("year says where each row's lag is"):
        fit.update(". ~ . + year").slopes()


@pytest.mark.filterwarnings("ignore:The robust error")
def test_absorbed_and_standardized_fits():
    fit, dummies = both(panel(), "two", "log(x) * g + z", cluster="worker")
    close(fit.slopes(by="year"), dummies.slopes(["x", "g", "z"], by="year"), 1e-7)
    frame = panel()
    scaled = frame.reg.fit("y ~ x * z").standardized()
    close(
        scaled.slopes().estimate * frame.y.std(), frame.reg.fit("y ~ x * z").slopes().estimate, 1e-8
    )
