"""The design's columns: patsy chooses the contrasts and names them, and we lay them out."""

import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy
from patsy.builtins import C

from pdreg.arrays import EPS, Array
from pdreg.errors import PdregError
from pdreg.formula.encoder import Factor, Kind
from pdreg.formula.parse import Formula
from pdreg.formula.terms import Term
from pdreg.linalg.layout import Cells, ColumnBlock, Layout
from pdreg.options import check_width
from pdreg.rows import ColumnKey
from pdreg.sources.columns import Numeric
from pdreg.sources.levels import check_text

_MOST_CROSSED = 10  # patsy's time to choose contrasts is exponential in this


class Subterm(NamedTuple):
    """Columns of one term that share a coding."""

    numbers: frozenset[str]
    contrasted: frozenset[str]  # factors coded against a reference, and not a dummy per level
    at: Array


@dataclass(frozen=True, eq=False)
class Coding:
    names: tuple[str, ...]
    layout: Layout
    term_columns: tuple[Array, ...]
    subterms: tuple[Subterm, ...]
    references: dict[str, list[int]]  # for each factor in treatment coding, its one uncoded level

    @functools.cached_property
    def _index(self) -> "pd.Index[str]":
        return pd.Index(self.names, name="term")

    @property
    def index(self) -> "pd.Index[str]":
        return self._index.view()

    def reference(self, key: str, kind: Factor) -> tuple[Any, ...]:
        """The level that a factor's dummies are measured from, alone in a tuple; else nothing."""
        return tuple(kind.levels[level] for level in self.references.get(key, ()))


def code(formula: Formula, kinds: Mapping[str, Kind]) -> Coding:
    ordered = tuple([kinds[key] for key in formula.expressions])
    levelled = [kind for kind in ordered if isinstance(kind, Factor)]
    if any(kind.contrast is not None for kind in levelled):
        return _code(formula, ordered)  # a contrast is the user's object, and may have changed
    return _cached(formula, ordered, repr([kind.levels for kind in levelled]))


@functools.lru_cache(maxsize=64)
def _cached(formula: Formula, kinds: tuple[Kind, ...], spelling: str) -> Coding:
    """`spelling` tells apart levels that are equal but named differently, as 1 and 1.0 are."""
    return _code(formula, kinds)


