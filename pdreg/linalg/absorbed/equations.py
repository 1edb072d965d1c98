"""Solving the reduced equations `S b = r`, however well or barely the factors are connected.

Conjugate gradients go on until the error is within tolerance. What they work with changes as soon
as it proves slow, and never changes the answer:

1. The tables as they are. Where levels are well mixed, a dozen steps are enough.
2. S itself, which is small if few workers change firm, with its own diagonal as preconditioner.
3. A sparse factorisation of S, for long chains of levels along which gradients would crawl.
"""

from collections.abc import Callable, Iterator

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.csgraph import reverse_cuthill_mckee
lazy from scipy.sparse.linalg import splu

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.absorbed.gradients import Method, conjugate_gradients
from pdreg.linalg.absorbed.reduced import Reduced, inverse_of
from pdreg.linalg.sparse import Sparse


class Equations:
    """It remembers which method has worked, for the next right side."""

    def __init__(self, reduced: Reduced) -> None:
        self.reduced = reduced
        self._methods = _methods(reduced)
        self._method: Method | None = None

    def solve(self, right: Floats, tolerance: float) -> Floats:
        """For right sides that come from columns of length about 1."""
        solution = np.zeros_like(right)
        if not self.reduced.is_free.any():
            return solution
        while self._method is None or not conjugate_gradients(
            self._method, right, solution, tolerance
        ):
            self._method = next(self._methods, None)
            if self._method is None:
                raise PdregError(
                    "The absorbed effects did not converge: the factors are too weakly connected, "
                    "or the weights too unequal. Absorb fewer factors, or pool their rarest levels."
                )
        return solution


def _methods(reduced: Reduced) -> Iterator[Method]:
    by_weights = _by_diagonal(reduced, reduced.weights)
    if tuning.GRADIENTS_ON_TABLES.pays_at(len(reduced.weights)):
        yield Method(reduced.product, by_weights, _is_quick)
    entries = reduced.likely_entries()
    if entries > tuning.MOST_REDUCED_ENTRIES:
        yield Method(reduced.product, by_weights, _within(tolerances.MOST_GRADIENT_STEPS))
        return
    if entries > reduced.tables.entries:  # S is no help unless it is factored, which takes this
        least_work = entries**2 / len(reduced.weights)
        yield from _instead_of_factoring(
            least_work / reduced.tables.entries, reduced.product, by_weights
        )

    matrix = reduced.matrix()

    def product(vectors: Floats) -> Floats:
        return np.asarray(matrix @ vectors.T).T

    # What is left of a redundant level's diagonal is rounding, and must not be divided by.
    diagonal = np.abs(matrix.diagonal()) + tolerances.LEAST_DIAGONAL * reduced.weights
    by_diagonal = _by_diagonal(reduced, diagonal)
    order, heights = _narrow_order(matrix)
    if heights.sum() <= tuning.MOST_REDUCED_ENTRIES:
        yield from _instead_of_factoring(
            np.square(heights).sum() / matrix.nnz, product, by_diagonal
        )
        by_factors = _by_factors(matrix, reduced.weights, order)
        yield Method(product, by_factors, _within(tolerances.MOST_GRADIENT_STEPS))
    else:
        yield Method(product, by_diagonal, _within(tolerances.MOST_GRADIENT_STEPS))


def _instead_of_factoring(
    work_per_entry: float,
    product: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
) -> Iterator[Method]:
    """Gradients, for as long as the factorisation would take."""
    steps = work_per_entry / tuning.FACTORING_PER_STEP
    if tuning.GRADIENTS_BEFORE_FACTORING.pays_at(steps):
        yield Method(product, precondition, _within(min(steps, tolerances.MOST_GRADIENT_STEPS)))


def _is_quick(steps: int, left: float) -> bool:
    return left <= tuning.QUICK_GAIN ** (steps - tuning.STEPS_OF_GRACE)


def _within(most: float) -> Callable[[int, float], bool]:
    return lambda steps, left: steps < most


def _by_diagonal(reduced: Reduced, diagonal: Floats) -> Callable[[Floats], Floats]:
    """`r / diagonal`, and each component's `sum(r)` over the diagonal of its pinned level.

    That is `inv(S)` exactly if the levels are perfectly mixed (Sherman and Morrison, 1950).
    """
    inverse = inverse_of(diagonal)

    def precondition(resid: Floats) -> Floats:
        scaled = resid * inverse
        for components, pinned in reduced.pins:
            span, labels = reduced.spans[components.factor], components.of_levels
            shares = np.append(inverse[span][pinned], 0.0)
            for out, own in zip(scaled[:, span], resid[:, span], strict=True):
                out += (np.bincount(labels, own, len(shares)) * shares).take(labels)
        return scaled * reduced.is_free

    return precondition


def _narrow_order(matrix: Sparse) -> tuple[Ints, Floats]:
    """An order that keeps the entries near the diagonal, and the most that each column then has.

    A factorisation fills no more than from each row's first entry on. Levels that meet nearly all
    others, as years do, come last, and the rest are in reverse Cuthill-McKee order.
    """
    size = matrix.shape[0]
    is_hub = np.diff(matrix.indptr) > tuning.HUB_NEIGHBOURS * np.sqrt(size)
    order = np.flatnonzero(~is_hub)
    if len(order):
        order = order[reverse_cuthill_mckee(matrix[order][:, order], symmetric_mode=True)]
    order = np.concatenate([order, np.flatnonzero(is_hub)])
    places = order.argsort()
    first = places.copy()
    np.minimum.at(first, matrix.indices, np.repeat(places, np.diff(matrix.indptr)))
    return order, np.cumsum(np.bincount(first, minlength=size) - 1.0)


def _by_factors(matrix: Sparse, weights: Floats, order: Ints) -> Callable[[Floats], Floats]:
    """`F S F r`, where `F = inv(S + ridge)`.

    If some free levels are redundant, F exists, but would magnify the rounding in their direction.
    """
    ordered = matrix[order][:, order]
    factors = splu(
        sparse.csc_matrix(ordered + sparse.diags(tolerances.RIDGE_OF_FACTORS * weights[order])),
        permc_spec="NATURAL",
        diag_pivot_thresh=0.0,
        options={"SymmetricMode": True},
    )

    def precondition(resid: Floats) -> Floats:
        solved = np.empty_like(resid)
        solved[:, order] = factors.solve(np.asarray(ordered @ factors.solve(resid[:, order].T))).T
        return solved

    return precondition
