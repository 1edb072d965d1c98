"""Choosing terms: the search as a procedure, so that resampling can repeat the whole of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, counted
from pdreg.fitting import Request, set_up
from pdreg.formula.design import Design
from pdreg.formula.encoder import Encoder
from pdreg.inference.statistics import Sums
from pdreg.linalg.decompose import perfect_floor
from pdreg.linalg.solve import Solution
from pdreg.linalg.summary import SufficientStats
from pdreg.model import Model, Options
from pdreg.model_selection.candidates import make_pool
from pdreg.model_selection.exhaustive import MOST_TERMS, best_subsets
from pdreg.model_selection.folds import FoldOptions, make_folds
from pdreg.model_selection.scoring import tally
from pdreg.model_selection.subsets import Candidates, Problem, Subset, backward, forward
from pdreg.model_selection.training import Predictor, Procedure, Training
from pdreg.model_selection.validation import ValidationTarget, fit_folds
from pdreg.rows import ColumnKey, Source

_EXACT_UP_TO = 30
_EXACT_IF_SATURATED = 16  # with more columns than rows, bounds prune nothing


class Path(NamedTuple):
    subsets: list[Subset]  # by rising rank
    resid_norms: Array  # 0 for a perfect fit


@dataclass(frozen=True)
class Search:
    candidates: Candidates
    method: str
    criterion: str
    most_rank: int
    folds: FoldOptions | None  # for the criterion "cv"
    response: ColumnKey
    is_well_conditioned: bool
    relearn: Encoder | None
    unit: float

    def __call__(self, training: Training) -> list[Array]:
        path = self.path(training)
        return [self.candidates.columns_of(path.subsets[self.choice(training, path)[0]].terms)]

    def path(self, training: Training) -> Path:
        basis, summary, parts = training.basis, training.summary, training.decomposed()
        floor = perfect_floor(basis, parts, summary.weight) if parts.rank < summary.nobs else 0.0
        problem = Problem(parts, basis.layout.response, summary.nobs, summary.weight, floor)
        most = min(self.most_rank, summary.nobs - 1)
        if self.method == "best":
            found = best_subsets(problem, self.candidates, most)
        elif self.method == "forward":
            found = list(forward(problem, self.candidates, most))
        else:
            found = list(backward(problem, self.candidates))[::-1]
        by_rank = {subset.rank: subset for subset in reversed(found) if 0 < subset.rank <= most}
        subsets = [by_rank[rank] for rank in sorted(by_rank)]
        if not subsets:
            raise PdregError(
                f"No model fits within max_df and the {counted(summary.nobs, 'row')} at hand, "
                "with the terms of keep=. Raise max_df, keep fewer terms, or use more rows."
            )
        rss = np.array([subset.rss for subset in subsets])
        return Path(subsets, np.where(rss > problem.floor, np.sqrt(rss) * problem.scale, 0.0))

    def choice(self, training: Training, path: Path) -> tuple[int, Array]:
        """The place of the best size on the path, and each size's cross-validated error."""
        ranks, summary = np.array([subset.rank for subset in path.subsets]), training.summary
        cv_mse = np.full(len(ranks), np.nan)
        if self.folds is not None:
            losses = self._cross_validated(training, ranks.tolist(), self.folds)
            cv_mse, slack = losses * self.unit * self.unit, 1e-12 * np.nanmin(losses) + 1e-24
        else:
            sums = Sums(summary.nobs, ranks, path.resid_norms)
            losses = (
                np.log(sums.sigma) if self.criterion == "adj_r2" else getattr(sums, self.criterion)
            )
            losses, slack = np.where(path.resid_norms > 0, losses, -np.inf), 1e-12
        return int(np.argmax(losses <= np.nanmin(losses) + slack)), cv_mse

    def _cross_validated(self, training: Training, ranks: list[int], options: FoldOptions) -> Array:
        folds = make_folds(training.source, options, self.response)
        by_size = Procedure(
            training.basis,
            partial(self._of_each_size, ranks),
            len(ranks),
            self.is_well_conditioned,
            self.relearn,
        )
        sums = np.zeros(len(ranks) + 1)

        def score(predictor: Predictor, test: SufficientStats | None) -> None:
            sums[:] += [*predictor.squares(test, self.unit), test.weight if test else 0.0]

        held_out = fit_folds(folds, by_size, score)
        if np.isnan(sums).any():  # some rows cannot be predicted, and only a walk tells which
            sums = tally(folds, held_out, training.basis, self.unit, len(ranks)).losses
        if not sums[-1]:
            raise PdregError(
                "No row can be predicted from the other folds. If a term names the groups, "
                "pass groups=False; or use criterion='bic'."
            )
        return np.asarray(sums[:-1] / sums[-1])

    def _of_each_size(self, ranks: Sequence[int], training: Training) -> list[Array]:
        """For each rank, the largest model on these rows' own path that does not exceed it."""
        subsets = self.path(training).subsets
        places = np.maximum(np.searchsorted([one.rank for one in subsets], ranks, "right") - 1, 0)
        return [self.candidates.columns_of(subsets[place].terms) for place in places]


