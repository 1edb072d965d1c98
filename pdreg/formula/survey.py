"""What the rows in use show each variable to be: its kind, its levels, and a typical value.

A pass over a Dask frame is costly, so the first partition that has rows speaks for all of them,
unless another could show something new.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import EPS, Ints
from pdreg.errors import PdregError
from pdreg.formula.encoder import Encoder, Factor, Kind
from pdreg.formula.rowwise import looks_across, refusal
from pdreg.formula.tolerances import TYPICAL_SAMPLE
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources import columns
from pdreg.sources.column_types import NUMBERS, ColumnType, type_of, type_of_numbers
from pdreg.sources.columns import Categorical, Numeric, Series
from pdreg.sources.levels import Levels, levels_in
from pdreg.sources.table import Table
from pdreg.sources.text import check_not_stringified


class Survey(NamedTuple):
    numbers: dict[str, Numeric]  # the kind of each numeric variable
    levels: dict[str, Levels]  # of each factor
    typical: dict[ColumnKey, float]
    column_types: dict[str, ColumnType]

    def kinds(self, keys: Iterable[str]) -> Mapping[str, Kind]:
        """The kind of each variable, in the order of its key."""
        if not self.levels:
            return self.numbers
        return {key: self.numbers.get(key) or _factor(self.levels[key]) for key in keys}

    def level_counts(self, kinds: Mapping[str, Kind]) -> dict[ColumnKey, Ints]:
        """The number of rows at each level of each factor, in the order of its codes."""
        found: dict[ColumnKey, Ints] = {}
        for key, levels in self.levels.items():
            factor = kinds[key]
            assert isinstance(factor, Factor)
            found[ColumnKey(key)] = np.array([levels.counts.get(each, 0) for each in factor.levels])
        return found


def _factor(levels: Levels) -> Factor:
    return Factor(levels.in_order(), levels.contrast, levels.declared)


def surveyed(source: Source, encoder: Encoder) -> Survey | None:
    """The survey of a source whose variables have been read; None if it has no rows."""
    if not source.partitioned:
        return source.first(partial(_survey, encoder))
    survey, speaks_for_all = source.first(partial(_survey_first_partition, encoder))
    if survey is None or speaks_for_all:
        return survey
    survey = source.reduce(partial(_survey_and_probe, encoder), _merged)
    if survey is not None:
        for key, levels in survey.levels.items():
            if not (levels.declared or levels.ordered):
                check_not_stringified(levels.listed, encoder.variables[key].expression.name)
    return survey


def mixed_types(key: str) -> PdregError:
    return PdregError(f"{key} is numbers in some partitions and text in others. Give it one dtype.")


def _survey(encoder: Encoder, rows: Rows) -> Survey | None:
    count = len(rows)
    if not count:
        return None
    numbers = {}
    levels = {}
    numeric_keys: list[ColumnKey] = []
    for key, variable in encoder.variables.items():
        kind = rows.kinds[key]
        if isinstance(kind, Categorical):
            name = variable.expression.name
            levels[key] = levels_in(rows[ColumnKey(key)], kind, name, rows.frequencies)
            continue
        numbers[key] = kind
        if kind.width == 1:
            numeric_keys.append(ColumnKey(key))
        else:
            numeric_keys += [ColumnKey(key, place) for place in range(kind.width)]
    typical = _typical_values(rows, numeric_keys, step=count // TYPICAL_SAMPLE + 1)
    return Survey(numbers, levels, typical, _column_types(encoder, rows))


def _column_types(encoder: Encoder, rows: Rows) -> dict[str, ColumnType]:
    types: dict[str, ColumnType] = {}
    operands = {}
    for key, variable in encoder.variables.items():
        kind = rows.kinds[key]
        expression = variable.expression
        for _, name in expression.columns:
            if expression.code is None and isinstance(kind, Numeric) and not kind.unit:
                types.setdefault(name, NUMBERS)
            elif variable.computes:
                operands[name] = _type_in(rows.table, name, is_operand=True)
            else:
                types[name] = _type_in(rows.table, name, is_operand=False)
    return types | operands


def _type_in(table: Table, name: str, is_operand: bool) -> ColumnType:
    values = table.plain_numbers(name)
    if values is None:
        return type_of(table[name], is_operand)
    return type_of_numbers(values, is_operand)


def _typical_values(rows: Rows, keys: list[ColumnKey], step: int) -> dict[ColumnKey, float]:
    """The median of each column over evenly spaced rows."""
    at = rows.at
    spaced = slice(at.start, at.stop, step) if isinstance(at, slice) else at[::step]
    sample = np.array([rows.values[key][spaced] for key in keys], float)  # (keys, sampled rows)
    sample.sort()
    medians = sample[:, sample.shape[1] // 2]
    return dict(zip(keys, medians.tolist(), strict=True))


def _survey_first_partition(encoder: Encoder, rows: Rows) -> tuple[Survey | None, bool]:
    """Its survey, and whether no other partition could change that."""
    survey = _survey(encoder, rows)
    if survey is None or survey.levels:
        return survey, False
    is_transparent = all(variable.is_transparent for variable in encoder.variables.values())
    may_be_rounded = any(_is_exact_float32(rows.table[name], name) for name in encoder.columns)
    return survey, is_transparent and not may_be_rounded


def _is_exact_float32(series: Series, name: str) -> bool:
    """Whether it is narrow floats that are all whole here, and so show no rounding yet."""
    if columns.narrow_float_type(series.dtype) is None:
        return False
    kind = columns.read(series, name).kind
    return isinstance(kind, Numeric) and kind.rounding <= EPS


def _survey_and_probe(encoder: Encoder, rows: Rows) -> Survey | None:
    for variable in encoder.variables.values():
        if looks_across(variable, rows):
            raise refusal(variable, "on a Dask frame")
    return _survey(encoder, rows)


def _merged(first: Survey | None, second: Survey | None) -> Survey | None:
    if first is None or second is None:
        return first or second
    disputed = first.levels.keys() ^ second.levels.keys()
    if disputed:
        raise mixed_types(min(disputed))
    numbers = {}
    for key, kind in first.numbers.items():
        numbers[key] = kind._replace(rounding=max(kind.rounding, second.numbers[key].rounding))
    levels = {key: mine.merged(second.levels[key], key) for key, mine in first.levels.items()}
    types = {
        name: mine.merged(second.column_types[name]) for name, mine in first.column_types.items()
    }
    return Survey(numbers, levels, first.typical, types)
