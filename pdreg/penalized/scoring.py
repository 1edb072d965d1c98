"""The held-out error at each penalty, and its standard error.

The error is pooled over the rows. Its standard error comes from how the folds differ, as in R's
glmnet, because that needs only their summaries. Under leave-one-out each row is a fold.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from pdreg.arrays import Floats, positive, power_of_two_near
from pdreg.linalg import Paths, SharedRows, Standardized, SufficientStats, leave_one_out_sums
from pdreg.model_selection import tuning
from pdreg.model_selection.folds import Folds
from pdreg.model_selection.procedure import merged
from pdreg.penalized.training import Columns, Scorer, Training, trainings
from pdreg.progress import Progress
from pdreg.rows import ColumnKey, Rows

_MOST_FOLDS_AT_ONCE = 128  # each holds a path of coefficients
_SPARSE_SAVING = (
    4  # a wide design that shares no rows keeps sparse products, and no test rows' sums
)
_ROWS_AT_ONCE = 20_000  # each has an error for every penalty


class ScoredPath(NamedTuple):
    """Each has a row for each penalty."""

    slopes: Floats  # standardised, on all the rows
    mse: Floats
    mse_se: Floats


class Judge(Protocol):
    whole: Standardized
    description: str

    def at(self, penalties: Floats) -> ScoredPath: ...


class Unscored:
    """For one penalty, where its error is not wanted or cannot be had."""

    description = ""

    def __init__(self, columns: Columns) -> None:
        self.whole = columns.standardized()
        self._paths = Paths([self.whole], columns.l1_ratio)

    def at(self, penalties: Floats) -> ScoredPath:
        unknown = np.full(len(penalties), np.nan)
        return ScoredPath(self._paths.at(penalties)[0], unknown, unknown)


class RidgeLeaveOneOut:
    description = "leave-one-out"

    def __init__(self, columns: Columns) -> None:
        self.whole = columns.standardized()
        self._source = columns.data.source

    def at(self, penalties: Floats) -> ScoredPath:
        (slopes,) = Paths([self.whole], 0.0).at(penalties)
        unit, nobs = power_of_two_near(self.whole.response_scale), self.whole.nobs
        sums = self._source.reduce(partial(leave_one_out_sums, self.whole, penalties, unit))
        weight, loss, squared_weight, cross, squared_loss = sums
        mse = loss / weight
        squares = squared_loss - 2 * mse * cross + mse * mse * squared_weight  # of w (l - mse)
        se = np.sqrt(np.maximum(squares, 0.0) * nobs / positive(nobs - 1)) / weight
        return ScoredPath(slopes, mse * unit * unit, se * unit * unit)


class ByFolds:
    """The folds are kept for a longer path if they fit in memory together, or else made again."""

    def __init__(self, columns: Columns, folds: Folds, unseen: str) -> None:
        self.description = folds.description
        self._folds, self._l1_ratio, self._unseen = folds, columns.l1_ratio, unseen
        self._count = sum(split.size for split in folds.splits)
        shared = columns.shared_rows()
        affordable = max(tuning.FOLD_STATS_NUMBERS // _numbers_held(columns, shared), 1)
        self._at_once = min(affordable, _MOST_FOLDS_AT_ONCE)

        self._trainings = partial(trainings, columns, folds, shared)
        kept = list(self._trainings()) if self._count <= self._at_once else []
        self.whole = columns.standardized(shared or _of_all_folds(kept, folds))
        self._kept = kept
        self._paths = Paths([self.whole, *(training.problem for training in kept)], self._l1_ratio)

    def at(self, penalties: Floats) -> ScoredPath:
        unit = power_of_two_near(self.whole.response_scale)
        slopes, *of_kept = self._paths.at(penalties)
        groups = [(self._kept, of_kept)] if self._kept else self._in_groups(penalties)
        sums = np.concatenate([self._sums(*group, unit) for group in groups])
        sums = sums[sums[:, 0] > 0]
        weights, squares = sums[:, 0], sums[:, 1:]
        mse = squares.sum(axis=0) / positive(weights.sum())
        spread = weights @ np.square(squares / weights[:, None] - mse) / positive(weights.sum())
        # Repeats score the same rows again, and so add no folds' worth of evidence.
        folds = float(len(weights))
        if self._folds.splits[0].tests_every_row:
            folds /= len(self._folds.splits)
        se = np.sqrt(spread / positive(folds - 1))
        return ScoredPath(slopes, mse * unit * unit, se * unit * unit)

    def _in_groups(self, penalties: Floats) -> Iterator[tuple[list[Training], list[Floats]]]:
        remaining = self._trainings()
        with Progress("Choosing the penalty", self._count) as progress:
            done = 0
            while group := list(islice(remaining, self._at_once)):
                yield group, Paths([own.problem for own in group], self._l1_ratio).at(penalties)
                progress.reach(done := done + len(group))

    def _sums(self, group: list[Training], paths: list[Floats], unit: float) -> Floats:
        """Each fold's weight, and then its squared errors: shape (folds, 1 + penalties)."""
        sums = np.zeros((len(group), 1 + len(paths[0])))
        to_walk: dict[ColumnKey, dict[int, tuple[int, Scorer]]] = defaultdict(dict)
        for place, (training, slopes) in enumerate(zip(group, paths, strict=True)):
            scorer = training.scorer(slopes, self._unseen)
            if (found := scorer.from_stats(training.test, unit)) is None:
                to_walk[training.split.label][training.fold] = place, scorer
            else:
                sums[place, 0], sums[place, 1:] = found
        if to_walk:
            sums += self._folds.source.reduce(partial(_walked, dict(to_walk), sums.shape, unit))
        return sums


def _numbers_held(columns: Columns, shared: SharedRows | None) -> int:
    """About how many each fold has while it is solved."""
    layout = columns.shifted.layout
    if shared is not None:
        return layout.width * len(shared.rows)
    products = layout.width * (layout.width - len(layout.disjoint))
    return max(products // _SPARSE_SAVING, 1) if columns.is_wide else products


def _walked(
    scorers: dict[ColumnKey, dict[int, tuple[int, Scorer]]],
    shape: tuple[int, ...],
    unit: float,
    rows: Rows,
) -> Floats:
    sums = np.zeros(shape)
    for label, by_fold in scorers.items():
        for fold, _, part in rows.split(rows[label]):
            if fold in by_fold:
                place, scorer = by_fold[fold]
                for _, chunk in part.chunks(_ROWS_AT_ONCE):
                    weight, squares = scorer.from_rows(chunk, unit)
                    sums[place, 0] += weight
                    sums[place, 1:] += squares
    return sums


def _of_all_folds(kept: list[Training], folds: Folds) -> SufficientStats | None:
    """The statistics of all the rows, if the first repeat's folds have given them."""
    tests = [training.test for training in kept[: folds.splits[0].size]]
    if not tests or any(test is None for test in tests):
        return None
    return merged(tests)
