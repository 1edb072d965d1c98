"""Sizes that bound the memory of resampling and searching. None changes an exact answer."""

from pdreg.fast_paths import FastPath

FOLD_STATS_NUMBERS = 20_000_000  # the sufficient statistics of folds that are held at once
FEWEST_FOLDS_AT_ONCE = 10  # however wide they are, as each batch of folds costs a pass
# By coefficients. A row's leverage then costs far more than keeping its leave-one-out error.
STORED_ERRORS = FastPath("stored leave-one-out errors", least=32)
WRITTEN_NUMBERS = 200_000  # rows of leverage 1 are written out in parts that stay in cache
FEWEST_WRITTEN_ROWS = 32
DRAW_COUNTS = 8_000_000  # rows times draws of a bootstrap that are held at once
# These two also order a search, and so may change what one that is not exact has found.
SEARCH_BATCH_NUMBERS = 200_000  # a batch of a search's models this large stays in cache
SMALLEST_SEARCH_BATCH = 64  # models; on fewer, calls cost more than cache misses
# By columns for each row. The fit on all the columns then costs more than a whole forward search.
SEARCH_THE_ROWS = FastPath("search the rows", least=1.0)
# By the cube of a factor's levels, over the rows and those that cost as much as the calls. Writing
# out its dummies then costs more than the passes that take the other columns within its levels.
FACTOR_AS_BRANCH = FastPath("a branch for a large factor", least=100)
ROWS_LIKE_CALLS = 10_000
MOST_BRANCHING_FACTORS = 6  # sampled Shapley values need a root for each subset of them
# By models. One root for them all costs about as much as solving three.
NESTED_MODELS = FastPath("nested models", least=4)
# By rows. With fewer, summing every pair takes about a millisecond.
SMEAR_BY_SERIES = FastPath("smear leave-one-out by a series", least=300)
SMEARED_PAIRS = 2**21  # of rows at once: 16 MB, so that one read of the design serves several rows
