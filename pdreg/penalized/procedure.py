"""A penalised fit as a procedure, so that each fold chooses its own penalty.

Its held-out rows then play no part in that choice. The least error on the path does not have that
property, and flatters the fit.
"""

from functools import partial
from typing import cast

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.fitting import BoundFormula
from pdreg.linalg import Problem
from pdreg.model_selection.procedure import Procedure
from pdreg.model_selection.trained import OwnColumns, Trained
from pdreg.model_selection.validation import ValidationTarget
from pdreg.penalized.fitting import refit_penalized
from pdreg.penalized.method import Method
from pdreg.penalized.model import PenalizedModel
from pdreg.sample import Sample


def procedure_of(model: PenalizedModel, method: Method) -> Procedure:
    """It shares no columns, so all that it does is in `refit`."""
    refit = partial(refit_penalized, BoundFormula.of(model.design), model.options, method)
    shifted = model.solution.predictor.shifted
    return Procedure(shifted, _every_column, 1, True, None, refit, shares_columns=False)


def _every_column(training: Problem, is_recoded: bool) -> list[Ints]:
    return [np.arange(training.shifted.layout.response)]


class PenalizedTarget(ValidationTarget):
    @classmethod
    def of_method(cls, sample: Sample, method: Method) -> "PenalizedTarget":
        model = cast(PenalizedModel, sample.model)
        design = model.design
        procedure = procedure_of(model, method)
        return cls(procedure, [sample], sample.source(), [design], design.coding.names)

    def __reduce__(self) -> tuple[object, ...]:
        return PenalizedTarget, super().__reduce__()[1]

    @property
    def method_name(self) -> str:
        return cast(PenalizedModel, self.model).name

    def coefficients(self, trained: Trained) -> Floats:
        """NaN for a column that the fold's fit does not have."""
        found = {}
        if isinstance(trained, OwnColumns):
            (model,) = trained.models
            found = dict(zip(model.design.coding.names, model.solution.coef, strict=True))
        return np.array([found.get(name, np.nan) for name in self.names])
