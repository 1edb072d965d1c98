"""Coefficients chosen by their names, or by those of their terms, as a user types them."""

from collections.abc import Iterable

import numpy as np

from pdreg.arrays import Ints
from pdreg.errors import PdregError, brief, suggestion
from pdreg.formula.coding import Coding
from pdreg.formula.constraints import coefficient_meant
from pdreg.formula.parse import Formula


def columns_meant(formula: Formula, coding: Coding, typed: object, option: str) -> Ints:
    """The positions that one name or several stand for, each once and in the order given."""
    texts = list(typed) if isinstance(typed, Iterable) and not isinstance(typed, str) else [typed]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise PdregError(
            f"{option}= takes the names of terms or coefficients, such as 'x', not {brief(typed)}."
        )
    found = [at for text in texts for at in _columns_of(formula, coding, str(text), option)]
    return np.array(list(dict.fromkeys(found)), np.intp)


def _columns_of(formula: Formula, coding: Coding, text: str, option: str) -> list[int]:
    term = formula.find_term(text) or formula.find_term(f"`{text}`")
    if term is not None:
        return list(coding.term_columns[formula.terms.index(term)].tolist())
    name = coefficient_meant(text, coding)
    if name not in coding.names:
        hint = suggestion(text, dict.fromkeys([*formula.term_names, *coding.names]), "names")
        raise PdregError(f"{brief(text)} in {option}= is not a term or a coefficient. {hint}")
    return [coding.names.index(name)]
