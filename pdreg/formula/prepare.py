"""From a source of raw rows to a source of vectors: drop rows, learn transforms, find levels."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError, RowsError
from pdreg.formula.encoder import Encoder, Factor, Kind, weights_column
from pdreg.formula.evaluation import gaps_before_learning
from pdreg.formula.rowwise import looks_across, refusal
from pdreg.formula.variable import Variable
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources.columns import Categorical, Numeric, either
from pdreg.sources.levels import Levels, levels_in

_SAMPLE = 31


class RowRequirements(NamedTuple):
    """What a row must have besides the factors, and what to do if it lacks anything."""

    weights: str | None = None
    labels: tuple[tuple[str, str], ...] = ()  # each option, such as cluster, and its column
    missing: str = "drop"

    @property
    def cluster(self) -> str | None:
        return dict(self.labels).get("cluster")

    @property
    def options(self) -> tuple[tuple[str, str], ...]:
        """Each per-row option that was given, with its column."""
        return self.labels if self.weights is None else (("weights", self.weights), *self.labels)


class Prepared(NamedTuple):
    source: Source
    encoder: Encoder
    typical: dict[ColumnKey, float]  # a middling value of each numeric vector


class _Survey(NamedTuple):
    kinds: dict[str, Numeric | Levels]
    typical: dict[ColumnKey, float]


def prepare(
    source: Source, factors: Mapping[str, Variable], response: str, needs: RowRequirements
) -> Prepared:
    encoder = Encoder(factors, {}, response)
    learners = [key for key, factor in factors.items() if factor.functions and factor.learns]
    source = source.reading(encoder.columns)
    if source.partitioned:
        for factor in factors.values():
            if factor.expression.across_rows:
                raise refusal(factor, "on a Dask frame")
    raw, source = source, source.derive(partial(_read, encoder, learners, needs))
    if learners:
        encoder = encoder.learning(source)
        if all(factor.learned or not factor.learns for factor in encoder.variables.values()):
            source = source.derive(partial(_read_learned, encoder, learners))
    # Only levels, and code that we cannot see through, make it worth reading every partition.
    survey = source.first(partial(_survey, encoder, False))
    if survey is None:
        raise raw.first(partial(_why_no_rows, encoder, needs, source.partitioned))
    has_levels = any(isinstance(kind, Levels) for kind in survey.kinds.values())
    if source.partitioned and (has_levels or not all(f.is_transparent for f in factors.values())):
        survey = source.reduce(partial(_survey, encoder, True), _merge_surveys) or survey
    kinds: dict[str, Kind] = {
        key: Factor(kind.in_order(), kind.kind.contrast, kind.kind.declared)
        if isinstance(kind, Levels)
        else kind
        for key, kind in survey.kinds.items()
    }
    encoder = Encoder(encoder.variables, kinds, response)
    if has_levels or source.partitioned:
        source = source.derive(partial(_coded, encoder))
    return Prepared(source, encoder, survey.typical)


def _read(encoder: Encoder, learners: list[str], needs: RowRequirements, rows: Rows) -> Rows:
    keys = (
        [key for key in encoder.variables if key not in learners] if learners else encoder.variables
    )
    found = encoder.evaluated(keys, rows)
    gaps = None
    if learners or needs.labels or needs.missing == "raise":
        for name, mask in _gaps(encoder, found, needs, rows).items():
            if needs.missing == "raise":
                fix = "Fill in the values, or use missing='drop' to leave those rows out."
                raise RowsError(f"{name} is missing", rows.table.marked(mask), fix)
            gaps = either(gaps, mask)
    return encoder.with_columns(found | weights_column(needs.weights, rows), rows, gaps)


def _gaps(
    encoder: Encoder, found: Mapping[str, Any], needs: RowRequirements, rows: Rows
) -> dict[str, Array]:
    """Where each thing that the model needs is missing, by its name."""
    gaps = {
        one.expression.name: found[key].missing
        if key in found
        else gaps_before_learning(one, rows.table)
        for key, one in encoder.variables.items()
    }
    for option, name in needs.options:
        gaps[f"{option}="] = rows.table[name].isna().to_numpy()
    return {name: mask for name, mask in gaps.items() if mask is not None and mask.any()}


def _read_learned(encoder: Encoder, learners: list[str], rows: Rows) -> Rows:
    return encoder.with_columns(encoder.evaluated(learners, rows), rows) if len(rows) else rows


def _coded(encoder: Encoder, rows: Rows) -> Rows:
    for key, found in rows.kinds.items() if len(rows) else ():
        if key in encoder.kinds and isinstance(found, Numeric) != isinstance(
            encoder.kinds[key], Numeric
        ):
            raise _mixed_types(key)
    return encoder.coded(rows)


def _mixed_types(key: str) -> PdregError:
    return PdregError(f"{key} is numbers in some partitions and text in others. Give it one dtype.")


def _survey(encoder: Encoder, probe: bool, rows: Rows) -> _Survey | None:
    count, at = len(rows), rows.at
    if not count:
        return None
    kinds: dict[str, Numeric | Levels] = {}
    vectors: list[ColumnKey] = []
    for key, factor in encoder.variables.items():
        kind = kinds[key] = rows.kinds[key]
        if probe and looks_across(factor, rows):
            raise refusal(factor, "on a Dask frame")
        if isinstance(kind, Categorical):
            kinds[key] = levels_in(
                rows[ColumnKey(key)], kind, factor.expression.name, count == rows.size
            )
        elif kind.width == 1:
            vectors.append(ColumnKey(key))
        else:
            vectors += [ColumnKey(key, place) for place in range(kind.width)]
    step = count // _SAMPLE + 1
    spaced = slice(at.start, at.stop, step) if isinstance(at, slice) else at[::step]
    sample = np.array([rows.values[vector][spaced] for vector in vectors], float)
    sample.sort()
    return _Survey(kinds, dict(zip(vectors, sample[:, sample.shape[1] // 2].tolist(), strict=True)))


def _merge_surveys(first: _Survey | None, second: _Survey | None) -> _Survey | None:
    if first is None or second is None:
        return first or second
    kinds = dict(first.kinds)
    for key, kind in first.kinds.items():
        other = second.kinds[key]
        if isinstance(kind, Levels) and isinstance(other, Levels):
            kinds[key] = kind.merged(other, key)
        elif isinstance(kind, Levels) or isinstance(other, Levels):
            raise _mixed_types(key)
    return _Survey(kinds, first.typical)


def _why_no_rows(
    encoder: Encoder, needs: RowRequirements, partitioned: bool, rows: Rows
) -> PdregError:
    if not len(rows):
        return PdregError("The frame has no rows. Check the filters that come before the fit.")
    plain = [key for key, factor in encoder.variables.items() if not factor.learns]
    gaps = _gaps(encoder, encoder.evaluated(plain, rows), needs, rows)
    faults = [f"{name} is missing in {mask[rows.at].sum():,}" for name, mask in gaps.items()]
    if needs.weights is not None and (zeros := (rows.table[needs.weights] == 0).sum()):
        faults.append(f"weights= is 0 in {zeros:,}")
    whose = "the first partition's " if partitioned else ""
    return PdregError(
        f"No row can be used: of {whose}{len(rows):,} rows, {'; '.join(faults[:8])}. "
        "Fill in the values, or leave those columns out of the model."
    )
