"""HAC: for errors that may be correlated with those near them in time (Newey and West, 1987).

    meat = n / (n - rank) * sum over t and j of (1 - |j| / (lags + 1)) s[t] s[t + j]'

for `|j| <= lags`, where `s[t]` is the sum of `w e z` over the rows of time t. With several rows at
a time, that allows any correlation among them (Driscoll and Kraay, 1998), and tests have T - 1
degrees of freedom for T times.

Whole numbers and Periods keep their distances, so a time without rows has a score of 0. Other
times, and rows without a time, are one step from the one before.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from pdreg.arrays import Array, Floats, Ints, Numbers, positive
from pdreg.covariance.blind import Clustering, Nested
from pdreg.covariance.bordered import BorderedCovariance
from pdreg.covariance.crossing import blind_beside_levels, crossing_meat
from pdreg.covariance.estimator import Estimator
from pdreg.covariance.matrix import Covariance
from pdreg.covariance.visible import rules_out_blindness, visibility
from pdreg.errors import PdregError, counted
from pdreg.linalg import (
    MovingProducts,
    Solution,
    Sparse,
    SumsOfSquares,
    WhitenedProducts,
    moving_products,
    sparse_of,
)
from pdreg.options import described
from pdreg.rows import FREQUENCY, POSITION, Rows, Source, role, with_positions
from pdreg.sources.timeline import Timeline, check_evenly_counted, places_in_time, timeline_of

# Each row's place among the times in use.
TIME_CODE = role("time", 1)


@dataclass(frozen=True)
class Autocorrelated(Estimator):
    time: str | None = None  # its column
    given_lags: int | None = None
    count: int = 0  # of times
    # The steps from each time to the next; None if all are 1.
    steps: Ints | None = field(default=None, compare=False)

    @property
    def label_columns(self) -> tuple[tuple[str, str], ...]:
        return () if self.time is None else (("time", self.time),)

    @property
    def unit(self) -> str:
        return "row" if self.time is None else "time"

    @property
    def lags(self) -> int:
        """By default `floor(4 (T / 100) ** (2 / 9))` (Newey and West, 1994)."""
        if self.given_lags is not None:
            return self.given_lags
        return int(round(4 * (self.count / 100) ** (2 / 9), 9))

    @property
    def can_be_resampled(self) -> bool:
        return False

    def describe(self) -> str:
        order = "the rows' order" if self.time is None else described(self.time)
        is_known = self.count or self.given_lags is not None
        how_many = f", {counted(self.lags, 'lag')}" if is_known else ""
        return f"Errors and tests are robust to autocorrelation in {order} ({self.name}{how_many})."

    def prepare(self, source: Source) -> tuple[Source, Self]:
        if self.time is None:
            if source.first(lambda rows: FREQUENCY in rows.values):
                raise PdregError(
                    "cov_type='HAC' with frequency= needs time=: a row's copies have no order."
                )
            count, steps = source.reduce(len), None
        else:
            timeline = timeline_of(source, self.time)
            check_evenly_counted(timeline.times, timeline.is_regular)
            source = source.derive(partial(_with_time_codes, self.time, timeline.times))
            count, steps = len(timeline.times), _steps_between(timeline)
        if count < 2:
            raise PdregError("cov_type='HAC' needs at least two times. Use cov_type='HC3'.")
        span = count if steps is None else int(steps.sum()) + 1
        if self.given_lags is not None and self.given_lags >= span:
            raise PdregError(
                f"lags={self.given_lags} reaches beyond the data, which spans "
                f"{counted(span, 'time')}. Use fewer, or leave lags= out."
            )
        return source, replace(self, count=count, steps=steps)

    def degrees_of_freedom(self, sums: SumsOfSquares) -> Numbers:
        return float(self.count - 1) if self.count < sums.nobs else positive(sums.df_resid)

    def measure(self, solution: Solution, source: Source) -> Covariance:
        sums, most = solution.sums, self.count - 1
        correction, df = float(sums.nobs / sums.df_resid), self.degrees_of_freedom(sums)
        if solution.whitening.large_factor is not None:
            timed, times = self._as_clusters(source)
            if Nested.of(solution, timed, times).span is not None:  # the factor crosses the times
                bordered = crossing_meat(solution, timed, times, self.lags, self._spacing())
                bordered = bordered.times(correction)
                blind = blind_beside_levels(solution, timed, times)
                return BorderedCovariance.of(sums.sigma, df, bordered, blind, None, most)
        in_order = self._in_order_of_rows if self.time is None else self._in_order_of_time
        meat, visible = in_order(solution, source)
        return Covariance.of_meat(sums.sigma, df, meat.times(correction), visible, None, most)

    def _as_clusters(self, source: Source) -> tuple[Source, Clustering]:
        if self.time is None:
            return source.numbered()[0].derive(with_positions), Clustering(POSITION, self.count)
        return source, Clustering(TIME_CODE, self.count)

    def _spacing(self) -> Sparse | None:
        """Each time's place among even steps: shape (places, times). None if no step is missing.

        Times over `lags` apart share no window, so longer gaps are shortened.
        """
        if self.steps is None:
            return None
        places = np.append(0, np.minimum(self.steps, self.lags + 1).cumsum())
        times = np.arange(self.count)
        return sparse_of(np.ones(self.count), places, times, (places[-1] + 1, self.count))

    def _in_order_of_time(
        self, solution: Solution, source: Source
    ) -> tuple[WhitenedProducts, Floats | None]:
        visible, _, (way,) = visibility(solution, source, [Clustering(TIME_CODE, self.count)])
        scores = way.scores(visible)
        if (spacing := self._spacing()) is not None:
            scores = (spacing @ scores.T).T
        meat = _bartlett(MovingProducts.of(scores, self.lags))
        return meat._replace(term_sizes=meat.term_sizes + way.meat(visible).term_sizes), visible

    def _in_order_of_rows(
        self, solution: Solution, source: Source
    ) -> tuple[WhitenedProducts, Floats | None]:
        sigma = float(solution.sums.sigma)
        of_rows = partial(moving_products, solution.whitening, solution.residuals, sigma, self.lags)
        meat = _bartlett(source.reduce(of_rows, MovingProducts.followed_by))
        if not solution.layout.absorbed and rules_out_blindness(meat, self.count):
            return meat, None
        numbered, rows = self._as_clusters(source)
        visible = visibility(solution, numbered, [rows]).visible
        return meat if visible is None else meat.along(visible), visible


def _bartlett(products: MovingProducts) -> WhitenedProducts:
    return WhitenedProducts.of(products.matrix / (products.lags + 1))


def _with_time_codes(name: str, times: Array, rows: Rows) -> Rows:
    return rows.adding({TIME_CODE: places_in_time(name, times, rows)})


def _steps_between(timeline: Timeline) -> Ints | None:
    """The distances of regular times, in the largest unit that measures them all."""
    distances = np.diff(timeline.times)
    if not timeline.is_regular or len(distances) == 0 or distances.min() == distances.max():
        return None
    return np.asarray(distances // np.gcd.reduce(distances))
