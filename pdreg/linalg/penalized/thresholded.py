"""The lasso and the elastic net beside a factor of many levels, by steps in the border alone.

In the terms of `arrow.py`, and given the border's slopes `b`, each dummy's slope is a soft
threshold of its *residual* `r = c_levels - B b`:

    (r - l1 s) / (d + l2)     or 0 if |r| <= l1. The level's *side* s is the sign of that slope

What is left to minimise over `b` is smooth but for its own penalty, as Huber's loss is. While no
level changes sides it is a lasso of the border's size, with `w = |s| / (d + l2)` and

    G = C + l2 I - B' diag(w) B          c = c_border - B' (w (c_levels - l1 s))

A step solves that, and is cut short where the true objective stops falling (Madsen and Nielsen,
1990). Any number of levels may change sides in one step.
"""

import numpy as np
from scipy.linalg import blas

from pdreg.arrays import Floats, Ints
from pdreg.linalg.penalized.active_columns import ActiveColumns
from pdreg.linalg.penalized.active_set import Descent
from pdreg.linalg.penalized.arrow import Arrow
from pdreg.linalg.penalized.gradients import FromCorrelations
from pdreg.linalg.penalized.standardized import Standardized


class Thresholded(Descent):
    def __init__(self, problem: Standardized, l1_ratio: float, arrow: Arrow) -> None:
        super().__init__(problem, l1_ratio)
        self._arrow, size = arrow, len(arrow.corner)
        self._slopes: Floats = np.zeros(size)
        self._rate: Floats = np.zeros(size)  # of their change with the penalty
        self._correlations = np.empty((size, size))
        self._products = FromCorrelations(arrow.covariances, self._correlations)
        self._active = ActiveColumns(self._products, size, free=1)
        self._start_with(0.0)

    def _start_with(self, l2: float) -> None:
        """The border's lasso with every side at 0. Its `c` is `covariances + l1 * pulls`."""
        arrow, self._l2 = self._arrow, l2
        self._sides: Ints = np.zeros(len(arrow.diagonal), np.int8)
        self._weights = 1 / (arrow.diagonal + l2)
        self._correlations[:] = arrow.corner
        self._correlations.flat[len(arrow.corner) + 1 :: len(arrow.corner) + 1] += l2
        self._covariances, self._pulls = arrow.covariances.copy(), np.zeros(len(arrow.corner))

    def _follow(self, penalties: Floats, slopes: Floats) -> int:
        arrow = self._arrow
        for out, penalty in zip(slopes, penalties.tolist(), strict=True):
            l1, l2 = penalty * self._l1_ratio, penalty * (1 - self._l1_ratio)
            if l2 != self._l2:
                self._start_with(l2)
            last, change, self._penalty = self._slopes, penalty - self._penalty, penalty
            guess = last + change * self._rate  # the path is nearly straight
            guess[1:][guess[1:] * last[1:] <= 0] = 0.0  # but no slope passes through 0
            self._slopes, residuals = self._solve(guess, l1)
            if change:
                self._rate = (self._slopes - last) / change
            beyond = residuals - residuals.clip(-l1, l1)
            beyond[np.abs(beyond) <= self._tolerance] = 0.0
            arrow.write(beyond * self._weights, self._slopes, out)
        return len(penalties)

    def _solve(self, slopes: Floats, l1: float) -> tuple[Floats, Floats]:
        """The border's slopes, from a guess at them, and the levels' residuals."""
        active, residuals = self._active, self._arrow.residuals(slopes)
        for _ in self._steps():
            self._take_sides(_sides_of(residuals, l1))
            gradient = self._covariances + l1 * self._pulls - self._correlations.dot(slopes)
            entering = np.sign(gradient) * (np.abs(gradient) > l1 + self._tolerance)
            signs = np.where(slopes, np.sign(slopes), entering)
            signs[0] = 0.0  # the intercept is free
            at = np.append(0, signs.nonzero())
            excess = gradient - l1 * signs
            if self._is_met(excess[at], slopes):
                break

            active.clear()
            active.enter(at, signs[at], self._products.vectors(at))
            active.slopes[:] = slopes[at]
            active.descend(excess[at])
            ends = np.zeros(len(slopes))
            ends[active.at] = active.slopes
            step, at_ends = ends - slopes, self._arrow.residuals(ends)
            share = self._best_share(step, excess, residuals, at_ends, l1)
            if share < 1:
                ends, at_ends = slopes + share * step, residuals + share * (at_ends - residuals)
            slopes, residuals = ends, at_ends
        return slopes, residuals

    def _take_sides(self, sides: Ints) -> None:
        """Bring the border's lasso up to date, from the levels that have changed."""
        (changed,) = (sides != self._sides).nonzero()
        if len(changed):
            new, old = sides[changed], self._sides[changed]
            rows, weights = self._arrow.border.take(changed, axis=0), self._weights[changed]
            added = rows.T * (weights * (np.abs(new) - np.abs(old)))  # (k, changed)
            # `correlations -= added @ rows`, in place: making the product would take as long again.
            blas.dgemm(-1.0, rows.T, added.T, beta=1.0, c=self._correlations.T, overwrite_c=True)
            self._covariances -= added.dot(self._arrow.level_covariances[changed])
            self._pulls += (weights * (new - old)).dot(rows)
            self._sides = sides

    def _best_share(
        self, step: Floats, excess: Floats, starts: Floats, ends: Floats, l1: float
    ) -> float:
        """The share of a step at which the objective is least, from the residuals at its ends.

        The objective's derivative is linear, with a kink wherever a residual passes `l1` or `-l1`.
        """
        (changed,) = (_sides_of(ends, l1) != self._sides).nonzero()
        if not len(changed):
            return 1.0
        starts, moves = starts[changed], ends[changed] - starts[changed]
        ahead = l1 * np.sign(moves)
        # A level adds to the curvature from where its side becomes 0 to where it ceases to be.
        kinks = np.concatenate([(-ahead - starts) / moves, (ahead - starts) / moves])
        added = np.square(moves) * self._weights[changed]
        bends = np.concatenate([added * (self._sides[changed] != 0), -added])
        order = kinks.argsort()
        kinks = np.concatenate([[0.0], kinks[order].clip(0, 1), [1.0]])
        curvatures = np.append(max(step.dot(self._correlations.dot(step)), 0.0), bends[order])
        rises = np.append(0.0, curvatures.cumsum().clip(0) * np.diff(kinks)).cumsum()
        return float(np.interp(excess.dot(step), rises, kinks))


def _sides_of(residuals: Floats, l1: float) -> Ints:
    return (residuals > l1).view(np.int8) - (residuals < -l1).view(np.int8)
