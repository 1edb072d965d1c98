"""How exact a derivative or a share of R² is."""

# Steps, as shares of a column's range. At the first, rounding and curvature each leave 1e-10.
FIRST_STEP = 1e-5
LONGEST_STEP = 1 / 8
SHRINKING = 32
MOST_SHRINKINGS = 12  # which reach a value 1e-18 of the range from the end of a logarithm
# If the slopes on the two sides agree to this share, their mean is good to about its square.
STRAIGHT = 1e-4
ROUNDINGS = 8  # in a variable's values, which no step can take out of those slopes
# A mean slope that a shorter step changes by less than this share is final.
SETTLED = 1e-6
JUMP_GROWTH = 2  # a slope that a shorter step multiplies by this does not exist
TYPICAL_SAMPLE = 1_000
# A slope is estimable if a change of this share of the column's range is.
ESTIMABLE_CHANGE = 0.01

# An aliased column is moved this far along a direction of its own, which explains nothing. Any set
# of columns is then independent, and explains as before but for this squared.
SEPARATION = 1e-8
# A change of units moves R² by less than this.
SAME_R2 = 1e-7
# Dropping columns from a fit loses digits as its whitener's rows grow. Up to this length, which
# columns rounded to float32 stay under, held-out R² keeps six decimals or so.
DROPPING_CONDITION = 1e10
SOME_WEIGHT = 1e-9  # rows that have less of the whole weight may be none but for rounding
# What is left of an aliased column, at length 1, once others are dropped. Between these multiples
# of the error that the solver allows, only the solver can tell whether that is rounding.
ALIASED_ERRORS, INDEPENDENT_ERRORS = 0.25, 1e4
# The most that the first limit may be; and the range of the second, above what dropping loses.
CLEARLY_ALIASED, CLEARLY_INDEPENDENT = 1e-12, (1e-5, 1e-3)
