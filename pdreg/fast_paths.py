"""Quicker ways to the same answer, each taken only at the sizes where it pays.

Every choice of method by size goes through a `FastPath`, declared with its reason in its
package's `tuning.py`. So all of them can be listed, and the tests force each on and off.
"""

import math
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Numbers


@dataclass(slots=True)
class FastPath:
    name: str
    least: float = -math.inf
    most: float = math.inf

    def __post_init__(self) -> None:
        FAST_PATHS[self.name] = self

    def pays_at(self, size: float) -> bool:
        return self.least <= size <= self.most

    def choose(self, size: Numbers, taken: float, otherwise: float) -> Numbers:
        """One of two settings for a size, or for each of a stack's sizes."""
        if isinstance(size, np.ndarray):
            return np.where((self.least <= size) & (size <= self.most), taken, otherwise)
        return taken if self.pays_at(size) else otherwise


FAST_PATHS: dict[str, FastPath] = {}
