"""The best subset of every size, by branch and bound (after Furnival and Wilson, 1974).

Each branch is a tree, in which terms are decided one at a time. A node is the fit on the terms kept
so far and all those undecided. Dropping d more columns costs at least the d-th smallest cost of
dropping one, and at least the sum of the d smallest `b² / c` (see `_ceilings`). So a node goes when
that cannot beat the best known at any size. Nodes of one depth have one shape, and are handled in
batches.

The search runs twice. First a node must also be able to beat the best model of any size by the
criterion, which few can. Then, if the whole path is wanted, it need only be best at its own size.
Either run may be given a budget of work, and then ends with the best that it has found.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, norms
from pdreg.model_selection import tolerances, tuning
from pdreg.model_selection.branches import Branch
from pdreg.model_selection.candidates import Terms
from pdreg.model_selection.stepwise import backward, forward
from pdreg.model_selection.subsets import Fits, Subset
from pdreg.progress import Progress

MOST_TERMS = 50
_BETTER = 1 - tolerances.TIED  # an equal model found later does not replace the first


class _Tree:
    """A branch's terms in the order of decision. Its lists and dictionaries are by depth."""

    def __init__(self, branch: Branch, rising: list[Subset]) -> None:
        full, candidates = branch.space.full, branch.candidates
        self.branch = branch
        self.order = order = _order_of_terms(branch, rising)
        self.widths = [len(candidates.columns[term]) for term in order]
        bit_of = {term: 1 << depth for depth, term in enumerate(order)}
        self.margin_bits = [
            sum(bit_of.get(margin, 0) for margin in candidates.margins[term]) for term in order
        ]
        self.droppable = _droppable_ranks(self.widths, has_aliasing=full.relations.size > 0)
        columns = [np.empty(0, np.intp), *(candidates.columns[term] for term in order)]
        self.root = full.tracking(np.concatenate(columns))
        if candidates.keep:  # their directions are of no more use
            self.root = self.root.compacted()
        self.ceilings = _ceilings(self.root, self.widths)

    def terms_without(self, dropped: int) -> Terms:
        return self.branch.terms - {
            term for bit, term in enumerate(self.order) if dropped >> bit & 1
        }


class _Nodes(NamedTuple):
    tree: _Tree
    depth: int  # how many terms are decided
    fits: Fits  # tracking the columns of the others
    costs: Floats  # (nodes, columns): no more than `fits.costs()`
    dropped: Ints  # (nodes,): a bit for each depth whose term was dropped


