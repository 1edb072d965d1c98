"""The numbers that decide what a formula's values are taken to be, each with its reason."""

from pdreg.arrays import EPS

# Integer arithmetic goes over to float64 from here. It is int64's limit, less a margin far wider
# than the error of the float64 estimate that is compared with it.
LARGEST_INTEGER = 2.0**63 * (1 - 2.0**-40)

# Code that is run again on fewer rows gives "the same" values within these. They allow for the
# other order of summation that a matrix product may use, and are far below any other row's effect.
SAME_RELATIVE = 1e-10
SAME_NEAR_ZERO = 1e-13  # of the largest value

# Rows, spread over the table, on which code is run again to see whether it looks at other rows.
PROBE_ROWS = 40

# The median of so many rows, spread over the table, is a typical value. It only has to lie in the
# bulk of the values, so that subtracting it removes an offset and is not led by an outlier.
TYPICAL_SAMPLE = 31

# An orthogonal polynomial that is shorter than this, on values scaled to [-1, 1], is rounding:
# there are no more distinct values than its degree. The second applies to values far from 0.
SHORTEST_POLYNOMIAL = 1e-9
POLYNOMIAL_ROUNDING = 4 * EPS

# What centring leaves of a constant column, relative to the constant, is at most this.
CENTRING_ROUNDING = 16 * EPS

# An array with fewer values than this may be a lookup table that is as long as the frame by
# chance, such as the lengths of 12 months. It counts as data only if it equals a column.
LARGEST_LOOKUP = 100
