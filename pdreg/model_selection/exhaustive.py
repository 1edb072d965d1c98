"""The best subset of every size, by branch and bound (after Furnival and Wilson, 1974).

Terms are decided one at a time. A node is the fit on the terms kept so
far and all those undecided. Dropping d more columns costs at least the d-th smallest cost of
dropping one, and at least the sum of the d smallest `b² / c` (see `_ceilings`). So a node goes when
that cannot beat the best known at any size. Nodes of one depth have one shape, and are handled in
batches.

The search runs twice. First a node must also be able to beat the best model of any size by the
criterion, which few can. Then, if the whole path is wanted, it need only be best at its own size.
Either run may be given a budget of work, and then ends with the best that it has found.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, norms
from pdreg.model_selection import tolerances, tuning
from pdreg.model_selection.candidates import Candidates
from pdreg.model_selection.stepwise import backward, forward
from pdreg.model_selection.subsets import Fits, SearchSpace, Subset
from pdreg.progress import Progress

MOST_TERMS = 50
_BETTER = 1 - tolerances.TIED  # an equal model found later does not replace the first


class _Nodes(NamedTuple):
    depth: int  # how many terms are decided
    fits: Fits  # tracking the columns of the others
    costs: Floats  # (nodes, columns): no more than `fits.costs()`
    dropped: Ints  # (nodes,): a bit for each depth whose term was dropped


class BestSubsets:
    """The best subset known of each rank up to `most`: at first, those of the stepwise paths."""

    def __init__(self, space: SearchSpace, candidates: Candidates, most: int, budget: float):
        self._space, self._candidates, self._most = space, candidates, most
        rising = backward(space, candidates)[::-1]
        self._order = order = _order_of_terms(candidates, rising)
        # By depth:
        self._widths = [len(candidates.columns[term]) for term in order]
        bit_of = {term: 1 << depth for depth, term in enumerate(order)}
        self._margin_bits = [
            sum(bit_of.get(margin, 0) for margin in candidates.margins[term]) for term in order
        ]
        self._droppable = _droppable_ranks(self._widths, has_aliasing=space.full.relations.size > 0)
        columns = [np.empty(0, np.intp), *(candidates.columns[term] for term in order)]
        self._root = space.full.tracking(np.concatenate(columns))
        if candidates.keep:  # their directions are of no more use
            self._root = self._root.compacted()
        self._ceilings = _ceilings(self._root, self._widths)
        # The RSS to beat at each rank. Ranks below 0 wrap round to an end with nothing to beat.
        self._to_beat = np.full(int(space.full.rank[0]) + 1 + sum(self._widths), -np.inf)
        self._penalties: Floats | None = None
        # However many the columns, it may take as many steps as the backward search has.
        self._budget = budget + sum(_work_of(space.full, width) for width in self._widths)

        self._least = rising[0].rank
        self._best: dict[int, Subset] = {}
        for subset in forward(space, candidates, most) + rising:
            known = self._best.get(subset.rank)
            if subset.rank <= most and (known is None or subset.rss < _BETTER * known.rss):
                self._best[subset.rank] = subset

    @property
    def subsets(self) -> list[Subset]:
        """By rising rank."""
        return [subset for _, subset in sorted(self._best.items())]

    def search(self, penalties: Floats | None = None) -> bool:
        """Improve the subsets, and say whether that ended within the budget.

        Given a penalty for each rank up to `most`, seek only the lowest `log(RSS) + penalty`.
        """
        if not self._order or not self._best:
            return True
        ranks = min(self._most, int(self._space.full.rank[0])) + 1
        self._penalties = None if penalties is None else penalties[:ranks]
        self._to_beat[self._least : ranks] = np.inf
        self._raise_the_bar(self.subsets)
        pending = [_Nodes(0, self._root, self._root.costs(), np.zeros(1, np.int64))]
        with Progress("Searching", 1) as progress:
            while pending:
                nodes = pending.pop()
                self._budget -= _work_of(nodes.fits, self._widths[nodes.depth])
                if self._budget < 0:
                    return False
                batches = self._children(nodes)
                pending += reversed(batches)
                ended = 2 * len(nodes.dropped) - sum(len(batch.dropped) for batch in batches)
                progress.advance(ended / 2 ** (nodes.depth + 1))
        return True

    def _children(self, nodes: _Nodes) -> list[_Nodes]:
        """Keep and drop the next term: the promising results, in batches."""
        width, depth = self._widths[nodes.depth], nodes.depth + 1
        hidden_rank = self._candidates.hidden_ranks[self._order[nodes.depth]]
        without = nodes.fits.without_first(width, hidden_rank)
        without_bits = nodes.dropped | 1 << nodes.depth
        self._record(depth, without, without_bits)
        if depth == len(self._order):
            return []
        without_costs = without.costs()
        dropping = np.flatnonzero(self._is_promising(depth, without, without_costs))

        with_it, with_costs = nodes.fits.tracking(slice(width, None)), nodes.costs[:, width:]
        has_margins = (nodes.dropped & self._margin_bits[nodes.depth]) == 0
        keeping = np.flatnonzero(has_margins & self._is_promising(depth, with_it, with_costs))

        fits = Fits.joined(with_it[keeping], without[dropping])
        if width > 1 and max(self._widths[depth:]) <= 1:  # most directions were the factors'
            fits = fits.compacted()
        costs = np.concatenate([with_costs[keeping], without_costs[dropping]])
        dropped = np.concatenate([nodes.dropped[keeping], without_bits[dropping]])
        step = tuning.SEARCH_BATCH_NUMBERS // max(fits.whitener[:1].size, 1)
        step = max(step, tuning.SMALLEST_SEARCH_BATCH)
        spans = [slice(start, start + step) for start in range(0, len(dropped), step)]
        return [_Nodes(depth, fits[span], costs[span], dropped[span]) for span in spans]

    def _is_promising(self, depth: int, fits: Fits, costs: Floats) -> Bools:
        droppable = self._droppable[depth]
        least_costs = np.sort(costs, axis=1)
        if depth in self._ceilings:
            shares = np.sort(np.square(fits.coef) / self._ceilings[depth], axis=1)
            np.maximum(least_costs, shares.cumsum(axis=1), out=least_costs)
        least_rss = least_costs[:, droppable - 1] + fits.rss[:, None]
        return np.asarray((least_rss < self._to_beat[fits.rank[:, None] - droppable]).any(axis=1))

    def _record(self, depth: int, fits: Fits, dropped: Ints) -> None:
        """Keep the fits that beat the best known, if their undecided terms have their margins."""
        better = np.flatnonzero(fits.rss < self._to_beat[fits.rank])
        if not len(better):
            return
        for margin_bits in set(self._margin_bits[depth:]):
            better = better[(dropped[better] & margin_bits) == 0]
        for at in better[fits.rss[better].argsort(kind="stable")].tolist():
            rank, rss = int(fits.rank[at]), float(fits.rss[at])
            if rss < self._to_beat[rank]:
                terms = {term for bit, term in enumerate(self._order) if not dropped[at] >> bit & 1}
                self._best[rank] = Subset(self._candidates.keep | terms, rank, rss)
                self._raise_the_bar([self._best[rank]])

    def _raise_the_bar(self, subsets: list[Subset]) -> None:
        perfect_rss, penalties, to_beat = self._space.perfect_rss, self._penalties, self._to_beat
        for _, rank, rss in subsets:
            is_perfect = rss <= perfect_rss
            to_beat[rank] = min(to_beat[rank], -np.inf if is_perfect else rss * _BETTER)
            if penalties is None or penalties[rank] == np.inf:
                continue
            # A perfect fit beats any other, and any larger one.
            tying = 0.0 if is_perfect else rss * (1 + tolerances.NEARLY_BEST)
            bars = np.maximum(tying * np.exp(penalties[rank] - penalties), perfect_rss)
            if is_perfect:
                bars[rank:] = -np.inf
            np.fmin(to_beat[: len(bars)], bars, out=to_beat[: len(bars)])


def _work_of(fits: Fits, width: int) -> float:
    """That of dropping a term of so many columns from each fit."""
    numbers = fits.whitener.size + fits.relations.size
    updates = numbers * (1 + width / tolerances.COLUMNS_PER_UPDATE)
    return updates + len(fits.rss) * tolerances.WORK_OF_A_NODE + tolerances.WORK_OF_A_BATCH


def _order_of_terms(candidates: Candidates, rising: list[Subset]) -> list[int]:
    """The widest first, as the bound is weak while they are undecided; then the most useful.

    That is the last to be dropped. A margin counts as wide as its interactions, to precede them.
    """
    by_use = [min(larger.terms - smaller.terms) for smaller, larger in pairwise(rising)]
    widths = [len(columns) for columns in candidates.columns]
    for term in by_use:
        for margin in candidates.margins[term]:
            widths[margin] = max(widths[margin], len(candidates.columns[term]))
    return sorted(by_use, key=lambda term: -widths[term])


def _ceilings(root: Fits, widths: list[int]) -> dict[int, Floats]:
    """By depth, a `c` for the undecided columns, such that `diag(c) - V` is positive semidefinite.

    `V` is their part of `inv(X'X)`, which only shrinks as other columns go. So dropping any of them
    costs `b' inv(V) b >= sum(b² / c)`. That is close if they are not much correlated. A factor's
    dummies are, so it starts after the last factor. A column in a relation has no ceiling.
    """
    first = max((depth + 1 for depth, width in enumerate(widths) if width > 1), default=1)
    singles = root.tracking(slice(sum(widths[:first]), None))
    is_bounded = ~singles.is_redundant[0]
    whitener = singles.whitener[0, is_bounded]
    spreads = norms(whitener)
    correlations = (whitener @ whitener.T) / np.outer(spreads, spreads)
    ceilings = {}
    for depth in range(first, len(widths)):
        is_own = is_bounded[sum(widths[first:depth]) :]
        if (count := np.count_nonzero(is_own)) > 1:
            own = correlations[-count:, -count:]
            slack = inner(own, own)  # so that a few collinear columns do not raise every ceiling
            largest = np.linalg.eigvalsh(own / np.sqrt(np.outer(slack, slack)))[-1]
            ceilings[depth] = np.full(len(is_own), np.inf)
            ceilings[depth][is_own] = largest * slack * np.square(spreads[-count:])
    return ceilings


def _droppable_ranks(widths: list[int], has_aliasing: bool) -> list[Ints]:
    """For each depth, by how much the rank can still fall: by whole terms, unless some alias."""
    totals = {0}
    droppable: list[Ints] = []
    for width in reversed(widths):
        totals |= {total + width for total in totals}
        falls = range(1, max(totals) + 1) if has_aliasing else sorted(totals - {0})
        droppable.append(np.array(falls, np.intp))
    return droppable[::-1]
