"""The lasso paths of many small problems together, from one change of columns to the next.

While the active columns `A` and their signs `s` stay, everything is linear in the penalty `t`:

    b = u - t v      where  G_AA u = c_A  and  G_AA v = s
    g = r + t a      where  r = c - G u   and  a = G v

So the next change can be foreseen: a coefficient reaches 0, or a gradient reaches `t` (Efron and
others, 2004). A few columns change less often than the path has penalties, and all the problems
share each call. Ties can lead it astray, so its answers are checked.

Shapes: f problems, p columns in the widest of them, m penalties.
"""

from collections.abc import Sequence

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.standardized import Standardized


def lasso_paths(problems: Sequence[Standardized], penalties: Floats) -> list[Floats | None]:
    """Each one's slopes, of shape (m, its columns); None unless they are shown to be optimal."""
    width = max(problem.size for problem in problems)
    correlations = np.zeros((len(problems), width, width))
    covariances = np.zeros((len(problems), width))
    for place, problem in enumerate(problems):
        size = problem.size
        correlations[place, :size, :size] = problem.correlation_matrix()
        covariances[place, :size] = problem.covariances
    tolerance = tolerances.OPTIMALITY * np.array([[own.response_scale] for own in problems])
    try:
        ends, lines = _segments(correlations, covariances, penalties[-1], tolerance)
    except np.linalg.LinAlgError:
        return [None] * len(problems)

    segment = (ends[:-1, :, None] > penalties).sum(axis=0)  # (f, m)
    own_lines = lines[segment, np.arange(len(problems))[:, None]]  # (f, m, p, 2)
    slopes = own_lines[..., 0] - penalties[:, None] * own_lines[..., 1]
    gradients = covariances[:, None] - slopes @ correlations
    is_optimal = _is_optimal(slopes, gradients, penalties[:, None], tolerance)
    return [
        path[:, : problem.size] if is_right else None
        for path, problem, is_right in zip(slopes, problems, is_optimal, strict=True)
    ]


def _segments(
    correlations: Floats, covariances: Floats, least: float, tolerance: Floats
) -> tuple[Floats, Floats]:
    """The penalty at which each segment ends, (segments, f); its u and v, (segments, f, p, 2)."""
    count, width = covariances.shape
    each, identity = np.arange(count), np.eye(width)
    earlier_first = 1 - tolerances.SAME_COLUMN * np.arange(width)
    targets = np.stack([covariances, np.zeros((count, width))], axis=-1)
    signs = targets[..., 1]
    ends, lines = [], []
    for _ in range(tuning.SEGMENTS_PER_COLUMN * width):
        is_active = signs != 0
        system = np.where(is_active[:, :, None] & is_active[:, None], correlations, identity)
        line = np.linalg.solve(system, targets * is_active[..., None])
        products = correlations @ line
        u, v = line[..., 0], line[..., 1]
        r, a = covariances - products[..., 0], products[..., 1]

        leaves_at = np.where(u * signs < 0, u / v, 0.0)
        # A column that depends on the active ones has r = 0, and stays out.
        enters_at = np.where(np.abs(r) > tolerance, r / (np.sign(r) - a), 0.0) * earlier_first
        changes_at = np.where(is_active, leaves_at, enters_at)
        changing = each, changes_at.argmax(axis=1)
        ends.append(changes_at[changing])
        lines.append(line)
        goes_on = ends[-1] > least
        if not goes_on.any():
            break
        new_signs = np.where(is_active[changing], 0.0, np.sign(r[changing]))
        signs[changing] = np.where(goes_on, new_signs, signs[changing])
    return np.array(ends), np.array(lines)


def _is_optimal(slopes: Floats, gradients: Floats, penalties: Floats, tolerance: Floats) -> Bools:
    """The conditions of `active_set.py`, at every penalty: shape (f,)."""
    excess = np.abs(gradients - penalties * np.sign(slopes))
    excess -= np.where(slopes == 0, penalties, 0.0)
    return np.asarray((excess.max(axis=2) <= tolerance).all(axis=1))
