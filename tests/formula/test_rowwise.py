"""A variable that looks at other rows can be fitted, but cannot predict."""

import pytest

from tests.support import close, refuses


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


@pytest.mark.parametrize("name", ["rank", "mean", "shift", "cumsum", "groupby"])
def test_a_function_is_not_judged_by_its_name(df, name):
    fit = df.reg.fit(f"y ~ {name}(x)", env={name: lambda values: values * 2})
    close(fit.predict(df[-2:]), df.reg.fit("y ~ x").fitted[-2:])


def test_the_length_of_a_column_is_no_aggregate(df):
    fit = df.reg.fit("y ~ I(x + np.ones(len(x)))")
    close(fit.predict(df[-2:]), fit.fitted[-2:])
    with refuses("other rows"):
        df.reg.fit("y ~ I(x / len(x))").predict(df[-2:])


def test_it_may_show_only_on_the_new_rows(df):
    fit = df.reg.fit("y ~ carried(z)", env={"carried": lambda values: values.ffill()})
    close(fit.predict(df), fit.fitted)
    with refuses("other rows"):
        fit.predict(df.assign(z=df.z.mask(df.x == 5)))
