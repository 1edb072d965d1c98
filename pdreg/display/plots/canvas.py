"""What all the plots share: axes, text that stays text, and scatters of any size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pdreg.arrays import Array
from pdreg.display.formats import printable
from pdreg.errors import PdregError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 5_000
_CELLS = 160


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise ImportError(
            "Plots need matplotlib. Install it with 'pip install matplotlib', "
            "or install pdreg with its extra, pdreg[plot]."
        ) from None
    return plt


def axes(ax: Any, height: float | None = None) -> "Axes":
    """The user's axes, or those of a new figure, as tall in inches as asked if that is more."""
    plt = pyplot()
    if ax is None:
        width, usual = plt.rcParams["figure.figsize"]
        ax = plt.subplots(figsize=(width, height or usual), layout="constrained")[1]
    if not isinstance(ax, plt.Axes):
        raise PdregError(f"ax= must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax  # type: ignore[no-any-return]


def literal(value: Any, most: int = 60) -> str:
    """A name as a label: matplotlib would read what is between two $ as mathematics."""
    text = printable(value)
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def ink() -> dict[str, Any]:
    """The style of a reference line, in the theme's own text colour."""
    return {
        "color": pyplot().rcParams["text.color"],
        "linewidth": 1,
        "linestyle": "--",
        "alpha": 0.6,
    }


def scatter(ax: "Axes", x: Array, y: Array, label: str | None = None) -> None:
    """Every point; or, of very many, one for each small cell that has any, darker for more."""
    if len(x) <= MOST_POINTS:
        ax.scatter(
            x, y, s=18 if len(x) < 500 else 8, color="C0", alpha=0.6, linewidths=0, label=label
        )
        return
    cells = _cell(x.astype(float)) * (_CELLS + 1) + _cell(y)
    counts, examples = np.bincount(cells), np.zeros((_CELLS + 1) ** 2, np.intp)
    examples[cells] = np.arange(len(x))
    filled = np.flatnonzero(counts)
    shade: Any = 0.4 + 0.6 * np.log(counts[filled]) / np.log(counts.max() + 1)
    shown = examples[filled]
    ax.scatter(
        x[shown], y[shown], s=8, color="C0", alpha=shade, linewidths=0, label=label, rasterized=True
    )


def _cell(values: Array) -> Array:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1.0) * _CELLS).astype(np.intp)


def smooth(ax: "Axes", x: Array, y: Array) -> None:
    """A local linear fit with tricube weights over the nearest two thirds of the rows."""
    if len(x) < 5 or not np.ptp(x):
        return
    weights = np.ones(len(x))
    if len(x) > 1_000:  # the means of narrow bins stand in for their rows
        bins = np.searchsorted(np.quantile(x[:: len(x) // 20_000 + 1], np.linspace(0, 1, 400)), x)
        weights = np.bincount(bins).astype(float)
        x, y = (np.bincount(bins, values)[weights > 0] / weights[weights > 0] for values in (x, y))
        weights = weights[weights > 0]
    grid = np.unique(np.quantile(x, np.linspace(0, 1, 80), method="nearest"))
    gaps = (x - grid[:, None]) / np.ptp(x)
    reach = np.quantile(np.abs(gaps), 2 / 3, axis=1, keepdims=True) * 1.0001 + 1e-12
    kernel = np.clip(1 - np.abs(gaps / reach) ** 3, 0, None) ** 3 * weights
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = (kernel * gaps).sum(axis=1)
    offsets = gaps - centre[:, None]
    slope = (kernel * offsets) @ y / ((kernel * offsets**2).sum(axis=1) + 1e-12)
    ax.plot(grid, kernel @ y - slope * centre, color="C1")


def name_rows(ax: "Axes", names: Sequence[Any]) -> None:
    """Label a vertical axis with a row for each name, the first at the top."""
    step = len(names) // 60 + 1
    ax.set_yticks(range(0, len(names), step), [literal(name, 40) for name in names[::step]])
    ax.set_ylim(len(names) - 0.5, -0.5)


def height_for(rows: int) -> float:
    return 1.6 + 0.24 * min(max(rows, 4), 60)
