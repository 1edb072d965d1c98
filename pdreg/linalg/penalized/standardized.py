"""Some rows' columns at mean 0 and standard deviation 1, so that a penalty treats all alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner
from pdreg.errors import PdregError
from pdreg.linalg.averages import design_rows
from pdreg.linalg.layout import Layout
from pdreg.linalg.penalized import tolerances
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.tuning import SHORTEST_BATCH
from pdreg.rows import Rows, Source

INTERCEPT = 0  # its place in every penalised layout


def shifted_by_constants(shifted: ShiftedLayout) -> ShiftedLayout:
    """Only the intercept is free, so it alone can take up a shift. The dummies of `g:x` cannot."""
    blocks = shifted.layout.blocks
    return shifted.without_shifts([at for at, block in enumerate(blocks) if block.cells])


def rows_as_root(shifted: ShiftedLayout, rows: Rows) -> SufficientStats:
    """The weighted rows are themselves a root of their cross-products: shape (rows, width)."""
    matrix = rows.root_weighted(design_rows(shifted, rows))
    weight = rows.weighted(np.ones(len(rows))).sum()
    return SufficientStats(matrix.T, True, rows.nobs, weight, 0.0, rows.size)


@dataclass(eq=False)
class Standardized:
    """It has p columns: those of the design that vary. It holds either `Z` or `G`."""

    shifted: ShiftedLayout
    weight: float  # the sum of the weights
    means: Floats  # (width,), of the shifted columns
    mean_squares: Floats  # likewise
    used: Ints  # (p,): their places in the layout
    scales: Floats  # (p,): their standard deviations
    response_scale: float
    covariances: Floats  # (p,): `c`
    columns: Floats | None  # (p, rows): `Z`, times the root of each row's share of the weight
    correlations: Floats | None  # (p, p): `G`

    @classmethod
    def of(cls, shifted: ShiftedLayout, stats: SufficientStats) -> "Standardized":
        layout, weight = shifted.layout, float(stats.weight)
        if stats.is_root:
            centred = stats.matrix.T * weight**-0.5
            means = centred @ centred[INTERCEPT]
            centred -= np.outer(means, centred[INTERCEPT])
            variances = inner(centred, centred)
        else:
            centred = stats.matrix * (1 / weight)
            means = centred[INTERCEPT].copy()
            centred -= np.outer(means, means)
            variances = centred.diagonal()
        mean_squares = variances + means * means
        if not np.isfinite(mean_squares).all():
            raise PdregError("The model's columns overflow float64. Rescale the largest of them.")

        varies = variances > tolerances.CONSTANT_COLUMN * mean_squares
        is_explicable = float(varies[layout.response])
        response_scale = float(np.sqrt(abs(variances[layout.response]))) * is_explicable
        used = np.flatnonzero(_without_mirrors(layout, varies)[: layout.response])
        scales = np.sqrt(variances[used])

        standard = centred.take(used, axis=0)
        standard *= (1 / scales)[:, None]
        columns = correlations = None
        if stats.is_root:
            columns, covariances = standard, standard @ centred[layout.response]
        else:
            covariances, correlations = standard[:, layout.response], standard.take(used, axis=1)
            correlations *= 1 / scales
        described = means, mean_squares, used, scales, response_scale
        return cls(shifted, weight, *described, covariances * is_explicable, columns, correlations)

    @property
    def size(self) -> int:
        return len(self.used)

    def correlation_matrix(self) -> Floats:
        """`G`: shape (p, p)."""
        if self.correlations is not None:
            return self.correlations
        assert self.columns is not None
        return self.columns @ self.columns.T

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """r eigenvalues of `G`, besides which all are 0, and their vectors: (r,) and (p, r)."""
        if self.columns is not None:
            vectors, singular_values, _ = np.linalg.svd(self.columns, full_matrices=False)
            return np.square(singular_values), vectors
        values, vectors = np.linalg.eigh(self.correlation_matrix())
        return np.maximum(values, 0.0), vectors

    def unexplained(self, slopes: Floats) -> Floats:
        """`mean(w e²) = var(y) - 2 c'b + b'G b` for each b: shape (k, p) gives (k,)."""
        if self.correlations is not None:
            fitted_variance = inner(slopes @ self.correlations, slopes)
        else:
            assert self.columns is not None
            fitted_variance = np.square(slopes @ self.columns).sum(axis=1)
        return np.maximum(
            self.response_scale**2 - 2 * slopes @ self.covariances + fitted_variance, 0.0
        )

    def combinations(self, slopes: Floats) -> Floats:
        """Each `Z b` as a combination of the shifted columns: shape (k, p) gives (k, width)."""
        coef = np.zeros((len(slopes), self.shifted.width))
        coef[:, self.used] = slopes / self.scales
        coef[:, INTERCEPT] = -(coef @ self.means)
        return coef

    def coefficients(self, slopes: Floats) -> Floats:
        """The same with the response's mean: each is a fit."""
        coef = self.combinations(slopes)
        coef[:, INTERCEPT] += self.means[self.shifted.layout.response]
        return coef


def check_no_underflow(problem: Standardized, source: Source) -> None:
    """A column too small to be squared would pass for a constant, and be left out."""
    shifted = problem.shifted
    is_tiny = problem.mean_squares < tolerances.SMALLEST_SQUARE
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


def _without_mirrors(layout: Layout, varies: Bools) -> Bools:
    """A factor of which these rows have two levels keeps one column, as if it had no others."""
    kept = varies.copy()
    for block in layout.design_blocks if layout.has_factors else ():
        if block.cells and not block.numbers and len(block.cells.keys) == 1 and len(block.at) > 2:
            present = block.at[varies[block.at]]
            if len(present) == 2:
                kept[present[0]] = False
    return kept
