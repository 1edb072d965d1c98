"""Fits as files, in the format that docs/saved-format.md describes.

A file states facts about a fit, and names none of our classes, so that it outlives them. Each
module here has a pair of functions for one part of it: `x_facts` writes, and `read_x` checks and
rebuilds. A change to what is written needs a new `VERSION`, and the old one must still be read.

Anyone may have written a file. So every field is read through `fields.py`, which checks its type
and shape, and every expression passes `formula/trusted.py` before it is parsed.
"""
