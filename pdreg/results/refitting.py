"""What a fit finds by fitting again to parts of its rows: cross-validation and the bootstrap."""

from collections.abc import Sequence
from typing import Literal

from pdreg.errors import quiet, warn
from pdreg.formula.response_scale import ResponseScale
from pdreg.model_selection.bootstrap import bootstrap
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.learning import learning_curve
from pdreg.model_selection.validation import ValidationTarget, cross_validate
from pdreg.options import (
    PerRow,
    RandomState,
    Scale,
    UnseenInFolds,
    check_count,
)
from pdreg.results.plotting import FitPlots
from pdreg.results.resampling import Bootstrap, LearningCurve
from pdreg.results.validation import CrossValidation


class FitResampling(FitPlots):
    @quiet
    def cv(
        self,
        k: int | Literal["loo"] = 5,
        *,
        repeats: int = 1,
        random_state: RandomState = 0,
        groups: PerRow = None,
        stratify: PerRow = None,
        folds: PerRow = None,
        time: PerRow = None,
        gap: int = 0,
        unseen: UnseenInFolds = "mean",
        scale: Scale = "model",
    ) -> CrossValidation:
        """Cross-validate: predict each fold from a fit to the other rows.

        Parameters
        ----------
        k
            The number of folds, or `"loo"` for one row (or one group) in each.
        repeats
            How many times to shuffle afresh. The scores are averaged.
        random_state
            An int or a numpy `Generator`.
        groups
            Rows of one group stay in one fold. By default the fit's clusters; `False` splits rows.
        stratify
            Each fold gets an even share of each of these labels.
        folds
            Each row's fold, a scikit-learn splitter, or (train, test) pairs of positions in the
            frame. It replaces `k`.
        time
            Cut the distinct times into `k + 1` runs, and predict each but the first from all the
            earlier ones. By default the fit's, unless `groups` or `folds` is given; `False`
            shuffles.
        gap
            With `time`: how many steps just before each fold to leave out of its training rows.
        unseen
            For a row that the other folds cannot predict: `"mean"` scores it as `predict` does
            with that option, and `"nan"` leaves it out.
        scale
            As for `predict`. Each fold is smeared by the residuals of its own training rows.
        """
        options = FoldOptions(k, repeats, random_state, groups, stratify, folds, unseen, time, gap)
        undone = ResponseScale.asked(self._model.design, scale)
        validation = cross_validate(self._target(), options, undone)
        warn(*validation.warnings)
        return CrossValidation(validation)

    def loo(
        self,
        *,
        groups: PerRow = None,
        time: Literal[False] | None = None,
        unseen: UnseenInFolds = "mean",
        scale: Scale = "model",
    ) -> CrossValidation:
        """Leave one row out at a time, or one group: `cv("loo")`.

        Parameters
        ----------
        groups, unseen, scale
            As for `cv`.
        time
            A fit with `time` needs `False` or `groups`, since later rows would predict earlier.
        """
        return self.cv("loo", groups=groups, time=time, unseen=unseen, scale=scale)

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
