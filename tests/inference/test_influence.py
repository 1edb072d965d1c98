"""`augment()`."""

import numpy as np

from tests.support import close, refuses


def test_augment(df):
    with refuses("prefix"):
        df.assign(resid=0).reg.fit("y ~ x").augment()
    wild = df.assign(y=df.y.mask(df.x == 5, 1e12), resid=0)
    others = wild.query("x != 5").reg.fit("y ~ x")
    mean = others.predict_interval(wild[4:5]).iloc[0]
    expected = (1e12 - mean.fitted) / np.hypot(mean.std_error, others.sigma)
    close(wild.reg.fit("y ~ x").augment("fit_").fit_student_resid[4], expected)
