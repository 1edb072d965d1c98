"""The best subset of every size, by branch and bound.

Terms are decided one at a time, the most useful first. A node is the model of the terms kept so
far and all those undecided. Dropping d more columns costs at least the d-th smallest cost of
dropping one, so a node goes when that cannot beat the best known at any size. Nodes of one depth
have one shape, and are handled in batches.
"""

from itertools import chain

import numpy as np

from pdreg.arrays import Array
from pdreg.model_selection.subsets import Candidates, Nodes, Problem, Subset, backward, forward
from pdreg.progress import Progress

MOST_TERMS = 50
_BATCH_NUMBERS = 200_000
_BETTER = 1 - 1e-12  # an equal model found later does not replace the first


def best_subsets(problem: Problem, candidates: Candidates, most: int) -> list[Subset]:
    descent = list(backward(problem, candidates))
    best: dict[int, Subset] = {}
    for subset in chain(forward(problem, candidates, most), reversed(descent)):
        if subset.rank not in best or subset.rss < _BETTER * best[subset.rank].rss:
            best[subset.rank] = subset
    steps = zip(descent[:0:-1], descent[-2::-1], strict=False)
    order = [min(larger.terms - smaller.terms) for smaller, larger in steps]  # margins come first
    if order:
        _Tree(problem, candidates, order, best, most).search()
    return [subset for rank, subset in sorted(best.items()) if rank <= most]


class _Tree:
    def __init__(
        self,
        problem: Problem,
        candidates: Candidates,
        order: list[int],
        best: dict[int, Subset],
        most: int,
    ) -> None:
        self._problem, self._candidates, self._order, self._best = problem, candidates, order, best
        self._widths = [len(candidates.columns[term]) for term in order]
        bits = {term: 1 << depth for depth, term in enumerate(order)}
        self._needs = [sum(bits.get(one, 0) for one in candidates.margins[term]) for term in order]
        # The RSS to beat at each rank, offset so that ranks below 0 have nothing to beat.
        self._offset = sum(self._widths)
        self._bar = np.full(self._offset + int(problem.full.rank[0]) + 1, -np.inf)
        self._bar[self._offset + min(best) : self._offset + most + 1] = np.inf
        for subset in best.values():
            if subset.rank <= most:
                self._set_bar(subset)
        # The numbers of columns that can still be dropped at each depth.
        sums, self._reach = {0}, list[Array]()
        for width in reversed(self._widths):
            sums |= {total + width for total in sums}
            reach = range(1, max(sums) + 1) if problem.full.null.size else sorted(sums - {0})
            self._reach.insert(0, np.array(reach, np.intp))

    def search(self) -> None:
        columns = np.concatenate([self._candidates.columns[term] for term in self._order])
        root = self._problem.full.columns(columns)
        stack = [(0, root, root.costs(), np.zeros(1, np.int64))]
        with Progress("Searching", 1) as progress:
            while stack:
                depth, models, costs, dropped = stack.pop()
                width, before = self._widths[depth], len(dropped)
                allowed = np.flatnonzero((dropped & self._needs[depth]) == 0)
                without = models.without_first(width)
                self._record(depth, without, dropped | 1 << depth)
                depth, count = depth + 1, 0
                if depth < len(self._order):
                    keeping, costs = models.columns(slice(width, None)), costs[:, width:]
                    kept = allowed[self._promising(depth, keeping, costs)[allowed]]
                    new_costs = without.costs()
                    gone = np.flatnonzero(self._promising(depth, without, new_costs))
                    children = _joined(keeping, kept, without, gone)
                    costs = np.concatenate([costs[kept], new_costs[gone]])
                    dropped = np.concatenate([dropped[kept], dropped[gone] | 1 << depth - 1])
                    count, step = (
                        len(dropped),
                        max(_BATCH_NUMBERS // max(children.root[:1].size, 1), 64),
                    )
                    for part in reversed([slice(at, at + step) for at in range(0, count, step)]):
                        stack.append((depth, children[part], costs[part], dropped[part]))
                progress.advance((2 * before - count) / 2**depth)

    def _promising(self, depth: int, models: Nodes, costs: Array) -> Array:
        reach = self._reach[depth]
        bounds = np.sort(costs, axis=1)[:, reach - 1] + models.rss[:, None]
        return np.asarray(
            (bounds < self._bar[(self._offset + models.rank)[:, None] - reach]).any(axis=1)
        )

    def _record(self, depth: int, models: Nodes, dropped: Array) -> None:
        better = np.flatnonzero(models.rss < self._bar[self._offset + models.rank])
        for needs in set(self._needs[depth + 1 :]) - {0} if len(better) else ():
            better = better[(dropped[better] & needs) == 0]
        for at in better[models.rss[better].argsort(kind="stable")].tolist():
            if models.rss[at] < self._bar[self._offset + models.rank[at]]:
                terms = {term for bit, term in enumerate(self._order) if not dropped[at] >> bit & 1}
                subset = Subset(
                    self._candidates.keep | terms, int(models.rank[at]), float(models.rss[at])
                )
                self._best[subset.rank] = subset
                self._set_bar(subset)

    def _set_bar(self, subset: Subset) -> None:
        is_perfect = subset.rss <= self._problem.floor
        self._bar[self._offset + subset.rank] = -np.inf if is_perfect else subset.rss * _BETTER


def _joined(first: Nodes, from_first: Array, second: Nodes, from_second: Array) -> Nodes:
    parts = ((getattr(first, name), getattr(second, name)) for name in Nodes.__slots__)
    return Nodes(*(np.concatenate([a[from_first], b[from_second]]) for a, b in parts))
