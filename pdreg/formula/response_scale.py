"""The way back from a transformed response, such as `log(y)`, to the column's own units.

If `t = g(y)` is predicted as `m`, then `inverse(m)` is nearer the median of `y` than its mean. The
*smearing* estimate (Duan, 1983) is the mean of `inverse(m + e)` over the training residuals `e`.
For the transforms here that mean needs only two numbers, and no rows:

    mean of inverse(m + e) = inverse(m + shift) + extra

    log, log1p      shift = log(mean(exp(e)))      extra = 0
    sqrt            shift = mean(e)                extra = variance(e)

Means are weighted if the fit is. Nothing here depends on how `m` was found.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from pdreg.arrays import Floats, Numbers
from pdreg.errors import PdregError
from pdreg.formula.design import Design
from pdreg.formula.registry import traits_of
from pdreg.formula.syntax import POSITIONAL, Call, ColumnName
from pdreg.formula.variable import Variable
from pdreg.options import Scale, check_choice
from pdreg.rows import ColumnKey, Rows, Source

_TRANSFORMS: tuple[np.ufunc, ...] = (np.log, np.log2, np.log10, np.log1p, np.sqrt)
# Each logarithm's inverse grows as `exp(rate * t)`.
_RATES = {"log": 1.0, "log2": math.log(2), "log10": math.log(10), "log1p": 1.0}


class Smearing(NamedTuple):
    """What the training rows say of the way back: a number each, or arrays for several fits."""

    shift: Numbers  # on the model's scale
    extra: Numbers  # in the column's units
    column_mean: Numbers  # the prediction to beat


class ResponseScale(NamedTuple):
    """The model's response is `(transform(column) - origin) / unit`."""

    key: str  # of the response's variable
    column: str
    transform: str | None  # the name of numpy's function
    origin: float = 0.0  # these two are a standardized fit's
    unit: float = 1.0

    @classmethod
    def find(cls, variable: Variable) -> ResponseScale | None:
        """By what the function is, whatever it is called. None if there is no way back."""
        expression, transform = variable.expression, None
        if expression.code is not None and not isinstance(call := expression.tree, ColumnName):
            if not (isinstance(call, Call) and call.passing == (POSITIONAL,)):
                return None
            function, argument = call.children
            ufunc = traits_of(variable.known_value(function)).ufunc
            if ufunc is None or ufunc not in _TRANSFORMS or not isinstance(argument, ColumnName):
                return None
            transform = ufunc.__name__
        scale = cls(expression.key, expression.column_names[0], transform)
        if variable.scaling is None:
            return scale
        origin, unit = (values.item() for values in variable.scaling)
        return scale._replace(origin=origin, unit=unit if math.isfinite(unit) else 1.0)

    @classmethod
    def asked(cls, design: Design, scale: str) -> ResponseScale | None:
        """What `scale=` asks to undo; None if that is nothing."""
        if check_choice("scale", scale, get_args(Scale)) == "model":
            return None
        found = cls.find(design.encoder.variables[design.formula.response])
        if found is None:
            raise PdregError(
                f"scale='original' cannot undo {design.formula.response_name}. It undoes numpy's "
                "log, log2, log10, log1p or sqrt of one column, and no function of your own. "
                "Write the response so, assigning what is inside as a column first."
            )
        return None if found.is_identity else found

    @property
    def is_identity(self) -> bool:
        return (self.transform, self.origin, self.unit) == (None, 0.0, 1.0)

    def inverse(self, values: Numbers) -> Floats:
        """From the model's scale to the column's."""
        transformed = np.asarray(self.origin + self.unit * values)
        match self.transform:
            case None:
                return transformed
            case "sqrt":
                return np.asarray(np.square(transformed))
            case "log1p":
                return np.asarray(np.expm1(transformed))
        return np.asarray(np.exp(_RATES[self.transform] * transformed))

    def bound(self, values: Floats) -> Floats:
        """`inverse`, for an end of an interval: one below the lowest root stands for 0."""
        if self.transform == "sqrt":
            values = np.maximum(values, -self.origin / self.unit)
        return self.inverse(values)

    def slope(self, values: Floats) -> Floats:
        """The size of the derivative of `inverse`."""
        transformed = self.origin + self.unit * values
        if self.transform is None:
            return np.where(np.isnan(values), np.nan, self.unit)
        if self.transform == "sqrt":
            return np.asarray(2 * self.unit * np.abs(transformed))
        return np.asarray(self.rate * np.exp(_RATES[self.transform] * transformed))

    @property
    def rate(self) -> float:
        """Of the growth of a logarithm's inverse, on the model's scale; 0 for any other."""
        return _RATES.get(self.transform or "", 0.0) * self.unit

    def actual(self, rows: Rows) -> Floats:
        """The column at some rows that hold the response."""
        return self.inverse(np.asarray(rows[ColumnKey(self.key)], float))

    def mean(self, predicted: Floats, smearing: Smearing) -> Floats:
        """The smearing estimate, from predictions on the model's scale."""
        return np.asarray(self.inverse(predicted + smearing.shift) + smearing.extra)

    def summands(self, resid: Floats, derivative: int = 0) -> Floats:
        """The functions of each residual whose means make a `Smearing`: (functions, ...)."""
        if self.rate:
            return np.asarray(self.rate**derivative * np.exp(self.rate * resid))[None]
        ones = np.ones_like(resid)
        by_derivative = [(resid, resid * resid), (ones, 2 * resid), (0 * ones, 2 * ones)]
        return np.array(by_derivative[derivative])

    def smearing_from(self, means: Floats, column_mean: Numbers) -> Smearing:
        """From the means of `summands`."""
        if self.rate:
            return Smearing(np.log(means[0]) / self.rate, 0.0, column_mean)
        if self.transform is None:
            return Smearing(0.0, 0.0, column_mean)
        mean, mean_square = means
        return Smearing(mean, (mean_square - mean * mean) * self.unit**2, column_mean)

    def sums(self, residuals: Callable[[Rows], Floats], rows: Rows) -> Floats:
        """Of one model's training rows: the weights, the column, and each of `summands`."""
        weights = rows.weighted(np.ones(len(rows)))
        summands = self.summands(residuals(rows).ravel() if len(rows) else weights)
        return np.array([weights.sum(), self.actual(rows) @ weights, *(summands @ weights)])

    def smearing_of_sums(self, sums: Floats) -> Smearing:
        column_mean, *means = sums[1:] / sums[0]
        return Smearing(*map(float, self.smearing_from(np.array(means), column_mean)))

    def smearing(self, source: Source, residuals: Callable[[Rows], Floats]) -> Smearing:
        """From one pass over a model's training rows."""
        return self.smearing_of_sums(source.reduce(partial(self.sums, residuals)))
