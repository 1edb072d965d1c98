"""`lag` and `diff` against columns made by pandas' groupby-shift on the full, sorted panel."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg.dask  # noqa: F401
from tests.support import close, forcing, random_frame, refuses

PANEL = {"time": "t", "unit": "firm"}


@pytest.fixture
def panel():
    """Shuffled, with rows absent, and with the lags as columns."""
    frame = random_frame(240).assign(firm=np.arange(240) // 12, t=2000 + 2 * (np.arange(240) % 12))
    frame.loc[[5, 50], "x"] = np.nan
    kept = frame.sample(frac=0.9, random_state=0).index
    earlier = frame.loc[kept].reindex(frame.index).groupby(frame.firm)
    for name in ("x", "y", "h", "b", "c"):
        frame[f"{name}1"] = earlier[name].shift(1)
    frame["x2"], frame["x_next"] = earlier.x.shift(2), earlier.x.shift(-1)
    return frame.loc[kept].astype({"b1": "boolean"})


@pytest.mark.parametrize("in_a_grid", [True, False])
@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("lag(x)", "x1"),
        ("lag(k=2, x=x)", "x2"),
        ("lag(x, -1)", "x_next"),
        ("lag(x, 0)", "x"),
        ("diff(x)", "I(x - x1)"),
        ("diff(diff(x))", "I(x - 2 * x1 + x2)"),
        ("lag(log(x + 9))", "log(x1 + 9)"),
        ("lag(x > 6)", "I(x1 > 6)"),
        ("lag(b)", "b1"),
        ("lag(h)", "h1"),
        ("lag(C(h, Sum))", "C(h1, Sum)"),
        ("C(lag(c % 3))", "C(c1 % 3)"),
        ("lag(h).fillna('none')", "h1.fillna('none')"),
        ("lag(x).fillna(0)", "x1.fillna(0)"),
        ("np.where(lag(x).isna(), 0, lag(x))", "x1.fillna(0)"),
        ("bs(lag(x), df=4)", "bs(x1, df=4)"),
        ("lag(center(x))", "x1"),
        ("diff(center(x))", "I(x - x1)"),
        ("lag(poly(x, 2))", "poly(x1, 2)"),
    ],
)
def test_terms(panel, term, by_hand, in_a_grid):
    with forcing(in_a_grid, "find lags in a grid of units by times"):
        ours, theirs = panel.reg.fit(f"y ~ {term}", **PANEL), panel.reg.fit(f"y ~ {by_hand}")
        close(ours.fitted, theirs.fitted)
        close(ours.predict(panel[::-1]), theirs.predict(panel[::-1]))
        close(ours.cv(time=False).predictions, theirs.cv().predictions)


@pytest.mark.parametrize(
    "as_time",
    [
        lambda t: t.astype(float),
        lambda t: t.astype("UInt16"),
        lambda t: t / 8,
        lambda t: t.astype("category"),
        lambda t: pd.Categorical(t.astype(str), ordered=True),
        lambda t: pd.to_datetime(t.astype(str)),
        lambda t: pd.to_datetime(t.astype(str), utc=True),
        lambda t: pd.to_datetime(t.astype(str)).dt.date,
        lambda t: pd.to_datetime(t.astype(str)).dt.to_period("M"),
    ],
)
def test_types_of_time(panel, as_time):
    fit = panel.assign(t=as_time(panel.t)).reg.fit("y ~ lag(x)", **PANEL)
    close(fit.fitted, panel.reg.fit("y ~ x1").fitted)
    close(fit.cv().predictions, panel.reg.fit("y ~ x1", time="t").cv().predictions)


def test_a_time_that_no_unit_has_is_a_gap_only_for_regular_times(panel):
    frame = panel[panel.t != 2010]
    assert frame.reg.fit("y ~ lag(z)", **PANEL).fitted[frame.t == 2012].isna().all()
    dated = frame.assign(t=pd.to_datetime(frame.t.astype(str)))
    assert dated.reg.fit("y ~ lag(z)", **PANEL).fitted[frame.t == 2012].notna().any()


def test_new_rows_take_the_fitted_step(panel):
    fit = panel.reg.fit("y ~ lag(x)", **PANEL)
    new = pd.DataFrame({"firm": 99, "t": [2030, 2034, 2035, 2036], "x": [1.0, 2, 3, 4]})
    close(fit.predict(new), [np.nan, np.nan, np.nan, fit.coef @ [1, 2]])
    close(
        pickle.loads(pickle.dumps(fit)).update("y ~ lag(x, 2)").coef, panel.reg.fit("y ~ x2").coef
    )
    assert fit.evaluate(panel).r2 == pytest.approx(fit.r2)
    with refuses("need the unit= column 'firm'"):
        fit.predict(new.drop(columns="firm"))
    with refuses("was numbers in the fit, but is dates"):
        fit.predict(new.assign(t=pd.to_datetime(new.t.astype(str))))


def test_resampling_keeps_the_lags_of_the_whole_frame(panel):
    ours = panel.reg.fit("diff(y) ~ bs(lag(x), df=4) + C(lag(c), Sum)", **PANEL)
    theirs = panel.reg.fit("I(y - y1) ~ bs(x1, df=4) + C(c1, Sum)", time="t")
    close(ours.cv(2).predictions, theirs.cv(2).predictions, 1e-7)
    close(ours.cv(time=False).predictions, theirs.cv(time=False).predictions, 1e-7)
    ours, theirs = ours.update("y ~ lag(x)"), theirs.update("y ~ x1")
    close(ours.bootstrap(5).coef, theirs.bootstrap(5).coef)


def test_copies_share_their_rows_lag(panel):
    counts = {"frequency": panel.c % 3}
    ours = panel.reg.fit("y ~ bs(lag(x), df=4)", **PANEL, **counts).cv(time=False)
    theirs = panel.reg.fit("y ~ bs(x1, df=4)", **counts).cv()
    close(pickle.loads(pickle.dumps(ours)).predictions, theirs.predictions)


def test_groups_are_lagged_on_their_own(panel):
    frame = panel.assign(t=panel.t * (1 + panel.firm % 2))
    fits = frame.reg.fit("y ~ lag(x)", time="t", by="firm")
    by_hand = frame.reg.fit("y ~ x1", by="firm")
    close(fits.tidy(), by_hand.tidy())
    close(fits.predict(frame), by_hand.predict(frame))
    halves = frame.assign(half=frame.firm % 2, firm=frame.firm // 2)
    fits = pickle.loads(pickle.dumps(halves.reg.fit("y ~ lag(x)", by="half", **PANEL)))
    close(fits.cv(), halves.reg.fit("y ~ x1", by="half", time="t").cv())


def test_a_row_without_a_time_is_dropped_only_under_a_lag(panel):
    frame = panel.assign(t=panel.t.where(panel.firm != 3), firm=panel.firm.where(panel.firm != 4))
    assert frame.reg.fit("y ~ z", **PANEL).n_dropped == 0
    others = panel[~panel.firm.isin([3, 4])]
    close(frame.reg.fit("y ~ lag(x)", **PANEL).coef, others.reg.fit("y ~ x1").coef)


def test_the_users_own_function_wins(panel):
    fit = panel.reg.fit("y ~ lag(x)", env={"lag": lambda x: 2 * x})
    close(fit.fitted, panel.reg.fit("y ~ x").fitted)


def test_refusals(panel):
    with refuses("lag\\(x\\) needs to know each row's time"):
        panel.reg.fit("y ~ lag(x)")
    with refuses("there is t 20.. in .* rows .*unit="):
        panel.reg.fit("y ~ lag(x)", time="t")
    twice = pd.concat([panel, panel.loc[[13]]])
    with refuses("there is firm 1 with t 2002 in 2 rows \\(index 13, 13\\)"):
        twice.reg.fit("y ~ diff(x)", **PANEL)
    with refuses("text has no order"):
        panel.reg.fit("y ~ lag(x)", time="h")
    with refuses("one whole number"):
        panel.reg.fit("y ~ lag(x, [1, 2])", **PANEL)
    with refuses("lag\\(x\\) is not available on a Dask frame"):
        dd.from_pandas(panel, 2).reg.fit("y ~ lag(x)", **PANEL)
    fit = panel.reg.fit("y ~ lag(x)", **PANEL)
    with refuses("lag\\(x\\) is not available on a Dask frame"):
        fit.predict(dd.from_pandas(panel, 2))
    with refuses("leaves a lag undefined"):
        fit.plot("fit")
    with refuses("looks at other rows"):
        fit.update("y ~ lag(f(z))", env={"f": lambda z: z - z.mean()}).cv()
