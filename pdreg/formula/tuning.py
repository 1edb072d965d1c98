"""Sizes that decide how quickly a formula is read and coded. None of them can change a result."""

from pdreg.fast_paths import FastPath

# By the entries of the largest matrix that a layout can hold. Laying out a design takes longer
# than fitting it to a few hundred rows, so fits share a layout through the cache of codings. But
# large matrices must be freed with their fit. This is half a megabyte.
SHARE_LAYOUT = FastPath("share the layout of a narrow design", most=65_536)
CACHED_CODINGS = 64

# These caches hold only text and what is parsed from it.
CACHED_FORMULAS = 256
CACHED_EXPRESSIONS = 1024
