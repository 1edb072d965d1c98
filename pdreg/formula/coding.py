"""The design's columns: their names, and their layout for the engine.

The columns and names are patsy's, but no column is made. Each subterm becomes blocks that say how
its columns follow from a row's numbers and codes:

    y ~ x + g + x:g     Intercept    the constant
                        x            the number x
                        g[T.b]       the cells of g
                        x:g[T.b]     the number x, times the cells of g
"""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy

from pdreg.arrays import EPS, Array, Ints
from pdreg.errors import PdregError
from pdreg.formula.contrasts import (
    Contrast,
    contrast_of,
    states_reference,
    subterms_of,
    without_reference,
)
from pdreg.formula.encoder import Encoder, Factor, Kind
from pdreg.formula.parse import Formula
from pdreg.formula.terms import Term
from pdreg.formula.tuning import CACHED_CODINGS, SHARE_LAYOUT
from pdreg.formula.width import check_design_width
from pdreg.linalg.layout import AbsorbedFactor, Cells, ColumnBlock, Layout
from pdreg.rows import ColumnKey
from pdreg.sources.columns import Index, Numeric
from pdreg.sources.text import check_not_number_and_text, check_text


class Subterm(NamedTuple):
    """Columns of one term that share a coding."""

    numbers: frozenset[str]  # its numeric variables
    contrasted: frozenset[str]  # factors coded against a reference, and not a dummy per level
    at: Ints  # the positions of its columns


class Spare(NamedTuple):
    """A factor that has a dummy for every level in one subterm, although it states a reference."""

    subterm: int  # its place among the design's
    key: str


@dataclass(frozen=True, eq=False)
class Coding:
    names: tuple[str, ...]
    name_parts: tuple[tuple[str, ...], ...]  # of each name, one for each variable of its term
    blocks: tuple[ColumnBlock, ...]
    response: ColumnBlock
    term_columns: tuple[Ints, ...]  # for each term but the intercept
    subterms: tuple[Subterm, ...]
    references: dict[str, list[int]]  # for each factor in treatment coding, its one uncoded level
    _index: Index
    spares: tuple[Spare, ...] = ()  # whose references may yet give way
    absorbed: tuple[AbsorbedFactor, ...] = ()

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(list(self.blocks), self.response, self.absorbed)

    @property
    def index(self) -> Index:
        """The names, as a view that a result can rename without touching another's."""
        return self._index.view()

    def reference(self, key: str, kind: Factor) -> tuple[object, ...]:
        """The level that a factor's dummies are measured from, alone in a tuple; else nothing."""
        return tuple(kind.levels[level] for level in self.references.get(key, ()))

    @functools.cached_property
    def matrix_size(self) -> int:
        """About how many numbers the largest matrix has that its layout may come to hold."""
        coded = sum(len(block.at) for block in self.blocks if block.cells is not None)
        return (coded + 1) * len(self.names)

    def unshared(self) -> Coding:
        """A copy with a layout and cells of its own, whose matrices are freed with it."""
        blocks = []
        for block in self.blocks:
            if block.cells is not None:
                block = replace(block, cells=replace(block.cells))
            blocks.append(block)
        return replace(self, blocks=tuple(blocks))


def code(formula: Formula, encoder: Encoder, given_way: Collection[Spare] = ()) -> Coding:
    """`given_way` lists the stated references that are to have no columns."""
    return with_absorbed(coded_by(Coder, formula, encoder.kinds, given_way), formula, encoder)


def with_absorbed(coding: Coding, formula: Formula, encoder: Encoder) -> Coding:
    if not formula.absorbed:
        return coding
    absorbed = tuple(encoder.absorbed[term].factor for term in formula.absorbed)
    return replace(coding, absorbed=absorbed)


def coded_by(
    coder: Callable[..., Coder],
    formula: Formula,
    kinds: Mapping[str, Kind],
    given_way: Collection[Spare],
) -> Coding:
    in_order = tuple([kinds[key] for key in formula.expressions])
    factors = [kind for kind in in_order if isinstance(kind, Factor)]
    if any(factor.contrast is not None for factor in factors):
        return coder(formula, in_order, given_way).coding()  # the user's object may have changed
    coding = _cached(coder, formula, in_order, repr([factor.levels for factor in factors]))
    return coding if SHARE_LAYOUT.pays_at(coding.matrix_size) else coding.unshared()


