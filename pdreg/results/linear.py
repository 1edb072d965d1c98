"""What every single fit can do, penalised or not: predict, be scored on other rows, be saved."""

from collections.abc import Callable, Mapping
from typing import Literal

import pandas as pd

from pdreg.arrays import Floats
from pdreg.errors import PdregError, quiet, warn
from pdreg.formula.response_scale import ResponseScale
from pdreg.inference import holdout, prediction
from pdreg.inference.original import WayBack
from pdreg.model import LinearModel
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.validation import ValidationTarget, cross_validate
from pdreg.options import PerRow, RandomState, Scale, Unseen, UnseenInFolds
from pdreg.results.base import Result, Summary
from pdreg.results.validation import CrossValidation
from pdreg.rows import Rows, Source
from pdreg.sample import Sample
from pdreg.saving import whole
from pdreg.saving.fields import Facts
from pdreg.saving.file import FilePath
from pdreg.sources.columns import FloatSeries
from pdreg.sources.frame import new_source

NewData = pd.DataFrame | Mapping[str, object]

NEEDS_ROWS = (
    "This needs the fitted rows, which a loaded result lacks. Fit again on the data first; a "
    "Fit does that with update(data=...)."
)
NEEDS_PROCEDURE = (
    "This loaded result cannot be repeated on other rows: its file could not hold its folds or all "
    "its candidates, or load() was not given their functions in env=. Fit it again first."
)


class LinearFit[M: LinearModel](Result):
    def __init__(self, model: M, sample: Sample[M] | None) -> None:
        self._model = model
        self._rows = sample
        self._sums = model.solution.sums

    @property
    def formula(self) -> str:
        """The formula's text."""
        return self._model.design.formula.text

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return int(self._sums.nobs)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value or a weight of 0."""
        return self._model.n_dropped

    @property
    def r2(self) -> float:
        """The share of the variance that the model explains in this sample, `1 - rss / tss`."""
        return float(self._sums.r2)

    @property
    def within_r2(self) -> float:
        """The share that the slopes explain of what absorbed effects leave; NaN without any."""
        return float(self._sums.within_r2)

    @property
    def rmse(self) -> float:
        """The root of the (weighted) mean squared residual."""
        return float(self._sums.rmse)

    @property
    def coef(self) -> FloatSeries:
        """The coefficients, by name and in the data's units; NaN where aliased."""
        return self._by_term(self._model.solution.coef.copy(), "estimate")

    @property
    def fixed_effects(self) -> dict[str, FloatSeries]:
        """Each absorbed factor's effects, by level. They and `X @ coef` add up to `fitted`.

        The first factor's hold the constant, and any other's first level has 0.
        """
        factors = self._model.design.encoder.absorbed.values()
        found = self._model.solution.predictor.fixed_effects()
        return {
            ":".join(factor.columns): pd.Series(effects, factor.levels(), name="effect", copy=False)
            for factor, effects in zip(factors, found, strict=True)
        }

    @property
    @quiet
    def fitted(self) -> FloatSeries:
        """The fitted values, on the frame's whole index, with NaN at rows that were not used."""
        return self._per_row(self._model.solution.fitted_values, "fitted")

    @property
    @quiet
    def resid(self) -> FloatSeries:
        """The response less the fitted values, never weighted, on the frame's whole index."""
        return self._per_row(self._model.solution.residuals, "resid")

    @quiet
    def summary(self) -> Summary:
        """The coefficients, the scores and the notes, as `print(fit)` shows them."""
        return Summary(self._report())

    @quiet
    def predict(
        self, new: NewData, *, unseen: Unseen = "raise", scale: Scale = "model"
    ) -> FloatSeries:
        """Predictions on `new`'s index, NaN where a predictor is missing.

        Parameters
        ----------
        new
            A frame with the predictors' columns, or a dict of them.
        unseen
            For a level that the fit has not seen: an error, `"nan"`, or `"mean"`, the mean of the
            predictions for the seen levels, weighted by their shares of the rows.
        scale
            `"original"` undoes a `log`, `log2`, `log10`, `log1p` or `sqrt` of the response, and
            gives the mean in the column's units, by Duan's smearing.
        """
        back = self._way_back(scale)
        predicted = prediction.predict(self._for_new_rows(), new_source(new), unseen)
        return predicted if back is None else back.predictions(predicted)

    @quiet
    def evaluate(
        self,
        new: NewData,
        *,
        weights: PerRow = None,
        frequency: PerRow = None,
        unseen: Unseen = "raise",
        scale: Scale = "model",
    ) -> FloatSeries:
        """Accuracy on a second data set.

        Gives `nobs`, `r2` (about `new`'s mean), `r2_train_mean` (about the fitted rows' mean),
        `rmse`, `mae`, `bias` (actual less predicted), `coverage` (of 95% prediction intervals,
        which a penalised fit lacks) and `n_dropped`.

        Parameters
        ----------
        new, unseen, scale
            As for `predict`. `new` needs the response too.
        weights
            They weigh the scores. A weighted fit takes them from its own column in `new`.
        frequency
            How many rows each new one stands for. By default the fit's column, if `new` has it.
        """
        model, back = self._for_new_rows(), self._way_back(scale)
        return holdout.evaluate(model, new_source(new), weights, frequency, unseen, back)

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

        A search, or the choice of a penalty, is repeated inside each fold.

        Parameters
        ----------
        k
            The number of folds, or `"loo"` for one row (or one group) in each.
        repeats
            How many times to shuffle afresh. The scores are averaged.
        random_state
            An int or a numpy `Generator`.
        groups
            Rows of one group stay in one fold. By default the fit's clusters, or the groups that
            chose its penalty; `False` splits rows.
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
        if groups is None and folds is None and (time is None or time is False):
            groups = self._groups()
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
    def save(self, path: FilePath) -> None:
        """Write the fit as JSON, without its rows, for `pdreg.load` in this or any later release.

        Parameters
        ----------
        path
            The file. One that is there is replaced whole, or not at all.
        """
        whole.save(path, self._facts)

    @property
    def _sample(self) -> Sample[M]:
        if self._rows is None:
            raise PdregError(NEEDS_ROWS)
        return self._rows

    def _source(self) -> Source:
        return self._sample.source()

    def _for_new_rows(self) -> M:
        """The model, if it means the same on other rows. Only such a one is parted from its own."""
        if self._rows is not None:
            self._rows.require_rowwise("to predict")
        return self._model

    def _way_back(self, scale: str) -> WayBack | None:
        """To the response column's own units, if they are asked for and are not the model's."""
        undone = ResponseScale.asked(self._model.design, scale)
        if undone is None:
            return None
        return WayBack(undone, self._model.smearing or self._sample.smearing(undone))

    def _by_term(self, values: Floats, name: str) -> FloatSeries:
        return pd.Series(values, index=self._model.design.coding.index, name=name, copy=False)

    def _per_row(self, compute: Callable[[Rows], Floats], name: str) -> FloatSeries:
        values: FloatSeries = self._source().per_row(compute, name)
        return values

    def _parted_model(self) -> M:
        return self._model if self._rows is None else self._rows.parted_model()

    def _groups(self) -> PerRow:
        """Those that its own folds kept whole, if it chose by folds."""
        return None

    def _target(self) -> ValidationTarget:
        raise NotImplementedError

    def _facts(self) -> Facts:
        raise NotImplementedError
