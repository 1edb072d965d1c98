"""Some rows' columns at mean 0 and standard deviation 1, so that a penalty treats all alike.

What is not penalised is taken out of every column first (Frisch and Waugh, 1933): the mean, or the
effects of absorbed factors. The deviations are those of what is left.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, Numbers, inner, norms
from pdreg.errors import PdregError
from pdreg.linalg.absorbed.effects import LevelRelation
from pdreg.linalg.absorbed.regression import within_factors
from pdreg.linalg.averages import design_rows
from pdreg.linalg.cross_products import ArrowProducts
from pdreg.linalg.decomposition import check_no_overflow, possible_error
from pdreg.linalg.layout import Layout
from pdreg.linalg.penalized import tolerances
from pdreg.linalg.penalized.many_levels import ManyLevels
from pdreg.linalg.penalized.shared_rows import SharedRows, StandardColumns, weight_of
from pdreg.linalg.penalized.spectrum import Spectrum
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.tuning import SHORTEST_BATCH
from pdreg.rows import Rows, Source

INTERCEPT = 0  # its place, unless factors are absorbed


def shifted_by_constants(shifted: ShiftedLayout) -> ShiftedLayout:
    """Only the intercept is free, so it alone can take up a shift. The dummies of `g:x` cannot."""
    blocks = shifted.layout.blocks
    return shifted.without_shifts([at for at, block in enumerate(blocks) if block.cells])


@dataclass(eq=False)
class Standardized:
    """It has p columns: those of the design that vary. It holds either `Z` or `G`."""

    shifted: ShiftedLayout
    nobs: int
    weight: float  # the sum of the weights
    means: Floats  # (width,), of the shifted columns
    mean_squares: Floats  # likewise
    used: Ints  # (p,): their places in the layout
    scales: Floats  # (p,): their standard deviations
    response_scale: float
    covariances: Floats  # (p,): `c`
    columns: StandardColumns | None  # `Z`, with a place for every column of the layout
    correlations: Floats | ManyLevels | None  # (p, p): `G`
    # Of absorbed factors: their rank besides the constant, and which levels go together.
    df_absorbed: int = 0
    level_relation: LevelRelation | None = None

    @classmethod
    def of(cls, shifted: ShiftedLayout, stats: SufficientStats) -> Standardized:
        """From cross-products."""
        layout, weight = shifted.layout, float(stats.weight)
        means = stats.products_of(np.array([layout.constant.argmax()]))[0] / weight
        mean_squares = stats.squares / weight
        noise: Numbers = 0.0
        if shifted.effects is not None:
            lengths = np.sqrt(mean_squares * weight)
            noise = possible_error(stats, shifted, lengths, np.arange(layout.width)) / weight**0.5
        used, scales, response_scale = _varying(layout, means, mean_squares, noise)

        response = np.array([layout.response])
        covariances = stats.products_of(response)[0, used] / weight - means[response] * means[used]
        covariances *= bool(response_scale) / scales
        correlations: Floats | ManyLevels
        if isinstance(stats.held, ArrowProducts):
            correlations = ManyLevels.of(
                stats.held, used, scales * weight**0.5, means[used] / scales
            )
        else:
            correlations = stats.matrix.take(used, axis=0).take(used, axis=1) / weight
            correlations -= np.outer(means[used], means[used])
            correlations *= np.outer(1 / scales, 1 / scales)
        described = int(stats.nobs), weight, means, mean_squares, used, scales, response_scale
        return cls(shifted, *described, covariances, None, correlations)

    @classmethod
    def of_rows(cls, shifted: ShiftedLayout, shared: SharedRows, part: Rows) -> Standardized:
        """Some of the rows that were written out."""
        matrix, weight, response = shared.matrix, weight_of(part), shifted.layout.response
        factors = np.zeros(matrix.shape[1])
        factors[shared.places_of(part)] = weight**-0.5
        constant = matrix[INTERCEPT] * factors
        means, mean_squares = matrix @ (constant * factors), shared.squares @ np.square(factors)
        used, scales, response_scale = _varying(shifted.layout, means, mean_squares, 0.0)

        left = means  # those that are still in the matrix
        sizes, at = np.append(scales, response_scale), np.append(used, response)
        if (np.abs(means[at]) > tolerances.FAR_FROM_CENTRE * sizes).any():
            matrix, left = matrix - np.outer(means, matrix[INTERCEPT]), np.zeros(len(means))
            sizes = norms(matrix[at] * factors)
            scales, response_scale = sizes[:-1], float(sizes[-1]) * bool(response_scale)

        inverse_scales = np.zeros(len(matrix))
        inverse_scales[used] = 1 / scales
        columns = StandardColumns(matrix, factors, constant, left, inverse_scales)
        centred_response = matrix[response] * factors - left[response] * constant
        covariances = columns.products(centred_response)[used] * bool(response_scale)
        described = int(part.nobs), weight, means, mean_squares, used, scales, response_scale
        return cls(shifted, *described, covariances, columns, None)

    @classmethod
    def within_factors(cls, shifted: ShiftedLayout, source: Source) -> Standardized:
        """For a layout with absorbed factors, whose effects are those of these rows."""
        with_effects, stats, span = within_factors(source, shifted)
        within = cls.of(with_effects, stats)
        return replace(within, df_absorbed=span.rank - 1, level_relation=span.relation)

    @property
    def response_mean(self) -> float:
        """Of the shifted response."""
        effects = self.shifted.effects
        return float(
            (self.means if effects is None else effects.means)[self.shifted.layout.response]
        )

    @property
    def response_variance(self) -> float:
        """About its mean, and so with what any effects explain."""
        if self.shifted.effects is None:
            return self.response_scale**2
        length = float(self.shifted.effects.lengths[self.shifted.layout.response])
        between = length * length / self.weight - self.response_mean**2
        return self.response_scale**2 + max(between, 0.0)

    @property
    def size(self) -> int:
        return len(self.used)

    def correlation_matrix(self) -> Floats:
        """`G`: shape (p, p)."""
        if isinstance(self.correlations, ManyLevels):
            return self.correlations.whole()
        if self.correlations is not None:
            return self.correlations
        columns = self._own_columns()
        return np.asarray(columns @ columns.T)

    @cached_property
    def spectrum(self) -> Spectrum:
        if isinstance(self.correlations, ManyLevels):
            return Spectrum.of_levels(self.correlations, self.covariances)
        if self.correlations is not None:
            return Spectrum.of(self.correlations)
        return Spectrum.of_columns(self._own_columns())

    def unexplained(self, slopes: Floats) -> Floats:
        """`mean(w e²) = var(y) - 2 c'b + b'G b` for each b: shape (k, p) gives (k,)."""
        if isinstance(self.correlations, ManyLevels):
            fitted_variance = self.correlations.variances(slopes)
        elif self.correlations is not None:
            fitted_variance = inner(slopes @ self.correlations, slopes)
        else:
            assert self.columns is not None
            fitted = self.columns.combined(self.used, slopes)
            fitted_variance = inner(fitted, fitted)
        return np.asarray(
            np.maximum(
                self.response_scale**2 - 2 * slopes @ self.covariances + fitted_variance, 0.0
            )
        )

    def combinations(self, slopes: Floats) -> Floats:
        """Each `Z b` as a combination of the shifted columns: shape (k, p) gives (k, width)."""
        coef = np.zeros((len(slopes), self.shifted.width), order="F")  # filled column by column
        at = np.flatnonzero(slopes.any(axis=0))  # few, for the lasso
        coef[:, self.used[at]] = slopes[:, at] / self.scales[at]
        if self.shifted.effects is None:
            coef[:, INTERCEPT] = -(coef @ self.means)
        return coef

    def coefficients(self, slopes: Floats) -> Floats:
        """The same with the response's mean: each is a fit."""
        coef = self.combinations(slopes)
        if self.shifted.effects is None:
            coef[:, INTERCEPT] += self.response_mean
        return coef

    def predictor(self, coef: Floats) -> LinearPredictor:
        return predictor_of(self.shifted, coef, self.level_relation)

    def _own_columns(self) -> Floats:
        """`Z` at its own rows: shape (p, rows)."""
        assert self.columns is not None
        columns, is_own = self.columns.array(self.used), self.columns.factors > 0
        return columns if is_own.all() else columns.compress(is_own, axis=1)


