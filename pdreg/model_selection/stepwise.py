"""Forward and backward search: the whole path, each step the one that is best by AIC.

Each keeps a fit in every branch that it may yet enter, with the same other terms. To add or drop a
large factor is then to move to another of those fits.
"""

from collections.abc import Sequence

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.model_selection.branches import Branch
from pdreg.model_selection.candidates import Terms
from pdreg.model_selection.growing import Addition, GrowingFit
from pdreg.model_selection.subsets import Fits, Subset
from pdreg.progress import Progress


def forward(branches: Sequence[Branch], most: int) -> list[Subset]:
    """From the kept terms, add the best term for as long as the rank is at most `most`."""
    candidates = branches[0].candidates
    chosen, path = candidates.keep, []
    *ahead, fit = map(GrowingFit, branches)
    is_left = np.ones(len(candidates.columns), bool)
    is_left[list(chosen)] = False
    waiting = {term for term, margins in enumerate(candidates.margins) if not margins <= chosen}
    with Progress("Searching", min(int(is_left.sum()), most)) as progress:
        while True:
            path.append(Subset(chosen, fit.whole_rank, fit.rss))
            step = _best_to_add(fit, ahead, is_left, waiting, most - fit.whole_rank)
            if step is None:
                return path
            term, addition = step
            if addition is None:
                *ahead, fit = ahead[: [own.branch.factor for own in ahead].index(term) + 1]
            else:
                fit.add(term, addition)
            for own in ahead:
                own.add(term)
            is_left[term] = False
            chosen |= {term}
            waiting = {other for other in waiting if not candidates.margins[other] <= chosen}
            progress.advance()


def _best_to_add(
    fit: GrowingFit, ahead: list[GrowingFit], is_left: Bools, waiting: set[int], room: int
) -> tuple[int, Addition | None] | None:
    """The term, with its trial unless it is the factor of a fit `ahead`.

    Estimates flatter a term, so one that is still best after its trial is the best. A term that
    gains more rank than there is `room` for always will, and is struck from `is_left`.
    """
    is_ready = is_left.copy()
    is_ready[list(waiting)] = False
    terms = np.flatnonzero(is_ready)
    gains, rss = fit.estimates(terms)
    known: dict[int, Addition | None] = {}
    for own in ahead:
        for place in np.flatnonzero(terms == own.branch.factor).tolist():
            gains[place], rss[place], known[place] = own.whole_rank - fit.whole_rank, own.rss, None
    to_try = np.flatnonzero(np.isnan(rss)).tolist()
    while True:
        for place in to_try:
            known[place] = addition = fit.trial(int(terms[place]))
            gains[place], rss[place] = len(addition.columns), addition.rss
        is_too_large = gains > room
        is_left[terms[is_too_large]] = False
        is_allowed = (gains > 0) & ~is_too_large
        if not is_allowed.any() and waiting:
            is_allowed = gains == 0  # a term that adds nothing may still be another's margin
        if not is_allowed.any():
            return None
        best = fit.branch.space.best_by_aic(np.where(is_allowed, rss, np.inf), gains)
        if best in known:
            return int(terms[best]), known[best]
        to_try = [best]


class _ShrinkingFit:
    """One that can drop any of the free terms, each known by its place among those left."""

    def __init__(self, branch: Branch, chosen: Terms, free: list[int]) -> None:
        """The terms that are not `chosen` must be aliased."""
        full, columns = branch.space.full, branch.candidates.columns
        is_gone = np.ones(full.coef.shape[1], bool)
        is_gone[branch.candidates.columns_of(chosen)] = False
        tracked = np.concatenate([np.empty(0, np.intp), *(columns[term] for term in free)])
        self.branch = branch
        self.fit = full.without_relations_of(is_gone).tracking(tracked)
        self.widths: Ints = np.array([len(columns[term]) for term in free], np.intp)

    def trial(self, place: int) -> Fits:
        """The fit without a term, which can drop no more."""
        start, width = self.widths[:place].sum(), self.widths[place]
        return self.fit.tracking(slice(start, start + width)).without_first(width)

    def drop(self, place: int) -> None:
        start, width = self.widths[:place].sum(), self.widths[place]
        its_columns_first = np.r_[start : start + width, :start, start + width : self.widths.sum()]
        self.fit = self.fit.tracking(its_columns_first).without_first(width)
        self.widths = np.delete(self.widths, place)


