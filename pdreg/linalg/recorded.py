"""A solution as plain arrays, from which it can be made again without any rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg import tuning
from pdreg.linalg.absorbed.components import all_components
from pdreg.linalg.absorbed.dummies import Span
from pdreg.linalg.absorbed.effects import Effects, LevelRelation
from pdreg.linalg.absorbed.leverage import DroppedLeverage
from pdreg.linalg.absorbed.reduced import Reduced
from pdreg.linalg.absorbed.regression import Within
from pdreg.linalg.absorbed.singletons import Singletons
from pdreg.linalg.absorbed.solution import AbsorbedSolution
from pdreg.linalg.absorbed.tables import LevelTables
from pdreg.linalg.bordered import Bordered
from pdreg.linalg.bordered_rows import BorderedRows, Vectors, as_sparse
from pdreg.linalg.decomposition import Decomposition
from pdreg.linalg.dense import DenseSolution
from pdreg.linalg.layout import Layout
from pdreg.linalg.problem import Problem
from pdreg.linalg.relations import Relations
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import Solution
from pdreg.linalg.sparse import Sparse, sparse_of
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.sums import SumsOfSquares


class RecordedPairs(NamedTuple):
    """`D'WD` of the absorbed dummies, which only leverages need."""

    weights: list[Floats]  # of each factor's levels
    tables: dict[tuple[int, int], Floats]  # for each two factors, the earlier one down
    is_free: Bools  # as in `Reduced`


class RecordedEffects(NamedTuple):
    """Lists have an entry for each absorbed factor."""

    effects: Effects
    relation: LevelRelation | None
    counts: list[Ints]
    singletons: int
    pairs: RecordedPairs | None


class Recorded(NamedTuple):
    """The arrays are those of `Decomposition`, in the shifted columns, but for `coef`."""

    coef: Floats
    sums: SumsOfSquares
    shifts: Floats  # (width,)
    shifted_coef: Floats
    root: Sparse
    whitener: Sparse
    lengths: Floats
    is_kept: Bools
    relations: Sparse
    is_well_conditioned: bool
    effects: RecordedEffects | None


def record_of(solution: Solution, most_pairs: int) -> Recorded:
    """The tables of pairs of absorbed levels are left out if they have more cells than so many."""
    assert isinstance(solution, DenseSolution)
    found, effects = solution._found, None
    if isinstance(solution, AbsorbedSolution):
        effects = RecordedEffects(
            effects=solution._effects,
            relation=solution.predictor.level_relation,
            counts=solution.level_counts,
            singletons=solution.singletons.nobs,
            pairs=_pairs(solution, most_pairs),
        )
    return Recorded(
        coef=solution.coef,
        sums=solution.sums,
        shifts=solution._shifted.column_shifts,
        shifted_coef=found.coef,
        root=_sparse_root(found.held_root),
        whitener=as_sparse(found.held_whitener),
        lengths=found.lengths,
        is_kept=found.is_kept,
        relations=as_sparse(found.relations.whole()),
        is_well_conditioned=solution.whitening.is_well_conditioned,
        effects=effects,
    )


def _sparse_root(root: Floats | Bordered) -> Sparse:
    if not isinstance(root, Bordered):
        return as_sparse(root)
    others = as_sparse(np.vstack([root.border, root.corner])).tocoo()
    return sparse_of(
        np.concatenate([root.lengths, others.data]),
        np.concatenate([np.arange(len(root.dummies)), others.row]),
        np.concatenate([root.dummies, root.others[others.col]]),
        (others.shape[0], root.width),
    )


def _bordered(layout: Layout, root: Sparse, whitener: Sparse) -> tuple[Floats | Bordered, Vectors]:
    """Bordered again, if the first coordinates are each one dummy of a large factor."""
    entries, rank = whitener.tocoo(), whitener.shape[1]
    maker = np.full(rank, -1)
    maker[entries.col] = entries.row
    is_level = (np.bincount(entries.col, minlength=rank) == 1) & np.isin(maker, layout.disjoint)
    dummies = maker[np.logical_and.accumulate(is_level)]
    count = len(dummies)
    if not count or not tuning.BORDERED.pays_at(count) or len(np.unique(dummies)) < count:
        return root.toarray(), whitener.toarray()
    others = np.delete(np.arange(layout.width), dummies)
    border, corner = np.split(root[:, others].toarray(), [count])
    lengths = root[:, dummies].diagonal()
    return (
        Bordered(layout.width, dummies, others, lengths, border, corner),
        BorderedRows(whitener[:, :count], whitener[:, count:].toarray()),
    )


def _pairs(solution: AbsorbedSolution, most: int) -> RecordedPairs | None:
    if not solution.effect_leverage.is_available:
        return None
    reduced = solution.effect_leverage.require()
    if sum(math.prod(table.shape) for table in reduced.tables.pairs.values()) > most:
        return None
    tables = {}
    for down, across in sorted(map(sorted, reduced.tables.pairs)):
        table = reduced.tables.pair(down, across)
        tables[down, across] = table if isinstance(table, np.ndarray) else table.toarray()
    return RecordedPairs(reduced.tables.weights, tables, reduced.is_free)


def shifted_by(layout: Layout, shifts: Floats) -> ShiftedLayout:
    """From a shift for each column. Those of one block are alike."""
    return ShiftedLayout(layout, np.array([shifts[block.at[0]] for block in layout.blocks]))


def restored(layout: Layout, record: Recorded) -> Solution:
    sums, shifted = record.sums, shifted_by(layout, record.shifts)
    found = Decomposition(
        *_bordered(layout, record.root, record.whitener),
        record.shifted_coef,
        sums.resid_norm,
        record.lengths,
        record.is_kept,
        Relations.of_rows(record.relations.toarray(), record.is_kept),
        inflation=math.inf,
    )
    stats = SufficientStats(np.empty((0, 0)), False, sums.nobs, sums.weight, sums.log_weight)
    solution: DenseSolution
    if record.effects is None:
        solution = DenseSolution(shifted, stats, found, None, Problem.of)
    else:
        solution = _absorbed(shifted, stats, found, record.effects, int(sums.rank) - found.rank)
    # These were judged or refined on the rows, so the record's stand.
    solution.sums, solution.coef = sums, record.coef
    solution.whitening = replace(solution.whitening, is_well_conditioned=record.is_well_conditioned)
    return solution


def _absorbed(
    shifted: ShiftedLayout,
    stats: SufficientStats,
    found: Decomposition,
    record: RecordedEffects,
    rank: int,
) -> AbsorbedSolution:
    effects, relation = record.effects, record.relation
    if record.pairs is None:  # the levels' counts stand in for what is never asked
        weights = [counts.astype(float) for counts in record.counts]
        reduced = Reduced.of(LevelTables(record.counts[:1], weights[:1], {}), {})
    else:
        tables = LevelTables(record.counts, record.pairs.weights, dict(record.pairs.tables))
        reduced = Reduced.of(tables, all_components(tables))
        reduced = replace(reduced, is_free=record.pairs.is_free)
    within = Within(
        shifted.with_effects(effects), stats, Span(rank, record.counts, relation, [], reduced)
    )
    solution = AbsorbedSolution(within, stats, found, Singletons(record.singletons, {}), Problem.of)
    if record.pairs is None:
        solution.effect_leverage = DroppedLeverage()
    return solution
