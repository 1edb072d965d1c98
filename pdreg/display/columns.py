"""The heading and the format of each statistic, wherever a table shows it."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from pdreg.arrays import Floats
from pdreg.display.formats import count, fixed, fraction, number, p_value, printable
from pdreg.display.report import Cells, TextColumn

_KNOWN: dict[str, tuple[str, Callable[[float], str]]] = {
    "estimate": ("estimate", number),
    "std_error": ("std error", number),
    "t_value": ("t", fixed(2)),
    "p_value": ("p", p_value),
    "conf_low": ("2.5%", number),
    "conf_high": ("97.5%", number),
    "nobs": ("rows", count),
    "df_model": ("df", count),
    "r2": ("R²", fraction),
    "adj_r2": ("adj R²", fraction),
    "rmse": ("RMSE", number),
    "aic": ("AIC", fixed(1)),
    "aicc": ("AICc", fixed(1)),
    "bic": ("BIC", fixed(1)),
    "f_pvalue": ("p of F", p_value),
    "cv_r2": ("CV R²", fraction),
    "cv_mse": ("CV MSE", number),
    "cv_mse_diff": ("over best", number),
    "cv_mse_diff_se": ("its std error", number),
    "train_r2": ("train R²", fraction),
    "test_r2": ("test R²", fraction),
    "train_r2_std": ("its spread", fraction),
    "test_r2_std": ("its spread", fraction),
}


def known_columns(
    heading: str, labels: Cells, table: Mapping[str, Floats] | pd.DataFrame
) -> list[TextColumn]:
    """A column of labels, and then each statistic of the table."""
    columns = [TextColumn(heading, labels, printable)]
    for name, values in table.items():
        title, show = _KNOWN[str(name)]
        columns.append(TextColumn(title, np.asarray(values), show))
    return columns
