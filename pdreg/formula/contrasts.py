"""Which factors of a term get a dummy for every level, and how each factor is coded.

In `y ~ g + g:h` the intercept spans one column of `g`, and `g` spans part of `g:h`. patsy splits
each term into *subterms* that repeat nothing: here `g` is contrasted with a reference level, and
`g:h` is every level of `g` times the contrasts of `h`.

That choice does not depend on the levels, so patsy is asked with two stand-in levels, and its
answer is cached. The default coding then needs no matrix of levels by levels.
"""

import functools
import re
from collections.abc import Hashable
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy
from patsy.builtins import C
from patsy.contrasts import code_contrast_matrix

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError, brief, listing
from pdreg.formula.encoder import Factor
from pdreg.formula.tuning import CACHED_FORMULAS
from pdreg.sources.levels import matching

_STAND_IN_LEVELS = (0, 1)
_INTERVAL = re.compile(r"Interval\(.*\)")
_NAMES_A_LEVEL: dict[type, str] = {patsy.Treatment: "reference", patsy.Sum: "omit"}


class Member(NamedTuple):
    """One variable of a subterm."""

    place: int  # in its term
    is_full: bool  # it is a factor, and its columns are to span all its levels


class Contrast(NamedTuple):
    """A factor's columns. It has `picks` if they are dummies, and otherwise a `matrix`."""

    level_count: int
    suffixes: list[str]  # of the columns' names, such as "[T.b]"
    picks: Ints | None = None  # the level that each column marks
    matrix: Floats | None = None  # of shape (levels, columns)

    @property
    def has_reference(self) -> bool:
        """Whether it has fewer columns than levels, and so measures them from something."""
        return len(self.suffixes) < self.level_count

    def as_matrix(self) -> Floats:
        if self.matrix is not None:
            return self.matrix
        is_marked = np.equal.outer(np.arange(self.level_count), np.asarray(self.picks))
        return np.asarray(is_marked, float)


@functools.lru_cache(maxsize=CACHED_FORMULAS)
def subterms_of(
    terms: tuple[tuple[int, ...], ...], factors: frozenset[int]
) -> list[list[list[Member]]]:
    """For each term, the members of each of its subterms. Variables are given by number."""
    if not factors:
        return [[[Member(place, False) for place in range(len(term))]] for term in terms]
    numbers = {number for term in terms for number in term}
    stand_ins = {number: patsy.LookupFactor(str(number)) for number in numbers}
    data = {
        str(number): C([], levels=_STAND_IN_LEVELS) if number in factors else np.empty(0)
        for number in numbers
    }
    patsy_terms = [patsy.Term([stand_ins[number] for number in term]) for term in terms]
    (info,) = patsy.design_matrix_builders([patsy_terms], lambda: [data], eval_env=0)
    return [[_members(term, part) for part in info.term_codings[term]] for term in patsy_terms]


def _members(term: patsy.Term, subterm: patsy.SubtermInfo) -> list[Member]:
    members = []
    for stand_in in subterm.factors:
        contrast = subterm.contrast_matrices.get(stand_in)
        is_full = contrast is not None and len(contrast.column_suffixes) == len(_STAND_IN_LEVELS)
        members.append(Member(term.factors.index(stand_in), is_full))
    return members


def contrast_of(factor: Factor, is_full: bool, name: str) -> Contrast:
    if factor.contrast is None:
        return _treatment(factor.levels, is_full)
    contrast = _with_fitted_level(factor, name)
    try:
        return _users(factor._replace(contrast=contrast), is_full)
    except Exception as error:  # contrasts are the user's objects, and may raise anything
        reason = getattr(error, "message", error)
    raise PdregError(  # outside the handler, since patsy's errors do not pickle
        f"The columns of {name} cannot be coded: {reason}. A contrast must be one of patsy's, such "
        "as Sum or Treatment('a'), and fit the levels that the rows in use have."
    )


