"""Plots of coefficients with their intervals: by term, along time, and by group."""

from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Floats
from pdreg.display.formats import number
from pdreg.display.plots.along import coordinates, mark
from pdreg.display.plots.canvas import (
    MOST_ROWS,
    Axes,
    axes,
    axes_for_rows,
    caption,
    ink,
    letter_width,
    literal,
    name_rows,
    room_for_rows,
    rounded,
    row_font,
    shortened,
)
from pdreg.display.plots.slopes import Periods, Slopes
from pdreg.errors import counted, listing
from pdreg.inference.column_axis import Axis, axis_of

_ENDS = ["estimate", "conf_low", "conf_high"]
_LEGIBLE = 0.1  # of the longest term's reach from 0, the least that another needs
_FAR_PERIOD = 10  # times the usual spacing: a code such as -1000 for "never", and no distance


def coefficients(slopes: Slopes, ax: Any, draws: pd.DataFrame | None = None) -> Axes:
    """A row for each slope, under a histogram of its bootstrap draws if there are any."""
    names, values = slopes.tidy.index.tolist(), slopes.tidy[_ENDS].to_numpy()
    reach = np.nan_to_num(np.abs(values)).max(axis=1)
    samples = []
    if draws is not None:
        samples = [
            _bulk(draws[name].to_numpy(), *row[1:]) for name, row in zip(names, values, strict=True)
        ]
        reach = np.maximum(reach, [np.abs(sample).max(initial=0) for sample in samples])
    own_scales = _own_scales(slopes, reach)
    scales = np.ones(len(names)) if own_scales is None else own_scales
    drawn = axes_for_rows(ax, names, 0.0 if own_scales is None else 2.2)
    _intervals(drawn, values / scales[:, None])
    taken = name_rows(drawn, names)
    what = "Coefficient" if draws is None else "Coefficient over bootstrap draws"
    drawn.set(xlabel=f"{what}, with 95% interval", ylabel="Term")
    notes = slopes.notes
    if own_scales is not None:
        taken += _write_out(drawn, values)
        drawn.set_xticks([0], ["0"])
        notes = ["Units differ, so each term has its own scale.", *notes]
    if draws is not None:
        for row, sample in enumerate(samples):
            _histogram(drawn, row, sample / scales[row])
        drawn.set_ylim(max(len(names), 1) - 0.6, -0.8)
        drawn.use_sticky_edges = False
    caption(drawn, notes, taken)
    return drawn


def _own_scales(slopes: Slopes, reach: Floats) -> Floats | None:
    """Each term's reach from 0, if one axis would shrink a term in other units to a dot."""
    of_term = pd.Series(reach).groupby(slopes.terms).transform("max").to_numpy()
    if len(set(slopes.units)) < 2 or not (of_term < _LEGIBLE * of_term.max()).any():
        return None
    return np.where(of_term > 0, of_term, 1.0)


def _intervals(ax: Axes, values: Floats) -> None:
    (estimate, low, high), rows = values.T, np.arange(len(values))
    size = float(np.clip(0.7 * row_font(ax, len(rows)), 2, 6))
    ax.hlines(rows, low, high, color="C0", linewidth=size / 4)
    ax.plot(estimate, rows, "o", color="C0", markersize=size)
    ax.axvline(0, **ink())
    ax.locator_params("x", nbins=5)


def _write_out(ax: Axes, values: Floats) -> float:
    """The numbers beside their rows. Returns about how many points they take."""
    texts = [
        number(estimate) + ("" if np.isnan(low) else f" ({number(low)} to {number(high)})")
        for estimate, low, high in values
    ]
    for row, text in enumerate(texts):
        ax.annotate(
            text,
            (1, row),
            xycoords=("axes fraction", "data"),
            xytext=(5, 0),
            textcoords="offset points",
            va="center",
            fontsize=0.85 * row_font(ax, len(texts)),
        )
    return max(map(len, texts)) * letter_width()


