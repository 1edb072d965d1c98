"""The results of choosing among models."""

from collections.abc import Hashable
from typing import Any, Literal, get_args

import pandas as pd

from pdreg.display.content import comparison_report, selection_report
from pdreg.display.plots import accuracy
from pdreg.display.plots.canvas import Axes
from pdreg.display.report import Report
from pdreg.errors import PdregError, quiet
from pdreg.fitting import BoundFormula
from pdreg.model import Model
from pdreg.model_selection.comparison import Compared, best_row
from pdreg.model_selection.recipes import Recipe, search_recipe
from pdreg.model_selection.selection import SearchRecord, Selected
from pdreg.model_selection.validation import ValidationTarget
from pdreg.options import PerRow, check_choice
from pdreg.results.base import Result
from pdreg.results.fit import Fit
from pdreg.results.linear import NEEDS_PROCEDURE
from pdreg.results.plotting import PlotOptions
from pdreg.sample import Sample
from pdreg.saving.fields import Facts
from pdreg.saving.search import search_facts

Criterion = Literal["bic", "aic", "aicc", "adj_r2", "cv"]
CRITERIA = get_args(Criterion)
_AXIS_NAMES = {
    "bic": "BIC",
    "aic": "AIC",
    "aicc": "AICc",
    "adj_r2": "Adjusted R²",
    "cv_mse": "Cross-validated MSE",
}


class Comparison(Result):
    """Several models on the same rows and folds, from `df.reg.compare(formulas)`."""

    def __init__(self, compared: Compared) -> None:
        self._compared = compared
        self._fits = list(map(_as_result, compared.results))

    @property
    def table(self) -> pd.DataFrame:
        """A row per model: in-sample scores, held-out scores, and the F test against the row above.

        `cv_mse_diff` and `cv_mse_diff_se` are paired, against the lowest `cv_mse`. `f_value` and
        `p_value` are NaN unless one of the two models is nested in the other.
        """
        return self._compared.table.copy()

    @property
    def fits(self) -> dict[Hashable, Any]:
        """Each model on the common rows, by its label: a `Fit`, or the kind that was given."""
        return dict(zip(self._compared.labels, self._fits, strict=True))

    @quiet
    def best(self, criterion: Criterion = "cv", *, one_se: bool = False) -> Any:
        """The best of `fits`. Ties go to the smaller model.

        Parameters
        ----------
        criterion
            `"cv"`, `"bic"`, `"aic"`, `"aicc"` or `"adj_r2"`.
        one_se
            Take the smallest model whose `cv_mse_diff` is within its standard error.
        """
        return self._fits[
            best_row(self._compared, check_choice("criterion", criterion, CRITERIA), one_se)
        ]

    @quiet
    def plot(self, *, ax: Hashable = None) -> Axes:
        """Draw each model's in-sample and cross-validated R², on `ax` if it is given."""
        return accuracy.comparison(self._compared.table, ax)

    def _report(self) -> Report:
        return comparison_report(self._compared)


class Selection(Fit):
    """The fit of the model that `df.reg.select(formula)` chose, which remembers the search.

    `cv`, `loo`, `learning_curve` and `bootstrap` repeat the whole search, so they judge the
    procedure and not its winner. `update()` gives a plain `Fit`, and `plot("path")` draws the
    criterion by size.
    """

    _PLOTS = (*Fit._PLOTS, "path")

    def __init__(
        self, model: Model, search: SearchRecord, selected: Selected | None = None
    ) -> None:
        super().__init__(model, selected and selected.sample)
        self._search = search
        self._selected = selected  # it has the rows

    @classmethod
    def _of(cls, selected: Selected) -> Selection:
        return cls(selected.sample.model, selected.record, selected)

    @property
    def path(self) -> pd.DataFrame:
        """The best model found at each `df_model`.

        The columns are `terms`, `rss`, `r2`, `adj_r2`, `aic`, `bic`, `cv_mse` and `aicc`.
        """
        return self._search.path.copy()

    @property
    def exact(self) -> bool:
        """Whether the search has shown that no other subset of the terms would be chosen.

        It is False after a stepwise search, and if `method="auto"` used up its budget first.
        """
        return self._search.is_exact

    @property
    def exact_path(self) -> bool:
        """Whether it has also shown that each model of `path` is the best of its size."""
        return self._search.is_path_exact

    def _groups(self) -> PerRow:
        if self._selected is None or self._search.procedure is None:
            return None
        _, wanted = self._search.procedure
        return None if wanted.folds is None else wanted.folds.groups

    def _target(self) -> ValidationTarget:
        self._source()  # checks that the rows are unchanged
        assert self._selected is not None
        return self._selected.target

    def _recipe(self) -> Recipe:
        if self._search.procedure is None:
            raise PdregError(NEEDS_PROCEDURE)
        candidates, wanted = self._search.procedure
        return search_recipe(BoundFormula.of(candidates), self._model.options, wanted)

    def _facts(self) -> Facts:
        search = search_facts(self._search, None if self._rows is None else self._source())
        return {**super()._facts(), "kind": "selection", **search}

    def _draw(self, kind: str, options: PlotOptions, ax: Any) -> Any:
        if kind != "path":
            return super()._draw(kind, options, ax)
        column = self._search.criterion.replace("cv", "cv_mse")
        return accuracy.selection_path(self.path[column], self.df_model, _AXIS_NAMES[column], ax)

    def _report(self) -> Report:
        return selection_report(super()._report(), self._search, tuple(self.terms))


def _as_result(found: object) -> object:
    if isinstance(found, Sample):
        return Fit(found.model, found)
    return Selection._of(found) if isinstance(found, Selected) else found
