"""Cross-validation of a procedure: of one model, of several at once, or of a search."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import counted
from pdreg.fitting import explaining_pickles
from pdreg.formula.design import Design
from pdreg.inference.deletion import exact_deletions
from pdreg.linalg.summary import SufficientStats
from pdreg.model import Model
from pdreg.model_selection.folds import FoldOptions, Folds, Split, make_folds
from pdreg.model_selection.heldout import ByFold, ClosedForm, HeldOut
from pdreg.model_selection.scoring import Scores, scores, tally
from pdreg.model_selection.training import (
    Fixed,
    Predictor,
    Procedure,
    real_coefficients,
    trainings,
)
from pdreg.progress import Progress
from pdreg.rows import POSITION, ColumnKey, Source


class ValidationTarget(NamedTuple):
    """What is judged: the procedure, and the models that it gave on all the rows."""

    procedure: Procedure
    models: list[Model]
    source: Source
    designs: list[Design]  # all that the procedure may use
    names: tuple[str, ...] = ()  # of the procedure's columns, where it has one model
    sizes: Array = np.empty(0)  # their typical sizes; 0 for one that is aliased on all the rows

    @classmethod
    def of(cls, model: Model) -> "ValidationTarget":
        parts, design = model.solution.parts, model.design
        sizes = parts.lengths * parts.kept / model.solution.weight**0.5
        return cls(Procedure.of(model), [model], model.source, [design], design.coding.names, sizes)

    def require_rowwise(self, task: str) -> None:
        for design in self.designs:
            design.require_rowwise(self.source, task)

    def coefficients(self, predictor: Predictor) -> Array:
        coef = real_coefficients(predictor, self.sizes)
        if isinstance(self.procedure.choose, Fixed):
            coef[self.sizes[: len(coef)] == 0] = np.nan
        return coef


class Validation(NamedTuple):
    subject: ValidationTarget
    folds: Folds
    held_out: Sequence[HeldOut]  # one for each repeat
    scores: Scores

    @property
    def cautions(self) -> list[str]:
        found = self.scores.tally
        if not found.unscored:
            return []
        hint = (
            ["Groups are kept whole: groups=False splits rows instead."]
            if self.folds.groups
            else []
        )
        return [
            f"{counted(found.unscored, 'row')} could not be predicted from the other folds (a "
            "level is absent there, or the row alone decides a coefficient). The scores cover "
            f"the other {found.scored:,}.",
            *hint,
        ]


def cross_validate(subject: ValidationTarget, options: FoldOptions) -> Validation:
    subject.require_rowwise("in cross-validation")
    first, procedure = subject.models[0], subject.procedure
    with explaining_pickles(subject.source):
        source, options = options.settled(subject.source, first.options.requirements.cluster)
    is_fixed = isinstance(procedure.choose, Fixed) and procedure.relearn is None
    if options.leaves_one_row and is_fixed and first.solution.nobs > 1:
        return _leave_one_out(subject)
    folds = make_folds(source, options, ColumnKey(first.design.formula.response))
    held_out = fit_folds(folds, procedure)
    found = tally(folds, held_out, procedure.basis, first.solution.unit, procedure.models)
    return Validation(subject, folds, held_out, scores(folds, held_out, first.solution, found))


def fit_folds(
    folds: Folds,
    procedure: Procedure,
    also: Callable[[Predictor, SufficientStats | None], None] | None = None,
) -> list[ByFold]:
    """The procedure fitted without each fold. `also` gets each fit and its fold's summary."""
    held_out = [ByFold(split, []) for split in folds.splits]
    with Progress("Cross-validating", sum(split.size for split in folds.splits)) as progress:
        for split, predictors in held_out:
            for training, test in trainings(folds.source, procedure, split):
                predictors.append(procedure.fit(training))
                if also is not None:
                    also(predictors[-1], test)
                progress.advance()
    return held_out


def _leave_one_out(subject: ValidationTarget) -> Validation:
    solutions = [model.solution for model in subject.models]
    first, closed = solutions[0], ClosedForm(solutions)
    # Rows get their positions only if something asks for them: on Dask that takes a pass.
    folds = Folds(subject.source, [Split(POSITION, first.nobs)], 0, "leave-one-out")
    found = tally(folds, [closed], first.basis, first.unit, len(solutions))
    if found.unscored:
        sources, deleted = zip(*map(exact_deletions, subject.models), strict=True)
        folds, closed = folds._replace(source=sources[0]), ClosedForm(solutions, list(deleted))
        found = tally(folds, [closed], first.basis, first.unit, len(solutions))
    return Validation(subject, folds, [closed], scores(folds, [closed], first, found))
