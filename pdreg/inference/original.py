"""Predictions and intervals in the response column's own units, for any kind of model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, power_of_two_near
from pdreg.formula.response_scale import ResponseScale, Smearing
from pdreg.sources.columns import FloatSeries


class WayBack(NamedTuple):
    """One model's."""

    scale: ResponseScale
    smearing: Smearing

    @property
    def unit(self) -> float:
        """A power of two near the column's size: errors over it can be squared."""
        return power_of_two_near(abs(float(self.smearing.column_mean)) or 1.0)

    def mean(self, predicted: Floats) -> Floats:
        return self.scale.mean(predicted, self.smearing)

    def predictions(self, predicted: FloatSeries) -> FloatSeries:
        def of_partition(part: FloatSeries) -> FloatSeries:
            return pd.Series(self.mean(np.asarray(part)), part.index, name=part.name, copy=False)

        series: FloatSeries = _by_partition(of_partition, predicted)
        return series

    def intervals(self, table: pd.DataFrame, kind: str) -> pd.DataFrame:
        """A new row lies between the ends transformed back; the mean, between the ends smeared.

        The error is by the delta method. It and the mean's interval take the smearing as known.
        """
        scale, (shift, extra, _) = self

        def of_partition(part: pd.DataFrame) -> pd.DataFrame:
            fitted, error, *ends = part.to_numpy().T
            mean = self.mean(fitted)
            if kind == "prediction":
                low, high = map(scale.bound, ends)
            else:
                low = scale.bound(ends[0] + shift) + extra
                high = np.maximum(*map(self.mean, ends))  # a negative root has a square too
            columns = [mean, error * scale.slope(fitted + shift), low, high]
            return pd.DataFrame(np.transpose(columns), part.index, part.columns)

        found: pd.DataFrame = _by_partition(of_partition, table)
        return found


def _by_partition(compute: Callable[[Any], Any], values: Any) -> Any:
    if isinstance(values, pd.Series | pd.DataFrame):
        return compute(values)
    return values.map_partitions(compute, meta=values._meta)
