"""A lazy value for each row of a Dask frame, which Dask keeps in line with that frame.

Dask merges small Parquet files into partitions, and merges more of them the fewer columns it
reads. Two parts of a graph line up only if they share one read, and they do only while each shows
which columns it needs. `frame[["x", "y"]]` stops showing that once the read has just those two
columns: the selection is then dropped as idle, and the rest of the graph gets a read of its own.
So the columns are selected in two parts, neither of which can be the whole read.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import dask.dataframe as dd
import pandas as pd

from pdreg.errors import PdregError
from pdreg.pickling import portable
from pdreg.sources.columns import Series
from pdreg.sources.tasks import DaskFrame, result_of


def beside(
    frame: DaskFrame,
    labels: Sequence[Hashable],
    job: Callable[..., object],
    others: Sequence[DaskFrame],
    meta: object,
) -> DaskFrame:
    """`job` of each partition of these columns, and of the same rows of some other Series."""
    first = [frame[label] for label in labels[:1]]
    rest = frame[list(labels[1:])]
    run = partial(result_of, portable(partial(_on_joined, job, labels[:1])))
    return dd.map_partitions(run, rest, *first, *others, meta=meta)


def _on_joined(
    job: Callable[..., object], first: Sequence[Hashable], rest: pd.DataFrame, *series: Series
) -> object:
    if not all(one.index.equals(rest.index) for one in series):
        raise PdregError(
            "Dask has cut the columns of this frame into different partitions, so per-row results "
            "would not line up. Call .persist() on the frame, and fit again."
        )
    partition = rest
    if first:
        partition = pd.concat([series[0].to_frame(first[0]), rest], axis=1)
    return job(partition, *series[len(first) :])
