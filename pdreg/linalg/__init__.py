"""The solver: least squares on arrays, without ever holding the design matrix whole.

Start with `problem.py`, which solves, and `solution.py`, which is what the rest of the
package may ask of the result. Other packages import only the names below.
"""

from pdreg.linalg.absorbed.leverage import EffectLeverage
from pdreg.linalg.absorbed.solution import AbsorbedSolution
from pdreg.linalg.averages import (
    Combinations,
    column_sums,
    column_sums_at,
    columns_with,
    design_rows,
    of_differences,
    of_means,
)
from pdreg.linalg.batches import Batch, row_products
from pdreg.linalg.by_cluster import Columns, leverage_by_cluster, products_by_cluster
from pdreg.linalg.levels import LevelCounts, columns_of_new_references, factors_in
from pdreg.linalg.moving import MovingProducts, moving_products
from pdreg.linalg.parts import resampled_stats, stats_by_label, window_rows
from pdreg.linalg.penalized.paths import Paths, with_threads_for
from pdreg.linalg.penalized.ridge import leave_one_out_sums, ridge_df
from pdreg.linalg.penalized.solution import PenalizedSolution, predictor_of
from pdreg.linalg.penalized.standardized import (
    Standardized,
    check_no_underflow,
    rows_as_root,
    shifted_by_constants,
)
from pdreg.linalg.penalized.tuning import FROM_THE_ROWS
from pdreg.linalg.predictor import LinearPredictor, errors_by_label
from pdreg.linalg.problem import Problem
from pdreg.linalg.recorded import (
    Recorded,
    RecordedEffects,
    RecordedPairs,
    record_of,
    restored,
    shifted_by,
)
from pdreg.linalg.scores import ClusterScores
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import FittedBatch, Solution
from pdreg.linalg.stack import GroupPredictors, Stack, for_each_stack, solve_stack
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.sums import SumsOfSquares
from pdreg.linalg.triangular import cholesky, inverse_root, qr_triangle, square_root
from pdreg.linalg.unit_scaled import UnitScaled
from pdreg.linalg.walk import map_runs
from pdreg.linalg.whitening import WhitenedProducts, Whitening

__all__ = [
    "FROM_THE_ROWS",
    "AbsorbedSolution",
    "Batch",
    "ClusterScores",
    "Columns",
    "Combinations",
    "EffectLeverage",
    "FittedBatch",
    "GroupPredictors",
    "LevelCounts",
    "LinearPredictor",
    "MovingProducts",
    "Paths",
    "PenalizedSolution",
    "Problem",
    "Recorded",
    "RecordedEffects",
    "RecordedPairs",
    "ShiftedLayout",
    "Solution",
    "Stack",
    "Standardized",
    "SufficientStats",
    "SumsOfSquares",
    "UnitScaled",
    "WhitenedProducts",
    "Whitening",
    "check_no_underflow",
    "cholesky",
    "column_sums",
    "column_sums_at",
    "columns_of_new_references",
    "columns_with",
    "design_rows",
    "errors_by_label",
    "factors_in",
    "for_each_stack",
    "inverse_root",
    "leave_one_out_sums",
    "leverage_by_cluster",
    "map_runs",
    "moving_products",
    "of_differences",
    "of_means",
    "predictor_of",
    "products_by_cluster",
    "qr_triangle",
    "record_of",
    "resampled_stats",
    "restored",
    "ridge_df",
    "row_products",
    "rows_as_root",
    "shifted_by",
    "shifted_by_constants",
    "solve_stack",
    "square_root",
    "stats_by_label",
    "window_rows",
    "with_threads_for",
]
