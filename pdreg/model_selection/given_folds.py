"""Folds that the user gives as scikit-learn takes them: a splitter, or (train, test) pairs.

Test sets may overlap, as `ShuffleSplit`'s do. They are then dealt, in order, into *layers* within
which they do not, and each layer is scored like one repeat.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Ints
from pdreg.errors import PdregError


class Splitter(Protocol):
    def split(self, x: Array, y: Array, groups: Array | None, /) -> Iterable[tuple[Ints, Ints]]: ...


class Pair(NamedTuple):
    train: Ints
    test: Ints


class Layer(NamedTuple):
    labels: Ints  # each row's fold within the layer; -1 if it is not tested there
    train: list[Ints]  # of each fold


def is_splitter(value: object) -> bool:
    return hasattr(value, "split") and not isinstance(value, str | bytes | pd.Series)


def are_pairs(value: object) -> bool:
    """Whether it lists (train, test) pairs, and not a label for each row."""
    if isinstance(value, Iterator):
        return True
    if not isinstance(value, list | tuple | np.ndarray) or not len(value):
        return False
    first = value[0]
    is_sequence = isinstance(first, list | tuple | np.ndarray)
    return is_sequence and len(first) == 2 and all(np.ndim(side) == 1 for side in first)


def checked_pairs(pairs: Iterable[Sequence[Array]], frame_rows: int) -> list[Pair]:
    """Each side as positions in the frame, from positions or from a mask."""
    everyone = np.arange(frame_rows)

    def positions(side: Array) -> Ints:
        return everyone[np.asarray(side)] if len(side) else everyone[:0]

    try:
        return [Pair(positions(train), positions(test)) for train, test in pairs]
    except (TypeError, ValueError, IndexError) as error:
        raise PdregError(
            f"folds= must list (train, test) pairs of positions among the frame's {frame_rows:,} "
            f"rows, and not index labels: {error}"
        ) from None


def among_rows_in_use(pairs: Sequence[Pair], positions: Ints) -> list[Pair]:
    """Pairs of the frame's positions as places among the rows that are at these `positions`."""
    places, size = np.arange(len(positions)), int(positions.max(initial=0)) + 1

    def own(side: Ints) -> Ints:
        return np.repeat(places, np.bincount(side, minlength=size)[positions])

    return [Pair(own(train), own(test)) for train, test in pairs]


def run_splitter(
    splitter: Splitter, y: Array, groups: Ints | None, are_implied: bool, positions: Ints
) -> list[Pair]:
    """Its pairs for the rows in use, which are at these positions in the frame."""
    x = np.zeros((len(y), 1))

    def split(groups: Ints | None) -> list[Pair]:
        pairs = [Pair(np.asarray(a), np.asarray(b)) for a, b in splitter.split(x, y, groups)]
        # One that was made for the whole frame, such as PredefinedSplit, counts dropped rows too.
        if any(side.max(initial=0) >= len(y) for pair in pairs for side in pair):
            return among_rows_in_use(pairs, positions)
        return checked_pairs(pairs, len(y))

    try:
        if groups is not None and are_implied:  # a splitter that has no use for them warns of them
            with suppress(TypeError, ValueError):
                return split(None)
        return split(groups)
    except (TypeError, ValueError, IndexError) as error:
        raise PdregError(
            f"folds= could not split the {len(y):,} rows in use: {error} "
            "A splitter gets groups= as its groups, and stratify= as its y."
        ) from error


def in_layers(pairs: Sequence[Pair], rows: int) -> list[Layer]:
    if not pairs:
        raise PdregError(
            "folds= gave no folds. A generator can be used only once: pass the splitter, or a list."
        )
    layers: list[Layer] = []
    for train, test in pairs:
        if not layers or (layers[-1].labels[test] >= 0).any():
            layers.append(Layer(np.full(rows, -1, np.int32), []))
        labels, trains = layers[-1]
        labels[test] = len(trains)
        if not len(train) or (labels[train] == len(trains)).any():
            raise PdregError("folds= must train each fold on some rows, and not on those it tests.")
        trains.append(train)
    return layers
