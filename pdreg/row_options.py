"""From the options that a user gives a fit to `Options`, with the per-row ones as columns."""

from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pdreg.covariance import CovarianceOptions, choose_estimator
from pdreg.errors import PdregError
from pdreg.model import ONE_COLUMN_OPTIONS, Options
from pdreg.options import PerRow, check_choice
from pdreg.rows import Source, is_held


class Unchanged(Enum):
    """The default of each option of `update`, where None would remove it."""

    UNCHANGED = "unchanged"

    def __repr__(self) -> str:
        return "unchanged"


UNCHANGED = Unchanged.UNCHANGED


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
    is_plain = all(value is None for value in given[:-1])
    if is_plain and check_choice("missing", given.missing, ("drop", "raise")) == "drop":
        return source, _DEFAULTS
    return with_changed_options(source, _DEFAULTS, given._asdict(), is_same_data=True)


def with_changed_options(
    source: Source, old: Options, changes: Mapping[str, object], is_same_data: bool
) -> tuple[Source, Options]:
    """The old options but for some, each of which is replaced, or removed by None."""
    missing = check_choice("missing", changes.get("missing", old.missing), ("drop", "raise"))
    if changes.get("time") is False:  # as the fold option of the same name is turned off
        changes = {**changes, "time": None}
    columns = {option: getattr(old, option) for option in ONE_COLUMN_OPTIONS}
    for option in ONE_COLUMN_OPTIONS:
        if changes.get(option) is not None:
            source, columns[option] = source.with_row_option(changes[option], option)
        elif option in changes:
            columns[option] = None

    new = {option: changes[option] for option in ("cov_type", "lags") if option in changes}
    if "cluster" in changes:
        clusters = []
        for argument in _each_clustering(changes["cluster"], source.names):
            source, column = source.with_row_option(argument, "cluster")
            clusters.append(column)
        new["clusters"] = tuple(clusters)
    asked = CovarianceOptions(time=columns["time"], **new)  # type: ignore[arg-type]
    if old is not _DEFAULTS:
        asked = _compatible(old.asked._replace(time=columns["time"]), new)

    options = Options(choose_estimator(asked), missing, asked=asked, **columns)
    for option, column in options.per_row:
        if option in changes:
            continue
        if is_held(column) and not is_same_data:
            raise PdregError(
                f"{option}= was given as values for the old rows, so it cannot follow to other "
                f"data. Make it a column of both frames and give its name, or give {option}= again."
            )
        source, _ = source.with_row_option(column, option)
    return source, options


def _compatible(old: CovarianceOptions, new: Mapping[str, object]) -> CovarianceOptions:
    """The new options, with as many of the old as can go with a new cluster= or cov_type=."""
    nothing = CovarianceOptions()._asdict()
    wanted = old._asdict() | dict(new)
    inherited = [option for option in ("lags", "cov_type", "clusters") if option not in new]
    if new.keys() & {"clusters", "cov_type"}:
        for count in range(len(inherited) + 1):
            for dropped in combinations(inherited, count):
                cleared = {name: nothing[name] for name in dropped}
                asked = CovarianceOptions._make((wanted | cleared).values())
                with suppress(PdregError):
                    choose_estimator(asked)
                    return asked
    return CovarianceOptions._make(wanted.values())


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
