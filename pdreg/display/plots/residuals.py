"""The four diagnostic panels."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pdreg.arrays import Array
from pdreg.display.formats import printable
from pdreg.display.plots.canvas import axes, ink, literal, pyplot, scatter, smooth
from pdreg.errors import PdregError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANELS = ("residuals", "qq", "scale", "leverage")
_LABELLED = 3


def all_panels(measures: pd.DataFrame, response: str, rank: int, ax: Any) -> Array:
    if ax is None:
        width, height = pyplot().rcParams["figure.figsize"]
        ax = pyplot().subplots(2, 2, figsize=(1.4 * width, 1.45 * height), layout="constrained")[1]
    grid = np.asarray(ax, dtype=object)
    if grid.size != len(PANELS):
        raise PdregError("The diagnostics need four Axes in ax=. For one panel, give its kind.")
    for kind, one in zip(PANELS, grid.flat, strict=True):
        panel(kind, measures, response, rank, one)
    return grid


def panel(kind: str, measures: pd.DataFrame, response: str, rank: int, ax: Any) -> "Axes":
    ax = axes(ax)
    known = np.flatnonzero(measures["resid" if kind == "residuals" else "std_resid"].notna())
    fitted, resid, standard, leverage, cooks = (
        measures[name].to_numpy()[known]
        for name in ("fitted", "resid", "std_resid", "leverage", "cooks_d")
    )
    along, up, extremity = f"Fitted {literal(response)}", "Standardised residual", np.abs(standard)
    if kind == "residuals":
        x, y, extremity = fitted, resid, np.abs(resid)
        ax.set(title="Residuals: is the shape right?", xlabel=along, ylabel="Residual")
    elif kind == "qq":
        x, y, edge = np.empty(len(known)), standard, 3 / 8 if len(known) <= 10 else 1 / 2
        x[y.argsort()] = special.ndtri((np.arange(len(y)) + 1 - edge) / (len(y) + 1 - 2 * edge))
        ax.set(title="Q-Q: are the errors normal?", xlabel="Normal quantile", ylabel=up)
    elif kind == "scale":
        x, y = fitted, np.sqrt(extremity)
        ax.set(title="Scale: is the spread even?", xlabel=along, ylabel="√|standardised residual|")
    else:
        x, y, extremity = leverage, standard, cooks
        ax.set(title="Leverage: does a row pull the fit?", xlabel="Leverage", ylabel=up)
    scatter(ax, x, y)
    if kind == "qq":
        ax.axline((0, 0), slope=1, **ink())
    else:
        smooth(ax, x, y)
    if kind in ("residuals", "leverage"):
        ax.axhline(0, **ink())
    if kind == "leverage" and len(known) and cooks.max() > 0.25:
        _cooks_contour(ax, rank)
    extreme = (
        np.argpartition(-extremity, _LABELLED)[:_LABELLED] if len(x) > _LABELLED else range(len(x))
    )
    for turn, at in enumerate(sorted(extreme, key=lambda at: y[at])):
        side = -1 if x[at] > (x.min() + x.max()) / 2 else 1
        ax.annotate(
            literal(printable(measures.index[known[at]]).removesuffix(" 00:00:00"), 20),
            (x[at], y[at]),
            xytext=(4 * side, 4 * turn - 4),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize="small",
        )
    return ax  # type: ignore[no-any-return]


def _cooks_contour(ax: "Axes", rank: int) -> None:
    across, up = ax.get_xlim(), ax.get_ylim()
    leverage = np.linspace(max(across[0], across[1] / 200), min(across[1], 0.999), 100)
    reach = np.sqrt(0.5 * rank * (1 - leverage) / leverage)
    ax.plot(leverage, reach, color="C3", linestyle=":", label="Cook's distance 0.5")
    ax.plot(leverage, -reach, color="C3", linestyle=":")
    ax.set(xlim=across, ylim=up)
    ax.legend(fontsize="small", loc="lower left")
