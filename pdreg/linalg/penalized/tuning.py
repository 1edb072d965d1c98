"""Sizes that decide how fast penalised fits are, each with its reason. None changes an answer."""

from pdreg.fast_paths import FastPath

# By columns for each row. The rows are then smaller than their cross-products.
FROM_THE_ROWS = FastPath("penalise from the rows", least=1.0)
# Few columns change between penalties this close, so a longer jump is made in such steps.
SHORTEST_STRIDE = 0.7
FIRST_CAPACITY = 256  # active columns for which room is made at the start
# By columns. It solves afresh at every change of columns, which is cheap while they are few.
HOMOTOPY = FastPath("lasso paths together", most=40)
SEGMENTS_PER_COLUMN = 4  # a path seldom has two, so more mean that it is going round a tie
# From the rows. Between checks the penalty falls by about a third. A column is watched if its
# gradient is already over this share of the next check's limit: fewer would often miss one.
PENALTIES_PER_CHECK = 10
WATCHED_SHARE = 0.95  # below 1, or a column that was missed would be missed again

# Beside a factor of many levels.

# By levels for each other column. Below these, a wide design is quicker from its rows. The lasso's
# is the lower, since where levels have few rows it finds that many of the other columns are copies.
RIDGE_BY_LEVEL = FastPath("wide ridge by level", least=4.0)
LASSO_BY_LEVEL = FastPath("wide lasso by level", least=0.3)
# By levels for each vector of the basis. With fewer, making it costs what it saves.
BASIS_FOR_LEVELS = FastPath("a basis for the levels", least=1.5)
# By levels for each distinct column of the border, which is factored afresh at every step.
THRESHOLDED_LEVELS = FastPath("thresholded levels", least=1.0)
# By the share of its entries that are not 0.
SPARSE_BORDER = FastPath("sparse border", most=0.25)
