"""What a fit has learned about its variables, and the steps that turn a table into numbers.

An encoder knows each column's type, each variable's kind, each factor's levels and each
transform's state, but holds no rows. With it, new rows are read exactly as the fitted ones were.
"""

import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array, Bools, Ints
from pdreg.errors import PdregError, suggestion
from pdreg.formula.absorbed import Absorbed, unseen_levels, with_absorbed_codes
from pdreg.formula.evaluation import Evaluation, invalid_rows, read_bare
from pdreg.formula.parse import AbsorbedTerm
from pdreg.formula.rowwise import refusal
from pdreg.formula.transforms import StatefulTransform
from pdreg.formula.variable import Variable
from pdreg.formula.weights import read_weights
from pdreg.pickling import portable
from pdreg.rows import FREQUENCY, WEIGHT, ColumnKey, Rows, Source
from pdreg.sources import columns
from pdreg.sources.column_types import NUMBERS, ColumnType, type_of_numbers
from pdreg.sources.columns import DATE, DURATION, Categorical, Column, Numeric, either, if_any
from pdreg.sources.conversion import converted
from pdreg.sources.levels import as_list, matching, recoding
from pdreg.sources.table import Table


class Factor(NamedTuple):
    """The kind of a categorical variable, once its levels are settled."""

    levels: tuple[object, ...]
    contrast: object
    declared: bool  # the user made it categories: it is not just text


Kind = Numeric | Factor
_Learned = dict[str, dict[str, StatefulTransform]]  # by variable, and then by call


class Evaluations(dict[str, Evaluation]):
    """The evaluations that are under way, by variable, so that a later step can carry them on."""

    def of(self, key: str, variable: Variable, table: Table) -> Evaluation:
        if key not in self or self[key].table is not table:
            self[key] = Evaluation(variable, table)
        self[key].variable = variable  # it may have learned since
        return self[key]


