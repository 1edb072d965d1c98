"""A search as a procedure's choice of columns, so that resampling can repeat the whole of it.

It finds a *path*, the best model of each size, and then chooses a size by its criterion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, Numbers
from pdreg.errors import PdregError, counted
from pdreg.fitting import BoundFormula, fit_together, prepare_data
from pdreg.formula.design import Design
from pdreg.formula.parse import Formula
from pdreg.linalg import Problem, SumsOfSquares
from pdreg.model import Model, Options
from pdreg.model_selection import tolerances
from pdreg.model_selection.candidates import Pool, make_pool
from pdreg.model_selection.exhaustive import best_subsets
from pdreg.model_selection.folds import FoldOptions, make_folds
from pdreg.model_selection.procedure import MaybeStats, Procedure
from pdreg.model_selection.scoring import Scores, tally
from pdreg.model_selection.stepwise import backward, forward
from pdreg.model_selection.subsets import SearchSpace, Subset
from pdreg.model_selection.trained import Trained
from pdreg.model_selection.validation import fit_folds
from pdreg.rows import ColumnKey, Source


class Path(NamedTuple):
    subsets: list[Subset]  # by rising rank
    resid_norms: Floats  # 0 for a perfect fit
    absorbed_rank: int  # which every model has besides

    @property
    def ranks(self) -> Ints:
        return np.array([subset.rank for subset in self.subsets])


class Choice(NamedTuple):
    place: int  # on the path
    cv_mse: Floats  # of each size; NaN unless that is the criterion


@dataclass(frozen=True)
class Search:
    method: str
    criterion: str
    most_rank: int
    pool: Pool
    design: Design  # of all the candidates
    options: Options
    is_well_conditioned: bool
    # The rest is for the criterion "cv".
    folds: FoldOptions | None
    unit: float  # of the response
    one_se: bool = False

    def procedure(self) -> Procedure:
        """The whole search, whose one model is the one that it chooses."""
        return self._procedure(None)

    def formula_of(self, subset: Subset) -> Formula:
        formula = self.design.formula
        return formula.with_terms([formula.terms[term] for term in sorted(subset.terms)])

    def path(self, training: Problem) -> Path:
        scaled, nobs = training.unit_scaled(), int(training.stats.nobs)
        space = SearchSpace(scaled, nobs)
        most = min(self.most_rank, nobs - scaled.absorbed_rank - 1)
        least = 0 if scaled.absorbed_rank else 1
        if self.method == "best":
            found = best_subsets(space, self.pool.candidates, most)
        elif self.method == "forward":
            found = forward(space, self.pool.candidates, most)
        else:
            found = backward(space, self.pool.candidates)[::-1]
        first_of_rank = {subset.rank: subset for subset in reversed(found)}
        subsets = [first_of_rank[rank] for rank in sorted(first_of_rank) if least <= rank <= most]
        if not subsets:
            raise PdregError(
                f"No model fits within max_df and the {counted(nobs, 'row')} at hand, "
                "with the terms of keep=. Raise max_df, keep fewer terms, or use more rows."
            )
        rss = np.array([subset.rss for subset in subsets])
        rss[rss <= space.perfect_rss] = 0.0
        return Path(subsets, np.sqrt(rss) * scaled.response_scale, scaled.absorbed_rank)

    def choice(self, training: Problem, path: Path) -> Choice:
        """The smallest size that is best, but for rounding."""
        slack: Numbers
        if self.folds is not None:
            losses, errors = self._cross_validated(training, path.ranks.tolist(), self.folds)
            slack = tolerances.TIED * float(np.nanmin(losses)) + tolerances.TIED_AT_ZERO + errors
            cv_mse = losses * self.unit * self.unit
        else:
            ranks = path.ranks.astype(float) + path.absorbed_rank
            sums = SumsOfSquares(training.stats.nobs, ranks, path.resid_norms)
            if self.criterion == "adj_r2":
                losses = np.log(np.asarray(sums.sigma))  # which orders the models the same way
            else:
                losses = getattr(sums, self.criterion)
            losses[path.resid_norms == 0] = -np.inf
            if self.criterion == "aicc":
                losses[sums.df_resid <= 1] = np.inf  # its correction has no bound there
            slack = tolerances.TIED
            cv_mse = np.full(len(losses), np.nan)
        return Choice(int(np.argmax(losses <= np.nanmin(losses) + slack)), cv_mse)

    def _cross_validated(
        self, training: Problem, ranks: list[int], options: FoldOptions
    ) -> tuple[Floats, Numbers]:
        """The mean squared error of each size, over the unit's square; and what `one_se` allows.

        That is the standard error of its paired difference from the lowest, as in a comparison.
        """
        folds = make_folds(training.source, options, ColumnKey(self.design.formula.response))
        by_size = self._procedure(ranks)._replace(unseen=options.unseen)
        losses: Floats = np.zeros(len(ranks) + 1)  # as in `Tally`

        def score(trained: Trained, test: MaybeStats) -> None:
            plain = trained.plain
            losses[:-1] += np.nan if plain is None else plain.error_squares(test, self.unit)
            losses[-1] += test.weight if test else 0.0

        held_out = fit_folds(folds, by_size, score)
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

    def _procedure(self, ranks: Sequence[int] | None) -> Procedure:
        """With a model for each rank, or else the chosen one."""
        return Procedure(
            self.pool.columns,
            partial(self._columns, ranks),
            1 if ranks is None else len(ranks),
            self.is_well_conditioned,
            self.design.encoder if self.pool.span_depends_on_rows else None,
            partial(self._refit, ranks),
        )

    def _subsets(self, ranks: Sequence[int] | None, training: Problem) -> list[Subset]:
        """For each rank, the largest model on these rows' own path that does not exceed it."""
        path = self.path(training)
        if ranks is None:
            return [path.subsets[self.choice(training, path).place]]
        places = np.maximum(np.searchsorted(path.ranks, ranks, "right") - 1, 0)
        return [path.subsets[place] for place in places]

    def _columns(self, ranks: Sequence[int] | None, training: Problem, _: bool) -> list[Ints]:
        subsets = self._subsets(ranks, training)
        return [self.pool.candidates.columns_of(subset.terms) for subset in subsets]

    def _refit(self, ranks: Sequence[int] | None, raw: Source) -> list[Model]:
        data = prepare_data(raw, [BoundFormula.of(self.design)], self.options.for_predicting())
        design = data.designs[0]
        pool = make_pool(design, self.pool.candidates.keep)
        search = replace(self, pool=pool, design=design)
        formulas = map(
            self.formula_of, search._subsets(ranks, Problem.of(data.source, pool.columns))
        )
        variables = design.encoder.variables
        bound = [
            BoundFormula(own, {key: variables[key] for key in own.expressions}) for own in formulas
        ]
        return fit_together(bound, self.options, raw)
