"""Each group's transforms learn from its own rows, though the groups share stacks."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.groups.support import agrees_with_single_fits, stacked_and_single, unstacked
from tests.support import close, random_frame


@pytest.fixture
def frame():
    """Groups of unequal sizes, each around another x, with gaps."""
    frame = random_frame(360, levels=6)
    frame = frame[(frame.index < 200) | (frame.g < "g003")]
    return frame.assign(
        x=frame.x + 3 * frame.g.str[1:].astype(int),
        z=frame.z.mask(frame.c < 3),
        n=1 + frame.c % 3,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.c, "D"),
    )


@pytest.mark.parametrize("options", [{}, {"weights": "w", "frequency": "n", "cov_type": "HC1"}])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ center(x) * h",
        "y ~ 0 + center(z)",
        "standardize(y) ~ standardize(x, ddof=1) + center(day)",
        "y ~ poly(x, 3) + z",
        "y ~ poly(x, 2, raw=True)",
        "y ~ I(center(log(x)) ** 2) + center(c)",
        "y ~ impute(z) + x",
        "y ~ poly(impute(z, 'mean'), 2)",
        "y ~ impute(center(z))",
        "y ~ bs(x, df=4)",
        "y ~ ns(z, df=3) + cr(x, df=3, constraints='center')",
    ],
)
def test_learned_within_each_group(frame, formula, options):
    assert not unstacked(agrees_with_single_fits(frame, formula, **options))


def test_against_pandas(frame):
    fits = frame.reg.fit("y ~ center(x) + impute(z)", by="g")
    for key, rows in frame.groupby("g"):
        design = np.c_[np.ones(len(rows)), rows.x - rows.x.mean(), rows.z.fillna(rows.z.median())]
        close(fits.coef.loc[key], np.linalg.lstsq(design, rows.y, rcond=None)[0])


@pytest.mark.parametrize(
    ("right", "x"),
    [
        ("center(x)", lambda rows: 0.3 + 1e-17 * rows.c),  # constant but for rounding
        ("poly(x, 2)", lambda rows: rows.c % 2),
        ("impute(x)", lambda rows: np.nan),
        ("ns(x, df=3)", lambda rows: 1.0),
        ("log(standardize(x) + 4)", lambda rows: rows.x.mask(rows.index == rows.index[0], -15)),
    ],
)
def test_a_group_that_cannot_learn_is_on_its_own(frame, right, x):
    frame.loc[frame.g == "g002", "x"] = x(frame[frame.g == "g002"])
    fits, singly = stacked_and_single(frame, f"y ~ v + {right}")
    assert unstacked(fits) == ["g002"]
    close(fits.tidy(), singly.tidy(), 1e-7)


@pytest.mark.parametrize(
    "right", ["qcut(x, 2)", "impute(h)", "I(center(x) > 0)", "center(x).abs()", "center(x=x)"]
)
def test_other_transforms_are_learned_within_groups_too(frame, right):
    fits, singly = stacked_and_single(frame, f"y ~ v + {right}")
    close(fits.tidy(), singly.tidy())


@pytest.mark.parametrize("test", ["center(x) > -4", "x > 6"])
def test_rows_that_are_dropped_after_learning(frame, test):
    formula = f"y ~ center(v) + np.where({test}, center(x), np.nan)"
    fits, singly = stacked_and_single(frame, formula)
    close(fits.tidy(), singly.tidy())


def test_a_pickle_predicts(frame):
    fits = frame.reg.fit("y ~ poly(x, 2) + bs(v, df=4)", by="g")
    close(pickle.loads(pickle.dumps(fits)).predict(frame[:3]), fits.predict(frame)[:3])
