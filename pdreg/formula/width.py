"""How many columns a design will have, counted without making any.

An identifier mistaken for a factor, or two large factors crossed, must be refused before the
names and matrices that would exhaust the memory are built.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from pdreg.errors import PdregError
from pdreg.formula.encoder import Factor, Kind
from pdreg.formula.parse import Formula
from pdreg.options import check_width

MAX_CROSSED = 10  # factors in one term. patsy's time to choose contrasts is exponential in this


def check_design_width(formula: Formula, kinds: Mapping[str, Kind]) -> None:
    """Refuse the first term that takes the design past the limit.

    A term spans the product of its numeric variables with each subset of its factors. Each such
    product counts once in the design, with one column fewer than it has levels for each factor.
    """
    factors = {key for key, kind in kinds.items() if isinstance(kind, Factor)}
    counts = {key: _columns_or_levels(kind) for key, kind in kinds.items()}
    counted: set[frozenset[str]] = {frozenset()} if formula.intercept else set()
    width = len(counted)
    for term in formula.terms:
        culprit = formula.culprit(term)
        check_width(math.prod(counts[key] for key in term), culprit)
        crossed = [key for key in term if key in factors]
        if len(crossed) > MAX_CROSSED:
            raise PdregError(f"{culprit} crosses over {MAX_CROSSED} factors. Cross fewer.")
        numeric = frozenset(term) - factors
        numeric_width = math.prod(counts[key] for key in numeric)
        for subset in _subsets(crossed):
            if numeric.union(subset) not in counted:
                counted.add(numeric.union(subset))
                width += numeric_width * math.prod(counts[key] - 1 for key in subset)
        check_width(width, culprit)


def _columns_or_levels(kind: Kind) -> int:
    return len(kind.levels) if isinstance(kind, Factor) else kind.width


def _subsets(keys: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(len(keys) + 1):
        yield from combinations(keys, size)
