"""The bootstrap: a draw is the same rows, each counted as often as it was drawn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats
from pdreg.errors import PdregError, counted, listing, warn
from pdreg.inference.undefined import blind_names
from pdreg.linalg import resampled_stats
from pdreg.model_selection import tuning
from pdreg.model_selection.copies import with_copies_as_rows
from pdreg.model_selection.validation import ValidationTarget
from pdreg.options import RandomState, seed_from
from pdreg.progress import Progress
from pdreg.rows import CLUSTER, Rows, in_memory


def bootstrap(target: ValidationTarget, draws: int, random_state: RandomState) -> pd.DataFrame:
    """The coefficients of each draw of rows, or of clusters if the fit has them."""
    source, options = target.source, target.model.options
    in_memory(source, "bootstrap()")
    if not options.estimator.can_be_resampled:
        raise PdregError(
            "bootstrap() draws independent rows or clusters, so it is not available with HAC "
            "errors or two-way clusters. Use conf_int(), or cluster by one column."
        )
    clusters = options.estimator.n_clusters
    if options.frequency is not None and not clusters:
        source = with_copies_as_rows(source, "bootstrap()", "Use cov_type='HC3' for robust errors.")
    rows = in_memory(source)
    # Transforms stay as they were learned, so that a coefficient means the same in every draw.
    procedure = target.procedure._replace(relearn=None)
    rng = np.random.default_rng(seed_from(random_state))
    coef = []
    with Progress("Bootstrapping", draws) as progress:
        for counts in _counts(rows, clusters, draws, rng):
            each = resampled_stats(rows, procedure.columns, counts, procedure.is_well_conditioned)
            for drawn, stats in zip(counts, each, strict=True):
                training = procedure.on(source, partial(_repeated, drawn), stats)
                coef.append(target.coefficients(procedure.fit(training)))
                progress.advance()
    table = pd.DataFrame(np.array(coef), columns=pd.Index(target.names, name="term"))

    # One row or cluster decides these, so no draw shows their spread.
    blind = [name for name in blind_names(target.least_squares[0]) if name in target.names]
    gaps = table.loc[:, target.sizes > 0].drop(columns=blind).isna().sum()
    table[blind] = np.nan
    if gaps.any():
        warn(
            f"Up to {gaps.max():,} of {counted(draws, 'draw')} lacked the rows to estimate "
            f"{listing(gaps.index[gaps > 0].tolist(), show=str)}. Each is NaN in those draws, "
            "and its error and interval use the others."
        )
    return table.rename_axis("draw")


def _counts(rows: Rows, clusters: int, draws: int, rng: np.random.Generator) -> Iterator[Floats]:
    """How often each row is drawn, for some draws at a time: shape (draws, rows)."""
    units = clusters or len(rows)
    at_once = max(tuning.DRAW_COUNTS // len(rows), 1)
    for start in range(0, draws, at_once):
        counts = np.empty((min(at_once, draws - start), len(rows)))
        for draw in counts:
            drawn = np.bincount(rng.integers(units, size=units), minlength=units)
            draw[:] = drawn[rows[CLUSTER]] if clusters else drawn
        yield counts


def _repeated(counts: Floats, rows: Rows) -> Rows:
    return rows.take(np.repeat(np.arange(len(rows)), counts.astype(np.intp))).compact()
