"""A search as a procedure's choice of columns, so that resampling can repeat the whole of it.

It finds a *path*, the best model of each size, and then chooses a size by its criterion.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, Numbers
from pdreg.errors import PdregError, counted
from pdreg.fitting import BoundFormula, fit_together, prepare_data
from pdreg.formula.design import Design
from pdreg.formula.parse import Formula
from pdreg.linalg import Problem, SumsOfSquares, with_threads_for
from pdreg.model import Model, Options
from pdreg.model_selection import tolerances
from pdreg.model_selection.branches import Branch, Branches
from pdreg.model_selection.by_size import BySize
from pdreg.model_selection.candidates import Pool, make_pool
from pdreg.model_selection.exhaustive import BestSubsets
from pdreg.model_selection.folds import FoldOptions, make_folds
from pdreg.model_selection.procedure import MaybeStats, Procedure
from pdreg.model_selection.scoring import Scores, tally
from pdreg.model_selection.stepwise import backward, forward
from pdreg.model_selection.subsets import SearchSpace, Subset
from pdreg.model_selection.trained import Trained
from pdreg.model_selection.validation import fit_folds, make_folds_or_fewer
from pdreg.rows import ColumnKey, Source


class Path(NamedTuple):
    subsets: list[Subset]  # by rising rank
    resid_norms: Floats  # 0 for a perfect fit
    absorbed_rank: int  # which every model has besides
    nobs: int
    is_exact: bool  # no subset is better than one of these at its own size
    has_the_best: bool  # no subset is better by the criterion than the best of these

    @property
    def ranks(self) -> Ints:
        return np.array([subset.rank for subset in self.subsets])


class Choice(NamedTuple):
    place: int  # on the path
    cv_mse: Floats  # of each size; NaN unless that is the criterion
    is_exact: bool  # a search without a budget would choose the same


@dataclass(frozen=True)
class Search:
    method: str  # "auto" is "best" within a budget
    criterion: str
    most_rank: int
    pool: Pool
    design: Design  # of all the candidates
    options: Options
    is_well_conditioned: bool
    is_from_rows: bool  # it never fits all the candidates at once
    # The rest is for the criterion "cv".
    folds: FoldOptions | None
    unit: float  # of the response
    one_se: bool = False
    is_repeated: bool = False  # on training rows, which may have fewer groups than it has folds

    def procedure(self) -> Procedure:
        """The whole search, whose one model is the one that it chooses."""
        return replace(self, is_repeated=True)._procedure(_the_chosen, 1)

    def formula_of(self, subset: Subset) -> Formula:
        formula = self.design.formula
        return formula.with_terms([formula.terms[term] for term in sorted(subset.terms)])

    def path(self, branches: list[Branch], is_shown: bool = True) -> Path:
        """If it is not shown, only as much of it need be exact as decides the choice."""
        numbers = max(branch.space.columns.size for branch in branches)
        return with_threads_for(numbers, partial(self._path, branches, is_shown))

    def _path(self, branches: list[Branch], is_shown: bool) -> Path:
        space = branches[0].space
        nobs = space.nobs
        most = min(self.most_rank, nobs - space.absorbed_rank - 1)
        least = 0 if space.absorbed_rank else 1
        is_exact = has_the_best = False
        if self.method == "forward":
            found = forward(branches, most)
        elif self.method == "backward":
            found = backward(branches)[::-1]
        else:
            best = BestSubsets(branches, most, self._budget)
            if self.folds is not None:  # any size may win
                is_exact = has_the_best = best.search()
            else:
                has_the_best = best.search(self._penalties(space, least, most))
                is_exact = has_the_best and is_shown and best.search()
            found = best.subsets
        first_of_rank = {subset.rank: subset for subset in reversed(found)}
        subsets = [first_of_rank[rank] for rank in sorted(first_of_rank) if least <= rank <= most]
        if not subsets:
            raise PdregError(
                f"No model fits within max_df and the {counted(nobs, 'row')} at hand, "
                "with the terms of keep=. Raise max_df, keep fewer terms, or use more rows."
            )
        rss = np.array([subset.rss for subset in subsets])
        rss[rss <= space.perfect_rss] = 0.0
        resid_norms = np.sqrt(rss) * space.response_scale
        return Path(subsets, resid_norms, space.absorbed_rank, nobs, is_exact, has_the_best)

    @property
    def _budget(self) -> float:
        if self.method == "best":
            return math.inf
        return tolerances.BUDGET * (1 if self.folds is None else tolerances.BUDGET_SHARE_OF_A_FOLD)

    def choice(self, training: Problem, path: Path) -> Choice:
        """The smallest size that is best, but for rounding."""
        slack: Numbers
        paths = [path]
        if self.folds is not None:
            pick = partial(_of_ranks, path.ranks, paths)
            by_size = BySize(*self._procedure(pick, len(path.subsets)))
            in_folds = partial(self._cross_validated, training, by_size, self.folds)
            losses, errors = with_threads_for(path.nobs * len(self.pool.names), in_folds)
            slack = tolerances.TIED * float(np.nanmin(losses)) + tolerances.TIED_AT_ZERO + errors
            cv_mse = losses * self.unit * self.unit
        else:
            losses = self._losses(path.nobs, path.ranks + path.absorbed_rank, path.resid_norms)
            slack = tolerances.TIED
            cv_mse = np.full(len(losses), np.nan)
        place = int(np.argmax(losses <= np.nanmin(losses) + slack))
        return Choice(place, cv_mse, all(own.has_the_best for own in paths))

    def _losses(self, nobs: int, ranks: Ints, resid_norms: Floats) -> Floats:
        """The criterion of each model, in the form `log(RSS) + penalty(rank)`."""
        sums = SumsOfSquares(nobs, ranks.astype(float), resid_norms)
        if self.criterion == "adj_r2":
            losses = 2 * np.log(np.asarray(sums.sigma))  # which orders the models the same way
        else:
            losses = getattr(sums, self.criterion) / nobs
        losses[resid_norms == 0] = -np.inf
        if self.criterion == "aicc":
            losses[sums.df_resid <= 1] = np.inf  # its correction has no bound there
        return np.asarray(losses)

    def _penalties(self, space: SearchSpace, least: int, most: int) -> Floats:
        """Of each rank from 0 to `most`."""
        ranks = np.arange(most + 1)
        penalties = self._losses(space.nobs, ranks + space.absorbed_rank, np.ones(len(ranks)))
        return np.where(ranks < least, np.inf, penalties)

    def _cross_validated(
        self, training: Problem, by_size: Procedure, options: FoldOptions
    ) -> tuple[Floats, Numbers]:
        """The mean squared error of each size, over the unit's square; and what `one_se` allows.

        That is the standard error of its paired difference from the lowest, as in a comparison.
        """
        make = make_folds_or_fewer if self.is_repeated else make_folds
        folds = make(training.source, options, ColumnKey(self.design.formula.response))
        losses: Floats = np.zeros(by_size.models + 1)  # as in `Tally`

        def score(trained: Trained, test: MaybeStats) -> None:
            plain = trained.plain
            losses[:-1] += np.nan if plain is None else plain.error_squares(test, self.unit)
            losses[-1] += test.weight if test else 0.0

        held_out = fit_folds(folds, by_size._replace(unseen=options.unseen), score)
        errors: Numbers = 0.0
        if self.one_se or np.isnan(losses).any():  # the folds' statistics are not enough
            found = tally(folds, held_out, training.shifted, self.unit)
            losses = found.losses
            if self.one_se:
                scaled = Scores(found, 1.0, bool(folds.groups), np.nan, np.nan)
                errors = np.nan_to_num(scaled.errors_from_best)
        if not losses[-1]:
            raise PdregError(
                "No row can be predicted from the other folds. Use unseen='mean', more rows, "
                "or criterion='bic'."
            )
        return losses[:-1] / float(losses[-1]), errors

    def _procedure(self, pick: _Pick, models: int) -> Procedure:
        return Procedure(
            self.pool.columns,
            partial(self._columns, pick),
            models,
            self.is_well_conditioned,
            self.design.encoder if self.pool.span_depends_on_rows else None,
            partial(self._refit, pick),
        )

    def _picked(self, pick: _Pick, training: Problem) -> list[Subset]:
        divide = Branches.from_rows if self.is_from_rows else Branches.of
        return pick(self, training, self.path(divide(training, self.pool).each, is_shown=False))

    def _columns(self, pick: _Pick, training: Problem, _: bool) -> list[Ints]:
        subsets = self._picked(pick, training)
        return [self.pool.candidates.columns_of(subset.terms) for subset in subsets]

    def _refit(self, pick: _Pick, raw: Source) -> list[Model]:
        data = prepare_data(raw, [BoundFormula.of(self.design)], self.options.for_predicting())
        design = data.designs[0]
        pool = make_pool(design, self.pool.candidates.keep)
        search = replace(self, pool=pool, design=design)
        formulas = map(self.formula_of, search._picked(pick, Problem.of(data.source, pool.columns)))
        variables = design.encoder.variables
        bound = [
            BoundFormula(own, {key: variables[key] for key in own.expressions}) for own in formulas
        ]
        return fit_together(bound, self.options, raw)


_Pick = Callable[[Search, Problem, Path], list[Subset]]  # the models to fit, of some rows' path


def _the_chosen(search: Search, training: Problem, path: Path) -> list[Subset]:
    return [path.subsets[search.choice(training, path).place]]


def _of_ranks(ranks: Ints, seen: list[Path], _: Search, __: Problem, path: Path) -> list[Subset]:
    """For each rank, the largest model that does not exceed it. The path is added to `seen`."""
    seen.append(path)
    places = np.maximum(np.searchsorted(path.ranks, ranks, "right") - 1, 0)
    return [path.subsets[place] for place in places]
