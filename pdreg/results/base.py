"""What every result shares: its displays, and that it cannot be changed."""

import copy
import difflib
import inspect
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from pdreg.calls import public
from pdreg.display.report import Report
from pdreg.errors import quiet

# Names from statsmodels and scikit-learn, and ours for the same thing.
_OURS = {
    "params": "coef",
    "coef_": "coef",
    "intercept_": "coef['Intercept']",
    "bse": "se",
    "tvalues": "t_values",
    "pvalues": "p_values",
    "rsquared": "r2",
    "rsquared_adj": "adj_r2",
    "ssr": "rss",
    "centered_tss": "tss",
    "uncentered_tss": "tss",
    "fvalue": "f_value",
    "llf": "loglik",
    "fittedvalues": "fitted",
    "cov_params": "vcov",
    "scale": "sigma ** 2",
    "mse_resid": "sigma ** 2",
    "get_prediction": "predict_interval(new)",
    "get_influence": "augment()",
    "compare_f_test": "f_test(other_fit)",
    "wald_test": "f_test(hypothesis)",
    "score": "evaluate(new)",
    **dict.fromkeys(("emmeans", "lsmeans", "marginal_means"), "means(by)"),
    **dict.fromkeys(("margins", "get_margeff", "avg_slopes", "marginal_effects"), "slopes()"),
    **dict.fromkeys(("pairs", "t_test_pairwise", "tukey_hsd", "comparisons"), "contrasts(of)"),
    **dict.fromkeys(("nlcom", "lincom", "delta_method"), "t_test(expression)"),
    **dict.fromkeys(("feature_importances_", "relimp"), "importance()"),
    **dict.fromkeys(("model_matrix", "exog"), "design_matrix()"),
    **dict.fromkeys(("alpha_", "lambda_min", "lambda_"), "penalty"),
    **dict.fromkeys(("alphas_", "mse_path_"), "path"),
    "save": "best().save(path)",
    "fixef": "fixed_effects",
    "wildboottest": "wild_test(hypothesis)",
}


class Result:
    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, public(member))

    def _report(self) -> Report:
        raise NotImplementedError

    @quiet
    def __repr__(self) -> str:
        return self._report().text()

    @quiet
    def _repr_html_(self) -> str:
        return self._report().html()

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A {type(self).__name__} cannot be changed. Compute a new one.")
        object.__setattr__(self, name, value)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return copy.copy(self)  # nothing in it can change, and a pickle would leave columns behind

    if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

        def __getattr__(self, name):
            known = [member for member in dir(type(self)) if not member.startswith("_")]
            ours = _OURS.get(name, "")
            hint = ""
            if re.split(r"\W", ours)[0] in known:
                hint = f" In pdreg it is .{ours}"
            elif isinstance(self, Mapping):
                hint = " See .tidy() and .glance(), or take one group's fit by its key."
            elif close := difflib.get_close_matches(name, known, 1):
                hint = f" Did you mean .{close[0]}?"
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.{hint}")


class Summary(Result):
    """A snapshot of a fit, to read: as text when printed, and as HTML in a notebook."""

    def __init__(self, report: Report) -> None:
        self._snapshot = report

    def _report(self) -> Report:
        return self._snapshot
