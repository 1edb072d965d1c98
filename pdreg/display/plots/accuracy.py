"""Plots of R²: on held-out rows, among models, and by term."""

from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.display.formats import fraction
from pdreg.display.plots.canvas import (
    MOST_ROWS,
    Axes,
    axes,
    axes_for_rows,
    caption,
    ink,
    literal,
    name_rows,
    room_for_rows,
    scatter,
)
from pdreg.errors import counted
from pdreg.sources.columns import FloatSeries

_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 14,
    "fillstyle": "none",
    "linestyle": "",
    "color": "C3",
}


def held_out(predicted: Array, errors: Array, response: str, r2: float, ax: Any) -> Axes:
    drawn, known = axes(ax), ~np.isnan(predicted)
    scatter(drawn, predicted[known], (predicted + errors)[known])
    middle = float(np.median(predicted[known])) if known.any() else 0.0
    drawn.axline((middle, middle), slope=1, label="Perfect prediction", **ink())
    name = literal(response)
    drawn.set(
        xlabel=f"Held-out prediction of {name}",
        ylabel=f"Actual {name}",
        title=f"Cross-validated R² {fraction(r2)}",
    )
    drawn.legend(fontsize="small", loc="upper left")
    return drawn


def comparison(table: pd.DataFrame, ax: Any) -> Axes:
    """Short labels run along the bottom; formulas need a row each."""
    names = [str(label).partition("~")[2].strip() or label for label in table.index]
    labels, places = [literal(name, 40) for name in names], np.arange(len(table))
    across = sum(map(len, labels)) <= 60
    drawn = axes(ax) if across else axes_for_rows(ax, names)
    scores, lowest = (
        table["cv_r2"].to_numpy(),
        _floor(table["cv_r2"].to_numpy(), table["r2"].to_numpy()),
    )

    def draw(at: Any, values: Any, **style: Any) -> None:
        if across:
            drawn.plot(at, values, **style)
        else:
            style["linestyle"] = ""
            drawn.plot(values, at, **style)

    draw(places, table["r2"].to_numpy(), marker="o", color="C0", label="In the sample")
    draw(places, scores, marker="s", color="C1", label="Cross-validated")
    if not np.isnan(scores).all():
        draw([np.nanargmax(scores)], [np.nanmax(scores)], label="Best on held-out rows", **_RING)
    if across:
        drawn.set_xticks(places, labels)
        drawn.set(xlabel="Model", ylabel="R²")
    else:
        name_rows(drawn, names)
        drawn.set(xlabel="R²", ylabel="Model")
    if lowest is not None:
        (drawn.set_ylim if across else drawn.set_xlim)(lowest, table["r2"].max() + 0.05)
        off = places[scores < lowest]
        draw(
            off,
            [lowest + 0.02] * len(off),
            marker="v" if across else "<",
            linestyle="",
            color="C1",
            label="Off the scale",
        )
    drawn.legend(fontsize="small")
    return drawn


def _floor(held: Array, own: Array) -> float | None:
    """Where to cut an R² axis, if a wild model would flatten the others."""
    cut = min(np.nanmax(held, initial=-np.inf), np.nanmin(own, initial=0.0)) - 0.5
    return float(cut) if np.isfinite(cut) and (held < cut).any() else None


def selection_path(scores: FloatSeries, chosen: int, name: str, ax: Any) -> Axes:
    drawn = axes(ax)
    drawn.plot(
        scores.index.to_numpy(),
        scores.to_numpy(),
        marker="o",
        color="C0",
        label="Best found of each size",
    )
    drawn.plot([chosen], [scores.loc[chosen]], label="Chosen", **_RING)
    drawn.locator_params("x", integer=True)
    drawn.set(xlabel="Model size (degrees of freedom)", ylabel=name)
    drawn.legend(fontsize="small")
    return drawn


def learning(table: pd.DataFrame, ax: Any) -> Axes:
    drawn, sizes = axes(ax), table.index.to_numpy()
    for column, label, colour in (
        ("train_r2", "On the training rows", "C0"),
        ("test_r2", "On the other rows", "C1"),
    ):
        mean, spread = table[column].to_numpy(), table[f"{column}_std"].to_numpy()
        drawn.plot(sizes, mean, marker="o", color=colour, label=label)
        high = np.minimum(mean + spread, 1.0)  # which no R² exceeds
        drawn.fill_between(sizes, mean - spread, high, color=colour, alpha=0.2, linewidth=0)
    lowest = _floor(
        (table["test_r2"] - table["test_r2_std"].fillna(0)).to_numpy(), table["train_r2"].to_numpy()
    )
    if lowest is not None:
        drawn.set_ylim(lowest, 1.0 + 0.02 * (1.0 - lowest))
    if sizes[-1] >= 100 * sizes[0]:
        drawn.set_xscale("log")
    drawn.set(xlabel="Training rows", ylabel="R² (mean ± standard deviation)")
    drawn.legend(fontsize="small", loc="lower right")
    return drawn


def importance(table: pd.DataFrame, ax: Any) -> Axes:
    """Each term's share of R², the largest first, beside what is lost without it."""
    ranked = table.sort_values("shapley_r2", ascending=False, kind="stable")
    shown = ranked.iloc[: MOST_ROWS if ax is None else room_for_rows(ax)]
    drawn, rows = axes_for_rows(ax, shown.index.tolist()), np.arange(len(shown))
    drawn.use_sticky_edges = False
    shares, errors = shown["shapley_r2"].to_numpy(), shown["shapley_se"].to_numpy()
    drawn.barh(rows, shares, 0.7, color="C0", alpha=0.45, label="Share of R² (Shapley)")
    notes = []
    if (errors > 0).any():
        drawn.hlines(rows, shares - 2 * errors, shares + 2 * errors, color="C0")
        notes.append("The shares are from a sample of orders; lines reach two standard errors.")
    for column, label, marker, colour in (
        ("unique_r2", "R² lost without it", "o", "C1"),
        ("cv_r2_drop", "Held-out R² lost without it", "x", "C3"),
    ):
        if shown[column].notna().any():
            drawn.plot(shown[column].to_numpy(), rows, marker, color=colour, label=label)
    drawn.axvline(0, **ink())
    if len(shown) < len(ranked):
        notes.append(f"Left out: the {counted(len(ranked) - len(shown), 'term')} of least share.")
    caption(drawn, notes, name_rows(drawn, shown.index.tolist()))
    drawn.set(xlabel="R²", ylabel="Term")
    drawn.legend(fontsize="small")
    return drawn
