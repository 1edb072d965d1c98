"""Which rows are held out together. Folds know nothing of models.

A row's fold depends only on the seed and on its position among the rows in use (or on its
group), so it is the same however the rows are partitioned.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from pdreg.arrays import Ints
from pdreg.errors import PdregError, TooManyFoldsError, counted
from pdreg.model import Options
from pdreg.model_selection.copies import with_copies_as_rows
from pdreg.model_selection.forward import FOLD, forward_folds, up_to_stage
from pdreg.model_selection.given_folds import (
    Pair,
    Splitter,
    among_rows_in_use,
    are_pairs,
    checked_pairs,
    in_layers,
    is_splitter,
    run_splitter,
)
from pdreg.options import PerRow, RandomState, check_choice, check_count, described, seed_from
from pdreg.rows import (
    POSITION,
    ColumnKey,
    Rows,
    Source,
    in_memory,
    is_held,
    role,
    stable_order,
    with_positions,
    without_label,
)
from pdreg.sources.columns import Index
from pdreg.sources.labels import encode_labels

GROUP = role("groups")
_STRATUM = role("stratify")
_GIVEN = role("folds")
# Part of what a seed means: each stretch of about this many positions is shuffled on its own.
_SHUFFLED_TOGETHER = 65_536
# As the manual states: floats with more values than this are stratified by decile.
_MOST_NUMERIC_STRATA = 20


@dataclass(frozen=True)
class FoldOptions:
    k: int | Literal["loo"] = 5
    repeats: int = 1
    random_state: RandomState = 0
    groups: PerRow = None
    stratify: PerRow = None
    folds: PerRow | Splitter = None
    unseen: str = "mean"
    time: PerRow = None
    gap: int = 0
    # Once settled:
    pairs: list[Pair] | None = None  # if so, `folds` is a column of positions in the frame
    is_settled: bool = False
    groups_are_implied: bool = False  # they are the fit's clusters, and were not asked for
    has_frequencies: bool = False

    @property
    def is_default(self) -> bool:
        scalars = (self.k, self.repeats, self.random_state, self.unseen, self.gap)
        return self.shuffles_rows and scalars == (5, 1, 0, "mean", 0)

    @property
    def shuffles_rows(self) -> bool:
        """Whether the folds depend on nothing but the number of rows."""
        per_row = (self.groups, self.stratify, self.folds, self.time)
        return all(option is None for option in per_row) and not self.has_frequencies

    @property
    def parts_copies(self) -> bool:
        """Whether the copies of a row that has a frequency must be told apart."""
        if self.pairs is not None or self.splitter is not None or self.stratify is not None:
            return self.has_frequencies
        labels = (self.groups, self.folds, self.time)
        return self.has_frequencies and all(option is None for option in labels)

    @property
    def leaves_one_row(self) -> bool:
        return self.k == "loo" and self.groups is None and self.folds is None

    @property
    def splitter(self) -> Splitter | None:
        return self.folds if is_splitter(self.folds) else None  # type: ignore[return-value]

    def settled(self, source: Source, fit: Options) -> tuple[Source, FoldOptions]:
        """The options checked, with one seed, and with per-row ones as columns of the source."""
        if self.is_settled:
            return source, self
        self._check(source)
        time = self.time_for(fit)
        self._check_forward(time is not None)
        per_row = {"groups": self.groups, "stratify": self.stratify, "time": time}
        if self.groups is None and time is None:
            per_row["groups"] = fit.estimator.cluster_column
        elif self.groups is False:
            per_row["groups"] = None
        pairs = None
        if are_pairs(self.folds):
            size = in_memory(source, "A list of splits in folds=").size
            pairs = checked_pairs(self.folds, size)  # type: ignore[arg-type]
            per_row["folds"] = np.arange(size)
        elif self.splitter is None:
            per_row["folds"] = self.folds
        columns: dict[str, Any] = dict.fromkeys(per_row)
        for option, argument in per_row.items():
            if argument is not None:
                source, columns[option] = source.with_row_option(argument, option)
        return source, replace(
            self,
            random_state=seed_from(self.random_state),
            pairs=pairs,
            is_settled=True,
            groups_are_implied=self.groups is None,
            has_frequencies=fit.frequency is not None,
            **columns,
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that its options name."""
        per_row = (self.groups, self.stratify, self.folds, self.time)
        return tuple(option for option in per_row if isinstance(option, str))

    def for_other_rows(self) -> FoldOptions:
        """A procedure's own settled options as they were asked for, but with their seed."""
        groups = None if self.groups_are_implied else self.groups or False
        asked = replace(self, groups=groups, time=None, is_settled=False, has_frequencies=False)
        if any(map(is_held, asked.columns)):
            raise PdregError(
                "The folds of a search or a penalty were given as values for the old rows, so they "
                "cannot follow to other data. Make them a column, and give its name."
            )
        return asked

    def time_for(self, fit: Options) -> PerRow:
        """The time along which the folds run, if any. The fit's yields to other folds asked for."""
        if self.time is None:
            return None if self._names_its_folds else fit.time
        return None if self.time is False else self.time

    @property
    def _names_its_folds(self) -> bool:
        return self.folds is not None or not (self.groups is None or self.groups is False)

    def _check_forward(self, is_forward: bool) -> None:
        if check_count("gap", self.gap, 0) and not is_forward:
            raise PdregError(
                "gap= is for folds that run forward. Give time=, without groups= or folds=."
            )
        if not is_forward:
            return
        if self._names_its_folds:
            raise PdregError("time= makes the folds itself. Leave groups= and folds= out.")
        if self.k == "loo":
            raise PdregError(
                "Leave-one-out would predict each row from later ones, and time= is given. Use a "
                "number of folds, which run forward, or pass time=False to ignore the order."
            )
        if self.repeats > 1 or self.stratify is not None:
            option = "repeats" if self.repeats > 1 else "stratify"
            raise PdregError(
                f"With time=, folds run forward and are not shuffled. Leave {option}= out, or "
                "pass time=False to ignore the order."
            )

    def _check(self, source: Source) -> None:
        check_choice("unseen", self.unseen, ("mean", "nan"))
        if is_splitter(self.k) or are_pairs(self.k):
            raise PdregError("k is a number of folds. Pass a splitter, or its splits, as folds=.")
        if isinstance(self.folds, int) and str(self.folds) not in source.names:
            raise PdregError(
                f"folds= takes each row's fold, or a splitter. Did you mean k={self.folds}?"
            )
        is_loo = isinstance(self.k, str) and self.k == "loo"
        if not is_loo:
            check_count("k, unless it is 'loo',", self.k, 2)
        repeats = check_count("repeats", self.repeats, 1)
        if is_loo or self.folds is not None:
            fixed = "k='loo'" if self.folds is None else "folds="
            if repeats > 1:
                raise PdregError(f"{fixed} gives the same folds every time. Leave repeats= out.")
            if self.stratify is not None and self.splitter is None:
                raise PdregError(f"{fixed} leaves nothing to stratify. Leave stratify= out.")


