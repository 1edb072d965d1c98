"""The rows that a model was fitted to, kept beside it.

They are the user's own arrays and not a copy, which would take longer than the fit. pandas shields
them from edits to the frame, but not from edits to an array that the frame was built on. So they
are checked before each use.
"""

from collections.abc import Sequence
from typing import Final

from pdreg.errors import PdregError
from pdreg.formula.response_scale import ResponseScale, Smearing
from pdreg.model import LinearModel, Model
from pdreg.rows import Rows, Source

# An edited value changes the sum of squares. A few spaced rows also show a change of order.
_LANDMARKS = 16


class Sample[M: LinearModel = Model]:
    def __init__(self, model: M, source: Source, also: Sequence[str] = ()) -> None:
        """`also` names other columns that a pickle must keep, such as those that make folds."""
        self.model: Final = model  # so that any sample may stand for one of a `LinearModel`
        self._also = also
        self._source = source
        self._landmarks = [] if source.partitioned else source.first(_landmarks)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds only the columns that the model uses."""
        design = self.model.design
        design.check_holds_no_rows(self._source)
        columns = [*design.formula.columns, *self.model.options.columns, *self._also]
        return Sample, (
            self.model,
            self._source.narrowed(columns, design.encoder.variables),
            self._also,
        )

    def source(self) -> Source:
        """The rows, as they were fitted. A Dask frame is read anew, and taken as it is."""
        if not (self._source.partitioned or self._source.first(self._is_unchanged)):
            raise PdregError(
                "The data was edited in place after the fit, through an array that the frame "
                "shares, so its rows are not those that were fitted. Fit again, or fit df.copy()."
            )
        return self._source

    def require_rowwise(self, task: str) -> None:
        """Refuse a task on other rows if a variable would change its meaning there."""
        self.model.design.require_rowwise(self._source, task)

    def parted_model(self) -> M:
        """The model, if it can do without these rows: it predicts, and holds none of them."""
        self.require_rowwise("without its rows")
        self.model.design.check_holds_no_rows(self._source)
        design = self.model.design
        scale = ResponseScale.find(design.encoder.variables[design.formula.response])
        if scale is not None and not scale.is_identity:
            self.smearing(scale)
        return self.model

    def smearing(self, scale: ResponseScale) -> Smearing:
        """It takes a pass over the rows, once, which a fit that never asks does not pay for."""
        if self.model.smearing is None:
            self.model.smearing = scale.smearing(self.source(), self.model.solution.residuals)
        return self.model.smearing

    def _is_unchanged(self, rows: Rows) -> bool:
        return _landmarks(rows) == self._landmarks and self.model.solution.is_fit_of(rows)


def _landmarks(rows: Rows) -> list[bytes]:
    step = rows.size // _LANDMARKS + 1
    return [values[::step].tobytes() for values in rows.values.values()]
