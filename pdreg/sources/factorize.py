"""Codes for the distinct values of a numpy array.

This is `pd.factorize`, made quicker for text held as objects. Readers such as `read_csv` share
one object among equal texts, so a million rows often hold only a few addresses, and only one text
at each address needs to be hashed. Integers that lie close together, as identifiers do, need no
hashing at all.
"""

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Ints
from pdreg.sources.tuning import (
    DENSE_SPAN,
    EXPECTED_LEVELS,
    FACTORIZE_BY_ADDRESS,
    FACTORIZE_DENSE,
    SHARED_OBJECTS,
    SHARED_OBJECTS_SAMPLE,
)

_LARGEST_INTP = np.iinfo(np.intp).max


def factorize(values: Array) -> tuple[Ints, Array]:
    """Each value's code, or -1 if it is missing; and the distinct values, in no promised order."""
    if values.dtype.kind in "iu" and len(values) and FACTORIZE_DENSE.pays_at(len(values)):
        lowest, highest = int(values.min()), int(values.max())
        if highest - lowest < DENSE_SPAN * len(values) and highest <= _LARGEST_INTP:
            return _by_offset(values, lowest, highest)
    if (
        values.dtype == object
        and FACTORIZE_BY_ADDRESS.pays_at(len(values))
        and SHARED_OBJECTS.pays_at(_share_repeated(values))
    ):
        return _by_address(values)
    return _by_value(values)


def _by_value(values: Array) -> tuple[Ints, Array]:
    return pd.factorize(values, size_hint=min(len(values), EXPECTED_LEVELS))


def _by_offset(values: Array, lowest: int, highest: int) -> tuple[Ints, Array]:
    offsets = np.subtract(values, lowest, dtype=np.intp, casting="unsafe")
    occurs = np.zeros(highest - lowest + 1, bool)
    occurs[offsets] = True
    uniques = (np.flatnonzero(occurs) + lowest).astype(values.dtype)
    if len(uniques) == len(occurs):
        return offsets, uniques
    return (np.cumsum(occurs, dtype=np.intp) - 1).take(offsets), uniques


def _by_address(values: Array) -> tuple[Ints, Array]:
    address_codes, addresses = _by_value(np.frombuffer(values.tobytes(), np.intp))
    example_rows = np.empty(len(addresses), np.intp)
    example_rows[address_codes] = np.arange(len(values))
    example_codes, uniques = _by_value(values[example_rows])
    if len(uniques) == len(addresses):  # none is missing, and no two are equal
        return address_codes, uniques
    return example_codes[address_codes], uniques


def _share_repeated(values: Array) -> float:
    """The share of a sample that is an object met earlier in the sample."""
    sample = values[:: len(values) // SHARED_OBJECTS_SAMPLE + 1]
    addresses = set(map(id, sample))
    return 1 - len(addresses) / max(len(sample), 1)
