"""From rows to the effects of every column, and the cross-products of what they leave."""

import operator
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.linalg import tolerances
from pdreg.linalg.absorbed.dummies import Dummies, Span
from pdreg.linalg.absorbed.effects import Effects
from pdreg.linalg.batches import Batch, dense_plan
from pdreg.linalg.decomposition import check_no_overflow
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import Rows, Source


class Within(NamedTuple):
    """Columns within the absorbed factors."""

    shifted: ShiftedLayout  # with their effects
    stats: SufficientStats
    span: Span


def within_factors(source: Source, shifted: ShiftedLayout, needs_rank: bool = True) -> Within:
    shifted = shifted.with_effects(None)
    sums = source.reduce(partial(_level_sums, shifted), _added)
    check_no_overflow(*(own.sum() for own in sums))
    dummies = Dummies(source, shifted.layout.absorbed, needs_rank)
    tables = dummies.regress(sums)
    within = _within(source, shifted, dummies.span, sums, tables)
    if _has_cancelled(within):  # what is left may be the effects' own error, so correct them
        left = source.reduce(partial(_level_sums, within.shifted), _added)
        tables = _added(tables, dummies.regress(left))
        within = _within(source, shifted, dummies.span, sums, tables)
    return within


def _level_sums(shifted: ShiftedLayout, rows: Rows) -> list[Floats]:
    """`D'Wx` for each factor: shape (the design's columns and the response, its levels)."""
    layout = shifted.layout
    plan, height = dense_plan(layout), layout.response + 1

    def summarise(run: Iterable[Batch]) -> list[Floats]:
        sums: list[Floats] = [np.zeros((height, factor.size)) for factor in layout.absorbed]
        for batch in run:
            weighted = batch.rows.weighted(batch.dense[:height])
            for factor, table in zip(layout.absorbed, sums, strict=True):
                codes = batch.rows[factor.key]
                for column, values in zip(plan.dense_at.tolist(), weighted, strict=False):
                    np.add.at(table[column], codes, values)
        return sums

    size = height * sum(factor.size for factor in layout.absorbed)
    return reduce(_added, summarise_runs(rows, shifted, summarise, plan, summary_size=size))


def _added(first: Sequence[Floats], second: Sequence[Floats]) -> list[Floats]:
    return list(map(operator.add, first, second, strict=True))


def _within(
    source: Source, shifted: ShiftedLayout, span: Span, sums: list[Floats], tables: list[Floats]
) -> Within:
    weight = span.reduced.tables.weights[0].sum()
    # The fitted part `D a` has the squared length `a'D'Wx`. Over the scale, that cannot overflow.
    scales = np.max([np.abs(table).max(axis=1) for table in tables], axis=0, initial=1e-300)
    squares = sum(inner(own / scales[:, None], of) for own, of in zip(tables, sums, strict=True))
    effects = Effects(
        keys=tuple(factor.key for factor in shifted.layout.absorbed),
        tables=tuple(map(_with_means, tables, span.counts, strict=True)),
        means=np.append(sums[0].sum(axis=1) / weight, 0.0),
        lengths=np.append(np.sqrt(np.abs(squares)) * np.sqrt(scales), 0.0),
    )
    shifted = shifted.with_effects(effects)
    return Within(shifted, source.reduce(partial(SufficientStats.by_products, shifted)), span)


def _with_means(table: Floats, counts: Ints) -> Floats:
    """With the mean effect at unseen levels, and zeros for the layout's last column."""
    whole = np.zeros((len(table) + 1, len(counts) + 1))
    whole[:-1, :-1] = table
    unseen = np.append(np.flatnonzero(counts == 0), len(counts))
    whole[:-1, unseen] = inner(table, counts / counts.sum())[:, None]
    return whole


def _has_cancelled(within: Within) -> bool:
    """Whether the effects and the other columns leave next to nothing of some column."""
    assert within.shifted.effects is not None
    _, inverse = cholesky(within.stats.matrix)
    cancellation = within.shifted.effects.lengths * norms(inverse)
    return not cancellation.max() < tolerances.SAFE_CANCELLATION
