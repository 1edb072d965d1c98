"""Each term's gain in explained squares, averaged over all orders of entry (Shapley, 1953).

An interaction enters only after its margins. The gain of a term depends only on the *set* before
it, so the exact mean needs the fit of every subset, and the number of orders that pass through
each. All the fits of one branch (see `branches.py`) come from one triangular root: to include its
first column is to strike out a row and a column, and to leave it out is to make the rest triangular
again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Floats, Ints
from pdreg.fast_paths import FastPath
from pdreg.interpretation import tolerances
from pdreg.linalg import qr_triangle
from pdreg.model_selection.branches import Branch
from pdreg.progress import Progress

MOST_EXACT_TERMS = 20
# Orders are drawn until their decompositions have taken so many multiplications.
_WORK_OF_DRAWS = 5e9
_FEWEST_DRAWS, _MOST_DRAWS = 30, 2_000
_MOST_WIDE_TERMS = 6  # each subset of which has a root of its own
_PANEL = 16  # columns that LAPACK reflects at once
_SWEEPS = 200  # of the sampler of orders, whose chains mix within a few dozen
# By numbers. Roots that are worked on together stay in cache.
ROOTS_TOGETHER = FastPath("roots of subsets together", most=1 << 17)
# By the multiplications for one root. A call of LAPACK then costs less than numpy's arithmetic.
ROOTS_BY_LAPACK = FastPath("roots of subsets by LAPACK", least=30_000)

Margins = Sequence[frozenset[int]]  # for each term, those that must enter before it


class Shares(NamedTuple):
    gains: Floats  # of each term
    errors: Floats  # of those means; 0 if they are exact


class _Root(NamedTuple):
    """Of some terms' columns in turn, and then of the response."""

    upper: Floats
    widths: list[int]

    def subsets(self, count: int) -> list[_Root]:
        """Of the later terms, after each subset of the first ones. The first is the highest bit."""
        if not count:
            return [self]
        width, *later = self.widths
        without = _Root(_without_first(self.upper[..., None], width)[..., 0], later)
        with_it = _Root(self.upper[width:, width:], later)
        return without.subsets(count - 1) + with_it.subsets(count - 1)


def shapley(branches: Sequence[Branch], widths: Sequence[int], seed: int) -> Shares:
    """In the branches' units. `widths` are the terms' numbers of columns in the whole design."""
    margins = branches[0].candidates.margins
    factors = [branch.factor for branch in branches if branch.factor is not None]
    by_width = np.argsort(widths, kind="stable")[::-1]  # the widest go while subsets are few
    order = factors + [term for term in by_width.tolist() if term not in factors]
    # Each branch has decided one factor more than the one before, but for the last.
    roots = [
        _root_of(branch, order[min(at, len(factors)) :]) for at, branch in enumerate(branches, 1)
    ]
    roots.reverse()  # as their subsets are numbered
    if len(widths) > MOST_EXACT_TERMS:
        return _sampled(roots, np.array(order), np.array(widths), margins, seed)
    resid = np.concatenate(
        [_residual_squares(own.upper[..., None], own.widths) for own in roots]
    ).ravel()
    bits = {term: 1 << (len(order) - 1 - place) for place, term in enumerate(order)}
    before = {bits[term]: sum(bits[own] for own in margins[term]) for term in bits}
    gains = _mean_gains(resid, before)
    return Shares(np.array([gains[bits[term]] for term in range(len(order))]), np.zeros(len(order)))


def _root_of(branch: Branch, terms: list[int]) -> _Root:
    """After the intercept, and with the aliased columns made independent."""
    space, candidates = branch.space, branch.candidates
    # Every column is 0 within a factor that has a level for each row.
    is_zero = np.count_nonzero(space.columns, axis=0) == 0
    columns = [at[~is_zero[at]] for at in (candidates.columns[term] for term in terms)]
    separations = tolerances.SEPARATION * np.eye(len(space.is_kept) + 1)[:-1][~space.is_kept]
    matrix = np.vstack([np.column_stack([space.columns, space.response]), separations])
    matrix = np.pad(matrix, ((0, max(matrix.shape[1] - len(matrix), 0)), (0, 0)))
    intercept = matrix[:, candidates.intercept]  # of length 1, if there is one
    root = matrix[:, np.concatenate([*columns, [-1]])]
    root -= intercept @ (intercept.T @ root)
    return _Root(qr_triangle(root), [len(own) for own in columns])


