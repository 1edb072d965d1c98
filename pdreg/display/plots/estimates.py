"""Plots of what was estimated: the fitted curve, and coefficients with their uncertainty."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdreg.display.formats import number, printable
from pdreg.display.plots.canvas import axes, height_for, ink, literal, name_rows, pyplot, scatter
from pdreg.errors import listing
from pdreg.inference.profile import Profile

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fitted_curve(profile: Profile, response: str, ax: Any) -> "Axes":
    drawn = axes(ax)
    fitted, low, high = (profile.curve[name].to_numpy() for name in ("fitted", "low", "high"))
    known = ~pd.isna(profile.x.data)
    x, y = profile.x.data[known], profile.y[known]
    if profile.x.levels is None:
        scatter(drawn, x, y, "Data")
        drawn.plot(profile.x.grid, fitted, color="C1", linewidth=2, label="Fit")
        drawn.fill_between(
            profile.x.grid,
            low,
            high,
            color="C1",
            alpha=0.25,
            linewidth=0,
            label=None if np.isnan(low).all() else "95% confidence",
        )
    else:
        scatter(drawn, x + np.random.default_rng(0).uniform(-0.15, 0.15, len(x)), y, "Data")
        bars = (fitted - low, high - fitted)
        drawn.errorbar(
            profile.x.grid,
            fitted,
            bars,
            fmt="o",
            color="C1",
            capsize=6,
            linewidth=2,
            label="Fit, 95% confidence",
        )
        step = len(profile.x.levels) // 40 + 1
        labels = [literal(level, 20) for level in profile.x.levels[::step]]
        drawn.set_xticks(profile.x.grid[::step], labels, rotation=90 * (sum(map(len, labels)) > 60))
    drawn.axhline(profile.mean, label="Mean", **ink())
    drawn.set(xlabel=literal(profile.name), ylabel=literal(response))
    if profile.x.data.dtype.kind == "M":
        concise = pyplot().matplotlib.dates.ConciseDateFormatter
        drawn.xaxis.set_major_formatter(concise(drawn.xaxis.get_major_locator()))
    if profile.held:
        held = [
            f"{name} = {number(v) if isinstance(v, float) else printable(v)}"
            for name, v in profile.held.items()
        ]
        drawn.set_title(
            textwrap.fill(literal(f"Fit at {listing(held, 4, str)}", 200), 70), fontsize="medium"
        )
    drawn.legend(fontsize="small")
    return drawn


def slopes_of(table: Any) -> Any:
    """Without the intercept, whose size would hide the rest, unless it is all there is."""
    return table.drop(index="Intercept", errors="ignore") if len(table) > 1 else table


def intervals(tidy: pd.DataFrame, xlabel: str, ylabel: str, ax: Any) -> "Axes":
    drawn, rows = axes(ax, height_for(len(tidy))), np.arange(len(tidy))
    size = 6 if len(tidy) <= 60 else 2
    drawn.hlines(
        rows,
        tidy["conf_low"].to_numpy(),
        tidy["conf_high"].to_numpy(),
        color="C0",
        linewidth=size / 4,
    )
    drawn.plot(tidy["estimate"].to_numpy(), rows, "o", color="C0", markersize=size)
    drawn.axvline(0, **ink())
    name_rows(drawn, tidy.index.tolist())
    drawn.locator_params("x", nbins=5)
    drawn.set(xlabel=f"{literal(xlabel)}, with 95% interval", ylabel=literal(ylabel))
    return drawn


def draws(coef: pd.DataFrame, tidy: pd.DataFrame, ax: Any) -> "Axes":
    tidy = slopes_of(tidy)
    drawn = intervals(tidy, "Coefficient over bootstrap draws", "Term", ax)
    for row, name in enumerate(tidy.index if len(tidy) <= 60 else ()):
        values = coef[name].dropna().to_numpy()
        if len(values) > 1 and np.ptp(values) > 1e-12 * np.abs(values).max():
            counts, edges = np.histogram(values, 30)
            heights = row - 0.6 * counts / counts.max()
            drawn.stairs(heights, edges, baseline=row, fill=True, color="C0", alpha=0.35)
    drawn.set_ylim(len(tidy) - 0.6, -0.8)
    drawn.use_sticky_edges = False
    return drawn
