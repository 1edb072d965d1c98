"""Sizes that decide how fast penalised fits are, each with its reason. None changes an answer."""

from pdreg.fast_paths import FastPath

# By columns for each row. The rows are then smaller than their cross-products.
FROM_THE_ROWS = FastPath("penalise from the rows", least=1.0)
# Few columns change between penalties this close, so a longer jump is made in such steps.
SHORTEST_STRIDE = 0.7
FIRST_CAPACITY = 256  # active columns for which room is made at the start
