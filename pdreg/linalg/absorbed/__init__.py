"""Absorbed factors: the fit with their dummies `D`, without a column for any level.

The slopes are those of the regression on what the dummies leave of each column (Frisch and Waugh,
1933). So each column `x` of `[X y]` is first regressed on the dummies:

    D'WD a = D'W x        x within the factors = x - D a

Both sides are sums by level, which take one pass and merge (`tables.py`). `equations.py` solves for
the *effects* `a`. Every later batch subtracts its rows' effects (`effects.py`), and the rest of the
solver works on those columns as on any others. `regression.py` takes these steps in order.
"""
