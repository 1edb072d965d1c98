"""What the user asked of a penalised fit, checked: enough to repeat it on other rows."""

from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.errors import PdregError, brief
from pdreg.formula.parse import Formula
from pdreg.model import Options
from pdreg.model_selection.folds import FoldOptions
from pdreg.rows import Source

DEFAULT_FOLDS = 10


class Method(NamedTuple):
    l1_ratio: float  # 0 for ridge
    penalties: Floats | None  # falling; None for the default path
    one_se: bool
    folds: FoldOptions  # by which the penalty is chosen
    has_default_folds: bool  # so they may be fewer, where the rows, groups or times are

    @property
    def chooses(self) -> bool:
        return self.penalties is None or len(self.penalties) > 1

    def has_closed_form(self, formula: Formula) -> bool:
        """For leave-one-out. With absorbed factors it would fail at each level of one row."""
        return not (self.l1_ratio or formula.absorbed)

    def settled(self, source: Source, fit: Options, formula: Formula) -> tuple[Source, Method]:
        """With its folds checked, and with the source holding any that were given by row."""
        folds = self.folds
        if self.has_default_folds:
            is_grouped = folds.groups is not False and (
                folds.groups is not None or fit.estimator.cluster_column is not None
            )
            asks_for_folds = folds.repeats != 1 or folds.stratify is not None
            is_loo = self.has_closed_form(formula) and not (
                is_grouped or asks_for_folds or fit.time
            )
            folds = replace(folds, k="loo" if is_loo else DEFAULT_FOLDS)
        source, folds = folds.settled(source, fit)
        return source, self._replace(folds=folds)


def method_of(
    l1_ratio: object, penalty: object, one_se: object, k: object, folds: FoldOptions
) -> Method:
    """`k` replaces that of the folds. If it is None, `settled` chooses it."""
    if (
        isinstance(l1_ratio, bool)
        or not isinstance(l1_ratio, Real)
        or not 0 <= float(l1_ratio) <= 1
    ):
        raise PdregError(
            f"l1_ratio must be a number from 0 (ridge) to 1 (the lasso), not {brief(l1_ratio)}."
        )
    if not isinstance(one_se, bool | np.bool_):
        raise PdregError(f"one_se must be True or False, not {brief(one_se)}.")
    if k is not None:
        folds = replace(folds, k=k)  # type: ignore[arg-type]
    return Method(float(l1_ratio), _penalties(penalty), bool(one_se), folds, k is None)


def _penalties(penalty: object) -> Floats | None:
    if penalty is None:
        return None
    try:
        given = np.atleast_1d(np.asarray(penalty))
    except ValueError:  # ragged
        given = np.empty(0)
    are_numbers = given.dtype.kind in "iuf" and given.ndim == 1 and len(given)
    if not (are_numbers and np.isfinite(given).all() and (given >= 0).all()):
        raise PdregError(
            "penalty must be a number that is 0 or more, a list of such numbers to choose from, "
            f"or None for a path of them. It is {brief(penalty)}."
        )
    return np.unique(given.astype(float))[::-1]


def check_can_penalize(formula: Formula) -> None:
    if not (formula.intercept or formula.absorbed):
        raise PdregError(
            "A penalised fit centres its columns, so it always has an intercept, which is not "
            "penalised. Leave '0 +' or '- 1' out: every level of a factor has a column anyway."
        )
