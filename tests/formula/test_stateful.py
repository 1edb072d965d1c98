"""A user's own stateful transform."""

import pickle

import numpy as np
import patsy

from tests.support import close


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
