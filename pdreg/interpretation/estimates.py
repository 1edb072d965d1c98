"""From combinations of the coefficients to a table with `tidy()`'s columns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats
from pdreg.errors import listing, warn
from pdreg.inference.distributions import T_COLUMNS
from pdreg.linalg import Combinations
from pdreg.model import Model
from pdreg.sources.columns import Index
from pdreg.sources.frame import labels


class Estimates(NamedTuple):
    """Arrays of shape (k,). All are NaN where the design cannot estimate one."""

    values: Floats
    errors: Floats
    df: Floats

    @classmethod
    def of(cls, model: Model, found: Combinations, index: Index) -> Estimates:
        covariance, is_estimable = model.covariance, found.is_estimable
        vectors = found.vectors
        if not np.isfinite(vectors.sum()):
            vectors = np.nan_to_num(vectors)
        errors = covariance.standard_errors(vectors)
        errors[~vectors.any(axis=1)] = 0.0  # the model makes it 0, whatever the data
        is_blind = np.isnan(errors) & is_estimable & (covariance.sigma > 0)
        sentences = []
        if not is_estimable.all():
            sentences.append(
                f"NaN for {_named(index, ~is_estimable)}: the fitted rows cannot estimate that, "
                "because a combination of levels has no rows, or a column is aliased."
            )
        if is_blind.any():
            sentences.append(
                f"The robust error of {_named(index, is_blind)} is NaN: it involves a "
                "coefficient that one row or cluster decides alone."
            )
        warn(*sentences)
        df = np.broadcast_to(covariance.degrees_of_freedom(vectors), errors.shape)
        unknown = np.where(is_estimable, 0.0, np.nan)
        return cls(found.estimates + unknown, errors + unknown, df)


def as_table(parts: Sequence[Mapping[str, Floats]], index: Index) -> pd.DataFrame:
    """Some `t_table`s, one under another."""
    values = [np.concatenate([part[name] for part in parts]) for name in T_COLUMNS]
    return pd.DataFrame(np.transpose(values), index, labels(T_COLUMNS))


def _named(index: Index, is_chosen: Bools) -> str:
    return listing(index[is_chosen].tolist(), 3)
