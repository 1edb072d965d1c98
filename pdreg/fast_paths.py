"""Quicker ways to the same answer, each taken only at the sizes where it pays.

Every choice of method by size goes through a `FastPath`, declared with its reason in its
package's `tuning.py`. So all of them can be listed, and the tests force each on and off.
"""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class FastPath:
    name: str
    least: float = -math.inf
    most: float = math.inf

    def __post_init__(self) -> None:
        FAST_PATHS[self.name] = self

    def pays_at(self, size: float) -> bool:
        return self.least <= size <= self.most


FAST_PATHS: dict[str, FastPath] = {}