def backward(branches: Sequence[Branch]) -> list[Subset]:
    """From all the terms, drop the term that is best to lose, down to the kept ones."""
    chosen, candidates, full = branches[0].terms, branches[0].candidates, branches[0].space.full
    free = sorted(chosen - candidates.keep, reverse=True)  # of equals, the last written goes first
    margins = {term: own for term, own in enumerate(candidates.margins) if own}
    rank, rss = int(full.rank[0]), float(full.rss[0])
    path = [Subset(chosen, rank, rss)]

    # Last terms that earlier ones determine go first, and change nothing: most of a wide design.
    counting = Terms().union(*map(_not_aliased, branches))
    while free and free[0] not in counting and free[0] not in _needed(margins, chosen):
        chosen -= {free.pop(0)}
        path.append(Subset(chosen, rank, rss))

    fits = [_ShrinkingFit(branch, chosen, free) for branch in branches]
    least_rss = np.full(len(free), np.nan)
    with Progress("Searching", len(free)) as progress:
        while free:
            needed = _needed(margins, chosen)
            is_allowed = np.array([term not in needed for term in free])
            place = _best_to_drop(fits, free, is_allowed, least_rss)
            fits = [own for own in fits if own.branch.factor != free[place]]
            for own in fits:
                own.drop(place)
            least_rss = np.delete(least_rss, place)
            chosen -= {free.pop(place)}
            path.append(Subset(chosen, int(fits[0].fit.rank[0]), float(fits[0].fit.rss[0])))
            progress.advance()
    return path


def _not_aliased(branch: Branch) -> Terms:
    """The terms that add to the rank in their turn."""
    is_kept, columns = branch.space.is_kept, branch.candidates.columns
    return branch.fixed | {term for term, own in enumerate(columns) if is_kept[own].any()}


def _needed(margins: dict[int, Terms], chosen: Terms) -> Terms:
    return Terms().union(*(own for term, own in margins.items() if term in chosen))


def _best_to_drop(
    fits: list[_ShrinkingFit], free: list[int], is_allowed: Bools, least_rss: Floats
) -> int:
    """Its place among the free terms. One that lowers no rank goes before any other.

    The RSS without a term only rises as others go. So a term of several columns is tried again
    only if it looks best at its `least_rss`: that of its last trial, or NaN, which is updated here.
    """
    current, *behind = fits
    fit, widths = current.fit, current.widths
    starts = widths.cumsum() - widths
    rss, rank = np.fmax(least_rss, fit.rss), fit.rank - widths
    is_known = widths == 1
    rss[is_known] = fit.rss + fit.costs()[0, starts[is_known]]
    rank[is_known] = np.where(fit.is_redundant[0, starts[is_known]], fit.rank, fit.rank - 1)
    if behind and current.branch.factor is not None:
        place, without = free.index(current.branch.factor), behind[0].fit
        rss[place], rank[place], is_known[place] = without.rss[0], without.rank[0], True
    to_try = np.flatnonzero(is_allowed & ~is_known & np.isnan(least_rss)).tolist()
    while True:
        for place in to_try:
            without = current.trial(place)
            rss[place], rank[place], is_known[place] = without.rss[0], without.rank[0], True
            least_rss[place] = rss[place] if rank[place] < fit.rank[0] else np.nan
        is_redundant = is_allowed & (rank == fit.rank)
        is_candidate = is_redundant if is_redundant.any() else is_allowed
        best = current.branch.space.best_by_aic(np.where(is_candidate, rss, np.inf), rank)
        if is_known[best]:
            return best
        to_try = [best]
