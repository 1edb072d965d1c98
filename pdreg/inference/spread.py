"""A mean and the squares about it, in a form that merges without cancelling (Chan et al., 1979)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints


class Spread(NamedTuple):
    """Of the weighted values of each label: arrays of shape (labels,)."""

    weight: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> Spread:
        """Of values that all have one label."""
        origin = values[:1] if len(values) else np.zeros(1)
        return cls._about(origin, values, weights, slice(None), lambda own: own.sum(keepdims=True))

    @classmethod
    def by_label(cls, values: Floats, weights: Floats | None, labels: Ints, count: int) -> Spread:
        origins = np.zeros(count)
        origins[labels] = values
        total = partial(np.bincount, labels, minlength=count)
        return cls._about(origins, values, weights, labels, total)  # type: ignore[arg-type]

    @classmethod
    def _about(
        cls,
        origins: Floats,
        values: Floats,
        weights: Floats | None,
        own: Ints | slice,
        total: Callable[[Floats], Floats],
    ) -> Spread:
        """Each origin is one of the values, so that equal values have no spread at all."""
        weights = np.ones(len(values)) if weights is None else weights
        offsets = values - origins[own]
        weight = total(weights)
        mean = np.nan_to_num(total(weights * offsets) / weight)
        return cls(weight, mean + origins, total(weights * np.square(offsets - mean[own])))

    def merged(self, other: Spread) -> Spread:
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        share = np.nan_to_num(other.weight / weight)
        squares = self.squares + other.squares + gap * gap * self.weight * share
        return Spread(weight, self.mean + gap * share, squares)


def merge_pairs[T: (float, Floats)](
    first: tuple[T, Spread], second: tuple[T, Spread]
) -> tuple[T, Spread]:
    """Merge summaries that are some sums and a spread."""
    return first[0] + second[0], first[1].merged(second[1])
