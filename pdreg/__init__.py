"""Linear regression, tests and cross-validation for pandas. Importing it adds `df.reg`.

    fit = df.reg.fit("y ~ x1 + x2")          # one model: print it, or take fit.tidy()
    fit.cv(k=5).r2                           # how well it will do on new rows
    df.reg.compare(["y ~ x1", "y ~ x1 + x2"])
    df.reg.select("y ~ .")
    df.reg.lasso("y ~ .")                    # or ridge: shrink, to predict better
    pdreg.table([fit, other]).to_latex()     # fits side by side, for a paper

`pdreg.fit`, `pdreg.compare` and `pdreg.select` are the same, as typed functions of a frame.
"""

from pdreg import accessor as accessor
from pdreg.api import compare, fit, select
from pdreg.api_penalized import lasso, ridge
from pdreg.errors import PdregError, PdregWarning
from pdreg.results.base import Summary
from pdreg.results.choice import Comparison, Selection
from pdreg.results.fit import Fit
from pdreg.results.grouped import GroupedFit
from pdreg.results.loading import load
from pdreg.results.penalized import PenalizedFit
from pdreg.results.resampling import Bootstrap, LearningCurve
from pdreg.results.table import Table, table
from pdreg.results.validation import CrossValidation

__version__ = "0.2.0"
__all__ = [
    "Bootstrap",
    "Comparison",
    "CrossValidation",
    "Fit",
    "GroupedFit",
    "LearningCurve",
    "PdregError",
    "PdregWarning",
    "PenalizedFit",
    "Selection",
    "Summary",
    "Table",
    "compare",
    "fit",
    "lasso",
    "load",
    "ridge",
    "select",
    "table",
]
