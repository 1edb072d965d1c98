"""The models of every size on a search's path, as one procedure.

A stepwise path is nested, so its models need not be solved one by one.
"""

from pdreg.linalg import Problem, nested_predictor
from pdreg.model_selection import tuning
from pdreg.model_selection.procedure import Procedure
from pdreg.model_selection.trained import SharedColumns, Trained


class BySize(Procedure):
    def fit(self, training: Problem) -> Trained:
        if self.relearn is not None or not tuning.NESTED_MODELS.pays_at(self.models):
            return super().fit(training)
        models = self.choose(training, False)
        predictor = nested_predictor(training, models)
        if predictor is None:
            return Procedure.fit(self._replace(choose=lambda *_: models), training)
        return SharedColumns(predictor, training.response_mean)
