"""The effects' share of a row's leverage: `d' inv(D'WD) d`, where `d` marks the row's levels.

Let the row be in level `g` of the largest factor, whose rows have the weight `w` and the mean `m`
of the other dummies. With `e` the row's own other dummies, and S as in `reduced.py`, that share is

    1 / w + (e - m)' inv(S) (e - m)

So the largest factor may have any number of levels, but `inv(S)` is dense.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
lazy from scipy import sparse

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.absorbed.reduced import Reduced
from pdreg.linalg.sparse import Sparse
from pdreg.linalg.triangular import symmetric_inverse
from pdreg.rows import ColumnKey, Rows


class EffectLeverage:
    """As in `effects.py`, one more code for each factor stands for the mean over its levels."""

    def __init__(self, keys: Sequence[ColumnKey], reduced: Reduced) -> None:
        self._keys = keys
        self._levels = int(np.count_nonzero(reduced.weights))
        # Its tables can have an entry for each row, so they are kept only if they can be used.
        self._reduced = reduced if self._levels <= tolerances.MOST_LEVELS_FOR_LEVERAGE else None

    @property
    def is_available(self) -> bool:
        return self._reduced is not None

    def require(self) -> Reduced:
        if self._reduced is None:
            raise PdregError(
                "loo(), augment(), predict_interval(), HC2 and HC3 need leverages, which are not "
                "available when the absorbed factors after the largest have over "
                f"{tolerances.MOST_LEVELS_FOR_LEVERAGE:,} levels. These have {self._levels:,}. "
                "Absorb fewer, or use cv(), resid, predict(), cluster= or HC1."
            )
        return self._reduced

    def of_rows(self, rows: Rows) -> Floats:
        """For a weight of 1."""
        reduced = self.require()
        levels = rows[self._keys[reduced.largest]]
        shares = _shares(reduced, reduced.largest)
        inverse_weights = reduced.inverse_weights
        leverage = np.append(inverse_weights, np.square(shares) @ inverse_weights).take(levels)
        if not reduced.spans:
            return leverage
        places = [self._places(reduced, factor, rows) for factor in reduced.spans]
        for first, second in product(places, repeat=2):
            leverage += self._inverse[first, second]
        return leverage + self._terms_of_means(levels, places)

    def _places(self, reduced: Reduced, factor: int, rows: Rows) -> Ints:
        """Of each row's level in `_inverse`."""
        span = reduced.spans[factor]
        mean = len(reduced.weights) + list(reduced.spans).index(factor)
        places = np.append(np.arange(span.start, span.stop), mean)
        return np.asarray(places.take(rows[self._keys[factor]]))

    def _terms_of_means(self, levels: Ints, places: list[Ints]) -> Floats:
        """`m' inv(S) m - 2 e' inv(S) m`, for a few levels of the largest factor at a time."""
        terms, order = np.empty(len(levels)), levels.argsort(kind="stable")
        distinct, starts, inverse = np.unique(levels[order], return_index=True, return_inverse=True)
        starts = np.append(starts, len(levels))
        step = tuning.BATCH_NUMBERS // len(self._inverse) + 1
        for first in range(0, len(distinct), step):
            means = self._means[distinct[first : first + step]]
            solved = np.asarray(means @ self._inverse[: means.shape[1]])
            squares = means.multiply(solved[:, : means.shape[1]]) @ np.ones((means.shape[1], 1))
            span = slice(starts[first], starts[min(first + step, len(distinct))])
            at, own = order[span], inverse[span] - first
            terms[at] = np.asarray(squares).ravel()[own] - 2 * sum(
                solved[own, each[at]] for each in places
            )
        return terms

    @cached_property
    def _means(self) -> Sparse:
        """`m` for each level of the largest factor, and then their mean."""
        reduced = self.require()
        means = reduced.mean_dummies()
        overall = sparse.csr_array((_shares(reduced, reduced.largest) @ means)[None])
        return sparse.csr_array(sparse.vstack([means, overall]))

    @cached_property
    def _inverse(self) -> Floats:
        """`inv(S)`, 0 at pinned levels; and then a row and a column for each factor's mean."""
        reduced = self.require()
        size, free = len(reduced.weights), np.flatnonzero(reduced.is_free)
        inverse = np.zeros((size + len(reduced.spans),) * 2)
        inverse[np.ix_(free, free)] = symmetric_inverse(reduced.matrix()[free][:, free].toarray())
        for mean, (factor, span) in enumerate(reduced.spans.items(), size):
            inverse[mean] = _shares(reduced, factor) @ inverse[span]
            inverse[:, mean] = inverse[:, span] @ _shares(reduced, factor)
        return inverse


def _shares(reduced: Reduced, factor: int) -> Floats:
    counts = reduced.tables.counts[factor]
    return np.asarray(counts / counts.sum())


class DroppedLeverage(EffectLeverage):
    """That of a fit which was saved without its tables of pairs."""

    def __init__(self) -> None:
        self._reduced = None

    def require(self) -> Reduced:
        raise PdregError(
            "predict_interval() is not available on this loaded fit: its absorbed factors have so "
            "many pairs of levels that a table of them would be as large as the data. Use "
            "predict(), or fit again with update(data=...)."
        )
