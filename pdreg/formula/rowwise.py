"""Whether a factor's value for a row depends on the other rows.

Such a factor (`I(x - x.mean())`) can be fitted, but on other rows it would mean something else.
Known calls show in the code. Any other is found by evaluating a few rows on their own.
"""

from typing import Any

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.formula.evaluation import evaluate
from pdreg.formula.variable import Variable
from pdreg.rows import Rows
from pdreg.sources.columns import Categorical, Column
from pdreg.sources.levels import as_list


def looks_across(factor: Variable, rows: Rows) -> bool:
    if factor.expression.across_rows or factor.is_transparent or not len(rows):
        return factor.expression.across_rows
    whole, used = evaluate(factor, rows.table), rows.positions
    first = np.atleast_2d(whole.data)[0][used]
    extremes = used[[first.argmin(), first.argmax(), -1]]
    scattered = used[:: -(len(used) // 40 + 2)]
    for chosen in (*extremes[:, None], scattered, np.concatenate([extremes, scattered[:3]])):
        try:
            alone = evaluate(factor, rows.table.take(chosen))
        except PdregError:
            return True
        if not _same(_values(whole, chosen), _values(alone, np.arange(len(chosen)))):
            return True
    return False


def refusal(factor: Variable, task: str) -> PdregError:
    return PdregError(
        f"{factor.expression.name} looks at other rows than its own, so it cannot be used {task}. "
        "Assign it as a column first; or use center(x), standardize(x) or poly(x, d), "
        "which remember what they learned."
    )


def _values(column: Column, at: Array) -> Any:
    if column.missing is not None and column.missing[at].any():
        return None
    if isinstance(column.kind, Categorical):
        levels = as_list(column.kind.uniques)
        return [levels[code] for code in column.data[at]]
    return column.data[..., at]


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        slack = 1e-13 * np.abs(first).max(initial=0)
        return first.shape == second.shape and np.allclose(second, first, rtol=1e-10, atol=slack)
    return isinstance(first, list) and isinstance(second, list) and first == second
