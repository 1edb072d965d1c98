"""What a fit would be without each row.

The closed form `e / (1 - h)` cancels for a row of leverage near 1, and for a row that holds
nearly all of the residual sum of squares. Those few rows are refitted.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.blocks import walk
from pdreg.linalg.evaluate import prediction_errors, predictions, with_leverage
from pdreg.linalg.layout import cell_codes
from pdreg.linalg.solve import Solution, least_squares
from pdreg.model import Model
from pdreg.progress import Progress
from pdreg.rows import POSITION, Rows, Source, with_positions, without_label

NEAR_ONE = 1e-5


class Deleted(NamedTuple):
    """One row as the fit without it sees it. All NaN if that fit cannot predict it."""

    predicted: float = np.nan
    error: float = np.nan
    complement: float = np.nan  # 1 - leverage
    resid_norm: float = np.nan


def is_delicate(
    solution: Solution, resid: Array, leverage: Array, weights: Array | None
) -> Array | None:
    """The rows for which the closed form will not do; None if there is none."""
    nearest = min(
        NEAR_ONE if solution.is_well_conditioned else max(NEAR_ONE, 1e3 * solution.leverage_slack),
        0.5,
    )
    largest = max(resid.max(), -resid.min()) * (1.0 if weights is None else weights.max() ** 0.5)
    if leverage.max() < 0.5 and largest <= 0.7 * solution.resid_norm:
        return None
    scaled = resid if weights is None else resid * np.sqrt(weights)
    delicate = cancels(scaled / (solution.resid_norm or np.inf), leverage, nearest)
    return delicate if delicate.any() else None


def cancels(share: Array, leverage: Array, nearest: float = NEAR_ONE) -> Array:
    """The rule for a row, given its weighted residual over the length of all the residuals."""
    return np.asarray((leverage > 1 - nearest) | (share * share > (1 - NEAR_ONE) * (1 - leverage)))


def exact_deletions(model: Model) -> tuple[Source, dict[int, Deleted]]:
    """The source with its rows' positions, and the refit without each delicate row."""
    solution = model.solution
    source = model.source.numbered()[0].derive(with_positions)
    counts = source.reduce(partial(_cell_counts, solution))
    delicate = source.reduce(partial(_delicate_rows, solution, counts))
    deleted = {}
    with Progress("Refitting without single rows", len(delicate)) as progress:
        for position, is_alone in delicate:
            deleted[position] = Deleted() if is_alone else _refit(source, solution, position)
            progress.advance()
    return source, deleted


def _cell_codes(solution: Solution, rows: Rows) -> list[tuple[Array, int]]:
    cells = [
        piece.cells for piece in solution.basis.layout.blocks if piece.is_counts and piece.cells
    ]
    return [(cell_codes(rows, one.keys, one.sizes), one.count) for one in cells]


def _cell_counts(solution: Solution, rows: Rows) -> Array:
    counts = [np.bincount(codes, minlength=size) for codes, size in _cell_codes(solution, rows)]
    return np.concatenate([np.empty(0, int), *counts])


def _delicate_rows(solution: Solution, counts: Array, rows: Rows) -> list[tuple[int, bool]]:
    """Each one's position, and whether it is alone in a cell, which settles it without a refit."""
    found: list[tuple[int, bool]] = []
    for block, resid, leverage in with_leverage(rows, solution):
        delicate = is_delicate(solution, resid, leverage, block.rows.weights)
        if delicate is not None:
            chosen, start = block.rows.take(delicate), 0
            alone = np.zeros(len(chosen), bool)
            for codes, size in _cell_codes(solution, chosen):
                alone, start = alone | (counts[start + codes] == 1), start + size
            alone &= leverage[delicate] > 1 - solution.leverage_slack
            found += zip(chosen[POSITION].tolist(), alone.tolist(), strict=True)
    return found


def _refit(source: Source, solution: Solution, position: int) -> Deleted:
    if solution.nobs == 1:
        return Deleted()
    without = least_squares(
        source.derive(partial(without_label, POSITION, position)), solution.basis
    )
    (deleted,) = source.reduce(partial(_as_seen, without, position))
    return deleted


def _as_seen(without: Solution, position: int, rows: Rows) -> list[Deleted]:
    row, parts = rows.take(rows[POSITION] == position), without.parts
    if not len(row):
        return []
    (predicted,) = predictions(row, without.basis, parts.coef, parts.null)
    if np.isnan(predicted):
        return [Deleted()]
    (error,) = prediction_errors(row, without.basis, parts.coef, parts.null)
    distance = np.square(next(walk(row, without.basis)).dot(parts.root.T)).sum()
    complement = 1 / (1 + distance * (1.0 if row.weights is None else row.weights[0]))
    return [Deleted(predicted, error, complement, without.resid_norm)]


def deletions_among(rows: Rows, deleted: dict[int, Deleted]) -> tuple[Array, Array]:
    """The places of the refitted rows among these, and a row of values per field of `Deleted`."""
    places = np.flatnonzero(np.isin(rows[POSITION], list(deleted)))
    found = [deleted[position] for position in rows[POSITION][places].tolist()]
    return places, np.array(found).reshape(-1, len(Deleted._fields)).T
