"""Sizes that decide how quickly rows are read. None of them can change a result."""

from pdreg.fast_paths import FastPath

# At any size. Making a Series of each column takes a third of a small fit's time.
DIRECT_ARRAYS = FastPath("read numbers without a Series")

# By levels. Comparing with each is quicker than `bincount`, which waits on its few counters.
COUNT_BY_COMPARING = FastPath("count few levels by comparing", most=6)

# By columns, and at any number of them: comparing two indexes of text is quicker than listing one.
REMEMBER_NAMES = FastPath("remember the names of the last frame")

# By rows. Hashing addresses is several times quicker than hashing texts, but takes more calls.
FACTORIZE_BY_ADDRESS = FastPath("factorize objects by their addresses", least=2_000)

# By the share of a sample that repeats an object. Without repeats, every text is still hashed.
SHARED_OBJECTS = FastPath("factorize by address although few objects repeat", least=0.1)
SHARED_OBJECTS_SAMPLE = 200

# By the objects in that sample. Comparing an address costs about a twentieth of hashing it.
FEW_OBJECTS = FastPath("factorize a few objects by comparing their addresses", most=6)

# By rows. Marking integers in a table by their value is several times quicker than hashing them.
FACTORIZE_DENSE = FastPath("factorize dense integers without hashing", least=500)

# Integers are dense if that table has at most so many places for each row.
DENSE_SPAN = 4

# pandas would start with a hash table as long as the column, which misses the processor's cache.
EXPECTED_LEVELS = 1_000

# Values searched for gaps when a column is assumed to be complete. So many find gaps in 1% of the
# rows nearly always, before a pass is wasted on the assumption.
GAP_SAMPLE = 500

# Values of a float32 column that are searched for a fraction before all the others are.
FRACTION_SAMPLE = 256

# Rows of a Dask partition that are compared between passes. A shuffle moves nearly all of them.
LANDMARK_ROWS = 16

# Summaries merged by one Dask task. More would leave workers idle, and fewer add tasks.
MERGE_FAN_IN = 8

# Indexes of fixed names that are kept. There are about as many kinds of table in the package.
CACHED_INDEXES = 64

# By cells of the grid of units by times, for each row. A mostly empty grid is hashed instead.
PANEL_GRID = FastPath("find lags in a grid of units by times", most=8)

# By possible pairs of labels for each row. A table of them all needs no sorting.
TABLE_OF_PAIRS = FastPath("table of pairs of labels", most=8)

# By distinct times. Searching so many in the rows' own order misses the cache at every step.
SORTED_SEARCH = FastPath("sorted search", least=1_000)
