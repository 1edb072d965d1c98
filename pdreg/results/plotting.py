"""The plots of a fit: what each kind takes, and what it is drawn from."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Ints
from pdreg.display.plots import accuracy, curves, estimates, residuals
from pdreg.display.plots.canvas import Axes
from pdreg.display.plots.slopes import Columns
from pdreg.errors import PdregError, listing, quiet
from pdreg.fitting import explaining_pickles
from pdreg.formula.chosen import columns_meant
from pdreg.inference.added_variable import added_variable
from pdreg.inference.autocorrelation import autocorrelation
from pdreg.inference.column_axis import Axis, axis_of
from pdreg.inference.event_study import EventStudy, event_studies
from pdreg.inference.influence import influence
from pdreg.inference.profile import predictors, profile
from pdreg.inference.undefined import blind_names
from pdreg.interpretation.predictors import Predictors
from pdreg.options import check_choice
from pdreg.results.interpretation import FitInterpretation
from pdreg.rows import Rows, in_memory, is_held

_KINDS_THAT_TAKE = {
    "x": ("fit", "added", "means", "residuals", "scale"),
    "by": ("fit", "means"),
    "keep": ("coef",),
    "at": ("means",),
}


class PlotOptions(NamedTuple):
    x: Any
    by: Hashable
    keep: str | Sequence[str] | None
    at: Mapping[str, object] | None


class FitPlots(FitInterpretation):
    _PLOTS: tuple[str, ...] = (
        *("diagnostics", *residuals.PANELS, "acf"),
        *("fit", "added", "coef", "means", "importance"),
    )

    @quiet
    def plot(
        self,
        kind: str = "diagnostics",
        *,
        x: Any = None,
        by: Hashable = None,
        keep: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the fit, and return the matplotlib Axes (an array of four for `"diagnostics"`).

        Parameters
        ----------
        kind
            Of the residuals: `"diagnostics"`, or one of its panels, `"residuals"`, `"qq"`,
            `"scale"` and `"leverage"`; and `"acf"`, their autocorrelation. Of the estimates:
            `"fit"`, the curve among the data; `"added"`, an added-variable plot; `"coef"`, the
            slopes or an event study; `"means"` and `"importance"`, those tables. A selection also
            has `"path"`.
        x
            What to draw along. For `"fit"`, a predictor; for `"added"`, a coefficient; for
            `"means"`, a factor: by default the first. For `"residuals"` and `"scale"`, any column
            or per-row values, in place of the fitted values.
        by
            For `"fit"` and `"means"`: a predictor that gets a line for each level. For `"fit"` it
            is by default a factor that interacts with `x`, and `False` draws one line.
        keep
            For `"coef"`: the terms or coefficients to draw.
        at
            For `"means"`: as for `means`.
        ax
            The Axes to draw on.
        """
        check_choice("kind", kind, self._PLOTS)
        options = PlotOptions(x, by, keep, at)
        for name, kinds in _KINDS_THAT_TAKE.items():
            if getattr(options, name) is not None and kind not in kinds:
                raise PdregError(
                    f"plot({kind!r}) takes no {name}=, which belongs to {listing(kinds)}. "
                    f"Call plot({kinds[0]!r}, {name}=...), or leave it out."
                )
        return self._draw(kind, options, ax)

    def _draw(self, kind: str, options: PlotOptions, ax: Any) -> Any:
        if kind == "coef":
            return self._draw_coef(options.keep, ax)
        if kind == "means":
            return self._draw_means(options, ax)
        if kind == "importance":
            return accuracy.importance(self.importance(), ax)
        rows = in_memory(self._source(), f"plot({kind!r})")
        if kind == "fit":
            return self._draw_fit(rows, options, ax)
        if kind == "added":
            return self._draw_added(rows, options.x, ax)
        if kind == "acf":
            given = self._model.options
            time, unit = _called(given.time, "time"), _called(given.unit, "unit")
            return residuals.by_lag(autocorrelation(self._model, rows), time, unit, ax)
        if kind == "diagnostics":
            return residuals.all_panels(self._residuals(rows, kind), ax)
        along = None if options.x is None else self._axis(options.x)
        return residuals.panel(kind, self._residuals(rows, kind), along, ax)

    @property
    def _response(self) -> str:
        return self._model.design.formula.response_label

    def _event_studies(self) -> list[EventStudy]:
        return event_studies(self._model, None if self._rows is None else self._source)

    def _draw_coef(self, keep: object, ax: Any) -> Axes:
        model = self._model
        columns = Columns(model.design.formula, model.design.coding)
        if periods := columns.periods(self._event_studies(), keep):
            return estimates.event_study(periods, self._response, ax)
        wanted = columns.wanted(keep)
        faults = {"aliased": model.solution.is_aliased}
        is_blind = model.design.coding.index.isin(blind_names(model))
        if keep is None and not (is_blind | model.solution.is_aliased)[wanted].all():
            faults[f"one {model.options.estimator.unit} decides"] = is_blind
        return estimates.coefficients(columns.slopes(self.tidy(), keep, faults, ax), ax)

    def _draw_fit(self, rows: Rows, options: PlotOptions, ax: Any) -> Axes:
        if any(variable.lags for variable in self._model.design.encoder.variables.values()):
            raise PdregError(
                "plot('fit') moves one column and holds the rest, which leaves a lag "
                "undefined. Assign the lag as a column first, or use plot('added')."
            )
        self._sample.require_rowwise("to predict")
        found = profile(self._model, rows, options.x, options.by)
        return curves.fitted_curves(found, self._response, ax)

    def _draw_added(self, rows: Rows, x: object, ax: Any) -> Axes:
        formula, coding = self._model.design.formula, self._model.design.coding
        solution = self._model.solution
        meant: Ints
        if x is None:
            is_slope = Columns(formula, coding).terms >= 0
            meant = np.flatnonzero(is_slope & ~solution.is_aliased)[:1]
        else:
            meant = columns_meant(formula, coding, x, "x")
        if not len(meant):
            raise PdregError("plot('added') draws a slope, and there is none. Add a predictor.")
        names = [coding.names[at] for at in meant]
        if len(names) > 1:
            raise PdregError(
                f"plot('added') draws one coefficient. Give x= one of {listing(names)}."
            )
        if solution.is_aliased[meant[0]]:
            raise PdregError(
                f"{names[0]} is aliased, so it adds nothing to the others. Give another x=, or "
                "remove the terms that determine it."
            )
        points, slope = added_variable(solution, rows, int(meant[0])), self.tidy().iloc[meant[0]]
        index = rows.table.index[rows.at]
        return curves.added(points, slope, self._response, index, rows.weights, ax)

    def _draw_means(self, options: PlotOptions, ax: Any) -> Axes:
        known = Predictors(self._model, self._source())
        by = None if options.by is None or options.by is False else known.named(options.by, "by=")
        if options.x is None:
            absorbed = self._model.design.formula.absorbed_columns
            others = [name for name in known.readers if name != by and name not in absorbed]
            x = next(filter(known.is_categorical, others), None)
        else:
            x = known.named(options.x, "x=")
        if x is None:
            raise PdregError(
                "plot('means') found no factor to draw along. For a number, give its values, as "
                "in plot('means', x='dose', at={'dose': [1, 2]}), or use plot('fit')."
            )
        if x == by:
            raise PdregError(f"x= and by= are both {x}. Give by= another predictor.")
        table = self.means([x] if by is None else [x, by], at=options.at)
        if table.index.nlevels > 2:
            raise PdregError("plot('means') varies two columns. Give the others one value in at=.")
        given = {known.named(name, "at="): value for name, value in (options.at or {}).items()}
        held = {name: value for name, value in given.items() if name not in table.index.names}
        return curves.means(table, known.is_categorical(x), held, self._response, ax)

    def _residuals(self, rows: Rows, kind: str) -> residuals.Residuals:
        solution = self._model.solution
        if kind == "residuals":  # which needs no leverages, and some absorbed fits have none
            values = {"fitted": solution.fitted_values(rows), "resid": solution.residuals(rows)}
            measures = pd.DataFrame(values, rows.table.index[rows.at])
        else:
            measures = influence(solution, self._source()).iloc[rows.at]
        rank = int(self._sums.rank)
        return residuals.Residuals(measures, rows.weights, rows.frequencies, self._response, rank)

    def _axis(self, x: object) -> Axis:
        """Any column of the frame, or per-row values, at the fitted rows."""
        design, source = self._model.design, self._source()
        if isinstance(x, str) and x not in source.names:
            x = x.strip().strip("`")
        with explaining_pickles(source):
            source, name = source.with_row_option(x, "x")
        rows = in_memory(source)
        is_factor = predictors(design).get(name, name in design.formula.absorbed_columns)
        label = str(getattr(x, "name", None) or "x") if is_held(name) else name
        return axis_of(rows.table[name].iloc[rows.at], label, is_factor)


def _called(column: str | None, option: str) -> str | None:
    """A per-row option's column, or the option's own name if it was given as values."""
    return option if column is not None and is_held(column) else column