class Split(NamedTuple):
    """One division of the rows into folds."""

    label: ColumnKey  # each row's fold, or -1 if it is never tested
    size: int  # the number of folds
    names: Index | None = None
    train: list[Ints] | None = None  # each fold's training rows, if not simply the other folds
    n_train: Ints | None = None  # of each fold, unless it trains on all the others
    is_forward: bool = False  # each fold trains on the rows up to its stage: see `forward.py`

    @property
    def tests_every_row(self) -> bool:
        return self.n_train is None

    def training_rows(self, fold: int, rows: Rows) -> Rows:
        if self.train is not None:
            return rows.take(self.train[fold])
        return up_to_stage(fold, rows) if self.is_forward else without_label(self.label, fold, rows)


class Folds(NamedTuple):
    source: Source  # with the labels
    splits: list[Split]  # one for each repeat
    groups: int  # how many are kept whole; 0 if rows are split
    description: str
    is_written_out: bool = False  # the source repeats each row by its frequency

    @property
    def leaves_one_row(self) -> bool:
        return self.splits[0].label == POSITION


def make_folds(source: Source, options: FoldOptions, response: ColumnKey) -> Folds:
    """Folds by settled options. A splitter may look at the response."""
    if options.time is not None:
        return _forward_folds(source, options)
    if not options.parts_copies:
        return _make_folds(source, options, response)
    fix = "Hold out whole rows with groups=, or use loo() on a fit with no search and no knots."
    source = with_copies_as_rows(source, "This cross-validation", fix)
    return _make_folds(source, options, response)._replace(is_written_out=True)


