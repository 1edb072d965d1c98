"""Plots of the response along one predictor: the fit, an added variable, and adjusted means."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.patheffects import withStroke

from pdreg.arrays import Array, Floats
from pdreg.display.formats import number
from pdreg.display.plots.along import coordinates, jittered, mark, side_by_side
from pdreg.display.plots.canvas import (
    Axes,
    axes,
    caption,
    ink,
    legend,
    literal,
    literals,
    name_extremes,
    relative,
    rounded,
    scatter,
    shortened,
)
from pdreg.errors import PdregError, counted, listing
from pdreg.inference.added_variable import AddedVariable
from pdreg.inference.column_axis import Axis, axis_of
from pdreg.inference.profile import MOST_CURVES, Profile
from pdreg.sources.columns import FloatSeries, Index


def fitted_curves(profile: Profile, response: str, ax: Any) -> Axes:
    drawn, axis, count = axes(ax), profile.x, len(profile.curves)
    weights, total = relative(profile.weights), sum(len(curve.rows) for curve in profile.curves)
    lines = []
    for at, curve in enumerate(profile.curves):
        x, grid = axis.places[curve.rows], curve.grid
        if axis.levels is not None:
            x, grid = jittered(x, count) + side_by_side(at, count), grid + side_by_side(at, count)
        own_weights = None if weights is None else weights[curve.rows]
        points = scatter(drawn, coordinates(axis, x), curve.points, own_weights, f"C{at}", total)
        colour = "C1" if profile.by is None else f"C{at}"
        line = _with_interval(drawn, axis, grid, curve.fitted, curve.low, curve.high, colour)
        line.set_label("Fit" if profile.by is None else literal(curve.level))
        lines.append(line)
    mean = drawn.axhline(profile.mean, label="Mean", **ink())
    is_adjusted = bool(profile.held or profile.averaged)
    if profile.by is None:
        legend(
            drawn,
            [points, *lines, mean],
            ["Adjusted data" if is_adjusted else "Data", "Fit", "Mean"],
        )
    else:
        labels = _level_labels([curve.level for curve in profile.curves])
        legend(drawn, [*lines, mean], [*labels, "Mean"], literal(profile.by, 30))
    mark(drawn, axis)
    drawn.set_ylabel(literal(response))
    caption(drawn, _how_to_read(profile))
    return drawn


def _level_labels(levels: list[Any]) -> list[str]:
    if all(isinstance(level, float | np.floating) for level in levels):
        labels = list(map(rounded, levels))
        if len(set(labels)) == len(labels):
            return labels
    return literals(levels, 30)


def _with_interval(
    ax: Axes, axis: Axis, grid: Floats, values: Floats, low: Floats, high: Floats, colour: str
) -> Any:
    """A line in a band; or, along levels, points on bars."""
    x = coordinates(axis, grid)
    if axis.levels is None and np.ptp(grid):
        ax.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
        return ax.plot(x, values, color=colour, linewidth=2, path_effects=_halo(ax))[0]
    ax.vlines(x, low, high, color=colour, linewidth=2.5, zorder=2, path_effects=_halo(ax, 4.5))
    return ax.plot(x, values, "o", color=colour, markeredgecolor=ink()["color"], zorder=3)[0]


def _halo(ax: Axes, width: float = 3.5) -> list[Any]:
    """An edge that sets a line off from points of its own colour."""
    return [withStroke(linewidth=width, foreground=ax.get_facecolor(), alpha=0.7)]


def _settings(held: Mapping[str, object]) -> str:
    each = [f"{shortened(name, 30)} = {rounded(value)}" for name, value in held.items()]
    return listing(each, 4, str)


def _how_to_read(profile: Profile) -> list[str]:
    settings = [_settings(profile.held)] if profile.held else []
    if profile.averaged:
        settings.append(f"the mean effect of {listing(profile.averaged, 3, shortened)}")
    has_band = any(np.isfinite(curve.low).any() for curve in profile.curves)
    first = "Fit with 95% confidence" if has_band else "Fit"
    if has_band and profile.is_band_of_slopes:
        first += " in its slopes"
    sentences = [f"{first}, at {' and '.join(settings)}." if settings else f"{first}."]
    if settings or profile.is_sliced:
        sentences.append("Points are adjusted: the fit plus each residual.")
    if profile.n_levels > len(profile.curves):
        others = counted(profile.n_levels - len(profile.curves), "level")
        sentences.append(
            f"Left out: the {others} of {shortened(profile.by, 30)} with the fewest rows."
        )
    if not profile.is_estimable:
        sentences.append("This rests on leaving out the aliased columns.")
    return sentences


def added(
    points: AddedVariable,
    slope: FloatSeries,
    response: str,
    names: Index,
    weights: Array | None,
    ax: Any,
) -> Axes:
    """`slope` is the coefficient's row of `tidy()`."""
    drawn, (x, y) = axes(ax), points
    estimate, low, high = (float(slope[name]) for name in ("estimate", "conf_low", "conf_high"))
    scatter(drawn, x, y, relative(weights))
    ends = np.array([min(x.min(), 0), 0, max(x.max(), 0)])
    drawn.fill_between(ends, low * ends, high * ends, color="C1", alpha=0.25, linewidth=0)
    drawn.plot(ends, estimate * ends, color="C1", linewidth=2, label="Fit")
    drawn.axhline(0, **ink())
    pull = np.abs(x * (y - estimate * x))  # each row's term in the slope's normal equation
    name_extremes(drawn, x, y, pull if weights is None else pull * weights, names)
    drawn.set(
        xlabel=f"{literal(slope.name, 40)}, given the others",
        ylabel=f"{literal(response, 30)}, given the others",
    )
    interval = "" if np.isnan(low) else f", with 95% interval {number(low)} to {number(high)}"
    caption(drawn, [f"The slope is the coefficient: {number(estimate)}{interval}."])
    return drawn