def with_sum_contrasts(kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    """Sum-to-zero coding for every factor but those given as a matrix, which may span less."""
    return {
        key: kind._replace(contrast=patsy.Sum)
        if isinstance(kind, Factor) and len(kind.levels) > 1 and _spans_all_levels(kind)
        else kind
        for key, kind in kinds.items()
    }


def _spans_all_levels(kind: Factor) -> bool:
    shape = np.shape(getattr(kind.contrast, "matrix", kind.contrast))
    return len(shape) != 2 or shape[1] >= len(kind.levels) - 1


def _code(formula: Formula, ordered: tuple[Kind, ...]) -> Coding:
    kinds = dict(zip(formula.expressions, ordered, strict=True))
    response = kinds[formula.response]
    if not isinstance(response, Numeric) or response.width != 1:
        raise PdregError("The response must be one column. Fit each response on its own.")
    for key, kind in kinds.items():
        if isinstance(kind, Factor) and not kind.declared:
            check_text(kind.levels, formula.expressions[key].name)
    _check_size(formula, kinds)
    terms = [()] * formula.intercept + list(formula.terms)
    rounding, references = _roundings(formula, kinds), {}
    names, pieces, subterms, term_columns = list[str](), list[ColumnBlock](), list[Subterm](), []
    for term_names, codings in _ask_patsy(formula, terms, kinds):
        start = first = len(names)
        names += term_names
        for keys, contrasts in codings:
            made, subterm = _lay_out(keys, contrasts, kinds, rounding, start)
            pieces += made
            subterms.append(subterm)
            start += len(subterm.at)
            for key in subterm.contrasted:
                if (picks := _picks(contrasts[key])) is not None:
                    references[key] = np.delete(np.arange(len(contrasts[key])), picks).tolist()
        term_columns.append(np.arange(first, start))
    if len(set(names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise PdregError(f"Two coefficients would be named {twice}. Make the levels distinct.")
    response_piece = ColumnBlock(
        (ColumnKey(formula.response),), None, np.empty(0, np.intp), rounding[formula.response]
    )
    layout = Layout(pieces, response_piece)
    return Coding(
        tuple(names), layout, tuple(term_columns[formula.intercept :]), tuple(subterms), references
    )


def _check_size(formula: Formula, kinds: Mapping[str, Kind]) -> None:
    """Count the columns without making them: each set of factors counts once in the design."""
    sizes = {k: len(v.levels) - 1 if isinstance(v, Factor) else v.width for k, v in kinds.items()}
    counted = {frozenset[str]()} if formula.intercept else set()
    total = len(counted)
    for term in formula.terms:
        crossed = [key for key in term if isinstance(kinds[key], Factor)]
        numeric = frozenset(term).difference(crossed)
        culprit = f"The term {formula.term_name(term)[:100]}"
        check_width(math.prod(sizes[key] + (key in crossed) for key in term), culprit)
        if len(crossed) > _MOST_CROSSED:
            raise PdregError(f"{culprit} crosses over {_MOST_CROSSED} factors. Cross fewer.")
        for count in range(len(crossed) + 1):
            for subset in combinations(crossed, count):
                if (part := numeric.union(subset)) not in counted:
                    counted.add(part)
                    total += math.prod(sizes[key] for key in part)
        check_width(total, culprit)


def _roundings(formula: Formula, kinds: Mapping[str, Kind]) -> dict[str, float]:
    """A float32 column is exact for the columns computed from it, which share its rounding."""
    reused = {key for term in formula.terms if len(term) > 1 for key in term}
    reads = Counter(
        column for one in formula.expressions.values() for _, column in set(one.columns)
    )
    roundings = {}
    for key, kind in kinds.items():
        if isinstance(kind, Numeric):
            shared = key in reused or any(reads[c] > 1 for _, c in formula.expressions[key].columns)
            roundings[key] = min(kind.rounding, EPS) if shared else kind.rounding
    return roundings


_Codings = list[tuple[list[str], dict[str, Array]]]


def _ask_patsy(
    formula: Formula, terms: Sequence[Term], kinds: Mapping[str, Kind]
) -> list[tuple[list[str], _Codings]]:
    """For each term, its column names, and the factors and contrasts of each of its subterms."""
    stand_ins, data, keys = {}, {}, {}
    for key, kind in kinds.items():
        name = formula.expressions[key].name
        stand_ins[key], keys[name] = patsy.LookupFactor(name), key
        if isinstance(kind, Factor):
            data[name] = C([], kind.contrast, kind.levels)
        else:
            data[name] = np.empty((0, kind.width))
    listed = [patsy.Term([stand_ins[key] for key in term]) for term in terms]
    try:
        (info,) = patsy.design_matrix_builders([listed], lambda: [data], eval_env=0)
    except Exception as error:  # contrasts are the user's objects, and may raise anything
        culprits = [k for k, v in kinds.items() if isinstance(v, Factor) and v.contrast is not None]
        message = (
            f"The columns of {', '.join(culprits) or formula.text} cannot be coded: "
            f"{getattr(error, 'message', error)}. A contrast must be one of patsy's, such as "
            "Sum or Treatment('a'), and fit the levels that the rows in use have."
        )
    else:
        names = info.column_names
        return [
            (
                names[info.term_slices[term]],
                [
                    (
                        [keys[factor.name()] for factor in part.factors],
                        {keys[f.name()]: c.matrix for f, c in part.contrast_matrices.items()},
                    )
                    for part in info.term_codings[term]
                ],
            )
            for term in listed
        ]
    raise PdregError(message)  # outside the handler: patsy's errors do not pickle


def _lay_out(
    keys: list[str],
    contrasts: Mapping[str, Array],
    kinds: Mapping[str, Any],
    rounding: Mapping[str, float],
    start: int,
) -> tuple[list[ColumnBlock], Subterm]:
    """A piece for each product of a subterm's numeric columns. The first factor varies fastest."""
    widths = [contrasts[key].shape[1] if key in contrasts else kinds[key].width for key in keys]
    at = np.arange(start, start + math.prod(widths))
    numeric = [key for key in keys if key not in contrasts]
    contrasted = (key for key, matrix in contrasts.items() if matrix.shape[1] < len(matrix))
    subterm = Subterm(frozenset(numeric), frozenset(contrasted), at)
    if not len(at):
        return [], subterm
    cells = _cells({key: contrasts[key] for key in keys if key in contrasts}) if contrasts else None
    error = max([rounding[key] for key in numeric] + [EPS * (len(numeric) > 1)])
    grid, pieces = at.reshape(widths, order="F") if keys else at, []
    for places in product(*(range(kinds[key].width) for key in numeric)):
        chosen = dict(zip(numeric, places, strict=True))
        columns = np.ravel(grid[tuple(chosen.get(key, slice(None)) for key in keys)], order="F")
        pieces.append(
            ColumnBlock(tuple(ColumnKey(*one) for one in chosen.items()), cells, columns, error)
        )
    return pieces, subterm


def _cells(contrasts: Mapping[str, Array]) -> Cells:
    vectors = tuple(ColumnKey(key) for key in contrasts)
    sizes = tuple(len(matrix) for matrix in contrasts.values())
    picks = [_picks(matrix) for matrix in contrasts.values()]
    if any(one is None for one in picks):
        matrix = functools.reduce(np.kron, [one.T for one in reversed(list(contrasts.values()))])
        return Cells(vectors, sizes, None, np.ascontiguousarray(matrix, float))
    cells = np.ravel_multi_index(np.ix_(*picks), sizes, order="F")
    return Cells(vectors, sizes, np.ravel(cells, order="F"), None)


def _picks(matrix: Array) -> Array | None:
    """The level that each column marks, if each marks one of its own."""
    levels, columns = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1] or 1)
    is_dummy = (
        len(levels) == matrix.shape[1] == len(set(levels.tolist())) == len(set(columns.tolist()))
    )
    return levels[columns.argsort()] if is_dummy and (matrix[levels, columns] == 1).all() else None
