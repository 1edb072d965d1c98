"""What a fit would be without one of its rows.

The closed form `e / (1 - h)` (Allen, 1974) cancels for a row of leverage near 1, and its
`sigma` for a row that holds nearly all the residual sum of squares. Those few rows are refitted.
None of them has a frequency above 1, since a copy has at most half of either.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, as_column, norm, positive
from pdreg.linalg import FittedBatch, Solution, are_isolated
from pdreg.progress import Progress
from pdreg.rows import POSITION, Rows, Source, in_memory, with_positions

# Where 1 - h, or the share of RSS that is left, is under this, the closed form has lost 5 digits.
NEARLY_NOTHING = 1e-5
# Three digits of 1 - h must be beyond the leverage's own error.
PRECISIONS_TO_SPARE = 1e3


class Deleted(NamedTuple):
    """One row as the fit without it sees it. All NaN if that fit cannot predict it."""

    predicted: float = np.nan
    error: float = np.nan
    complement: float = np.nan  # 1 - leverage
    resid_norm: float = np.nan  # of the fit without it
    displacement: Floats | None = None  # of the whitened coefficients by this row: `w z error`


class Deletions(NamedTuple):
    source: Source  # whose rows know their positions
    by_position: dict[int, Deleted]

    def among(self, rows: Rows, field: str) -> tuple[Ints, Floats]:
        """The places of the refitted rows among these, and one field of `Deleted` for each."""
        places = np.flatnonzero(np.isin(rows[POSITION], list(self.by_position)))
        deleted = [self.by_position[position] for position in rows[POSITION][places].tolist()]
        return places, np.array([getattr(row, field) for row in deleted])


def leave_one_out_errors(batch: FittedBatch, out: Floats | None = None) -> Floats:
    """Each row's error under the fit that omits it: `e / (1 - h)`."""
    complement = np.subtract(1, batch.leverage, out=out)
    return np.divide(batch.resid, complement, out=complement)


def has_full_leverage(solution: Solution, batch: FittedBatch) -> Bools:
    margin = max(NEARLY_NOTHING, PRECISIONS_TO_SPARE * solution.precision)
    return batch.leverage > 1 - min(margin, 0.5)


def needs_refit(solution: Solution, batch: FittedBatch) -> Bools:
    """The rows for which the closed form will not do. Without a row, RSS falls by `w e²/(1-h)`."""
    scaled = batch.rows.copy_root_weighted(batch.resid)
    shares = scaled / as_column(positive(solution.sums.resid_norm))
    # Nearly always, no row has half the leverage that it could, or half the sum of squares.
    if batch.leverage.max() < 0.5 and not max(shares.max(), -shares.min()) > 0.7:
        return np.zeros(shares.shape, bool)
    holds_all_rss = np.square(shares) > (1 - NEARLY_NOTHING) * (1 - batch.leverage)
    return np.asarray(has_full_leverage(solution, batch) | holds_all_rss)


def exact_deletions(
    solution: Solution,
    source: Source,
    marks: Callable[[Solution, FittedBatch], Bools] = needs_refit,
) -> Deletions:
    """The fit without each of the rows that are marked."""
    source = source.numbered()[0].derive(with_positions)
    return _deletions(solution, source, source.reduce(partial(_marked_rows, solution, marks)))


def deletions_where(
    solution: Solution, source: Source, is_marked: Callable[[Rows], Bools]
) -> Deletions:
    """The same, for rows that can be marked without finding every row's leverage again."""
    source = source.numbered()[0].derive(with_positions)

    def marked_rows(rows: Rows) -> list[tuple[int, bool]]:
        return _marked_rows(solution, _every_row, rows.take(is_marked(rows)))

    return _deletions(solution, source, source.reduce(marked_rows))


def _every_row(solution: Solution, batch: FittedBatch) -> Bools:
    return np.ones(len(batch.rows), bool)


def _deletions(solution: Solution, source: Source, marked: list[tuple[int, bool]]) -> Deletions:
    suspects = [position for position, is_full in marked if is_full]
    essential = _essential_rows(solution, source, suspects)
    found = {}
    with Progress("Refitting without single rows", len(marked)) as progress:
        for position, _ in marked:
            is_essential = position in essential
            found[position] = Deleted() if is_essential else _deleted(solution, source, position)
            progress.advance()
    return Deletions(source, found)


def rows_at(positions: list[int], rows: Rows) -> Rows:
    return rows.take(np.isin(rows[POSITION], positions))


def rows_not_at(positions: list[int], rows: Rows) -> Rows:
    return rows.take(~np.isin(rows[POSITION], positions))


def _marked_rows(
    solution: Solution, marks: Callable[[Solution, FittedBatch], Bools], rows: Rows
) -> list[tuple[int, bool]]:
    """Each one's position, and whether its leverage is near 1."""

    def of_batch(batch: FittedBatch) -> list[tuple[int, bool]]:
        is_marked = marks(solution, batch)
        positions = batch.rows[POSITION][is_marked].tolist()
        is_full = has_full_leverage(solution, batch)[is_marked].tolist()
        return list(zip(positions, is_full, strict=True))

    return [row for found in solution.map_fitted(rows, of_batch) for row in found]


def _essential_rows(solution: Solution, source: Source, suspects: list[int]) -> set[int]:
    """Rows of leverage exactly 1, such as a level's only row, found by one refit at most.

    Without all the suspects, some are not estimable. If the rank has fallen by just as many, each
    of those adds a dimension of its own, so that no other rows can predict it.
    """
    if solution.sums.nobs == solution.sums.rank:
        return set(suspects)
    if suspects and not source.partitioned:  # on Dask, a failed proof would cost two passes
        rows = in_memory(source)
        if are_isolated(solution, rows, rows_at(suspects, rows)):
            return set(suspects)
    if not 1 < len(suspects) < solution.sums.nobs:
        return set()
    rest = solution.refit(source.derive(partial(rows_not_at, suspects)))

    def inestimable(rows: Rows) -> list[int]:
        rows = rows_at(suspects, rows)
        positions: list[int] = rows[POSITION][np.isnan(rest.predictor.predictions(rows))].tolist()
        return positions

    found = source.reduce(inestimable)
    return set(found) if len(found) == solution.sums.rank - rest.sums.rank else set()


def _deleted(solution: Solution, source: Source, position: int) -> Deleted:
    without = solution.refit(source.derive(partial(rows_not_at, [position])))
    (deleted,) = source.reduce(partial(_as_predicted, solution, without, position))
    return deleted


def _as_predicted(
    solution: Solution, without: Solution, position: int, rows: Rows
) -> list[Deleted]:
    row = rows_at([position], rows)
    if not len(row):
        return []
    (predicted,) = without.predictor.predictions(row)
    if np.isnan(predicted):
        return [Deleted()]
    (error,) = without.predictor.errors(row)
    # 1 / (1 - h) = 1 + w x' inv(X'WX without the row) x
    distance = float(norm(row.root_weighted(without.whitening.of_rows(row))[:, 0]))
    complement = 1 / (1 + distance * distance)
    resid_norm = float(without.sums.resid_norm)
    return [Deleted(predicted, error, complement, resid_norm, solution.displacement(without))]