def means(
    table: pd.DataFrame, is_factor: bool, held: Mapping[str, object], response: str, ax: Any
) -> Axes:
    """`table` has the axis as the first level of its index, and perhaps a line for a second."""
    index = table.index
    along = index.get_level_values(0)
    levels = along.unique()
    if is_factor:  # in the table's order
        axis = Axis(str(along.name), pd.factorize(along)[0].astype(float), levels.tolist())
    else:
        axis = axis_of(pd.Series(along), str(along.name))
    codes, groups = np.zeros(len(table), np.intp), pd.Index([None])
    if index.nlevels > 1:
        codes, groups = pd.factorize(index.get_level_values(1))
    if len(groups) > MOST_CURVES:
        raise PdregError(
            f"by= has {len(groups):,} levels, and over {MOST_CURVES} lines cannot be told apart. "
            "Make it x=, or choose some levels with at=."
        )
    drawn, lines = axes(ax), []
    spacing = np.diff(np.unique(axis.places)).min() if len(levels) > 1 else 1.0
    for at in range(len(groups)):
        own = np.flatnonzero(codes == at)
        own = own[np.argsort(axis.places[own])]
        x = coordinates(axis, axis.places[own] + 0.3 * spacing * side_by_side(at, len(groups)))
        estimate, low, high = table[["estimate", "conf_low", "conf_high"]].to_numpy()[own].T
        drawn.vlines(x, low, high, color=f"C{at}", linewidth=2)
        is_joined = len(groups) > 1 or axis.levels is None
        lines += drawn.plot(x, estimate, "o-" if is_joined else "o", color=f"C{at}", linewidth=1)
    if index.nlevels > 1:
        legend(drawn, lines, _level_labels(groups.tolist()), literal(index.names[1], 30))
    mark(drawn, axis)
    drawn.set_ylabel(f"Mean {literal(response, 40)}")
    first = "Adjusted means" + (" with 95% intervals" if table["conf_low"].notna().any() else "")
    sentences = [f"{first}, at {_settings(held)}." if held else f"{first}."]
    if missing := int(table["estimate"].isna().sum()):
        sentences.append(f"Left out: {counted(missing, 'mean')} that cannot be estimated.")
    caption(drawn, sentences)
    return drawn
