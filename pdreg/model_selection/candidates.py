"""The columns that a search chooses among."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError, suggestion
from pdreg.formula.design import Design
from pdreg.linalg.layout import Layout, ShiftedLayout, union
from pdreg.linalg.summary import SufficientStats
from pdreg.model_selection.subsets import Candidates


class Pool(NamedTuple):
    basis: ShiftedLayout
    names: tuple[str, ...]
    candidates: Candidates
    span_depends_on_rows: bool

    def summary_for(self, design: Design, summary: SufficientStats) -> SufficientStats | None:
        """The part of the pool's summary that belongs to one of its models, if it holds that."""
        basis = design.shifted_layout
        both, (mine, theirs) = union([self.basis, basis])
        lookup = dict(zip(mine.tolist(), range(len(mine)), strict=True))
        is_held = both.response_shift == basis.response_shift == self.basis.response_shift
        if not (is_held and all(at in lookup for at in theirs.tolist())):
            return None
        return summary.take(np.array([lookup[at] for at in theirs.tolist()]))


def make_pool(design: Design, keep: Any) -> Pool:
    formula, coding = design.formula, design.coding
    sets = [frozenset(term) for term in formula.terms]
    margins = [
        frozenset(place for place, other in enumerate(sets) if other < term)
        if len(term) > 1
        else frozenset()
        for term in sets
    ]
    kept = _kept_terms(design, keep)
    kept = kept.union(*(margins[term] for term in kept))
    known = {*sets, *[frozenset[str]()] * formula.intercept}
    # A factor is contrasted only because the term without it is spanned. If that is by another
    # term than a margin, which may be dropped, each term needs the coding that it has alone.
    if all(term - {key} in known for term in sets for key in term if design.is_categorical(key)):
        basis, names, columns = design.shifted_layout, coding.names, list(coding.term_columns)
    else:
        basis, names, columns = _coded_alone(design, margins)
    base = np.arange(int(formula.intercept))
    learns = {key for key, factor in design.encoder.variables.items() if factor.learns}
    leans = any(term - {key} not in known for term in sets for key in term & learns)
    return Pool(
        basis, names, Candidates(columns, margins, kept, base), leans or design.span_depends_on_rows
    )


def _coded_alone(
    design: Design, margins: list[frozenset[int]]
) -> tuple[ShiftedLayout, tuple[str, ...], list[Array]]:
    """Each term's columns as they are coded beside only its margins, side by side."""
    formula, pieces, shifts, names, columns = design.formula, [], [], list[str](), []
    for term, needs in enumerate(margins):
        terms = [formula.terms[one] for one in sorted({term, *needs})]
        alone = Design.of(formula.with_terms(terms), design.encoder, design.typical)
        basis = alone.shifted_layout if formula.intercept else alone.shifted_layout.without_shifts()
        own = alone.coding.term_columns[-1]
        wanted = np.append(0, own) if formula.intercept and not term else own
        for piece, shift in zip(basis.layout.blocks, basis.shifts, strict=True):
            if piece.at[0] in wanted:
                pieces.append(replace(piece, at=len(names) + wanted.searchsorted(piece.at)))
                shifts.append(shift)
        names += [alone.coding.names[at] for at in wanted]
        columns.append(np.arange(len(names) - len(own), len(names)))
    layout = Layout(pieces, basis.layout.response_piece)
    return ShiftedLayout.of_design(layout, shifts, basis.response_shift), tuple(names), columns


def _kept_terms(design: Design, keep: Any) -> frozenset[int]:
    formula, places = design.formula, set()
    for name in keep if hasattr(keep, "__iter__") and not isinstance(keep, str) else [keep]:
        term = formula.find_term(str(name)) or formula.find_term(f"Q({str(name)!r})")
        if term is None:
            hint = suggestion(str(name), formula.term_names, "terms")
            raise PdregError(f"keep= names {name!r}, which is not a term of the formula. {hint}")
        places.add(formula.terms.index(term))
    return frozenset(places)
