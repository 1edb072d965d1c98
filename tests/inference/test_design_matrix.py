import dask.dataframe as dd
import numpy as np
import patsy

import pdreg.dask  # noqa: F401
from tests.support import close, refuses

TERMS = "x * g + C(h, Sum):z + bs(v, df=4)"


def test_it_is_patsy_s_matrix_on_the_whole_index(data):
    frame = data.assign(x=data.x.mask(data.c == 0)).set_axis(data.index[::-1])
    fit = frame.reg.fit(f"y ~ {TERMS}")
    expected = patsy.dmatrix(TERMS, frame.dropna(), return_type="dataframe").reindex(frame.index)
    matrix = fit.design_matrix()
    assert (list(matrix), list(matrix.index)) == (list(fit.coef.index), list(frame.index))
    close(matrix, expected[matrix.columns], atol=1e-12)
    close(fit.design_matrix(frame.drop(columns="y").tail()), matrix.tail())
    with refuses("g has 'new'.*It has no column"):
        fit.design_matrix(frame.assign(g="new"))


def test_absorbed_factors_have_no_columns_and_dask_stays_lazy(data):
    fit = dd.from_pandas(data, npartitions=3).reg.fit("y ~ x + log(z) | c")
    close(fit.design_matrix().compute(), np.transpose([data.x, np.log(data.z)]))
    close(fit.design_matrix({"x": 2, "z": 1}), [[2, 0]])
