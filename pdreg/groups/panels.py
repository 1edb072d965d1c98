"""Lags in the design of all the groups together, which names the columns.

Each group is fitted alone, with its own times. Together they are one panel whose units are the
groups' units, and whose times count each group's own steps.
"""

from dataclasses import replace

import numpy as np

from pdreg.groups.grouping import Grouping
from pdreg.model import Options
from pdreg.rows import Source, in_memory
from pdreg.sources.panel import Panel
from pdreg.sources.timeline import read_times


def as_one_panel(raw: Source, options: Options, grouping: Grouping) -> tuple[Source, Options]:
    if options.time is None:
        return raw, options
    table = in_memory(raw).table
    steps = np.full(len(table), np.nan)
    for group in range(len(grouping)):
        own = table.take(grouping.positions(group)).on_its_own()
        panel, times = Panel.of(own, options.time, options.unit), read_times(own, options.time)
        panel.earlier_rows(own, 1)  # refuses a repeated time, in the user's own terms
        distinct = times.distinct()
        if not len(distinct):
            continue
        if panel.step is None:
            counted = distinct.searchsorted(times.values)
        else:
            counted = (times.values - distinct[0]) // panel.step
        is_missing = False if times.missing is None else times.missing
        steps[grouping.positions(group)] = np.where(is_missing, np.nan, counted)

    units = np.where(grouping.codes < 0, np.nan, grouping.codes)
    if options.unit is not None:
        codes = table.labels(options.unit, "unit=").data
        units += np.where(codes < 0, np.nan, codes) * len(grouping)
    raw, time = raw.with_row_option(steps, "time")
    raw, unit = raw.with_row_option(units, "unit")
    return raw, replace(options, time=time, unit=unit)
