"""How much each row pulls on the fit."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing
from pdreg.inference.deletion import deletions_among, exact_deletions, is_delicate
from pdreg.inference.statistics import Sums, positive
from pdreg.linalg.evaluate import response_of, with_leverage
from pdreg.model import Model
from pdreg.rows import Rows, Source, in_memory
from pdreg.sources.frame import snapshot

COLUMNS = ("fitted", "resid", "std_resid", "student_resid", "leverage", "cooks_d")


def influence_measures(scaled: Array, leverage: Array, sums: Sums) -> tuple[Array, Array, Array]:
    """Standardised and studentised residuals and Cook's distance, from `sqrt(w) * resid`."""
    complement = 1 - leverage
    standardised = scaled / (np.sqrt(complement) * positive(sums.sigma))
    square = standardised * standardised
    studentised = standardised * np.sqrt(positive(sums.df_resid - 1) / (sums.df_resid - square))
    return standardised, studentised, square * leverage / (complement * sums.rank)


def influence(model: Model) -> Any:
    """A frame of `COLUMNS` on the whole index."""
    in_memory(model.source, "augment()")
    return model.source.per_row(partial(influence_table, model), COLUMNS)


def influence_table(model: Model, rows: Rows) -> Array:
    solution, sums = model.solution, Sums.of(model.solution)
    table, any_delicate = np.empty((len(COLUMNS), len(rows))), False
    for block, resid, leverage in with_leverage(rows, solution):
        weights, out = block.rows.weights, table[:, block.span]
        np.subtract(response_of(block.rows, solution.basis), resid, out=out[0])
        out[1], out[4] = resid, leverage
        scaled = block.rows.root_weighted(resid)
        out[2], out[3], out[5] = influence_measures(scaled, leverage, sums)
        any_delicate |= is_delicate(solution, resid, leverage, weights) is not None
    if any_delicate and sums.sigma > 0:
        source, deleted = exact_deletions(model)
        places, (_, error, complement, resid_norm) = source.first(
            partial(deletions_among, deleted=deleted)
        )
        scaled = error * np.sqrt(
            complement * (1.0 if rows.weights is None else rows.weights[places])
        )
        leverage = 1 - np.nan_to_num(complement)
        table[2, places], table[4, places] = scaled / sums.sigma, leverage
        table[3, places] = scaled / resid_norm * positive(sums.df_resid - 1) ** 0.5
        table[5, places] = np.square(scaled / sums.sigma) * leverage / (complement * sums.rank)
    return table


def augmented(source: Source, measures: Any, prefix: str) -> Any:
    """The frame with the measures beside it, under names that it does not use."""
    if not isinstance(prefix, str):
        raise PdregError(f"prefix must be text, such as 'fit_', not {prefix!r}.")
    measures = measures.add_prefix(prefix) if prefix else measures
    if taken := [prefix + name for name in COLUMNS if prefix + name in source.names]:
        raise PdregError(
            f"The frame already has {listing(taken, 6)}, which augment() would overwrite. "
            "Pass a prefix, as in augment(prefix='fit_')."
        )
    return pd.concat([snapshot(in_memory(source).table.to_frame()), measures], axis=1)
