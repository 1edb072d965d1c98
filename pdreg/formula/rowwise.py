"""Whether a variable's value for a row depends on the other rows.

Such a variable, like `I(x - x.mean())`, can be fitted, but on other rows it would mean something
else. Often the interpreter sees it: a column is reduced to a number, or a gap is filled from a
neighbour. What happens inside the user's own function is found by a probe: a few rows are
evaluated on their own, and must get the values that they have among all the rows.
"""

import numpy as np

from pdreg.arrays import Ints
from pdreg.errors import PdregError
from pdreg.formula.evaluation import Evaluation
from pdreg.formula.gaps import are_close
from pdreg.formula.tolerances import PROBE_ROWS
from pdreg.formula.variable import Variable
from pdreg.rows import Rows
from pdreg.sources.columns import Categorical, Column
from pdreg.sources.levels import as_list


def looks_across(variable: Variable, rows: Rows) -> bool:
    """Before its transforms have learned, this is only what the interpreter sees."""
    if variable.is_transparent or not len(rows):
        return False
    evaluation = Evaluation(variable, rows.table)
    evaluation.gaps()
    if evaluation.across_rows or evaluation.unlearned:
        return evaluation.across_rows
    together = evaluation.column()
    used = rows.positions
    if together.missing is not None:
        used = used[~together.missing[used]]
    for positions in _probes(together, used):
        try:
            probe = Evaluation(variable, rows.table.take(positions))
            alone = probe.column()
        except PdregError:
            return True
        if (variable.lags and probe.across_rows) or not _agree(together, positions, alone):
            return True
    return False


def refusal(variable: Variable, task: str) -> PdregError:
    return PdregError(
        f"{variable.expression.name} looks at other rows than its own, so it cannot be used "
        f"{task}. Assign it as a column first; or use center(x), standardize(x) or poly(x, d), "
        "which remember what they learned, or lag(x) with time=."
    )


def _probes(column: Column, used: Ints) -> list[Ints]:
    """Sets of rows to evaluate alone. A cap at a quantile shows only at the extreme rows."""
    if not len(used):
        return []
    values = np.atleast_2d(column.data)[0][used]
    extremes = used[[values.argmin(), values.argmax(), -1]]
    step = len(used) // PROBE_ROWS + 2
    scattered = used[::-step]  # backwards, so that a dependence on their order shows too
    each_extreme = np.split(extremes, len(extremes))
    return [*each_extreme, scattered, np.concatenate([extremes, scattered[:3]])]


def _agree(together: Column, positions: Ints, alone: Column) -> bool:
    if alone.missing is not None:
        return False
    if isinstance(together.kind, Categorical) and isinstance(alone.kind, Categorical):
        return _levels(together.kind, together.data[positions]) == _levels(alone.kind, alone.data)
    if isinstance(together.kind, Categorical) or isinstance(alone.kind, Categorical):
        return False
    expected = np.asarray(together.data[..., positions], float)
    return are_close(expected, np.asarray(alone.data, float))


def _levels(kind: Categorical, codes: Ints) -> list[object]:
    return as_list(kind.uniques.take(codes))