def _forward_folds(source: Source, options: FoldOptions) -> Folds:
    time, k = str(options.time), int(options.k)
    source, n_train = forward_folds(source, time, k, options.gap)
    description = f"{k} folds, forward in {described(time)}"
    if options.gap:
        description += f", after a gap of {counted(options.gap, 'step')}"
    return Folds(source, [Split(FOLD, k, n_train=n_train, is_forward=True)], 0, description)


def _make_folds(source: Source, options: FoldOptions, response: ColumnKey) -> Folds:
    names, groups = None, 0
    if options.groups is not None:
        source, names = encode_labels(source, options.groups, GROUP)
        groups = len(names)
    if options.stratify is not None:
        in_memory(source, "stratify=")
        source = _with_strata(source, options.stratify)
    if options.folds is not None:
        return _given_folds(source, options, groups, response)

    units = groups
    if not groups:
        source, units = source.numbered()
    _check_enough(2 if options.k == "loo" else options.k, units, bool(groups))
    if options.k == "loo":
        if groups:
            return Folds(source, [Split(GROUP, units, names)], groups, "leave-one-group-out")
        in_memory(source, "Leave-one-out that refits for every row")
        return Folds(source.derive(with_positions), [Split(POSITION, units)], 0, "leave-one-out")
    splits = [Split(role("fold", repeat), options.k) for repeat in range(options.repeats)]
    source = source.derive(partial(_with_labels, options, splits, units))
    return Folds(source, splits, groups, _described(options, groups))