def _residual_squares(roots: Floats, widths: Sequence[int]) -> Floats:
    """For roots of shape (m, m, fits): shape (subsets, fits). The first term is the highest bit."""
    if not widths:
        return np.asarray(np.square(roots[0]))
    width, *later = widths
    without, with_it = _without_first(roots, width), roots[width:, width:]
    if ROOTS_TOGETHER.pays_at(2 * without.size):
        both = _residual_squares(np.concatenate([without, with_it], axis=2), later)
        return np.vstack(np.split(both, 2, axis=1))
    return np.vstack([_residual_squares(without, later), _residual_squares(with_it, later)])


def _without_first(roots: Floats, count: int) -> Floats:
    """The roots of all but the first columns, by a Householder reflection for each that is left."""
    rest = roots[:, count:].copy()
    size = rest.shape[1]
    if ROOTS_BY_LAPACK.pays_at(count * size**2):
        return np.stack([qr_triangle(own) for own in np.moveaxis(rest, 2, 0)], axis=2)
    for column in range(size):
        band = rest[column : column + count + 1, column:]
        normal = band[:, 0].copy()
        length = np.sqrt(np.einsum("if,if->f", normal, normal))
        normal[0] += np.copysign(length, normal[0])
        scale = np.maximum(length * np.abs(normal[0]), np.finfo(float).tiny)
        band -= normal[:, None] * (np.einsum("if,ijf->jf", normal, band) / scale)
    return rest[:size]


def _mean_gains(resid: Floats, before: dict[int, int]) -> dict[int, float]:
    """By each term's bit. `before` has the bits of its margins."""
    after = {bit: sum(own for own in before if before[own] & bit) for bit in before}
    ways_to, ways_from = _orders_of_subsets(before), _orders_of_subsets(after)[::-1]
    gains = {}
    for bit in before:
        squares, reaching, leaving = (
            own.reshape(-1, 2, bit) for own in (resid, ways_to, ways_from)
        )
        gain = squares[:, 0] - squares[:, 1]
        gains[bit] = float(np.einsum("ij,ij,ij", reaching[:, 0], leaving[:, 1], gain) / ways_to[-1])
    return gains


def _orders_of_subsets(before: dict[int, int]) -> Floats:
    """For each subset, the number of its orders in which every term follows those before it.

    Only the terms that are tied to others need counting. The rest go anywhere among them.
    """
    tied = sorted(bit for bit in before if before[bit] or any(own & bit for own in before.values()))
    place = {bit: 1 << number for number, bit in enumerate(tied)}
    counts = np.zeros(1 << len(tied))
    counts[0] = 1.0
    subsets: Ints = np.zeros(1, np.intp)
    for _ in tied:  # those of each size in turn
        is_reached = np.zeros(len(counts), bool)
        for bit in tied:
            needed = sum(place[own] for own in tied if before[bit] & own)
            ready = subsets[subsets & (needed | place[bit]) == needed]
            counts[ready | place[bit]] += counts[ready]
            is_reached[ready | place[bit]] = True
        subsets = np.flatnonzero(is_reached)

    among_tied, sizes, tied_sizes = np.zeros((3, 1), np.intp)
    for bit in sorted(before):
        among_tied = np.append(among_tied, among_tied + place.get(bit, 0))
        sizes = np.append(sizes, sizes + 1)
        tied_sizes = np.append(tied_sizes, tied_sizes + int(bit in place))
    factorials = np.array([math.factorial(size) for size in range(len(before) + 1)], float)
    return np.asarray(counts[among_tied] * factorials[sizes] / factorials[tied_sizes])


