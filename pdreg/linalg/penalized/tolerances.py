"""The constants that decide the accuracy of penalised fits, each with its reason."""

# A variance is a mean square less a squared mean. Below this share of them, it is their rounding.
CONSTANT_COLUMN = 1e-13
# A product with a column that is not centred loses the square of its mean over its deviation. Past
# this ratio, a fold of a wide design gets a centred copy of the shared rows.
FAR_FROM_CENTRE = 30.0
# A mean square below this has lost digits to underflow.
SMALLEST_SQUARE = 1e-290
# How far a gradient may be from its optimal value, over the response's standard deviation.
OPTIMALITY = 1e-11
# Or over the sum of the slopes' sizes, if nearly dependent columns have made that the larger limit.
GRADIENT_ROUNDING = 1e-15
# Added to the diagonal of the active columns' correlations, so that dependent columns have a root.
# It shortens Newton's steps, and does not move the point where they end.
DAMPING = 3e-14
# Rounding can leave correlations further from definite than that. The damping then grows.
DAMPING_GROWTH = 10.0
# An eigenvalue of the correlations below this share of the largest is rounding.
NULL_EIGENVALUE = 1e-14
# So is a singular value of the columns below this share of the largest.
NULL_LENGTH = 1e-12
# The rows' products give a vector of `G` to within rounding over this share of the largest value.
CLEAR_EIGENVALUE = 1e-4
# Each step lowers the objective, so the search ends. This many for each column would be a fault.
MOST_STEPS_PER_COLUMN = 50
# Columns whose correlation is this close to 1 are one to the lasso, which keeps the first.
SAME_COLUMN = 1e-13
# A row whose `1 - h` and residual, over the response's deviation, are this small has neither.
EXACT_ROW = 1e-11
# Of `1 - h`. Below it, a row decides its own prediction, and its held-out error is rounding.
LEAST_SLACK = 1e-9
