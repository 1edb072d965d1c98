"""What the user sees when a call to a public function or method fails.

A `PdregError` says what is wrong and how to fix it, so the frames inside pdreg would only bury it.
An option under another library's name is a `TypeError`, as in any function, but it gives ours.
"""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from types import TracebackType

from pdreg.errors import PdregError

_LIBRARIES = ("pdreg", "pandas", "numpy", "patsy", "scipy", "dask")
_TAKE_LISTS = ("by", "fits")

# Options of statsmodels, scikit-learn, R, fixest and Stata. Each has the option of ours that a
# function must take for the advice to hold, and that advice.
_PEERS: dict[tuple[str, ...], tuple[str, str]] = {
    ("alpha", "alphas", "lambda", "lambda_", "lambdas", "lam", "s"): (
        "penalty",
        "penalty=, which is scikit-learn's alpha for Lasso, and its alpha / nobs for Ridge. "
        "glmnet's alpha is l1_ratio= of lasso()",
    ),
    ("L1_wt", "mixture", "l1_ratio"): ("penalty", "lasso(..., l1_ratio=) for an elastic net"),
    ("by", "groupby"): ("penalty", "a loop over df.groupby(...): a penalised fit has no by="),
    ("cluster", "cov_type", "lags", "vcov"): (
        "penalty",
        "groups= or time= for rows that depend on each other: a penalised fit has no standard "
        "errors",
    ),
    ("vcov", "vce", "se", "se_type", "robust", "cov", "hc"): (
        "cov_type",
        "cov_type='HC1' for robust errors, or cluster='firm' for clustered ones",
    ),
    ("cov_kwds", "clusters", "cluster_by", "groups"): ("cluster", "cluster='firm'"),
    ("w", "weight", "sample_weight", "aweight", "aweights"): ("weights", "weights="),
    ("na_action", "NA_action", "dropna"): ("missing", "missing='drop' or missing='raise'"),
    ("eval_env", "context"): ("env", "env=, a mapping of names to values"),
    ("groupby", "group_by", "split", "group"): ("by", "by="),
    ("fml", "model"): ("formula", "formula="),
    ("intercept", "fit_intercept", "hasconst"): ("formula", "'y ~ 0 + x' for no intercept"),
    ("subset",): ("formula", "df[rows].reg, to fit some of the rows"),
    ("alpha", "conf_level", "confidence", "ci"): ("level", "level=, the coverage, such as 0.95"),
    ("newdata", "new_data", "exog", "X", "data"): ("new", "new="),
    ("interval",): ("unseen", "predict_interval(new, kind='prediction') or kind='confidence'"),
    ("handle_unknown", "allow_new_levels"): ("unseen", "unseen='nan' or unseen='mean'"),
    ("typ", "ss_type"): ("type", "type="),
    ("cv", "n_splits", "nfolds", "n_folds", "v"): ("folds", "k=, or folds= for a splitter"),
    ("seed", "rng"): ("random_state", "random_state="),
    ("n_repeats",): ("repeats", "repeats="),
    ("strata",): ("stratify", "stratify="),
    ("direction",): ("method", "method="),
    ("scoring",): ("criterion", "criterion="),
    ("nvmax", "n_features_to_select"): ("max_df", "max_df="),
    ("R", "B", "reps", "times", "n_boot", "n_resamples"): ("n", "n="),
    ("models", "results"): ("fits", "fits=, a list or a dict"),
    ("model_names", "model_heads", "column_labels", "headers", "mtitles"): (
        "fits",
        "a dict of fits, whose keys head the columns",
    ),
    ("coef_map", "regressor_order", "covariate_order", "order"): ("keep", "keep=, in that order"),
    ("coef_omit", "omit"): ("drop", "drop=, a list of terms or coefficients"),
    ("coef_rename", "labels", "dict", "covariate_labels", "varlabels"): ("rename", "rename="),
    ("gof_map", "fitstat", "model_stats", "info_dict", "keep_stat"): ("stats", "stats="),
    ("signif_code", "star_cutoffs", "star", "significance_levels"): ("stars", "stars="),
    ("fmt", "float_format", "coef_fmt", "decimals", "precision"): ("digits", "digits="),
    ("output", "type", "tex", "format"): (
        "fits",
        "the result's to_latex(), to_markdown(), to_html() or to_frame()",
    ),
}


def public[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """The function, with short tracebacks and with advice on a call that it cannot take."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True  # IPython leaves such a frame out
        try:
            return function(*args, **kwargs)
        except PdregError as error:
            raise error.with_traceback(None) from _users_part(error.__cause__)
        except TypeError:
            fault = _fault_in_call(function, args, kwargs)
            if fault is None:
                raise
        raise TypeError(fault)

    return call


def _users_part(cause: BaseException | None) -> BaseException | None:
    """The cause of an error, from where it enters the user's own code; None if it never does."""
    if cause is None:
        return None
    entry: TracebackType | None = cause.__traceback__
    while entry is not None and _is_a_librarys(entry):
        entry = entry.tb_next
    return None if entry is None else cause.with_traceback(entry)


def _is_a_librarys(entry: TracebackType) -> bool:
    frame = entry.tb_frame
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in _LIBRARIES or frame.f_code.co_filename == "<formula>"


def _fault_in_call(
    function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, object]
) -> str | None:
    """Why the function cannot take these arguments; None if it can."""
    signature = inspect.signature(function)
    name = function.__name__
    for option in kwargs:
        if option not in signature.parameters:
            return f"{name}() has no option {option}=. {_advice(option, signature.parameters)}"
    if "data" in kwargs and args and next(iter(signature.parameters)) == "data":
        return (
            f"{name}() takes the frame first, and not as data= after the formula. "
            f"Call df.reg.{name}(...), or pdreg.{name}(df, ...)."
        )
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        first = next(iter(_options(signature.parameters)), None)
        advice = f" Give {first}= a list, if you mean several." if first in _TAKE_LISTS else ""
        return f"{name}(): {error}. {_listed(signature.parameters)}{advice}"
    return None


def _advice(option: str, ours: Collection[str]) -> str:
    for theirs, (needed, advice) in _PEERS.items():
        if option in theirs and needed in ours:
            return f"Use {advice}."
    close = difflib.get_close_matches(option, _options(ours), 1)
    return f"Did you mean {close[0]}=?" if close else _listed(ours)


def _listed(ours: Collection[str]) -> str:
    return f"It takes {', '.join(_options(ours)) or 'no options'}."


def _options(ours: Collection[str]) -> list[str]:
    return [name for name in ours if name != "self"]
