"""Generalised variance inflation factors (Fox and Monette, 1992)."""

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.inference.anova import recoded
from pdreg.linalg.decompose import norms
from pdreg.linalg.factors import triangle
from pdreg.model import Model


def vif(model: Model) -> pd.DataFrame:
    if not model.solution.centred:
        raise PdregError("Variance inflation is measured about the mean. Fit with an intercept.")
    model = recoded(model)
    solution, root = model.solution, model.solution.real_root
    factor = solution.parts.factor - np.outer(
        solution.constant, solution.constant @ solution.parts.factor
    )
    centred = solution.basis.real_columns(factor).T
    rows = []
    for at in model.design.coding.term_columns:
        at = at[solution.parts.kept[at]]
        gvif = np.exp(_log_volume(centred[at]) + _log_volume(root[at])) if len(at) else np.nan
        rows.append((gvif, len(at)))
    index = pd.Index(model.design.formula.term_names, name="term")
    return pd.DataFrame(rows, index=index, columns=["gvif", "df"])


def _log_volume(vectors: Array) -> float:
    """The log of the determinant of the vectors' products."""
    lengths = norms(vectors)
    upper = triangle((vectors / lengths[:, None]).T)
    return 2 * float(np.log(np.abs(upper.diagonal()) * lengths).sum())
