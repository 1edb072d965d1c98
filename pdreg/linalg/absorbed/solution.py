"""The `Solution` of a fit with absorbed factors.

Its whitened coordinates, its `rank` and its coefficients are those of the slopes alone. Its sums of
squares, residuals, fitted values and leverages are those of the fit with all the dummies.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from pdreg.arrays import Bools, Floats, Numbers, hypot, inner, norms, orthonormal_columns, unit_rows
from pdreg.linalg import tolerances
from pdreg.linalg.absorbed.dummies import Dummies
from pdreg.linalg.absorbed.leverage import EffectLeverage
from pdreg.linalg.absorbed.regression import Within
from pdreg.linalg.absorbed.singletons import NO_SINGLETONS, Singletons
from pdreg.linalg.absorbed.tables import without_empty_levels
from pdreg.linalg.batches import Batch
from pdreg.linalg.decomposition import Decomposition
from pdreg.linalg.dense import DenseSolution
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import FittedBatch, Solution
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.sums import SumsOfSquares
from pdreg.rows import Rows, Source
lazy from pdreg.linalg.problem import Problem  # which imports this module


class AbsorbedSolution(DenseSolution):
    """Lists have an entry for each absorbed factor."""

    def __init__(
        self,
        within: Within,
        stats: SufficientStats,
        found: Decomposition,
        singletons: Singletons,
        problem_of: Callable[[Source, ShiftedLayout], Problem],
    ) -> None:
        shifted, _, span = within
        assert shifted.effects is not None
        self._effects, self._absorbed_rank = shifted.effects, span.rank
        super().__init__(shifted, stats, found, None, problem_of)
        self.predictor = self.predictor._replace(level_relation=span.relation)
        self.factors = shifted.layout.absorbed
        self.level_counts = span.counts
        self.is_reference = span.is_reference
        self.singletons = singletons
        self.effect_leverage = EffectLeverage(self._effects.keys, span.reduced)

    def _sums_of_squares(self, stats: SufficientStats) -> SumsOfSquares:
        """`TSS = between + within`, and the slopes explain a part of what is within."""
        within, rank = super()._sums_of_squares(stats), self.rank + self._absorbed_rank
        slopes_norm = within.explained_norm if within.spread_norm else 0.0
        resid_norm = within.resid_norm if within.spread_norm and stats.nobs > rank else 0.0
        between_norm = self._between_norm(float(stats.weight))
        explained_norm = hypot(between_norm, slopes_norm)
        total_norm = hypot(explained_norm, resid_norm)
        return within._replace(
            rank=rank,
            resid_norm=resid_norm,
            df_constant=1,
            explained_norm=explained_norm,
            total_norm=total_norm,
            spread_norm=total_norm,
            df_absorbed=self._absorbed_rank - 1,
            slopes_norm=slopes_norm,
            within_norm=hypot(slopes_norm, resid_norm),
        )

    def _between_norm(self, weight: float) -> float:
        """The length of the response's effects about its mean."""
        length = float(self._effects.lengths[self.layout.response])
        along_constant = abs(float(self._shifted_mean)) * math.sqrt(weight)
        if not length - along_constant > tolerances.EFFECTS_NOISE * length:
            return 0.0
        return math.sqrt(length - along_constant) * math.sqrt(length + along_constant)

    @property
    def _shifted_mean(self) -> Numbers:
        return float(self._effects.means[self.layout.response])

    @property
    def constant(self) -> Floats:
        return np.zeros(self.rank)  # the effects have taken it

    def effects(self, centred: bool = True) -> Floats:
        return self._response[: self.rank]

    def _measuring(self, rows: Rows) -> tuple[Callable[[Batch], FittedBatch], int]:
        of_slopes, spare = super()._measuring(rows)
        of_effects = rows.per_copy(rows.weighted(self.effect_leverage.of_rows(rows)))

        def measure(batch: Batch) -> FittedBatch:
            fitted = of_slopes(batch)
            return fitted._replace(leverage=fitted.leverage + of_effects[batch.span])

        return measure, spare

    def factors_in_relations(self) -> Bools:
        """Which factors help to determine each aliased column: shape (aliased, factors)."""
        relations = self.relations() / self._found.scales[: self.layout.response]
        design = slice(self.layout.response)
        spreads = []
        for table, counts in zip(self._effects.tables, self.level_counts, strict=True):
            about_mean = relations @ (table[design, :-1] - table[design, -1:])
            spreads.append(norms(about_mean * np.sqrt(counts / counts.sum())))
        sizes = inner(np.abs(relations), self._effects.lengths[design]) / self.sums.weight**0.5
        return np.asarray(np.transpose(spreads) > tolerances.RELATION_SHARE * sizes[:, None])

    def without_singletons(self) -> Self:
        """The fit to the other rows, which differs only in what it counts."""
        other, count = copy.copy(self), self.singletons.nobs
        other.sums = self.sums._replace(
            nobs=self.sums.nobs - count,
            rank=self.sums.rank - count,
            df_absorbed=self.sums.df_absorbed - count,
        )
        other.level_counts = list(self.singletons.counts_left.values())
        other.singletons = NO_SINGLETONS
        return other

    def rank_of(self, factors: Sequence[AbsorbedFactor], source: Source) -> int:
        """The rank of the dummies of some of its factors."""
        if len(factors) == len(self.factors):
            return int(self.sums.rank) - self.rank
        if len(factors) == 1:
            return int(np.count_nonzero(self.level_counts[self.factors.index(factors[0])]))
        return Dummies(source, factors).span.rank

    def lost_directions(self, source: Source) -> Floats:
        """Orthonormal directions along which some of its rows cannot tell slopes from effects.

        Each is the combination of columns that is aliased on those rows: shape (rank, lost).
        """
        source, factors = without_empty_levels(source, self.factors)
        problem = self._problem_of(source, self._shifted.absorbing(factors))
        relations = problem.relations(self._found.is_kept)
        if not len(relations):
            return np.empty((self.rank, 0))
        return orthonormal_columns(
            unit_rows(unit_rows(relations) @ self._found.root[: self.rank].T)
        )

    def with_dummies(self, factors: Sequence[AbsorbedFactor], source: Source) -> Solution:
        """The same fit, with these of its factors as columns after the others."""
        return self._problem_of(source, self._shifted.with_dummies(factors)).solve()

    def without(self, factors: Sequence[AbsorbedFactor], source: Source) -> Solution:
        """The fit without these of its factors; with a constant, if that leaves none."""
        others = tuple(factor for factor in self.factors if factor not in factors)
        return self._problem_of(source, self._shifted.absorbing(others).with_dummies(())).solve()
