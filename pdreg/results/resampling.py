"""The results of refitting on other samples of the same rows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pdreg.display.content import bootstrap_report, learning_report
from pdreg.display.plots import accuracy, estimates
from pdreg.display.plots.canvas import Axes
from pdreg.display.plots.slopes import Columns
from pdreg.display.report import Report
from pdreg.errors import quiet
from pdreg.formula.design import Design
from pdreg.inference.event_study import EventStudy
from pdreg.options import check_level
from pdreg.results.base import Result
from pdreg.sources.columns import FloatSeries


class LearningCurve(Result):
    """Train and test R² against sample size, from `fit.learning_curve()`."""

    def __init__(self, formula: str, table: pd.DataFrame, repeats: int) -> None:
        self._formula, self._table, self._repeats = formula, table, repeats

    @property
    def table(self) -> pd.DataFrame:
        """By `size`: the mean `train_r2` and `test_r2`, and `train_r2_std` and `test_r2_std`."""
        return self._table.copy()

    @quiet
    def plot(self, *, ax: Any = None) -> Axes:
        """Draw both curves with their spreads, on `ax` if it is given."""
        return accuracy.learning(self._table, ax)

    def _report(self) -> Report:
        return learning_report(self._formula, self._table, self._repeats)


class Bootstrap(Result):
    """How the coefficients vary from sample to sample, from `fit.bootstrap()`."""

    def __init__(
        self,
        design: Design,
        draws: pd.DataFrame,
        coef: FloatSeries,
        noun: str,
        studies: Sequence[EventStudy],
    ) -> None:
        self._formula, self._draws, self._noun = design.formula.text, draws, noun
        self._columns, self._studies = Columns(design.formula, design.coding), studies
        self._estimate = coef.reindex(draws.columns, fill_value=0.0)

    @property
    def coef(self) -> pd.DataFrame:
        """The coefficients, a row per draw; NaN where a draw could not estimate one."""
        return self._draws.copy()

    @property
    @quiet
    def se(self) -> FloatSeries:
        """The standard deviation of each coefficient over the draws."""
        sizes = self._draws.abs().max().replace(0, 1)  # keeps the squares in range
        return ((self._draws / sizes).std() * sizes).rename("std_error")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals with the coverage `level`, as `conf_low` and `conf_high`."""
        tail = (1 - check_level(level)) / 2
        return self._draws.quantile([tail, 1 - tail]).set_axis(["conf_low", "conf_high"]).T

    @quiet
    def plot(self, *, keep: str | Sequence[str] | None = None, ax: Any = None) -> Axes:
        """Draw each slope's draws, estimate and interval; or an event study, along time.

        Parameters
        ----------
        keep
            The terms or coefficients to draw.
        ax
            The Axes to draw on.
        """
        studies = [study.with_percentiles(self._draws.to_numpy()) for study in self._studies]
        if periods := self._columns.periods(studies, keep):
            response = self._columns.formula.response_name
            return estimates.event_study(periods, response, ax, "bootstrap intervals")
        faults = {"no draw estimates it": self._draws.isna().all().to_numpy()}
        slopes = self._columns.slopes(self._tidy(), keep, faults, ax)
        return estimates.coefficients(slopes, ax, self._draws)

    def _tidy(self) -> pd.DataFrame:
        return pd.concat([self._estimate, self.se, self.conf_int()], axis=1)

    def _report(self) -> Report:
        return bootstrap_report(self._formula, len(self._draws), self._noun, self._tidy())
