"""Shortcuts of the covariance estimators. None changes an answer."""

from pdreg.fast_paths import FastPath

# At any size. Scores that vary along every direction prove that none is blind, and save a pass.
SCORES_RULE_OUT_BLINDNESS = FastPath("scores rule out blindness")
# By the size of a cluster's leverage. A dozen matrix products cost less than two decompositions.
SERIES_FOR_ROOTS = FastPath("CR2's roots by a series", most=0.05)
# By coefficients. Each cluster's root takes calls of its own, and spares their cube.
CLUSTER_ROOTS = FastPath("a root for each cluster", least=64)
# Rows for each coefficient. Taller clusters need more coefficients, since QR costs twice products.
TALL_CLUSTER = 3
# By the share of its entries that are not 0.
SPARSE_CORE = FastPath("CR2's core kept sparse", most=0.05)
# By clusters for each coefficient. With few, each pair costs less than moments that sum over all.
PAIRS_ONE_BY_ONE = FastPath("CR2's pairs of clusters one by one", most=1)
# By the work on pairs of loadings, over that on pairs of the roots' rows.
PAIRS_OF_ROOTS = FastPath("CR2's joint tests by pairs of roots", least=2)
# By clusters. A few that can estimate every slope on their own spare a refit of half the rows.
SMALL_WITNESSES = FastPath("small witnesses against blindness")
WITNESS_ROWS = 2_000  # at first
WITNESS_GROWTH = 8
# At any size. One fit without the crossing effects finds what would take refits for each direction.
PLAIN_LOSSES_FIRST = FastPath("plainly blind directions first")

# By the steps that cost as much as factoring the covariance of a large factor's levels.
FEWEST_STEPS, MOST_STEPS = 20, 300
GRADIENTS_FOR_TESTS = FastPath("gradients for a joint test", least=FEWEST_STEPS)
FACTORING_PER_STEP = 100  # the share of the levels' cube that takes as long as one entry in a step
PROBING_STEPS = 100  # to show that none of its tests is NaN; beyond, they are tried
# By clusters. Two halves of them that each measure most directions leave few to be searched.
HALVES_RULE_OUT_BLINDNESS = FastPath("halves rule out blindness")

# Draws and combinations are taken in parts of about so many numbers, to stay in cache.
NUMBERS_AT_ONCE = 1 << 18
MORE_AT_ONCE_FOR_ROOTS = 8  # each part reads all the roots, and makes calls for each stack
# CR2 and CR3 hold a few arrays of a matrix for each cluster. Each is then 1.6 GB.
MOST_CLUSTER_PRODUCTS = 200_000_000
# They and the wild bootstrap write out the absorbed factors that cross the clusters.
MOST_CROSSING_LEVELS = 3_000
