"""A fit that gains one term at a time, and knows what each of the others would add.

With `Q` an orthonormal basis of the columns chosen so far, `e` their residuals and `V` a term's
columns, the term lowers RSS by

    (V'e)' inv(G) (V'e),        G = V'V - (V'Q)(V'Q)'

That takes one product with all the columns at each step. It is only an estimate, as `G` cancels.
So a term that looks best, or whose `G` has cancelled too far, is *tried*: cleared of `Q` in full.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdreg.arrays import Floats, Ints, inner
from pdreg.linalg import cholesky
from pdreg.model_selection import tolerances
from pdreg.model_selection.subsets import SearchSpace


class Addition(NamedTuple):
    """What some columns add to the fit. It raises the rank by `g`."""

    columns: Ints  # (g,): those that are not aliased
    directions: Floats  # (g, directions), orthonormal
    slopes: Floats  # (rank, g): of those columns on the fit's
    upper: Floats  # (g, g): what the slopes leave of them, along the new directions
    resid: Floats

    @property
    def rss(self) -> float:
        return float(self.resid @ self.resid)


class GrowingFit:
    def __init__(self, space: SearchSpace, terms: Sequence[Ints]) -> None:
        self._space, self._terms = space, terms
        self._resid = space.response
        self.rss = float(self._resid @ self._resid)
        self._chosen: Ints = np.empty(0, np.intp)
        size = min(space.columns.shape)
        self._basis = np.empty((size, len(space.response)))  # Q', in its first `rank` rows
        self._whitener = np.zeros((size, size))  # inv(R), where the chosen columns are `Q R`

        # For the estimates. A term that has been tried has its new directions for its columns.
        self._vectors = space.columns.T.copy()  # V'
        self._gains = np.array([len(at) for at in terms], np.intp)  # how many of them count
        self._firsts = np.array([at[0] if len(at) else 0 for at in terms], np.intp)
        self._squares = inner(self._vectors, self._vectors)  # G, for terms of one column
        self._grams = {
            term: (own := self._vectors[terms[term]]) @ own.T
            for term in np.flatnonzero(self._gains > 1).tolist()
        }

    @property
    def rank(self) -> int:
        return len(self._chosen)

    def _rss_beyond_rounding(self) -> float:
        """0 if the residuals are no more than the data's rounding."""
        rss, noise, rank = float(self._resid @ self._resid), self._space.perfect_noise, self.rank
        coef = self._whitener[:rank, :rank] @ (self._basis[:rank] @ self._space.response)
        return rss if rss > (np.abs(coef) @ noise[self._chosen] + noise[-1]) ** 2 else 0.0

    def add(self, addition: Addition) -> None:
        """inv([R B; 0 C]) = [inv(R), -inv(R) B inv(C); 0, inv(C)]"""
        old, new = slice(self.rank), slice(self.rank, self.rank + len(addition.columns))
        self._whitener[new, new] = np.linalg.inv(addition.upper)
        self._whitener[old, new] = -addition.slopes @ self._whitener[new, new]
        self._basis[new] = addition.directions
        self._chosen = np.append(self._chosen, addition.columns)
        self._resid = addition.resid
        self.rss = self._rss_beyond_rounding()

        along = self._vectors @ addition.directions.T  # (columns, g)
        self._squares -= inner(along, along)
        for term, gram in self._grams.items():
            own = along[self._terms[term][: len(gram)]]
            gram -= own @ own.T

    def forget(self, term: int) -> None:
        """It will not be asked about again."""
        self._grams.pop(term, None)

    def estimates(self, terms: Ints) -> tuple[Ints, Floats]:
        """The rank that each term would gain, and no more than the RSS that it would leave.

        The RSS is NaN where only a trial can tell either.
        """
        products, gains = self._vectors @ self._resid, self._gains[terms]
        firsts = self._firsts[terms]
        squares = self._squares[firsts]
        squares[squares * tolerances.ESTIMATE_INFLATION < 1] = np.nan
        falls = np.where(gains == 1, np.square(products[firsts]) / squares, 0.0)
        for place in np.flatnonzero(gains > 1).tolist():
            term = int(terms[place])
            _, inverse = cholesky(self._grams[term])
            whitened = products[self._terms[term][: len(inverse)]] @ inverse
            is_safe = inner(inverse, inverse).max() < tolerances.ESTIMATE_INFLATION
            falls[place] = whitened @ whitened if is_safe else np.nan
        return gains, self.rss * (1 - tolerances.ESTIMATE_ERROR) - falls

    def trial(self, term: int) -> Addition:
        """What the term would add. Its later estimates start from this."""
        addition = self.addition(self._terms[term])
        self._gains[term] = gain = len(addition.columns)
        own = self._terms[term][:gain]
        self._vectors[own] = addition.directions
        self._squares[own] = 1.0
        self.forget(term)
        if gain > 1:
            self._grams[term] = np.eye(gain)
        return addition

    def addition(self, columns: Ints) -> Addition:
        """By Gram-Schmidt. A column is aliased if no more than rounding remains of it."""
        basis, noise = self._basis[: self.rank], self._space.noise
        remainders = self._space.columns.T[columns]
        along = remainders @ basis.T
        remainders -= along @ basis
        remainders -= (remainders @ basis.T) @ basis  # once more, for what cancellation has left
        slopes = self._whitener[: self.rank, : self.rank] @ along.T
        least = noise[columns] + noise[self._chosen] @ np.abs(slopes)
        kept, directions, upper = _span(remainders, np.maximum(least, tolerances.DEPENDENT))
        if len(kept) > 1:  # their own QR may have cancelled too
            directions = directions - (directions @ basis.T) @ basis
        resid = self._resid - (directions @ self._resid) @ directions
        resid -= (basis @ resid) @ basis
        return Addition(columns[kept], directions, slopes[:, kept], upper, resid)


def _span(vectors: Floats, least: Floats) -> tuple[Ints, Floats, Floats]:
    """The vectors that each add more than their `least`, and `Q'` and `R` of those."""
    kept: Ints
    if len(vectors) <= 1:
        lengths = np.sqrt(inner(vectors, vectors))
        kept = np.flatnonzero(lengths > least)
        return kept, vectors[kept] / lengths[kept, None], lengths[kept, None][:, : len(kept)]
    basis, upper, order = linalg.qr(vectors.T / least, mode="economic", pivoting=True)
    count = np.count_nonzero(np.abs(upper.diagonal()) > 1)
    kept = order[:count]
    return kept, basis[:, :count].T, upper[:count, :count] * least[kept]
