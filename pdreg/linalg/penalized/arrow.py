"""A design with a factor of many levels, arranged for the lasso of `thresholded.py`.

Centring put `-a a'` among the dummies (`many_levels.py`). A free intercept does the same job, as
a first column of the border, with `a` in `B` and 1 in `C`. The dummies are then a plain diagonal.

Of identical columns the lasso keeps the first. Two factors with levels of one row have many, and
the border is far narrower without them.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.many_levels import ManyLevels, submatrix
from pdreg.linalg.penalized.standardized import Standardized
from pdreg.linalg.sparse import Sparse


class Arrow(NamedTuple):
    """`[diag(d) B; B' C]`, for L levels and k columns in the border."""

    diagonal: Floats  # (L,): `d`
    border: Floats  # (L, k): `B`
    corner: Floats  # (k, k): `C`
    level_covariances: Floats  # (L,)
    covariances: Floats  # (k,)
    # Which of the problem's columns have these slopes. A level's may go to an earlier copy of it.
    places: Ints  # (k - 1,)
    level_places: Ints  # (L,)
    level_signs: Floats  # (L,): the correlation with that copy
    # `B` is `[a, products - a means']`. They are kept only if most are 0.
    products: Sparse | None  # (L, k - 1)
    means: Floats  # (k - 1,)

    @classmethod
    def of(cls, problem: Standardized, keeps_copies: bool) -> Arrow:
        many, covariances = problem.correlations, problem.covariances
        assert isinstance(many, ManyLevels)
        border = many.with_border(many.levels)
        kept = np.arange(len(many.border))
        level_places, level_signs = many.levels.copy(), np.ones(len(many.levels))
        if not keeps_copies:
            levels, copies = _copies(problem, border, many.levels, many.border)
            kept = np.delete(kept, copies)
            places = many.border[kept]
            first, second = _copies(problem, many.with_border(places, kept), places, places)
            kept = np.delete(kept, second[first < second])
            for level, copy in zip(levels.tolist(), copies.tolist(), strict=True):
                if many.border[copy] < level_places[level]:
                    level_places[level] = many.border[copy]
                    level_signs[level] = np.sign(border[level, copy])

        places = many.border[kept]
        corner = np.eye(len(kept) + 1)
        corner[1:, 1:] = many.with_border(places, kept)
        border = np.column_stack([many.means[many.levels], border.take(kept, axis=1)])
        products = submatrix(many.products, many.levels, kept)
        is_sparse = tuning.SPARSE_BORDER.pays_at(products.nnz / max(border.size, 1))
        return cls(
            many.diagonal,
            border,
            corner,
            covariances[many.levels],
            np.append(0.0, covariances[places]),
            places,
            level_places,
            level_signs,
            products if is_sparse else None,
            many.means[places],
        )

    def residuals(self, slopes: Floats) -> Floats:
        """`c_levels - B b`: shape (k,) gives (L,)."""
        fitted: Floats
        if self.products is None:
            fitted = self.border.dot(slopes)
        else:
            constant = slopes[0] - self.means.dot(slopes[1:])
            fitted = self.products @ slopes[1:] + constant * self.border[:, 0]
        return np.asarray(self.level_covariances - fitted)

    def write(self, level_slopes: Floats, slopes: Floats, out: Floats) -> None:
        """Both kinds of slope in the problem's own order, into zeros of shape (p,)."""
        # Two levels share a place if they are each other's mirror image.
        np.add.at(out, self.level_places, level_slopes * self.level_signs)
        out[self.places] = slopes[1:]


def _copies(
    problem: Standardized, correlations: Floats, down: Ints, across: Ints
) -> tuple[Ints, Ints]:
    """Where two sets of columns have one in common. Its gradients must agree as well."""
    least = 1 - tolerances.SAME_COLUMN
    is_same = (correlations > least) | (correlations < -least)
    first, second = np.unravel_index(np.flatnonzero(is_same), is_same.shape)
    sizes = np.abs(problem.covariances)
    gaps = np.abs(sizes[down[first]] - sizes[across[second]])
    is_copy = gaps <= tolerances.OPTIMALITY * problem.response_scale
    return first[is_copy], second[is_copy]
