"""The F test between two fits, of which one spans the other.

That is judged on the numbers and not on the names, from the cosines between the two designs'
whitened columns, C, of shape (the large rank, the small rank). The small design is nested if none
of its length escapes the large one, so that `C'C = I`. Then `I - C C'` projects on what the large
one adds. Fits that absorb different factors share no coordinates, and are tested by their sums of
squares.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pdreg.arrays import Floats, orthonormal_columns, positive
from pdreg.errors import PdregError
from pdreg.fast_paths import FastPath
from pdreg.inference.distributions import f_pvalue
from pdreg.inference.hypotheses import FTest, wald_test, wald_test_beside
from pdreg.linalg import Problem, Solution, Whitening
from pdreg.rows import Rows, in_memory, role
from pdreg.sample import Sample

# The share of a direction's squared length that rounding may put outside a well-conditioned design.
_ESCAPED = 1e-10
_PROBE = role("probe")
# So many more random directions than are sought span those well.
_SPARE_DIRECTIONS = 8
# By the small rank, less the directions of both passes. Beside a large factor, C is huge.
FEW_ADDED = FastPath("find the added directions by projecting random ones", least=200)


def f_test_between(first: Sample, second: Sample) -> FTest:
    small, large = by_rank(first, second)
    if have_same_effects(large, small):
        test = nested_test(large, small)
    elif large.model.covariance.is_classical:
        _check_same_rows(large, small)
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


def nested_test(large: Sample, small: Sample, together: Problem | None = None) -> FTest | None:
    """The test of what the large model adds; None if it does not span the small one.

    The statistics of all their columns `together` spare a pass over the rows.
    """
    model, whitening = large.model, small.model.solution.whitening
    solution, count = model.solution, model.solution.rank - whitening.size
    if count <= 0:
        _check_same_rows(large, small)
        return None
    tolerance = _ESCAPED if solution.whitening.is_well_conditioned else solution.precision
    # An offset in the response costs no digits if both have the constant.
    effects = solution.effects(centred=bool(small.model.solution.sums.df_constant))
    if FEW_ADDED.pays_at(whitening.size - 2 * (count + _SPARE_DIRECTIONS)):
        added, escaped = _added_directions(large, small, together, count)
        return None if escaped > tolerance else wald_test(model.covariance, added, effects @ added)
    cosines = _cosines(large, small, together, whitening)
    if np.abs(cosines.T @ cosines - np.eye(whitening.size)).max(initial=0.0) > tolerance:
        return None
    return wald_test_beside(model.covariance, orthonormal_columns(cosines.T), effects)


def _added_directions(
    large: Sample, small: Sample, together: Problem | None, count: int
) -> tuple[Floats, float]:
    """Orthonormal columns for what the large design adds, and how much of the small one escapes.

    For random columns V, `V - C C'V` spans the former. Any rank beyond `count` is the latter.
    """
    mine, theirs = large.model.solution.whitening, small.model.solution.whitening
    drawn = np.random.default_rng(0).standard_normal((mine.size, count + _SPARE_DIRECTIONS))
    in_small = _cosines(small, large, together, mine.along(drawn))  # C'V
    projected = _cosines(large, small, together, theirs.along(in_small))  # C C'V
    axes, sizes, _ = np.linalg.svd(drawn - projected, full_matrices=False)
    return axes[:, :count], float(sizes[count:].max(initial=0.0)) / mine.size**0.5


def _cosines(first: Sample, second: Sample, together: Problem | None, some: Whitening) -> Floats:
    """Between all the first's whitened coordinates and `some` of the second's."""
    whitening = first.model.solution.whitening
    found = None if together is None else together.cosines(whitening, some)
    return _paired(first, second, partial(whitening.cosines, some)) if found is None else found


def _check_same_rows(large: Sample, small: Sample) -> None:
    _paired(large, small, lambda mine, theirs: 0)


def _paired[T](large: Sample, small: Sample, summarise: Callable[[Rows, Rows], T]) -> T:
    """A pass over both, which must have the same rows."""
    solutions = large.model.solution, small.model.solution
    counts = [int(solution.sums.nobs) for solution in solutions]
    if counts[0] != counts[1]:
        raise _differ(f"rows ({counts[0]:,} and {counts[1]:,})")
    return large.source().paired(small.source(), partial(_if_same_rows, *solutions, summarise))


def _if_same_rows[T](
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
