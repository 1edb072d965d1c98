"""Where a search or a comparison takes two numbers as equal, so that rounding decides no choice.

Also how far a default search goes.
"""

# What may be left of a column of length 1 that adds nothing to others.
DEPENDENT = 1e-10
# Residuals under this share of the response are a perfect fit's, to a search's own arithmetic.
PERFECT_RESIDUALS = 1e-13
# Scores within this share of each other are tied, and the smaller or earlier model wins.
TIED = 1e-12
# Likewise for mean squared errors near 0, in the square of the response's unit.
TIED_AT_ZERO = 1e-24
# Likewise for `log(RSS)` during a walk, where more rounding has built up.
TIED_LOG_RSS = 1e-11
# A forward search estimates a term's worth while its variance inflation is under the first. That
# errs by about EPS times the inflation, and well under the second, as a share of the RSS so far.
ESTIMATE_INFLATION = 1e5
ESTIMATE_ERROR = 1e-7
# A search for the criterion's best model also finds those whose RSS is this share too high to win.
NEARLY_BEST = 1e-9
# The work that method="auto" may do: under a second's. It is counted in numbers updated, and
# not timed, so that one input always has one answer.
BUDGET = 150_000_000
BUDGET_SHARE_OF_A_FOLD = 1 / 3  # where the criterion takes a search in each
# What else takes as long as so many updates.
WORK_OF_A_BATCH = 50_000
WORK_OF_A_NODE = 100
COLUMNS_PER_UPDATE = 8  # of one term, which are dropped together
# A column is involved in a direction if its part is over this many times the fit's precision.
INVOLVED = 10.0
# The share of a smearing factor that its series may leave out, at worst: a refit rounds as much.
SMEARING_REMAINDER = 1e-12