def dummies_of(factor: Factor, name: str) -> tuple[list[str], int]:
    """The names that its dummies have, or would have, and the place of their reference."""
    if not isinstance(factor.contrast, patsy.Treatment):
        factor = factor._replace(contrast=None)
    contrast = contrast_of(factor, False, name)
    assert contrast.picks is not None
    (reference,) = np.delete(np.arange(contrast.level_count), contrast.picks)
    return [name + suffix for suffix in contrast.suffixes], int(reference)


def states_reference(factor: Factor) -> bool:
    return isinstance(factor.contrast, patsy.Treatment) and factor.contrast.reference is not None


def without_reference(factor: Factor, name: str) -> Contrast:
    """The dummies of every level, under the same names, less that of the stated reference."""
    picks = contrast_of(factor, False, name).picks
    assert picks is not None
    suffixes = contrast_of(factor, True, name).suffixes
    return Contrast(len(suffixes), [suffixes[level] for level in picks.tolist()], picks)


def _with_fitted_level(factor: Factor, name: str) -> object:
    """The contrast, with the level that it names as the factor has it.

    patsy takes an integer that is no level for a position. Among numbers, that hides a mistake.
    """
    contrast = factor.contrast
    attribute = _NAMES_A_LEVEL.get(type(contrast))
    named = None if attribute is None else getattr(contrast, attribute)
    if named is None or not isinstance(named, Hashable) or named in factor.levels:
        return contrast
    if isinstance(named, Integral):
        if not any(
            isinstance(level, Real) and not isinstance(level, bool) for level in factor.levels
        ):
            return contrast
    elif (place := matching([named], factor.levels, name)[0]) >= 0:
        return type(contrast)(factor.levels[place])  # type: ignore[call-arg]
    raise PdregError(
        f"{name} names the level {brief(named)}, which the rows in use do not have. "
        f"Name one of their levels: {listing(factor.levels)}."
    )


def _treatment(levels: tuple[object, ...], is_full: bool) -> Contrast:
    """A dummy for each level, or for each but the first."""
    if is_full:
        suffixes = [f"[{_label(level)}]" for level in levels]
        return Contrast(len(levels), suffixes, picks=np.arange(len(levels)))
    suffixes = [f"[T.{_label(level)}]" for level in levels[1:]]
    return Contrast(len(levels), suffixes, picks=np.arange(1, len(levels)))


def _label(level: object) -> str:
    """A level as patsy writes it in a column's name, but an interval as pandas prints it."""
    if isinstance(level, pd.Interval):
        return str(level)
    if isinstance(level, bytes):
        try:
            return level.decode()
        except UnicodeDecodeError:
            return repr(level)
    return level if isinstance(level, str) else repr(level)


def _users(factor: Factor, is_full: bool) -> Contrast:
    coded = code_contrast_matrix(is_full, factor.levels, factor.contrast)
    matrix = np.asarray(coded.matrix, float)
    level_count = len(factor.levels)
    if len(matrix) != level_count:
        raise ValueError(f"its matrix has {len(matrix)} rows, for {level_count} levels")
    suffixes = coded.column_suffixes
    if intervals := {repr(one): str(one) for one in factor.levels if isinstance(one, pd.Interval)}:
        suffixes = [_INTERVAL.sub(lambda it: intervals.get(it[0], it[0]), one) for one in suffixes]
    picks = _picks(matrix)
    if picks is None:
        return Contrast(level_count, suffixes, matrix=matrix)
    return Contrast(level_count, suffixes, picks=picks)


def _picks(matrix: Floats) -> Ints | None:
    """The level that each column marks, if each is the dummy of a different level."""
    columns, levels = np.nonzero(matrix.T)
    one_level_each = np.array_equal(columns, np.arange(matrix.shape[1]))
    are_distinct = len(np.unique(levels)) == len(levels)
    are_dummies = one_level_each and are_distinct and (matrix[levels, columns] == 1).all()
    return levels if are_dummies else None
