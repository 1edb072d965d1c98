"""The learning curve: R² on the training rows and on the rest, as the training set grows.

In each repeat the rows are shuffled and cut into *stages*, so that each size trains on one more.
"""

import numbers
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Ints, positive
from pdreg.errors import PdregError, brief, warn
from pdreg.inference.spread import Spread
from pdreg.linalg import Solution
from pdreg.model_selection.copies import with_copies_as_rows
from pdreg.model_selection.folds import GROUP, FoldOptions
from pdreg.model_selection.forward import STAGE
from pdreg.model_selection.procedure import MaybeStats, merged
from pdreg.model_selection.trained import Trained
from pdreg.model_selection.validation import ValidationTarget
from pdreg.progress import Progress
from pdreg.rows import Rows, in_memory
from pdreg.sources.labels import encode_labels

# The default sizes.
_SIZES = 10
_LARGEST_SHARE = 0.8
_FEWEST_ROWS = 10


def learning_curve(target: ValidationTarget, sizes: object, options: FoldOptions) -> pd.DataFrame:
    in_memory(target.source, "learning_curve()")
    target.require_rowwise("in a learning curve")
    if options.time_for(target.model.options) is not None:
        raise PdregError(
            "A learning curve trains on random rows, later ones too, and time= is given. Pass "
            "time=False to ignore the order, or see how cv().folds changes as its rows grow."
        )
    source, options = target.settled(options)
    if options.has_frequencies:
        source = with_copies_as_rows(source, "learning_curve()", "Use cv() with groups=, or loo().")
    solution = target.least_squares[0].solution
    procedure = target.procedure._replace(unseen=options.unseen)
    is_grouped = options.groups is not None
    largest_group = 1
    if is_grouped:
        source, labels = encode_labels(source, options.groups, GROUP)
        if len(labels) < 2:
            raise PdregError("A learning curve needs at least two groups. Use groups=False.")
        largest_group = int(np.bincount(in_memory(source)[GROUP]).max())
    nobs, rank = int(solution.sums.nobs), int(solution.sums.rank)
    counts = (
        _default_sizes(nobs, rank, largest_group) if sizes is None else _checked_sizes(sizes, nobs)
    )

    rng = np.random.default_rng(options.random_state)
    r2 = {name: np.empty((options.repeats, len(counts))) for name in ("train_r2", "test_r2")}
    unscored = 0
    with Progress("Learning curve", options.repeats * len(counts)) as progress:
        for repeat in range(options.repeats):
            staged = source.derive(partial(_with_stages, counts, rng, is_grouped))
            stages = procedure.stats_by(staged, STAGE, len(counts) + 1)
            for stage in range(len(counts)):
                train, test = merged(stages[: stage + 1]), merged(stages[stage + 1 :])
                trained = procedure.fit(procedure.on(staged, partial(_side, stage, True), train))
                for name, stats in (("train_r2", train), ("test_r2", test)):
                    rows = partial(_side, stage, name == "train_r2", in_memory(staged))
                    r2[name][repeat, stage], lost = _r2(trained, solution, stats, rows)
                    unscored += lost
                progress.advance()
    if unscored:
        warn("Some training sets lack a level or are too small, so some rows are not scored.")
    table = {}
    for name, values in r2.items():
        table[name] = pd.DataFrame(values).mean().to_numpy()
        table[f"{name}_std"] = pd.DataFrame(values).std().to_numpy()
    return pd.DataFrame(table, index=pd.Index(counts, name="size"))


def _default_sizes(nobs: int, rank: int, largest_group: int) -> Ints:
    """From about twice the coefficients to most of the rows, evenly on a logarithmic scale."""
    largest = min(int(_LARGEST_SHARE * nobs), nobs - 2)
    if largest <= rank:
        raise PdregError(f"{nobs} rows are too few for a learning curve of {rank} coefficients.")
    smallest = min(max(2 * rank + 2, _FEWEST_ROWS), (rank + 1 + largest) // 2)
    smallest = min(max(smallest, largest_group), largest)  # a training set has a whole group
    return np.unique(np.geomspace(smallest, largest, _SIZES).round().astype(int))


def _checked_sizes(sizes: object, nobs: int) -> Ints:
    listed = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    if listed and all(isinstance(size, numbers.Real) for size in listed):
        given = np.array(listed, float)
        rows = np.where((given > 0) & (given < 1), np.round(given * nobs), given)
        if (rows % 1 == 0).all() and rows.min() >= 2 and rows.max() <= nobs - 2:
            return np.unique(rows.astype(int))
    raise PdregError(
        f"sizes must be whole numbers of rows from 2 to {nobs - 2:,}, or fractions of the "
        f"{nobs:,} rows, so that some are left to test on; not {brief(sizes)}."
    )


def _with_stages(sizes: Ints, rng: np.random.Generator, is_grouped: bool, rows: Rows) -> Rows:
    """Shuffle, and train on the first rows: or on as many whole groups as fit, one at least."""
    if not is_grouped:
        lengths = np.diff(sizes, prepend=0, append=len(rows))
        return rows.adding({STAGE: rng.permutation(np.repeat(np.arange(len(lengths)), lengths))})
    counts = np.bincount(rows[GROUP])
    order = rng.permutation(len(counts))
    stages = np.empty(len(counts), np.intp)
    stages[order] = np.searchsorted(sizes, counts[order].cumsum())
    stages[order[0]] = 0
    return rows.adding({STAGE: stages[rows[GROUP]]})


def _side(stage: int, is_training: bool, rows: Rows) -> Rows:
    return rows.take((rows[STAGE] <= stage) == is_training)


def _r2(
    trained: Trained, whole: Solution, stats: MaybeStats, rows: partial[Rows]
) -> tuple[float, int]:
    """R² about some rows' own mean, and how many of them have no prediction."""
    unit = whole.response_unit
    if stats is not None and trained.plain is not None:
        (press,) = trained.plain.error_squares(stats, unit)
        r2 = 1 - press / trained.plain.total_squares(stats, unit)
        if not np.isnan(r2):
            return float(r2), 0
    everyone = rows()
    errors = trained.errors(everyone)[0] / unit
    is_scored = ~np.isnan(errors)
    scored = everyone.take(is_scored)
    press = scored.weighted(np.square(errors[is_scored])).sum()
    (total,) = Spread.of(whole.deviations(scored) / unit, scored.weights).squares
    return float(1 - press / positive(total)), len(everyone) - len(scored)
