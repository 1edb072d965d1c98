"""Fitting a procedure to some of the rows, from their summary wherever that is exact."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.formula.encoder import Encoder
from pdreg.linalg.absorb import careful_summary
from pdreg.linalg.decompose import Decomposition, by_qr, decompose
from pdreg.linalg.evaluate import prediction_errors, predictions
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.refine import precise_plan, refine
from pdreg.linalg.summary import (
    SufficientStats,
    Summariser,
    by_label,
    cross_products,
    factor,
    merge_by_label,
)
from pdreg.model import Model
from pdreg.model_selection.folds import Split
from pdreg.rows import ColumnKey, Rows, Source, without_label

_QR_INFLATION = 1e13  # up to here, predictions from an unrefined QR are good to 1e-9
_SUMMARY_NUMBERS = 20_000_000  # how much memory the summaries of folds may take at once


class Training:
    """Some rows to fit on. They are only walked if their summary is not enough."""

    def __init__(
        self,
        rows: Callable[[], Source],
        basis: ShiftedLayout,
        summary: SufficientStats | None = None,
    ) -> None:
        self._rows, self.basis, self._summary = rows, basis, summary
        self.needed_qr = False

    @cached_property
    def source(self) -> Source:
        return self._rows()

    @cached_property
    def summary(self) -> SufficientStats:
        return self._summary or self.source.reduce(partial(cross_products, basis=self.basis))

    @cached_property
    def _factor(self) -> SufficientStats:
        self.needed_qr = True
        if self.summary.is_factor:
            return self.summary
        return careful_summary(self.source, self.basis, self.summary)

    def decomposed(self, columns: Array | None = None) -> Decomposition:
        return decompose(self.summary, self.basis, columns) or by_qr(
            self._factor, self.basis, columns
        )

    def solve(self, columns: Array) -> Decomposition:
        is_all = len(columns) + 1 == self.basis.layout.width and bool(
            (columns[1:] > columns[:-1]).all()
        )
        parts = self.decomposed(None if is_all else columns)
        if parts.design_inflation > _QR_INFLATION:
            return refine(self.source, self.basis, parts, self._factor)[0]
        return parts


class Predictor(NamedTuple):
    """What a procedure learned: one or more models, as a row of coefficients each."""

    basis: ShiftedLayout
    coef: Array
    null: Array
    encoder: Encoder | None = None  # if its transforms were learned afresh

    def predictions(self, rows: Rows) -> Array:
        return predictions(self._as_learned(rows), self.basis, self.coef, self.null)

    def errors(self, rows: Rows) -> Array:
        return prediction_errors(self._as_learned(rows), self.basis, self.coef, self.null)

    def squares(self, test: SufficientStats | None, unit: float) -> Array:
        """Each model's press over the unit's square; NaN where the summary cannot tell."""
        if test is None or len(self.null):
            return np.full(len(self.coef), np.nan)
        coef = self.basis.layout.for_residuals(self.coef) / unit
        squares = test.squares(coef)
        if not test.is_factor:  # cross-products cancel where the errors are far below the terms
            squares[squares < 1e-6 * (np.square(coef) @ test.matrix.diagonal())] = np.nan
        return squares

    def _as_learned(self, rows: Rows) -> Rows:
        return rows if self.encoder is None else self.encoder.refreshed(rows)


@dataclass(frozen=True)
class Fixed:
    """The choice of columns that does not look at the data."""

    columns: list[Array]

    def __call__(self, training: Training) -> list[Array]:
        return self.columns


class Procedure(NamedTuple):
    """Everything that is done to training rows to get predictions."""

    basis: ShiftedLayout
    choose: Callable[[Training], list[Array]]  # the columns of each model
    models: int
    is_well_conditioned: bool  # cross-products are likely to do
    relearn: Encoder | None  # if transforms must be learned from the training rows

    @classmethod
    def of(cls, model: Model) -> "Procedure":
        design, solution = model.design, model.solution
        relearn = design.encoder if design.span_depends_on_rows else None
        # A column aliased on all the rows is aliased on any of them, unless it is made anew.
        columns = np.flatnonzero(solution.parts.kept)
        columns = np.arange(solution.basis.layout.response) if relearn else columns
        return cls(solution.basis, Fixed([columns]), 1, solution.is_well_conditioned, relearn)

    @property
    def summariser(self) -> Summariser | None:
        """How to summarise parts of the rows; None if merging parts would not serve."""
        if self.relearn is not None:
            return None
        return (
            cross_products if self.is_well_conditioned or precise_plan(self.basis).coded else factor
        )

    def fit(self, training: Training) -> Predictor:
        encoder = None
        if self.relearn is not None:
            try:
                encoder = self.relearn.learning(training.source)
            except PdregError:  # too few distinct values: these rows can predict nothing
                unknown = np.full((self.models, self.basis.layout.width), np.nan)
                return Predictor(self.basis, unknown, unknown[:0])
            training = Training(partial(training.source.derive, encoder.refreshed), self.basis)
        solved = [training.solve(columns) for columns in self.choose(training)]
        coef, null = (
            np.array([one.coef for one in solved]),
            np.concatenate([one.null for one in solved]),
        )
        return Predictor(self.basis, coef, null, encoder)


def summaries_by(
    source: Source, procedure: Procedure, label: ColumnKey, count: int
) -> dict[int, SufficientStats]:
    summarise = procedure.summariser
    if summarise is None:
        return {}
    step = partial(by_label, basis=procedure.basis, summarise=summarise, label=label, count=count)
    return source.reduce(step, merge_by_label)


def trainings(
    source: Source, procedure: Procedure, split: Split
) -> Iterator[tuple[Training, SufficientStats | None]]:
    """Each fold's training rows, in order, with the summary of its test rows if there is one."""
    basis = procedure.basis
    if split.train is not None:
        for train in split.train:
            yield Training(partial(source.derive, partial(Rows.take, chosen=train)), basis), None
        return
    batch = max(_SUMMARY_NUMBERS // basis.layout.width**2, 10)
    for start in range(0, split.size, batch):
        folds = range(start, min(start + batch, split.size))
        # Folds outside the batch get one label between them.
        part = (
            source
            if len(folds) == split.size
            else source.derive(partial(_batched, split.label, folds))
        )
        found = summaries_by(part, procedure, split.label, len(folds) + 1)
        own = [found.get(place) for place in range(len(folds))]
        rests = _all_but_each(own, found.get(len(folds))) if found else iter(own)
        for fold, test, rest in zip(folds, own, rests, strict=True):
            rows = partial(source.derive, partial(without_label, split.label, fold))
            yield Training(rows, basis, rest), test


def _batched(label: ColumnKey, folds: range, rows: Rows) -> Rows:
    places = rows[label].astype(np.intp) - folds.start
    return rows.adding({label: np.where((places >= 0) & (places < len(folds)), places, len(folds))})


def merged(summaries: Sequence[SufficientStats | None]) -> SufficientStats | None:
    present = [summary for summary in summaries if summary is not None]
    return sum(present[1:], present[0]) if present else None


def _all_but_each(
    parts: Sequence[SufficientStats | None], outside: SufficientStats | None
) -> Iterator[SufficientStats | None]:
    """The merge of all but each part. Subtracting a part instead would cancel on an outlier."""
    if len(parts) == 1:
        yield outside
        return
    half = len(parts) // 2
    yield from _all_but_each(parts[:half], merged([outside, *parts[half:]]))
    yield from _all_but_each(parts[half:], merged([outside, *parts[:half]]))


def real_coefficients(predictor: Predictor, typical_sizes: Array) -> Array:
    """The first model's coefficients, NaN where its rows could not estimate them."""
    basis = predictor.basis
    coef = basis.real_coef(predictor.coef[0])
    if len(predictor.null):
        coef[(np.abs(basis.unshift(predictor.null.T)).T * typical_sizes > 1).any(axis=0)] = np.nan
    return coef[: basis.layout.response]
