"""The careful way to a decomposition: QR of a root, leaving out the aliased columns.

Columns are taken in order, each at length 1. One is aliased if what remains of it, after the
earlier ones, is no more than the rounding of the columns involved.

A large factor's dummies are taken out of their turn (`bordered.py`). The columns that seem to be
aliased are then put to the same test, and only if they fail it are all taken in order.
"""

import math
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, norms
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.bordered import Bordered, InverseRoot
from pdreg.linalg.decomposition import (
    Decomposition,
    is_empty_dummy,
    nonzero_lengths,
    placed,
    possible_error,
    scaled_relations,
    with_response,
)
from pdreg.linalg.echelon import last_members
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import qr_triangle, upper_inverse


class _Triangle(NamedTuple):
    """R of columns at length 1. Its others are the kept ones, the response, and then the rest."""

    root: Bordered
    inverse: InverseRoot  # of the kept columns
    aliased: Ints

    @property
    def kept_others(self) -> int:
        """How many of the others are kept."""
        return len(self.inverse.of_corner)

    @property
    def among_aliased(self) -> slice:
        return slice(len(self.root.others) - len(self.aliased), None)

    def is_independent(self, noise: Floats) -> bool:
        return bool((noise @ np.abs(self.inverse.after_dummies) < 1).all())

    def slopes(self, among: slice) -> Floats:
        """Of some of the others on the kept columns: shape (those others, kept).

        Multiplying by an inverse leaves residuals as large as its entries times EPS. So if those
        are large, it is by back-substitution, lest the fitted rows break their own relations.
        """
        root, count, inverse = self.root, self.kept_others, self.inverse.of_corner
        along = root.corner[:count, among]
        if along.size and tolerances.LARGEST_SAFE_INVERSE < np.abs(inverse).max() < np.inf:
            on_others = np.linalg.solve(root.corner[:count, :count], along).T
        else:
            on_others = along.T @ inverse.T
        return root.with_dummies(root.border[:, among].T, on_others)

    def relations(self) -> Floats:
        """Each aliased column less its fit on the kept ones: shape (aliased, width)."""
        return self.inverse.less_fits(self.aliased, self.slopes(self.among_aliased))


def by_qr(
    root: Bordered, stats: SufficientStats, shifted: ShiftedLayout, columns: Ints | None = None
) -> Decomposition:
    """Regress the response on some columns, or on all, from a root of the statistics."""
    layout, at = shifted.layout, with_response(shifted, columns)
    width, response = layout.width, layout.response
    lengths = placed(root.lengths, root.dummies, width)
    lengths[root.others] = np.hypot(norms(root.border.T), norms(root.corner.T))
    lengths = placed(lengths[at], at, width)
    scales = nonzero_lengths(lengths)
    error = placed(possible_error(stats, shifted, lengths[at], at), at, width)
    is_empty = is_empty_dummy(shifted, lengths)[at]
    design, rest = at[(at < response) & ~is_empty], at[at >= response]
    unit = _UnitColumns(root, scales, error / scales, design, rest)
    triangle = unit.dummies_first() or unit.in_order()

    upper, kept = triangle.root, triangle.inverse.columns
    count = triangle.kept_others  # the response's place among the others
    (slopes,) = triangle.slopes(slice(count, count + 1))
    resid_norm = float(abs(upper.corner[count, count]))

    # The squared rows of inv(R), for the kept columns and then the response.
    design_inflations = triangle.inverse.row_squares()
    with_resid = placed(np.append(slopes, 1.0), np.append(kept, response), width)
    with_resid /= max(resid_norm, tolerances.SMALLEST_SCALE)
    inflations = (design_inflations + np.square(with_resid)) * layout.inflation_weights

    own = scales[upper.others]
    rescaled = upper._replace(
        lengths=scales[upper.dummies], border=upper.border * own, corner=upper.corner * own
    )
    fits, weight = triangle.slopes(triangle.among_aliased), float(stats.weight)
    relations = scaled_relations(triangle.aliased, kept, at[is_empty], fits, lengths, error, weight)
    is_kept = np.zeros(width, bool)
    is_kept[kept] = True
    return Decomposition(
        held_root=rescaled,
        held_whitener=InverseRoot(rescaled, triangle.inverse.of_corner / own[:count, None]).rows(),
        coef=placed(slopes * scales[response] / scales[kept], kept, width),
        resid_norm=resid_norm * scales[response],
        lengths=lengths,
        is_kept=is_kept,
        relations=relations,
        inflation=float(inflations.max()),
        design_inflation=float(design_inflations.max()),
        is_from_root=True,
    )


