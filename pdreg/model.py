"""The record of a fit. Every statistic is a function of it."""

from dataclasses import dataclass
from typing import Any

from pdreg.formula.design import Design
from pdreg.formula.prepare import RowRequirements
from pdreg.linalg.solve import Solution
from pdreg.rows import Source


@dataclass(frozen=True)
class Options:
    requirements: RowRequirements
    cov_type: str  # "classical", "HC0" to "HC3", or "CR1"


@dataclass(frozen=True)
class Model:
    design: Design
    solution: Solution
    source: Source
    options: Options
    clusters: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        needs = self.options.requirements
        extra = [name for name in (needs.weights, needs.cluster) if name is not None]
        source = self.source.narrowed(
            [*self.design.formula.columns, *extra], self.design.encoder.variables
        )
        return Model, (self.design, self.solution, source, self.options, self.clusters)
