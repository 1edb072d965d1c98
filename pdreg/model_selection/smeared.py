"""Held-out predictions in the response column's own units, for any procedure of one model.

Each fold is smeared by the residuals of its own training rows, as a refit would be.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.formula.response_scale import ResponseScale
from pdreg.inference.original import WayBack
from pdreg.model_selection.folds import Folds
from pdreg.model_selection.heldout import ByFold
from pdreg.model_selection.in_sample import Measured, OfRows
from pdreg.model_selection.trained import Trained
from pdreg.rows import ColumnKey, Rows, Source


class Smeared(NamedTuple):
    """`Trained`, in the column's units."""

    trained: Trained
    back: WayBack

    @property
    def plain(self) -> None:
        return None

    def predictions(self, rows: Rows) -> Floats:
        return self.back.mean(self.trained.predictions(rows))

    def errors(self, rows: Rows) -> Floats:
        return self.back.scale.actual(rows) - self.predictions(rows)

    def deviations(self, rows: Rows) -> Floats:
        return self.back.scale.actual(rows) - self.back.smearing.column_mean

    def is_unseen(self, rows: Rows) -> Bools:
        return self.trained.is_unseen(rows)


def smeared_folds(scale: ResponseScale, folds: Folds, held_out: Sequence[ByFold]) -> list[ByFold]:
    """It takes one more pass over the rows."""
    sums = iter(folds.source.reduce(partial(_training_sums, scale, held_out)))

    def smeared(trained: Trained) -> Trained:
        return Smeared(trained, WayBack(scale, scale.smearing_of_sums(next(sums))))

    return [repeat._replace(trained=list(map(smeared, repeat.trained))) for repeat in held_out]


def smeared_sample(back: WayBack, source: Source, residuals: OfRows) -> Measured:
    """The fit to all the rows, from its residuals on the model's scale."""
    return Measured.of(source, back.scale.actual, partial(smeared_residuals, back, residuals))


def smeared_residuals(back: WayBack, residuals: OfRows, rows: Rows) -> Floats:
    fitted = rows[ColumnKey(back.scale.key)] - residuals(rows)
    return back.scale.actual(rows) - back.mean(fitted)


def _training_sums(scale: ResponseScale, held_out: Sequence[ByFold], rows: Rows) -> Floats:
    """For each fold of each repeat in turn: shape (folds, sums)."""
    return np.array(
        [
            scale.sums(trained.errors, repeat.split.training_rows(fold, rows))
            for repeat in held_out
            for fold, trained in enumerate(repeat.trained)
        ]
    )
