"""The F test between two fits, of which one spans the other.

That is judged on the numbers and not on the names, from the cosines between the two designs'
whitened columns. The small design is nested if none of its length escapes the large one. Fits that
absorb different factors share no coordinates, and are tested by their sums of squares.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from pdreg.arrays import Floats, orthogonal_complement, positive
from pdreg.errors import PdregError
from pdreg.inference.distributions import f_pvalue
from pdreg.inference.hypotheses import FTest, wald_test
from pdreg.linalg import Solution
from pdreg.model import Model
from pdreg.rows import Rows, in_memory, role
from pdreg.sample import Sample

# The share of a direction's squared length that rounding may put outside a well-conditioned design.
_ESCAPED = 1e-10
_PROBE = role("probe")

T = TypeVar("T")


def f_test_between(first: Sample, second: Sample) -> FTest:
    small, large = by_rank(first, second)
    if have_same_effects(large, small):
        test = nested_test(large.model, cosines(large, small))
    elif large.model.covariance.is_classical:
        _paired(large, small, lambda mine, theirs: 0)
        test = nested_by_squares(large, small)
    else:
        raise PdregError(
            "Robust errors do not cover absorbed effects, so fits that absorb different factors "
            "have only the classical F test. Call update(cov_type='classical') on the larger."
        )
    if test is None:
        texts = [repr(sample.model.design.formula.text) for sample in (small, large)]
        raise PdregError(
            f"{' and '.join(texts)} are not nested: an F test needs one to span the other and "
            "more. Use df.reg.compare() for other models."
        )
    return test


def by_rank(first: Sample, second: Sample) -> list[Sample]:
    return sorted([first, second], key=lambda sample: float(sample.model.solution.sums.rank))


def have_same_effects(first: Sample, second: Sample) -> bool:
    return set(first.model.solution.layout.absorbed) == set(second.model.solution.layout.absorbed)


def cosines(large: Sample, small: Sample) -> Floats:
    """Shape (the large rank, the small rank)."""
    whitening, other = large.model.solution.whitening, small.model.solution.whitening
    return _paired(large, small, partial(whitening.cosines, other))


def nested_by_squares(large: Sample, small: Sample) -> FTest | None:
    """`F = (RSS_small - RSS_large) / df / sigma**2`; None unless the large spans the small."""
    mine, theirs = large.model.solution.sums, small.model.solution.sums
    df = int(mine.rank - theirs.rank)
    if not df or not _spans(large, small):
        return None
    df_resid = float(mine.df_resid)
    gain = (theirs.resid_norm / positive(mine.sigma)) ** 2 - df_resid
    f_value = float(np.maximum(gain, 0)) / df
    return FTest(f_value, float(f_pvalue(f_value, df, df_resid)), df, df_resid)


def _spans(large: Sample, small: Sample) -> bool:
    """The small design's fit to noise is a random direction in it. Does the large one fit that?"""
    noisy = small.source().numbered()[0].derive(_with_noise)
    probe = small.model.solution.refit(noisy, response=_PROBE)
    if large.source() is small.source():
        source = noisy.derive(lambda rows: rows.adding({_PROBE: probe.fitted_values(rows)}))
    else:
        task = "An F test between fits that absorb different factors"
        values = probe.fitted_values(in_memory(noisy, task))
        source = large.source().derive(partial(Rows.adding, added={_PROBE: values}))
    sums = large.model.solution.refit(source, response=_PROBE).sums
    return not sums.unexplained > _ESCAPED


def _with_noise(rows: Rows) -> Rows:
    return rows.adding({_PROBE: np.random.default_rng(rows.offset).normal(size=len(rows))})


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


def _paired(large: Sample, small: Sample, summarise: Callable[[Rows, Rows], T]) -> T:
    """A pass over both, which must have the same rows."""
    solutions = large.model.solution, small.model.solution
    counts = [int(solution.sums.nobs) for solution in solutions]
    if counts[0] != counts[1]:
        raise _differ(f"rows ({counts[0]:,} and {counts[1]:,})")
    return large.source().paired(small.source(), partial(_if_same_rows, *solutions, summarise))


def _if_same_rows(
    large: Solution, small: Solution, summarise: Callable[[Rows, Rows], T], mine: Rows, theirs: Rows
) -> T:
    if not mine.table.index[mine.at].equals(theirs.table.index[theirs.at]):
        raise _differ("rows")
    if not np.array_equal(large.layout.response_of(mine), small.layout.response_of(theirs)):
        raise _differ("responses")
    ones = np.ones(len(mine))
    if not np.array_equal(mine.weighted(ones), theirs.weighted(ones)):
        raise _differ("weights")
    for key, _ in set(large.layout.absorbed) & set(small.layout.absorbed):
        if not np.array_equal(mine[key], theirs[key]):
            raise _differ("levels in an absorbed factor")
    return summarise(mine, theirs)


def _differ(what: str) -> PdregError:
    return PdregError(
        f"The two fits have different {what}, so an F test between them means nothing. "
        "Use df.reg.compare(), which fits every formula to the same rows."
    )
