"""The careful way to a decomposition: QR of a root, leaving out the aliased columns.

Columns are taken in order, each at length 1. One is aliased if what remains of it, after the
earlier ones, is no more than the rounding of the columns involved.
"""

import math

import numpy as np

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.decomposition import (
    Decomposition,
    nonzero_lengths,
    placed,
    possible_error,
    with_response,
)
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import qr_triangle, upper_inverse


def by_qr(
    stats: SufficientStats, shifted: ShiftedLayout, columns: Ints | None = None
) -> Decomposition:
    """Regress the response on some columns, or on all. The statistics must be a root."""
    layout = shifted.layout
    at = with_response(shifted, columns)
    response = int(np.count_nonzero(at < layout.response))  # its place in `at`
    lengths = norms(stats.matrix[:, at].T)
    scales = nonzero_lengths(lengths)
    noise = possible_error(stats, shifted, lengths, at) / scales
    unit = np.zeros((max(len(stats.matrix), len(at)), len(at)))
    unit[: len(stats.matrix)] = stats.matrix[:, at] / scales

    kept: Ints = np.arange(response)
    aliased: Ints = np.empty(0, np.intp)
    root, inverse = _root_and_inverse(unit, np.arange(len(at)), response)
    if not (noise[:response] @ np.abs(inverse) < 1).all():
        kept = _independent_columns(unit[:, :response], noise[:response])
        aliased = np.setdiff1d(np.arange(response), kept)
        order = np.concatenate([kept, np.arange(response, len(at)), aliased])
        root, inverse = _root_and_inverse(unit, order, len(kept))
    rank = len(kept)
    slopes = inverse @ root[:rank]  # of every column on the kept ones: (rank, columns)
    resid_norm = float(abs(root[rank, response]))

    # Each aliased column less its fit on the kept ones, over what a typical row may leave of that.
    relations = placed(-slopes[:, aliased], kept, len(at))
    relations[aliased, np.arange(len(aliased))] = 1.0
    least_slack = np.where(lengths > 0, tolerances.RELATION_SHARE, 0.0)
    slack = np.maximum(tolerances.RELATION_NOISES * noise, least_slack) @ np.abs(relations)
    slack = np.maximum(slack / math.sqrt(stats.weight), 1 / tolerances.STRICT_RELATION)

    # The squared rows of inv(R), for the kept columns and then the response.
    design_inflations = np.append(inner(inverse, inverse), 0.0)
    with_resid = np.append(slopes[:, response], 1.0) / max(resid_norm, tolerances.SMALLEST_SCALE)
    inflations = design_inflations + np.square(with_resid)
    inflations *= layout.inflation_weights[at[np.append(kept, response)]]

    is_kept = np.zeros(layout.width, bool)
    is_kept[at[kept]] = True
    return Decomposition(
        root=placed((root * scales).T, at, layout.width).T,
        whitener=placed(inverse / scales[kept, None], at[kept], layout.width),
        coef=placed(slopes[:, response] * scales[response] / scales[kept], at[kept], layout.width),
        resid_norm=resid_norm * scales[response],
        lengths=placed(lengths, at, layout.width),
        is_kept=is_kept,
        relations=placed(relations / scales[:, None] / slack, at, layout.width).T,
        inflation=float(inflations.max()),
        design_inflation=float(design_inflations.max()),
    )


def _root_and_inverse(unit: Floats, order: Ints, rank: int) -> tuple[Floats, Floats]:
    """R of the columns in `order`, put back in their places, and the inverse of its lead."""
    upper = qr_triangle(unit[:, order])
    return upper[:, order.argsort()], upper_inverse(upper[:rank, :rank])


def _independent_columns(unit: Floats, noise: Floats) -> Ints:
    """The columns whose remainder exceeds their joint noise, by Gram-Schmidt in panels.

    Each vector here is a direction, followed by the coefficients of the columns that make it.
    """
    height, count = unit.shape
    basis = np.zeros((min(height, count), height + count))
    kept: list[int] = []

    def orthogonalise(vectors: Floats, start: int) -> None:
        """Take out the basis from `start` on; twice, for what cancellation leaves."""
        done = basis[start : len(kept)]
        for _ in range(2):
            vectors -= (vectors[..., :height] @ done[:, :height].T) @ done

    for start in range(0, count, tuning.GRAM_SCHMIDT_PANEL):
        panel = unit[:, start : start + tuning.GRAM_SCHMIDT_PANEL].T
        panel = np.hstack([panel, np.eye(len(panel), count, start)])
        orthogonalise(panel, 0)
        earlier = len(kept)
        for column, vector in enumerate(panel, start):
            orthogonalise(vector, earlier)
            remainder = math.sqrt(vector[:height] @ vector[:height])
            if remainder > noise @ np.abs(vector[height:]):
                if earlier and remainder < tolerances.REORTHOGONALISE:
                    orthogonalise(vector, 0)  # cancellation has magnified what earlier panels left
                basis[len(kept)] = vector / remainder
                kept.append(column)
    return np.array(kept, np.intp)
