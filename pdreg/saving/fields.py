"""Numbers as strict JSON, and reading a file's fields without trusting them.

An array is nested lists. So it is no larger than its text, and its shape cannot be overstated.
Only the roots of matrices are *sparse*, since beside a large factor nearly all their entries are 0.
The limit on a design's columns bounds those. They may have millions of entries, which are *packed*
as bytes, since writing out their digits takes ten times as long.
"""

import base64
import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg import Sparse, sparse_rows
from pdreg.options import MAX_COLUMNS

Facts = dict[str, Any]
Size = int | None  # of one axis; None for any

NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_LARGEST_COUNT = 2**63 - 1
# A robust root has a row for each column, and one for each row of the data that was refitted.
_LONGEST_SIDE = 2 * (MAX_COLUMNS + 1)
_PLACE, _VALUE = "<u2", "<f8"  # as they are packed


class FieldError(ValueError):
    """A file says something that no fit could have."""


def spelled(numbers: ArrayLike | None) -> Any:
    """A number or an array, with words for what JSON lacks."""
    if numbers is None:
        return None
    array = np.asarray(numbers, float)
    if np.isfinite(array).all():
        return array.tolist()
    words = array.astype(object)
    words[np.isnan(array)] = "NaN"
    words[array == math.inf] = "Infinity"
    words[array == -math.inf] = "-Infinity"
    return words.tolist()


def sparse(matrix: Sparse) -> Facts:
    """What `Fields.sparse` reads: the entries that are not 0, row by row."""
    return {
        "width": int(matrix.shape[1]),
        "counts": np.diff(matrix.indptr).tolist(),
        "places": _packed(matrix.indices, _PLACE),
        "values": _packed(matrix.data, _VALUE),
    }


def _packed(numbers: ArrayLike, kind: str) -> str:
    return base64.b64encode(np.asarray(numbers, kind).tobytes()).decode()


class Fields:
    """One JSON object. Each method gives a field, or raises a `FieldError` that says which."""

    def __init__(self, raw: object, place: str) -> None:
        if not isinstance(raw, dict):
            raise FieldError(f"{place} is not an object")
        self._raw = raw
        self._place = place

    def require(self, condition: object, name: str, wanted: str) -> None:
        if not condition:
            raise FieldError(f"{self._place}.{name} is not {wanted}")

    def raw(self, name: str) -> Any:
        self.require(name in self._raw, name, "there")
        return self._raw[name]

    def has(self, name: str) -> bool:
        """Whether it is other than null."""
        return self.raw(name) is not None

    def part(self, name: str) -> Fields:
        return Fields(self.raw(name), f"{self._place}.{name}")

    def parts(self, name: str, count: Size = None) -> list[Fields]:
        items = enumerate(self.items(name, count))
        return [Fields(item, f"{self._place}.{name}[{at}]") for at, item in items]

    def by_place(self, name: str, count: int) -> Fields:
        """A list, as an object whose keys are "0", "1" and so on."""
        items = {str(at): item for at, item in enumerate(self.items(name, count))}
        return Fields(items, f"{self._place}.{name}")

    def all(self) -> Facts:
        return self._raw

    def items(self, name: str, count: Size = None) -> list[Any]:
        items: list[Any] = self._typed(name, list, "a list")
        self.require(count in (None, len(items)), name, f"of length {count}")
        return items

    def text(self, name: str) -> str:
        return self._typed(name, str, "text")

    def text_or_none(self, name: str) -> str | None:
        return self.text(name) if self.has(name) else None

    def texts(self, name: str, count: Size = None) -> tuple[str, ...]:
        items = self.items(name, count)
        self.require(all(type(item) is str for item in items), name, "a list of texts")
        return tuple(items)

    def choice[T](self, name: str, allowed: Collection[T]) -> T:
        value = self.raw(name)
        self.require(value in list(allowed), name, "one of the known values")
        return next(choice for choice in allowed if choice == value)

    def flag(self, name: str) -> bool:
        return self._typed(name, bool, "true or false")

    def count(self, name: str, least: int = 0, most: int = _LARGEST_COUNT) -> int:
        count = self._typed(name, int, "a whole number")
        self.require(least <= count <= most, name, f"from {least:,} to {most:,}")
        return count

    def number(self, name: str, finite: bool = True) -> float:
        return float(self.floats(name, finite=finite))

    def size(self, name: str, finite: bool = True) -> float:
        """A number that is not negative."""
        number = self.number(name, finite)
        self.require(not number < 0, name, "0 or more")
        return number

    def floats(self, name: str, *shape: Size, finite: bool = True) -> Floats:
        flat, sizes = self._flattened(name, shape)
        if not finite:
            flat = [NOT_FINITE.get(item, item) if type(item) is str else item for item in flat]
        self.require(set(map(type, flat)) <= {int, float}, name, "made of numbers")
        return np.array(flat, float).reshape(sizes)

    def counts(self, name: str, *shape: Size, most: int = _LARGEST_COUNT) -> Ints:
        flat, sizes = self._flattened(name, shape)
        self.require(set(map(type, flat)) <= {int}, name, "made of whole numbers")
        is_inside = min(flat, default=0) >= 0 and max(flat, default=most) <= most
        self.require(is_inside, name, f"from 0 to {most:,}")
        return np.array(flat, np.intp).reshape(sizes)

    def sparse(self, name: str, height: Size, width: Size) -> Sparse:
        part = self.part(name)
        own_width = part.count("width", most=_LONGEST_SIDE)
        counts = part.counts("counts", height, most=own_width)
        is_expected = width in (None, own_width) and len(counts) <= _LONGEST_SIDE
        self.require(is_expected, name, "of the shape that the rest implies")
        size = int(counts.sum())
        if type(part.raw("places")) is list:  # as version 1 has them
            places = part.counts("places", size, most=own_width - 1)
            values = part.floats("values", size)
        else:
            places, values = (
                part._unpacked("places", size, _PLACE),
                part._unpacked("values", size, _VALUE),
            )
            part.require((places < own_width).all(), "places", f"from 0 to {own_width - 1:,}")
            part.require(np.isfinite(values).all(), "values", "made of numbers")
        return sparse_rows(values, places, counts, own_width)

    def marks(self, name: str, size: int) -> Bools:
        """A mask, from the list of the places that it marks."""
        mask = np.zeros(size, bool)
        mask[self.counts(name, None, most=size - 1)] = True
        return mask

    def _unpacked(self, name: str, size: int, kind: str) -> Any:
        try:
            numbers = np.frombuffer(base64.b64decode(self.text(name), validate=True), kind)
        except ValueError:
            numbers = None
        self.require(numbers is not None and len(numbers) == size, name, f"{size:,} packed numbers")
        return numbers

    def _typed[T](self, name: str, kind: type[T], wanted: str) -> T:
        value: T = self.raw(name)
        self.require(type(value) is kind, name, wanted)
        return value

    def _flattened(self, name: str, shape: tuple[Size, ...]) -> tuple[list[Any], list[int]]:
        items, sizes = [self.raw(name)], []
        for size in shape:
            self.require(set(map(type, items)) <= {list}, name, f"an array of {len(shape)} axes")
            if size is None:
                size = len(items[0]) if items else 0
            self.require(set(map(len, items)) <= {size}, name, "of the shape that the rest implies")
            items = [item for inner in items for item in inner]
            sizes.append(size)
        return items, sizes


def marked(mask: Bools) -> list[int]:
    """What `Fields.marks` reads."""
    return [int(place) for place in np.flatnonzero(mask)]
