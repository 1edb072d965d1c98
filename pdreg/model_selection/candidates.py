"""The terms that a search chooses among, and their columns.

A term enters whole, and only after its *margins*: the formula's terms that it contains.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Ints
from pdreg.errors import PdregError, brief, suggestion
from pdreg.formula.design import Design
from pdreg.linalg import ShiftedLayout
from pdreg.linalg.layout import Cells, Layout
from pdreg.model import Model
from pdreg.model_selection import tuning

Terms = frozenset[int]  # places among the formula's terms


class Candidates(NamedTuple):
    columns: Sequence[Ints]  # of each term
    margins: Sequence[Terms]  # of each term
    keep: Terms
    intercept: Ints  # its column, if there is one

    def columns_of(self, terms: Terms) -> Ints:
        return np.concatenate([self.intercept, *(self.columns[term] for term in sorted(terms))])


class Pool(NamedTuple):
    """All the columns that any of the search's models may use."""

    columns: ShiftedLayout
    names: tuple[str, ...]
    candidates: Candidates
    span_depends_on_rows: bool  # so that transforms must be learned again in each fold
    large_factors: dict[int, Cells]  # by term, from the largest: see `branches.py`

    def is_fitted_by(self, model: Model) -> bool:
        """Whether a model has just these columns, with no shift that a subset could not take up."""
        if model.design.coding.names != self.names:
            return False
        shifts = model.solution.predictor.shifted.column_shifts
        return bool(((shifts == self.columns.column_shifts) | (shifts == 0)).all())


def make_pool(design: Design, kept: Terms) -> Pool:
    formula = design.formula
    terms = [frozenset(term) for term in formula.terms]
    margins = [_margins_of(term, terms) for term in terms]
    kept = kept.union(*(margins[term] for term in kept))

    offered = {*terms, frozenset()} if formula.intercept else set(terms)
    # The variables that some term has without the margin that leaves them out.
    unmatched = {key for term in terms for key in term if term - {key} not in offered}
    # A factor is contrasted only because the term without it is spanned. If that is by another
    # term than a margin, which may be dropped, each term needs the coding that it has alone.
    if any(map(design.is_categorical, unmatched)):
        layout, names, columns = _coded_alone(design, margins)
    else:
        layout, names = design.shifted_layout, design.coding.names
        columns = list(design.coding.term_columns)
    intercept = np.arange(1 if formula.has_intercept_column else 0)
    relearns = design.span_depends_on_rows or any(
        design.encoder.variables[key].learns for key in unmatched
    )
    candidates = Candidates(columns, margins, kept, intercept)
    return Pool(
        layout, names, candidates, relearns, _large_factors(design, layout.layout, candidates)
    )


def _large_factors(design: Design, layout: Layout, candidates: Candidates) -> dict[int, Cells]:
    """The terms that give each of many levels a mean, and that are tied to no other term."""
    if layout.absorbed or not design.level_counts:
        return {}
    rows = int(next(iter(design.level_counts.values())).sum()) + tuning.ROWS_LIKE_CALLS
    in_others = Terms().union(*candidates.margins)
    found = {}
    for term, columns in enumerate(candidates.columns):
        if not len(columns) or candidates.margins[term] or term in in_others:
            continue
        block = layout.blocks[layout.block_of[columns[0]]]
        cells = block.cells
        if block.numbers or cells is None or cells.picks is None or len(block.at) < len(columns):
            continue
        has_every_mean = len(columns) + len(candidates.intercept) >= cells.count
        if has_every_mean and tuning.FACTOR_AS_BRANCH.pays_at(cells.count**3 / rows):
            found[term] = cells
    by_size = sorted(found.items(), key=lambda item: -item[1].count)
    return dict(by_size[: tuning.MOST_BRANCHING_FACTORS])


def _margins_of(term: frozenset[str], terms: Sequence[frozenset[str]]) -> Terms:
    if len(term) == 1:
        return frozenset()
    return frozenset(place for place, other in enumerate(terms) if other < term)


def _coded_alone(
    design: Design, margins: Sequence[Terms]
) -> tuple[ShiftedLayout, tuple[str, ...], list[Ints]]:
    """Each term's columns as they are coded beside only its margins, side by side."""
    formula = design.formula
    parts, names, columns = [], list[str](), list[Ints]()
    for term, its_margins in enumerate(margins):
        terms = [formula.terms[place] for place in sorted({term, *its_margins})]
        alone = Design.of(formula.with_terms(terms), design.encoder, design.typical)
        layout = alone.shifted_layout
        own = wanted = alone.coding.term_columns[-1]
        if not formula.intercept:
            layout = layout.without_shifts()  # the term that would take them up may be dropped
        elif term == 0 and formula.has_intercept_column:
            wanted = np.append(0, own)
        parts.append((layout, wanted))
        names += [alone.coding.names[at] for at in wanted]
        columns.append(np.arange(len(names) - len(own), len(names)))
    return ShiftedLayout.side_by_side(parts), tuple(names), columns


def kept_terms(design: Design, keep: object) -> Terms:
    formula = design.formula
    names = keep if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    places = set()
    for name in names:
        term = formula.find_term(str(name)) or formula.find_term(f"Q({str(name)!r})")
        if term is None:
            hint = suggestion(str(name), formula.term_names, "terms")
            raise PdregError(
                f"keep= names {brief(name)}, which is not a term of the formula. {hint}"
            )
        places.add(formula.terms.index(term))
    return frozenset(places)
