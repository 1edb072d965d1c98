"""The coding of a penalised fit, in which every level of a factor has a column.

A penalty shrinks each coefficient toward 0. Against a reference, that would be toward whichever
level came first in the alphabet. A factor of two levels keeps one column, since the other is its
mirror image; in an interaction it is not, and there it has both.
"""

from collections.abc import Sequence

import numpy as np
import patsy

from pdreg.arrays import Ints
from pdreg.errors import PdregError
from pdreg.formula.coding import Coder, Coding, coded_by, spans_all_levels, with_absorbed
from pdreg.formula.contrasts import Contrast, contrast_of
from pdreg.formula.encoder import Encoder, Factor
from pdreg.formula.parse import Formula
from pdreg.formula.terms import Term
from pdreg.options import check_width


def code_every_level(formula: Formula, encoder: Encoder) -> Coding:
    return with_absorbed(coded_by(_EveryLevelCoder, formula, encoder.kinds, ()), formula, encoder)


class _EveryLevelCoder(Coder):
    def _add_terms(self, terms: Sequence[Term]) -> list[Ints]:
        term_columns: list[Ints] = []
        for term in terms:
            start = len(self._names)
            kinds = {key: self._kinds[key] for key in term}
            dummies = {
                key: self._dummies(key, kind, is_alone=len(term) == 1)
                for key, kind in kinds.items()
                if isinstance(kind, Factor)
            }
            self._add_subterm(list(term), dummies)
            if dummies:
                check_width(len(self._names), self._formula.culprit(term))
            term_columns.append(np.arange(start, len(self._names)))
        return term_columns

    def _dummies(self, key: str, factor: Factor, is_alone: bool) -> Contrast:
        if not spans_all_levels(factor):
            raise PdregError(
                f"A penalised fit gives every level a column, so it cannot use the contrasts of "
                f"{self._name(key)}, which are fewer. Assign them as numeric columns first."
            )
        is_full = not (is_alone and len(factor.levels) == 2)
        if is_full or not isinstance(factor.contrast, patsy.Treatment):
            factor = factor._replace(contrast=None)
        return contrast_of(factor, is_full, self._name(key))
