"""Importing this gives Dask DataFrames the same `.reg` as pandas ones."""

try:
    import dask.dataframe as dd
    from dask.dataframe.extensions import register_dataframe_accessor
except ImportError as error:
    raise ImportError(
        "pdreg.dask needs Dask. Install it with \"pip install 'dask[dataframe,distributed]'\", "
        "or install pdreg with its extra, pdreg[dask]."
    ) from error

from pdreg.accessor import RegressionAccessor
from pdreg.sources.frame import source_of
from pdreg.sources.partitions import PartitionedSource

source_of.register(dd.DataFrame, lambda data, keep=True: PartitionedSource(data.copy()))
register_dataframe_accessor("reg")(RegressionAccessor)
