"""What Cholesky and QR both arrive at: the columns in an orthonormal basis, and its inverse.

With `X` the kept columns, `sqrt(W) [X y] = Q R`. The first `rank` directions of Q span the design,
and the next is the residual's. So, with `H` the inverse of R's leading triangle:

    b = H R[:rank, y]        sqrt(RSS) = R[rank, y]        inv(X'WX) = H H'
"""

import math
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import EPS, Bools, Floats, Ints, Numbers, as_column, norm, norms
from pdreg.errors import PdregError
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.bordered import Bordered
from pdreg.linalg.bordered_rows import BorderedRows, Vectors, lengths_of, written_out
from pdreg.linalg.relations import Relations
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats


@dataclass(slots=True)
class Decomposition:
    """In terms of the shifted columns. Those that were not solved for have zeros throughout."""

    # R and H, which beside a large factor are written out only if they are asked for whole.
    held_root: Floats | Bordered
    held_whitener: Vectors
    coef: Floats  # b: (..., width); 0 at the response and at aliased columns
    resid_norm: Numbers
    lengths: Floats  # of the columns: (..., width)
    is_kept: Bools  # (width,)
    relations: Relations
    inflation: Numbers  # the largest variance inflation factor, the response's included
    design_inflation: float = 1.0  # and not included; only after QR can it be large
    is_from_root: bool = False  # so that its errors grow with the condition, and not its square

    @property
    def root(self) -> Floats:
        """R: shape (..., directions, width)."""
        if isinstance(self.held_root, Bordered):
            self.held_root = self.held_root.whole()
        return self.held_root

    @property
    def whitener(self) -> Floats:
        """H: shape (..., width, rank)."""
        return written_out(self.held_whitener)

    def column(self, at: int) -> Floats:
        """Of R: shape (..., directions)."""
        if isinstance(self.held_root, Bordered):
            return self.held_root @ np.eye(1, self.held_root.width, at).ravel()
        return self.held_root[..., at]

    def columns(self, at: Ints) -> Floats:
        """Of R: shape (directions, at)."""
        if isinstance(self.held_root, Bordered):
            return self.held_root.take(at[:0], at).corner
        return self.held_root[:, at]

    @property
    def rank(self) -> int:
        return int(self.held_whitener.shape[-1])

    @property
    def condition(self) -> Numbers:
        """About the condition number of the kept columns, each scaled to length 1."""
        return norm(self.lengths * lengths_of(self.held_whitener))

    @property
    def scales(self) -> Floats:
        return nonzero_lengths(self.lengths)

    def unit_errors(self, shifted: ShiftedLayout) -> Floats:
        """The real coefficients' standard errors at sigma 1: shape (..., width)."""
        whitener, anchors = self.held_whitener, shifted.layout.anchors
        if isinstance(whitener, BorderedRows):
            return lengths_of(BorderedRows(whitener.levels, shifted.unshift(whitener.border)))
        if tuning.COPY_WHITENER.pays_at(whitener.size):
            return norms(shifted.unshift(whitener))
        # Only the anchors' rows differ from the whitener's, by those of the shifted columns.
        at = np.flatnonzero(np.atleast_2d(shifted.column_shifts).any(axis=0))
        offsets = anchors.amounts[:, at] * shifted.column_shifts[..., None, at]
        errors = norms(whitener)
        errors[..., anchors.at] = norms(
            whitener[..., anchors.at, :] - offsets @ whitener[..., at, :]
        )
        return errors

    def exact_relations(self, weight: float, shifted: ShiftedLayout | None = None) -> Floats:
        """The relations among the columns over their `scales`, each 1 at its own aliased column.

        Amounts within a relation's tolerance are exactly 0. Given the shifts, the relations are
        those of the real columns.
        """
        own, width = self.relations.columns, len(self.is_kept)
        if not len(own):
            return self.relations.amounts
        shared, amounts = self._shared_amounts(weight, shifted)
        exact = placed(amounts * self.scales[shared, None] / self.scales[own], shared, width)
        exact[own, np.arange(len(own))] = 1.0
        return exact.T

    def determining(self, weight: float, shifted: ShiftedLayout) -> Bools:
        """Which kept columns are in each of those: shape (relations, rank)."""
        shared, amounts = self._shared_amounts(weight, shifted)
        return np.asarray(amounts[self.is_kept[shared]].T != 0)

    def _shared_amounts(self, weight: float, shifted: ShiftedLayout | None) -> tuple[Ints, Floats]:
        """Besides its own, a relation has only kept columns, and anchors once it is unshifted.

        Gives those, and their amounts for 1 of its own: shape (those, relations).
        """
        relations, own = self.relations, self.relations.columns
        is_shared = self.is_kept.copy()
        if shifted is not None:
            is_shared[shifted.layout.anchors.at] = True
        shared = np.flatnonzero(is_shared)

        smallest = tolerances.RELATION_MEMBER * math.sqrt(weight)
        is_member = np.abs(relations.of_kept) * self.lengths[relations.kept] > smallest
        has_rows = np.abs(relations.own) * self.lengths[relations.aliased] > smallest
        of_kept: Floats = relations.of_kept.T / relations.own
        of_kept[~(is_member.T & has_rows)] = 0.0
        if len(relations.empty):
            of_kept = placed(of_kept.T, own.searchsorted(relations.aliased), len(own)).T
        amounts = placed(of_kept, shared.searchsorted(relations.kept), len(shared))

        # A shifted column is the real one less `offset * anchor`. So each anchor's amount loses
        # `sum(offset * amount)` over the columns, and is 0 if that leaves only rounding.
        if shifted is not None:
            anchors, offsets = shared.searchsorted(shifted.layout.anchors.at), shifted.offsets
            of_shared, of_own = offsets[:, shared], offsets[:, own]
            sizes = np.abs(amounts[anchors]) + np.abs(of_shared) @ np.abs(amounts) + np.abs(of_own)
            real = amounts[anchors] - of_shared @ amounts - of_own
            amounts[anchors] = np.where(np.abs(real) < tolerances.RELATION_CANCELS * sizes, 0, real)
        return shared, amounts

    def is_in_relation(self, weight: float) -> Bools:
        """The aliased columns that have rows, and those that determine them: shape (width,)."""
        relations, is_member = self.relations, np.zeros(len(self.is_kept), bool)
        sizes = np.abs(relations.of_kept).max(axis=0, initial=0.0) * self.lengths[relations.kept]
        is_member[relations.kept] = sizes > tolerances.RELATION_MEMBER * math.sqrt(weight)
        is_member[relations.aliased] = True
        return is_member

    def coef_without_empty(self, shifted: ShiftedLayout, is_zero: Bools) -> Floats:
        """`coef`, but such that the real coefficient of a column without rows is 0.

        `is_zero` marks those columns, which `lengths` cannot tell from any that a model leaves out.
        """
        return shifted.coef_without_empty(self.coef, is_zero) if len(self.relations) else self.coef

    def perfect_fit_norm(self, shifted: ShiftedLayout, weight: float) -> float:
        """The length of the residuals that the data's own rounding would leave."""
        noise = tolerances.PERFECT_ROUNDINGS * data_noise(shifted, self.lengths, weight)
        noise += tolerances.PERFECT_INTEGER_FIT * self.lengths
        return float(noise @ np.abs(shifted.layout.less_fit(self.coef)))


