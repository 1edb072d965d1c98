"""A fit again, with every numeric variable at mean 0 and standard deviation 1."""

from functools import partial

import numpy as np

from pdreg.errors import warn
from pdreg.fitting import BoundFormula, fit_model
from pdreg.formula.variable import Scaling
from pdreg.inference.spread import Spread
from pdreg.interpretation import tolerances
from pdreg.model import Model
from pdreg.row_options import with_changed_options
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sample import Sample
from pdreg.sources.columns import Numeric


def standardized(model: Model, source: Source) -> Sample:
    """The deviation is `sqrt(sum(w (x - mean)**2) / sum(w) * n / (n - 1))`."""
    encoder, nobs = model.design.encoder, float(model.solution.sums.nobs)
    widths = {key: kind.width for key, kind in encoder.kinds.items() if isinstance(kind, Numeric)}
    keys = [ColumnKey(key, place) for key, width in widths.items() for place in range(width)]
    spreads = source.reduce(
        partial(_spreads, keys),
        lambda first, second: list(map(Spread.merged, first, second, strict=True)),
    )
    by_key = dict(zip(keys, spreads, strict=True))

    variables = dict(encoder.variables)
    for key, width in widths.items():
        own = [by_key[ColumnKey(key, place)] for place in range(width)]
        weight, means, squares = np.hstack(own)
        deviations = np.sqrt(squares / weight * nobs / max(nobs - 1, 1))
        rounding = encoder.kinds[key].rounding  # type: ignore[union-attr]
        varies = deviations > tolerances.ROUNDINGS * rounding * np.abs(means)
        scaling = Scaling(means, np.where(varies, deviations, np.inf))
        variables[key] = variables[key].scaled(scaling)
    raw, options = with_changed_options(source.restarted(), model.options, {}, is_same_data=True)
    sample = fit_model(raw, BoundFormula(model.design.formula, variables), options)
    if (
        abs(float(sample.model.solution.sums.r2) - float(model.solution.sums.r2))
        > tolerances.SAME_R2
    ):
        warn(
            "Centring has changed the model, and not just its units: it lacks an intercept, or a "
            "margin of an interaction. Add those, as in 'y ~ x * g', to keep the fit as it is."
        )
    return sample


def _spreads(keys: list[ColumnKey], rows: Rows) -> list[Spread]:
    return [Spread.of(np.asarray(rows[key], float), rows.weights) for key in keys]