def _sampled(
    branches: list[_Root], by_width: Ints, widths: Ints, margins: Margins, seed: int
) -> Shares:
    """Each branch's root has the last of the terms `by_width`.

    One decomposition gives the fit of every start of an order. A factor of many levels would make
    each cost the cube of their number. So the *wide* terms are decided beforehand, with a root of
    the narrow ones for each subset of them, and an order changes root as each enters.
    """
    narrow_widths = widths.sum() + 1 - np.cumsum([0, *widths[by_width][:_MOST_WIDE_TERMS]])
    works = np.arange(1, len(narrow_widths) + 1) * narrow_widths.astype(float) ** 3
    works[: len(branches) - 1] = np.inf  # the branches' factors are decided already
    wide, narrow = np.split(by_width, [works.argmin()])
    roots = [root for own in branches for root in own.subsets(len(own.widths) - len(narrow))]
    bits = np.zeros(len(widths), np.intp)  # of each wide term, in the number of a root
    bits[wide[::-1]] = 1 << np.arange(len(wide))

    draws = int(np.clip(_WORK_OF_DRAWS / works.min(), _FEWEST_DRAWS, _MOST_DRAWS))
    orders = _random_orders(margins, draws, np.random.default_rng(seed))
    turns = orders.argsort(axis=1)  # of each term
    # Before each term enters, and after the last: shape (draws, terms + 1).
    subsets = _running_sums(bits[orders])
    resid = np.empty(subsets.shape)
    with Progress("Drawing orders of entry", len(roots)) as progress:
        for subset, root in enumerate(roots):
            own_widths = np.zeros(len(widths), np.intp)
            own_widths[narrow] = root.widths
            is_used = subsets == subset
            using = is_used.any(axis=1)
            places = turns[using][:, np.repeat(narrow, root.widths)].argsort(axis=1, kind="stable")
            entered = _running_sums(own_widths[orders[using]]) * is_used[using]
            left = _left_in_turn(root.upper, places, entered.max(axis=1))
            resid[is_used] = np.take_along_axis(left, entered, axis=1)[is_used[using]]
            progress.advance()
    gains = np.take_along_axis(resid[:, :-1] - resid[:, 1:], turns, axis=1)
    return Shares(gains.mean(axis=0), gains.std(axis=0, ddof=1) / math.sqrt(draws))


def _running_sums(counts: Ints) -> Ints:
    """Along each row, from 0."""
    return np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))


def _left_in_turn(upper: Floats, orders: Ints, counts: Ints) -> Floats:
    """The RSS after none, one, ... of each order's first `count` columns: (draws, columns + 1)."""
    columns, effects = upper.T.copy(), np.zeros((len(orders), len(upper)))
    for out, order, count in zip(effects, orders, counts.tolist(), strict=True):
        in_order = columns[np.append(order[:count], -1)].T
        # Only R's last column is wanted, and `qr_triangle` would take as long again to tidy it.
        reflected = lapack.dgeqrt(min(count + 1, _PANEL), in_order, overwrite_a=True)[0]
        out[: count + 1] = reflected[: count + 1, -1]
    return np.asarray(np.square(effects)[:, ::-1].cumsum(axis=1)[:, ::-1])


def _random_orders(margins: Margins, draws: int, rng: np.random.Generator) -> Ints:
    """All allowed orders alike: shape (draws, terms).

    Each term has a time of entry, drawn again and again between its margins' and the next's that
    needs it. That is Gibbs' sampler, and each draw is a chain of its own.
    """
    count = len(margins)
    needing = [[own for own in range(count) if term in margins[own]] for term in range(count)]
    depths = np.array([len(own) for own in margins])[:, None]
    times = (depths + rng.random((count, draws))) / (depths.max() + 1)
    for _ in range(_SWEEPS if depths.any() else 0):
        for term in range(count):
            earliest = times[list(margins[term])].max(axis=0, initial=0.0)
            times[term] = rng.uniform(earliest, times[needing[term]].min(axis=0, initial=1.0))
    return np.asarray(times.argsort(axis=0).T)
