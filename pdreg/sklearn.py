"""A formula as a scikit-learn regressor, for pipelines and grid searches on DataFrames.

It needs scikit-learn, which `import pdreg` does not load: `pip install "pdreg[sklearn]"`.
"""

from typing import Any, Self, get_args

import numpy as np
import pandas as pd

import pdreg
from pdreg.arrays import Floats
from pdreg.errors import PdregError
from pdreg.formula.parse import check_is_text, split_sides
from pdreg.formula.response_scale import ResponseScale
from pdreg.formula.tokens import spelled
from pdreg.options import Env, Unseen, check_choice

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError('pdreg.sklearn needs scikit-learn: pip install "pdreg[sklearn]".') from error

__all__ = ["FormulaRegressor"]

_METHODS = ("fit", "select", "ridge", "lasso")


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A pdreg model with scikit-learn's `fit`, `predict` and `score`.

    Parameters
    ----------
    formula
        As for `pdreg.fit`. If it starts at `~`, the response is `fit`'s `y`. An array's columns
        are `x0`, `x1` and so on.
    method
        Which of pdreg's functions fits it: `"fit"`, `"select"`, `"ridge"` or `"lasso"`.
    penalty
        For `"ridge"` and `"lasso"`. By default it is chosen by cross-validation.
    options
        Any others of that function, such as `{"cluster": "firm"}`.
    unseen
        As for `Fit.predict`. By default a level that a fold lacks does not stop a search.
    env
        The functions and parameters that the formula may use. The caller's names are never
        used, since scikit-learn may call `fit` from anywhere.

    Attributes
    ----------
    result_
        The `Fit`, `Selection` or `PenalizedFit`.
    """

    def __init__(
        self,
        formula: str = "~ .",
        *,
        method: str = "fit",
        penalty: Any = None,
        options: dict[str, Any] | None = None,
        unseen: Unseen = "mean",
        env: Env = None,
    ) -> None:
        self.formula = formula
        self.method = method
        self.penalty = penalty
        self.options = options
        self.unseen = unseen
        self.env = env

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of `X`. `y` and `sample_weight` are matched to them by position.

        If the formula names a response, `y` gives the values of that column. So with
        `"log(price) ~ area"`, `y` is prices, and so are the predictions.
        """
        check_is_text(self.formula)
        method = check_choice("method", self.method, _METHODS)
        check_choice("unseen", self.unseen, get_args(Unseen))
        frame = _as_frame(X)
        data, formula = _with_response(frame, self.formula, y)
        options = {"env": {} if self.env is None else self.env, **(self.options or {})}
        if "by" in options:
            raise PdregError("by= gives many fits, and a regressor is one. Use an interaction.")
        if sample_weight is not None:
            if "weights" in options:
                raise PdregError("Give sample_weight or the option 'weights', and not both.")
            options["weights"] = _as_column(sample_weight, len(frame), "sample_weight")
            if not np.any(options["weights"]):
                raise PdregError("Every sample weight is zero. Give some rows a positive one.")
        if self.penalty is not None:
            if method not in ("ridge", "lasso"):
                raise PdregError("penalty= needs method='ridge' or method='lasso'.")
            if "penalty" in options:
                raise PdregError("Give penalty= or the option 'penalty', and not both.")
            options["penalty"] = self.penalty
        result = getattr(pdreg, method)(data, formula, **options)
        # Predictions are in the units of `y`, so a response with no way back is refused now.
        ResponseScale.asked(result._model.design, "original")
        self.result_ = result
        self.n_features_in_ = frame.shape[1]
        self._columns = list(frame.columns)
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.asarray(X.columns, object)
        return self

    def predict(self, X: Any) -> Floats:
        """Predictions in the units of `y`; NaN where a predictor is missing."""
        check_is_fitted(self, "result_")
        frame = _as_frame(X, self._columns)
        predicted = self.result_.predict(frame, unseen=self.unseen, scale="original")
        return np.array(predicted, float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = str(self.formula).lstrip().startswith("~")
        return tags


def _as_frame(X: Any, names: list[str] | None = None) -> pd.DataFrame:
    """A frame as it is. Anything else must be a matrix of numbers."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):
        raise PdregError("X must be a pandas DataFrame. Convert it, as with .to_pandas().")
    matrix = check_array(X, ensure_all_finite="allow-nan")
    width = matrix.shape[1]
    if names is not None and width != len(names):
        raise PdregError(
            f"X has {width} features, but FormulaRegressor is expecting {len(names)} features as "
            "input. Pass a DataFrame, whose columns are found by name."
        )
    return pd.DataFrame(matrix, columns=names or [f"x{place}" for place in range(width)])


def _as_column(values: Any, size: int, name: str) -> Any:
    column = values.array if isinstance(values, pd.Series) else column_or_1d(values, warn=True)
    if len(column) != size:
        raise PdregError(f"{name} has {len(column):,} values, for {size:,} rows. Give one a row.")
    return column


def _with_response(frame: pd.DataFrame, formula: str, y: Any) -> tuple[pd.DataFrame, str]:
    """The frame with `y` in it, and the formula with a response."""
    starts_at_tilde = formula.lstrip().startswith("~")
    if y is None:
        if starts_at_tilde:
            raise PdregError(
                "A formula that starts at '~' requires y to be passed, but the target y is None. "
                "Pass y, or name the response, as in 'price ~ area'."
            )
        return frame, formula
    values = _as_column(y, len(frame), "y")
    if not starts_at_tilde:
        return frame.assign(**{_response_column(formula): values}), formula
    name = getattr(y, "name", None)
    if isinstance(name, str) and name in frame.columns and frame[name].array.equals(values):
        return frame, f"{spelled(name)} {formula.lstrip()}"  # so that `.` leaves it out
    name = name if isinstance(name, str) and name.isidentifier() else "y"
    while name in frame.columns:
        name += "_"
    return frame.assign(**{name: values}), f"{spelled(name)} {formula.lstrip()}"


def _response_column(formula: str) -> str:
    """The one name on the left of `~` that is neither called nor a module."""
    left, _ = split_sides(formula)
    following = [*(token.text for token in left[1:]), ""]
    names = {
        token.column or token.text
        for token, after in zip(left, following, strict=True)
        if token.kind in ("name", "column") and after not in ("(", ".")
    }
    if len(names) != 1:
        raise PdregError(
            "With y given, the formula's response must be made of one column, as in "
            "'log(price) ~ area'. Or start it at '~'."
        )
    return names.pop()
