"""Least squares on arrays: walk the rows in blocks, summarise, merge, solve."""
