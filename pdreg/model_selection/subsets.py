"""The problem that a search solves, and the two stepwise walks. All work on the summary alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdreg.arrays import Array
from pdreg.linalg.decompose import Decomposition, as_scales, norms
from pdreg.linalg.relations import relations
from pdreg.progress import Progress

DEPENDENT = 1e-10  # what may be left of a column of length 1 that adds nothing


class Candidates(NamedTuple):
    columns: Sequence[Array]  # of each term
    margins: Sequence[frozenset[int]]  # the terms that each needs
    keep: frozenset[int]
    base: Array  # the intercept's column, if there is one

    def columns_of(self, terms: frozenset[int]) -> Array:
        return np.concatenate([self.base, *(self.columns[term] for term in sorted(terms))])


class Subset(NamedTuple):
    terms: frozenset[int]
    rank: int
    rss: float  # over the square of the problem's scale


@dataclass(slots=True)
class Nodes:
    """A batch of models, with what is needed to drop each of their remaining columns.

    Dropping a column projects its row out of the root, which is stable however collinear the
    columns are. A column that is in a relation with others goes for free, and uses it up.
    """

    root: Array  # model, column, coordinate
    coef: Array  # model, column
    null: Array  # model, column, relation
    rss: Array
    rank: Array

    def __getitem__(self, chosen: Array | slice) -> "Nodes":
        return Nodes(*(getattr(self, name)[chosen] for name in self.__slots__))

    def columns(self, chosen: Array | slice) -> "Nodes":
        return Nodes(
            self.root[:, chosen], self.coef[:, chosen], self.null[:, chosen], self.rss, self.rank
        )

    def costs(self) -> Array:
        """What dropping each column alone would add to the residual sum of squares."""
        costs = np.square(self.coef) / np.einsum("ijk,ijk->ij", self.root, self.root)
        if self.null.shape[2]:
            costs[np.abs(self.null).max(axis=2) > DEPENDENT] = 0.0
        return np.asarray(costs)

    def without_first(self, count: int) -> "Nodes":
        models = self
        for _ in range(count):
            root, coef, null = models.root, models.coef, models.null
            variance = np.einsum("ij,ij->i", root[:, 0], root[:, 0])
            shares = (root[:, 1:] @ root[:, 0, :, None])[:, :, 0] / variance[:, None]
            cost, lost = np.square(coef[:, 0]) / variance, 1
            if null.shape[2]:
                size = np.einsum("ij,ij->i", null[:, 0], null[:, 0])
                lost = size <= DEPENDENT**2
                along = (null[:, 1:] @ null[:, 0, :, None])[:, :, 0] / size[:, None]
                shares, cost = np.where(lost[:, None], shares, along), np.where(lost, cost, 0.0)
                null = null[:, 1:] - np.where(lost[:, None], 0.0, along)[:, :, None] * null[:, :1]
            else:
                null = null[:, 1:]
            rest = shares[:, :, None] * root[:, :1]
            np.subtract(root[:, 1:], rest, out=rest)
            coef = coef[:, 1:] - shares * coef[:, :1]
            models = Nodes(rest, coef, null, models.rss + cost, models.rank - lost)
        return models


class Problem:
    """The candidates' summary with every column at length 1, and aliasing made exact."""

    def __init__(
        self, parts: Decomposition, response: int, nobs: int, weight: float, floor: float
    ) -> None:
        lengths = parts.lengths
        scales = as_scales(lengths)
        self.nobs, self.scale = nobs, float(scales[response])
        self.floor = max(floor / self.scale, 1e-13) ** 2  # an RSS under this is a perfect fit's
        null = relations(parts, weight)[:, :response]
        self.factor = (parts.factor / scales)[:, :response] * parts.kept[:response]
        self.factor[:, ~parts.kept[:response]] = -self.factor @ null.T
        self.response = parts.factor[:, response] / self.scale
        self.full = Nodes(
            (parts.root * scales[:, None])[None, :response],
            (parts.coef * scales / self.scale)[None, :response],
            (null / norms(null)[:, None]).T[None],
            np.array([(parts.resid_norm / self.scale) ** 2]),
            np.array([parts.rank]),
        )

    def aic(self, rss: Array, rank: Array) -> Array:
        return np.asarray(self.nobs * np.log(np.maximum(rss, self.floor)) + 2 * rank)

    def best_of(self, rss: Array, rank: Array) -> int:
        """The first that is best by AIC, but for rounding."""
        aic = self.aic(rss, rank)
        return int(np.argmax(aic <= aic.min() + 1e-11 * self.nobs))


