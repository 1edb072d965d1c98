"""A formula made concrete on some rows."""

from dataclasses import dataclass

from pdreg.formula.coding import Coding, code
from pdreg.formula.encoder import Encoder, Factor
from pdreg.formula.parse import Formula
from pdreg.formula.rowwise import looks_across, refusal
from pdreg.formula.terms import Term
from pdreg.linalg import ShiftedLayout
from pdreg.rows import ColumnKey, Source


@dataclass(slots=True)
class Design:
    formula: Formula
    encoder: Encoder
    typical: dict[ColumnKey, float]
    coding: Coding
    known_rowwise: bool = False

    @classmethod
    def of(cls, formula: Formula, encoder: Encoder, typical: dict[ColumnKey, float]) -> "Design":
        if len(encoder.variables) > len(formula.expressions):
            encoder = encoder.only(formula.expressions)
            typical = {vector: x for vector, x in typical.items() if vector[0] in encoder.variables}
        return cls(formula, encoder, typical, code(formula, encoder.kinds))

    @property
    def shifted_layout(self) -> ShiftedLayout:
        return ShiftedLayout.around(self.coding.layout, self.typical)

    @property
    def learns(self) -> bool:
        return any(factor.learns for factor in self.encoder.variables.values())

    def is_categorical(self, key: str) -> bool:
        return isinstance(self.encoder.kinds[key], Factor)

    def require_rowwise(self, source: Source, task: str) -> None:
        """Refuse a task on other rows if any factor would change its meaning there."""
        if self.known_rowwise or source.partitioned:  # there, such a factor cannot even be fitted
            return
        for factor in self.encoder.variables.values():
            if source.first(lambda rows, factor=factor: looks_across(factor, rows)):  # type: ignore[misc]
                raise refusal(factor, task)
        self.known_rowwise = True

    @property
    def span_depends_on_rows(self) -> bool:
        """Whether transforms learned from other rows could give other predictions."""
        factors = self.encoder.variables
        return factors[self.formula.response].learns or not all(
            (learner := factors[key].outer_learner)
            and learner.keeps_span
            and self._spans(term, key)
            for term in self.formula.terms
            for key in term
            if factors[key].learns
        )

    def _spans(self, term: Term, without: str) -> bool:
        """Whether the design spans the term with one of its numeric factors taken out."""
        margin = set(term) - {without}
        if not margin:
            return self.coding.layout.spans_constant
        return any(
            margin <= set(other) and all(map(self.is_categorical, set(other) - margin))
            for other in self.formula.terms
        )
