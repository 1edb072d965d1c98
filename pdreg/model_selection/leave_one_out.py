"""Leave-one-out by the closed form, with refits only for the rows that it will not do for."""

import operator
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pdreg.deletion import Deletions, deletions_where, rows_at, rows_not_at
from pdreg.formula.response_scale import ResponseScale
from pdreg.linalg import factors_only_in_slopes
from pdreg.model import Model
from pdreg.model_selection import tuning
from pdreg.model_selection.essential import essential_errors, is_alone_in
from pdreg.model_selection.folds import Folds, Split
from pdreg.model_selection.heldout import HeldOut, LeaveOneOut, Refit, Stored
from pdreg.model_selection.procedure import Procedure
from pdreg.model_selection.scoring import Tally, tally
from pdreg.model_selection.smeared_loo import with_smeared_errors
from pdreg.model_selection.trained import Trained
from pdreg.rows import POSITION, ColumnKey, Rows, Source, in_memory


def leave_one_out(
    models: list[Model], source: Source, unseen: str, scale: ResponseScale | None
) -> tuple[Folds, Sequence[HeldOut], Tally | None]:
    """By the closed form; with its tally, if that was found on the way."""
    if scale is not None:
        in_memory(source, "Leave-one-out with scale='original'")
    solutions = [model.solution for model in models]
    first, closed = solutions[0], LeaveOneOut(solutions)
    columns, unit = first.predictor.shifted, first.response_unit
    size = int(first.sums.nobs)
    if models[0].options.frequency is not None:  # a row's copies have one answer, and one fold
        size = source.reduce(len)
    widest = max(solution.rank for solution in solutions)
    if not source.partitioned and tuning.STORED_ERRORS.pays_at(widest):
        source, closed = source.derive(closed.with_closed_form), closed._replace(is_stored=True)
    # Rows get their positions only if something asks for them: on Dask that takes a pass.
    folds, held_out = Folds(source, [Split(POSITION, size)], 0, "leave-one-out"), [closed]
    found = tally(folds, held_out, columns, unit)
    if found.unscored or any(map(_hiding_factors, models)):
        deletions = [
            deletions_where(solution, source, partial(closed.needs_refit, model))
            for model, solution in enumerate(solutions)
        ]
        pairs = zip(models, deletions, strict=True)
        folds = folds._replace(source=deletions[0].source)
        refits = [
            _with_hidden(own, each.source, _refits(own, each, unseen), unseen)
            for own, each in pairs
        ]
        held_out = [closed._replace(refits=refits)]
        found = tally(folds, held_out, columns, unit)
    if scale is None:
        return folds, held_out, found
    source = folds.source.derive(partial(with_smeared_errors, scale, first, held_out[0]))
    return folds._replace(source=source), [Stored(folds.splits[0], 0, 1)], None


def _refits(model: Model, deletions: Deletions, unseen: str) -> Mapping[int, Refit]:
    source = deletions.source
    refits = {
        position: Refit(row.predicted, row.error, bool(np.isnan(row.error)))
        for position, row in deletions.by_position.items()
    }
    essential = [position for position, refit in refits.items() if refit.is_unseen]
    if unseen == "nan" or not essential:
        return refits

    def by_closed_form(rows: Rows) -> dict[int, Refit]:
        errors = essential_errors(model, essential, rows)
        rows = rows_at(list(errors), rows)
        actual = zip(rows[POSITION].tolist(), model.solution.layout.response_of(rows), strict=True)
        return {at: Refit(y - errors[at], errors[at], True) for at, y in actual}

    def by_refit(trained: Trained, position: int, rows: Rows) -> dict[int, Refit]:
        if not len(row := rows_at([position], rows)):
            return {}
        return {position: Refit(trained.predictions(row).item(), trained.errors(row).item(), True)}

    found: dict[int, Refit] = source.reduce(by_closed_form, operator.or_)
    procedure = Procedure.of(model)._replace(unseen=unseen)
    for position in set(essential) - found.keys():
        trained = procedure.fit(procedure.on(source, partial(rows_not_at, [position])))
        found |= source.reduce(partial(by_refit, trained, position), operator.or_)
    return refits | found


def _hiding_factors(model: Model) -> list[ColumnKey]:
    """Those with a level of one row that leverage may not show: as in `g:x`, where `x` is 0."""
    layout, counts = model.solution.layout, model.design.level_counts
    if not model.solution.predictor.has_aliasing:
        return []
    factors = factors_only_in_slopes(layout, np.arange(layout.response))
    return [key for key in factors if (counts[key] == 1).any()]


def _with_hidden(
    model: Model, source: Source, refits: Mapping[int, Refit], unseen: str
) -> Mapping[int, Refit]:
    """Those rows are unseen too."""
    if not (factors := _hiding_factors(model)):
        return refits
    held_out = LeaveOneOut([model.solution], [refits])

    def as_unseen(rows: Rows) -> dict[int, Refit]:
        rows = rows.take(is_alone_in(model, factors, rows))
        answers = np.full((2, len(rows)), np.nan)
        if unseen == "mean" and len(rows):
            answers = np.vstack([held_out.predictions(rows), held_out.errors(rows)])
        each = zip(rows[POSITION].tolist(), *answers.tolist(), strict=True)
        return {position: Refit(predicted, error, True) for position, predicted, error in each}

    return {**refits, **source.reduce(as_unseen, operator.or_)}
