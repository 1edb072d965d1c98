"""Forward and backward search: the whole path, each step the one that is best by AIC."""

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.model_selection.candidates import Candidates, Terms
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
    hidden_ranks, path = candidates.hidden_ranks, []
    rank = fit.rank + int(hidden_ranks[list(chosen)].sum())
    with Progress("Searching", min(int(is_left.sum()), most)) as progress:
        while True:
            path.append(Subset(chosen, rank, fit.rss))
            step = _best_to_add(space, fit, hidden_ranks, is_left, waiting, most - rank)
            if step is None:
                return path
            term, addition = step
            is_left[term] = False
            fit.forget(term)
            fit.add(addition)
            rank += len(addition.columns) + int(hidden_ranks[term])
            chosen |= {term}
            waiting = {other for other in waiting if not candidates.margins[other] <= chosen}
            progress.advance()


def _best_to_add(
    space: SearchSpace,
    fit: GrowingFit,
    hidden_ranks: Ints,
    is_left: Bools,
    waiting: set[int],
    room: int,
) -> tuple[int, Addition] | None:
    """Estimates flatter a term, so one that is still best after its trial is the best.

    A term that gains more rank than there is `room` for always will, and is struck from `is_left`.
    """
    is_ready = is_left.copy()
    is_ready[list(waiting)] = False
    terms = np.flatnonzero(is_ready)
    gains, rss = fit.estimates(terms)
    hidden_ranks = hidden_ranks[terms]
    gains += hidden_ranks
    additions: dict[int, Addition] = {}
    to_try = np.flatnonzero(np.isnan(rss)).tolist()
    while True:
        for place in to_try:
            additions[place] = addition = fit.trial(int(terms[place]))
            gains[place] = len(addition.columns) + hidden_ranks[place]
            rss[place] = addition.rss
        is_too_large = gains > room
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
    margins = {term: own for term, own in enumerate(candidates.margins) if own}
    rank, rss = int(space.full.rank[0]), float(space.full.rss[0])
    path = [Subset(chosen, rank, rss)]

    # Last terms that earlier ones determine go first, and change nothing: most of a wide design.
    is_aliased = ~space.full.whitener[0].any(axis=1)
    while free and is_aliased[candidates.columns[free[0]]].all():
        if free[0] in _needed(margins, chosen):
            break
        chosen -= {free.pop(0)}
        path.append(Subset(chosen, rank, rss))
    is_gone = np.ones(len(is_aliased), bool)
    is_gone[candidates.columns_of(chosen)] = False
    columns = np.concatenate([np.empty(0, np.intp), *(candidates.columns[term] for term in free)])
    fit = space.full.without_relations_of(is_gone).tracking(columns)

    widths = np.array([len(candidates.columns[term]) for term in free], np.intp)
    least_rss = np.full(len(free), np.nan)
    with Progress("Searching", len(free)) as progress:
        while free:
            needed = _needed(margins, chosen)
            is_allowed = np.array([term not in needed for term in free])
            hidden_ranks = candidates.hidden_ranks[free]
            place = _best_to_drop(space, fit, widths, hidden_ranks, is_allowed, least_rss)
            start, stop = widths[:place].sum(), widths[: place + 1].sum()
            its_columns_first = np.r_[start:stop, :start, stop : widths.sum()]
            fit = fit.tracking(its_columns_first).without_first(widths[place], hidden_ranks[place])
            widths, least_rss = np.delete(widths, place), np.delete(least_rss, place)
            chosen -= {free.pop(place)}
            path.append(Subset(chosen, int(fit.rank[0]), float(fit.rss[0])))
            progress.advance()
    return path


def _needed(margins: dict[int, Terms], chosen: Terms) -> Terms:
    return frozenset[int]().union(*(own for term, own in margins.items() if term in chosen))


def _best_to_drop(
    space: SearchSpace,
    fit: Fits,
    widths: Ints,
    hidden_ranks: Ints,
    is_allowed: Bools,
    least_rss: Floats,
) -> int:
    """Which run of the fit's columns. One that lowers no rank goes before any other.

    The RSS without a term only rises as others go. So a term of several columns is tried again
    only if it looks best at its `least_rss`: that of its last trial, or NaN, which is updated here.
    """
    starts = widths.cumsum() - widths
    rss, rank = np.fmax(least_rss, fit.rss), fit.rank - widths - hidden_ranks
    is_known = widths == 1
    rss[is_known] = fit.rss + fit.costs()[0, starts[is_known]]
    rank[is_known] = np.where(fit.is_redundant[0, starts[is_known]], fit.rank, fit.rank - 1)
    to_try = np.flatnonzero(is_allowed & ~is_known & np.isnan(least_rss)).tolist()
    while True:
        for place in to_try:
            own = slice(starts[place], starts[place] + widths[place])
            without = fit.tracking(own).without_first(widths[place], hidden_ranks[place])
            rss[place], rank[place], is_known[place] = without.rss[0], without.rank[0], True
            least_rss[place] = rss[place] if rank[place] < fit.rank[0] else np.nan
        is_redundant = is_allowed & (rank == fit.rank)
        is_candidate = is_redundant if is_redundant.any() else is_allowed
        best = space.best_by_aic(np.where(is_candidate, rss, np.inf), rank)
        if is_known[best]:
            return best
        to_try = [best]
