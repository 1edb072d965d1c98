"""From the options that a user gives a fit to `Options`, with the per-row ones as columns."""

from typing import NamedTuple

import numpy as np

from pdreg.covariance import CovarianceOptions, choose_estimator
from pdreg.model import Options
from pdreg.options import PerRow, check_choice
from pdreg.rows import Source


class GivenOptions(NamedTuple):
    weights: PerRow = None
    frequency: PerRow = None
    cov_type: object = None
    cluster: PerRow = None
    lags: object = None
    time: PerRow = None
    unit: PerRow = None
    missing: object = "drop"


_DEFAULTS = Options(choose_estimator(CovarianceOptions()))


def with_options(source: Source, given: GivenOptions) -> tuple[Source, Options]:
    """The options checked, and the source with the per-row ones among its columns."""
    missing = check_choice("missing", given.missing, ("drop", "raise"))
    if missing == "drop" and all([value is None for value in given[:-1]]):
        return source, _DEFAULTS
    columns: dict[str, str] = {}
    for option in ("weights", "frequency", "time", "unit"):
        if (argument := getattr(given, option)) is not None:
            source, columns[option] = source.with_row_option(argument, option)
    clusters = []
    for argument in _each_clustering(given.cluster, source.names):
        source, column = source.with_row_option(argument, "cluster")
        clusters.append(column)
    wanted = CovarianceOptions(given.cov_type, tuple(clusters), columns.get("time"), given.lags)
    return source, Options(choose_estimator(wanted), missing, **columns)


def reserved_by(options: Options, *arguments: PerRow) -> tuple[str, ...]:
    """The columns that `.` leaves out, because per-row options name them."""
    names = [
        str(argument)
        for argument in arguments
        if isinstance(argument, str | int | np.integer) and argument is not False
    ]
    return (*options.columns, *names)


def _each_clustering(cluster: PerRow, names: tuple[str, ...]) -> list[PerRow]:
    """One argument for each way of clustering: a list of columns is not a label for each row."""
    if cluster is None:
        return []
    if isinstance(cluster, list | tuple) and cluster and str(cluster) not in names:
        are_names = isinstance(cluster[0], str) and cluster[0] in names
        if (are_names and len(cluster) <= len(names)) or np.ndim(cluster[0]) == 1:
            return list(cluster)
    return [cluster]
