"""Forward and backward search: the whole path, each step the one that is best by AIC."""

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.model_selection.candidates import Candidates
from pdreg.model_selection.growing import Addition, GrowingFit
from pdreg.model_selection.subsets import Fits, SearchSpace, Subset
from pdreg.progress import Progress


def forward(space: SearchSpace, candidates: Candidates, most: int) -> list[Subset]:
    """From the kept terms, add the best term for as long as the rank is at most `most`."""
    chosen = candidates.keep
    fit = GrowingFit(space, candidates.columns)
    fit.add(fit.addition(candidates.columns_of(chosen)))
    is_left = np.ones(len(candidates.columns), bool)
    is_left[list(chosen)] = False
    waiting = {term for term, margins in enumerate(candidates.margins) if not margins <= chosen}
    path = []
    with Progress("Searching", min(int(is_left.sum()), most)) as progress:
        while True:
            path.append(Subset(chosen, fit.rank, fit.rss))
            step = _best_to_add(space, fit, is_left, waiting, most)
            if step is None:
                return path
            term, addition = step
            is_left[term] = False
            fit.forget(term)
            fit.add(addition)
            chosen |= {term}
            waiting = {other for other in waiting if not candidates.margins[other] <= chosen}
            progress.advance()


def _best_to_add(
    space: SearchSpace, fit: GrowingFit, is_left: Bools, waiting: set[int], most: int
) -> tuple[int, Addition] | None:
    """Estimates flatter a term, so one that is still best after its trial is the best.

    A term that would pass `most` always will, and is struck from `is_left`.
    """
    is_ready = is_left.copy()
    is_ready[list(waiting)] = False
    terms = np.flatnonzero(is_ready)
    gains, rss = fit.estimates(terms)
    additions: dict[int, Addition] = {}
    to_try = np.flatnonzero(np.isnan(rss)).tolist()
    while True:
        for place in to_try:
            additions[place] = addition = fit.trial(int(terms[place]))
            gains[place], rss[place] = len(addition.columns), addition.rss
        is_too_large = fit.rank + gains > most
        is_left[terms[is_too_large]] = False
        is_allowed = (gains > 0) & ~is_too_large
        if not is_allowed.any() and waiting:
            is_allowed = gains == 0  # a term that adds nothing may still be another's margin
        if not is_allowed.any():
            return None
        best = space.best_by_aic(np.where(is_allowed, rss, np.inf), gains)
        if best in additions:
            return int(terms[best]), additions[best]
        to_try = [best]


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
    for width in set(widths[~is_single].tolist()):
        is_as_wide = widths == width
        without = fit.copies(starts[is_as_wide, None] + np.arange(width)).without_first(width)
        rss[is_as_wide], rank[is_as_wide] = without.rss, without.rank
    return rss, rank
