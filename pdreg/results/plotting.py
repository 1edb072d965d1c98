"""The plots of a fit."""

from collections.abc import Hashable
from typing import Any

from pdreg.display.plots import estimates, residuals
from pdreg.errors import PdregError, quiet
from pdreg.inference.influence import influence
from pdreg.inference.profile import profile
from pdreg.inference.undefined import blind_names
from pdreg.options import check_choice
from pdreg.results.statistics import FitStatistics
from pdreg.rows import in_memory


class FitPlots(FitStatistics):
    _PLOTS: tuple[str, ...] = ("diagnostics", *residuals.PANELS, "fit", "coef")

    @quiet
    def plot(self, kind: str = "diagnostics", *, x: Hashable = None, ax: Hashable = None) -> Any:
        """Draw the fit, and return the matplotlib Axes (an array of four for `"diagnostics"`).

        Parameters
        ----------
        kind
            `"diagnostics"`, or one of its panels: `"residuals"`, `"qq"`, `"scale"`, `"leverage"`.
            `"fit"` is the data and the fitted curve; `"coef"`, the estimates with intervals.
            A selection also has `"path"`.
        x
            For `"fit"`: the predictor to draw along (by default the first). The others are held
            at their medians or most common levels.
        ax
            The Axes to draw on.
        """
        check_choice("kind", kind, self._PLOTS)
        if x is not None and kind != "fit":
            raise PdregError("x= belongs to the plot of the fit. Call plot('fit', x=...).")
        return self._draw(kind, x, ax)

    def _draw(self, kind: str, x: Hashable, ax: Hashable) -> Any:
        model = self._model
        if kind == "coef":
            measured = self.tidy().drop(blind_names(model))
            slopes = estimates.slopes_of(measured if len(measured) else self.tidy())
            return estimates.intervals(slopes, "Coefficient", "Term", ax)
        source, response = self._source(), model.design.formula.response_name
        rows = in_memory(source, f"plot({kind!r})")
        if kind == "fit":
            if any(variable.lags for variable in model.design.encoder.variables.values()):
                raise PdregError(
                    "plot('fit') moves one column and holds the rest, which leaves a lag "
                    "undefined. Assign the lag as a column first, or use plot('residuals')."
                )
            self._sample.require_rowwise("to predict")
            return estimates.fitted_curve(profile(model, rows, x), response, ax)
        measures = influence(model.solution, source)
        if kind == "diagnostics":
            return residuals.all_panels(measures, response, int(self._sums.rank), ax)
        return residuals.panel(kind, measures, response, int(self._sums.rank), ax)
