"""Cross-validation of a procedure: of one model, of several at once, or of a search."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.errors import TooManyFoldsError, counted
from pdreg.fitting import explaining_pickles
from pdreg.formula.design import Design
from pdreg.formula.response_scale import ResponseScale
from pdreg.inference.original import WayBack
from pdreg.model import LinearModel, Model
from pdreg.model_selection.folds import FoldOptions, Folds, make_folds
from pdreg.model_selection.heldout import ByFold, HeldOut
from pdreg.model_selection.in_sample import InSample
from pdreg.model_selection.leave_one_out import leave_one_out
from pdreg.model_selection.procedure import MaybeStats, Procedure
from pdreg.model_selection.scoring import Scores, Tally, scores, tally
from pdreg.model_selection.smeared import smeared_folds, smeared_sample
from pdreg.model_selection.trained import OwnColumns, SharedColumns, Trained
from pdreg.progress import Progress
from pdreg.rows import ColumnKey, Source
from pdreg.sample import Sample


class ValidationTarget(NamedTuple):
    """What is judged: the procedure, and the models that it gave on all the rows."""

    procedure: Procedure
    samples: Sequence[Sample[LinearModel]]
    source: Source
    designs: list[Design]  # all that the procedure may use
    names: tuple[str, ...] = ()  # of the procedure's columns, where it has one model
    sizes: Floats = np.empty(0)  # their typical sizes; 0 for one that is aliased on all the rows

    @classmethod
    def of(cls, sample: Sample) -> ValidationTarget:
        model = sample.model
        sizes = np.where(model.solution.is_aliased, 0.0, model.solution.column_sizes)
        names = model.design.coding.names
        return cls(Procedure.of(model), [sample], sample.source(), [model.design], names, sizes)

    def __reduce__(self) -> tuple[object, ...]:
        for design in self.designs:
            design.check_holds_no_rows(self.source)
        return ValidationTarget, tuple(self)

    @property
    def model(self) -> LinearModel:
        """The first; they share their rows, options and response."""
        return self.samples[0].model

    @property
    def least_squares(self) -> list[Model]:
        """Its models, for a closed form or a bootstrap. A penalised fit is given neither."""
        models = [sample.model for sample in self.samples if isinstance(sample.model, Model)]
        assert len(models) == len(self.samples)
        return models

    @property
    def method_name(self) -> str:
        """What each fold repeats, if that is more than a fit."""
        return "search"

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

    def _by_name(self, refit: LinearModel) -> Floats:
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
    in_sample: InSample
    column: str | None = None  # the one in whose units it is, if those are not the model's

    @property
    def warnings(self) -> list[str]:
        return fold_warnings(self.scores.tally, self.folds, self.unseen)

    @property
    def notes(self) -> list[str]:
        return fold_notes(self.scores.tally, self.unseen)


def fold_warnings(found: Tally, folds: Folds, unseen: str) -> list[str]:
    if not found.unscored:
        return []
    cause = "a level is absent there, or the row alone decides a coefficient"
    if found.unseen < found.unscored or unseen == "mean":
        cause = "those rows are too few or too alike for a transform, a contrast or a penalty"
    sentences = [
        f"{counted(int(found.unscored), 'row')} could not be predicted from the other folds "
        f"({cause}). The scores cover the other {found.scored:,}."
    ]
    if folds.groups:
        sentences.append("Groups are kept whole: groups=False splits rows instead.")
    return sentences


def fold_notes(found: Tally, unseen: str) -> list[str]:
    """What the summary says besides the warnings."""
    if not found.unseen or unseen != "mean":
        return []
    return [
        f"{counted(int(found.unseen), 'row')} had a level, or a combination of values, that the "
        "other folds lacked. An unseen level is predicted by the mean of the seen ones."
    ]


def cross_validate(
    target: ValidationTarget, options: FoldOptions, scale: ResponseScale | None = None
) -> Validation:
    """With a scale to undo, the target must have one model."""
    target.require_rowwise("in cross-validation")
    source, options = target.settled(options)
    procedure, solution = target.procedure._replace(unseen=options.unseen), target.model.solution
    in_sample: InSample = solution
    if scale is not None:
        back = WayBack(scale, target.samples[0].smearing(scale))
        in_sample = smeared_sample(back, source, solution.residuals)

    held_out: Sequence[HeldOut]
    found = None
    if has_closed_form(target, options, scale):
        folds, held_out, found = leave_one_out(
            target.least_squares, target.source, options.unseen, scale
        )
    else:
        folds = make_folds(source, options, ColumnKey(target.model.design.formula.response))
        by_fold = fit_folds(folds, procedure)
        held_out = by_fold if scale is None else smeared_folds(scale, folds, by_fold)
    if found is None:
        found = tally(folds, held_out, procedure.columns, in_sample.response_unit)
    scored = scores(folds, held_out, in_sample, found)
    column = None if scale is None else scale.column
    return Validation(target, folds, held_out, scored, options.unseen, in_sample, column)


def has_closed_form(
    target: ValidationTarget, options: FoldOptions, scale: ResponseScale | None
) -> bool:
    """Whether it is leave-one-out that needs no refit for each row."""
    procedure, solution = target.procedure, target.model.solution
    if procedure.is_search or procedure.relearn is not None:
        return False
    if scale is not None and target.model.design.formula.absorbed:
        return False  # how a row moves the effects is not known
    return bool(options.leaves_one_row and solution.sums.nobs > 1)


def make_folds_or_fewer(source: Source, options: FoldOptions, response: ColumnKey) -> Folds:
    """As many of the folds as these rows' groups or times allow, if that is two or more."""
    try:
        return make_folds(source, options, response)
    except TooManyFoldsError as error:
        if error.most < 2:
            raise
        return make_folds(source, replace(options, k=error.most), response)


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
