"""The bootstrap: a draw is the same rows, each weighted by how often it was drawn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import counted, listing, warn
from pdreg.linalg.blocks import dense_plan, walk
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.summary import SufficientStats
from pdreg.model_selection.training import Training
from pdreg.model_selection.validation import ValidationTarget
from pdreg.options import RandomState, seed_from
from pdreg.progress import Progress
from pdreg.rows import CLUSTER, Rows, in_memory

_COUNTS_AT_ONCE = 8_000_000
_NARROW = 32  # up to here, the products of pairs of columns are worth sharing among draws


def bootstrap(
    subject: ValidationTarget, draws: int, random_state: RandomState, blind: list[str]
) -> pd.DataFrame:
    """`blind` names coefficients that one row or cluster decides: no draw shows their spread."""
    rows = in_memory(subject.source, "bootstrap()")
    # Transforms stay as they were learned, so that a coefficient means the same in every draw.
    procedure = subject.procedure._replace(relearn=None)
    rng, coef = np.random.default_rng(seed_from(random_state)), []
    with Progress("Bootstrapping", draws) as progress:
        for counts in _counts(rows, subject.models[0].clusters, draws, rng):
            shared = procedure.is_well_conditioned and procedure.basis.layout.width <= _NARROW
            summaries = (
                _summaries(rows, procedure.basis, counts) if shared else [None] * len(counts)
            )
            for drawn, summary in zip(counts, summaries, strict=True):
                resampled = partial(subject.source.derive, partial(_repeated, drawn))
                predictor = procedure.fit(Training(resampled, procedure.basis, summary))
                coef.append(subject.coefficients(predictor))
                progress.advance()
    table = pd.DataFrame(np.array(coef), columns=pd.Index(subject.names, name="term")).rename_axis(
        "draw"
    )
    gaps = table.loc[:, subject.sizes[: table.shape[1]] > 0].drop(columns=blind).isna().sum()
    table[blind] = np.nan
    if gaps.any():
        warn(
            f"Up to {gaps.max():,} of {counted(draws, 'draw')} lacked the rows to estimate "
            f"{listing(gaps.index[gaps > 0].tolist(), show=str)}. Each is NaN in those draws, "
            "and its error and interval use the others."
        )
    return table


def _counts(rows: Rows, clusters: int, draws: int, rng: np.random.Generator) -> Iterator[Array]:
    """How often each row is drawn, for a batch of draws at a time."""
    units, step = clusters or len(rows), max(_COUNTS_AT_ONCE // len(rows), 1)
    for start in range(0, draws, step):
        counts = np.empty((min(step, draws - start), len(rows)))
        for draw in counts:
            drawn = np.bincount(rng.integers(units, size=units), minlength=units)
            draw[:] = drawn[rows[CLUSTER]] if clusters else drawn
        yield counts


def _repeated(counts: Array, rows: Rows) -> Rows:
    return rows.take(np.repeat(np.arange(len(rows)), counts.astype(np.intp))).compact()


def _summaries(rows: Rows, basis: ShiftedLayout, counts: Array) -> list[SufficientStats]:
    width, plan = basis.layout.width, dense_plan(basis.layout)
    down, across = np.triu_indices(width)
    sums = np.zeros((len(counts), len(down)))
    for block in walk(rows, basis, plan, spare=len(down)):
        weighted = block.rows.weighted(block.dense)
        sums += counts[:, block.span] @ (weighted[down] * block.dense[across]).T
    grams, down, across = (
        np.empty((len(counts), width, width)),
        plan.dense_at[down],
        plan.dense_at[across],
    )
    grams[:, down, across] = grams[:, across, down] = sums
    sizes = counts.sum(axis=1) if CLUSTER in rows.values else np.full(len(counts), len(rows))
    totals = sizes if rows.weights is None else counts @ rows.weights
    each = zip(grams, sizes, totals, strict=True)
    return [
        SufficientStats(gram, False, int(size), weight, 0.0, int(size))
        for gram, size, weight in each
    ]
