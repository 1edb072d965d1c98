"""Cross-validation of a procedure: of one model, of several at once, or of a search."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.deletion import Deletions, exact_deletions, rows_at, rows_not_at
from pdreg.errors import counted
from pdreg.fitting import explaining_pickles
from pdreg.formula.design import Design
from pdreg.model import Model
from pdreg.model_selection.essential import essential_errors
from pdreg.model_selection.folds import FoldOptions, Folds, Split, make_folds
from pdreg.model_selection.heldout import ByFold, HeldOut, LeaveOneOut, Refit
from pdreg.model_selection.procedure import MaybeStats, Procedure
from pdreg.model_selection.scoring import Scores, scores, tally
from pdreg.model_selection.trained import OwnColumns, SharedColumns, Trained
from pdreg.progress import Progress
from pdreg.rows import POSITION, ColumnKey, Rows, Source
from pdreg.sample import Sample


class ValidationTarget(NamedTuple):
    """What is judged: the procedure, and the models that it gave on all the rows."""

    procedure: Procedure
    samples: list[Sample]
    source: Source
    designs: list[Design]  # all that the procedure may use
    names: tuple[str, ...] = ()  # of the procedure's columns, where it has one model
    sizes: Floats = np.empty(0)  # their typical sizes; 0 for one that is aliased on all the rows

    @classmethod
    def of(cls, sample: Sample) -> "ValidationTarget":
        model = sample.model
        sizes = np.where(model.solution.is_aliased, 0.0, model.solution.column_sizes)
        names = model.design.coding.names
        return cls(Procedure.of(model), [sample], sample.source(), [model.design], names, sizes)

    def __reduce__(self) -> tuple[object, ...]:
        for design in self.designs:
            design.check_holds_no_rows(self.source)
        return ValidationTarget, tuple(self)

    @property
    def model(self) -> Model:
        """The first; they share their rows, options and response."""
        return self.samples[0].model

    def require_rowwise(self, task: str) -> None:
        for design in self.designs:
            design.require_rowwise(self.source, task)

    def settled(self, options: FoldOptions) -> tuple[Source, FoldOptions]:
        with explaining_pickles(self.source):
            return options.settled(self.source, self.model.options)

    def coefficients(self, trained: Trained) -> Floats:
        """Its one model's: NaN where its rows cannot tell, and 0 where a search left one out."""
        if isinstance(trained, OwnColumns):  # its rows gave a factor levels of their own
            return self._by_name(trained.models[0])
        assert isinstance(trained, SharedColumns)  # as under unseen="nan"
        coef: Floats = trained.predictor.real_coef(self.sizes)[0]
        if not self.procedure.is_search:
            coef[self.sizes == 0] = np.nan
        return coef

    def _by_name(self, refit: Model) -> Floats:
        found = dict(zip(refit.design.coding.names, refit.solution.coef, strict=True))
        whole = self.designs[0]
        for term, columns in zip(whole.formula.terms, whole.coding.term_columns, strict=True):
            if term not in refit.design.formula.terms:
                found |= {whole.coding.names[column]: 0.0 for column in columns}
        return np.array([found.get(name, np.nan) for name in self.names])


class Validation(NamedTuple):
    target: ValidationTarget
    folds: Folds
    held_out: Sequence[HeldOut]  # one for each repeat
    scores: Scores
    unseen: str

    @property
    def warnings(self) -> list[str]:
        found = self.scores.tally
        if not found.unscored:
            return []
        cause = "a level is absent there, or the row alone decides a coefficient"
        if found.unseen < found.unscored or self.unseen == "mean":
            cause = "those rows are too few or too alike for a transform or a contrast"
        sentences = [
            f"{counted(int(found.unscored), 'row')} could not be predicted from the other folds "
            f"({cause}). The scores cover the other {found.scored:,}."
        ]
        if self.folds.groups:
            sentences.append("Groups are kept whole: groups=False splits rows instead.")
        return sentences

    @property
    def notes(self) -> list[str]:
        """What the summary says besides the warnings."""
        unseen = int(self.scores.tally.unseen)
        if not unseen or self.unseen != "mean":
            return []
        return [
            f"{counted(unseen, 'row')} had a level, or a combination of values, that the other "
            "folds lacked. An unseen level is predicted by the mean of the seen ones."
        ]


def cross_validate(target: ValidationTarget, options: FoldOptions) -> Validation:
    target.require_rowwise("in cross-validation")
    source, options = target.settled(options)
    procedure, solution = target.procedure._replace(unseen=options.unseen), target.model.solution
    has_closed_form = not procedure.is_search and procedure.relearn is None
    if options.leaves_one_row and has_closed_form and solution.sums.nobs > 1:
        return _leave_one_out(target, options.unseen)
    folds = make_folds(source, options, ColumnKey(target.model.design.formula.response))
    held_out = fit_folds(folds, procedure)
    found = tally(folds, held_out, procedure.columns, solution.response_unit)
    return Validation(
        target, folds, held_out, scores(folds, held_out, solution, found), options.unseen
    )


def fit_folds(
    folds: Folds, procedure: Procedure, also: Callable[[Trained, MaybeStats], None] | None = None
) -> list[ByFold]:
    """The procedure fitted without each fold. `also` gets each fit, and its fold's statistics."""
    held_out = [ByFold(split, procedure.models, []) for split in folds.splits]
    with Progress("Cross-validating", sum(split.size for split in folds.splits)) as progress:
        for split, _, trained in held_out:
            for training, test in procedure.folds(folds.source, split):
                trained.append(procedure.fit(training))
                if also is not None:
                    also(trained[-1], test)
                progress.advance()
    return held_out


def _leave_one_out(target: ValidationTarget, unseen: str) -> Validation:
    solutions = [sample.model.solution for sample in target.samples]
    first, held_out = solutions[0], [LeaveOneOut(solutions)]
    columns, unit = first.predictor.shifted, first.response_unit
    # Rows get their positions only if something asks for them: on Dask that takes a pass.
    size = int(first.sums.nobs)
    if target.model.options.frequency is not None:  # a row's copies have one answer, and one fold
        size = target.source.reduce(len)
    folds = Folds(target.source, [Split(POSITION, size)], 0, "leave-one-out")
    found = tally(folds, held_out, columns, unit)
    if found.unscored:
        deletions = [exact_deletions(solution, target.source) for solution in solutions]
        pairs = zip(target.samples, deletions, strict=True)
        folds = folds._replace(source=deletions[0].source)
        held_out = [
            LeaveOneOut(solutions, [_refits(own.model, each, unseen) for own, each in pairs])
        ]
        found = tally(folds, held_out, columns, unit)
    return Validation(target, folds, held_out, scores(folds, held_out, first, found), unseen)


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
