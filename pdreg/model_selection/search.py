"""A search as a procedure's choice of columns, so that resampling can repeat the whole of it.

It finds a *path*, the best model of each size, and then chooses a size by its criterion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError, counted
from pdreg.formula.encoder import Encoder
from pdreg.linalg import Problem, SumsOfSquares
from pdreg.model_selection import tolerances
from pdreg.model_selection.candidates import Candidates
from pdreg.model_selection.exhaustive import best_subsets
from pdreg.model_selection.folds import FoldOptions, make_folds
from pdreg.model_selection.procedure import MaybeStats, Procedure, Trained
from pdreg.model_selection.scoring import tally
from pdreg.model_selection.stepwise import backward, forward
from pdreg.model_selection.subsets import SearchSpace, Subset
from pdreg.model_selection.validation import fit_folds
from pdreg.rows import ColumnKey


class Path(NamedTuple):
    subsets: list[Subset]  # by rising rank
    resid_norms: Floats  # 0 for a perfect fit

    @property
    def ranks(self) -> Ints:
        return np.array([subset.rank for subset in self.subsets])


class Choice(NamedTuple):
    place: int  # on the path
    cv_mse: Floats  # of each size; NaN unless that is the criterion


@dataclass(frozen=True)
class Search:
    candidates: Candidates
    method: str
    criterion: str
    most_rank: int
    # The rest is for the criterion "cv".
    folds: FoldOptions | None
    response: ColumnKey
    is_well_conditioned: bool
    relearn: Encoder | None
    unit: float  # of the response

    def __call__(self, training: Problem) -> list[Ints]:
        path = self.path(training)
        chosen = path.subsets[self.choice(training, path).place]
        return [self.candidates.columns_of(chosen.terms)]

    def path(self, training: Problem) -> Path:
        scaled, nobs = training.unit_scaled(), int(training.stats.nobs)
        space = SearchSpace(scaled, nobs)
        most = min(self.most_rank, nobs - 1)
        if self.method == "best":
            found = best_subsets(space, self.candidates, most)
        elif self.method == "forward":
            found = forward(space, self.candidates, most)
        else:
            found = backward(space, self.candidates)[::-1]
        first_of_rank = {subset.rank: subset for subset in reversed(found)}
        subsets = [first_of_rank[rank] for rank in sorted(first_of_rank) if 0 < rank <= most]
        if not subsets:
            raise PdregError(
                f"No model fits within max_df and the {counted(nobs, 'row')} at hand, "
                "with the terms of keep=. Raise max_df, keep fewer terms, or use more rows."
            )
        rss = np.array([subset.rss for subset in subsets])
        rss[rss <= space.perfect_rss] = 0.0
        return Path(subsets, np.sqrt(rss) * scaled.response_scale)

    def choice(self, training: Problem, path: Path) -> Choice:
        """The smallest size that is best, but for rounding."""
        if self.folds is not None:
            losses = self._cross_validated(training, path.ranks.tolist(), self.folds)
            slack = tolerances.TIED * float(np.nanmin(losses)) + tolerances.TIED_AT_ZERO
            cv_mse = losses * self.unit * self.unit
        else:
            sums = SumsOfSquares(training.stats.nobs, path.ranks.astype(float), path.resid_norms)
            if self.criterion == "adj_r2":
                losses = np.log(np.asarray(sums.sigma))  # which orders the models the same way
            else:
                losses = getattr(sums, self.criterion)
            losses[path.resid_norms == 0] = -np.inf
            slack = tolerances.TIED
            cv_mse = np.full(len(losses), np.nan)
        return Choice(int(np.argmax(losses <= np.nanmin(losses) + slack)), cv_mse)

    def _cross_validated(self, training: Problem, ranks: list[int], options: FoldOptions) -> Floats:
        """The mean squared error of each size, over the unit's square."""
        folds = make_folds(training.source, options, self.response)
        choose = partial(self._of_each_size, ranks)
        by_size = Procedure(
            training.shifted, choose, len(ranks), self.is_well_conditioned, self.relearn
        )
        losses: Floats = np.zeros(len(ranks) + 1)  # as in `Tally`

        def score(trained: Trained, test: MaybeStats) -> None:
            losses[:-1] += trained.predictor.error_squares(test, self.unit)
            losses[-1] += test.weight if test else 0.0

        held_out = fit_folds(folds, by_size, score)
        if np.isnan(losses).any():  # the folds' statistics were not enough
            losses = tally(folds, held_out, training.shifted, self.unit).losses
        if not losses[-1]:
            raise PdregError(
                "No row can be predicted from the other folds. If a term names the groups, "
                "pass groups=False; or use criterion='bic'."
            )
        return losses[:-1] / float(losses[-1])

    def _of_each_size(self, ranks: Sequence[int], training: Problem) -> list[Ints]:
        """For each rank, the largest model on these rows' own path that does not exceed it."""
        path = self.path(training)
        places = np.maximum(np.searchsorted(path.ranks, ranks, "right") - 1, 0)
        return [self.candidates.columns_of(path.subsets[place].terms) for place in places]
