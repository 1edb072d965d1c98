"""How much each row pulls on the fit (Belsley, Kuh and Welsch, 1980; Cook, 1977)."""

from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, as_column, positive
from pdreg.deletion import Deletions, exact_deletions, needs_refit
from pdreg.errors import PdregError, brief, listing
from pdreg.linalg import FittedBatch, Solution, SumsOfSquares
from pdreg.rows import Rows, Source, in_memory
from pdreg.sources.frame import snapshot

COLUMNS = ("fitted", "resid", "std_resid", "student_resid", "leverage", "cooks_d")


def influence(solution: Solution, source: Source) -> pd.DataFrame:
    """A frame of `COLUMNS` on the whole index."""
    in_memory(source, "augment()")
    frame: pd.DataFrame = source.per_row(partial(_influence, solution, source), COLUMNS)
    return frame


def closed_form_influence(solution: Solution, rows: Rows) -> tuple[Floats, Bools]:
    """The `COLUMNS`, shape (6, ..., rows), and where they hold for every row: shape (...).

    r = sqrt(w) e / (sigma sqrt(1 - h))        t = r sqrt((df - 1) / (df - r²))
    """
    sums = solution.sums
    sigma, df = as_column(positive(sums.sigma)), as_column(sums.df_resid)
    groups = solution.coef.shape[:-1]
    table = np.empty((len(COLUMNS), *groups, len(rows)))

    def fill(batch: FittedBatch) -> Bools:
        fitted, resid, standardised, studentised, leverage, cooks = table[..., batch.span]
        complement = 1 - batch.leverage
        np.subtract(solution.layout.response_of(batch.rows), batch.resid, out=fitted)
        resid[:] = batch.resid
        leverage[:] = batch.leverage
        scaled = batch.rows.copy_root_weighted(batch.resid)
        np.divide(scaled, np.sqrt(complement) * sigma, out=standardised)
        squares = np.square(standardised)
        np.multiply(standardised, np.sqrt(positive(df - 1) / (df - squares)), out=studentised)
        cooks[:] = _cooks_distance(squares, batch.leverage, complement, int(sums.rank))
        return np.asarray(needs_refit(solution, batch).any(axis=-1))

    return table, ~np.any(solution.map_fitted(rows, fill), axis=0)


def augmented(source: Source, measures: pd.DataFrame, prefix: object) -> pd.DataFrame:
    """The frame with the measures beside it, under names that it does not use."""
    if isinstance(prefix, pd.DataFrame):
        raise PdregError("augment() is of the fitted rows. For others, call predict(new).")
    if not isinstance(prefix, str):
        raise PdregError(f"prefix must be text, such as 'fit_', not {brief(prefix)}.")
    if taken := [prefix + name for name in COLUMNS if prefix + name in source.names]:
        raise PdregError(
            f"The frame already has {listing(taken, 6)}, which augment() would overwrite. "
            "Pass a prefix, as in augment(prefix='fit_')."
        )
    frame = snapshot(in_memory(source).table.to_frame())
    return pd.concat([frame, measures.add_prefix(prefix) if prefix else measures], axis=1)


def _cooks_distance(squares: Floats, leverage: Floats, complement: Floats, rank: int) -> Floats:
    """`r² h / (rank (1 - h))`."""
    return squares * leverage / (complement * rank)


def _influence(solution: Solution, source: Source, rows: Rows) -> Floats:
    table, holds = closed_form_influence(solution, rows)
    if not holds and solution.sums.sigma > 0:
        _mend_from_refits(table, exact_deletions(solution, source), solution.sums)
    return table


def _mend_from_refits(table: Floats, deletions: Deletions, sums: SumsOfSquares) -> None:
    rows = in_memory(deletions.source)
    places, error = deletions.among(rows, "error")
    _, complement = deletions.among(rows, "complement")
    _, resid_norm = deletions.among(rows, "resid_norm")
    scaled = rows.take(places).root_weighted(error * np.sqrt(complement))  # sqrt(w) e / sqrt(1 - h)
    _, _, standardised, studentised, leverage, cooks = table
    standardised[places] = scaled / sums.sigma
    studentised[places] = scaled / resid_norm * positive(sums.df_resid - 1) ** 0.5
    leverage[places] = 1 - np.nan_to_num(complement)
    squares = np.square(standardised[places])
    cooks[places] = _cooks_distance(squares, leverage[places], complement, int(sums.rank))