class BestSubsets:
    """The best subset known of each rank up to `most`: at first, those of the stepwise paths."""

    def __init__(self, branches: Sequence[Branch], most: int, budget: float):
        rising = backward(branches)[::-1]
        self._trees = trees = [_Tree(branch, rising) for branch in branches]
        whole = [Subset(own.branch.terms, int(own.root.rank[0]), own.root.rss[0]) for own in trees]
        highest = max(subset.rank for subset in whole)
        self._least, self._ranks = rising[0].rank, min(most, highest) + 1
        self._perfect_rss = branches[0].space.perfect_rss
        # The RSS to beat at each rank. Ranks below 0 wrap round to an end with nothing to beat.
        self._to_beat = np.full(highest + 1 + max(sum(own.widths) for own in trees), -np.inf)
        self._penalties: Floats | None = None
        # However many the columns, it may take as many steps as the backward search has.
        self._budget = budget + sum(
            _work_of(own.branch.space.full, width) for own in trees for width in own.widths
        )

        self._best: dict[int, Subset] = {}
        for subset in forward(branches, most) + rising + whole:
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
        if not self._best:
            return True
        self._penalties = None if penalties is None else penalties[: self._ranks]
        self._to_beat[self._least : self._ranks] = np.inf
        self._raise_the_bar(self.subsets)
        pending = [
            _Nodes(tree, 0, tree.root, tree.root.costs(), np.zeros(1, np.int64))
            for tree in reversed(self._trees)
            if tree.order
        ]
        with Progress("Searching", len(pending)) as progress:
            while pending:
                nodes = pending.pop()
                self._budget -= _work_of(nodes.fits, nodes.tree.widths[nodes.depth])
                if self._budget < 0:
                    return False
                batches = self._children(nodes)
                pending += reversed(batches)
                ended = 2 * len(nodes.dropped) - sum(len(batch.dropped) for batch in batches)
                progress.advance(ended / 2 ** (nodes.depth + 1))
        return True

    def _children(self, nodes: _Nodes) -> list[_Nodes]:
        """Keep and drop the next term: the promising results, in batches."""
        tree, depth = nodes.tree, nodes.depth + 1
        width, later_widths = tree.widths[nodes.depth], tree.widths[depth:]
        without = nodes.fits.without_first(width)
        without_bits = nodes.dropped | 1 << nodes.depth
        self._record(tree, depth, without, without_bits)
        if not later_widths:
            return []
        without_costs = without.costs()
        dropping = np.flatnonzero(self._is_promising(tree, depth, without, without_costs))

        with_it, with_costs = nodes.fits.tracking(slice(width, None)), nodes.costs[:, width:]
        has_margins = (nodes.dropped & tree.margin_bits[nodes.depth]) == 0
        keeping = np.flatnonzero(has_margins & self._is_promising(tree, depth, with_it, with_costs))

        fits = Fits.joined(with_it[keeping], without[dropping])
        if width > 1 and (max(later_widths) <= 1 or width > sum(later_widths)):
            fits = fits.compacted()  # most directions were the factors'
        costs = np.concatenate([with_costs[keeping], without_costs[dropping]])
        dropped = np.concatenate([nodes.dropped[keeping], without_bits[dropping]])
        step = tuning.SEARCH_BATCH_NUMBERS // max(fits.whitener[:1].size, 1)
        step = max(step, tuning.SMALLEST_SEARCH_BATCH)
        spans = [slice(start, start + step) for start in range(0, len(dropped), step)]
        return [_Nodes(tree, depth, fits[span], costs[span], dropped[span]) for span in spans]

    def _is_promising(self, tree: _Tree, depth: int, fits: Fits, costs: Floats) -> Bools:
        droppable = tree.droppable[depth]
        least_costs = np.sort(costs, axis=1)
        if depth in tree.ceilings:
            shares = np.sort(np.square(fits.coef) / tree.ceilings[depth], axis=1)
            np.maximum(least_costs, shares.cumsum(axis=1), out=least_costs)
        least_rss = least_costs[:, droppable - 1] + fits.rss[:, None]
        ranks = fits.rank[:, None] - droppable
        may_win = least_rss < self._to_beat[ranks]
        if tree.branch.levels:  # which none of its models goes below
            may_win &= ranks >= tree.branch.levels
        return np.asarray(may_win.any(axis=1))

    def _record(self, tree: _Tree, depth: int, fits: Fits, dropped: Ints) -> None:
        """Keep the fits that beat the best known, if their undecided terms have their margins."""
        better = np.flatnonzero(fits.rss < self._to_beat[fits.rank])
        if not len(better):
            return
        for margin_bits in set(tree.margin_bits[depth:]):
            better = better[(dropped[better] & margin_bits) == 0]
        for at in better[fits.rss[better].argsort(kind="stable")].tolist():
            rank, rss = int(fits.rank[at]), float(fits.rss[at])
            if rss < self._to_beat[rank]:
                self._best[rank] = Subset(tree.terms_without(int(dropped[at])), rank, rss)
                self._raise_the_bar([self._best[rank]])

    def _raise_the_bar(self, subsets: list[Subset]) -> None:
        perfect_rss, penalties, to_beat = self._perfect_rss, self._penalties, self._to_beat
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


def _order_of_terms(branch: Branch, rising: list[Subset]) -> list[int]:
    """The widest first, as the bound is weak while they are undecided; then the most useful.

    That is the last to be dropped. A margin counts as wide as its interactions, to precede them.
    """
    by_use = [min(larger.terms - smaller.terms) for smaller, larger in pairwise(rising)]
    by_use = [term for term in by_use if term != branch.factor and term not in branch.larger]
    candidates = branch.candidates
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
