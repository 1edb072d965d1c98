"""The correlation of each residual with those some steps before it, in its own unit.

    acf(k) = sum(r[t] r[t - k]) / sum(r²), over the pairs that exist

`r` is the weighted residual, less its mean. Steps are those of `lag`, so a gap breaks a pair.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError
from pdreg.model import Model, Options
from pdreg.rows import Rows
from pdreg.sources.timeline import read_times, smallest_spacing, steps_back

# Residuals whose sum is this share of their sizes' sum add up to 0 but for rounding.
_CANCELS = 1e-6


class Autocorrelation(NamedTuple):
    lags: Ints
    values: Floats  # NaN where no two rows are so far apart
    low: Floats  # 95% of the values lie between these two, if the errors are independent
    high: Floats


def autocorrelation(model: Model, rows: Rows) -> Autocorrelation:
    if model.options.frequency is not None:
        raise PdregError(
            "plot('acf') needs rows in order, and the copies that frequency= counts have none. "
            "Fit the rows themselves."
        )
    if not model.solution.sums.resid_norm:
        raise PdregError("The fit leaves no residuals to correlate. Use more rows or fewer terms.")
    units = units_of(model.options, rows)
    places, distinct, step = _times(model, rows)
    # Each unit has one more cell, ahead of its own. It stays empty, and the place -1 finds it.
    origins = units * (len(distinct) + 1) + 1
    order = np.argsort(origins + places, kind="stable")
    origins, places = origins[order], places[order]
    cells = origins + places
    if not np.diff(cells).all():
        fix = "Keep one row for each unit and time."
        if model.options.unit is None:
            fix = "For a panel, name each row's series with unit=."
        raise PdregError(f"plot('acf') needs rows in order, but some share a time. {fix}")

    resid = model.solution.residuals(rows) / model.solution.sums.sigma
    shares = _shares_of_unit_means(rows.weighted(resid), units)[order]
    resid = rows.root_weighted(resid)[order]
    resid -= resid.mean()
    lags = np.arange(1, min(int(10 * math.log10(len(rows))), len(distinct) - 1) + 1)
    products, pairs, lost = np.zeros((3, len(lags)))
    for at, lag in enumerate(lags.tolist()):
        wanted = origins + steps_back(distinct, step, lag)[places]
        earlier = cells.searchsorted(wanted)
        is_paired = cells[earlier] == wanted
        products[at] = np.sum(resid * resid[earlier], where=is_paired)
        pairs[at] = np.count_nonzero(is_paired)
        lost[at] = np.sum(shares, where=is_paired)
    if not pairs.any():
        raise PdregError("No two rows of one unit are near in time. Check time= and unit=.")
    pairs[pairs == 0] = np.nan
    expected = -lost / (len(rows) - shares.sum())
    margin = special.ndtri(0.975) * np.sqrt(pairs) / len(rows)
    values = np.where(np.isnan(pairs), np.nan, products / np.square(resid).sum())
    return Autocorrelation(lags, values, expected - margin, expected + margin)


def units_of(options: Options, rows: Rows) -> Ints:
    if options.unit is None:
        return np.zeros(len(rows), np.intp)
    return np.asarray(rows.table.labels(options.unit, "unit=").data[rows.at], np.intp)


def _times(model: Model, rows: Rows) -> tuple[Ints, Ints, int | None]:
    """Each row's place among the distinct times, those times, and their step."""
    if model.options.time is None:
        return np.arange(len(rows)), np.arange(len(rows)), 1
    times = read_times(rows.table, model.options.time)
    distinct = times.distinct()  # of dropped rows too, which are gaps
    step = smallest_spacing(distinct, times.is_regular)
    return distinct.searchsorted(times.values[rows.at]), distinct, step


def _shares_of_unit_means(weighted_resid: Floats, units: Ints) -> Floats:
    """For each row, `1 / T` if the residuals of each unit's T rows add up to 0; else 0.

    Units' effects make them do so, and two residuals then have the covariance `-sigma² / T` even
    if the errors are independent. In a short panel that would pass for a finding.
    """
    sums, sizes = np.bincount(units, weighted_resid), np.bincount(units, np.abs(weighted_resid))
    if np.abs(sums).sum() > _CANCELS * sizes.sum():
        return np.zeros(len(units))
    return 1 / np.bincount(units)[units]
