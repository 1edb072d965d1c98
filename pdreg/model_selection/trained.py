"""What a procedure learned from some rows, and what it makes of others.

A held-out row is *unseen* if the training rows cannot predict it: it has a level that they lack,
or it breaks a relation among their columns. Under `unseen="mean"` it is predicted all the same, as
a fit to those rows would predict it: an unseen level as the mean of the seen ones, and an aliased
column as if it were not there.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.formula.encoder import Encoder
from pdreg.inference.prediction import has_unseen_level, predictor_for
from pdreg.linalg import LevelCounts, LinearPredictor
from pdreg.model import LinearModel
from pdreg.rows import FREQUENCY, Rows
from pdreg.sources.frame import whole


class Trained(Protocol):
    """Arrays have shape (models, rows), or (rows,)."""

    @property
    def plain(self) -> LinearPredictor | None:
        """Its predictor, if that is all there is to it."""

    def predictions(self, rows: Rows) -> Floats: ...

    def errors(self, rows: Rows) -> Floats: ...

    def deviations(self, rows: Rows) -> Floats:
        """The errors of predicting the training rows' mean."""

    def is_unseen(self, rows: Rows) -> Bools: ...


class SharedColumns(NamedTuple):
    """Models on the columns of the fit to all the rows."""

    predictor: LinearPredictor
    response_mean: float
    encoder: Encoder | None = None  # if its transforms were learned afresh
    # Under unseen="mean", if some rows may be unseen: the counts of the factors that it uses.
    counts: LevelCounts | None = None

    @property
    def plain(self) -> LinearPredictor | None:
        return self.predictor if self.encoder is None and self.counts is None else None

    def predictions(self, rows: Rows) -> Floats:
        return self._for_every_row().predictions(self._as_learned(rows))

    def errors(self, rows: Rows) -> Floats:
        return self._for_every_row().errors(self._as_learned(rows))

    def deviations(self, rows: Rows) -> Floats:
        return self.predictor.layout.response_of(self._as_learned(rows)) - self.response_mean

    def is_unseen(self, rows: Rows) -> Bools:
        is_unseen = ~self.predictor.is_estimable(self._as_learned(rows))
        return is_unseen | has_unseen_level(self.counts or {}, rows)

    def _for_every_row(self) -> LinearPredictor:
        if self.counts is None:
            return self.predictor
        return self.predictor.averaging_unseen(self.counts).ignoring_relations()

    def _as_learned(self, rows: Rows) -> Rows:
        return rows if self.encoder is None else self.encoder.refreshed(rows)


class OwnColumns(NamedTuple):
    """Models fitted from the training rows' raw columns, which read other rows as new ones."""

    models: Sequence[LinearModel]
    unseen: str
    # If given, the coefficients of several models on the columns of just one: (models, width).
    coef: Floats | None = None

    @property
    def plain(self) -> None:
        return None

    def predictions(self, rows: Rows) -> Floats:
        return self._each(lambda model, read: self._predictor(model).predictions(read), rows)

    def errors(self, rows: Rows) -> Floats:
        return self._each(lambda model, read: self._predictor(model).errors(read), rows)

    def deviations(self, rows: Rows) -> Floats:
        first: Floats = self._each(lambda model, read: model.solution.deviations(read), rows)[0]
        return first

    def is_unseen(self, rows: Rows) -> Bools:
        strictly = self._replace(unseen="nan").predictions(rows)
        return np.asarray(np.isnan(strictly).any(axis=0))

    def _predictor(self, model: LinearModel) -> LinearPredictor:
        predictor = predictor_for(model, self.unseen)
        return predictor if self.coef is None else predictor._replace(coef=self.coef)

    def _each(self, compute: Callable[[LinearModel, Rows], Floats], rows: Rows) -> Floats:
        each = 1 if self.coef is None else len(self.coef)
        values = np.full((len(self.models), each, len(rows)), np.nan)
        for model, out in zip(self.models, values, strict=True):
            encoder = model.design.encoder
            read = encoder.read_new(list(encoder.variables), self.unseen, None, as_raw(rows))
            out[:, read.at] = compute(model, read)
        return np.concatenate(values)


def as_raw(rows: Rows) -> Rows:
    """These rows as a table of their own, with nothing computed from them."""
    raw = whole(rows.table.take(rows.positions))
    # Copies that were written out count once each, whatever the frame's column says.
    return raw if rows.frequencies is None else raw.adding({FREQUENCY: rows.frequencies})
