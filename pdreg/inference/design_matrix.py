"""The design written out, which no fit needs but a user may want."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats
from pdreg.formula.absorbed import advising_on_levels
from pdreg.inference.prediction import new_rows
from pdreg.linalg import ShiftedLayout, design_rows
from pdreg.model import Model
from pdreg.rows import Rows, Source


def design_matrix(model: Model, source: Source) -> pd.DataFrame:
    real = model.solution.predictor.shifted.without_shifts()
    matrix: pd.DataFrame = source.per_row(partial(_columns, real), model.design.coding.names)
    return matrix


def read_for_columns(model: Model, new: Source) -> Source:
    """New rows, which need not have the absorbed factors."""
    design = replace(model.design, encoder=replace(model.design.encoder, absorbed={}))
    with advising_on_levels("It has no column: leave those rows out."):
        return new_rows(replace(model, design=design), new, "raise")


def _columns(real: ShiftedLayout, rows: Rows) -> Floats:
    count = real.layout.response
    return design_rows(real, rows, np.arange(real.width) < count)[:count]
