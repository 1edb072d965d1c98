"""Generalised variance inflation factors (Fox and Monette, 1992).

    GVIF = det(X_t' X_t) * det(V_t)

for a term's centred columns `X_t`, and the covariance `V_t` of its coefficients at sigma 1.
It is also that of all the other terms as one, which is quicker to find if they are narrower.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, norms
from pdreg.errors import PdregError
from pdreg.inference.anova import recoded
from pdreg.linalg import coefficient_vectors, qr_triangle, written_out
from pdreg.model import Model
from pdreg.rows import Source


def vif(model: Model, rows: Callable[[], Source]) -> pd.DataFrame:
    if not model.solution.sums.df_constant:
        raise PdregError("Variance inflation is measured about the mean. Fit with an intercept.")
    model = recoded(model, rows)
    solution = model.solution
    coefficients = coefficient_vectors(solution)
    slopes = np.concatenate([np.empty(0, int), *model.design.coding.term_columns])
    slopes = slopes[~solution.is_aliased[slopes]]
    table = []
    for at in model.design.coding.term_columns:
        at = at[~solution.is_aliased[at]]
        gvif = np.nan
        if len(at):
            fewer = at if 2 * len(at) <= len(slopes) else np.setdiff1d(slopes, at)
            vectors = solution.column_vectors(fewer, centred=True), written_out(coefficients[fewer])
            gvif = np.exp(sum(map(_log_determinant, vectors))) if len(fewer) else 1.0
        table.append((gvif, len(at)))
    index = pd.Index(model.design.formula.term_names, name="term")
    return pd.DataFrame(table, index=index, columns=["gvif", "df"])


def _log_determinant(vectors: Floats) -> float:
    """`log(det(A A'))` for A of shape (k, rank)."""
    lengths = norms(vectors)
    upper = qr_triangle((vectors / lengths[:, None]).T)
    return 2 * float(np.log(np.abs(upper.diagonal()) * lengths).sum())
