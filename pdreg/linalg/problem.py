"""Least squares on some rows, with as much care as the problem needs and no more.

1. Sum the cross-products in one pass, and take their Cholesky root (`by_cholesky.py`).
2. If that may have lost too many digits, see whether aliased columns are the only cause
   (`aliasing.py`). If not, make a better root from the rows (`careful.py`), and find the aliased
   columns in it (`by_qr.py`).
3. If an estimate of the coefficients' error still calls for it, refine them (`refine.py`).

Most fits end after the first step. Absorbed factors are taken out before it (`absorbed/`).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.absorbed.regression import Within, within_factors
from pdreg.linalg.absorbed.singletons import find_singletons
from pdreg.linalg.absorbed.solution import AbsorbedSolution
from pdreg.linalg.aliasing import without_aliased
from pdreg.linalg.bordered import Bordered
from pdreg.linalg.by_cholesky import accurate_cholesky
from pdreg.linalg.by_qr import by_qr
from pdreg.linalg.careful import careful_root
from pdreg.linalg.decomposition import Decomposition, check_no_overflow, placed, with_response
from pdreg.linalg.dense import DenseSolution
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.refine import Care, care_needed, polish, refine
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import Solution
from pdreg.linalg.sufficient import SufficientStats, is_wide
from pdreg.linalg.unit_scaled import UnitScaled
from pdreg.linalg.whitening import Whitening
from pdreg.rows import Source


class Problem:
    """Some rows and the columns to make of them. The rows are read only when they are needed."""

    def __init__(
        self,
        rows: Callable[[], Source],
        shifted: ShiftedLayout,
        stats: SufficientStats | None = None,
    ) -> None:
        self.shifted = shifted  # it gains the effects of any absorbed factors with the statistics
        self._within: Within | None = None
        self._rows = rows
        self._source: Source | None = None
        self._stats = stats
        self._root: Bordered | None = None
        self._last_predictor: tuple[list[bytes], LinearPredictor] | None = None

    @classmethod
    def of(cls, source: Source, shifted: ShiftedLayout) -> Problem:
        return cls(lambda: source, shifted)

    @property
    def source(self) -> Source:
        if self._source is None:
            self._source = self._rows()
        return self._source

    @property
    def stats(self) -> SufficientStats:
        if self._stats is None and self.shifted.layout.absorbed:
            self._within = within_factors(self.source, self.shifted)
            self.shifted, self._stats, _ = self._within
        if self._stats is None:
            as_root = is_wide(self.source, self.shifted)
            summarise = SufficientStats.as_root if as_root else SufficientStats.by_products
            self._stats = self.source.reduce(partial(summarise, self.shifted))
        return self._stats

    @property
    def is_finite(self) -> bool:
        """If so, no column that the design multiplies has a missing or infinite value."""
        stats = self.stats
        return bool(np.isfinite(stats.matrix if stats.is_root else stats.squares).all())

    @property
    def has_needed_qr(self) -> bool:
        return self._root is not None

    def restricted_to(self, shifted: ShiftedLayout) -> Problem:
        """The same rows with other columns, which takes no pass if these include them."""
        at = self.shifted.locate(shifted)
        if (at < 0).any():
            return Problem(self._rows, shifted)
        return self.taking(shifted, at)

    def taking(self, shifted: ShiftedLayout, at: Ints) -> Problem:
        """The same rows with a layout whose columns are at these places in this one."""
        restricted = Problem(self._rows, shifted, self.stats.take(at))
        if self._within is not None and self.shifted.effects is not None:
            restricted.shifted = shifted.with_effects(self.shifted.effects.take(at))
            restricted._within = Within(restricted.shifted, restricted.stats, self._within.span)
        return restricted

    def solve(self) -> Solution:
        """The regression on all the columns, with every coefficient accurate."""
        found = self._decomposition()
        stats, shifted, within = self.stats, self.shifted, self._within
        if len(found.relations) and (stranded := _stranded_blocks(shifted, found, stats)):
            return Problem.of(self.source, shifted.without_shifts(stranded)).solve()
        care, precise = care_needed(stats, shifted, found), None
        if care == Care.POLISH:
            found = polish(self.source, shifted, found)
        elif care == Care.REFINE:
            found, precise = refine(self.source, shifted, found, stats)
        if within is None:
            return DenseSolution(shifted, stats, found, precise, Problem.of)
        singletons = find_singletons(self.source, shifted.layout.absorbed, within.span.counts)
        return AbsorbedSolution(within, stats, found, singletons, Problem.of)

    def relations(self, is_wanted: Bools) -> Floats:
        """The combinations of some columns that the absorbed factors determine: (any, width)."""
        within = within_factors(self.source, self.shifted, needs_rank=False)
        problem = Problem(self._rows, within.shifted, within.stats)
        return problem._decomposition(np.flatnonzero(is_wanted)).relations.whole()

    def predictor(self, models: Sequence[Ints]) -> LinearPredictor:
        """The regression on each set of columns, with accurate predictions.

        Those need less care than coefficients do, so the rows are seldom read.
        """
        key = [columns.tobytes() for columns in models]
        if self._last_predictor is None or self._last_predictor[0] != key:
            found = [self._for_predicting(columns) for columns in models]
            self._last_predictor = key, self._predictor(models, found)
        return self._last_predictor[1]

    def full_rank_predictor(self, models: Sequence[Ints]) -> LinearPredictor | None:
        """The same if the statistics alone show that no column is aliased; else None."""
        if self.stats.is_zero[np.concatenate(models)].any():
            return None
        if self.stats.is_root or self.has_needed_qr:
            predictor = self.predictor(models)
            return None if predictor.has_aliasing else predictor
        found = []
        for columns in models:
            own = accurate_cholesky(self.stats, self.shifted, self._unless_all(columns))
            if own is None or len(own.relations):
                return None
            found.append(own)
        predictor = self._predictor(models, found)
        return None if predictor.has_aliasing else predictor

    @property
    def response_mean(self) -> float:
        layout = self.shifted.layout
        total = self.stats.product(layout.constant, layout.less_fit(np.zeros(layout.width)))
        if self.shifted.effects is not None:
            total = self.shifted.effects.means[layout.response] * self.stats.weight
        return float(total / self.stats.weight + self.shifted.response_shift)

    def _for_predicting(self, columns: Ints) -> Decomposition:
        found = self._decomposition(self._unless_all(columns))
        if found.design_inflation > tolerances.ROUGH_INFLATION and self._within is None:
            found, _ = refine(self.source, self.shifted, found, self.stats)
        return found

    def _predictor(self, models: Sequence[Ints], found: Sequence[Decomposition]) -> LinearPredictor:
        is_zero = self.stats.is_zero
        coef = np.array([own.coef_without_empty(self.shifted, is_zero) for own in found])
        relations = np.concatenate([own.relations.for_rows(self.shifted.layout) for own in found])
        is_stranded = any(
            _stranded_blocks(self.shifted, own, self.stats, columns)
            for columns, own in zip(models, found, strict=True)
            if len(own.relations)
        )
        level_relation = None if self._within is None else self._within.span.relation
        return LinearPredictor(self.shifted, coef, relations, not is_stranded, level_relation)

    def _unless_all(self, columns: Ints) -> Ints | None:
        is_all = len(columns) + 1 == self.shifted.width and (columns[1:] > columns[:-1]).all()
        return None if is_all else columns

    def unit_scaled(self) -> UnitScaled:
        found, stats = self._decomposition(), self.stats
        absorbed_rank = 0 if self._within is None else self._within.span.rank
        return UnitScaled.of(
            self.shifted, found, float(stats.nobs), float(stats.weight), absorbed_rank
        )

    def cosines(self, first: Whitening, second: Whitening) -> Floats | None:
        """`Whitening.cosines` of two of its restrictions; None where only a walk can tell."""
        if self.stats.is_root:
            return None
        places = []
        for whitening in (first, second):
            at = self.shifted.locate(whitening.shifted)
            if not whitening.is_well_conditioned or (at < 0).any():
                return None
            places.append(at)
        combinations = np.zeros((self.shifted.width, second.size))
        np.add.at(combinations, places[1], second.whitener)
        sums = self.stats.held.dot(combinations)[places[0]]
        return np.asarray(sums.T @ first.held).T

    def _decomposition(self, columns: Ints | None = None) -> Decomposition:
        """By Cholesky if that is accurate, else by QR."""
        stats = self.stats
        if not stats.is_root:
            found = accurate_cholesky(stats, self.shifted, columns)
            may_spare_qr = self._root is None and found is None
            if may_spare_qr and tuning.ALIASING_WITHOUT_QR.pays_at(self.shifted.width):
                found = without_aliased(self.source, stats, self.shifted, columns)
            if found is not None:
                return found
        return by_qr(self._accurate_root(), stats, self.shifted, columns)

    def _accurate_root(self) -> Bordered:
        if self._root is None:
            if self.stats.is_root:
                root = Bordered.of_rows(self.stats.matrix, self.shifted.layout)
            else:
                root = careful_root(self.source, self.shifted, self.stats)
            check_no_overflow(root.border, root.corner)
            self._root = root
        return self._root


def _stranded_blocks(
    shifted: ShiftedLayout,
    found: Decomposition,
    stats: SufficientStats,
    columns: Ints | None = None,
) -> set[int]:
    """A model's blocks whose shift would change which columns it leaves out.

    A block may be shifted along a column with no coefficient to take the shift back: one that has
    rows, but is aliased, or is not one of the model's `columns`. Or it is in a relation, and is
    shifted along a later column, which that relation might then end in.
    """
    anchors, at = shifted.layout.anchors, with_response(shifted, columns)
    is_along = (anchors.amounts[:, at] * shifted.column_shifts[at]) != 0  # (anchors, at)
    is_lost = ~(found.is_kept | stats.is_zero)[anchors.at]
    is_stranded = is_along[is_lost].any(axis=0)

    places = placed(np.arange(len(at), dtype=float), at, shifted.width)
    is_early = (is_along & (places[anchors.at, None] > places[at])).any(axis=0)
    if is_early.any():
        is_stranded |= is_early & found.is_in_relation(float(stats.weight))[at]
    return set(shifted.layout.block_of[at[is_stranded]].tolist())
