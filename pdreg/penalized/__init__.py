"""Ridge and the lasso from a formula: choosing the penalty, and the record of what was learned.

Start with `fitting.py`. The arithmetic is in `linalg/penalized/`.
"""
