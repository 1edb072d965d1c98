"""A problem with every column at length 1 and aliasing made exact, for work on its subsets."""

import math
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.linalg.decomposition import Decomposition
from pdreg.linalg.shifts import ShiftedLayout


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
        columns[:, ~is_kept] = -columns @ relations.T
        is_saturated = found.rank + absorbed >= nobs
        perfect_norm = 0.0 if is_saturated else found.perfect_fit_norm(shifted, weight)
        return cls(
            columns=columns,
            response=found.root[:, response] / response_scale,
            whitener=found.whitener[:response] * scales[:, None],
            coef=found.coef[:response] * scales / response_scale,
            relations=relations,
            resid_norm=float(found.resid_norm) / response_scale,
            perfect_norm=perfect_norm / response_scale,
            response_scale=response_scale,
            column_sizes=found.lengths[:response] / math.sqrt(weight),
            is_kept=is_kept,
            absorbed_rank=absorbed,
        )
