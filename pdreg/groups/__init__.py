"""`by=`: one formula fitted to each group of rows.

Most groups are solved together in stacks (`stacking.py`), in the same steps as a single fit.
Any group that a stack cannot vouch for is fitted on its own, so each equals the fit of its rows.
"""