def shuffled_labels(seed: tuple[int, int], k: int, count: int, start: int, stop: int) -> Ints:
    """The folds of the positions from `start` to `stop`, out of `count`."""
    stretch = k * (_SHUFFLED_TOGETHER // k + 1)
    pattern = np.arange(min(stretch, count)) % k
    labels = np.empty(stop - start, np.min_scalar_type(-k))
    for first in range(start - start % stretch, stop, stretch):
        rng = np.random.default_rng([*seed, first // stretch])
        shuffled = rng.permutation(pattern[: count - first])
        low, high = max(first, start), min(first + stretch, stop)
        labels[low - start : high - start] = shuffled[low - first : high - first]
    return labels


def _check_enough(k: int, units: int, is_grouped: bool) -> None:
    if k > units:
        fix = f"Use k={units} or fewer" if units > 1 else "Use more"
        if is_grouped:
            fix += ", or split rows with groups=False"
        noun = "groups" if is_grouped else "rows"
        message = f"{k} folds need at least {k} {noun}, and there are {units}. {fix}."
        raise TooManyFoldsError(message, units)


def _described(options: FoldOptions, groups: int) -> str:
    words = [f"{options.k}-fold", "shuffled"]
    if options.stratify is not None:
        words.append("stratified")
    if groups:
        words.append(f"{counted(groups, 'group')} kept whole")
    if options.repeats > 1:
        words.append(f"repeated {options.repeats} times")
    return ", ".join(words)


def _with_labels(options: FoldOptions, splits: list[Split], units: int, rows: Rows) -> Rows:
    """Deal the units, which are rows or groups, to the folds of each repeat."""
    is_grouped = options.groups is not None
    labels = {}
    for repeat, split in enumerate(splits):
        seed = (seed_from(options.random_state), repeat)
        if options.stratify is not None:
            strata = _commonest_stratum(rows, units) if is_grouped else rows[_STRATUM]
            folds = _dealt(strata, split.size, np.random.default_rng(seed))
        elif is_grouped:
            folds = shuffled_labels(seed, split.size, units, 0, units)
        else:
            folds = shuffled_labels(seed, split.size, units, rows.offset, rows.offset + len(rows))
        labels[split.label] = folds[rows[GROUP]] if is_grouped else folds
    return rows.adding(labels)


def _dealt(strata: Ints, k: int, rng: np.random.Generator) -> Ints:
    """Shuffle within each stratum, then deal round the folds."""
    shuffled = rng.permutation(len(strata))
    by_stratum = shuffled[stable_order(strata[shuffled])]
    labels = np.empty(len(strata), np.min_scalar_type(-k))
    labels[by_stratum] = rng.permutation(k)[np.arange(len(strata)) % k]
    return labels


def _with_strata(source: Source, column: PerRow) -> Source:
    """Strata by value; by decile for a measurement, whose values hardly repeat."""
    source, labels = encode_labels(source, column, _STRATUM)
    if labels.dtype.kind != "f" or len(labels) <= _MOST_NUMERIC_STRATA:
        return source

    def by_decile(rows: Rows) -> Rows:
        counts = np.bincount(rows[_STRATUM])
        below = counts.cumsum() - counts
        return rows.adding({_STRATUM: (below * 10 // len(rows))[rows[_STRATUM]]})

    return source.derive(by_decile)


def _commonest_stratum(rows: Rows, groups: int) -> Ints:
    """That of each group."""
    strata = int(rows[_STRATUM].max()) + 1
    pairs, counts = np.unique(rows[GROUP] * strata + rows[_STRATUM], return_counts=True)
    group, stratum = np.divmod(pairs, strata)
    order = np.lexsort((counts, group))
    last_of_group = np.searchsorted(group[order], np.arange(groups), side="right") - 1
    return np.asarray(stratum[order][last_of_group])


def _given_folds(source: Source, options: FoldOptions, groups: int, response: ColumnKey) -> Folds:
    if options.pairs is None and options.splitter is None:
        source, names = encode_labels(source, options.folds, _GIVEN)
        if len(names) < 2:
            raise PdregError("folds= puts every row in one fold. Give at least two labels.")
        splits = [Split(_GIVEN, len(names), names)]
    else:
        rows = in_memory(source, "A splitter in folds=")
        layers = in_layers(_pairs_for(rows, options, response), len(rows))
        labels = {role("fold", place): layer.labels for place, layer in enumerate(layers)}
        source = source.derive(lambda rows: rows.adding(labels))
        splits = [
            Split(label, len(train), train=train, n_train=np.array(list(map(len, train))))
            for label, (_, train) in zip(labels, layers, strict=True)
        ]
    if groups and any(_splits_a_group(source, split, groups) for split in splits):
        if not options.groups_are_implied:
            raise PdregError(
                "folds= splits a group of groups= across folds. Give only one of them."
            )
        groups = 0
    return Folds(source, splits, groups, f"{sum(split.size for split in splits)} given folds")


def _pairs_for(rows: Rows, options: FoldOptions, response: ColumnKey) -> list[Pair]:
    if options.splitter is None:
        positions = rows.table[str(options.folds)].to_numpy()[rows.at]
        return among_rows_in_use(options.pairs or [], positions)
    y = rows[response if options.stratify is None else _STRATUM]
    groups = None if options.groups is None else rows[GROUP]
    return run_splitter(options.splitter, y, groups, options.groups_are_implied, rows.positions)


def _splits_a_group(source: Source, split: Split, groups: int) -> bool:
    def pairs(rows: Rows) -> Ints:
        return np.unique(rows[GROUP] * (split.size + 1) + rows[split.label] + 1)

    return len(source.reduce(pairs, np.union1d)) > groups
