"""What a fit has learned about its factors, and the steps that turn a table into vectors."""

import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError, RowsError, listing, suggestion
from pdreg.formula.evaluation import evaluate, invalid_rows, observe
from pdreg.formula.variable import Variable, having_learned
from pdreg.pickling import portable
from pdreg.rows import WEIGHT, ColumnKey, Rows, Source
from pdreg.sources import columns
from pdreg.sources.columns import Categorical, Column, Numeric, either
from pdreg.sources.levels import as_list, recoding

_WEIGHTS = "weights="  # no factor has this key


class Factor(NamedTuple):
    """The kind of a categorical factor, once its levels are settled."""

    levels: tuple[Any, ...]
    contrast: Any
    declared: bool


Kind = Numeric | Factor


@dataclass(slots=True)
class Encoder:
    variables: Mapping[str, Variable]
    kinds: Mapping[str, Kind]
    response: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (portable((self.variables, self.kinds, self.response)),)

    def only(self, keys: Collection[str]) -> "Encoder":
        factors = {key: self.variables[key] for key in keys}
        return Encoder(factors, {key: self.kinds[key] for key in keys if self.kinds}, self.response)

    @property
    def columns(self) -> list[str]:
        return [name for one in self.variables.values() for _, name in one.expression.columns]

    def evaluated(self, keys: Collection[str], rows: Rows) -> dict[str, Column]:
        found = {}
        rows.table.read_ahead(len(keys))
        for key in keys:
            factor, kind = self.variables[key], self.kinds.get(key)
            column = evaluate(factor, rows.table, isinstance(kind, Factor))
            if key == self.response:
                column = columns.numbers(column, f"The response {factor.expression.name}")
            elif isinstance(kind, Numeric) and isinstance(column.kind, Categorical):
                if kind.unit == columns.DATE and (
                    column.missing is None or not column.missing.all()
                ):
                    name = factor.expression.name
                    raise PdregError(
                        f"{name} was dates in the fit. Convert it with pd.to_datetime."
                    )
                column = columns.numbers(column, f"{factor.expression.name}, as in the fit,")
            found[key] = column
        return found

    def with_columns(
        self, found: Mapping[str, Column], rows: Rows, gaps: Array | None = None
    ) -> Rows:
        """The rows that have all these columns, holding their vectors."""
        values, kinds, suspect = dict(rows.values), dict(rows.kinds), []
        for key, column in found.items():
            kinds[key] = column.kind
            if column.missing is not None:
                gaps = either(gaps, column.missing)
            if column.invalid is not None:
                suspect.append((key, column.invalid))
            if key == _WEIGHTS:
                values[WEIGHT] = column.data
            elif column.data.ndim == 1:
                values[ColumnKey(key)] = column.data
            else:
                values.update({ColumnKey(key, place): one for place, one in enumerate(column.data)})
        rows = Rows(rows.table, rows.size, rows.at, values, kinds, rows.offset)
        if gaps is not None and gaps[rows.at].any():
            rows = rows.take(~gaps[rows.at])
        for key, invalid in suspect:
            if invalid[rows.at].any():
                raise invalid_rows(
                    self.variables[key].expression.name, rows.table, rows.among(invalid)
                )
        return rows

    def coded(self, rows: Rows, unseen: str = "raise") -> Rows:
        """The rows with each categorical's own codes replaced by those of the fit's levels."""
        values: dict[ColumnKey, Array] = dict(rows.values)
        unknown = None
        for key, found in rows.kinds.items():
            kind = self.kinds.get(key)
            if not (isinstance(kind, Factor) and isinstance(found, Categorical)):
                continue
            theirs = as_list(found.uniques)
            lookup = recoding(theirs, kind.levels)
            codes = rows.values[ColumnKey(key)]
            if codes.dtype != np.intp or theirs != list(kind.levels):
                codes = values[ColumnKey(key)] = lookup.take(codes)
            if (lookup[:-1] < 0).any() and (strange := codes[rows.at] < 0).any():
                if unseen == "raise":
                    raise self._unseen(
                        key, [theirs[code] for code in np.unique(rows[ColumnKey(key)][strange])]
                    )
                unknown = either(unknown, strange)
        rows = Rows(rows.table, rows.size, rows.at, values, {}, rows.offset)
        return rows if unknown is None else rows.take(~unknown)

    def _unseen(self, key: str, strangers: list[Any]) -> PdregError:
        kind: Any = self.kinds[key]
        return PdregError(
            f"{self.variables[key].expression.name} has {listing(strangers)}, which the fitted rows "
            f"did not. {suggestion(str(strangers[0]), map(str, kind.levels), 'levels')} "
            "Leave those rows out, or pass unseen='nan' to get NaN for them."
        )

    def read_new(self, keys: Collection[str], unseen: str, weights: str | None, rows: Rows) -> Rows:
        """New rows as the fit saw its own. Without the response among `keys`, it reads as 0."""
        found = self.evaluated(keys, rows)
        for key, column in found.items():
            kind = self.kinds[key]
            is_empty = column.missing is not None and column.missing.all()
            was, now = _describe(kind), _describe(column.kind)
            if was != now and rows.size and not is_empty:
                name = self.variables[key].expression.name
                raise PdregError(f"{name} was {was} in the fit, but is {now} here. Convert it.")
        found.setdefault(self.response, Column(np.zeros(rows.size), columns.FLOATS))
        found |= weights_column(weights, rows)
        return self.coded(self.with_columns(found, rows), unseen)

    @staticmethod
    def with_weights(name: str, rows: Rows) -> Rows:
        """The same rows with weights, NaN where a row has none."""
        column = weights_column(name, rows)[_WEIGHTS]
        weights = (
            column.data if column.missing is None else np.where(column.missing, np.nan, column.data)
        )
        return replace(rows, values={**rows.values, WEIGHT: weights})

    def learning(self, source: Source) -> "Encoder":
        """This encoder with its transforms learned afresh from the source, innermost first."""
        pending = {
            key: one._replace(learned={}) for key, one in self.variables.items() if one.learns
        }
        factors = dict(self.variables)
        while pending:
            step = partial(_observe_all, Encoder(pending, {}, self.response), source.partitioned)
            seen = source.reduce(step, _merge_observations)
            factors |= {key: having_learned(one, seen.get(key, {})) for key, one in pending.items()}
            pending = {
                key: factors[key] for key in seen if seen[key] and not factors[key].has_learned
            }
        return Encoder(factors, self.kinds, self.response)

    def refreshed(self, rows: Rows) -> Rows:
        """The same rows, with the factors that learn computed again."""
        if not len(rows):
            return rows
        rows = rows.compact()
        found = self.evaluated([key for key, one in self.variables.items() if one.learns], rows)
        fresh = self.coded(self.with_columns(found, rows))
        if len(fresh) < len(rows):
            raise PdregError("A transform learned from some rows leaves others without a value.")
        return fresh


