"""The best subset of every size, by branch and bound (after Furnival and Wilson, 1974).

Terms are decided one at a time, the most useful first. A node is the fit on the terms kept so
far and all those undecided. Dropping d more columns costs at least the d-th smallest cost of
dropping one, so a node goes when that cannot beat the best known at any size. Nodes of one depth
have one shape, and are handled in batches.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.model_selection import tolerances, tuning
from pdreg.model_selection.candidates import Candidates
from pdreg.model_selection.stepwise import backward, forward
from pdreg.model_selection.subsets import Fits, SearchSpace, Subset
from pdreg.progress import Progress

MOST_TERMS = 50
_BETTER = 1 - tolerances.TIED  # an equal model found later does not replace the first


def best_subsets(space: SearchSpace, candidates: Candidates, most: int) -> list[Subset]:
    """For each rank up to `most`, in rising order. The stepwise paths give the first bounds."""
    rising = backward(space, candidates)[::-1]
    best: dict[int, Subset] = {}
    for subset in forward(space, candidates, most) + rising:
        if subset.rank not in best or subset.rss < _BETTER * best[subset.rank].rss:
            best[subset.rank] = subset
    # The last to be dropped is the most useful, and margins come before their interactions.
    order = [min(larger.terms - smaller.terms) for smaller, larger in pairwise(rising)]
    if order:
        _Tree(space, candidates, order, best, most).search()
    return [subset for rank, subset in sorted(best.items()) if rank <= most]


class _Nodes(NamedTuple):
    depth: int  # how many terms are decided
    fits: Fits  # tracking the columns of the others
    costs: Floats  # (nodes, columns): no more than `fits.costs()`
    dropped: Ints  # (nodes,): a bit for each depth whose term was dropped


class _Tree:
    """Searching it improves `best`, which holds the best subset known of each rank."""

    def __init__(
        self,
        space: SearchSpace,
        candidates: Candidates,
        order: list[int],
        best: dict[int, Subset],
        most: int,
    ) -> None:
        self._space, self._candidates, self._order, self._best = space, candidates, order, best
        # By depth:
        self._widths = [len(candidates.columns[term]) for term in order]
        bit_of = {term: 1 << depth for depth, term in enumerate(order)}
        self._margin_bits = [
            sum(bit_of.get(margin, 0) for margin in candidates.margins[term]) for term in order
        ]
        self._droppable = _droppable_ranks(self._widths, has_aliasing=space.full.relations.size > 0)
        # The RSS to beat at each rank. Ranks below 0 wrap round to an end with nothing to beat.
        self._to_beat = np.full(int(space.full.rank[0]) + 1 + sum(self._widths), -np.inf)
        self._to_beat[min(best) : min(most, int(space.full.rank[0])) + 1] = np.inf
        for subset in best.values():
            if subset.rank <= most:
                self._raise_the_bar(subset)

    def search(self) -> None:
        columns = np.concatenate([self._candidates.columns[term] for term in self._order])
        root = self._space.full.tracking(columns)
        pending = [_Nodes(0, root, root.costs(), np.zeros(1, np.int64))]
        with Progress("Searching", 1) as progress:
            while pending:
                nodes = pending.pop()
                batches = self._children(nodes)
                pending += reversed(batches)
                ended = 2 * len(nodes.dropped) - sum(len(batch.dropped) for batch in batches)
                progress.advance(ended / 2 ** (nodes.depth + 1))

    def _children(self, nodes: _Nodes) -> list[_Nodes]:
        """Keep and drop the next term: the promising results, in batches."""
        width, depth = self._widths[nodes.depth], nodes.depth + 1
        without = nodes.fits.without_first(width)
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
        costs = np.concatenate([with_costs[keeping], without_costs[dropping]])
        dropped = np.concatenate([nodes.dropped[keeping], without_bits[dropping]])
        step = tuning.SEARCH_BATCH_NUMBERS // max(fits.whitener[:1].size, 1)
        step = max(step, tuning.SMALLEST_SEARCH_BATCH)
        spans = [slice(start, start + step) for start in range(0, len(dropped), step)]
        return [_Nodes(depth, fits[span], costs[span], dropped[span]) for span in spans]

    def _is_promising(self, depth: int, fits: Fits, costs: Floats) -> Bools:
        droppable = self._droppable[depth]
        least_rss = np.sort(costs, axis=1)[:, droppable - 1] + fits.rss[:, None]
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
                self._raise_the_bar(self._best[rank])

    def _raise_the_bar(self, subset: Subset) -> None:
        is_perfect = subset.rss <= self._space.perfect_rss
        self._to_beat[subset.rank] = -np.inf if is_perfect else subset.rss * _BETTER


def _droppable_ranks(widths: list[int], has_aliasing: bool) -> list[Ints]:
    """For each depth, by how much the rank can still fall: by whole terms, unless some alias."""
    totals = {0}
    droppable: list[Ints] = []
    for width in reversed(widths):
        totals |= {total + width for total in totals}
        falls = range(1, max(totals) + 1) if has_aliasing else sorted(totals - {0})
        droppable.append(np.array(falls, np.intp))
    return droppable[::-1]
