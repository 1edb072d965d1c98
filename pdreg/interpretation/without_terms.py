"""What each fold does for `cv_r2_drop`: fit the whole model, and drop each term from that fit.

Solving each smaller model afresh would cost as many fits as there are terms. That is left for the
few models that `dropping.py` cannot give, or gives no quicker.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pdreg.arrays import Bools, Ints
from pdreg.errors import PdregError
from pdreg.fitting import BoundFormula, prepare_data
from pdreg.interpretation.dropping import WholeFit
from pdreg.linalg import LinearPredictor, Problem, columns_of_new_references, factors_in
from pdreg.model import Options
from pdreg.model_selection.candidates import Terms, make_pool
from pdreg.model_selection.procedure import FixedColumns, Procedure, level_counts
from pdreg.model_selection.trained import OwnColumns, SharedColumns, Trained, as_raw
from pdreg.references import without_spare_references


@dataclass(frozen=True)
class Subsets(FixedColumns):
    """With what each model is, for a fold that must fit from the raw rows."""

    terms: list[Terms]
    whole: BoundFormula
    options: Options


class WithoutEachTerm(Procedure):
    """Of fixed models, the first of which has all the columns, under `unseen="mean"`.

    `choose` is a `Subsets`.
    """

    def fit(self, training: Problem) -> Trained:
        assert isinstance(self.choose, Subsets)
        try:
            found = self._on_shared_columns(training, self.choose)
            found = found or self._on_own_columns(training, self.choose)
        except PdregError:  # these rows are too few or too alike
            found = None
        return found or super().fit(training)

    def _on_shared_columns(self, training: Problem, subsets: Subsets) -> Trained | None:
        """None if a fit to these rows would code its columns otherwise."""
        encoder = None
        if self.relearn is not None:
            if self.relearn.learns_levels:
                return None
            encoder = self.relearn.learning(training.source)
            training = Problem(partial(training.source.derive, encoder.refreshed), self.columns)
        whole = WholeFit(training)
        layout, counts = self.columns.layout, None
        is_dropped = _left_out(subsets.columns, layout.response)
        if not whole.is_full_rank:
            factors = factors_in(layout, np.arange(layout.response))
            counts = level_counts(training.source, layout, factors)
            is_gone = columns_of_new_references(layout, counts)
            if is_gone is None or not _omits_aliased(training, is_gone):
                return None
            is_dropped |= is_gone
        coef = whole.without(is_dropped)
        predictor = LinearPredictor(training.shifted, coef, coef[:0])
        return SharedColumns(predictor, training.response_mean, encoder, counts)

    def _on_own_columns(self, training: Problem, subsets: Subsets) -> Trained | None:
        """None unless each model is just some of the whole one's columns."""
        raw = training.source.derive(as_raw)
        data = prepare_data(raw, [subsets.whole], subsets.options.for_predicting())
        (design,) = data.designs
        problem = Problem.of(data.source, design.shifted_layout)
        model = data.fit(*without_spare_references(design, problem)).model
        pool = make_pool(model.design, frozenset())
        if not pool.is_fitted_by(model):
            return None
        if model.solution.predictor.shifted is not problem.shifted:
            problem = Problem.of(data.source, model.solution.predictor.shifted)
        models = [pool.candidates.columns_of(terms) for terms in subsets.terms]
        coef = WholeFit(problem).without(_left_out(models, len(pool.names)))
        return OwnColumns([model], self.unseen, coef)


def _omits_aliased(training: Problem, is_gone: Bools) -> bool:
    """As in `LinearPredictor`. It takes a fit only if dummies take up shifts."""
    layout = training.shifted.layout
    if not layout.has_cells[layout.anchors.at].any():
        return True
    return training.predictor([np.flatnonzero(~is_gone)]).omits_aliased


def _left_out(models: list[Ints], columns: int) -> Bools:
    is_dropped = np.ones((len(models), columns), bool)
    for row, own in zip(is_dropped, models, strict=True):
        row[own] = False
    return is_dropped
