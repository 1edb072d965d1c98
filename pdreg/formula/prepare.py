"""From a source of raw rows to a source of numbers, in four steps.

1. Evaluate the variables, and drop the rows that lack anything.
2. Let the stateful transforms learn from the rows that are left, and finish their variables.
3. Survey those rows for each variable's kind and levels.
4. Give each factor the codes of those levels, and each absorbed factor its own.

The order matters: `center(x)` is the distance from the mean of the rows that the fit uses, and a
level that occurs only in dropped rows gets no column.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.errors import PdregError, RowsError
from pdreg.formula.absorbed import encode_absorbed
from pdreg.formula.encoder import Encoder, Evaluations
from pdreg.formula.parse import AbsorbedTerm
from pdreg.formula.rowwise import refusal
from pdreg.formula.survey import mixed_types, surveyed
from pdreg.formula.variable import Variable, in_panel
from pdreg.formula.weights import with_frequencies
from pdreg.rows import FREQUENCY, ColumnKey, Rows, Source
from pdreg.sources.column_types import type_of
from pdreg.sources.columns import Column, Numeric, either, if_any, without

_FAULTS_SHOWN = 8


class RowRequirements(NamedTuple):
    """What a row must have besides the variables, and what to do if it lacks anything."""

    weights: str | None = None
    labels: tuple[tuple[str, str], ...] = ()  # each option, such as cluster, and its column
    missing: str = "drop"
    frequency: str | None = None
    # These two are needed only by a lag.
    time: str | None = None
    unit: str | None = None

    @property
    def weightings(self) -> list[tuple[str, str]]:
        """Each option that weighs rows and was given, with its column."""
        both = (("weights", self.weights), ("frequency", self.frequency))
        return [(option, name) for option, name in both if name is not None]


class Prepared(NamedTuple):
    source: Source
    encoder: Encoder
    typical: dict[ColumnKey, float]  # a middling value of each numeric column
    # How many of the table's rows are missing, by the frame's column that a variable reads, and by
    # the name of a variable that makes gaps of its own. Only counts above 0, and none on Dask.
    gaps: dict[str, int]


def prepare(
    source: Source,
    variables: Mapping[str, Variable],
    response: str,
    requirements: RowRequirements,
    absorbed: Sequence[AbsorbedTerm] = (),
) -> Prepared:
    if any(variable.lags for variable in variables.values()):
        variables = in_panel(variables, source, requirements.time, requirements.unit)
    if any(variable.learned for variable in variables.values()):  # from an earlier fit's rows
        variables = {key: variable._replace(learned={}) for key, variable in variables.items()}
    encoder = Encoder(variables, {}, response)
    absorbed_columns = [name for term in absorbed for name in term]
    raw = source.reading([*encoder.columns, *absorbed_columns])
    reader = _Reader(requirements, source.partitioned, absorbed_columns)
    stateful = encoder.stateful_keys
    source = raw.derive(partial(reader.read, encoder, stateful))
    if stateful:
        encoder = encoder.learning(source, reader.evaluations)
        source = source.derive(partial(reader.read_stateful, encoder))
    survey = surveyed(source, encoder)
    if survey is None:
        raise raw.first(partial(reader.why_no_rows, encoder))
    kinds = survey.kinds(variables)
    counts = survey.level_counts(kinds)
    encoder = Encoder(encoder.variables, kinds, response, counts, survey.column_types)
    if source.partitioned:
        source = source.derive(partial(_coded_partition, encoder))
    elif survey.levels:
        source = source.derive(encoder.coded)
    if absorbed:
        types = source.first(
            lambda rows: {n: type_of(rows.table[n], False) for n in absorbed_columns}
        )
        source, levels = encode_absorbed(source, absorbed)
        encoder = replace(encoder, column_types=types | survey.column_types, absorbed=levels)
    return Prepared(source, encoder, survey.typical, reader.gap_counts(encoder))


@dataclass(slots=True)
class _Reader:
    """The steps that evaluate the variables, and what they have found in one table.

    On Dask each task works on a copy of its own, so the original finds nothing.
    """

    requirements: RowRequirements
    partitioned: bool
    absorbed_columns: list[str]
    evaluations: Evaluations = field(default_factory=Evaluations)
    found: dict[str, Column] = field(default_factory=dict)
    absorbed_gaps: dict[str, Bools | None] = field(default_factory=dict)
    frequencies: Floats | None = None

    def read(self, encoder: Encoder, stateful: Collection[str], rows: Rows) -> Rows:
        """The rows that lack nothing, holding the variables that need not learn."""
        self.found = self._evaluated(encoder, _others(encoder.variables, stateful), rows)
        if rows.table.assume_complete:  # no later reader of the table is to assume so
            rows = replace(rows, table=rows.table.without_assumption())
        if self.requirements.frequency is not None:
            rows = with_frequencies(self.requirements.frequency, rows)
            self.frequencies = rows.values[FREQUENCY]
        self.absorbed_gaps = {n: rows.table.labels(n, n).missing for n in self.absorbed_columns}
        gaps = either(*self.absorbed_gaps.values())
        if stateful or self.requirements.labels or self.requirements.missing == "raise":
            named_gaps = self._named_gaps(encoder, rows)
            self._check_allowed(named_gaps, rows)
            gaps = either(*named_gaps.values())
        return encoder.with_columns(self.found, rows, self.requirements.weights, gaps)

    def read_stateful(self, encoder: Encoder, rows: Rows) -> Rows:
        """The rows with the other variables too, once their transforms have learned."""
        if not len(rows):
            return rows
        found = self._evaluated(encoder, encoder.stateful_keys, rows)
        self.found |= found
        if self.requirements.missing == "raise":
            self._check_allowed(self._named_gaps(encoder, rows), rows)
        return encoder.with_columns(found, rows)

    def _evaluated(self, encoder: Encoder, keys: Collection[str], rows: Rows) -> dict[str, Column]:
        found = encoder.evaluated(keys, rows.table, self.evaluations)
        if self.partitioned:
            for evaluation in self.evaluations.values():
                if evaluation.across_rows:
                    raise refusal(evaluation.variable, "on a Dask frame")
        return found

    def _named_gaps(self, encoder: Encoder, rows: Rows) -> dict[str, Bools]:
        """Where each variable and each per-row option is missing, by its name."""
        masks: dict[str, Bools | None] = {}
        for key, variable in encoder.variables.items():
            if key in self.found:
                mask = self.found[key].missing
            else:
                mask = self.evaluations.of(key, variable, rows.table).gaps()
            masks[variable.expression.name] = mask
        masks |= self.absorbed_gaps
        for option, name in self.requirements.weightings:
            masks[f"{option}="] = if_any(rows.table[name].isna().to_numpy())
        for option, name in self.requirements.labels:
            masks[f"{option}="] = rows.table.labels(name, f"{option}=").missing
        return {name: mask for name, mask in masks.items() if mask is not None}

    def _check_allowed(self, named_gaps: Mapping[str, Bools], rows: Rows) -> None:
        if named_gaps and self.requirements.missing == "raise":
            name, mask = next(iter(named_gaps.items()))
            raise RowsError(
                f"{name} is missing",
                rows.table.marked(mask),
                "Fill in the values, or use missing='drop' to leave those rows out.",
            )

    def gap_counts(self, encoder: Encoder) -> dict[str, int]:
        masks: dict[str, Bools | None] = {}
        for key, column in self.found.items():
            if key in self.evaluations:
                evaluation = self.evaluations[key]
                inputs = {name: operand.missing for name, operand in evaluation.columns.items()}
                if column.missing is not None:  # else it has filled their gaps
                    masks |= inputs
                made_here = without(column.missing, either(*inputs.values()))
                masks[evaluation.variable.expression.name] = made_here
            elif column.missing is not None:
                (name,) = encoder.variables[key].expression.column_names
                masks[name] = column.missing
        counts = {}
        for name, mask in (masks | self.absorbed_gaps).items():
            if mask is None:
                continue
            if self.frequencies is None:
                counts[name] = int(np.count_nonzero(mask))
            elif copies := int(self.frequencies.sum(where=mask)):
                counts[name] = copies
        return counts

    def why_no_rows(self, encoder: Encoder, rows: Rows) -> PdregError:
        if not len(rows):
            return PdregError("The frame has no rows. Check the filters that come before the fit.")
        self.read(encoder, encoder.stateful_keys, rows)
        counts: Counter[str] = Counter()
        for name, mask in self._named_gaps(encoder, rows).items():
            counts[f"{name} is missing"] = int(mask[rows.at].sum())
        for option, name in self.requirements.weightings:
            counts[f"{option}= is 0"] = int((rows.table[name] == 0).sum())
        faults = [f"{fault} in {count:,}" for fault, count in counts.most_common() if count]
        whose = "the first partition's " if self.partitioned else ""
        return PdregError(
            f"No row can be used: of {whose}{len(rows):,} rows, "
            f"{'; '.join(faults[:_FAULTS_SHOWN])}. "
            "Fill in the values, or leave those columns out of the model."
        )


def _others(keys: Collection[str], excluded: Collection[str]) -> Collection[str]:
    return [key for key in keys if key not in excluded] if excluded else keys


def _coded_partition(encoder: Encoder, rows: Rows) -> Rows:
    """The survey may not have seen this partition, so its types are checked here."""
    if not len(rows):
        return _with_every_variable(encoder, rows)
    for key, kind in encoder.kinds.items():
        if isinstance(rows.kinds[key], Numeric) != isinstance(kind, Numeric):
            raise mixed_types(key)
    return encoder.coded(rows)


def _with_every_variable(encoder: Encoder, rows: Rows) -> Rows:
    """A partition without a usable row has finished no transform, and its types mean nothing."""
    values = dict(rows.values)
    for key, kind in encoder.kinds.items():
        if isinstance(kind, Numeric):
            values |= {ColumnKey(key, place): np.zeros(rows.size) for place in range(kind.width)}
        else:
            values[ColumnKey(key)] = np.zeros(rows.size, np.intp)
    return replace(rows, values=values, kinds={})
