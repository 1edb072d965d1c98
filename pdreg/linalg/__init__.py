"""The solver: least squares on arrays, without ever holding the design matrix whole.

Start with `problem.py`, which solves, and `solution.py`, which is what the rest of the
package may ask of the result. Other packages import only the names below.
"""

from pdreg.linalg.absorbed.effects import Effects, LevelRelation
from pdreg.linalg.absorbed.gradients import Method, conjugate_gradients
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
from pdreg.linalg.batches import Batch
from pdreg.linalg.bordered_products import BorderedProducts
from pdreg.linalg.bordered_rows import BorderedRows, Vectors, as_sparse, lengths_of, written_out
from pdreg.linalg.by_cluster import Scaling, leverage_by_cluster, products_by_cluster
from pdreg.linalg.cluster_roots import (
    ClusterRoots,
    RootStack,
    merged_by_cluster,
    most_root_numbers,
    roots_by_cluster,
    whitened_stacks,
)
from pdreg.linalg.isolation import are_isolated
from pdreg.linalg.large_factor import LargeFactor
from pdreg.linalg.level_products import LevelMatrix, LevelProducts, LevelScores
from pdreg.linalg.levels import (
    LevelCounts,
    columns_of_new_references,
    factors_in,
    factors_only_in_slopes,
    held_out_rows,
    recoding_levels,
)
from pdreg.linalg.moving import MovingProducts
from pdreg.linalg.narrowing import FactorFirst, narrowed, with_columns
from pdreg.linalg.nested import nested_predictor
from pdreg.linalg.parts import resampled_stats, stats_by_label, window_rows
from pdreg.linalg.penalized.paths import Paths
from pdreg.linalg.penalized.ridge import leave_one_out_sums, ridge_df
from pdreg.linalg.penalized.shared_rows import SharedRows, are_rows_quicker
from pdreg.linalg.penalized.solution import PenalizedSolution
from pdreg.linalg.penalized.standardized import (
    Standardized,
    check_no_underflow,
    predictor_of,
    shifted_by_constants,
)
from pdreg.linalg.penalized.tuning import FROM_THE_ROWS
from pdreg.linalg.predictor import LinearPredictor, errors_by_label
from pdreg.linalg.problem import Problem
from pdreg.linalg.products import row_products
from pdreg.linalg.quadratic import SquaredLengths
from pdreg.linalg.recorded import (
    Recorded,
    RecordedEffects,
    RecordedPairs,
    record_of,
    restored,
    shifted_by,
)
from pdreg.linalg.scores import ClusterScores, moving_products
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import FittedBatch, LinearSolution, Solution
from pdreg.linalg.sparse import Sparse, sparse_of, sparse_rows
from pdreg.linalg.stack import SortedRows, Stack, codes_within_groups, for_each_stack, sums_by_code
from pdreg.linalg.stack_solving import (
    ByPredictor,
    GroupPredictors,
    Solved,
    scores_in_stack,
    solve_stack,
)
from pdreg.linalg.subspaces import coefficient_vectors, spanned_without
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.sums import SumsOfSquares
from pdreg.linalg.triangular import cholesky, inverse_root, qr_triangle, square_root
from pdreg.linalg.unit_root import UnitRoot
from pdreg.linalg.unit_scaled import UnitScaled
from pdreg.linalg.walk import map_runs, with_threads_for
from pdreg.linalg.whitening import WhitenedProducts, Whitening

__all__ = [
    "FROM_THE_ROWS",
    "AbsorbedSolution",
    "Batch",
    "BorderedProducts",
    "BorderedRows",
    "ByPredictor",
    "ClusterRoots",
    "ClusterScores",
    "Combinations",
    "EffectLeverage",
    "Effects",
    "FactorFirst",
    "FittedBatch",
    "GroupPredictors",
    "LargeFactor",
    "LevelCounts",
    "LevelMatrix",
    "LevelProducts",
    "LevelRelation",
    "LevelScores",
    "LinearPredictor",
    "LinearSolution",
    "Method",
    "MovingProducts",
    "Paths",
    "PenalizedSolution",
    "Problem",
    "Recorded",
    "RecordedEffects",
    "RecordedPairs",
    "RootStack",
    "Scaling",
    "SharedRows",
    "ShiftedLayout",
    "Solution",
    "Solved",
    "SortedRows",
    "Sparse",
    "SquaredLengths",
    "Stack",
    "Standardized",
    "SufficientStats",
    "SumsOfSquares",
    "UnitRoot",
    "UnitScaled",
    "Vectors",
    "WhitenedProducts",
    "Whitening",
    "are_isolated",
    "are_rows_quicker",
    "as_sparse",
    "check_no_underflow",
    "cholesky",
    "codes_within_groups",
    "coefficient_vectors",
    "column_sums",
    "column_sums_at",
    "columns_of_new_references",
    "columns_with",
    "conjugate_gradients",
    "design_rows",
    "errors_by_label",
    "factors_in",
    "factors_only_in_slopes",
    "for_each_stack",
    "held_out_rows",
    "inverse_root",
    "leave_one_out_sums",
    "lengths_of",
    "leverage_by_cluster",
    "map_runs",
    "merged_by_cluster",
    "most_root_numbers",
    "moving_products",
    "narrowed",
    "nested_predictor",
    "of_differences",
    "of_means",
    "predictor_of",
    "products_by_cluster",
    "qr_triangle",
    "recoding_levels",
    "record_of",
    "resampled_stats",
    "restored",
    "ridge_df",
    "roots_by_cluster",
    "row_products",
    "scores_in_stack",
    "shifted_by",
    "shifted_by_constants",
    "solve_stack",
    "spanned_without",
    "sparse_of",
    "sparse_rows",
    "square_root",
    "stats_by_label",
    "sums_by_code",
    "whitened_stacks",
    "window_rows",
    "with_columns",
    "with_threads_for",
    "written_out",
]
