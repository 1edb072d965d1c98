"""The F test between two fits, of which one spans the other."""

from functools import partial

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.inference.covariance import Covariance
from pdreg.inference.hypotheses import FTest, warned_wald
from pdreg.linalg.blocks import build, usual_plan, walk
from pdreg.linalg.evaluate import response_of
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.rows import Rows


def cosines(large: Model, small: Model) -> Array:
    """The products of the two models' orthonormal columns. They must share their rows."""
    if large.solution.nobs != small.solution.nobs:
        raise _differ(f"rows ({large.solution.nobs:,} and {small.solution.nobs:,})")
    return large.source.paired(small.source, partial(_cosines, large.solution, small.solution))


def nested_test(large: Solution, covariance: Covariance, products: Array) -> FTest | None:
    """The test of what the large model adds; None if it does not span the small one."""
    count = products.shape[1]
    escaped = np.abs(products.T @ products - np.eye(count)).max(initial=0.0)
    if count >= large.rank or escaped > max(
        1e-10, large.leverage_slack * (not large.is_well_conditioned)
    ):
        return None
    added = np.linalg.qr(products, "complete")[0][:, count:]
    factor, shift = large.parts.factor, large.basis.response_shift
    fitted = factor[: large.rank, large.basis.layout.response]
    constant = large.constant[: large.rank] @ added  # not 0 if only the large model spans it
    if constant @ constant > 1e-10:
        return warned_wald(covariance, added, fitted @ added + constant * shift * large.weight**0.5)
    return warned_wald(covariance, added, fitted @ added)


def f_test_between(large: Model, covariance: Covariance, small: Model) -> FTest:
    test = nested_test(large.solution, covariance, cosines(large, small))
    if test is None:
        raise PdregError(
            f"{small.design.formula.text!r} and {large.design.formula.text!r} are not nested: an F "
            "test needs one to span the other and more. Use df.reg.compare() for other models."
        )
    return test


def _differ(what: str) -> PdregError:
    return PdregError(
        f"The two fits have different {what}, so an F test between them means nothing. "
        "Use df.reg.compare(), which fits every formula to the same rows."
    )


def _cosines(large: Solution, small: Solution, mine: Rows, theirs: Rows) -> Array:
    if not mine.table.index[mine.at].equals(theirs.table.index[theirs.at]):
        raise _differ("rows")
    if not np.array_equal(response_of(mine, large.basis), response_of(theirs, small.basis)):
        raise _differ("responses")
    weights = [np.ones(len(one)) if one.weights is None else one.weights for one in (mine, theirs)]
    if not np.array_equal(weights[0], weights[1]):
        raise _differ("weights")
    total = np.zeros((large.rank, small.rank))
    plan = usual_plan(small.basis.layout, len(theirs))
    for block in walk(mine, large.basis, spare=large.rank + small.rank):
        partner = build(
            theirs.take(np.arange(block.span.start, block.span.stop)), small.basis, plan
        )
        columns = partner.dot(small.parts.root.T) * weights[0][block.span]
        if large.is_well_conditioned:
            total += (block.sums(columns) @ large.parts.root).T
        else:
            total += block.dot(large.parts.root.T) @ columns.T
    return total
