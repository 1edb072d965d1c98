"""`by=`: one formula fitted to each group of rows.

Most groups are solved together in stacks, by the same functions as a single fit. Any group for
which those ask more care is fitted on its own, so each equals the fit of its rows alone.
"""
