"""The record of what a fit learned. It holds no rows.

Tests, ANOVA, predictions and their intervals are functions of this record alone. What needs the
fitted rows, such as residuals or cross-validation, takes them from a `Sample` beside it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pdreg.covariance import Covariance, Estimator
from pdreg.formula.design import Design
from pdreg.formula.prepare import RowRequirements
from pdreg.linalg import Solution


@dataclass(frozen=True)
class Options:
    """Per-row options are held as the names of their columns."""

    estimator: Estimator
    missing: str = "drop"
    weights: str | None = None
    frequency: str | None = None
    time: str | None = None
    unit: str | None = None

    def for_predicting(self) -> "Options":
        """Without the robust errors, which change no prediction."""
        return replace(self, estimator=Estimator("classical"))

    @cached_property
    def requirements(self) -> RowRequirements:
        return RowRequirements(self.weights, self.estimator.label_columns, self.missing)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for _, column in self.requirements.options)


@dataclass(slots=True)
class Model:
    design: Design  # the formula, its columns' types and levels, and what its transforms learned
    options: Options
    solution: Solution
    covariance: Covariance
    n_dropped: int
    gaps: Mapping[str, int]  # how many rows lacked each column