@dataclass(slots=True)
class Encoder:
    variables: Mapping[str, Variable]
    kinds: Mapping[str, Kind]  # empty until the rows have been surveyed
    response: str
    level_counts: dict[ColumnKey, Ints] = field(default_factory=dict)  # of the surveyed rows
    column_types: Mapping[str, ColumnType] = field(default_factory=dict)  # by the column's name
    absorbed: Absorbed = field(default_factory=dict)

    def __reduce__(self) -> tuple[object, ...]:
        state = self.variables, self.kinds, self.response, self.level_counts, self.column_types
        return _unpickled, (portable((*state, self.absorbed)),)

    def only(self, keys: Collection[str], terms: Collection[AbsorbedTerm] = ()) -> Encoder:
        """For some of the variables, and some of the absorbed terms."""
        variables = {key: self.variables[key] for key in keys}
        kinds = {key: self.kinds[key] for key in keys if key in self.kinds}
        counts = {key: sizes for key, sizes in self.level_counts.items() if key.name in variables}
        names = {name for variable in variables.values() for _, name in variable.expression.columns}
        names.update(*terms)
        types = {name: fitted for name, fitted in self.column_types.items() if name in names}
        absorbed = {term: self.absorbed[term] for term in terms}
        return Encoder(variables, kinds, self.response, counts, types, absorbed)

    @property
    def columns(self) -> list[str]:
        """The frame's columns that the variables and the absorbed terms read."""
        return self._columns_of(self.variables)

    def _columns_of(self, keys: Collection[str]) -> list[str]:
        names = [name for key in keys for _, name in self.variables[key].expression.columns]
        return [*names, *(name for term in self.absorbed for name in term)]

    @property
    def stateful_keys(self) -> list[str]:
        return [key for key, variable in self.variables.items() if variable.stateful_calls]

    @property
    def learns_levels(self) -> bool:
        """Whether other rows could give a factor other levels, as they give `qcut` other bins."""
        return any(isinstance(self.kinds[key], Factor) for key in self.stateful_keys)

    def evaluated(
        self, keys: Collection[str], table: Table, evaluations: Evaluations
    ) -> dict[str, Column]:
        """These variables on every row of a table, as numbers or categories as in the fit."""
        found = {}
        for key in keys:
            variable = self.variables[key]
            kind = self.kinds.get(key)
            as_categories = isinstance(kind, Factor)
            if variable.expression.code is None:
                column = read_bare(variable, table, as_categories)
            else:
                column = evaluations.of(key, variable, table).column(as_categories)
            if isinstance(column.kind, Categorical):
                name = variable.expression.name
                if key == self.response:
                    column = columns.numbers(column, f"The response {name}")
                elif isinstance(kind, Numeric):
                    column = columns.numbers(column, f"{name}, as in the fit,")
            if variable.scaling is not None and isinstance(column.kind, Numeric):
                column = variable.scaling.applied_to(column)
            found[key] = column
        return found

    def with_columns(
        self,
        found: Mapping[str, Column],
        rows: Rows,
        weights: str | None = None,
        gaps: Bools | None = None,
    ) -> Rows:
        """The rows that have all these columns, a weight and no other gap, holding them."""
        values = dict(rows.values)
        kinds = dict(rows.kinds)
        for key, column in found.items():
            kinds[key] = column.kind
            if column.missing is not None:
                gaps = either(gaps, column.missing)
            if column.data.ndim == 1:
                values[ColumnKey(key)] = column.data
            else:
                for place, numbers in enumerate(column.data):
                    values[ColumnKey(key, place)] = numbers
        if weights is not None:
            weights_column = read_weights(rows.table, weights)
            values[WEIGHT] = weights_column.data
            if FREQUENCY in values:
                values[WEIGHT] = weights_column.data * values[FREQUENCY]
            gaps = either(gaps, weights_column.missing)
        rows = Rows(rows.table, rows.size, rows.at, values, kinds, rows.offset)
        if gaps is not None and gaps[rows.at].any():
            rows = rows.take(~gaps[rows.at])
        for key, column in found.items():
            if column.invalid is not None and column.invalid[rows.at].any():
                name = self.variables[key].expression.name
                raise invalid_rows(name, rows.table, rows.among(column.invalid))
        return rows

    def coded(self, rows: Rows, unseen: str = "raise") -> Rows:
        """The rows with each factor's own codes replaced by those of the fit's levels.

        A row with an unseen level is an error under "raise", and is dropped under "nan". Under
        "mean" it is kept, and that factor's code is one past the last level's.
        """
        values = dict(rows.values)
        has_unseen_level = None
        for key, found in rows.kinds.items():
            factor = self.kinds.get(key)
            if not (isinstance(factor, Factor) and isinstance(found, Categorical)):
                continue
            codes, is_unseen = self._recoded(key, as_list(found.uniques), factor, rows, unseen)
            values[ColumnKey(key)] = codes
            has_unseen_level = either(has_unseen_level, is_unseen)
        rows = Rows(rows.table, rows.size, rows.at, values, {}, rows.offset)
        return rows if has_unseen_level is None else rows.take(~has_unseen_level)

    def _recoded(
        self, key: str, own_levels: list[object], factor: Factor, rows: Rows, unseen: str
    ) -> tuple[Ints, Bools | None]:
        """A factor's codes among the fitted levels, and which of these rows are to be dropped."""
        own_codes = rows.values[ColumnKey(key)]
        if own_codes.dtype == np.intp and own_levels == list(factor.levels):
            return own_codes, None
        lookup = recoding(own_levels, factor.levels)
        codes = lookup.take(own_codes)
        if -1 not in lookup[:-1].tolist() or (codes[rows.at] >= 0).all():
            return codes, None
        # Only now is it worth asking whether a file has changed the levels' type.
        strays = np.unique(own_codes[rows.at][codes[rows.at] < 0])
        name = self.variables[key].expression.name
        lookup[strays] = matching([own_levels[code] for code in strays], factor.levels, name)[:-1]
        strays = strays[lookup[strays] < 0]
        if len(strays) and unseen == "raise":
            raise self._unseen(key, factor, [own_levels[code] for code in strays])
        if unseen == "mean":
            lookup[strays] = len(factor.levels)
        codes = lookup.take(own_codes)
        return codes, if_any(codes[rows.at] < 0)

    def _unseen(self, key: str, factor: Factor, levels: list[object]) -> PdregError:
        hint = suggestion(str(levels[0]), map(str, factor.levels), "levels")
        return unseen_levels(self.variables[key].expression.name, levels, f" {hint}")

    def read_new(self, keys: Collection[str], unseen: str, weights: str | None, rows: Rows) -> Rows:
        """New rows as the fit saw its own. Without the response among `keys`, it reads as 0."""
        rows = self._in_fitted_types(keys, rows)
        evaluations = Evaluations()
        found = self.evaluated(keys, rows.table, evaluations)
        for evaluation in evaluations.values():
            if evaluation.across_rows:  # it may show only now, as when it fills a gap
                raise refusal(evaluation.variable, "to predict")
        for key, column in found.items():
            was = _described(self.kinds[key])
            now = _described(column.kind)
            if was != now and rows.size and not columns.is_all_missing(column):
                name = self.variables[key].expression.name
                raise PdregError(f"{name} was {was} in the fit, but is {now} here. Convert it.")
        if self.response not in found:
            found[self.response] = Column(np.broadcast_to(0.0, rows.size), columns.FLOATS)
        rows = self.coded(self.with_columns(found, rows, weights), unseen)
        return with_absorbed_codes(self.absorbed, unseen, rows) if self.absorbed else rows

    def _in_fitted_types(self, keys: Collection[str], rows: Rows) -> Rows:
        table = rows.table
        changed = {}
        for name in self._columns_of(keys):
            fitted = self.column_types[name]
            if name in changed or _is_read_as(fitted, table.plain_numbers(name)):
                continue
            series = converted(table[name], fitted, name)
            if series is not table[name]:
                changed[name] = series
        return replace(rows, table=table.with_columns(changed)) if changed else rows

    @staticmethod
    def with_weights(name: str, rows: Rows) -> Rows:
        """The same rows with weights, NaN where a row has none."""
        column = read_weights(rows.table, name)
        weights = column.data
        if column.missing is not None:
            weights = np.where(column.missing, np.nan, weights)
        return replace(rows, values={**rows.values, WEIGHT: weights})

    def learning(self, source: Source, evaluations: Evaluations | None = None) -> Encoder:
        """This encoder with its transforms learned afresh: a pass for each level of nesting."""
        if evaluations is None:
            evaluations = Evaluations()
        variables = dict(self.variables)
        pending = self.stateful_keys
        for key in pending:
            variables[key] = variables[key]._replace(learned={})
        while pending:
            unfinished = Encoder(variables, {}, self.response).only(pending)
            learn = partial(unfinished._learn, evaluations, source.partitioned)
            learned = source.reduce(learn, _merge_learned)
            for key, transforms in learned.items():
                variables[key] = variables[key].having_learned(transforms)
            pending = [key for key in learned if learned[key] and not variables[key].has_learned]
        return replace(self, variables=variables)

    def _learn(self, evaluations: Evaluations, partitioned: bool, rows: Rows) -> _Learned:
        if not len(rows):
            return {}
        return {
            key: evaluations.of(key, variable, rows.table).learn(rows, partitioned)
            for key, variable in self.variables.items()
        }

    def refreshed(self, rows: Rows) -> Rows:
        """The same rows, with the variables that learn computed again."""
        if not len(rows):
            return rows
        rows = rows.compact()
        found = self.evaluated(self.stateful_keys, rows.table, Evaluations())
        fresh = self.coded(self.with_columns(found, rows))
        if len(fresh) < len(rows):
            raise PdregError("A transform learned from some rows leaves others without a value.")
        return fresh


def _is_read_as(fitted: ColumnType, plain_numbers: Array | None) -> bool:
    if plain_numbers is None:
        return False
    return fitted == NUMBERS or fitted == type_of_numbers(plain_numbers, fitted.is_operand)


def _described(kind: Kind | Categorical) -> str:
    if not isinstance(kind, Numeric):
        return "categories"
    if kind.width != 1:
        return f"{kind.width} columns"
    return {None: "numbers", DATE: "dates", DURATION: "durations"}[kind.unit]


def _merge_learned(first: _Learned, second: _Learned) -> _Learned:
    if not (first and second):  # a partition without rows learns nothing
        return first or second
    merged = {}
    for key, transforms in first.items():
        merged[key] = {call: transforms[call] + second[key][call] for call in transforms}
    return merged


def _unpickled(state: bytes) -> Encoder:
    return Encoder(*pickle.loads(state))
