"""A penalised fit as a procedure, so that each fold chooses its own penalty.

Its held-out rows then play no part in that choice. The least error on the path does not have that
property, and flatters the fit.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pdreg.arrays import Ints
from pdreg.fitting import BoundFormula
from pdreg.linalg import Problem
from pdreg.model import Options
from pdreg.model_selection.procedure import Procedure
from pdreg.model_selection.recipes import Entry, Recipe, fit_folds_of
from pdreg.model_selection.validation import ValidationTarget
from pdreg.penalized.fitting import penalized_sample, refit_penalized
from pdreg.penalized.method import Method
from pdreg.penalized.model import PenalizedModel
from pdreg.penalized.warnings import penalized_warnings
from pdreg.rows import Source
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
    def of_method(cls, sample: Sample[PenalizedModel], method: Method) -> PenalizedTarget:
        model = sample.model
        design = model.design
        procedure = procedure_of(model, method)
        return cls(procedure, [sample], sample.source(), [design], design.coding.names)

    def __reduce__(self) -> tuple[object, ...]:
        return PenalizedTarget, super().__reduce__()[1]

    @property
    def method_name(self) -> str:
        assert isinstance(self.model, PenalizedModel)
        return self.model.name


def penalized_recipe(
    model: PenalizedModel,
    method: Method,
    as_result: Callable[[Sample[PenalizedModel], Method], object],
) -> Recipe:
    """For `compare`."""
    bound = BoundFormula.of(model.design)
    asked = method._replace(folds=method.folds.for_other_rows())

    def run(source: Source, options: Options) -> Entry:
        sample, settled = penalized_sample(source, bound, options, asked)
        own = sample.model
        return Entry(
            result=as_result(sample, settled),
            design=own.design,
            df_model=float(own.path.df[own.choice.place] + own.solution.sums.df_absorbed),
            residuals=own.solution.residuals,
            fit_folds=partial(fit_folds_of, procedure_of(own, settled)),
            warnings=penalized_warnings(own),
        )

    return Recipe(bound, model.options, run, model.name, asked.folds)
