"""Dates and durations count days."""

import pandas as pd
import pyarrow as pa
import pytest

from tests.support import close, printed, refuses

DAYS = pd.Series(pd.date_range("2024-01-01", periods=12))


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.astype("datetime64[s]"),
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.astype("timestamp[us][pyarrow]"),
        DAYS.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("s", "Asia/Tokyo"))),
        DAYS.dt.date.astype("date32[pyarrow]"),
        DAYS - DAYS[0],
        (DAYS - DAYS[0]).astype("duration[ms][pyarrow]"),
        (DAYS - DAYS[0]).astype(object),
    ],
    ids=lambda times: str(times.dtype),
)
def test_times_count_days(df, times):
    frame = df.assign(t=times)
    fit = frame.reg.fit("y ~ t")
    assert fit.coef["t"] == printed(0.960490)
    assert "counted in days" in str(fit)
    close(frame.reg.fit("y ~ poly(t, 2)").r2, df.reg.fit("y ~ poly(x, 2)").r2)
    assert frame.assign(t=times.where(df.x != 3)).reg.fit("y ~ t").nobs == 11
    with refuses("in the fit"):
        fit.predict({"t": 3})


def test_dates_in_expressions(df):
    frame = df.assign(t=DAYS, start=DAYS[0])
    for term in ("t.dt.day", "I(t - start)"):
        assert frame.reg.fit(f"y ~ {term}").coef.iloc[1] == printed(0.960490)


def test_a_date_is_compared_with_dates(df):
    frame = df.assign(t=DAYS)
    for term, same in [
        ("I(t > '2024-01-05')", "I(x > 5)"),
        ("bs(t, knots=['2024-01-05'])", "bs(x, knots=[5])"),
        (
            "0 + cr(t, knots=[pd.Timestamp('2024-01-05')], lower_bound='2023-12-31')",
            "0 + cr(x, knots=[5], lower_bound=0)",
        ),
    ]:
        close(frame.reg.fit(f"y ~ {term}").coef, df.reg.fit(f"y ~ {same}").coef)
    for term in ("I(t > 2024)", "bs(t, knots=[2024])", "pd.cut(t, [0, 2024, 1e5])"):
        with refuses("are dates|could not be computed"):
            frame.reg.fit(f"y ~ {term}")
    with refuses("pd.to_datetime"):
        frame.reg.fit("y ~ t").predict({"t": "01/05/2024"})
    with refuses("reset_index"):
        frame.set_index("t").reg.fit("y ~ t")


def test_a_duration_is_compared_with_days(df):
    frame = df.assign(t=DAYS, start=DAYS[0])
    for term in ("I(t - start > 4)", "I(t - pd.Timestamp('2024-01-01') > 4)"):
        close(frame.reg.fit(f"y ~ {term}").coef, df.reg.fit("y ~ I(x > 5)").coef)
