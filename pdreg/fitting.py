"""Options and rows in, `Model` out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np

from pdreg.errors import PdregError, UnknownColumnError
from pdreg.formula.design import Design
from pdreg.formula.edit import edited
from pdreg.formula.environment import Environment
from pdreg.formula.parse import Formula, check_is_text, parse
from pdreg.formula.prepare import RowRequirements, prepare
from pdreg.formula.variable import Variable, bind
from pdreg.linalg.solve import least_squares
from pdreg.linalg.summary import SufficientStats, cross_products
from pdreg.model import Model, Options
from pdreg.options import CovType, check_choice
from pdreg.rows import CLUSTER, Source, is_held, is_large
from pdreg.sources.labels import encode_labels

_PLAIN = Options(RowRequirements(), "classical")


class Request(NamedTuple):
    """A formula tied to the caller's values: all that is needed to fit it to any rows."""

    formula: Formula
    variables: Mapping[str, Variable]


class PreparedData(NamedTuple):
    """Rows made ready for one or more designs."""

    designs: list[Design]
    source: Source
    options: Options
    clusters: int

    def fit(self, design: Design, gram: SufficientStats | None = None) -> Model:
        solution = least_squares(self.source, design.shifted_layout, gram)
        return Model(design, solution, self.source, self.options, self.clusters)


def with_options(
    source: Source, weights: Any, cov_type: Any, cluster: Any, missing: Any = "drop"
) -> tuple[Source, Options]:
    missing = check_choice("missing", missing, ("drop", "raise"))
    if weights is None and cov_type is None and cluster is None and missing == "drop":
        return source, _PLAIN
    if isinstance(cov_type, str) and cov_type.lower() in ("cluster", "cr1"):
        raise PdregError(
            "For clustered errors, name the clusters with cluster=, without cov_type=."
        )
    if cov_type is not None:
        check_choice("cov_type", cov_type, get_args(CovType))
        if cluster is not None:
            raise PdregError("cluster= sets the covariance itself (CR1). Leave cov_type= out.")
    if weights is not None:
        source, weights = source.with_row_option(weights, "weights")
    if cluster is not None:
        source, cluster = source.with_row_option(cluster, "cluster")
    cov_type = "CR1" if cluster is not None else cov_type or "classical"
    return source, Options(
        RowRequirements(weights, () if cluster is None else (("cluster", cluster),), missing),
        cov_type,
    )


def reserved_by(options: Options, *arguments: Any) -> tuple[str, ...]:
    """The columns that `.` leaves out, because per-row arguments name them."""
    named = (options.requirements.weights, options.requirements.cluster, *arguments)
    return tuple(
        [str(one) for one in named if isinstance(one, str | int | np.integer) and one is not False]
    )


def request(
    source: Source, text: str, reserved: tuple[str, ...], environment: Environment
) -> Request:
    check_is_text(text)
    names = source.names
    formula = parse(text, names, reserved)
    return Request(formula, bind(formula, names, _size(source), environment))


def _size(source: Source) -> int | None:
    return None if source.partitioned else source.numbered()[1]


def set_up(source: Source, requests: Sequence[Request], options: Options) -> PreparedData:
    """The rows that all the formulas can use, with each formula's design on them."""
    factors = {key: factor for one in requests for key, factor in one.variables.items()}
    source, encoder, typical, _ = prepare(
        source, factors, requests[0].formula.response, options.requirements
    )
    designs = [Design.of(one.formula, encoder, typical) for one in requests]
    clusters = 0
    if options.requirements.cluster is not None:
        source, labels = encode_labels(source, options.requirements.cluster, CLUSTER)
        clusters = len(labels)
        if clusters < 2:
            raise PdregError(
                "cluster= puts every row in one cluster, and clustered errors need at least two. "
                "Cluster on a finer grouping, or use cov_type='HC3'."
            )
    return PreparedData(designs, source, options, clusters)


def fit_model(source: Source, wanted: Request, options: Options) -> Model:
    if is_large(source) and not any(factor.learns for factor in wanted.variables.values()):
        with suppress(PdregError):  # it may be about rows that are not to be used after all
            setting = set_up(source.assuming_complete(), [wanted], options)
            design = setting.designs[0]
            gram = setting.source.reduce(partial(cross_products, basis=design.shifted_layout))
            if np.isfinite(gram.matrix.diagonal()).all() and not _has_idle_columns(design):
                return setting.fit(design, gram)
    setting = set_up(source, [wanted], options)
    return setting.fit(setting.designs[0])


def _has_idle_columns(design: Design) -> bool:
    """Whether a factor is read but multiplies nothing, so that its gaps would not show."""
    return not all(len(at) for at in design.coding.term_columns)


def refit(model: Model, text: str | None, data: Source | None, environment: Environment) -> Model:
    """The model with an edited formula or on other data, and otherwise the same."""
    old, options = model.design, model.options
    source = model.source.restarted() if data is None else data
    for role, name in (
        ("weights", options.requirements.weights),
        ("cluster", options.requirements.cluster),
    ):
        if name is not None:
            if is_held(name) and data is not None:
                raise PdregError(
                    f"{role}= was given as values for the old rows, so it cannot follow to other "
                    "data. Make it a column of both frames, and give its name."
                )
            source, _ = source.with_row_option(name, role)
    if text is None:
        return fit_model(source, Request(old.formula, old.encoder.variables), options)
    check_is_text(text)
    with explaining_pickles(source):
        formula, inherited = edited(old.formula, text, source.names, reserved_by(options))
        kept = {key: old.encoder.variables[key] for key in inherited & formula.expressions.keys()}
        factors = bind(formula, source.names, _size(source), environment, kept)
    return fit_model(source, Request(formula, factors), options)


@contextmanager
def explaining_pickles(source: Source) -> Iterator[None]:
    try:
        yield
    except UnknownColumnError as error:
        if not source.is_narrowed:
            raise
        raise UnknownColumnError(
            f"{error} This result was loaded from a pickle, which holds only the columns that "
            "the model uses. Fit again on the whole frame, or pass the values themselves."
        ) from None