class _UnitColumns(NamedTuple):
    """The columns to decompose, to be taken at length 1."""

    root: Bordered
    scales: Floats  # (width,)
    noise: Floats  # (width,): the share of each column that may be error
    design: Ints
    rest: Ints  # the response, and any constant after it

    @property
    def _height(self) -> int:
        return len(self.root.dummies) + len(self.root.corner)

    def in_order(self) -> _Triangle:
        design, nothing = self.design, self.design[:0]
        # Once the columns span every direction, all the later ones are aliased.
        triangle = self._triangle(nothing, design[self._height :])
        if triangle.is_independent(self.noise):
            return triangle
        unit = self._after(nothing, design).corner
        kept = _independent_columns(unit, self.noise[design])
        return self._triangle(nothing, np.delete(design, kept))

    def dummies_first(self) -> _Triangle | None:
        """None if there are no such dummies, or if only the columns' own order can tell."""
        dummies = self.design[np.isin(self.design, self.root.dummies)]
        if not len(dummies):
            return None
        if len(self.design) <= self._height:
            triangle = self._triangle(dummies, dummies[:0])
            if triangle.is_independent(self.noise):
                return triangle

        split = self._after(dummies, self.design[~np.isin(self.design, dummies)])
        noise = self.noise[split.others] + self.noise[dummies] @ np.abs(split.border)
        aliased = np.delete(split.others, _independent_columns(split.corner, noise))
        triangle = self._triangle(dummies, aliased)
        lasts = last_members(triangle.relations()[:, self.design])
        if not np.array_equal(aliased, in_turn := self.design[np.unique(lasts)]):
            triangle = self._triangle(dummies[~np.isin(dummies, in_turn)], in_turn)
        is_right = triangle.is_independent(self.noise) and self._are_aliased(triangle)
        return triangle if is_right else None

    def _are_aliased(self, triangle: _Triangle) -> bool:
        """Whether earlier columns account for each one that is left out."""
        sizes = np.abs(triangle.relations())[:, self.design]
        places = np.flatnonzero(np.isin(self.design, triangle.aliased))
        is_later = np.arange(len(self.design)) > places[:, None]
        remainders = norms(triangle.root.corner[triangle.kept_others :, triangle.among_aliased].T)
        remainders += sizes.sum(axis=1, where=is_later)
        return bool((remainders <= sizes @ self.noise[self.design]).all())

    def _triangle(self, dummies: Ints, aliased: Ints) -> _Triangle:
        is_other = np.ones(self.root.width, bool)
        is_other[dummies] = is_other[aliased] = False
        kept = self.design[is_other[self.design]]
        split = self._after(dummies, np.concatenate([kept, self.rest, aliased]))
        upper = qr_triangle(split.corner)
        if (lacking := len(kept) + len(self.rest) - len(upper)) > 0:
            upper = np.vstack([upper, np.zeros((lacking, len(split.others)))])
        root = split._replace(corner=upper)
        inverse = InverseRoot(root, upper_inverse(upper[: len(kept), : len(kept)]))
        return _Triangle(root, inverse, aliased)

    def _after(self, dummies: Ints, others: Ints) -> Bordered:
        """These columns at length 1, with only these dummies set apart."""
        split, own = self.root.take(dummies, others), self.scales[others]
        for part in split.border, split.corner:  # they are copies
            part /= own
        return split._replace(lengths=np.ones(len(dummies)))


def _independent_columns(unit: Floats, noise: Floats) -> Ints:
    """The columns whose remainder exceeds their joint noise, by Gram-Schmidt in panels.

    Each vector here is a direction, followed by its amounts of the columns that were kept before.
    """
    height, count = unit.shape
    most = min(height, count)
    basis, kept_noise = np.zeros((most, height + most)), np.zeros(most)
    kept: list[int] = []

    def orthogonalise(vectors: Floats, start: int) -> None:
        """Take out the basis from `start` on; twice, for what cancellation leaves."""
        done = basis[start : len(kept)]
        for _ in range(2):
            vectors -= (vectors[..., :height] @ done[:, :height].T) @ done

    for start in range(0, count, tuning.GRAM_SCHMIDT_PANEL):
        panel = unit[:, start : start + tuning.GRAM_SCHMIDT_PANEL].T
        panel = np.hstack([panel, np.zeros((len(panel), most))])
        orthogonalise(panel, 0)
        earlier = len(kept)
        for column, vector in enumerate(panel, start):
            if len(kept) > earlier:
                orthogonalise(vector, earlier)
            remainder = math.sqrt(vector[:height] @ vector[:height])
            if remainder > noise[column] + kept_noise @ np.abs(vector[height:]):
                if earlier and remainder < tolerances.REORTHOGONALISE:
                    orthogonalise(vector, 0)  # cancellation has magnified what earlier panels left
                vector[height + len(kept)] = 1.0
                basis[len(kept)], kept_noise[len(kept)] = vector / remainder, noise[column]
                kept.append(column)
                if len(kept) == most:
                    return np.array(kept, np.intp)
    return np.array(kept, np.intp)
