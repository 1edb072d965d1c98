"""A formula made concrete on some rows: all that is needed to build its columns for any others.

A design holds nothing that grows with the rows. Questions that need them take the source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pdreg.arrays import Ints
from pdreg.formula.captured import check_holds_no_rows
from pdreg.formula.coding import Coding, code
from pdreg.formula.encoder import Encoder, Factor
from pdreg.formula.parse import Formula
from pdreg.formula.rowwise import looks_across, refusal
from pdreg.formula.terms import Term
from pdreg.formula.variable import Variable
from pdreg.linalg import ShiftedLayout
from pdreg.rows import ColumnKey, Source

Code = Callable[[Formula, Encoder], Coding]


@dataclass(slots=True)
class Design:
    formula: Formula
    encoder: Encoder
    typical: dict[ColumnKey, float]  # a middling value of each numeric column
    coding: Coding
    known_rowwise: bool = False  # the fitted rows have been probed, and need not be again

    @classmethod
    def of(
        cls, formula: Formula, encoder: Encoder, typical: dict[ColumnKey, float], code: Code = code
    ) -> Design:
        """The encoder and the typical values may be those of several formulas together."""
        has_other_factors = tuple(encoder.absorbed) != formula.absorbed
        if len(encoder.variables) > len(formula.expressions) or has_other_factors:
            encoder = encoder.only(formula.expressions, formula.absorbed)
            typical = {
                key: value for key, value in typical.items() if key.name in encoder.variables
            }
        return cls(formula, encoder, typical, code(formula, encoder))

    @property
    def level_counts(self) -> dict[ColumnKey, Ints]:
        """The number of fitted rows at each level of each factor, in the order of its codes."""
        return self.encoder.level_counts

    @property
    def shifted_layout(self) -> ShiftedLayout:
        return ShiftedLayout.around(self.coding.layout, self.typical)

    @property
    def learns(self) -> bool:
        """Whether it has a stateful transform."""
        return bool(self.encoder.stateful_keys)

    def is_categorical(self, key: str) -> bool:
        return isinstance(self.encoder.kinds[key], Factor)

    def spline_spans_constant(self, term: Term) -> bool:
        """Whether the term holds a spline whose columns add up to 1, such as `cr(x, df=4)`."""
        transforms = [self.encoder.variables[key].outer_transform for key in term]
        return any(transform is not None and transform.spans_constant for transform in transforms)

    def require_rowwise(self, source: Source, task: str) -> None:
        """Refuse a task on other rows if any variable would change its meaning there."""
        variable = self._looking_across(source)
        if variable is not None:
            raise refusal(variable, task)

    def _looking_across(self, source: Source) -> Variable | None:
        if self.known_rowwise or source.partitioned:  # there, such a variable cannot be fitted
            return None
        for variable in self.encoder.variables.values():
            if not variable.is_transparent and source.first(partial(looks_across, variable)):
                return variable
        self.known_rowwise = True
        return None

    def check_holds_no_rows(self, source: Source) -> None:
        """Refuse to be pickled if a function or parameter of the user's holds the source's data."""
        check_holds_no_rows(self.encoder.variables.values(), self.formula.columns, source)

    @property
    def span_depends_on_rows(self) -> bool:
        """Whether transforms learned from other rows could give other predictions.

        `center(x)` beside an intercept spans the same whatever mean it has learned. Without the
        intercept it does not, and nor does a spline whose knots are quantiles.
        """
        stateful = self.encoder.stateful_keys
        if self.formula.response in stateful:
            return True
        return any(
            key in stateful and not self._keeps_span(term, key)
            for term in self.formula.terms
            for key in term
        )

    def _keeps_span(self, term: Term, key: str) -> bool:
        variable = self.encoder.variables[key]
        transform = variable.outer_transform
        if transform is None or len(variable.learned) > 1 or not transform.keeps_span:
            return False
        return self._spans(set(term) - {key})

    def _spans(self, margin: set[str]) -> bool:
        """Whether the design spans the product of these variables."""
        if not margin:
            return self.coding.layout.spans_constant or bool(self.formula.absorbed)
        return any(
            margin <= set(term) and all(map(self.is_categorical, set(term) - margin))
            for term in self.formula.terms
        )
