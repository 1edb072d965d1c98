"""What all the plots share: axes, text that stays text, and scatters of any size."""

import datetime
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
lazy import matplotlib.axes

from pdreg.arrays import Array
from pdreg.display.formats import number, printable
from pdreg.errors import PdregError
from pdreg.sources.columns import Index

# It is evaluated only on demand, so that signatures can be read without matplotlib.
type Axes = matplotlib.axes.Axes

MOST_POINTS = 5_000
MOST_ROWS = 60  # of named rows, unless the user has chosen them
_CELLS = 160
_LABELLED = 3
_LEAD_IN = 4  # letters that two long names share, shown ahead of where they differ
_SMALLEST_ROW = 6.5  # points, in which a name can still be read


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise ImportError(
            "Plots need matplotlib. Install it with 'pip install matplotlib', "
            "or install pdreg with its extra, pdreg[plot]."
        ) from None
    return plt


def axes(ax: Any, height: float | None = None, width: float = 0.0) -> Axes:
    """The user's axes, or those of a new figure: as tall in inches as asked, and as wide."""
    plt = pyplot()
    if ax is None:
        usual_width, usual_height = plt.rcParams["figure.figsize"]
        size = max(width, usual_width), height or usual_height
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, plt.Axes):
        raise PdregError(f"ax= must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax  # type: ignore[no-any-return]


def shortened(value: Any, most: int = 60) -> str:
    """A name or a level in one line. A time is on its own clock, and to the digits that it has."""
    if isinstance(value, tuple):
        value = tuple(shortened(part, most) for part in value)
    elif isinstance(value, datetime.datetime) and value is not pd.NaT:
        value = str(value.replace(tzinfo=None)).removesuffix(":00").removesuffix(" 00:00")
    text = printable(value)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def escaped(text: str) -> str:
    """matplotlib would read what is between two $ as mathematics."""
    return text.replace("$", r"\$")


def literal(value: Any, most: int = 60) -> str:
    """A name as a label."""
    return escaped(shortened(value, most))


def literals(values: Sequence[Any], most: int) -> list[str]:
    """Names as labels. Any that would be cut to the same text show where they differ."""
    return list(map(escaped, _told_apart(values, most)))


def _told_apart(values: Sequence[Any], most: int) -> list[str]:
    labels = [shortened(value, most) for value in values]
    alike = defaultdict(list)
    for at, label in enumerate(labels):
        alike[label].append(at)
    for places in alike.values():
        texts = [printable(values[at]) for at in places]
        if len(set(texts)) == 1:
            continue
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
        start, kept = len(list(shared)) - _LEAD_IN, most // 3
        if start > kept and max(map(len, texts)) > most:
            ends = _told_apart([text[start:] for text in texts], max(most - kept, 4 * _LEAD_IN))
            texts = [f"{texts[0][:kept]}…{end}" for end in ends]
        for at, text in zip(places, texts, strict=True):
            labels[at] = text
    return labels


def rounded(value: object) -> str:
    """A value in a sentence."""
    if isinstance(value, float | np.floating):
        real = float(value)
        return f"{real:.0f}" if real.is_integer() and abs(real) < 1e12 else number(real)
    return shortened(value, 30)


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def caption(ax: Axes, sentences: Sequence[str], labels_width: float = 0.0) -> None:
    """A title that says how to read the plot, in lines that fit beside labels of so many points."""
    room = max(size_in_points(ax)[0] - 0.7 * labels_width, min(size_in_points(ax)[0], 240))
    lines = [line for one in sentences for line in textwrap.wrap(one, int(room / letter_width()))]
    if lines:
        ax.set_title(escaped("\n".join(lines)), fontsize="small")


def letter_width() -> float:
    """In points, of small text; and a little under that of a tick's label."""
    return 0.47 * float(pyplot().rcParams["font.size"])


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "") -> None:
    """The labels are given outright, since matplotlib would skip one that starts with _."""
    box = ax.legend(handles, ["" for _ in labels], fontsize="small", title_fontsize="small")
    box.set_title(title)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def ink() -> dict[str, Any]:
    """The style of a reference line, in the theme's own text colour."""
    return {
        "color": pyplot().rcParams["text.color"],
        "linewidth": 1,
        "linestyle": "--",
        "alpha": 0.6,
    }


