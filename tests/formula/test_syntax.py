"""Python beyond operators and calls."""

import pickle

import numpy as np
import pytest

from tests.support import close, refuses


@pytest.mark.parametrize(
    "term",
    [
        "I([2 * x for x in x])",
        "x.apply(lambda value: exp(log(2 * value)))",
        "I((lambda value: value + x)(x))",
        "I(2 * x if flag else z)",
        "I(center(z) if not flag else 2 * x)",
        "np.column_stack([z, 2 * x])[:, 1]",
        "np.add(*[x, x])",
        "np.clip(2 * x, **bounds)",
        "I([float(f'{2 * value:>9}') for value in x])",
        "I(x * {'two': 2}['two'])",
    ],
)
def test_any_expression_can_be_a_variable(df, term):
    env = {"flag": True, "bounds": {"a_min": 0, "a_max": 99}}
    fit = df.reg.fit(f"y ~ {term}", env=env)
    close(fit.coef, np.polyfit(2 * df.x, df.y, 1)[::-1])
    close(pickle.loads(pickle.dumps(fit)).predict(df[:3]), fit.fitted[:3])


@pytest.mark.parametrize("term", ["I((a := x))", "I(await x)", "bs(x, df=4, df=5)"])
def test_statements_are_refused(df, term):
    with refuses("not a Python expression"):
        df.reg.fit(f"y ~ {term}")


def test_a_refit_uses_an_f_string_as_typed(df):
    term = 'C([f"{v:>3}" for v in g])'
    fit = df.reg.fit(f"y ~ {term}").update(". ~ . + x").update(". ~ . + z")
    assert fit.formula == f"y ~ {term} + x + z"
    close(fit.coef, df.reg.fit("y ~ g + x + z").coef)
