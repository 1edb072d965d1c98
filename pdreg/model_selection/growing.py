"""A fit that gains one term at a time, and knows what each of the others would add.

With `Q` an orthonormal basis of the columns chosen so far, `e` their residuals and `V` a term's
columns, the term lowers RSS by

    (V'e)' inv(G) (V'e),        G = V'V - (V'Q)(V'Q)'

That takes one product with all the columns at each step. It is only an estimate, as `G` cancels.
So a term that looks best, or whose `G` has cancelled too far, is *tried*: cleared of `Q` in full.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdreg.arrays import Floats, Ints, inner, norm
from pdreg.linalg import cholesky
from pdreg.model_selection import tolerances
from pdreg.model_selection.branches import Branch
from pdreg.model_selection.subsets import SearchSpace


class Addition(NamedTuple):
    """What some columns add to the fit. It raises the rank by `g`."""

    columns: Ints  # (g,): those that are not aliased
    directions: Floats  # (g, directions), orthonormal
    resid: Floats
    rss: float


class GrowingFit:
    """It starts with the kept terms. Its `rank` is that of its columns, within any factor."""

    def __init__(self, branch: Branch) -> None:
        space, terms = branch.space, branch.candidates.columns
        self.branch, self._space, self._terms = branch, space, terms
        self._resid = space.response
        self.rank, self.rss = 0, float(self._resid @ self._resid)
        size = min(space.columns.shape)
        self._basis = np.empty((size, len(space.response)))  # Q', in its first `rank` rows
        self._rounding = _Rounding(space) if space.noise.any() else None

        # For the estimates. A term that has been tried has its new directions for its columns.
        self._vectors = space.columns.T.copy()  # V'
        self._gains = np.array([len(at) for at in terms], np.intp)  # how many of them count
        self._firsts = np.array([at[0] if len(at) else 0 for at in terms], np.intp)
        self._squares = inner(self._vectors, self._vectors)  # G, for terms of one column
        self._grams = {
            term: (own := self._vectors[terms[term]]) @ own.T
            for term in np.flatnonzero(self._gains > 1).tolist()
        }
        self._add(self._addition(branch.candidates.columns_of(branch.candidates.keep)))

    @property
    def whole_rank(self) -> int:
        return self.branch.levels + self.rank

    def add(self, term: int, addition: Addition | None = None) -> None:
        """With the result of its trial, if it has had one since the last term was added."""
        self._grams.pop(term, None)
        self._add(addition or self._addition(self._terms[term]))

    def _add(self, addition: Addition) -> None:
        rank = self.rank + len(addition.columns)
        self._basis[self.rank : rank] = addition.directions
        self.rank, self._resid, self.rss = rank, addition.resid, addition.rss
        if self._rounding is not None:
            self._rounding.add(addition.columns, self._basis[:rank])
            if self.rss <= self._rounding.of_residuals(self._basis[:rank]) ** 2:
                self.rss = 0.0

        along = self._vectors @ addition.directions.T  # (columns, g)
        self._squares -= inner(along, along)
        for term, gram in self._grams.items():
            own = along[self._terms[term][: len(gram)]]
            gram -= own @ own.T

    def estimates(self, terms: Ints) -> tuple[Ints, Floats]:
        """The rank that each term would gain, and no more than the RSS that it would leave.

        The RSS is NaN where only a trial can tell either.
        """
        products, gains = self._vectors @ self._resid, self._gains[terms]
        firsts = self._firsts[terms[gains == 1]]
        squares = self._squares[firsts]
        squares[squares * tolerances.ESTIMATE_INFLATION < 1] = np.nan
        falls = np.zeros(len(terms))
        falls[gains == 1] = np.square(products[firsts]) / squares
        for place in (gains > 1).nonzero()[0].tolist():
            term = int(terms[place])
            _, inverse = cholesky(self._grams[term])
            whitened = products[self._terms[term][: len(inverse)]] @ inverse
            is_safe = inner(inverse, inverse).max() < tolerances.ESTIMATE_INFLATION
            falls[place] = whitened @ whitened if is_safe else np.nan
        return gains, self.rss * (1 - tolerances.ESTIMATE_ERROR) - falls

    def trial(self, term: int) -> Addition:
        """What the term would add. Its later estimates start from this."""
        addition = self._addition(self._terms[term])
        self._gains[term] = gain = len(addition.columns)
        own = self._terms[term][:gain]
        self._vectors[own] = addition.directions
        self._squares[own] = 1.0
        self._grams.pop(term, None)
        if gain > 1:
            self._grams[term] = np.eye(gain)
        return addition

    def _addition(self, columns: Ints) -> Addition:
        """By Gram-Schmidt. A column is aliased if no more than rounding remains of it."""
        basis = self._basis[: self.rank]
        remainders = self._space.columns.T[columns]
        along = remainders @ basis.T
        remainders -= along @ basis
        remainders -= (remainders @ basis.T) @ basis  # once more, for what cancellation has left
        if self._rounding is not None:
            # Shrink a noisier column, so that one limit serves them all.
            noise = self._rounding.of_remainders(columns, along)
            remainders *= np.minimum(tolerances.DEPENDENT / noise, 1.0)[:, None]
        kept, directions = _span(remainders)
        if len(directions) > 1:  # their own QR may have cancelled too
            directions = directions - (directions @ basis.T) @ basis
        resid = self._resid - (directions @ self._resid) @ directions
        resid -= (basis @ resid) @ basis
        return Addition(columns[kept], directions, resid, min(float(resid @ resid), self.rss))


class _Rounding:
    """How much of what a fit leaves may be the data's rounding. Its coefficients magnify that."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._chosen: Ints = np.empty(0, np.intp)
        self._inverse = np.zeros((min(space.columns.shape),) * 2)  # of R, where those are `Q R`

    def add(self, columns: Ints, basis: Floats) -> None:
        """inv([R B; 0 C]) = [inv(R), -inv(R) B inv(C); 0, inv(C)]"""
        old, new = slice(len(self._chosen)), slice(len(self._chosen), len(basis))
        along = basis @ self._space.columns[:, columns]
        self._inverse[new, new] = corner = np.linalg.inv(along[new])
        self._inverse[old, new] = -self._inverse[old, old] @ along[old] @ corner
        self._chosen = np.append(self._chosen, columns)

    def of_remainders(self, columns: Ints, along: Floats) -> Floats:
        """Of some columns, given their coordinates in `Q`: shape (columns, rank)."""
        noise = self._space.noise
        return np.asarray(noise[columns] + self._sizes_of_slopes(along) @ noise[self._chosen])

    def of_residuals(self, basis: Floats) -> float:
        noise, along = self._space.perfect_noise, basis @ self._space.response
        return float(noise[-1] + self._sizes_of_slopes(along) @ noise[self._chosen])

    def _sizes_of_slopes(self, along: Floats) -> Floats:
        rank = len(self._chosen)
        return np.asarray(np.abs(along @ self._inverse[:rank, :rank].T))


def _span(vectors: Floats) -> tuple[Ints | slice, Floats]:
    """Which vectors are independent, and orthonormal rows that span them."""
    if len(vectors) <= 1:
        length = norm(vectors.ravel())
        kept = slice(1 if length > tolerances.DEPENDENT else 0)
        return kept, vectors[kept] / length
    basis, upper, order = linalg.qr(vectors.T, mode="economic", pivoting=True)
    count = np.count_nonzero(np.abs(upper.diagonal()) > tolerances.DEPENDENT)
    return order[:count], basis[:, :count].T
