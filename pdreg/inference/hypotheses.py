"""t and F tests of hypotheses `L b = c` about the coefficients, and t tests of smooth ones."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import linalg

from pdreg.arrays import Floats, Ints, norm, norms
from pdreg.covariance import Covariance, Wald
from pdreg.errors import PdregError, listing, warn
from pdreg.formula.constraints import (
    Constraints,
    NotLinearError,
    constraints,
    listed_in,
    with_short_names,
)
from pdreg.formula.smooth import Linearised, linearised
from pdreg.inference.distributions import f_pvalue
from pdreg.inference.multiple import adjusted_table
from pdreg.linalg import coefficient_vectors, spanned_without
from pdreg.model import Model
from pdreg.sources.frame import labels

SINGULAR = (
    "its robust covariance is singular: there are fewer clusters than constraints, "
    "or it involves a coefficient that one row or cluster decides alone."
)
# Constraints are typed to a dozen digits at most: one that others leave less of is implied by them.
_IMPLIED = 1e-10
_CONSISTENT = 1e-9

Hypothesis = str | Sequence[str]


class FTest(NamedTuple):
    f_value: float
    p_value: float
    df_num: float
    df_den: float


def wald_test(covariance: Covariance, directions: Floats, sizes: Floats) -> FTest:
    """The F test of departures of these sizes, shape (q,), along orthonormal columns."""
    return _completed(covariance, covariance.wald(directions, sizes), len(sizes))


def wald_test_beside(covariance: Covariance, others: Floats, departure: Floats) -> FTest:
    """The F test along all that is orthogonal to orthonormal columns: shape (rank, any)."""
    count = len(others) - others.shape[1]
    return _completed(covariance, covariance.wald_beside(others, departure), count)


def _completed(covariance: Covariance, wald: Wald, count: int) -> FTest:
    f_value, df = map(float, wald)
    if np.isnan(f_value) and covariance.sigma > 0:
        warn(f"The test is NaN because {SINGULAR}")
    return FTest(f_value, float(f_pvalue(f_value, count, df)), count, df)


def t_test(
    model: Model, hypothesis: Hypothesis, alternative: str, level: float, adjust: str = "none"
) -> pd.DataFrame:
    """`t = (f(b) - c) / sqrt(l'Vl)` for each constraint, where `l` is the gradient of `f`."""
    covariance = model.covariance
    names, *parts = zip(*(_linearised(model, text) for text in _texts(hypothesis)), strict=True)
    estimates, matrix, constants = map(np.concatenate, parts)
    vectors = matrix @ coefficient_vectors(model.solution)
    errors, df = covariance.standard_errors(vectors), covariance.degrees_of_freedom(vectors)
    if np.isnan(estimates).any():
        warn("The test is NaN because its expression is undefined at the estimates.")
    elif np.isnan(errors).any() and covariance.sigma > 0:
        warn(f"The test is NaN because {SINGULAR}")
    table = adjusted_table(estimates, errors, df, level, adjust, constants, alternative)
    index = pd.Index([name for own in names for name in own], name="hypothesis")
    return pd.DataFrame(np.array(list(table.values())).T, index, labels(table), copy=False)


def _linearised(model: Model, text: str) -> Linearised:
    coding, coef = model.design.coding, model.solution.coef
    try:
        tested = _testable(model, text)
    except NotLinearError:
        pass
    else:
        return Linearised(tested.labels(coding.names), tested.matrix @ np.nan_to_num(coef), *tested)
    _check_not_aliased(model, with_short_names(text, coding)[1])
    return linearised(text, coding, coef)


def f_test(model: Model, hypothesis: Hypothesis) -> FTest:
    """`F = (Lb - c)' inv(L V L') (Lb - c) / q`, by way of orthonormal directions that span L."""
    solution = model.solution
    texts = [one for text in _texts(hypothesis) for one in _terms_apart(model, text)]
    terms = [_columns_of_term(model, text) for text in texts]
    if all(columns is not None for columns in terms):
        tested = np.unique(np.concatenate([columns for columns in terms if columns is not None]))
        if (others := spanned_without(solution, tested, aliased=False)) is not None:
            # An offset in the response costs no digits if the constant is not tested.
            outside = solution.constant - others @ (solution.constant @ others)
            effects = solution.effects(centred=bool(norm(outside) < _IMPLIED))
            return wald_test_beside(model.covariance, others, effects)
    parts = [
        _testable(model, text) if columns is None else _all_zero(model, columns)
        for text, columns in zip(texts, terms, strict=True)
    ]
    matrix, constants = _independent(_stacked(parts))
    vectors = matrix @ coefficient_vectors(solution)
    lengths = norms(vectors)
    departures = (matrix @ np.nan_to_num(solution.coef) - constants) / lengths
    directions, upper = np.linalg.qr((vectors / lengths[:, None]).T)
    sizes = linalg.solve_triangular(upper, departures, trans="T")
    return wald_test(model.covariance, directions, sizes)


def each_constraint(model: Model, hypothesis: Hypothesis) -> Constraints:
    return _stacked([_testable(model, text) for text in _texts(hypothesis)])


def _texts(hypothesis: Hypothesis) -> Sequence[str]:
    texts = list(hypothesis) if isinstance(hypothesis, list | tuple) else [cast(str, hypothesis)]
    if not texts:
        raise PdregError("There is no hypothesis to test. Give one, such as 'x1 = 0'.")
    return texts


def _terms_apart(model: Model, text: str) -> list[str]:
    """Each term in a list such as "g, x:g, z = 1", and then the constraints that are left."""
    formula = model.design.formula
    if not isinstance(text, str) or "," not in text or formula.find_term(text) is not None:
        return [text]
    parts = listed_in(text)
    terms = [part.strip() for part in parts if formula.find_term(part.strip()) is not None]
    others = [part for part in parts if part.strip() not in terms]
    return [*terms, ",".join(others)] if others else terms


def _stacked(parts: Sequence[Constraints]) -> Constraints:
    matrix = np.concatenate([part.matrix for part in parts])
    return Constraints(matrix, np.concatenate([part.constants for part in parts]))


def _columns_of_term(model: Model, text: object) -> Ints | None:
    """Those that are not aliased; None if the text names no term."""
    formula, coding = model.design.formula, model.design.coding
    if not isinstance(text, str):
        return None
    term = formula.find_term(text)
    if term is None:
        if f"C({text})" in formula.term_names:
            raise PdregError(f"{text!r} is not a term. Did you mean 'C({text})'?")
        return None
    columns = coding.term_columns[formula.terms.index(term)]
    columns = columns[~model.solution.is_aliased[columns]]
    if not len(columns):
        raise PdregError(
            f"{text} is aliased with earlier terms or has one level, so it has no effect to test. "
            "Remove the terms that it duplicates."
        )
    return columns


def _all_zero(model: Model, columns: Ints) -> Constraints:
    matrix = np.equal.outer(columns, np.arange(len(model.design.coding.names))).astype(float)
    return Constraints(matrix, np.zeros(len(columns)))


def _testable(model: Model, text: str) -> Constraints:
    tested = constraints(text, model.design.coding)
    _check_not_aliased(model, np.flatnonzero(tested.matrix.any(axis=0)).tolist())
    return tested


def _check_not_aliased(model: Model, used: Sequence[int]) -> None:
    if aliased := [model.design.coding.names[at] for at in used if model.solution.is_aliased[at]]:
        raise PdregError(
            f"{listing(aliased, show=str)} is aliased, so it has no estimate to test. "
            "Remove the terms that it duplicates."
        )


def _independent(tested: Constraints) -> Constraints:
    """The constraints without those that the others imply, found by QR with pivoting."""
    if np.count_nonzero(tested.matrix, axis=0).max() == 1:  # no two share a coefficient
        return tested
    lengths = norms(tested.matrix)
    matrix = tested.matrix / lengths[:, None]
    constants = tested.constants / lengths
    balanced = matrix[:, matrix.any(axis=0)]
    balanced = balanced / np.abs(balanced).max(axis=0)
    upper, order = linalg.qr(balanced.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(upper.diagonal()) > _IMPLIED * abs(upper[0, 0]))

    # An implied constraint is a mix of the others, and its constant must be the same mix.
    mix = linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    kept, implied = constants[order[:rank]], constants[order[rank:]]
    slack = _CONSISTENT * (np.abs(kept) @ np.abs(mix) + np.abs(implied))
    if (np.abs(kept @ mix - implied) > slack).any():
        raise PdregError("The constraints contradict each other. Remove one of those that clash.")
    return Constraints(matrix[order[:rank]], kept)
