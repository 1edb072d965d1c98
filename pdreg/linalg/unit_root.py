"""Columns at length 1 that have not been decomposed, for work on a few of very many.

With more columns than rows, the fit on all of them costs far more than any on a subset, and says
nothing. So nothing is known here of which columns are aliased, only how much of each is rounding.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, norms
from pdreg.linalg import tolerances
from pdreg.linalg.absorbed.regression import within_factors
from pdreg.linalg.decomposition import (
    check_no_overflow,
    data_noise,
    nonzero_lengths,
    possible_error,
)
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.rows import Source


class UnitRoot(NamedTuple):
    columns: Floats  # (directions, columns), in an orthonormal basis
    response: Floats  # (directions,)
    # A combination `c` of the columns is rounding if it is no longer than `|c| @ noise`.
    noise: Floats  # (columns,)
    perfect_noise: Floats  # (columns + 1,): likewise for residuals, with the response last
    response_scale: float  # by which the response was divided
    column_sizes: Floats  # the typical variation that each column had
    absorbed_rank: int
    stats: SufficientStats

    @classmethod
    def of(cls, source: Source, shifted: ShiftedLayout) -> UnitRoot:
        absorbed_rank = 0
        if shifted.layout.absorbed:
            shifted, _, span = within_factors(source, shifted)
            absorbed_rank = span.rank
        stats = source.reduce(partial(SufficientStats.as_root, shifted))
        lengths = norms(stats.matrix.T)
        check_no_overflow(lengths)
        scales, response = nonzero_lengths(lengths), shifted.layout.response
        unit = stats.matrix / scales
        noise = possible_error(stats, shifted, lengths, np.arange(shifted.width)) / scales
        rounding = data_noise(shifted, lengths, stats.weight) / scales
        return cls(
            columns=unit[:, :response],
            response=unit[:, response],
            noise=noise[:response],
            perfect_noise=tolerances.PERFECT_ROUNDINGS * rounding[: response + 1],
            response_scale=float(scales[response]),
            column_sizes=lengths[:response] / math.sqrt(stats.weight),
            absorbed_rank=absorbed_rank,
            stats=stats,
        )
