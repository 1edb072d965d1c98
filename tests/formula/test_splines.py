"""What splines do beyond patsy's."""

import numpy as np
import pandas as pd
import patsy

from tests.formula.support import values_of
from tests.support import close


def test_splines_continue_beyond_their_bounds(df):
    new = pd.DataFrame({"x": [-3, 20]})
    close(df.reg.fit("y ~ bs(x, df=3)").predict(new), np.polyval(np.polyfit(df.x, df.y, 3), new.x))


def test_two_splines_of_one_column_learn_apart(df):
    first = np.asarray(patsy.bs(df.x, knots=[3]))[:, 0]
    second = np.asarray(patsy.bs(df.x, knots=[8]))[:, 0]
    close(
        values_of(df, "I(bs(x, knots=[3])[:, 0] + bs(x, knots=[8])[:, 0])"),
        first + second,
        atol=1e-15,
    )
