"""When groups are solved together. Either way, each gets the same answer."""

from pdreg.fast_paths import FastPath

# By columns. A stack's Cholesky is a loop over them, and loses to LAPACK on wider designs.
STACKED_COLUMNS = FastPath("stacks of narrow designs", most=40)
# By a group's rows. A larger group is as quick on its own.
STACKED_ROWS = FastPath("stacks of small groups", most=8_000)
# By clusters. Leaving out each in turn walks a stack every time, where a fit merges summaries.
STACKED_CLUSTER_FOLDS = FastPath("stacks without each cluster", most=200)
# By groups times levels, for each row. A table of them all is then quicker than hashing.
TABLE_OF_LEVELS = FastPath("table of groups by levels", most=4)

# Each row is transformed with its own group's numbers. Those of so many rows stay in cache.
TRANSFORMED_ROWS = 20_000
