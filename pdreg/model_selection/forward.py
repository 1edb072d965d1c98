"""Folds that run forward in time, so that no row is predicted from a later one.

The distinct times are cut into `k + 1` *runs*, of which each but the first is a fold:

    time     1  2  3  4  5  6      with k=2 and gap=1
    fold     -  -  0  0  1  1
    stage    0  1  1  2  2  2

A row's *stage* is the first fold that trains on it, or `k` if none does. Each training set is thus
the one before and one more stage, and one pass over the rows summarises them all.
"""

from functools import partial

import numpy as np

from pdreg.arrays import Array, Ints
from pdreg.errors import PdregError, TooManyFoldsError, counted
from pdreg.rows import Rows, Source, role
from pdreg.sources.timeline import (
    count_before,
    read_times,
    smallest_spacing,
    timeline_of,
)

FOLD = role("fold")
STAGE = role("stage")


def forward_folds(source: Source, time: str, k: int, gap: int) -> tuple[Source, Ints]:
    """The rows that have a time, with `FOLD` and `STAGE`; and how many each fold trains on."""
    source = source.derive(partial(_with_a_time, time))
    times, nobs, is_regular = timeline_of(source, time)
    if len(times) <= k:
        fewer = f"Use k={len(times) - 1} or fewer, or shuffle" if len(times) > 2 else "Shuffle"
        raise TooManyFoldsError(
            f"{k} folds that run forward need at least {k + 1} distinct times, and there are "
            f"{len(times)}. {fewer} with time=False.",
            len(times) - 1,
        )
    starts = np.array([run[0] for run in np.array_split(np.arange(len(times)), k + 1)[1:]])
    ends_of_training = count_before(times, smallest_spacing(times, is_regular), gap)[starts]
    if not ends_of_training[0]:
        raise PdregError(
            f"gap={gap} leaves the first fold nothing to train on: it follows only "
            f"{counted(int(starts[0]), 'time')}. Use a smaller gap, or a smaller k."
        )
    n_train = nobs.cumsum()[ends_of_training - 1].astype(int)
    return source.derive(partial(_labelled, time, times[starts], times[ends_of_training])), n_train


def up_to_stage(stage: int, rows: Rows) -> Rows:
    return rows.take(rows[STAGE] <= stage)


def _with_a_time(time: str, rows: Rows) -> Rows:
    missing = read_times(rows.table, time).missing
    return rows if missing is None else rows.take(~missing[rows.at])


def _labelled(time: str, first_tested: Array, first_untrained: Array, rows: Rows) -> Rows:
    """From two times for each fold."""
    times = read_times(rows.table, time).values[rows.at]
    folds = first_tested.searchsorted(times, "right") - 1
    return rows.adding({FOLD: folds, STAGE: first_untrained.searchsorted(times, "right")})
