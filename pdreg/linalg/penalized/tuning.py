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
