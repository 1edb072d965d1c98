"""A problem with every column at length 1 and aliasing made exact, for work on its subsets."""

import math
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, norm, norms
from pdreg.linalg import tolerances
from pdreg.linalg.decomposition import Decomposition, possible_error
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats


class UnitScaled(NamedTuple):
    columns: Floats  # (directions, columns), in an orthonormal basis
    response: Floats  # (directions,)
    whitener: Floats  # (columns, rank)
    coef: Floats  # of the fit on all the columns
    relations: Floats  # (aliased, columns)
    resid_norm: float
    perfect_norm: float  # residuals this short are rounding
    response_scale: float  # by which the response was divided
    column_sizes: Floats  # the typical variation that each column had
    is_kept: Bools
    absorbed_rank: int

    @classmethod
    def of(
        cls, shifted: ShiftedLayout, found: Decomposition, nobs: float, weight: float, absorbed: int
    ) -> "UnitScaled":
        response = shifted.layout.response
        scales, response_scale = found.scales[:response], float(found.scales[response])
        is_kept = found.is_kept[:response]
        relations = found.exact_relations(weight)[:, :response]
        columns = np.where(is_kept, found.root[:, :response] / scales, 0.0)
        whitener = found.whitener[:response] * scales[:, None]
        if len(relations):
            stats = SufficientStats(found.root, True, nobs, weight, 0.0)
            error = possible_error(stats, shifted, found.lengths, np.arange(shifted.width))
            _remove_needless(relations, columns, norms(whitener), error[:response] / scales)
        columns[:, ~is_kept] = -columns @ relations.T
        is_saturated = found.rank + absorbed >= nobs
        perfect_norm = 0.0 if is_saturated else found.perfect_fit_norm(shifted, weight)
        return cls(
            columns=columns,
            response=found.root[:, response] / response_scale,
            whitener=whitener,
            coef=found.coef[:response] * scales / response_scale,
            relations=relations,
            resid_norm=float(found.resid_norm) / response_scale,
            perfect_norm=perfect_norm / response_scale,
            response_scale=response_scale,
            column_sizes=found.lengths[:response] / math.sqrt(weight),
            is_kept=is_kept,
            absorbed_rank=absorbed,
        )


def _remove_needless(relations: Floats, columns: Floats, spreads: Floats, noise: Floats) -> None:
    """Refit each relation, in place, without the columns that only rounding has put in it.

    A relation is a regression, so an amount errs by the noise times its column's `spread`, the root
    of its variance inflation. Nearly aliased columns thus get amounts far above the noise itself.
    """
    sizes = np.abs(relations)
    errors = sizes @ noise
    is_needless = (sizes > 0) & (sizes < errors[:, None] * spreads)
    for at in np.flatnonzero(is_needless.any(axis=1)).tolist():
        relation, needless = relations[at], is_needless[at]
        others = (relation != 0) & (spreads > 0) & ~needless
        part = columns[:, needless] @ relation[needless]
        amounts = np.linalg.lstsq(columns[:, others], part, rcond=None)[0]
        allowed = errors[at] + tolerances.RELATION_SHARE * sizes[at].sum()
        if norm(part - columns[:, others] @ amounts) <= allowed:
            relation[needless] = 0.0
            relation[others] += amounts
