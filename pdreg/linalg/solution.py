"""What the rest of the package may ask of any solved problem. It holds no rows.

Most answers are in *whitened coordinates*: an orthonormal basis of the design's span, with one
coordinate for each of its `rank` dimensions. A combination of coefficients `l'b` is a vector `u`
there, and its classical variance is `sigma**2 |u|**2`. So a test is about directions, and does not
depend on the columns' units, offsets or coding.

Shapes that start with `...` have a leading axis over groups, if the solution is a stack's.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg.layout import Layout
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.scores import ClusterScores
from pdreg.linalg.sums import SumsOfSquares
from pdreg.linalg.unit_scaled import UnitScaled
from pdreg.linalg.whitening import WhitenedProducts, Whitening
from pdreg.rows import ColumnKey, Rows, Source


class FittedBatch(NamedTuple):
    """Some of the fitted rows. Arrays have shape (..., rows), and may be overwritten."""

    rows: Rows
    span: slice  # its place among the rows walked
    resid: Floats
    leverage: Floats  # of one copy, if the row has a frequency


class LinearSolution(Protocol):
    """What any linear method finds, penalised or not: enough to predict and to score."""

    @property
    def sums(self) -> SumsOfSquares: ...

    @property
    def coef(self) -> Floats: ...

    @property
    def predictor(self) -> LinearPredictor: ...

    @property
    def response_mean(self) -> float: ...

    @property
    def response_unit(self) -> float:
        """A power of two near the response's spread: errors over it can be squared twice."""

    @property
    def column_sizes(self) -> Floats:
        """The typical variation of each column: shape (columns,)."""

    def residuals(self, rows: Rows) -> Floats: ...

    def fitted_values(self, rows: Rows) -> Floats: ...

    def deviations(self, rows: Rows) -> Floats:
        """The response less `response_mean`, without losing digits to an offset."""

    def is_fit_of(self, rows: Rows) -> bool:
        """Whether these rows give the residual sum of squares that was found."""


class Solution(LinearSolution, Protocol):
    """That of least squares, which also has a sampling theory."""

    # What was found.

    layout: Layout
    rank: int  # of the columns; `sums.rank` counts absorbed effects too
    sums: SumsOfSquares
    coef: Floats  # (..., columns); NaN where aliased
    is_aliased: Bools  # (columns,)
    whitening: Whitening

    @property
    def precision(self) -> float:
        """How far a leverage, or a cosine between whitened vectors, may be from the truth."""

    def relations(self) -> Floats:
        """How each aliased column is made of the others, all at length 1: (aliased, columns)."""

    def determining(self) -> Bools:
        """Which of the columns that are not aliased are in each relation: (aliased, rank)."""

    def is_estimable(self, rows: Floats) -> Bools:
        """Whether rows of the shifted columns keep those relations: (k, width) gives (k,)."""

    def unit_scaled(self) -> UnitScaled: ...

    # In whitened coordinates.

    @property
    def constant(self) -> Floats:
        """The constant's direction, if the design spans it: shape (..., rank)."""

    def effects(self, centred: bool = True) -> Floats:
        """The fitted values, less their mean if asked and if the constant is spanned."""

    def whiten(self, combinations: Floats | None = None) -> Floats:
        """The vector `u` of each row's `l'b`, by default of each coefficient: (..., k, rank)."""

    def coef_of(self, vectors: Floats) -> Floats:
        """The coefficients whose fitted values are these vectors: (k, rank) gives (k, columns)."""

    def unit_errors(self) -> Floats:
        """The length of each coefficient's vector: its standard error at sigma 1."""

    def column_vectors(self, columns: Ints, centred: bool) -> Floats:
        """Some of the design's columns, less their means if asked: shape (columns, rank)."""

    def added_by(self, columns: Ints) -> Floats:
        """Orthonormal directions that these columns add to all the others: shape (rank, k)."""

    def displacement(self, refit: Solution) -> Floats:
        """These fitted values less those that a refit's coefficients give: shape (rank,)."""

    # On rows.

    def map_fitted[T](self, rows: Rows, compute: Callable[[FittedBatch], T]) -> list[T]:
        """`compute` of each batch. It may fill `batch.span` of an array that it shares."""

    def row_products(
        self, rows: Rows, weigh: Callable[[FittedBatch], Floats], needs_leverage: bool
    ) -> WhitenedProducts:
        """`sum(v z z')` over the whitened rows `z`, with the weights `v` that `weigh` gives.

        Unless it is needed, the leverage lacks the share of any absorbed effects.
        """

    def cluster_scores(
        self, whitening: Whitening, cluster: ColumnKey, clusters: int, rows: Rows
    ) -> ClusterScores:
        """Each cluster's `sum(w e z) / sigma`, in all or some of the whitened coordinates."""

    def refit(
        self,
        source: Source,
        extra: Sequence[tuple[ColumnKey, ...]] = (),
        response: ColumnKey | None = None,
    ) -> Solution:
        """The same design on other rows; perhaps with more columns, or another response.

        Each extra column is a product of keys, and `()` is the constant.
        """
