"""Which penalties are tried, and which of them is taken."""

import numpy as np

from pdreg.arrays import Floats
from pdreg.errors import PdregError
from pdreg.penalized.method import Method
from pdreg.penalized.scoring import Judge, ScoredPath

PATH_LENGTH = 100
# The lasso's path falls from the least penalty that leaves no column to this share of it. With more
# columns than rows it stops sooner, since the fit is then about to pass through every row.
LASSO_REACH, WIDE_LASSO_REACH = 1e-3, 1e-2
# Ridge shrinks a direction by `d / (d + penalty)`, where the variances `d` have a mean of 1. Its
# path runs from where little is left to where it weighs a hundredth of one row.
RIDGE_TOP, RIDGE_BOTTOM_IN_ROWS = 1e3, 1e-2
EXTENSION = 25  # penalties that are added at a time, at the path's own spacing
MOST_EXTENSIONS = 8
# A path is extended no further once a whole extension has gained this little of the variance.
LEVELLED_OFF = 1e-9
_TIED = 1e-12  # errors this close are equal, and the larger penalty is taken


def scored_path(judge: Judge, method: Method) -> tuple[Floats, ScoredPath]:
    """The penalties, falling, with the fit and its error at each."""
    if method.penalties is not None:
        return method.penalties, judge.at(method.penalties)
    penalties = _default_path(judge, method.l1_ratio)
    scored = judge.at(penalties)
    steps = (penalties[1] / penalties[0]) ** np.arange(1, EXTENSION + 1)
    for _ in range(MOST_EXTENSIONS):
        best = _lowest(scored.mse)
        if best == len(penalties) - 1:
            added = penalties[-1] * steps
            parts = [(penalties, scored), (added, more := judge.at(added))]
        elif best == 0 and not method.l1_ratio and judge.whole.covariances.any():
            added = penalties[0] / steps[::-1]  # above the lasso's first, nothing would change
            parts = [(added, more := judge.at(added)), (penalties, scored)]
        else:
            break
        gain = scored.mse[best] - np.fmin.reduce(more.mse)
        penalties = np.concatenate([own for own, _ in parts])
        scored = ScoredPath(*map(np.concatenate, zip(*(own for _, own in parts), strict=True)))
        if not gain > LEVELLED_OFF * judge.whole.response_scale**2:
            break
    return penalties, scored


def chosen_place(scored: ScoredPath, one_se: bool) -> int:
    """The least error; or the largest penalty whose error is within a standard error of that."""
    if len(scored.mse) == 1:
        return 0
    best = _lowest(scored.mse)
    if not one_se:
        return best
    if np.isnan(scored.mse_se[best]):
        raise PdregError("one_se=True needs a standard error, and so two folds or more.")
    return int(np.argmax(scored.mse <= scored.mse[best] + scored.mse_se[best]))


def _lowest(mse: Floats) -> int:
    if np.isnan(mse).all():
        raise PdregError(
            "The penalty cannot be chosen, since no row could be predicted from the others. "
            "Use more rows, or give one penalty."
        )
    return int(np.argmax(mse <= np.nanmin(mse) * (1 + _TIED)))


def _default_path(judge: Judge, l1_ratio: float) -> Floats:
    whole, nobs = judge.whole, judge.whole.nobs
    if l1_ratio:
        top = np.abs(whole.covariances).max(initial=0.0) / l1_ratio or 1.0
        is_wide = whole.size + whole.df_absorbed > nobs
        reach = (WIDE_LASSO_REACH if is_wide else LASSO_REACH) * l1_ratio
    else:
        top, reach = RIDGE_TOP, RIDGE_BOTTOM_IN_ROWS / nobs / RIDGE_TOP
    path: Floats = top * reach ** np.linspace(0, 1, PATH_LENGTH)
    return path
