"""Which rows are held out together. Folds know nothing of models.

A row's fold depends only on the seed and on its position among the rows in use (or on its
group), so it is the same however the rows are partitioned.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, counted
from pdreg.options import RandomState, check_count, seed_from
from pdreg.rows import (
    POSITION,
    ColumnKey,
    Rows,
    Source,
    in_memory,
    role,
    stable_order,
    with_positions,
)
from pdreg.sources.labels import encode_labels

GROUP: ColumnKey = role("groups")
_STRATUM: ColumnKey = role("stratify")
_GIVEN: ColumnKey = role("folds")
_RUN_ROWS = 65_536  # each run of about this many positions is shuffled on its own
_MOST_NUMERIC_STRATA = 20


@dataclass(frozen=True)
class FoldOptions:
    k: Any = 5
    repeats: int = 1
    random_state: RandomState = 0
    groups: Any = None
    stratify: Any = None
    folds: Any = None
    implied_groups: bool = False  # they are the fit's clusters, and were not asked for

    @property
    def is_default(self) -> bool:
        arguments = (self.groups, self.stratify, self.folds)
        return (self.k, self.repeats, self.random_state) == (5, 1, 0) and all(
            a is None for a in arguments
        )

    @property
    def leaves_one_row(self) -> bool:
        return self.k == "loo" and self.groups is None and self.folds is None

    @property
    def splitter(self) -> Any:
        is_splitter = hasattr(self.folds, "split") and not isinstance(
            self.folds, str | bytes | pd.Series
        )
        return self.folds if is_splitter else None

    def settled(self, source: Source, cluster: str | None) -> tuple[Source, "FoldOptions"]:
        """The options checked, with one seed, and with per-row arguments held by the source."""
        if hasattr(self.k, "split") and not isinstance(self.k, str):
            raise PdregError("k is a number of folds. Pass a splitter as folds=.")
        if isinstance(self.folds, int) and str(self.folds) not in source.names:
            raise PdregError(
                f"folds= takes each row's fold, or a splitter. Did you mean k={self.folds}?"
            )
        if not (isinstance(self.k, str) and self.k == "loo"):
            check_count("k, unless it is 'loo',", self.k, 2)
        fixed = "folds=" if self.folds is not None else "k='loo'" if self.k == "loo" else None
        if check_count("repeats", self.repeats, 1) > 1 and fixed:
            raise PdregError(f"{fixed} gives the same folds every time. Leave repeats= out.")
        if self.stratify is not None and fixed and self.splitter is None:
            raise PdregError(f"{fixed} leaves nothing to stratify. Leave stratify= out.")
        groups = cluster if self.groups is None else None if self.groups is False else self.groups
        given = {"groups": groups, "stratify": self.stratify}
        if self.splitter is None:
            given["folds"] = self.folds
        held: dict[str, Any] = {}
        for option, argument in given.items():
            source, held[option] = (
                (source, None) if argument is None else source.with_row_option(argument, option)
            )
        seed = seed_from(self.random_state)
        return source, replace(self, random_state=seed, implied_groups=self.groups is None, **held)


class Split(NamedTuple):
    """One division of the rows into folds."""

    label: ColumnKey  # each row's fold, or -1 if it is never tested
    size: int  # the number of folds
    names: "pd.Index[Any] | None" = None
    train: list[Array] | None = None  # each fold's training rows, if not simply the other folds


class Folds(NamedTuple):
    source: Source  # with the labels
    splits: list[Split]
    groups: int  # how many; 0 if rows are split
    description: str

    @property
    def leaves_one_row(self) -> bool:
        return self.splits[0].label == POSITION


def make_folds(source: Source, options: FoldOptions, response: ColumnKey) -> Folds:
    """Folds by settled options. A splitter may look at the response."""
    names = None
    if options.groups is not None:
        source, names = encode_labels(source, options.groups, GROUP)
    groups = 0 if names is None else len(names)
    if options.stratify is not None:
        in_memory(source, "stratify=")
        source = _with_strata(source, options.stratify)
    if options.folds is not None:
        return _given_folds(source, options, groups, response)
    source, count = (source, groups) if groups else source.numbered()
    noun, k = "group" if groups else "row", 2 if options.k == "loo" else options.k
    if k > count:
        fix = f"Use k={count} or fewer" if count > 1 else "Use more"
        raise PdregError(
            f"{k} folds need at least {k} {noun}s, and there are {count}. "
            f"{fix}{', or split rows with groups=False' if groups else ''}."
        )
    if options.k == "loo":
        if groups:
            return Folds(source, [Split(GROUP, count, names)], groups, "leave-one-group-out")
        in_memory(source, "Leave-one-out that refits for every row")
        return Folds(source.derive(with_positions), [Split(POSITION, count)], 0, "leave-one-out")
    splits = [Split(role("fold", repeat), k) for repeat in range(options.repeats)]
    source = source.derive(partial(_with_labels, options, splits, count, groups))
    words = [f"{k}-fold", "shuffled"]
    if options.stratify is not None:
        words.append("stratified")
    if groups:
        words.append(f"{counted(groups, 'group')} kept whole")
    if options.repeats > 1:
        words.append(f"repeated {options.repeats} times")
    return Folds(source, splits, groups, ", ".join(words))


def _with_labels(
    options: FoldOptions, splits: list[Split], count: int, groups: int, rows: Rows
) -> Rows:
    labels = {}
    for repeat, split in enumerate(splits):
        seed: Any = (options.random_state, repeat)
        if options.stratify is not None:
            strata = _group_strata(rows, groups) if groups else rows[_STRATUM]
            folds = _dealt(strata, split.size, np.random.default_rng(seed))
        else:
            span = (0, count) if groups else (rows.offset, rows.offset + len(rows))
            folds = shuffled_labels(seed, split.size, count, *span)
        labels[split.label] = folds[rows[GROUP]] if groups else folds
    return rows.adding(labels)


def shuffled_labels(seed: tuple[int, int], k: int, count: int, start: int, stop: int) -> Array:
    """The folds of the positions from `start` to `stop`, out of `count`."""
    run = k * (_RUN_ROWS // k + 1)
    pattern = np.arange(min(run, count)) % k
    labels = np.empty(stop - start, np.min_scalar_type(-k))
    for first in range(start - start % run, stop, run):
        shuffled = np.random.default_rng([*seed, first // run]).permutation(
            pattern[: count - first]
        )
        low, high = max(first, start), min(first + run, stop)
        labels[low - start : high - start] = shuffled[low - first : high - first]
    return labels


def _dealt(strata: Array, k: int, rng: np.random.Generator) -> Array:
    """Shuffle within each stratum, then deal round the folds."""
    order = rng.permutation(len(strata))
    labels = np.empty(len(strata), np.min_scalar_type(-k))
    labels[order[stable_order(strata[order])]] = rng.permutation(k)[np.arange(len(strata)) % k]
    return labels


def _with_strata(source: Source, name: str) -> Source:
    """Strata by value; by decile for a measurement, whose values hardly repeat."""
    source, labels = encode_labels(source, name, _STRATUM)
    if labels.dtype.kind != "f" or len(labels) <= _MOST_NUMERIC_STRATA:
        return source

    def binned(rows: Rows) -> Rows:
        counts = np.bincount(rows[_STRATUM])
        return rows.adding(
            {_STRATUM: ((counts.cumsum() - counts) * 10 // len(rows))[rows[_STRATUM]]}
        )

    return source.derive(binned)


def _group_strata(rows: Rows, groups: int) -> Array:
    """Each group's most common stratum."""
    width = int(rows[_STRATUM].max()) + 1
    pairs, counts = np.unique(rows[GROUP] * width + rows[_STRATUM], return_counts=True)
    order = np.lexsort((counts, pairs // width))
    last = np.searchsorted(pairs[order] // width, np.arange(groups), side="right") - 1
    return np.asarray(pairs[order][last] % width)


def _given_folds(source: Source, options: FoldOptions, groups: int, response: ColumnKey) -> Folds:
    if options.splitter is None:
        source, names = encode_labels(source, options.folds, _GIVEN)
        if len(names) < 2:
            raise PdregError("folds= puts every row in one fold. Give at least two labels.")
        split = Split(_GIVEN, len(names), names)
    else:
        in_memory(source, "A splitter in folds=")
        labels, train = source.first(partial(_run_splitter, options, response))
        source = source.derive(lambda rows: rows.adding({_GIVEN: labels}))
        split = Split(_GIVEN, len(train), train=train)
    if groups and _straddles(source, split, groups):
        if not options.implied_groups:
            raise PdregError(
                "folds= splits a group of groups= across folds. Give only one of them."
            )
        groups = 0
    return Folds(source, [split], groups, f"{split.size} given folds")


def _straddles(source: Source, split: Split, groups: int) -> bool:
    def pairs(rows: Rows) -> Array:
        return np.unique(rows[GROUP] * (split.size + 1) + rows[split.label] + 1)

    return len(source.reduce(pairs, np.union1d)) > groups


def _splits(options: FoldOptions, arguments: list[Array], rows: Rows) -> list[tuple[Any, Any]]:
    if options.groups is None:
        return list(options.splitter.split(*arguments, None))
    if options.implied_groups:  # a splitter that has no use for groups warns if it is given them
        with suppress(TypeError, ValueError):
            return list(options.splitter.split(*arguments, None))
    return list(options.splitter.split(*arguments, rows[GROUP]))


def _run_splitter(
    options: FoldOptions, response: ColumnKey, rows: Rows
) -> tuple[Array, list[Array]]:
    count = len(rows)
    arguments = [np.zeros((count, 1)), rows[response if options.stratify is None else _STRATUM]]
    try:
        pairs = _splits(options, arguments, rows)
        everyone = np.arange(count)
        pairs = [(everyone[train], everyone[test]) for train, test in pairs]
    except (TypeError, ValueError, IndexError) as error:
        raise PdregError(
            f"folds= could not split the {count:,} rows in use: {error} "
            "A splitter gets groups= as its groups, and stratify= as its y."
        ) from error
    labels = np.full(count, -1)
    for fold, (train, test) in enumerate(pairs):
        if (labels[test] >= 0).any():
            raise PdregError(
                "folds= tests some rows more than once, so they have no one held-out prediction. "
                "Use a splitter whose test sets do not overlap, or k= with repeats=."
            )
        labels[test] = fold
        if not len(train) or (labels[train] == fold).any():
            raise PdregError("folds= must train each fold on some rows, and not on those it tests.")
    if not pairs:
        raise PdregError("folds= gave no folds. Use a splitter that gives at least one.")
    return labels, [train for train, _ in pairs]
