"""Plots of the residuals: the four diagnostic panels, along a column, and by lag."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pdreg.arrays import Array, Floats
from pdreg.display.plots.along import coordinates, jittered, mark
from pdreg.display.plots.canvas import (
    Axes,
    axes,
    caption,
    escaped,
    ink,
    literal,
    name_extremes,
    pyplot,
    relative,
    scatter,
    shortened,
    smooth,
)
from pdreg.errors import PdregError, counted, listing
from pdreg.inference.autocorrelation import Autocorrelation
from pdreg.inference.column_axis import Axis
from pdreg.sources.columns import Index

PANELS = ("residuals", "qq", "scale", "leverage")
_STANDARDISED = "Standardised residual"
# Values whose range is this share of their size are equal but for rounding.
_EQUAL_FITTED = 1e-13
_EQUAL_LEVERAGE = 1e-9
_SQUASHED = 0.2  # leverages below this would be crowded by an axis that reaches 1


@dataclass(frozen=True)
class Residuals:
    """Of the fitted rows."""

    measures: pd.DataFrame  # `augment()`'s columns; "residuals" needs only `fitted` and `resid`
    weights: Floats | None
    frequencies: Floats | None
    response: str
    rank: int

    def __getitem__(self, name: str) -> Floats:
        return self.measures[name].to_numpy()


def all_panels(found: Residuals, ax: Any) -> Array:
    if ax is None:
        width, height = pyplot().rcParams["figure.figsize"]
        ax = pyplot().subplots(2, 2, figsize=(1.4 * width, 1.45 * height), layout="constrained")[1]
    grid = np.asarray(ax, dtype=object)
    if grid.size != len(PANELS):
        raise PdregError("The diagnostics need four Axes in ax=. For one panel, give its kind.")
    for kind, one in zip(PANELS, grid.flat, strict=True):
        panel(kind, found, None, one)
    return grid


def panel(kind: str, found: Residuals, along: Axis | None, ax: Any) -> Axes:
    """`along` takes the place of the fitted values."""
    drawn = axes(ax)
    if along is None:
        along = Axis(f"Fitted {found.response}", _levelled(found["fitted"], _EQUAL_FITTED))
    if kind == "residuals":
        _trend(drawn, along, found["resid"], found.weights, found.measures.index)
        drawn.axhline(0, **ink())
        drawn.set(title="Residuals: is the shape right?", ylabel="Residual")
    elif kind == "scale":
        sizes = np.sqrt(np.abs(found["std_resid"]))
        _trend(drawn, along, sizes, found.frequencies, found.measures.index)
        drawn.set(title="Scale: is the spread even?", ylabel="√|standardised residual|")
    elif kind == "qq":
        _quantiles(drawn, found)
    else:
        _leverage(drawn, found)

    notes = []
    if kind in ("qq", "scale") and (alone := int(_is_alone(found).sum())):
        notes.append(f"{counted(alone, 'row')} of leverage 1")
    if missing := int(np.isnan(along.places).sum()):
        notes.append(f"{counted(missing, 'row')} with no {shortened(along.name, 30)}")
    if notes:
        note = escaped(f"Left out: {' and '.join(notes)}")
        backing = {"facecolor": drawn.get_facecolor(), "alpha": 0.7, "linewidth": 0, "pad": 1}
        drawn.text(
            0.98,
            0.02,
            note,
            ha="right",
            va="bottom",
            size="small",
            transform=drawn.transAxes,
            bbox=backing,
        )
    return drawn


def _levelled(values: Floats, tolerance: float) -> Floats:
    """An axis would magnify the rounding of values that are all the same."""
    if len(values) and np.ptp(values) <= tolerance * np.abs(values).max():
        return np.full(len(values), values[0])
    return values


def _is_alone(found: Residuals) -> Array:
    """The rows that the fit passes through whatever their response: they have no error to scale."""
    return np.isnan(found["std_resid"]) & (found["leverage"] > 1 - _EQUAL_LEVERAGE)


def _trend(ax: Axes, along: Axis, y: Floats, weights: Floats | None, names: Index) -> None:
    """The points, and their mean along the axis."""
    known = np.flatnonzero(~np.isnan(along.places + y))
    places, y = along.places[known], y[known]
    weights = None if weights is None else weights[known]
    x = coordinates(along, places if along.levels is None else jittered(places))
    scatter(ax, x, y, relative(weights))
    if along.levels is None:
        grid, trend = smooth(places, y, weights)
        ax.plot(coordinates(along, grid), trend, color="C1")
    else:
        codes = places.astype(np.intp)
        means = np.bincount(codes, y if weights is None else y * weights) / np.bincount(
            codes, weights
        )
        ax.plot(
            np.arange(len(means)), means, "D", color="C1", markersize=6 if len(means) < 40 else 2
        )
    mark(ax, along)
    name_extremes(ax, x, y, np.abs(y), names[known])


def _quantiles(ax: Axes, found: Residuals) -> None:
    """A row that has copies is at the middle of their ranks."""
    known = np.flatnonzero(~np.isnan(found["std_resid"]))
    y = found["std_resid"][known]
    order = y.argsort()
    copies = np.ones(len(y)) if found.frequencies is None else found.frequencies[known][order]
    ranks, count = copies.cumsum() - (copies - 1) / 2, copies.sum()
    x, edge = np.empty(len(y)), 3 / 8 if count <= 10 else 1 / 2
    x[order] = special.ndtri((ranks - edge) / (count + 1 - 2 * edge))
    scatter(ax, x, y)
    ax.axline((0, 0), slope=1, **ink())
    name_extremes(ax, x, y, np.abs(y), found.measures.index[known])
    ax.set(title="Q-Q: are the errors normal?", xlabel="Normal quantile", ylabel=_STANDARDISED)


def _leverage(ax: Axes, found: Residuals) -> None:
    known, names = np.flatnonzero(~np.isnan(found["std_resid"])), found.measures.index
    x = _levelled(found["leverage"][known], _EQUAL_LEVERAGE)
    y, cooks = found["std_resid"][known], found["cooks_d"][known]
    scatter(ax, x, y)
    frequencies = None if found.frequencies is None else found.frequencies[known]
    ax.plot(*smooth(x, y, frequencies), color="C1")
    ax.axhline(0, **ink())
    alone = names[_is_alone(found)].tolist()
    if len(alone):
        label = escaped(
            f"Leverage 1, at index {listing(alone, 3, lambda name: shortened(name, 20))}"
        )
        ax.plot([1.0], [0.0], "X", color="C3", markersize=8, label=label)
    if len(alone) and len(x) and 0 < x.min() <= x.max() < _SQUASHED:
        ax.set_xscale("log")
    else:
        ax.set_xlim(0, 1.05 if len(alone) else 1.08 * x.max(initial=0) or 1)
        ax.locator_params("x", nbins=5)
    if cooks.max(initial=0) > 0.25:
        _cooks_contour(ax, found.rank)
    if ax.get_legend_handles_labels()[1]:
        ax.legend(fontsize="small")
    name_extremes(ax, x, y, cooks, names[known])
    ax.set(title="Leverage: does a row pull the fit?", xlabel="Leverage", ylabel=_STANDARDISED)


def _cooks_contour(ax: Axes, rank: int) -> None:
    across, up = ax.get_xlim(), ax.get_ylim()
    leverage = np.geomspace(across[0] or across[1] / 200, min(across[1], 0.999), 200)
    reach = np.sqrt(0.5 * rank * (1 - leverage) / leverage)
    ax.plot(leverage, reach, color="C3", linestyle=":", label="Cook's distance 0.5")
    ax.plot(leverage, -reach, color="C3", linestyle=":")
    ax.set(xlim=across, ylim=up)


def by_lag(found: Autocorrelation, time: str | None, unit: str | None, ax: Any) -> Axes:
    drawn, lags = axes(ax), found.lags
    edges = np.repeat(lags, 2) + np.tile([-0.5, 0.5], len(lags))
    low, high = np.repeat(found.low, 2), np.repeat(found.high, 2)
    drawn.fill_between(edges, low, high, color="C1", alpha=0.25, linewidth=0)
    drawn.vlines(lags, 0, found.values, color="C0")
    drawn.plot(lags, found.values, "o", color="C0", markersize=5 if len(lags) < 40 else 3)
    drawn.axhline(0, **ink())
    drawn.locator_params("x", integer=True, min_n_ticks=1)
    steps = "rows" if time is None else f"steps of {literal(time, 25)}"
    within = "" if unit is None else f", within {literal(unit, 25)}"
    drawn.set(xlabel=f"Lag, in {steps}{within}", ylabel="Autocorrelation of the residuals")
    caption(drawn, ["Independent errors would leave 95% in the band."])
    return drawn
