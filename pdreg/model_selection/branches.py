"""The subsets of some terms, divided by the largest factor that each has.

A factor is in a model whole or not at all. Where it is in, it only takes its levels' means out of
the other columns and adds its levels to the rank (Frisch, Waugh and Lovell). So with large factors
`f` and `g`, every subset is in one of three *branches*, and none has the columns of `f`:

    with f              g and the other terms, within f
    with g, but not f   the other terms, within g
    with neither        the other terms

Without large factors, the last branch is the only one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg import FactorFirst, Problem, UnitScaled, with_columns
from pdreg.model_selection import tolerances
from pdreg.model_selection.candidates import Candidates, Pool, Terms
from pdreg.model_selection.subsets import SearchSpace


class Branch(NamedTuple):
    space: SearchSpace
    candidates: Candidates  # their columns in that space, where the factors below have none
    factor: int | None = None  # the term that all its models have
    larger: Terms = frozenset()  # those that none has
    levels: int = 0  # the factor's rank, the constant included

    @classmethod
    def of_fit(cls, scaled: UnitScaled, candidates: Candidates) -> Branch:
        """The only one, from the fit on all the columns."""
        return _trimmed(cls(SearchSpace.of(scaled), candidates))

    @property
    def terms(self) -> Terms:
        """Of its largest model."""
        return frozenset(range(len(self.candidates.columns))) - self.larger

    @property
    def fixed(self) -> Terms:
        """Of its smallest model."""
        return self.candidates.keep.union([] if self.factor is None else [self.factor])


class Branches(NamedTuple):
    """They share one unit of the response, so that their sums of squares compare."""

    each: list[Branch]  # from that of the largest factor
    column_sizes: Floats  # of all the pool's columns
    has_needed_qr: bool

    @classmethod
    def of(cls, problem: Problem, pool: Pool) -> Branches:
        """From the rows of a problem on all the pool's columns."""
        candidates, shifted = pool.candidates, problem.shifted
        if not pool.large_factors:
            scaled = problem.unit_scaled()
            return cls(
                [Branch.of_fit(scaled, candidates)], scaled.column_sizes, problem.has_needed_qr
            )

        is_wanted = np.ones(len(pool.names), bool)
        branches, larger = [], Terms()
        for term, cells in pool.large_factors.items():
            is_wanted[candidates.columns[term]] = False
            is_other = is_wanted.copy()
            is_other[candidates.intercept] = False
            first = FactorFirst.of(problem.source, shifted, cells, is_other)
            space = SearchSpace.of(first.problem.unit_scaled(), first.dummies, first.levels)
            own = _among(candidates, first.is_other)
            branches.append(_trimmed(Branch(space, own, term, larger, first.levels)))
            larger |= {term}

        narrow = Problem.of(problem.source, with_columns(shifted, is_wanted))
        space = SearchSpace.of(narrow.unit_scaled())
        branches.append(_trimmed(Branch(space, _among(candidates, is_wanted), None, larger)))
        sizes = np.ones(len(is_wanted))  # which is a dummy's value
        sizes[is_wanted] = space.column_sizes

        spaces = [branch.space.in_units_of(space) for branch in branches]
        perfect_rss = max(own.perfect_rss for own in spaces)
        branches = [
            branch._replace(space=replace(own, perfect_rss=perfect_rss))
            for branch, own in zip(branches, spaces, strict=True)
            if not branch.larger & candidates.keep
        ]
        return cls(branches, sizes, narrow.has_needed_qr)

    @classmethod
    def from_rows(cls, problem: Problem, pool: Pool) -> Branches:
        """Without that fit, which a forward search does not need."""
        space = SearchSpace.from_rows(problem)
        return cls([Branch(space, pool.candidates)], space.column_sizes, True)


def _among(candidates: Candidates, is_left: Bools) -> Candidates:
    """The same terms, once only some of the columns are left."""
    places: Ints = is_left.cumsum() - 1

    def left(columns: Ints) -> Ints:
        return places[columns[is_left[columns]]]

    return candidates._replace(
        columns=list(map(left, candidates.columns)), intercept=left(candidates.intercept)
    )


def _trimmed(branch: Branch) -> Branch:
    """Where a term has more columns than the branch has directions, only enough to span it.

    Those are its kept columns, and aliased ones whose amounts of other terms are independent.
    """
    space, candidates = branch.space, branch.candidates
    is_kept, relations = space.is_kept, space.full.relations[0]  # (columns, aliased)
    rank, relation_of = int(is_kept.sum()), (~is_kept).cumsum() - 1
    is_left = np.ones(len(is_kept), bool)
    for columns in candidates.columns:
        if len(columns) <= max(rank, 1):
            continue
        aliased, others = columns[~is_kept[columns]], np.setdiff1d(np.flatnonzero(is_kept), columns)
        is_left[aliased] = False
        if len(others):
            amounts = relations[np.ix_(others, relation_of[aliased])]
            upper, order = linalg.qr(amounts, mode="r", pivoting=True)
            count = np.count_nonzero(np.abs(upper.diagonal()) > tolerances.DEPENDENT)
            is_left[aliased[order[:count]]] = True
    if is_left.all():
        return branch
    return branch._replace(
        space=space.without_aliased(~is_left), candidates=_among(candidates, is_left)
    )
