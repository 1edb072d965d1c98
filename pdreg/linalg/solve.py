"""The engine's one entry: least squares on a source, with as much care as the problem needs."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import blas

from pdreg.arrays import EPS, Array
from pdreg.errors import PdregError
from pdreg.linalg.absorb import careful_summary
from pdreg.linalg.decompose import (
    FEW_ROWS,
    SAFE_INFLATION,
    Decomposition,
    by_qr,
    condition_of,
    decompose,
    noise_of,
    norms,
    perfect_floor,
    tolerance,
)
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.refine import Precise, polish, refine
from pdreg.linalg.summary import SufficientStats, cross_products
from pdreg.rows import Source

_ENOUGH = 2e-11
_MANY_ROWS = 100_000  # from here on, a further pass is felt


@dataclass(slots=True)
class Solution:
    """A solved problem. Sums of squares are kept as their roots, which do not overflow."""

    basis: ShiftedLayout
    parts: Decomposition
    precise: Precise | None  # where the coefficients were refined
    nobs: int
    seen: int
    weight: float
    log_weight: float
    centred: bool  # the columns span a constant
    constant: Array  # the constant's direction in the coordinates of `parts.factor`
    resid_norm: float  # exactly 0 for a perfect fit
    explained_norm: float  # about the mean if centred, else about 0
    spread_norm: float  # of the response about its mean; exactly 0 if it is constant

    @property
    def rank(self) -> int:
        return self.parts.rank

    @property
    def is_well_conditioned(self) -> bool:
        """Whether cross-products of the kept columns are accurate enough."""
        scale = self.spread_norm
        return (
            self.precise is None
            and self.parts.inflation <= SAFE_INFLATION
            and 1e-100 < scale < 1e100
        )

    @property
    def coef(self) -> Array:
        """The coefficients of the real columns, NaN where aliased."""
        response = self.basis.layout.response
        if self.precise is not None:
            coef = self.precise.high.copy()
        else:
            coef = self.basis.real_coef(self.parts.coef)
        if len(self.parts.null):
            coef[~self.parts.kept] = np.nan
        return coef[:response]

    @property
    def real_root(self) -> Array:
        """A row per real coefficient, whose products are the inverse of `X'WX`."""
        return self.basis.unshift(self.parts.root)[: self.basis.layout.response]

    @property
    def unit_errors(self) -> Array:
        """The lengths of `real_root`'s rows, without making a second copy of a large root."""
        layout, root = self.basis.layout, self.parts.root
        if root.size < 10_000:
            return norms(self.real_root)
        errors = norms(root[: layout.response])
        errors[layout.anchors] = norms(root[layout.anchors] - self.basis.offsets @ root)
        return errors

    @property
    def shifted_mean(self) -> float:
        """The response's weighted mean, less its shift."""
        response = self.parts.factor[:, self.basis.layout.response]
        return float(self.constant @ response) / math.sqrt(self.weight)

    @property
    def unit(self) -> float:
        """A power of two near the response's spread: errors over it can be squared twice."""
        spread = self.spread_norm or self.explained_norm or math.sqrt(self.weight)
        return float(2.0 ** math.frexp(spread / math.sqrt(self.weight))[1])

    @property
    def leverage_slack(self) -> float:
        """How near to 1 a computed leverage must be to pass for 1."""
        if self.is_well_conditioned:
            return 1e-8
        return max(1e-8, 16 * EPS * condition_of(self.parts.lengths, self.parts.root))

    @property
    def effects(self) -> Array:
        """The fitted values, less their mean if centred, in the coordinates of the root."""
        response = self.parts.factor[:, self.basis.layout.response]
        if self.centred:
            response = response - self.constant * (self.constant @ response)
        return response[: self.rank]


