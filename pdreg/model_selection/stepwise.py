"""Forward and backward search: the whole path, each step the one that is best by AIC."""

import numpy as np
from scipy import linalg

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.model_selection.candidates import Candidates
from pdreg.model_selection.subsets import Fits, SearchSpace, Subset
from pdreg.model_selection.tolerances import DEPENDENT
from pdreg.progress import Progress


def forward(space: SearchSpace, candidates: Candidates, most: int) -> list[Subset]:
    """From the kept terms, add the best term for as long as the rank is at most `most`."""
    chosen = candidates.keep
    fit = _GrowingFit(space, candidates)
    fit.add(_span(fit.remainders[candidates.columns_of(chosen)]))
    left_out = [term for term in range(len(candidates.columns)) if term not in chosen]
    path = []
    with Progress("Searching", len(left_out)) as progress:
        while True:
            path.append(Subset(chosen, fit.rank, float(fit.resid @ fit.resid)))
            ready = [term for term in left_out if candidates.margins[term] <= chosen]
            gains, rss = fit.with_each(np.array(ready, np.intp))
            is_allowed = (gains > 0) & (fit.rank + gains <= most)
            if not is_allowed.any() and len(ready) < len(left_out):
                is_allowed = gains == 0  # a term that adds nothing may still be another's margin
            if not is_allowed.any():
                return path
            term = ready[space.best_by_aic(np.where(is_allowed, rss, np.inf), gains)]
            fit.add(_span(fit.remainders[candidates.columns[term]]))
            chosen |= {term}
            left_out.remove(term)
            progress.advance()


class _GrowingFit:
    """What is left of every column and of the response, after the columns chosen so far."""

    def __init__(self, space: SearchSpace, candidates: Candidates) -> None:
        self.remainders = space.columns.T.copy()  # (columns, directions)
        self.resid = space.response.copy()
        self.rank = 0
        self._columns = candidates.columns
        self._widths = np.array([len(at) for at in candidates.columns], np.intp)
        self._firsts = np.array([at[0] if len(at) else 0 for at in candidates.columns], np.intp)

    def add(self, directions: Floats) -> None:
        """Take out some orthonormal rows."""
        for _ in range(2):  # once more, for what cancellation has left
            self.remainders -= (self.remainders @ directions.T) @ directions
        self.resid -= (directions @ self.resid) @ directions
        self.rank += len(directions)

    def with_each(self, terms: Ints) -> tuple[Ints, Floats]:
        """The rank that each term would gain, and the RSS that it would leave."""
        vectors = self.remainders[self._firsts[terms]]
        squares = inner(vectors, vectors)
        is_new_column = (squares > DEPENDENT**2) & (self._widths[terms] == 1)
        gains = is_new_column.astype(np.intp)
        slopes = np.where(is_new_column, vectors @ self.resid / squares, 0.0)
        resids = self.resid - vectors * slopes[:, None]
        for place in np.flatnonzero(self._widths[terms] > 1).tolist():
            directions = _span(self.remainders[self._columns[terms[place]]])
            gains[place] = len(directions)
            resids[place] = self.resid - (directions @ self.resid) @ directions
        return gains, inner(resids, resids)


def _span(vectors: Floats) -> Floats:
    """Orthonormal rows that span these."""
    if len(vectors) <= 1:
        lengths = norms(vectors)
        return (vectors / lengths[:, None])[lengths > DEPENDENT]
    basis, upper, _ = linalg.qr(vectors.T, mode="economic", pivoting=True)
    directions: Floats = basis[:, np.abs(upper.diagonal()) > DEPENDENT].T
    return directions


def backward(space: SearchSpace, candidates: Candidates) -> list[Subset]:
    """From all the terms, drop the term that is best to lose, down to the kept ones."""
    chosen = frozenset(range(len(candidates.columns)))
    free = sorted(chosen - candidates.keep, reverse=True)  # of equals, the last written goes first
    columns = [np.empty(0, np.intp), *(candidates.columns[term] for term in free)]
    fit = space.full.tracking(np.concatenate(columns))
    path = []
    with Progress("Searching", len(free)) as progress:
        while True:
            path.append(Subset(chosen, int(fit.rank[0]), float(fit.rss[0])))
            if not free:
                return path
            widths = np.array([len(candidates.columns[term]) for term in free])
            starts = widths.cumsum() - widths
            rss, rank = _without_each(fit, starts, widths)
            needed = frozenset[int]().union(*(candidates.margins[term] for term in chosen))
            is_allowed = np.array([term not in needed for term in free])
            if (is_redundant := is_allowed & (rank == fit.rank)).any():
                is_allowed = is_redundant
            place = space.best_by_aic(np.where(is_allowed, rss, np.inf), rank)

            start, stop = starts[place], starts[place] + widths[place]
            its_columns_first = np.r_[start:stop, :start, stop : widths.sum()]
            fit = fit.tracking(its_columns_first).without_first(widths[place])
            chosen -= {free.pop(place)}
            progress.advance()


def _without_each(fit: Fits, starts: Ints, widths: Ints) -> tuple[Floats, Ints]:
    """The RSS and the rank of one fit without each run of its columns."""
    rss, rank = np.empty(len(starts)), np.empty(len(starts), np.intp)
    is_single = widths == 1
    rss[is_single] = fit.rss + fit.costs()[0, starts[is_single]]
    rank[is_single] = np.where(fit.is_redundant[0, starts[is_single]], fit.rank, fit.rank - 1)
    for place in np.flatnonzero(~is_single).tolist():
        own = slice(starts[place], starts[place] + widths[place])
        without = fit.tracking(own).without_first(widths[place])
        rss[place], rank[place] = without.rss[0], without.rank[0]
    return rss, rank
