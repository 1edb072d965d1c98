"""The caller's names: found wherever the call is made, and fixed when it is."""

import pickle

import numpy as np
import patsy
import pytest

import pdreg
from tests.support import close, refuses

POWER = 2


def raised(values):
    return values**POWER


def test_names_are_found(df):
    def twice(values):
        return 2 * values

    shift = 3
    formula = "y ~ twice(x) + log(z + shift)"
    expected = df.assign(a=twice(df.x), b=np.log(df.z + shift)).reg.fit("y ~ a + b").coef
    for fit in [
        df.reg.fit(formula),
        df.pipe(pdreg.fit, formula),
        df.pipe(lambda d: d.reg.fit(formula)),
        *[df.reg.fit(formula) for _ in range(1)],
        *(df.pipe(lambda d: d.reg.fit(formula)) for _ in range(1)),
    ]:
        close(fit.coef, expected)
    assert [df.reg.fit("y ~ poly(x, d)").df_model for d in (1, 2, 3)] == [1, 2, 3]


def test_values_are_fixed_and_never_stale(df, monkeypatch):
    knots, formula = [2.0], "y ~ raised(x) + bs(z, knots=knots, degree=1)"
    fit = df.reg.fit(formula)
    expected = fit.fitted
    knots[0] = 4.0
    monkeypatch.setitem(globals(), "POWER", 3)
    close(fit.predict(df), expected)
    close(fit.update(". ~ .").fitted, expected)
    close(df.reg.fit(formula).r2, df.reg.fit("y ~ I(x**3) + bs(z, knots=[4], degree=1)").r2)


def test_levels_and_types_are_never_stale(df):
    for levels in (df.w, df.w * 1.0, df.w > 1, df.w + 1):
        frame = df.assign(w=levels)
        expected = patsy.dmatrix(
            "C(w)", frame.assign(w=levels.astype(object))
        ).design_info.column_names
        assert frame.reg.fit("y ~ C(w)").coef.index.tolist() == expected


def test_data_must_be_columns(df):
    xx = df.x.to_numpy()  # noqa: F841
    with refuses("no column 'xx'"):
        df.reg.fit("y ~ xx")
    with refuses("must be columns"):
        df.reg.fit("y ~ I(z * xx)")


def test_imported_look_alikes_do_not_shadow_ours(df):
    from math import log  # noqa: F401

    from numpy import poly  # noqa: F401
    from patsy import center  # noqa: F401

    close(
        df.reg.fit("y ~ log(z) + poly(x, 1) + center(e)").r2, df.reg.fit("y ~ np.log(z) + x + e").r2
    )


def test_a_stateful_transform_of_the_users(df):
    class FromLowest:
        def memorize_chunk(self, x):
            self.lowest = min(x)

        def memorize_finish(self):
            pass

        def transform(self, x):
            return np.log1p(x - self.lowest)

    lifted = patsy.stateful_transform(FromLowest)  # noqa: F841
    fit = df.reg.fit("y ~ lifted(x)")
    close(pickle.loads(pickle.dumps(fit)).predict(df[5:]), df.reg.fit("y ~ log(x)").fitted[5:])


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "x.rank()",
        "g.astype('category').cat.codes",
        "x.shift(1)",
        "I(z > np.median(z))",
        "demean(z)",
        "capped(z)",
        "pd.cut(z, 2)",
    ],
)
def test_looking_at_other_rows_fits_but_cannot_predict(df, term):
    demean, capped = (lambda v: v - v.mean()), (lambda v: v.clip(upper=v.quantile(0.95)))  # noqa: F841
    fit = df.reg.fit(f"y ~ {term}")
    assert 0 < fit.r2 < 1
    for call in (lambda: fit.predict(df[-2:]), fit.cv, fit.loo, fit.learning_curve):
        with refuses(r"center\(x\)"):
            call()


@pytest.mark.parametrize(
    "term",
    [
        "z.clip(1, 4)",
        "g.str.upper()",
        "pd.cut(z, [0, 2, 9])",
        "g.map({'a': 1, 'b': 5, 'c': 2})",
        "x.apply(lambda x: x % 5)",
    ],
)
def test_row_by_row_code_predicts(df, term):
    fit = df.reg.fit(f"y ~ {term}")
    close(fit.predict(df[-2:]), fit.fitted[-2:])
