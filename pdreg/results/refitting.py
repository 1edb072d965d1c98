"""What a fit finds by fitting again to parts of its rows: learning curves and the bootstrap."""

from collections.abc import Sequence
from typing import Literal

from pdreg.errors import quiet
from pdreg.model_selection.bootstrap import bootstrap
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.learning import learning_curve
from pdreg.model_selection.validation import ValidationTarget
from pdreg.options import (
    PerRow,
    RandomState,
    UnseenInFolds,
    check_count,
)
from pdreg.results.plotting import FitPlots
from pdreg.results.resampling import Bootstrap, LearningCurve


class FitResampling(FitPlots):
    @quiet
    def learning_curve(
        self,
        sizes: Sequence[float] | None = None,
        *,
        repeats: int = 20,
        random_state: RandomState = 0,
        groups: PerRow = None,
        time: Literal[False] | None = None,
        unseen: UnseenInFolds = "mean",
    ) -> LearningCurve:
        """R² on the training rows and on the rest, for training sets of growing size.

        Parameters
        ----------
        sizes
            Numbers of rows, or fractions of them. By default ten sizes, up to 80% of the rows.
        repeats
            How many random splits to average over.
        random_state, groups, unseen
            As for `cv`.
        time
            As for `loo`.
        """
        target = self._target()
        if groups is None:
            groups = self._groups()
        options = FoldOptions(
            repeats=repeats, random_state=random_state, groups=groups, time=time, unseen=unseen
        )
        table = learning_curve(target, sizes, options)
        return LearningCurve(target.designs[0].formula.text, table, repeats)

    @quiet
    def bootstrap(self, n: int = 1000, *, random_state: RandomState = 0) -> Bootstrap:
        """Refit on rows drawn with replacement, or on clusters if the fit has them.

        Parameters
        ----------
        n
            The number of draws.
        random_state
            An int or a numpy `Generator`.
        """
        target = self._target()
        draws = bootstrap(target, check_count("n", n, 2), random_state)
        noun = "clusters" if self._model.options.estimator.n_clusters else "rows"
        # A search draws other coefficients than those of the model that it chose.
        studies = [] if target.procedure.is_search else self._event_studies()
        return Bootstrap(target.designs[0], draws, self.coef, noun, studies)

    def _target(self) -> ValidationTarget:
        return ValidationTarget.of(self._sample)
