"""`select`: set up a search, run it on all the rows, and fit the model that it chooses."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, counted
from pdreg.fitting import BoundFormula, prepare_data
from pdreg.formula.design import Design
from pdreg.linalg import Problem, Solution
from pdreg.model import Model, Options
from pdreg.model_selection import tuning
from pdreg.model_selection.branches import Branches
from pdreg.model_selection.candidates import Pool, kept_terms, make_pool
from pdreg.model_selection.exhaustive import MOST_TERMS
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.search import Choice, Path, Search
from pdreg.model_selection.validation import ValidationTarget
from pdreg.references import without_spare_references
from pdreg.rows import Source
from pdreg.sample import Sample

# What method="auto" means, as the manual states it.
_BEST_UP_TO = 30
_BEST_IF_SATURATED = 16  # with as many columns as rows, bounds prune nothing


class SearchOptions(NamedTuple):
    method: str
    criterion: str
    keep: object
    max_df: int | None
    folds: FoldOptions | None  # for the criterion "cv"
    one_se: bool = False


class SearchRecord(NamedTuple):
    """What a `Selection` keeps of its search, with no rows."""

    method: str
    criterion: str
    path: pd.DataFrame
    is_exact: bool  # no subset of the terms is better by the criterion
    is_path_exact: bool  # nor at any size
    warnings: list[str]
    offered: int  # terms
    # The design of all the candidates, and what was asked. A file may have had to leave them out.
    procedure: tuple[Design, SearchOptions] | None


class Selected(NamedTuple):
    sample: Sample
    target: ValidationTarget  # the whole search
    record: SearchRecord


def select(raw: Source, bound: BoundFormula, options: Options, wanted: SearchOptions) -> Selected:
    formula = bound.formula
    data = prepare_data(raw, [bound], options)
    design, source, folds = data.designs[0], data.source, wanted.folds
    pool = make_pool(design, kept_terms(design, wanted.keep))
    free_terms = len(formula.terms) - len(pool.candidates.keep)
    if wanted.method == "best" and free_terms > MOST_TERMS:
        raise PdregError(
            f"An exact search of {free_terms} terms is past the limit of {MOST_TERMS}. "
            "Use method='forward' or 'backward', or fewer candidates."
        )
    if folds is not None:
        design.require_rowwise(source, "in cross-validation")
        source, folds = folds.settled(source, options)

    method = wanted.method
    if method == "auto" and _are_too_many(free_terms, pool, source):
        method = "forward"
    is_from_rows = method == "forward" and _has_few_rows(pool, source)
    everything = Problem.of(source, pool.columns)
    branches = (Branches.from_rows if is_from_rows else Branches.of)(everything, pool)
    space = branches.each[0].space
    most_rank = len(pool.names)
    if wanted.max_df is not None:
        most_rank = wanted.max_df + len(pool.candidates.intercept)
    search = Search(
        method,
        wanted.criterion,
        most_rank,
        pool,
        design,
        options,
        is_well_conditioned=not branches.has_needed_qr,
        is_from_rows=is_from_rows,
        folds=folds,
        unit=space.response_scale / math.sqrt(space.weight),
        one_se=wanted.one_se,
    )
    path = search.path(branches.each)
    choice = search.choice(everything, path)

    chosen = Design.of(
        search.formula_of(path.subsets[choice.place]), design.encoder, design.typical
    )
    layout = chosen.shifted_layout
    has_fitted_all = not (is_from_rows or pool.large_factors)
    problem = everything.restricted_to(layout) if has_fitted_all else Problem.of(source, layout)
    sample = data.fit(*without_spare_references(chosen, problem))
    procedure = search.procedure()
    sizes = branches.column_sizes
    target = ValidationTarget(procedure, [sample], source, [design], pool.names, sizes)
    table = _path_table(design, sample.model.solution, path, choice)
    warnings = _of_lost_rows(raw, bound, sample.model)
    keep = [formula.term_names[term] for term in sorted(pool.candidates.keep)]
    record = SearchRecord(
        method="best" if method == "auto" else method,
        criterion=wanted.criterion,
        path=table,
        is_exact=choice.is_exact,
        is_path_exact=path.is_exact,
        warnings=warnings,
        offered=len(design.formula.terms),
        procedure=(design, wanted._replace(keep=keep, folds=folds)),
    )
    return Selected(sample, target, record)


def _are_too_many(free_terms: int, pool: Pool, source: Source) -> bool:
    """Whether "auto" does not even try for the best subsets."""
    if not _BEST_IF_SATURATED < free_terms <= _BEST_UP_TO:
        return free_terms > _BEST_UP_TO
    levels = sum(factor.size for factor in pool.columns.layout.absorbed)
    return len(pool.names) + levels >= source.reduce(lambda rows: rows.nobs)


def _has_few_rows(pool: Pool, source: Source) -> bool:
    if source.partitioned:  # counting them would take a pass
        return False
    dummies = sum(len(pool.candidates.columns[term]) for term in pool.large_factors)
    return tuning.SEARCH_THE_ROWS.pays_at((len(pool.names) - dummies) / max(source.reduce(len), 1))


def _path_table(design: Design, solution: Solution, path: Path, choice: Choice) -> pd.DataFrame:
    formula, chosen = design.formula, solution.sums
    models = [[formula.terms[term] for term in sorted(subset.terms)] for subset in path.subsets]
    spans_constant = [
        formula.intercept or any(all(map(design.is_categorical, term)) for term in terms)
        for terms in models
    ]
    about_zero = math.hypot(chosen.spread_norm, solution.response_mean * math.sqrt(chosen.weight))
    df_constant = np.array(spans_constant, int)
    ranks = path.ranks + path.absorbed_rank
    sums = chosen._replace(
        rank=ranks.astype(float),
        df_constant=df_constant,
        resid_norm=path.resid_norms,
        total_norm=np.where(spans_constant, chosen.spread_norm, about_zero),
    )
    columns = {
        "terms": [tuple(map(formula.term_name, terms)) for terms in models],
        "rss": sums.rss,
        "r2": np.maximum(1 - sums.unexplained, 0.0),
        "adj_r2": sums.adj_r2,
        "aic": sums.aic,
        "bic": sums.bic,
        "cv_mse": choice.cv_mse,
        "aicc": sums.aicc,
    }
    table = pd.DataFrame(columns, index=pd.Index(ranks - df_constant, name="df_model"))
    # Without an intercept, two ranks can share a size: one spans a constant and one does not.
    is_shown = ~table.index.duplicated("last") & (table.index != table.index[choice.place])
    is_shown[choice.place] = True
    return table.iloc[np.flatnonzero(is_shown)]


def _of_lost_rows(raw: Source, bound: BoundFormula, model: Model) -> list[str]:
    if not model.n_dropped:
        return []
    formula = model.design.formula
    alone = BoundFormula(formula, {key: bound.variables[key] for key in formula.expressions})
    usable = prepare_data(raw, [alone], model.options).source.reduce(lambda rows: rows.nobs)
    lost = usable - int(model.solution.sums.nobs)
    if not lost:
        return []
    return [
        f"{counted(lost, 'row')} that the chosen model could use {'was' if lost == 1 else 'were'} "
        "dropped for values missing in other candidates. Drop those candidates, or call .update()."
    ]