def scatter(
    ax: Axes,
    x: Array,
    y: Array,
    weights: Array | None = None,
    colour: str = "C0",
    among: int = 0,
) -> Any:
    """Every point, with an area that follows its weight.

    Of very many, alone or `among` others, one for each small cell that has any, darker for more.
    """
    count = max(len(x), among)
    style: dict[str, Any] = {"color": colour, "linewidths": 0}
    if count <= MOST_POINTS or not len(x):
        area: Any = 18 if count < 500 else 8
        if weights is not None:
            area = area * np.clip(weights, 0.15, 12)
        return ax.scatter(x, y, s=area, alpha=0.6, **style)
    cells = _cell(x.astype(float)) * (_CELLS + 1) + _cell(y)
    counts, examples = np.bincount(cells), np.zeros((_CELLS + 1) ** 2, np.intp)
    examples[cells] = np.arange(len(x))
    filled = np.flatnonzero(counts)
    shade: Any = 0.4 + 0.6 * np.log(counts[filled]) / np.log(counts.max() + 1)
    shown = examples[filled]
    if among > len(x):  # so that one group does not hide another
        shade = 0.3
    return ax.scatter(x[shown], y[shown], s=8, alpha=shade, rasterized=True, **style)


def relative(weights: Array | None) -> Array | None:
    """Weights as `scatter` takes them."""
    return None if weights is None else weights / weights.mean()


def _cell(values: Array) -> Array:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1.0) * _CELLS).astype(np.intp)


def smooth(x: Array, y: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """A local linear fit with tricube weights over the nearest two thirds of the rows."""
    if len(x) < 5 or not np.ptp(x):
        return x[:0], y[:0]
    weights = np.ones(len(x)) if weights is None else weights
    if len(x) > 1_000:  # the means of narrow bins stand in for their rows
        bins = np.searchsorted(np.quantile(x[:: len(x) // 20_000 + 1], np.linspace(0, 1, 400)), x)
        totals = np.bincount(bins, weights)
        filled = totals > 0
        x, y = (np.bincount(bins, weights * values)[filled] / totals[filled] for values in (x, y))
        weights = totals[filled]
    grid = np.unique(np.quantile(x, np.linspace(0, 1, 80), method="nearest"))
    gaps = (x - grid[:, None]) / np.ptp(x)
    reach = np.quantile(np.abs(gaps), 2 / 3, axis=1, keepdims=True) * 1.0001 + 1e-12
    kernel = np.clip(1 - np.abs(gaps / reach) ** 3, 0, None) ** 3 * weights
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = (kernel * gaps).sum(axis=1)
    offsets = gaps - centre[:, None]
    slope = (kernel * offsets) @ y / ((kernel * offsets**2).sum(axis=1) + 1e-12)
    return grid, kernel @ y - slope * centre


def name_extremes(ax: Axes, x: Array, y: Array, extremity: Array, names: Index) -> None:
    """Label the few points that are the most extreme."""
    extreme = np.arange(len(x))
    if len(x) > _LABELLED:
        extreme = np.argpartition(-extremity, _LABELLED)[:_LABELLED]
    if not len(x):
        return
    width, height = size_in_points(ax)
    across, up = _cell(x.astype(float)) * width / _CELLS, _cell(y) * height / _CELLS
    placed: list[tuple[float, float]] = []
    for at in sorted(extreme.tolist(), key=lambda at: -y[at]):
        side = -1 if across[at] > width / 2 else 1
        # A label moves down, clear of any near one that is above it.
        near = [
            top - 2.2 * letter_width() for left, top in placed if abs(left - across[at]) < width / 4
        ]
        top = min([up[at], *near])
        placed.append((across[at], top))
        ax.annotate(
            literal(names[at], 20),
            (x[at], y[at]),
            xytext=(4 * side, top - up[at]),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize="small",
        )


def axes_for_rows(ax: Any, names: Sequence[Any], beside: float = 0.0) -> Axes:
    """`axes`, with room for a named row each, and for text of so many inches `beside` them."""
    longest = max(map(len, literals(names, 60)), default=0)
    height = 1.8 + 0.24 * min(max(len(names), 3), MOST_ROWS) + 0.16 * max(len(names) - MOST_ROWS, 0)
    return axes(ax, height, 4.0 + beside + 1.2 * longest * letter_width() / 72)


def room_for_rows(ax: Any) -> int:
    """How many rows can be named on these axes."""
    return max(int(size_in_points(axes(ax))[1] / _SMALLEST_ROW), 1)


def row_font(ax: Axes, rows: int) -> float:
    fitting = 0.9 * size_in_points(ax)[1] / max(rows, 1)
    return min(float(pyplot().rcParams["font.size"]), fitting)


def name_rows(ax: Axes, names: Sequence[Any], step: int = 1) -> float:
    """Label a vertical axis with a row for each name, the first at the top.

    Returns about how many points the labels take from the plot's width.
    """
    labels = literals(names[::step], 60 if size_in_points(ax)[0] > 400 else 40)
    ax.set_yticks(range(0, len(names), step), labels, fontsize=row_font(ax, len(labels)))
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    return max(map(len, labels), default=0) * letter_width()
