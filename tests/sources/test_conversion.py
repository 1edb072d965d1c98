"""New rows take the fitted columns' types, whatever a file has made of them."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.formula.support import design_of
from tests.support import close, random_frame, refuses

Y = [1.0, 2, 5, 6, 9, 10]
GRADES = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)


def graded():
    return pd.DataFrame({"y": Y, "s": pd.Series(np.repeat(GRADES.categories, 2), dtype=GRADES)})


def test_text_takes_the_fitted_order():
    fit = graded().reg.fit("y ~ I(s >= 'mid')")
    new = pd.DataFrame({"s": ["low", "mid ", "high"], "y": [1.5, 7.5, 7.5]})
    for rows in (new, new.astype({"s": "category"})):
        close(fit.predict(rows), new.y)
        close(fit.predict_interval(rows).fitted, new.y)
        close(fit.evaluate(rows).r2, 1)
    with refuses("s has 'top', which has no place in the order"):
        fit.predict({"s": "top"})


@pytest.mark.parametrize("term", ["s", "C(s, Sum)"])
def test_a_factor_may_have_an_unseen_level_though_it_is_ordered(term):
    fit = graded().reg.fit(f"y ~ {term}")
    close(fit.predict({"s": ["top", "mid"]}, unseen="nan"), [np.nan, 5.5])


@pytest.mark.parametrize("term", ["I(k == 2)", "C(k)", "k.astype(str)", "k.isin([2])"])
@pytest.mark.parametrize("value", ["2", " 2.0", 2.0, np.float32(2)])
def test_a_number_in_any_type(term, value):
    frame = pd.DataFrame({"y": [1, 2, 9, 10, 5, 6], "k": [1, 1, 2, 2, 3, 3]})
    fit = frame.reg.fit(f"y ~ {term}")
    close(fit.predict({"k": value}), [9.5])
    with refuses("k was integers in the fit, but here it holds '2,0'"):
        fit.predict({"k": "2,0"})


def test_a_number_finds_its_text_only_beyond_doubt():
    frame = pd.DataFrame({"y": Y, "code": ["01", "01", "02", "02", "002", "002"]})
    close(frame.reg.fit("y ~ C(code)").predict({"code": 1}), [1.5])
    with refuses("which may be any of '002', '02'"):
        frame.reg.fit("y ~ C(code)").predict({"code": 2}, unseen="nan")
    with refuses("code has '1', which the fitted rows did not"):
        frame.reg.fit("y ~ code").predict({"code": "1"})
    with refuses("code was text in the fit.*dtype=str"):
        frame.reg.fit("y ~ I(code == '01')").predict({"code": 1})


def test_dates_as_text():
    frame = pd.DataFrame({"y": Y, "day": pd.date_range("2020-01-01", periods=6, freq="MS")})
    fit = frame.reg.fit("y ~ I(day > '2020-03-01')")
    close(fit.predict({"day": ["2020/06/05", "2020-02-01 10:00", ""]}), [25 / 3, 8 / 3, np.nan])
    for doubtful in ("06/05/2020", "2020-13-01", 20200605):
        with refuses("day was dates in the fit.*pd.to_datetime"):
            fit.predict({"day": doubtful})


def test_a_clock_time_needs_its_zone():
    naive = pd.Series(pd.date_range("2020-01-01", periods=6, freq="h"))
    aware = naive.dt.tz_localize("Asia/Tokyo")
    frame = pd.DataFrame({"y": Y})
    fit = frame.assign(t=aware).reg.fit("y ~ t.dt.hour")
    close(fit.predict({"t": aware.dt.tz_convert("UTC")}), fit.fitted)
    with refuses("without a time zone.*Asia/Tokyo"):
        fit.predict({"t": naive})
    with refuses("with a time zone"):
        frame.assign(t=naive).reg.fit("y ~ t.dt.hour").predict({"t": aware})


def test_a_row_a_column_or_a_list_of_dicts(df):
    fit = df.reg.fit("y ~ x + g + C(w)")
    pd.testing.assert_series_equal(fit.predict(df.iloc[3]), fit.fitted[3:4])
    close(fit.predict(df.to_dict("records")), fit.fitted)
    numbers = df[["y", "w"]].reg.fit("y ~ w.astype(str)")
    close(numbers.predict(df[["y", "w"]].iloc[3]), numbers.fitted[3:4])
    close(numbers.predict(df.w), numbers.fitted)


def typed_frame(seed):
    frame = random_frame(90, seed)
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2020-02-01") + pd.to_timedelta(rng.integers(120, size=90), "D")
    frame = frame.assign(
        s=pd.Series(rng.choice(GRADES.categories, 90), dtype=GRADES),
        k=frame.c % 3,
        rank=pd.Categorical(frame.c % 3, [2, 0, 1], ordered=True),
        small=rng.choice([0.1, 0.2, 0.7], 90).astype("float32"),
        code=rng.choice(["01", "02", "10"], 90),
        day=day,
        date=day.date,
        clock=(day + pd.to_timedelta(frame.c, "h")).dt.tz_localize("UTC").dt.tz_convert("CET"),
        month=day.to_period("M"),
        wait=pd.to_timedelta(frame.c * 7, "h"),
        band=pd.cut(frame.z, [0, 8.5, 9.5, 30]),
    )
    return frame, frame.mask(rng.random(frame.shape) < 0.05)


TERMS = """x; g; b; s; C(k); code; C(small); day; date; clock; month; wait; band; rank; C(month)
I(s >= 'mid'); I(rank > 0); I(k == 2); k.astype(str); I(small == 0.1); I(~b); g.str[-1]
I(day > '2020-03-01'); date.dt.month; clock.dt.hour; month.dt.month; wait.dt.days; I(h == 'a')"""


def through_parquet(frame):
    stream = io.BytesIO()
    frame.astype({"band": str}).mask(frame.isna()).to_parquet(stream)
    return pd.read_parquet(stream)


TRIPS = {
    "csv": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False))),
    "text": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str),
    "parquet": through_parquet,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "dicts": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("trip", TRIPS)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_trip_changes_no_prediction(trip, seed):
    frame, gappy = typed_frame(seed)
    returned = [TRIPS[trip](new) for new in (frame, gappy, gappy[:1])]
    for term in TERMS.replace("\n", "; ").split("; "):
        fit = frame.reg.fit(f"y ~ {term}")
        (column,) = design_of(frame, f"y ~ {term}")[0].formula.columns[1:]
        with_gaps = fit.fitted.mask(gappy[column].isna())
        for new, expected in zip(returned, [fit.fitted, with_gaps, with_gaps[:1]], strict=True):
            np.testing.assert_allclose(fit.predict(new), expected, rtol=1e-9, err_msg=term)


@pytest.mark.parametrize("trip", TRIPS)
@pytest.mark.parametrize("by", ["k", "code", "small", "b", "month", "band", ["s", "b"]], ids=str)
def test_a_trip_changes_no_group(trip, by):
    frame, _ = typed_frame(0)
    fits = frame.reg.fit("y ~ x", by=by)
    close(fits.predict(TRIPS[trip](frame)), fits.augment().fitted)


def test_the_types_are_plain_data():
    design, _ = design_of(typed_frame(0)[0], "y ~ I(s >= 'mid') + clock.dt.hour + C(k) + g")
    types = json.loads(json.dumps(design.encoder.column_types))
    assert types["s"] == ["text", None, None, True, ["low", "mid", "high"], True]
    assert types["clock"][2] == "CET"
    assert [types[name][0] for name in "ykg"] == ["numbers", "integers", "text"]