def _bulk(draws: Floats, low: float, high: float) -> Floats:
    """Without any wild draw, over an interval's width outside it, that would set the scale."""
    width = high - low or np.inf
    return draws[(draws >= low - width) & (draws <= high + width)]


def _histogram(ax: Axes, row: int, values: Floats) -> None:
    if len(values) > 1 and np.ptp(values) > 1e-12 * np.abs(values).max():
        counts, edges = np.histogram(values, 30)
        heights = row - 0.6 * counts / counts.max()
        ax.stairs(heights, edges, baseline=row, fill=True, color="C0", alpha=0.35)


def event_study(chosen: Periods, response: str, ax: Any, intervals: str = "intervals") -> Axes:
    """The effects in some of the periods, along time."""
    study, periods, notes = chosen
    drawn, levels = axes(ax), study.effects.index[periods].tolist()
    axis = _time_axis(study.time, levels)
    order = np.argsort(axis.places)
    x = coordinates(axis, axis.places[order])
    estimate, low, high = study.effects[_ENDS].to_numpy()[periods][order].T
    drawn.vlines(x, low, high, color="C0", linewidth=1.5)
    drawn.plot(x, estimate, "o-", color="C0", linewidth=0.8, markersize=6 if len(x) < 40 else 3)
    drawn.axhline(0, **ink())
    first = f"{shortened(study.term)}, with 95% {intervals}."
    sentences = [first, "Every period has an estimate, so none is a reference."]
    is_reference = periods[order] == study.reference
    if study.reference is not None:
        hollow = drawn.get_facecolor()
        drawn.plot(
            x[is_reference], [0.0], "o", color="C0", markerfacecolor=hollow, label="Reference"
        )
        level = rounded(study.effects.index[study.reference])
        sentences[1] = f"The reference, {shortened(study.time, 30)} = {level}, is 0."
    for is_marked, what in (
        (np.isnan(estimate), "Cannot be estimated"),
        (np.isnan(low) & ~np.isnan(estimate) & ~is_reference, "No interval"),
    ):
        if is_marked.any():
            sentences.append(
                f"{what}: {listing([levels[at] for at in order[is_marked]], 4, rounded)}."
            )
    mark(drawn, axis)
    drawn.set_ylabel(f"Effect on {literal(response, 40)}")
    caption(drawn, [*sentences, *notes])
    return drawn


def _time_axis(name: str, levels: list[Any]) -> Axis:
    """Numbers and dates are at their distances. Other levels are evenly spaced, in their order."""
    if not any(isinstance(level, str | pd.Period | pd.Interval) for level in levels):
        axis = axis_of(pd.Series(levels), name)
        gaps = np.diff(np.sort(axis.places))
        if not len(gaps) or gaps.max() <= _FAR_PERIOD * np.quantile(gaps, 0.5, method="lower"):
            return axis
        return Axis(name, axis.places.argsort().argsort().astype(float), sorted(levels))
    return Axis(name, np.arange(len(levels), dtype=float), levels)


def by_group(
    tidy: pd.DataFrame, name: str, keys: str, is_ordered: bool, n_failed: int, ax: Any
) -> Axes:
    """One coefficient in each group: in the keys' order if they have one, else by size."""
    shown = tidy.dropna(subset="estimate")
    if not is_ordered:
        shown = shown.sort_values("estimate", ascending=False)
    names = shown.index.tolist()
    drawn = axes_for_rows(ax, names[:MOST_ROWS])
    _intervals(drawn, shown[_ENDS].to_numpy())
    step = max(len(names) - 1, 0) // min(MOST_ROWS, room_for_rows(drawn)) + 1
    notes = (
        [f"{counted(len(names), 'group')}, of which one in {step} is named."] if step > 1 else []
    )
    if missing := len(tidy) - len(shown) + n_failed:
        notes.append(f"Left out: {counted(missing, 'group')} with no estimate.")
    caption(drawn, notes, name_rows(drawn, names, step))
    drawn.set(
        xlabel=f"{literal(f'Coefficient of {name}')}, with 95% interval", ylabel=literal(keys)
    )
    return drawn
