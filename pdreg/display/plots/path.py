"""A penalised fit along its path: the held-out error, and the coefficients."""

from typing import Any

import numpy as np

from pdreg.display.formats import number
from pdreg.display.plots.canvas import Axes, axes, ink, literal
from pdreg.errors import PdregError
from pdreg.penalized.model import PenalizedModel

_MOST_NAMED = 7  # coefficients that get a colour and a name: the eighth colour is grey
_MOST_DRAWN = 300


def errors(model: PenalizedModel, ax: Any) -> Axes:
    path, place = model.path, model.choice.place
    ax = _along_penalties(model, ax)
    low, high = path.cv_mse - path.cv_mse_se, path.cv_mse + path.cv_mse_se
    ax.fill_between(path.penalties, low, high, alpha=0.2, linewidth=0, label="± 1 standard error")
    ax.plot(path.penalties, path.cv_mse, color="C0", marker=".", markersize=3)
    size = f"{path.df[place]:.0f} kept" if model.choice.l1_ratio else f"df {path.df[place]:.1f}"
    label = f"chosen: {number(model.penalty)} ({size})"
    ax.plot(model.penalty, path.cv_mse[place], "o", color="C1", label=label)
    ax.set_ylabel(
        f"Held-out mean squared error of {literal(model.design.formula.response_name, 24)}"
    )
    ax.legend()
    return ax  # type: ignore[no-any-return]


def coefficients(model: PenalizedModel, ax: Any) -> Axes:
    path, names = model.path, model.design.coding.names
    ax = _along_penalties(model, ax)
    per_sd = path.coef * model.solution.column_sizes
    reach = np.abs(per_sd).max(axis=0)
    order = np.lexsort((-reach, -np.abs(per_sd[model.choice.place])))
    order = order[reach[order] > 0][:_MOST_DRAWN]
    if len(order) > _MOST_NAMED:
        ax.plot(path.penalties, per_sd[:, order[_MOST_NAMED:]], color="0.6", lw=0.6, alpha=0.6)
    lines = [ax.plot(path.penalties, per_sd[:, at])[0] for at in order[:_MOST_NAMED]]
    if lines:
        labels = [literal(names[at], 28) for at in order[:_MOST_NAMED]]
        ax.legend(
            lines,
            labels,
            fontsize="small",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
        )
    ax.set_ylabel("Coefficient per standard deviation")
    return ax  # type: ignore[no-any-return]


def _along_penalties(model: PenalizedModel, ax: Any) -> Axes:
    penalties = model.path.penalties
    if len(penalties) == 1:
        raise PdregError("One penalty has no path to draw. Give a list of them, or penalty=None.")
    drawn = axes(ax)
    if penalties[-1] > 0:
        drawn.set_xscale("log")
    else:
        drawn.set_xscale("symlog", linthresh=penalties[-2])
    drawn.axvline(model.penalty, **ink())
    drawn.set_xlabel("Penalty")
    drawn.set_title(model.name.capitalize())
    return drawn
