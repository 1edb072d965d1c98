"""t and F tests of linear hypotheses about the coefficients."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing, warn
from pdreg.formula.constraints import Constraints, constraints
from pdreg.inference.covariance import Covariance
from pdreg.inference.statistics import Sums, f_pvalue, positive, t_table
from pdreg.linalg.decompose import norms
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.sources.frame import labels

SINGULAR = (
    "its robust covariance is singular: there are fewer clusters than constraints, "
    "or it involves a coefficient that one row or cluster decides alone."
)


class FTest(NamedTuple):
    f_value: float
    p_value: float
    df_num: float
    df_den: float


def wald(covariance: Covariance, directions: Array, sizes: Array) -> FTest:
    """The F test of departures of these sizes along these orthonormal columns."""
    count = len(sizes)
    f = float(np.square(covariance.standardised(directions, sizes)).sum() / positive(count))
    return FTest(f, float(f_pvalue(f, count, covariance.df)), count, covariance.df)


def warned_wald(covariance: Covariance, directions: Array, sizes: Array) -> FTest:
    test = wald(covariance, directions, sizes)
    if np.isnan(test.f_value) and covariance.sigma > 0:
        warn(f"The test is NaN because {SINGULAR}")
    return test


def slope_directions(solution: Solution) -> Array:
    """Everything in the design's span but the constant."""
    if not solution.centred:
        return np.eye(solution.rank)
    return np.asarray(np.linalg.qr(solution.constant[: solution.rank, None], "complete")[0][:, 1:])


def overall_f(solution: Solution, covariance: Covariance) -> float:
    if covariance.meat is None:
        return float(Sums.of(solution).f_value)
    if min(len(covariance.meat), covariance.df) < solution.rank - solution.centred:
        return np.nan
    directions = slope_directions(solution)
    return wald(covariance, directions, solution.effects @ directions).f_value


def t_test(
    model: Model, covariance: Covariance, hypothesis: Any, alternative: str, level: float
) -> pd.DataFrame:
    names, solution = model.design.coding.names, model.solution
    matrix, constants = found = _stacked([_testable(model, text) for text in _texts(hypothesis)])
    errors = covariance.errors(matrix @ solution.real_root)
    if np.isnan(errors).any() and covariance.sigma > 0:
        warn(f"The test is NaN because {SINGULAR}")
    estimates = matrix @ np.nan_to_num(solution.coef)
    table = t_table(estimates, errors, covariance.df, level, constants, alternative)
    index = pd.Index(found.labels(names), name="hypothesis")
    return pd.DataFrame(np.array(list(table.values())).T, index, labels(table), copy=False)


def f_test(model: Model, covariance: Covariance, hypothesis: Any) -> FTest:
    solution = model.solution
    parts = [_whole_term(model, text) or _testable(model, text) for text in _texts(hypothesis)]
    matrix, constants = _independent(_stacked(parts))
    vectors = matrix @ solution.real_root
    lengths = norms(vectors)
    directions, upper = np.linalg.qr((vectors / lengths[:, None]).T)
    departures = (matrix @ np.nan_to_num(solution.coef) - constants) / lengths
    sizes = linalg.solve_triangular(upper, departures, trans="T")
    return warned_wald(covariance, directions, sizes)


def _texts(hypothesis: Any) -> Sequence[Any]:
    texts = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
    if not texts:
        raise PdregError("There is no hypothesis to test. Give one, such as 'x1 = 0'.")
    return texts


def _stacked(parts: Sequence[Constraints]) -> Constraints:
    return Constraints(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def _whole_term(model: Model, text: Any) -> Constraints | None:
    formula, coding = model.design.formula, model.design.coding
    term = formula.find_term(text) if isinstance(text, str) else None
    if term is None and isinstance(text, str) and f"C({text})" in formula.term_names:
        raise PdregError(f"{text!r} is not a term. Did you mean 'C({text})'?")
    if term is None:
        return None
    columns = coding.term_columns[formula.terms.index(term)]
    columns = columns[model.solution.parts.kept[columns]]
    if not len(columns):
        raise PdregError(
            f"{text} is aliased with earlier terms or has one level, so it has no effect to test. "
            "Remove the terms that it duplicates."
        )
    matrix = np.equal.outer(columns, np.arange(len(coding.names))).astype(float)
    return Constraints(matrix, np.zeros(len(columns)))


def _testable(model: Model, text: Any) -> Constraints:
    names = model.design.coding.names
    found = constraints(text, names)
    aliased = found.matrix.any(axis=0) & ~model.solution.parts.kept[: len(names)]
    if aliased.any():
        raise PdregError(
            f"{listing([names[at] for at in np.flatnonzero(aliased)], show=str)} is aliased, so "
            "it has no estimate to test. Remove the terms that it duplicates."
        )
    return found


def _independent(found: Constraints) -> Constraints:
    """The constraints without those that the others imply."""
    if (found.matrix != 0).sum(axis=0).max() == 1:  # no two share a coefficient
        return found
    lengths = norms(found.matrix)
    matrix, constants = found.matrix / lengths[:, None], found.constants / lengths
    balanced = matrix[:, matrix.any(axis=0)]
    balanced = balanced / np.abs(balanced).max(axis=0)
    upper, order = linalg.qr(balanced.T, mode="r", pivoting=True)
    rank = int((np.abs(upper.diagonal()) > 1e-10 * abs(upper[0, 0])).sum())
    mix = linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    kept, implied = constants[order[:rank]], constants[order[rank:]]
    if (np.abs(kept @ mix - implied) > 1e-9 * (np.abs(kept) @ np.abs(mix) + np.abs(implied))).any():
        raise PdregError("The constraints contradict each other. Remove one of those that clash.")
    return Constraints(matrix[order[:rank]], kept)
