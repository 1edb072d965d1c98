"""HC0 to HC3: for errors that are independent, but whose variances are unknown.

    meat = sum((w e)**2 / (1 - h)**power * z z')

The power is 0 for HC0 and HC1, 1 for HC2 and 2 for HC3. HC1 also multiplies by `n / (n - rank)`
(MacKinnon and White, 1985). A row of frequency `f` adds `f` such terms, which come to
`(f w e)**2 / f`, and `h` is the leverage of one copy.

For a row of leverage near 1, both `e` and `1 - h` cancel. Its score comes from a refit without it.
If that refit cannot predict it, its leverage is exactly 1, and the estimate is blind along it.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import (
    Bools,
    Flags,
    Floats,
    Ints,
    Numbers,
    as_column,
    orthogonal_complement,
    orthonormal_columns,
)
from pdreg.covariance.absorbed import visible_beside_effects
from pdreg.covariance.blind import Clustering
from pdreg.covariance.bordered import Blind, BorderedCovariance
from pdreg.covariance.estimator import Estimator
from pdreg.covariance.matrix import Covariance
from pdreg.deletion import Deletions, exact_deletions, has_full_leverage, rows_at
from pdreg.linalg import (
    AbsorbedSolution,
    BorderedProducts,
    FittedBatch,
    LargeFactor,
    Solution,
    SumsOfSquares,
    WhitenedProducts,
)
from pdreg.rows import POSITION, Rows, Source, with_positions

_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


class _Meat(NamedTuple):
    products: WhitenedProducts  # over sigma squared
    is_complete: Flags  # no row was left out for its leverage

    def merged(self, other: _Meat) -> _Meat:
        return _Meat(self.products.merged(other.products), self.is_complete & other.is_complete)


@dataclass(frozen=True)
class Heteroskedastic(Estimator):
    @property
    def serves_stacks(self) -> bool:
        return True

    def describe(self) -> str:
        return f"Errors and tests are robust to unequal variances ({self.name})."

    def estimate_stack(self, solution: Solution, rows: Rows) -> tuple[Covariance, Flags]:
        meat, df = self._meat(solution, rows), self.degrees_of_freedom(solution.sums)
        return Covariance.of_meat(solution.sums.sigma, df, meat.products), meat.is_complete

    def measure(self, solution: Solution, source: Source) -> Covariance:
        sigma, df = solution.sums.sigma, self.degrees_of_freedom(solution.sums)
        if (factor := solution.whitening.large_factor) is not None:
            return self._beside_large_factor(solution, source, factor)
        meat, is_complete = source.reduce(partial(self._meat, solution), _Meat.merged)
        large, blind = None, list[int]()
        if not is_complete:
            deletions = exact_deletions(solution, source, has_full_leverage)
            large, blind = self._large_scores(solution, deletions)
        # HC0 and HC1 never see the leverage of absorbed effects, and so cannot rule blindness out.
        if isinstance(solution, AbsorbedSolution) and (blind or not _POWERS[self.name]):
            numbered, count = source.numbered()
            rows = Clustering(POSITION, count)
            visible = visible_beside_effects(solution, numbered.derive(with_positions), rows, None)
        else:
            visible = None
            if blind:
                visible = orthogonal_complement(_whitened(solution, deletions.source, blind))
        if visible is not None:
            meat = meat.along(visible)
            large = None if large is None else large @ visible
        return Covariance.of_meat(sigma, df, meat, visible, large)

    def _beside_large_factor(
        self, solution: Solution, source: Source, factor: LargeFactor
    ) -> Covariance:
        """A level's only row is known to be blind, and needs no refit. Many levels may have one."""

        def of_rows(rows: Rows) -> tuple[BorderedProducts, Ints, Ints]:
            weights, is_full = np.empty(len(rows)), np.empty(len(rows), bool)

            def fill(batch: FittedBatch) -> None:
                weights[batch.span], is_full[batch.span] = self._weights(solution, batch)

            solution.map_fitted(rows, fill)
            meat = solution.whitening.bordered_products(rows, lambda batch: weights[batch.span])
            levels, size = factor.levels_of(rows), factor.n_levels + 1
            return meat, rows.count_by(levels, size), np.bincount(levels[is_full], minlength=size)

        meat, counts, full_counts = source.reduce(
            of_rows, lambda one, two: (one[0].merged(two[0]), one[1] + two[1], one[2] + two[2])
        )
        # The rows of no level come last. The constant, less all the dummies, marks them.
        is_alone = counts == 1
        is_alone[-1] &= bool(solution.sums.df_constant)

        def needs_refit(solution: Solution, batch: FittedBatch) -> Bools:
            has_company: Bools = ~is_alone[factor.levels_of(batch.rows)]
            return has_full_leverage(solution, batch) & has_company

        large = None
        directions: Floats = np.empty((solution.rank, 0))
        if full_counts[~is_alone].any():
            deletions = exact_deletions(solution, source, needs_refit)
            large, blind_rows = self._large_scores(solution, deletions)
            directions = _whitened(solution, deletions.source, blind_rows)
        if is_alone[-1]:
            marker = np.append(np.zeros(factor.n_levels), solution.constant[factor.n_levels :])
            directions = np.column_stack([directions, marker])
        blind = Blind(is_alone[:-1], orthonormal_columns(directions.T))
        df = self.degrees_of_freedom(solution.sums)
        return BorderedCovariance.of(solution.sums.sigma, df, meat, blind, large)

    def _large_scores(
        self, solution: Solution, deletions: Deletions
    ) -> tuple[Floats | None, list[int]]:
        """Those of the refitted rows, and the positions of the rows that no refit can predict."""
        scores, blind = [], []
        for position, row in deletions.by_position.items():
            if row.displacement is None:
                blind.append(position)
            else:  # it is w e z / (1 - h)
                scores.append(row.displacement * row.complement ** (1 - _POWERS[self.name] / 2))
        return np.array(scores) * self._scale(solution.sums) if scores else None, blind

    def _meat(self, solution: Solution, rows: Rows) -> _Meat:
        left_out: list[Bools] = []

        def weigh(batch: FittedBatch) -> Floats:
            weights, is_full = self._weights(solution, batch)
            if is_full.any():
                left_out.append(np.asarray(is_full.any(axis=-1)))
            return weights

        products = solution.row_products(rows, weigh, needs_leverage=_POWERS[self.name] > 0)
        return _Meat(products, ~np.any(left_out, axis=0) if left_out else True)

    def _weights(self, solution: Solution, batch: FittedBatch) -> tuple[Floats, Bools]:
        """What multiplies each row's `z z'`; and the rows left out for their leverage, with 0."""
        scale, power = as_column(self._scale(solution.sums)), _POWERS[self.name]
        weights = batch.rows.per_copy(np.square(batch.rows.weighted(batch.resid * scale)))
        if power:
            weights /= (1 - batch.leverage) ** power
        is_full = has_full_leverage(solution, batch)
        if is_full.any():
            weights[is_full] = 0.0
        return weights, is_full

    def _scale(self, sums: SumsOfSquares) -> Numbers:
        """What multiplies each score: HC1's correction, over sigma."""
        correction: Numbers = (sums.nobs / sums.df_resid) ** 0.5 if self.name == "HC1" else 1.0
        return correction / sums.sigma


def _whitened(solution: Solution, source: Source, positions: list[int]) -> Floats:
    """These rows: shape (rank, positions)."""
    return source.reduce(
        lambda rows: solution.whitening.of_rows(rows_at(positions, rows)),
        lambda first, second: np.hstack([first, second]),
    )
