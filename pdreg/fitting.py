"""From options, a formula and rows to a `Model`: the steps of a fit, in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pdreg.assume_complete import assuming_complete, every_term_has_columns
from pdreg.errors import UnknownColumnError
from pdreg.formula.coding import code
from pdreg.formula.design import Code, Design
from pdreg.formula.edit import NamesInEdit, edited
from pdreg.formula.environment import Environment
from pdreg.formula.parse import Formula, check_is_text, parse
from pdreg.formula.prepare import prepare
from pdreg.formula.variable import Variable, bind
from pdreg.linalg import Problem
from pdreg.model import Model, Options
from pdreg.references import without_spare_references
from pdreg.row_options import reserved_by
from pdreg.rows import Rows, Source
from pdreg.sample import Sample


class BoundFormula(NamedTuple):
    """A formula tied to the caller's values: all that is needed to fit it to any rows."""

    formula: Formula
    variables: Mapping[str, Variable]

    @classmethod
    def of(cls, design: Design) -> BoundFormula:
        return cls(design.formula, design.encoder.variables)


class PreparedData(NamedTuple):
    """The rows that some formulas can all use, with each formula's design on them."""

    designs: list[Design]
    source: Source
    options: Options
    gaps: Mapping[str, int]

    def fit(self, design: Design, problem: Problem) -> Sample:
        solution = problem.solve()
        covariance = self.options.estimator.estimate(solution, self.source)
        n_dropped, gaps = self.dropped(design, problem.stats.frame_rows, int(solution.sums.nobs))
        model = Model(design, self.options, solution, covariance, n_dropped, gaps)
        return Sample(model, self.source)

    def dropped(self, design: Design, frame_rows: int, nobs: int) -> tuple[int, dict[str, int]]:
        """How many rows were left out, and how many lacked each column."""
        if self.options.frequency is not None:
            frame_rows = self.source.reduce(Rows.table_nobs)
        return frame_rows - nobs, self._gaps_of(design.formula) if self.gaps else {}

    def _gaps_of(self, formula: Formula) -> dict[str, int]:
        computed = [expression for expression in formula.expressions.values() if expression.code]
        names = [*formula.columns, *(expression.name for expression in computed)]
        return {name: self.gaps[name] for name in names if name in self.gaps}


def read_formula(
    source: Source, text: str, reserved: tuple[str, ...], environment: Environment
) -> BoundFormula:
    check_is_text(text)
    names = source.names
    formula = parse(text, names, reserved)
    return BoundFormula(formula, bind(formula, names, _size(source), environment))


def prepare_data(
    source: Source, formulas: Sequence[BoundFormula], options: Options, code: Code = code
) -> PreparedData:
    variables = {key: variable for bound in formulas for key, variable in bound.variables.items()}
    absorbed = list({term: None for bound in formulas for term in bound.formula.absorbed})
    response = formulas[0].formula.response
    prepared = prepare(source, variables, response, options.requirements, absorbed)
    designs = [
        Design.of(bound.formula, prepared.encoder, prepared.typical, code) for bound in formulas
    ]
    source, estimator = options.estimator.prepare(prepared.source)
    if estimator is not options.estimator:
        options = replace(options, estimator=estimator)
    return PreparedData(designs, source, options, prepared.gaps)


def fit_model(source: Source, bound: BoundFormula, options: Options) -> Sample:
    set_up = partial(_set_up, bound, options)
    if options.missing == "drop":
        data, problem = assuming_complete(source, bound.variables.values(), set_up, _is_complete)
    else:
        data, problem = set_up(source)
    return data.fit(*without_spare_references(data.designs[0], problem))


def fit_together(formulas: Sequence[BoundFormula], options: Options, source: Source) -> list[Model]:
    """Models to predict with, on the rows that all can use."""
    data = prepare_data(source, formulas, options.for_predicting())
    problems = [Problem.of(data.source, design.shifted_layout) for design in data.designs]
    pairs = map(without_spare_references, data.designs, problems, strict=True)
    return [data.fit(design, problem).model for design, problem in pairs]


def _set_up(bound: BoundFormula, options: Options, source: Source) -> tuple[PreparedData, Problem]:
    data = prepare_data(source, [bound], options)
    return data, Problem.of(data.source, data.designs[0].shifted_layout)


def _is_complete(attempt: tuple[PreparedData, Problem]) -> bool:
    data, problem = attempt
    return every_term_has_columns(data.designs[0]) and problem.is_finite


def refit(
    old: Design, source: Source, options: Options, text: str | None, environment: Environment
) -> Sample:
    """A design's formula, or an edit of it, on any rows and with any options."""
    if text is None:
        return fit_model(source, BoundFormula.of(old), options)
    check_is_text(text)
    with explaining_pickles(source):
        formula, inherited = edited(old.formula, text, source.names, reserved_by(options))
        kept = {key: old.encoder.variables[key] for key in inherited & formula.expressions.keys()}
        names = NamesInEdit(text, old.encoder.variables, environment)
        variables = bind(formula, source.names, _size(source), names, kept)
    return fit_model(source, BoundFormula(formula, variables), options)


@contextmanager
def explaining_pickles(source: Source) -> Iterator[None]:
    """Say why a column is unknown, if the source was loaded without it."""
    try:
        yield
    except UnknownColumnError as error:
        if not source.is_narrowed:
            raise
        raise UnknownColumnError(
            f"{error} This result was loaded from a pickle, which holds only the columns that "
            "the model uses. Fit again on the whole frame, or pass the values themselves."
        ) from None


def _size(source: Source) -> int | None:
    return None if source.partitioned else source.first(len)
