"""A mean and the squares about it, in a form that merges without cancelling."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array


class Spread(NamedTuple):
    """Of some weighted values; or, as arrays, of those of each label."""

    weight: Any
    mean: Any
    squares: Any

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> "Spread":
        weights = np.ones(len(values)) if weights is None else weights
        return cls._from_sums(values, weights, values[:1].sum(), np.sum, ())

    @classmethod
    def by_label(cls, values: Array, weights: Array | None, labels: Array, count: int) -> "Spread":
        weights, origins = np.ones(len(values)) if weights is None else weights, np.zeros(count)
        origins[labels] = values
        return cls._from_sums(
            values, weights, origins, partial(np.bincount, labels, minlength=count), labels
        )

    @classmethod
    def _from_sums(
        cls, values: Array, weights: Array, origin: Any, total: Any, own: Any
    ) -> "Spread":
        """The origin is one of the values, so that equal values have no spread at all."""
        weight, offsets = total(weights), values - origin[own]
        mean = np.nan_to_num(total(weights * offsets) / weight)
        return cls(weight, mean + origin, total(weights * np.square(offsets - mean[own])))

    def merged(self, other: "Spread") -> "Spread":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = np.nan_to_num(other.weight / weight)
        squares = self.squares + other.squares + gap * gap * self.weight * share
        return Spread(weight, self.mean + gap * share, squares)


def merge_pairs(first: tuple[Any, Spread], second: tuple[Any, Spread]) -> tuple[Any, Spread]:
    """Merge summaries that are some sums and a spread."""
    return first[0] + second[0], first[1].merged(second[1])
