"""Where a robust variance ends and rounding begins."""

from pdreg.arrays import EPS

# A combination reaches into a blind direction if more than this share of its variance lies there.
BLIND_SHARE = 1e-10
# The same for a fitted value, whose variance may come from products that square the condition.
BLIND_SHARE_OF_PREDICTIONS = 1e-8

# A standard error is rounding if it is within the noise. Each is a share of the classical one.
# A sum of squares is off by a few EPS of its terms; this leaves it two or three digits.
SUM_NOISE = 3e-7
# Residuals carry the coefficients' own error.
RESIDUAL_NOISE = 1e-10
# The score of a single row is not squared, and keeps all its digits.
SCORE_NOISE = 1e3 * EPS

# No direction is blind if every variance is over this share of both the classical and the largest.
CLEARLY_VISIBLE = 1e-5
# An eigenvalue this near to a cluster's own number is worth a look at the rows.
NEAR_A_CLUSTER = 1e-6
# A direction of which less than this is left by others lies among them.
NOTHING_LEFT = 1e-6
# Beside crossing effects, a direction is blind without a refit if only this share of its squared
# length is outside one cluster, and they leave this much of its length. Its error is then 1e-7.
NOTHING_OUTSIDE, CLEARLY_LEFT = 1e-18, 1e-2

# A joint test of a large factor's levels, whose covariance is scaled to a unit diagonal.
GRADIENTS_ERROR = 1e-12
SINGULAR_PIVOT = 1e-11
# A random vector has more than this share of its length along a singular direction.
PROBE_ERROR = 1e-6
CLEARLY_RESOLVED = 1e-6  # the share of any variance that may be noise, by that vector's estimate

# While every cluster's leverages add up to less, CR2 has the degrees of freedom for any joint test.
SMALL_LEVERAGE = 0.1
# Up to this size of matrix, the terms that a series leaves out are less than the last one kept.
SERIES_CONVERGES = 0.5

# Two of the wild bootstrap's statistics that differ by less than this share are equal.
TIED_DRAWS = 1e-9
# In standard errors. If the bootstrap rejects no null this far away, its interval has no end.
FARTHEST_NULL = 1e6