def check_no_overflow(*arrays: Floats) -> None:
    """Of sums or roots of finite columns."""
    if not all(np.isfinite(array).all() for array in arrays):
        raise PdregError("The model's columns overflow float64. Rescale the largest of them.")


def nonzero_lengths(lengths: Floats) -> Floats:
    """Lengths to divide by."""
    return np.where(lengths > 0, lengths, 1.0)


def is_empty_dummy(shifted: ShiftedLayout, lengths: Floats) -> Bools:
    """The dummy of a level without rows is aliased beyond doubt: shape (width,)."""
    is_empty: Bools = (lengths == 0) & shifted.layout.has_cells
    if shifted.effects is not None:  # they may leave exactly nothing of a dummy that has rows
        is_empty &= shifted.effects.lengths == 0
    return is_empty


def data_noise(
    shifted: ShiftedLayout, lengths: Floats, weight: Numbers, at: Ints | slice = slice(None)
) -> Floats:
    """The length of one rounding of each column, at its size before the shift and any effects."""
    real_lengths: Floats = lengths + np.abs(shifted.column_shifts[..., at]) * as_column(weight**0.5)
    rounding: Floats = shifted.layout.rounding[at]
    if shifted.effects is not None:
        of_effects = (rounding + tolerances.EFFECTS_NOISE) * shifted.effects.lengths[at]
        return rounding * real_lengths + of_effects
    return rounding * real_lengths


def possible_error(
    stats: SufficientStats, shifted: ShiftedLayout, lengths: Floats, at: Ints
) -> Floats:
    """How much of each column may be error: the data's rounding, and that of our own QR."""
    roundings = max(tolerances.QR_ROUNDINGS, math.sqrt(stats.nobs), len(at))
    noise = data_noise(shifted, lengths, stats.weight, at)
    return tolerances.NOISE_ROUNDINGS * noise + EPS * roundings * lengths


def scaled_relations(
    aliased: Ints,
    kept: Ints,
    empty: Ints,
    slopes: Floats,
    lengths: Floats,
    error: Floats,
    weight: float,
) -> Relations:
    """Each aliased column less its fit, over what a typical row may leave of that.

    The slopes, of shape (aliased, kept), are among columns of length 1. `error` is each column's
    `possible_error`.
    """
    scales = nonzero_lengths(lengths)
    least_slack = np.where(lengths > 0, tolerances.RELATION_SHARE, 0.0)
    each = np.maximum(tolerances.RELATION_NOISES * error / scales, least_slack)
    slack = each[aliased] + np.abs(slopes) @ each[kept]
    slack = np.maximum(slack / math.sqrt(weight), 1 / tolerances.STRICT_RELATION)
    of_kept = slopes / -scales[kept]
    of_kept /= slack[:, None]
    return Relations(len(lengths), aliased, 1 / scales[aliased] / slack, kept, of_kept, empty)


def with_response(shifted: ShiftedLayout, columns: Ints | None) -> Ints:
    """The positions to decompose: these design columns and the response, or everything."""
    layout = shifted.layout
    return np.arange(layout.width) if columns is None else np.append(columns, layout.response)


def placed(values: Floats, at: Ints, width: int) -> Floats:
    """The rows of `values` at their places among `width` rows of zeros."""
    whole = np.zeros((width, *values.shape[1:]))
    whole[at] = values
    return whole
