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
    FEW_OBJECTS,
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
    if values.dtype == object and FACTORIZE_BY_ADDRESS.pays_at(len(values)):
        sample = values[:: len(values) // SHARED_OBJECTS_SAMPLE + 1]
        sampled = set(map(id, sample))
        if SHARED_OBJECTS.pays_at(1 - len(sampled) / max(len(sample), 1)):
            return _by_address(values, sampled)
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


def _by_address(values: Array, sampled: set[int]) -> tuple[Ints, Array]:
    """`sampled` has some of the objects' addresses, and perhaps all."""
    addresses = np.frombuffer(values.tobytes(), np.intp)
    found = _by_comparing(addresses, sampled) if FEW_OBJECTS.pays_at(len(sampled)) else None
    address_codes, example_rows = found or _by_hashing(addresses)
    example_codes, uniques = _by_value(values[example_rows])
    if len(uniques) == len(example_rows):  # none is missing, and no two are equal
        return address_codes, uniques
    return example_codes[address_codes], uniques


def _by_hashing(addresses: Ints) -> tuple[Ints, Ints]:
    """Codes in the order of first appearance, and a row that has each."""
    codes, distinct = _by_value(addresses)
    example_rows = np.empty(len(distinct), np.intp)
    example_rows[codes] = np.arange(len(addresses))
    return codes, example_rows


def _by_comparing(addresses: Ints, sampled: set[int]) -> tuple[Ints, Ints] | None:
    """The same; None if some address is not among the sampled."""
    masks = sorted((addresses == address for address in sampled), key=np.argmax)
    if sum(map(np.count_nonzero, masks)) < len(addresses):
        return None
    codes = np.zeros(len(addresses), np.min_scalar_type(len(masks)))
    for code, mask in enumerate(masks):
        codes += mask * codes.dtype.type(code)
    return codes.astype(np.intp), np.array([mask.argmax() for mask in masks], np.intp)
