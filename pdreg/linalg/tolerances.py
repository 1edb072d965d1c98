"""Where the solver draws its lines between enough and too little, and between signal and noise.

These decide accuracy and rank. Sizes that only decide speed are in `tuning.py`.
"""

from pdreg.arrays import EPS

# How much care to take. An inflation is a variance inflation factor, the response's included.

# Coefficients are promised to 1e-10. The estimate of their error is rough, so aim lower.
COEFFICIENT_ERROR = 2e-11
# Likewise for the residual sum of squares, which is promised to RSS_PRECISION.
RSS_ERROR = 2e-10
# Cross-products lose about EPS times the inflation: up to here, under 1e-11.
SAFE_INFLATION = 2e4
# Up to here they lose under 1e-13, which is asked where more care is cheap.
CAREFUL_INFLATION = 1e3
# Up to here the error is too small to be worth estimating.
HARMLESS_INFLATION = 100.0
HARMLESS_INFLATION_ON_MANY_ROWS = 1e3
# On many rows, a coefficient under this share of its standard error is measured against that.
NEGLIGIBLE_SHARE_OF_ERROR = 0.1
# Counts are summed without rounding, so columns of dummies bear this much more inflation.
LENIENCY_OF_COUNTS = 100.0
# Up to here cross-products keep a digit or two, and predictions from QR are good to 1e-9.
ROUGH_INFLATION = 1e13
# Within this range, the response can be multiplied with any column without overflow.
SMALLEST_SCALE, LARGEST_SCALE = 1e-100, 1e100
# A column shorter than this has lost digits to underflow when it was squared.
UNDERFLOWING_LENGTH = 1e-141
# A sum of squares under this share of its terms has cancelled too far to come from cross-products.
CANCELLING_ERRORS = 1e-6
CANCELLING_SPREAD = 1e-4

# Refinement.

REFINEMENT_STEPS = 8  # each gains at least 4 digits on a design that is not aliased
SLOWEST_CONTRACTION = 0.5  # the share of the error that a step is taken to leave, at worst
REFINED_ERROR = 1e-12
LAST_DIGIT = EPS / 4
# The residual is computed to about 106 bits, so nothing is left to gain under these.
EXHAUSTED_STEP = 1e-31
EXHAUSTED_SQUARES = 1e-50
# The sum of squares is corrected for the last step, which cancels if that was a large share.
LAST_STEP_SHARE = 1e-3
# A bound on the roundings in one solve with the decomposition, in units of EPS * condition.
SOLVE_ROUNDINGS = 16

# Rank. A rounding is the relative error that storing a column may have left.

# A remainder this small was left by arithmetic on the data, such as a stored total.
NOISE_ROUNDINGS = 8.0
# Residuals this small are those of a perfect fit, and a response that varies so little is constant.
PERFECT_ROUNDINGS = 2.0
PERFECT_INTEGER_FIT = 1e-26  # integers carry no rounding, but the refined residual does
# Our own QR rounds at least this often in each column.
QR_ROUNDINGS = 32.0
# A remainder under this share of the noise is aliasing however the columns are shifted or solved.
SURELY_ALIASED = 0.25
# A new row keeps the relation of an aliased column if it does so to this share of typical values,
# or to this many times the noise that the fitted rows were allowed.
RELATION_SHARE = 1e-8
RELATION_NOISES = 8.0
# An inverse with entries up to this, among columns of length 1, gives relations well within that.
LARGEST_SAFE_INVERSE = 1e5
# A column counts in a relation if it contributes this share of the relation's tolerance.
RELATION_MEMBER = 0.1
# Amounts in a relation cancel exactly, but for this share.
RELATION_CANCELS = 1e-9
# Stands for infinity in a relation that no rounding can excuse, such as an empty level's.
STRICT_RELATION = 1e150
# Among dummies of length 1, a Cholesky pivot under the first hints at aliasing, and a squared
# pivot under the second is aliasing.
SUSPECT_DUMMY_PIVOT = 1e-4
ALIASED_DUMMY_PIVOT = 1e-11
# Guesses at the aliased columns, which are then tested. This ridge, on columns of length 1, is
# above the rounding of their cross-products. A column is suspect if the ridge makes up this share
# of its pivot, and a relation seems to involve those that have this share of its largest amount.
RIDGE = 1e-13
SUSPECT_SHARE = 0.1
SUSPECT_MEMBER = 1e-7
# Gram-Schmidt needs another round for a column that keeps less than this of its length.
REORTHOGONALISE = 1e-3

# No leverage or cosine is trusted to more than this, however well conditioned the design.
LEVERAGE_PRECISION = 1e-8
# The residual sum of squares is promised to this.
RSS_PRECISION = 1e-9

# Absorbed factors. Errors are shares of the length of what the effects explain.

# Gradients stop here. The slopes' error is about the square of the effects'.
EFFECTS_ERROR = 1e-12
MOST_GRADIENT_STEPS = 20_000
# Where a column keeps less than 1 / this of that length, its effects are corrected once.
SAFE_CANCELLATION = 1e4
# What they may leave, after that, of a column that the factors determine.
EFFECTS_NOISE = 1e-13
# A preconditioner adds these shares of a level's weight, to stay finite.
LEAST_DIAGONAL = 1e-5
RIDGE_OF_FACTORS = 1e-10
# The search for redundant levels has two rounds. Each has the error that it solves to, and the
# length that marks a null vector: what is left of a random vector, and then of that at length 1.
FIRST_PROBE = 1e-8, 1e-6
SECOND_PROBE = 1e-10, 0.5
# Finding each costs a solve. The number sought, times the tables' entries, is at most this.
MOST_PROBE_WORK = 30_000_000
# Random amounts of about 1 that add up to less than this keep their relation.
LEVEL_RELATION = 1e-7
# Leverages invert a matrix with a row for each level outside the largest factor: 200 MB.
MOST_LEVELS_FOR_LEVERAGE = 5_000
