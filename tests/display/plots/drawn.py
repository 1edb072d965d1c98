"""What is on an Axes, as arrays and text; and a panel to draw."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PathCollection, PolyCollection


def clouds(ax):
    """Each scatter's points: shape (points, 2)."""
    return [np.asarray(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def bars(ax):
    """Each set of intervals: shape (intervals, 2 ends, x and y). Those with a NaN are absent."""
    sets = [c.get_segments() for c in ax.collections if isinstance(c, LineCollection)]
    return [np.array([ends for ends in own if len(ends) == 2]) for own in sets]


def bands(ax):
    """Each band's lowest and highest value at each x."""
    shapes = [c.get_paths()[0] for c in ax.collections if isinstance(c, PolyCollection)]
    return [pd.DataFrame(s.vertices).groupby(0)[1].agg(["min", "max"]) for s in shapes]


def line(ax, label):
    return next(one for one in ax.lines if one.get_label() == label).get_data()


def ticks(axis):
    axis.figure.canvas.draw()
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    return [label.get_text() for at, label in pairs if low <= at <= high]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def title(ax):
    return ax.get_title().replace("\n", " ")


def panel(units=24, periods=6):
    """Half the units are treated from period 0. The rows are shuffled."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(np.ndindex(units, periods), columns=["unit", "period"])
    size = len(frame)
    frame = frame.assign(
        period=frame.period - 3,
        treated=frame.unit % 2,
        x=rng.normal(frame.unit / units),
        z=rng.normal(size=size),
        w=rng.uniform(0.5, 3, size),
        g=rng.choice(list("abc"), size),
    )
    effect = frame.treated * np.clip(frame.period + 1, 0, None)
    y = frame.x * (1 + (frame.g == "b")) + frame.z + effect + rng.normal(frame.unit % 5)
    return frame.assign(y=y).sample(frac=1, random_state=0)
