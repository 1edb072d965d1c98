"""Many small problems at once: groups of like size, padded to one length and stacked.

A stack is `Rows` whose values have shape (groups, rows). The padding repeats a group's first row,
with weight 0. So a stack can go through the same functions as a single fit (`stack_solving.py`).
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdreg.arrays import Array, Bools, Floats, Ints
from pdreg.linalg import tuning
from pdreg.rows import WEIGHT, ColumnKey, Rows, stable_order
from pdreg.threads import on_threads, with_one_blas_thread


class _StackedRows(Rows):
    """Its length is that of the last axis."""

    def __len__(self) -> int:
        return self.size


def stacked(like: Rows, values: dict[ColumnKey, Array], length: int) -> Rows:
    return _StackedRows(like.table, length, slice(None), values, {})


class Stack(NamedTuple):
    groups: Ints
    counts: Ints  # of each group's rows
    is_real: Bools  # (groups, rows): not padding
    rows: Rows
    log_weight: Floats  # the sum of each group's logarithms of weights

    def take(self, at: Ints) -> Stack:
        """Some of its groups, in order."""
        if len(at) == len(self.groups):
            return self
        values = {key: values[at] for key, values in self.rows.values.items()}
        rows = stacked(self.rows, values, len(self.rows))
        return Stack(self.groups[at], self.counts[at], self.is_real[at], rows, self.log_weight[at])

    def without(self, is_left_out: Bools) -> Stack:
        """With some rows as padding too. Its solution is for predicting, and has no likelihood."""
        is_real = self.is_real & ~is_left_out
        values = {**self.rows.values, WEIGHT: np.where(is_real, self.rows[WEIGHT], 0.0)}
        return self._replace(
            counts=is_real.sum(axis=1),
            is_real=is_real,
            rows=stacked(self.rows, values, len(self.rows)),
            log_weight=self.log_weight * np.nan,
        )


class SortedRows(NamedTuple):
    """Where some rows go when they are sorted by group."""

    order: Ints  # the row that comes to each place
    ranks: Ints  # the place that each row comes to
    counts: Ints  # of each group's rows
    starts: Ints  # the place of each group's first row

    @classmethod
    def of(cls, labels: Ints, groups: int) -> SortedRows:
        order, counts = stable_order(labels), np.bincount(labels, minlength=groups)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return cls(order, ranks, counts, counts.cumsum() - counts)

    def rows_of(self, group: int) -> Ints:
        return self.order[self.starts[group] : self.starts[group] + self.counts[group]]

    def rows_in(self, stack: Stack) -> Ints:
        """Those that are not padding, group after group."""
        places = self.starts[stack.groups, None] + np.arange(len(stack.rows))
        rows: Ints = self.order[places[stack.is_real]]
        return rows


def for_each_stack[T](
    rows: Rows, by_group: SortedRows, cohorts: Ints, work: Callable[[Stack], T]
) -> list[T]:
    """Stack the groups of each cohort, which must have rows. Stacks may be worked on at once.

    `cohorts` has a number for each group, which is -1 if the group is not wanted.
    """
    if (cohorts < 0).all():
        return []
    counts, starts = by_group.counts, by_group.starts
    longest = int(counts[cohorts >= 0].max())

    def stack_of(groups: Ints, windows: dict[ColumnKey, Array]) -> Stack:
        length = int(counts[groups[-1]])
        is_real = np.arange(length) < counts[groups, None]
        values = {key: window[starts[groups], :length] for key, window in windows.items()}
        if (shortest := counts[groups[0]]) < length:
            for column in values.values():
                np.copyto(column[:, shortest:], column[:, :1], where=~is_real[:, shortest:])
        log_weight = np.zeros(len(groups))
        if WEIGHT in values:
            log_weight = stacked(rows, values, length).log_weights.sum(axis=1, where=is_real)
            values[WEIGHT] *= is_real
        else:
            values[WEIGHT] = is_real.astype(float)
        return Stack(groups, counts[groups], is_real, stacked(rows, values, length), log_weight)

    def work_on_all(threads: int) -> list[T]:
        # Once the rows are sorted, a group is a window of them.
        ranks = by_group.ranks
        sorts = [partial(_sorted_windows, rows[key], ranks, longest) for key in rows.values]
        windows = dict(zip(rows.values, on_threads(sorts, threads), strict=True))

        def work_on(groups: Ints) -> T:
            return work(stack_of(groups, windows))

        return on_threads([partial(work_on, groups) for groups in _alike(counts, cohorts)], threads)

    if tuning.THREADED_STACKS.pays_at(len(rows)):
        return with_one_blas_thread(work_on_all)
    return work_on_all(1)


def _alike(counts: Ints, cohorts: Ints) -> Iterator[Ints]:
    """The groups of each stack: of one cohort, by rising size."""
    wanted = np.flatnonzero(cohorts >= 0)
    wanted = wanted[np.lexsort([counts[wanted], cohorts[wanted]])]
    for by_size in np.split(wanted, np.flatnonzero(np.diff(cohorts[wanted])) + 1):
        sizes = counts[by_size]
        first = 0
        while first < len(by_size):
            alike = np.searchsorted(sizes, (sizes[first] + 3) * tuning.STACK_PADDING, "right")
            last = min(int(alike), first + max(tuning.STACK_ROWS // int(sizes[first]), 1))
            yield by_size[first:last]
            first = last


def _sorted_windows(values: Array, ranks: Ints, length: int) -> Array:
    """Every window of a length in the sorted values. Scattering them reads memory in order."""
    ordered = np.empty(len(values) + length, values.dtype)
    ordered[ranks] = values
    return sliding_window_view(ordered, length)


def codes_within_groups(codes: Ints) -> tuple[Ints, Ints]:
    """Codes of shape (groups, rows), numbered again from 0 in each group; and how many each has."""
    groups, length = codes.shape
    # Sorting is quicker than `argsort`, so each code carries its row's place in its low bits.
    bits = length.bit_length()
    ordered = (codes.astype(np.int64) << bits) | np.arange(length)
    ordered.sort()
    places = (ordered & (2**bits - 1)) + length * np.arange(groups)[:, None]
    ordered >>= bits
    numbers = (np.diff(ordered, prepend=ordered[:, :1]) > 0).cumsum(axis=1)
    own = np.empty(codes.size, np.intp)
    own[places] = numbers
    return own.reshape(codes.shape), numbers[:, -1] + 1


def sums_by_code(values: Floats, codes: Ints) -> Floats:
    """Values of shape (groups, k, rows) and codes of (groups, rows) give (groups, k, codes)."""
    groups, height, _ = values.shape
    count = int(codes.max()) + 1
    cells = (codes + count * np.arange(groups)[:, None]).ravel()
    sums = [np.bincount(cells, values[:, k].ravel(), groups * count) for k in range(height)]
    return np.array(sums, float).reshape(height, groups, count).swapaxes(0, 1)
