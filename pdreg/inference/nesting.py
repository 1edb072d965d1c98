"""The F test between two fits, of which one spans the other.

That is judged on the numbers and not on the names, from the cosines between the two designs'
whitened columns. The small design is nested if none of its length escapes the large one.
"""

from functools import partial

import numpy as np

from pdreg.arrays import Floats, orthogonal_complement
from pdreg.errors import PdregError
from pdreg.inference.hypotheses import FTest, wald_test
from pdreg.linalg import Solution
from pdreg.model import Model
from pdreg.rows import Rows
from pdreg.sample import Sample

# The share of a direction's squared length that rounding may put outside a well-conditioned design.
_ESCAPED = 1e-10


def f_test_between(first: Sample, second: Sample) -> FTest:
    small, large = sorted([first, second], key=lambda sample: sample.model.solution.rank)
    test = nested_test(large.model, cosines(large, small))
    if test is None:
        texts = [repr(sample.model.design.formula.text) for sample in (small, large)]
        raise PdregError(
            f"{' and '.join(texts)} are not nested: an F test needs one to span the other and "
            "more. Use df.reg.compare() for other models."
        )
    return test


def cosines(large: Sample, small: Sample) -> Floats:
    """Shape (the large rank, the small rank). The two must have the same rows."""
    solutions = large.model.solution, small.model.solution
    counts = [int(solution.sums.nobs) for solution in solutions]
    if counts[0] != counts[1]:
        raise _differ(f"rows ({counts[0]:,} and {counts[1]:,})")
    return large.source().paired(small.source(), partial(_cosines, *solutions))


def nested_test(large: Model, cosines: Floats) -> FTest | None:
    """The test of what the large model adds; None if it does not span the small one."""
    solution, small_rank = large.solution, cosines.shape[1]
    escaped = np.abs(cosines.T @ cosines - np.eye(small_rank)).max(initial=0.0)
    tolerance = _ESCAPED if solution.whitening.is_well_conditioned else solution.precision
    if small_rank >= solution.rank or escaped > tolerance:
        return None
    added = orthogonal_complement(cosines)
    adds_constant = np.square(solution.constant @ added).sum() > _ESCAPED
    return wald_test(large.covariance, added, solution.effects(centred=not adds_constant) @ added)


def _cosines(large: Solution, small: Solution, mine: Rows, theirs: Rows) -> Floats:
    if not mine.table.index[mine.at].equals(theirs.table.index[theirs.at]):
        raise _differ("rows")
    if not np.array_equal(large.layout.response_of(mine), small.layout.response_of(theirs)):
        raise _differ("responses")
    ones = np.ones(len(mine))
    if not np.array_equal(mine.weighted(ones), theirs.weighted(ones)):
        raise _differ("weights")
    return large.whitening.cosines(small.whitening, mine, theirs)


def _differ(what: str) -> PdregError:
    return PdregError(
        f"The two fits have different {what}, so an F test between them means nothing. "
        "Use df.reg.compare(), which fits every formula to the same rows."
    )
