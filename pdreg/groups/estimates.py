"""The estimates of all the groups, under one set of coefficient names."""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, Numbers, norms
from pdreg.covariance import Covariance
from pdreg.formula.design import Design
from pdreg.formula.encoder import Factor
from pdreg.inference.estimates import coefficient_df, overall_test, standard_errors
from pdreg.linalg import Solution, SumsOfSquares


class Estimates(NamedTuple):
    """Of one fit, or with a leading axis over groups."""

    coef: Floats  # (..., columns)
    se: Floats
    t_df: Floats  # the degrees of freedom of each one's t test
    f_value: Numbers
    df: Numbers  # of the overall F test
    n_clusters: Numbers
    sums: SumsOfSquares

    @classmethod
    def of(cls, solution: Solution, covariance: Covariance) -> Estimates:
        errors = standard_errors(solution, covariance)
        t_df = np.broadcast_to(coefficient_df(solution, covariance), errors.shape)
        f_value, df = overall_test(solution, covariance)
        return cls(solution.coef, errors, t_df, f_value, df, covariance.n_clusters, solution.sums)

    @classmethod
    def beside_effects(cls, solution: Solution, covariance: Covariance, effects: int) -> Estimates:
        """Of a stack whose first columns stand for absorbed factors, which no test includes."""
        along_slopes = solution.effects()[:, effects:]
        slopes_norm = norms(along_slopes)
        sums = solution.sums._replace(
            df_absorbed=effects - 1,
            slopes_norm=slopes_norm,
            within_norm=np.hypot(slopes_norm, solution.sums.resid_norm),
        )
        f_value, _ = covariance.wald(np.eye(solution.rank)[:, effects:], along_slopes)
        return cls.of(solution, covariance)._replace(f_value=f_value, sums=sums)

    @classmethod
    def unknown(cls, groups: int, columns: int) -> Estimates:
        coef, se, t_df = np.full((3, groups, columns), np.nan)
        f_value, df, clusters, *sums = np.full((3 + len(SumsOfSquares._fields), groups), np.nan)
        return cls(coef, se, t_df, f_value, df, clusters, SumsOfSquares(*sums))

    def store(self, groups: int | Ints, found: Estimates) -> None:
        for whole, part in zip(self._arrays, found._arrays, strict=True):
            np.asarray(whole)[groups] = part

    def take(self, groups: Ints) -> Estimates:
        arrays = (np.asarray(array)[groups] for array in self._arrays)
        coef, se, t_df, f_value, df, clusters, *sums = arrays
        return Estimates(coef, se, t_df, f_value, df, clusters, SumsOfSquares(*sums))

    def placed(self, places: Ints, columns: int) -> Estimates:
        """With each coefficient at its place among so many, which are otherwise NaN."""
        # A last column takes those whose place is -1.
        table = np.full((3, *places.shape[:-1], columns + 1), np.nan)
        np.put_along_axis(table, places[None], [self.coef, self.se, self.t_df], axis=-1)
        coef, se, t_df = table[..., :-1]
        return self._replace(coef=coef, se=se, t_df=t_df)

    @property
    def _arrays(self) -> tuple[Numbers, ...]:
        return self.coef, self.se, self.t_df, self.f_value, self.df, self.n_clusters, *self.sums


def common_places(own: Design, together: Design) -> Ints:
    """Of a group's coefficients among those of all; -1 for one that means something else."""
    if own.coding is together.coding:
        return np.arange(len(own.coding.names))
    places = together.coding.index.get_indexer(own.coding.index)
    return np.where(changed_meaning(own, together), -1, places)


def changed_meaning(own: Design, together: Design) -> Bools:
    """The group's coefficients that compare against other levels than they do elsewhere."""
    is_changed = np.zeros(len(own.coding.names), bool)
    subterms = own.coding.subterms
    for key in own.encoder.kinds:
        if _has_other_baseline(key, own, together):
            # Those of the factor's own contrasts, and of every margin that they are measured from.
            for contrast in (subterm for subterm in subterms if key in subterm.contrasted):
                for other in subterms:
                    if (
                        other.numbers == contrast.numbers
                        and other.contrasted <= contrast.contrasted
                    ):
                        is_changed[other.at] = True
    return is_changed


def _has_other_baseline(key: str, own: Design, together: Design) -> bool:
    mine, theirs = own.encoder.kinds[key], together.encoder.kinds[key]
    if (
        not (isinstance(mine, Factor) and isinstance(theirs, Factor))
        or mine.levels == theirs.levels
    ):
        return False
    reference = together.coding.reference(key, theirs)
    return not reference or reference != own.coding.reference(key, mine)