def least_squares(
    source: Source, basis: ShiftedLayout, gram: SufficientStats | None = None
) -> Solution:
    """Solve from cross-products, then from QR, then by refinement, stopping when it is enough."""
    summary = gram or source.reduce(partial(cross_products, basis=basis))
    parts, precise = decompose(summary, basis), None
    if parts is None:
        summary = careful_summary(source, basis, summary)
        if not np.isfinite(summary.matrix).all():
            raise PdregError("The model's columns overflow float64. Rescale the largest of them.")
        parts = by_qr(summary, basis)
    if len(parts.null) and (stranded := _stranded(basis, parts)):
        return least_squares(source, basis.without_shifts(stranded))
    is_delicate = parts.inflation > (100 if summary.nobs < _MANY_ROWS else 1_000)
    if is_delicate and parts.factor[:, basis.layout.response].any():
        as_it_is, polished = _relative_errors(summary, parts)
        if (summary.is_factor and summary.nobs < FEW_ROWS) or not polished < _ENOUGH:
            parts, precise = refine(source, basis, parts, summary)
        elif not as_it_is < _ENOUGH:
            parts = polish(source, basis, parts)
    return _solution(summary, basis, parts, precise)


def _stranded(basis: ShiftedLayout, parts: Decomposition) -> set[int]:
    """Pieces shifted along an aliased column, which has no coefficient to take the shift back."""
    layout = basis.layout
    lost = ~parts.kept[layout.anchors] & parts.factor[:, layout.anchors].any(axis=0)
    leaning = basis.offsets[lost].any(axis=0)
    return set(layout.piece_of[leaning].tolist())


def _relative_errors(summary: SufficientStats, parts: Decomposition) -> tuple[float, float]:
    """Estimates of the worst error from the factor alone, and after a step in plain float64.

    On many rows, a coefficient under a tenth of its standard error is measured against that.
    """
    lengths, spreads = parts.lengths, norms(parts.root)
    size, condition = norms(lengths * parts.coef), condition_of(lengths, parts.root)
    leak, averaging = condition * parts.resid_norm, math.sqrt(summary.nobs)
    floor = parts.resid_norm / averaging / 10 * (summary.nobs >= _MANY_ROWS)
    smallest = np.maximum(np.abs(parts.coef) / spreads, floor)[parts.kept].min(initial=np.inf)
    now = size + leak / averaging if summary.is_factor else size * condition + leak
    polished = max((size + leak) / averaging / smallest, size / parts.resid_norm / 10)  # or of RSS
    return float(EPS * now / smallest), float(EPS * polished)


def _solution(
    summary: SufficientStats, basis: ShiftedLayout, parts: Decomposition, precise: Precise | None
) -> Solution:
    layout, rank, resid_norm = basis.layout, parts.rank, parts.resid_norm
    response = parts.factor[:, layout.response]
    constant = parts.factor @ layout.constant
    constant /= blas.dnrm2(constant)
    about_mean = response - constant * (constant @ response)
    centred, spread_norm = layout.spans_constant, float(blas.dnrm2(about_mean))
    if summary.is_factor:  # cross-products are only accepted far from any of these cases
        lengths = parts.lengths
        if resid_norm <= perfect_floor(basis, parts, summary.weight):
            resid_norm = 0.0
        noise = noise_of(layout.rounding, lengths, basis.column_shifts, summary.weight)
        if spread_norm <= (2 * noise + 8 * EPS * lengths)[layout.response]:
            spread_norm = 0.0
        if not centred:
            slack = tolerance(summary, basis, lengths, np.arange(layout.width))
            slopes = parts.root @ parts.factor[:rank, -1]
            centred = bool(norms(parts.factor[rank:, -1]) <= slack[-1] + slack @ np.abs(slopes))
    explained_norm = 0.0
    if centred and not spread_norm:
        resid_norm = 0.0
    elif rank > centred:
        explained_norm = float(blas.dnrm2((about_mean if centred else response)[:rank]))
    return Solution(
        basis,
        parts,
        precise,
        summary.nobs,
        summary.seen,
        float(summary.weight),
        float(summary.log_weight),
        centred,
        constant,
        0.0 if summary.nobs == rank else float(resid_norm),
        explained_norm,
        spread_norm,
    )