class Selected(NamedTuple):
    model: Model
    subject: ValidationTarget
    method: str
    criterion: str
    path: pd.DataFrame
    cautions: list[str]


def select(
    source: Source,
    wanted: Request,
    options: Options,
    method: str,
    criterion: str,
    keep: Any,
    max_df: int | None,
    folds: FoldOptions | None,
) -> Selected:
    formula, count = wanted.formula, len(wanted.formula.terms)
    raw, setting = source, set_up(source, [wanted], options)
    design, source = setting.designs[0], setting.source
    pool = make_pool(design, keep)
    count -= len(pool.candidates.keep)
    if method == "best" and count > MOST_TERMS:
        raise PdregError(
            f"An exact search of {count} terms is past the limit of {MOST_TERMS}. "
            "Use method='forward' or 'backward', or fewer candidates."
        )
    if folds is not None:
        design.require_rowwise(source, "in cross-validation")
        source, folds = folds.settled(source, options.requirements.cluster)
    training = Training(lambda: source, pool.basis)
    summary, full = training.summary, training.decomposed()
    if method == "auto":
        method = (
            "best"
            if count <= (_EXACT_UP_TO if full.rank < summary.nobs else _EXACT_IF_SATURATED)
            else "forward"
        )
    sizes = full.lengths / summary.weight**0.5
    search = Search(
        pool.candidates,
        method,
        criterion,
        pool.basis.layout.width if max_df is None else max_df + formula.intercept,
        folds,
        ColumnKey(formula.response),
        is_well_conditioned=not training.needed_qr,
        relearn=design.encoder if pool.span_depends_on_rows else None,
        unit=float(sizes[pool.basis.layout.response]) or 1.0,
    )
    path = search.path(training)
    place, cv_mse = search.choice(training, path)
    terms = [formula.terms[term] for term in sorted(path.subsets[place].terms)]
    chosen = Design.of(formula.with_terms(terms), design.encoder, design.typical)
    model = setting.fit(chosen, pool.summary_for(chosen, summary))
    procedure = Procedure(pool.basis, search, 1, search.is_well_conditioned, search.relearn)
    subject = ValidationTarget(procedure, [model], source, [design], pool.names, sizes)
    table = _path_table(design, model.solution, path, cv_mse, place)
    return Selected(model, subject, method, criterion, table, _lost_rows(raw, wanted, model))


def _path_table(
    design: Design, solution: Solution, path: Path, cv_mse: Array, chosen: int
) -> pd.DataFrame:
    formula = design.formula
    terms = [[formula.terms[term] for term in sorted(subset.terms)] for subset in path.subsets]
    centred = np.array(
        [formula.intercept or any(all(map(design.is_categorical, t)) for t in one) for one in terms]
    )
    mean = solution.shifted_mean + solution.basis.response_shift
    about_zero = np.hypot(solution.spread_norm, mean * solution.weight**0.5)
    sums = Sums.of(solution)._replace(
        rank=np.array([subset.rank for subset in path.subsets]),
        centred=centred,
        resid_norm=path.resid_norms,
        total_norm=np.where(centred, solution.spread_norm, about_zero),
    )
    columns = {
        "terms": [tuple(map(formula.term_name, one)) for one in terms],
        "rss": sums.rss,
        "r2": np.maximum(1 - sums.unexplained, 0.0),
        **{name: getattr(sums, name) for name in ("adj_r2", "aic", "bic")},
        "cv_mse": cv_mse,
    }
    table = pd.DataFrame(columns, index=pd.Index(sums.df_model, name="df_model"))
    # Without an intercept, two ranks can share a size: one spans a constant and one does not.
    places = np.arange(len(table))
    repeated = table.index.duplicated("last") | (table.index == table.index[chosen])
    return table.iloc[np.flatnonzero((places == chosen) | ~repeated)]


def _lost_rows(raw: Source, wanted: Request, model: Model) -> list[str]:
    solution, formula = model.solution, model.design.formula
    if solution.nobs == solution.seen:
        return []
    alone = Request(formula, {key: wanted.variables[key] for key in formula.expressions})
    lost = set_up(raw, [alone], model.options).source.numbered()[1] - solution.nobs
    if not lost:
        return []
    return [
        f"{counted(lost, 'row')} that the chosen model could use {'was' if lost == 1 else 'were'} "
        "dropped for values missing in other candidates. Drop those candidates, or call .update()."
    ]