@functools.lru_cache(maxsize=CACHED_CODINGS)
def _cached(
    coder: Callable[..., Coder], formula: Formula, kinds: tuple[Kind, ...], spelling: str
) -> Coding:
    """A default coding, which holds only names and positions until its layout is used.

    `spelling` tells apart levels that are equal but named differently, as 1 and 1.0 are.
    """
    return coder(formula, kinds).coding()


def with_sum_contrasts(kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    """Sum-to-zero coding for every factor but those given as a matrix, which may span less."""
    recoded = dict(kinds)
    for key, kind in kinds.items():
        if isinstance(kind, Factor) and len(kind.levels) > 1 and spans_all_levels(kind):
            recoded[key] = kind._replace(contrast=patsy.Sum)
    return recoded


def spans_all_levels(factor: Factor) -> bool:
    shape = np.asarray(getattr(factor.contrast, "matrix", factor.contrast)).shape
    return len(shape) != 2 or shape[1] >= len(factor.levels) - 1


class Coder:
    """Adds the columns of one subterm after another."""

    def __init__(
        self, formula: Formula, kinds: Sequence[Kind], given_way: Collection[Spare] = ()
    ) -> None:
        self._formula = formula
        self._given_way = given_way
        self._spares: list[Spare] = []
        self._kinds = dict(zip(formula.expressions, kinds, strict=True))
        self._roundings = _roundings(formula, self._kinds)
        self._names: list[str] = []
        self._name_parts: list[tuple[str, ...]] = []
        self._blocks: list[ColumnBlock] = []
        self._subterms: list[Subterm] = []
        self._references: dict[str, list[int]] = {}

    def coding(self) -> Coding:
        formula = self._formula
        self._check_kinds()
        terms = [(), *formula.terms] if formula.has_intercept_column else list(formula.terms)
        term_columns = self._add_terms(terms)
        if len(set(self._names)) < len(self._names):
            repeated, _ = Counter(self._names).most_common(1)[0]
            raise PdregError(
                f"Two coefficients would be named {repeated}. Make the levels distinct."
            )
        response_block = ColumnBlock(
            (ColumnKey(formula.response),),
            None,
            np.empty(0, np.intp),
            self._roundings[formula.response],
        )
        return Coding(
            tuple(self._names),
            tuple(self._name_parts),
            tuple(self._blocks),
            response_block,
            tuple(term_columns[1:] if formula.has_intercept_column else term_columns),
            tuple(self._subterms),
            self._references,
            pd.Index(self._names, name="term", dtype=None if self._names else str),
            tuple(self._spares),
        )

    def _check_kinds(self) -> None:
        response = self._kinds[self._formula.response]
        if not isinstance(response, Numeric) or response.width != 1:
            raise PdregError("The response must be one column. Fit each response on its own.")
        for key, kind in self._kinds.items():
            if isinstance(kind, Factor):
                check_not_number_and_text(kind.levels, self._name(key))  # from two partitions
                if not kind.declared:
                    check_text(kind.levels, self._name(key))
        check_design_width(self._formula, self._kinds)

    def _add_terms(self, terms: Sequence[Term]) -> list[Ints]:
        """Add every term, and return the positions of each one's columns."""
        numbers = {key: number for number, key in enumerate(self._kinds)}
        factors = {key: kind for key, kind in self._kinds.items() if isinstance(kind, Factor)}
        spanned = self._spanned_by_effects(factors)
        numbered = tuple(tuple(numbers[key] for key in term) for term in (*spanned, *terms))
        structure = subterms_of(numbered, frozenset(numbers[key] for key in factors))[
            len(spanned) :
        ]
        term_columns: list[Ints] = []
        for term, subterms in zip(terms, structure, strict=True):
            start = len(self._names)
            for members in subterms:
                keys = [term[member.place] for member in members]
                contrasts = {
                    key: self._contrast(key, factors[key], member.is_full)
                    for key, member in zip(keys, members, strict=True)
                    if key in factors
                }
                self._add_subterm(keys, contrasts)
            term_columns.append(np.arange(start, len(self._names)))
        return term_columns

    def _spanned_by_effects(self, factors: Collection[str]) -> list[Term]:
        """The terms that absorbed factors stand for. Others are coded as if beside those."""
        formula = self._formula
        if not formula.absorbed:
            return []
        written = {frozenset(term) for term in formula.terms}
        spanned: dict[frozenset[str], Term] = {frozenset(): ()}
        for columns in formula.absorbed:
            term = tuple(key for key in factors if formula.expressions[key].as_levels in columns)
            if not any(own <= set(term) for own in written):  # that one is to show as aliased
                spanned.setdefault(frozenset(term), term)
        return list(spanned.values())

    def _contrast(self, key: str, factor: Factor, is_full: bool) -> Contrast:
        """A factor's columns in the subterm that is to be added next."""
        if is_full and states_reference(factor):
            spare = Spare(len(self._subterms), key)
            if spare in self._given_way:
                return without_reference(factor, self._name(key))
            self._spares.append(spare)
        return contrast_of(factor, is_full, self._name(key))

    def _add_subterm(self, keys: list[str], contrasts: Mapping[str, Contrast]) -> None:
        """Every product of one column of each variable, the first varying fastest."""
        labels = [self._labels(key, contrasts.get(key)) for key in keys]
        start = len(self._names)
        for backwards in product(*reversed(labels)):
            parts = backwards[::-1] if keys else ("Intercept",)
            self._name_parts.append(parts)
            self._names.append(":".join(parts))
        at = np.arange(start, len(self._names))

        contrasted = [key for key, contrast in contrasts.items() if contrast.has_reference]
        numeric = [key for key in keys if key not in contrasts]
        self._subterms.append(Subterm(frozenset(numeric), frozenset(contrasted), at))
        for key in contrasted:
            picks = contrasts[key].picks
            if picks is not None:
                levels = np.arange(contrasts[key].level_count)
                self._references[key] = np.delete(levels, picks).tolist()
        if len(at):
            widths = dict(zip(keys, map(len, labels), strict=True))
            self._add_blocks(widths, contrasts, at)

    def _add_blocks(
        self, widths: Mapping[str, int], contrasts: Mapping[str, Contrast], at: Ints
    ) -> None:
        """A block for each product of numeric columns, which holds all the cells of the factors."""
        numeric = [key for key in widths if key not in contrasts]
        cells = _cells(contrasts) if contrasts else None
        rounding = max((self._roundings[key] for key in numeric), default=0.0)
        if len(numeric) > 1:  # their product is rounded
            rounding = max(rounding, EPS)
        grid = at.reshape(list(widths.values()), order="F")  # an axis for each variable
        for places in product(*(range(widths[key]) for key in numeric)):
            chosen = dict(zip(numeric, places, strict=True))
            block_at = grid[tuple(chosen.get(key, slice(None)) for key in widths)]
            numbers = tuple(ColumnKey(key, place) for key, place in chosen.items())
            self._blocks.append(ColumnBlock(numbers, cells, np.ravel(block_at, "F"), rounding))

    def _name(self, key: str) -> str:
        return self._formula.expressions[key].name

    def _labels(self, key: str, contrast: Contrast | None) -> list[str]:
        """The names of one variable's columns."""
        name = self._name(key)
        if contrast is not None:
            return [name + suffix for suffix in contrast.suffixes]
        kind = self._kinds[key]
        assert isinstance(kind, Numeric)
        return [name] if kind.width == 1 else [f"{name}[{place}]" for place in range(kind.width)]


def _roundings(formula: Formula, kinds: Mapping[str, Kind]) -> dict[str, float]:
    """The relative error of each numeric variable, as far as it could hide a collinearity.

    A float32 column is exact for the other columns that are computed from it, since they share
    its rounding. So a variable that is in a product, or shares a column, counts as float64.
    """
    in_products = {key for term in formula.terms if len(term) > 1 for key in term}
    columns = {key: expression.column_names for key, expression in formula.expressions.items()}
    readers = Counter(name for names in columns.values() for name in names)
    roundings = {}
    for key, kind in kinds.items():
        if isinstance(kind, Numeric):
            is_shared = key in in_products or any(readers[name] > 1 for name in columns[key])
            roundings[key] = min(kind.rounding, EPS) if is_shared else kind.rounding
    return roundings


def _cells(contrasts: Mapping[str, Contrast]) -> Cells:
    """The combinations of some factors' levels, the first varying fastest, and their coding."""
    keys = tuple(ColumnKey(key) for key in contrasts)
    sizes = tuple(contrast.level_count for contrast in contrasts.values())
    picks = [contrast.picks for contrast in contrasts.values() if contrast.picks is not None]
    if len(picks) == len(contrasts):
        cells = np.ravel_multi_index(np.ix_(*picks), sizes, order="F")
        return Cells(keys, sizes, np.ravel(cells, order="F"), None)
    # Of shape (columns, cells). In a Kronecker product, the second matrix varies fastest.
    matrix: Array = np.ones((1, 1))
    for contrast in contrasts.values():
        matrix = np.kron(contrast.as_matrix().T, matrix)
    return Cells(keys, sizes, None, np.ascontiguousarray(matrix))
