"""The forms in which a function is offered its arguments."""

import numpy as np
import pandas as pd

from tests.formula.support import values_of
from tests.support import close, refuses


def test_an_unknown_function_gets_floats_unless_it_names_levels(df):
    env = {"kind": lambda values: values.map(lambda _: values.dtype.kind) + df.h[values.index]}
    assert df.reg.fit("y ~ kind(w)", env=env).coef.index[1] == "kind(w)[T.fv]"
    assert df.reg.fit("y ~ C(kind(w))", env=env).coef.index[1] == "C(kind(w))[T.iv]"


def test_a_call_that_refuses_is_offered_another_form(df):
    table = np.array([0, 5, 3, 8, 1])
    assert values_of(df, "table[w]", table=table) == table[df.w].tolist()
    holed = df.assign(w=df.w.astype("Int64").mask(df.x == 1))
    assert values_of(holed, "table[w]", table=table) == table[df.w[1:]].tolist()
    assert values_of(holed, "w.fillna(0.5)") == [0.5, *df.w[1:]]
    timed = df.assign(d=pd.to_timedelta(df.x, unit="D"))
    close(values_of(timed, "later(d)", later=lambda days: days + 1), df.x + 1)
    close(values_of(timed, "log(d)"), np.log(df.x))


def test_the_first_refusal_is_the_one_reported(df):
    def refuse(values):
        raise ValueError(f"no {values.dtype}")

    with refuses("ValueError: no float64"):
        df.reg.fit("y ~ refuse(w)")


def test_a_new_row_that_is_missing_predicts_nan(df):
    assert df.reg.fit("y ~ C(z.astype(int) // 3)").predict({"z": np.nan}).isna().all()
