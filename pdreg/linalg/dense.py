"""A `Solution` that holds a whole decomposition: that of one fit, or of a stack of groups."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from pdreg.arrays import (
    EPS,
    Bools,
    Floats,
    Ints,
    Numbers,
    as_column,
    hypot,
    inner,
    norm,
    orthonormal_columns,
    power_of_two_near,
)
from pdreg.linalg import tolerances
from pdreg.linalg.batches import Batch, usual_plan
from pdreg.linalg.bordered_rows import written_out
from pdreg.linalg.decomposition import Decomposition, data_noise, possible_error
from pdreg.linalg.extended import Pair
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.relations import keeping_relations
from pdreg.linalg.residuals import Residuals
from pdreg.linalg.scores import ClusterScores, cluster_scores
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import FittedBatch, Solution
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.sums import SumsOfSquares
from pdreg.linalg.unit_scaled import UnitScaled
from pdreg.linalg.walk import map_batches
from pdreg.linalg.whitening import WhitenedProducts, Whitening
from pdreg.rows import ColumnKey, Rows, Source
lazy from pdreg.linalg.problem import Problem  # which imports this module


class DenseSolution:
    """The methods are described in `Solution`."""

    def __init__(
        self,
        shifted: ShiftedLayout,
        stats: SufficientStats,
        found: Decomposition,
        precise: Pair | None,
        problem_of: Callable[[Source, ShiftedLayout], Problem],
    ) -> None:
        layout = shifted.layout
        self._shifted, self._found, self._precise = shifted, found, precise
        self._problem_of = problem_of
        self.layout = layout
        self.rank = found.rank
        self.is_aliased = ~found.is_kept[: layout.response]

        # In all the root's directions, of which the first `rank` are the whitened coordinates:
        constant = found.held_root @ layout.constant
        self._constant = constant / as_column(norm(constant))
        self._response = found.column(layout.response)
        self._along_constant = inner(self._constant, self._response)
        self._about_mean = self._response - self._constant * as_column(self._along_constant)
        self.sums = self._sums_of_squares(stats)

        if precise is None:
            self.coef = shifted.real_coef(found.coef)
        else:
            self.coef = precise.high[..., : layout.response].copy()
        if len(found.relations):
            self.coef[self.is_aliased] = np.nan
        # A stack holds only the groups that are.
        is_well_conditioned = found.coef.ndim > 1 or (
            found.inflation <= tolerances.SAFE_INFLATION
            and tolerances.SMALLEST_SCALE < self.sums.spread_norm < tolerances.LARGEST_SCALE
        )
        self.whitening = Whitening(shifted, found.held_whitener, bool(is_well_conditioned))

    @cached_property
    def predictor(self) -> LinearPredictor:
        found, shifted = self._found, self._shifted
        coef = found.coef_without_empty(shifted, found.lengths == 0)
        return LinearPredictor(shifted, coef, found.relations.for_rows(self.layout))

    def _sums_of_squares(self, stats: SufficientStats) -> SumsOfSquares:
        resid_norm, spread_norm = self._found.resid_norm, norm(self._about_mean)
        is_centred = self.layout.spans_constant
        is_constant = False
        # Cross-products, and the groups of a stack, are accepted only far from these cases.
        if self._found.is_from_root and self._found.coef.ndim == 1:
            is_centred = is_centred or self._columns_add_up_to_constant(stats)
            if self._is_response_constant(stats, float(spread_norm)):
                spread_norm = 0.0
                is_constant = is_centred
            floor = self._found.perfect_fit_norm(self._shifted, float(stats.weight))
            if is_constant or stats.nobs == self.rank or resid_norm <= floor:
                resid_norm = 0.0
        df_constant = int(is_centred)
        explained_norm: Numbers = 0.0 * resid_norm
        if self.rank > df_constant and not is_constant:
            fitted = self._about_mean if is_centred else self._response
            explained_norm = norm(fitted[..., : self.rank])
        return SumsOfSquares(
            nobs=stats.nobs,
            rank=self.rank,
            resid_norm=resid_norm,
            df_constant=df_constant,
            explained_norm=explained_norm,
            total_norm=hypot(resid_norm, explained_norm),
            spread_norm=spread_norm,
            weight=stats.weight,
            log_weight=stats.log_weight,
            slopes_norm=explained_norm,
        )

    def _is_response_constant(self, stats: SufficientStats, spread_norm: float) -> bool:
        lengths = self._found.lengths
        noise = tolerances.PERFECT_ROUNDINGS * data_noise(self._shifted, lengths, stats.weight)
        noise += tolerances.NOISE_ROUNDINGS * EPS * lengths
        return bool(spread_norm <= noise[self.layout.response])

    def _columns_add_up_to_constant(self, stats: SufficientStats) -> bool:
        """As shares do, or dummies made by hand. The layout's last column is the constant."""
        found = self._found
        slack = possible_error(stats, self._shifted, found.lengths, np.arange(self.layout.width))
        along, left = np.split(found.column(self.layout.width - 1), [self.rank])
        slopes = found.held_whitener @ along
        return bool(norm(left) <= slack[-1] + slack @ np.abs(slopes))

    @property
    def response_mean(self) -> float:
        return float(self._shifted_mean + self._shifted.response_shift)

    @property
    def _shifted_mean(self) -> Numbers:
        return self._along_constant / self.sums.weight**0.5

    @property
    def response_unit(self) -> float:
        root_weight = math.sqrt(self.sums.weight)
        spread = self.sums.spread_norm or self.sums.explained_norm or root_weight
        return power_of_two_near(float(spread) / root_weight)

    @property
    def column_sizes(self) -> Floats:
        return self._found.lengths[: self.layout.response] / math.sqrt(self.sums.weight)

    @property
    def precision(self) -> float:
        if self.whitening.is_well_conditioned:
            return tolerances.LEVERAGE_PRECISION
        rounding = tolerances.SOLVE_ROUNDINGS * EPS * float(np.max(self._found.condition))
        return max(tolerances.LEVERAGE_PRECISION, rounding)

    def relations(self) -> Floats:
        relations = self._found.exact_relations(float(self.sums.weight), self._shifted)
        return relations[:, : self.layout.response]

    def determining(self) -> Bools:
        return self._found.determining(float(self.sums.weight), self._shifted)

    def is_estimable(self, rows: Floats) -> Bools:
        return self._found.relations.are_kept_by(rows)

    def unit_scaled(self) -> UnitScaled:
        nobs, weight = float(self.sums.nobs), float(self.sums.weight)
        return UnitScaled.of(
            self._shifted, self._found, nobs, weight, int(self.sums.rank) - self.rank
        )

    @property
    def constant(self) -> Floats:
        return self._constant[..., : self.rank]

    def effects(self, centred: bool = True) -> Floats:
        if centred and self.sums.df_constant:
            return self._about_mean[..., : self.rank]
        shift = as_column(self._shifted.response_shift * np.sqrt(self.sums.weight))
        return self._response[..., : self.rank] + self.constant * shift

    def whiten(self, combinations: Floats | None = None) -> Floats:
        vectors = self._shifted.unshift(self.whitening.whitener)[..., : self.layout.response, :]
        return vectors if combinations is None else combinations @ vectors

    def coef_of(self, vectors: Floats) -> Floats:
        return self._shifted.unshift(self._found.held_whitener @ vectors.T)[
            : self.layout.response
        ].T

    def unit_errors(self) -> Floats:
        return self._found.unit_errors(self._shifted)[..., : self.layout.response]

    def column_vectors(self, columns: Ints, centred: bool) -> Floats:
        root = self._found.columns(np.concatenate([columns, self.layout.anchors.at]))
        if centred:  # before the shifts are added back, which would cancel
            root = root - np.outer(self._constant, self._constant @ root)
        own, anchors = np.split(root[: self.rank], [len(columns)], axis=1)
        return np.asarray(own + anchors @ self._shifted.offsets[:, columns]).T

    def added_by(self, columns: Ints) -> Floats:
        # A coefficient's vector is orthogonal to every other column that is kept. A combination of
        # them is orthogonal to the aliased ones too, if it is estimable.
        is_outside = ~np.isin(np.flatnonzero(self.is_aliased), columns)
        columns = columns[~self.is_aliased[columns]]
        is_free, combinations = keeping_relations(self.relations()[np.ix_(is_outside, columns)])
        columns = columns[is_free]
        whitener, anchors = self._found.held_whitener, self.layout.anchors.at
        vectors = written_out(whitener[columns])
        _, among_columns, among_anchors = np.intersect1d(columns, anchors, True, True)
        if len(among_columns):
            vectors[among_columns] -= self._shifted.offsets[among_anchors] @ whitener
        vectors *= self._found.scales[columns, None]
        if combinations is not None:
            vectors = combinations @ vectors
        return orthonormal_columns(vectors) if len(vectors) else np.empty((self.rank, 0))

    def displacement(self, refit: Solution) -> Floats:
        return (self._found.held_root @ (self._found.coef - refit.predictor.coef))[: self.rank]

    @property
    def _residuals(self) -> Residuals:
        return Residuals(self.whitening, self.layout.less_fit(self._found.coef), self._precise)

    def residuals(self, rows: Rows) -> Floats:
        return self._residuals.of_rows(rows)

    def fitted_values(self, rows: Rows) -> Floats:
        if self._precise is not None:
            return self.layout.response_of(rows) - self.residuals(rows)
        return self.predictor.ignoring_relations().predictions(rows)

    def deviations(self, rows: Rows) -> Floats:
        deviations = self.layout.response_of(rows) - as_column(self._shifted.response_shift)
        deviations -= as_column(self._shifted_mean)
        return deviations

    def is_fit_of(self, rows: Rows) -> bool:
        found, combination = self._found, self.layout.less_fit(self._found.coef)

        def of_batch(batch: Batch) -> Numbers:
            return norm(batch.rows.root_weighted(batch.dot(combination)))

        resid_norm = norm(np.array(map_batches(rows, self._shifted, of_batch)))
        rounding = tolerances.QR_ROUNDINGS * EPS * (found.lengths @ np.abs(combination))
        slack = tolerances.RSS_PRECISION * found.resid_norm + rounding
        return bool(np.abs(resid_norm - found.resid_norm) <= slack)

    def _measuring(self, rows: Rows) -> tuple[Callable[[Batch], FittedBatch], int]:
        return self._residuals.with_leverage(rows)

    def map_fitted[T](self, rows: Rows, compute: Callable[[FittedBatch], T]) -> list[T]:
        measure, spare = self._measuring(rows)
        return map_batches(rows, self._shifted, lambda batch: compute(measure(batch)), spare=spare)

    def row_products(
        self, rows: Rows, weigh: Callable[[FittedBatch], Floats], needs_leverage: bool
    ) -> WhitenedProducts:
        measuring = self._measuring if needs_leverage else self._residuals.with_leverage
        measure, spare = measuring(rows)
        return self.whitening.cross_products(rows, lambda batch: weigh(measure(batch)), spare)

    def cluster_scores(
        self, whitening: Whitening, cluster: ColumnKey, clusters: int, rows: Rows
    ) -> ClusterScores:
        residuals, sigma = self._residuals, self.sums.sigma
        plan = usual_plan(self._shifted, float(self.sums.nobs))  # the same in every partition
        return cluster_scores(
            whitening,
            plan,
            lambda batch: residuals.of_batch(batch) / sigma,
            cluster,
            clusters,
            rows,
        )

    def refit(
        self,
        source: Source,
        extra: Sequence[tuple[ColumnKey, ...]] = (),
        response: ColumnKey | None = None,
    ) -> Solution:
        shifted = self._shifted
        if extra or response is not None:
            shifted = shifted.extended(extra, response)
        return self._problem_of(source, shifted).solve()
