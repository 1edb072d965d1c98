"""The learning curve: R² on the training rows and on the rest, as the training set grows."""

import numbers
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, warn
from pdreg.fitting import explaining_pickles
from pdreg.inference.spread import Spread
from pdreg.inference.statistics import positive
from pdreg.linalg.evaluate import response_of
from pdreg.linalg.summary import SufficientStats
from pdreg.model_selection.folds import GROUP, FoldOptions
from pdreg.model_selection.training import Predictor, Training, merged, summaries_by
from pdreg.model_selection.validation import ValidationTarget
from pdreg.options import RandomState
from pdreg.progress import Progress
from pdreg.rows import ColumnKey, Rows, Source, in_memory, role
from pdreg.sources.labels import encode_labels

_STAGE: ColumnKey = role("stage")  # the first size at which a row is trained on


def learning_curve(
    subject: ValidationTarget, sizes: Any, repeats: int, random_state: RandomState, groups: Any
) -> pd.DataFrame:
    in_memory(subject.source, "learning_curve()")
    subject.require_rowwise("in a learning curve")
    model, procedure = subject.models[0], subject.procedure
    with explaining_pickles(subject.source):
        options = FoldOptions(repeats=repeats, random_state=random_state, groups=groups)
        source, options = options.settled(subject.source, model.options.requirements.cluster)
    if options.groups is not None:
        source, labels = encode_labels(source, options.groups, GROUP)
        if len(labels) < 2:
            raise PdregError("A learning curve needs at least two groups. Use groups=False.")
    sizes = _sizes(sizes, model.solution.nobs, model.solution.rank)
    rng, unit = np.random.default_rng(options.random_state), model.solution.unit
    scores = np.empty((repeats, len(sizes), 2, 2))  # train or test; R² or rows without a prediction
    with Progress("Learning curve", repeats * len(sizes)) as progress:
        for repeat in range(repeats):
            staged = source.derive(partial(_with_stages, sizes, rng, options.groups is not None))
            found = summaries_by(staged, procedure, _STAGE, len(sizes) + 1)
            parts = [found.get(stage) for stage in range(len(sizes) + 1)]
            for stage in range(len(sizes)):
                train, test = (
                    partial(staged.derive, partial(_side, stage, side)) for side in (True, False)
                )
                before, after = merged(parts[: stage + 1]), merged(parts[stage + 1 :])
                predictor = procedure.fit(Training(train, procedure.basis, before))
                scores[repeat, stage] = (
                    _r2(predictor, before, train, unit),
                    _r2(predictor, after, test, unit),
                )
                progress.advance()
    if scores[..., 1].any():
        warn("Some training sets lack a level or are too small, so some rows are not scored.")
    columns = {}
    for side, name in enumerate(("train_r2", "test_r2")):
        draws = pd.DataFrame(scores[:, :, side, 0])
        columns[name], columns[f"{name}_std"] = draws.mean().to_numpy(), draws.std().to_numpy()
    return pd.DataFrame(columns, index=pd.Index(sizes, name="size"))


def _sizes(sizes: Any, nobs: int, rank: int) -> Array:
    if sizes is None:
        largest = min(int(0.8 * nobs), nobs - 2)
        if largest <= rank:
            raise PdregError(
                f"{nobs} rows are too few for a learning curve of {rank} coefficients."
            )
        smallest = min(max(2 * rank + 2, 10), (rank + 1 + largest) // 2)
        return np.unique(np.geomspace(smallest, largest, 10).round().astype(int))
    listed = list(sizes) if hasattr(sizes, "__iter__") else [sizes]
    if listed and all(isinstance(size, numbers.Real) and size == size for size in listed):
        rows = np.array([round(size * nobs) if 0 < size < 1 else size for size in listed], float)
        if (rows % 1 == 0).all() and rows.min() >= 2 and rows.max() <= nobs - 2:
            return np.unique(rows.astype(int))
    raise PdregError(
        f"sizes must be whole numbers of rows from 2 to {nobs - 2:,}, or fractions of the "
        f"{nobs:,} rows, so that some are left to test on; not {sizes!r}."
    )


def _with_stages(sizes: Array, rng: np.random.Generator, grouped: bool, rows: Rows) -> Rows:
    """Shuffle, and train on the first rows: or on as many whole groups as fit, one at least."""
    if not grouped:
        counts = np.diff(sizes, prepend=0, append=len(rows))
        return rows.adding({_STAGE: rng.permutation(np.repeat(np.arange(len(counts)), counts))})
    counts = np.bincount(rows[GROUP])
    order, stages = rng.permutation(len(counts)), np.empty(len(counts), np.intp)
    stages[order] = np.searchsorted(sizes, counts[order].cumsum())
    stages[order[0]] = 0
    return rows.adding({_STAGE: stages[rows[GROUP]]})


def _side(stage: int, train: bool, rows: Rows) -> Rows:
    return rows.take((rows[_STAGE] <= stage) == train)


def _r2(
    predictor: Predictor, summary: SufficientStats | None, rows: "partial[Source]", unit: float
) -> tuple[float, int]:
    """R² about the rows' own mean, and how many of them have no prediction."""
    (press,) = predictor.squares(summary, unit)
    if summary is not None and not np.isnan(press):
        layout = predictor.basis.layout
        response = np.equal(np.arange(layout.width), layout.response) / unit
        mean = summary.product(layout.constant, response) / summary.weight
        total = summary.squares(response - mean * layout.constant)
        if total > 1e-4 * summary.weight * mean * mean:
            return float(1 - press / total), 0
    return rows().first(partial(_r2_by_row, predictor, unit))


def _r2_by_row(predictor: Predictor, unit: float, rows: Rows) -> tuple[float, int]:
    errors = predictor.errors(rows)[0] / unit
    known = ~np.isnan(errors)
    rows, squares = rows.take(known), np.square(errors[known])
    spread = Spread.of(response_of(rows, predictor.basis) / unit, rows.weights)
    press = rows.weighted(squares).sum()
    return float(1 - press / positive(spread.squares)), int((~known).sum())
