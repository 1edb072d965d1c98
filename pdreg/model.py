"""The record of what a fit learned. It holds no rows.

Tests, ANOVA, predictions and their intervals are functions of this record alone. What needs the
fitted rows, such as residuals or cross-validation, takes them from a `Sample` beside it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from pdreg.covariance import Classical, Covariance, CovarianceOptions, Estimator
from pdreg.formula.design import Design
from pdreg.formula.prepare import RowRequirements
from pdreg.formula.response_scale import Smearing
from pdreg.linalg import LinearSolution, Solution

ONE_COLUMN_OPTIONS = ("weights", "frequency", "time", "unit")
_NOTHING_ASKED = CovarianceOptions()


@dataclass(frozen=True)
class Options:
    """Per-row options are held as the names of their columns."""

    estimator: Estimator
    missing: str = "drop"
    weights: str | None = None
    frequency: str | None = None
    time: str | None = None
    unit: str | None = None
    asked: CovarianceOptions = _NOTHING_ASKED  # what the estimator was chosen from

    def for_predicting(self) -> Options:
        """Without the robust errors, which change no prediction."""
        return replace(self, estimator=Classical())

    @cached_property
    def requirements(self) -> RowRequirements:
        labels = self.estimator.label_columns
        return RowRequirements(
            self.weights, labels, self.missing, self.frequency, self.time, self.unit
        )

    @cached_property
    def per_row(self) -> tuple[tuple[str, str], ...]:
        """Each per-row option that was given, with its column."""
        own = [(option, getattr(self, option)) for option in ONE_COLUMN_OPTIONS]
        given = [(option, column) for option, column in own if column is not None]
        return tuple(dict.fromkeys([*given, *self.estimator.label_columns]))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for _, column in self.per_row)


class LinearModel(Protocol):
    """What predicting and scoring ask of a record. A `Model` has it, as does a `PenalizedModel`."""

    design: Design
    options: Options
    n_dropped: int
    gaps: Mapping[str, int]
    smearing: Smearing | None

    @property
    def solution(self) -> LinearSolution: ...


@dataclass(slots=True)
class Model:
    design: Design  # the formula, its columns' types and levels, and what its transforms learned
    options: Options
    solution: Solution
    covariance: Covariance
    n_dropped: int
    gaps: Mapping[str, int]  # how many rows lacked each column
    # Of a transformed response. `Sample` finds it when first asked, or before the rows go.
    smearing: Smearing | None = None
