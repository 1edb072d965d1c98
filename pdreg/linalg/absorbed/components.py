"""Which levels of two factors are connected, by rows that they share or by a chain of such rows.

Within one *component*, a number can be added to every firm's effect and taken from every worker's
without changing a fitted value. So each component costs the dummies one of their rank (Abowd,
Creecy and Kramarz, 2002), and a worker's effect cannot be added to that of a firm in another.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from pdreg.arrays import Floats, Ints
from pdreg.linalg import tuning
from pdreg.linalg.absorbed.tables import LevelTables, PairTable


class Components(NamedTuple):
    """Of two factors, which are given by their places."""

    factor: int
    partner: int
    size: int  # how many components there are
    of_levels: Ints  # the component of each of the factor's levels; `size` if it has no rows
    of_partner_levels: Ints

    def swapped(self) -> Components:
        return Components(
            self.partner, self.factor, self.size, self.of_partner_levels, self.of_levels
        )

    def best_levels(self, merit: Floats | Ints) -> Ints:
        """For each component, the factor's level of the greatest merit, which is not negative."""
        greatest = np.zeros(self.size + 1, merit.dtype)
        np.maximum.at(greatest, self.of_levels, merit)
        (levels,) = np.nonzero(merit == greatest.take(self.of_levels))
        best = np.zeros(self.size + 1, np.intp)
        best[self.of_levels[levels]] = levels
        return best[:-1]


AllComponents = dict[tuple[int, int], Components]


def all_components(tables: LevelTables) -> AllComponents:
    """For every two factors, in either order."""
    found = {}
    for (down, across), table in tables.pairs.items():
        size, of_down, of_across = _components(table, tables.counts[down], tables.counts[across])
        found[down, across] = Components(down, across, size, of_down, of_across)
        found[across, down] = found[down, across].swapped()
    return found


def with_earlier_factors(components: AllComponents, order: Sequence[int]) -> list[Components]:
    """For each factor but the first, its components with the earlier one that gives the most."""
    return [
        max((components[factor, partner] for partner in order[:place]), key=lambda own: own.size)
        for place, factor in enumerate(order)
        if place
    ]


def split_pairs(components: AllComponents, factors: int) -> list[Components]:
    """Those of each two factors that have more than one."""
    pairs = (components[places] for places in combinations(range(factors), 2))
    return [pair for pair in pairs if pair.size > 1]


def _components(table: PairTable, down_counts: Ints, across_counts: Ints) -> tuple[int, Ints, Ints]:
    has_rows = np.concatenate([down_counts, across_counts]) > 0
    may_spread = tuning.SPREAD_FIRST.pays_at(len(has_rows)) and has_rows.any()
    if may_spread and _spreads_everywhere(table, across_counts):
        size, labels = 1, np.where(has_rows, 0, 1)
    else:
        found = _labels(table)
        is_used = np.bincount(found, has_rows) > 0
        size = int(np.count_nonzero(is_used))
        labels = np.where(has_rows, is_used.cumsum().take(found) - 1, size)
    return size, labels[: len(down_counts)], labels[len(down_counts) :]


def _spreads_everywhere(table: PairTable, across_counts: Ints) -> bool:
    """Whether a few steps from one level reach all the others."""
    reached = np.zeros(len(across_counts))
    reached[across_counts.argmax()] = 1.0
    for _ in range(tuning.SPREADING_STEPS):
        reached = np.sign(np.asarray(table.T @ np.sign(np.asarray(table @ reached))))
        if np.count_nonzero(reached) == np.count_nonzero(across_counts):
            return True
    return False


def _labels(table: PairTable) -> Ints:
    """Of the graph whose nodes are the table's rows and then its columns."""
    edges = csr_array(table)
    down, across = edges.shape
    starts = np.pad(edges.indptr, (0, across), "edge")
    graph = csr_array((edges.data, edges.indices + down, starts), shape=(down + across,) * 2)
    labels: Ints = connected_components(graph, directed=False)[1]
    return labels