def forward(problem: Problem, candidates: Candidates, most: int) -> Iterator[Subset]:
    """From the kept terms, add the best term by AIC for as long as the rank is at most `most`."""
    remainders, resid = problem.factor.T.copy(), problem.response.copy()
    chosen, rank = candidates.keep, 0
    widths = np.array([len(at) for at in candidates.columns])
    firsts = np.array([at[0] if len(at) else 0 for at in candidates.columns], np.intp)
    ready = np.array(
        [t not in chosen and needs <= chosen for t, needs in enumerate(candidates.margins)], bool
    )
    waiting = [term for term in range(len(ready)) if not ready[term] and term not in chosen]
    added = _span(remainders[candidates.columns_of(chosen)])
    with Progress("Searching", len(ready)) as progress:
        while True:
            for _ in range(2):  # once more, for what cancellation has left
                remainders -= (remainders @ added.T) @ added
            resid -= (added @ resid) @ added
            rank, rss = rank + len(added), float(resid @ resid)
            yield Subset(chosen, rank, rss)
            options = np.flatnonzero(ready)
            vectors = remainders[firsts[options]]
            sizes = np.einsum("ij,ij->i", vectors, vectors)
            gained = (sizes > DEPENDENT**2) * (widths[options] == 1).astype(int)
            left = resid - vectors * np.where(gained, vectors @ resid / sizes, 0.0)[:, None]
            spans = {}
            for place in np.flatnonzero(widths[options] > 1).tolist():
                spans[place] = span = _span(remainders[candidates.columns[options[place]]])
                gained[place], left[place] = len(span), resid - (span @ resid) @ span
            allowed = (gained > 0) & (rank + gained <= most)
            if not allowed.any():  # a term that adds nothing may still be another's margin
                allowed = (gained == 0) & bool(waiting)
                if not allowed.any():
                    return
            place = problem.best_of(
                np.where(allowed, np.einsum("ij,ij->i", left, left), np.inf), gained
            )
            added = spans.get(
                place, vectors[place : place + gained[place]] / math.sqrt(sizes[place] or 1)
            )
            chosen, ready[options[place]] = chosen | {int(options[place])}, False
            for term in [term for term in waiting if candidates.margins[term] <= chosen]:
                waiting.remove(term)
                ready[term] = True
            progress.advance()


def _span(vectors: Array) -> Array:
    """Orthonormal rows that span these."""
    if len(vectors) <= 1:
        lengths = norms(vectors)
        return np.asarray((vectors / lengths[:, None])[lengths > DEPENDENT])
    basis, upper, _ = linalg.qr(vectors.T, mode="economic", pivoting=True)
    return np.asarray(basis[:, np.abs(upper.diagonal()) > DEPENDENT].T)


def backward(problem: Problem, candidates: Candidates) -> Iterator[Subset]:
    """From all the terms, drop the term that is best to lose by AIC, down to the kept ones."""
    chosen = frozenset(range(len(candidates.columns)))
    free = sorted(chosen - candidates.keep, reverse=True)  # of equals, the last written goes first
    model = problem.full.columns(
        np.concatenate([candidates.base[:0], *(candidates.columns[t] for t in free)])
    )
    with Progress("Searching", len(free)) as progress:
        while True:
            yield Subset(chosen, int(model.rank[0]), float(model.rss[0]))
            if not free:
                return
            widths = np.array([len(candidates.columns[term]) for term in free])
            starts = widths.cumsum() - widths
            spare = np.append(np.abs(model.null[0]).max(axis=1, initial=0.0) > DEPENDENT, True)
            rss, rank = (
                model.rss + np.append(model.costs()[0], 0.0)[starts],
                model.rank - ~spare[starts],
            )
            for place in np.flatnonzero(widths != 1).tolist():
                own = model.columns(slice(starts[place], starts[place] + widths[place]))
                own = own.without_first(widths[place])
                rss[place], rank[place] = own.rss[0], own.rank[0]
            needed = frozenset[int]().union(*(candidates.margins[term] for term in chosen))
            allowed = np.array([term not in needed for term in free])
            if (redundant := allowed & (rank == model.rank)).any():
                allowed = redundant
            place = problem.best_of(np.where(allowed, rss, np.inf), rank)
            start, stop = starts[place], starts[place] + widths[place]
            model = model.columns(np.r_[start:stop, :start, stop : widths.sum()]).without_first(
                widths[place]
            )
            chosen -= {free.pop(place)}
            progress.advance()