def weights_column(name: str | None, rows: Rows) -> dict[str, Column]:
    """The weights, checked, with a weight of 0 counted as missing."""
    if name is None:
        return {}
    column = columns.numbers(columns.read(rows.table[name], name), "weights=")
    weights = np.asarray(column.data, float)
    if getattr(column.kind, "unit", None) == columns.DATE:
        raise PdregError("weights= must be numbers, not dates.")
    gaps = column.missing
    if column.invalid is not None or not weights.min(initial=1.0) > 0:
        if (bad := (weights < 0) | np.isinf(weights)).any():
            fix = "Weights are precisions: make each finite and at least 0."
            raise RowsError("weights= is negative or infinite", rows.table.marked(bad), fix)
        gaps = ~(weights > 0)
    return {_WEIGHTS: Column(weights, columns.FLOATS, gaps)}


def _describe(kind: Kind | Categorical) -> str:
    if not isinstance(kind, Numeric):
        return "categories"
    nouns = {None: "numbers", columns.DATE: "dates", columns.DURATION: "durations"}
    return nouns[kind.unit] if kind.width == 1 else f"{kind.width} columns"


def _restored(state: bytes) -> Encoder:
    return Encoder(*pickle.loads(state))


def _observe_all(pending: Encoder, partitioned: bool, rows: Rows) -> dict[str, dict[int, Any]]:
    factors = pending.variables.items() if len(rows) else ()
    return {key: observe(factor, rows, partitioned) for key, factor in factors}


def _merge_observations(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    if not (first and second):
        return first or second
    return {
        key: {site: one + second[key][site] for site, one in first[key].items()} for key in first
    }