def predictor_of(
    shifted: ShiftedLayout, coef: Floats, level_relation: LevelRelation | None
) -> LinearPredictor:
    """A penalty settles what dependent columns leave open, but not what absorbed levels do."""
    relations = np.empty((0, shifted.width))
    return LinearPredictor(shifted, coef, relations, level_relation=level_relation)


def check_no_underflow(problem: Standardized, source: Source) -> None:
    """A column too small to be squared would pass for a constant, and be left out."""
    shifted = problem.shifted
    mean_squares = problem.mean_squares
    if shifted.effects is not None:
        mean_squares = mean_squares + np.square(shifted.effects.lengths) / problem.weight
    is_tiny = mean_squares < tolerances.SMALLEST_SQUARE
    if not is_tiny.any():
        return
    is_suspect = np.zeros(shifted.width, bool)
    for block in shifted.layout.blocks:
        is_suspect[block.at] = bool(block.numbers) and is_tiny[block.at].all()

    def has_values(rows: Rows) -> bool:
        parts = (part for _, part in rows.chunks(SHORTEST_BATCH))
        return any(design_rows(shifted, part, is_suspect)[is_suspect].any() for part in parts)

    if bool(is_suspect.any()) and source.reduce(has_values):
        raise PdregError("The model's columns underflow float64. Rescale the smallest of them.")


def _varying(
    layout: Layout, means: Floats, mean_squares: Floats, noise: Numbers
) -> tuple[Ints, Floats, float]:
    """The design's columns that vary by more than noise, their deviations, and the response's."""
    check_no_overflow(mean_squares)
    variances = mean_squares - means * means
    varies = variances > tolerances.CONSTANT_COLUMN * mean_squares + noise * noise
    scales = np.sqrt(np.where(varies, variances, 0.0))
    is_present = varies | (np.asarray(noise) > 0)  # or its effects have taken all of it
    used = np.flatnonzero((varies & ~_mirrors(layout, is_present))[: layout.response])
    return used, scales[used], float(scales[layout.response])


def _mirrors(layout: Layout, is_present: Bools) -> Bools:
    """A factor of which these rows have two levels keeps one column, as if it had no others."""
    is_mirror = np.zeros(layout.width, bool)
    for block in layout.design_blocks if layout.has_factors else ():
        if block.cells and not block.numbers and len(block.cells.keys) == 1 and len(block.at) > 2:
            present = block.at[is_present[block.at]]
            if len(present) == 2:
                is_mirror[present[0]] = True
    return is_mirror
