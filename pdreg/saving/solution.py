"""The coefficients, the sums of squares, the root of the design, and any absorbed effects."""

import math
from itertools import combinations

import numpy as np

from pdreg.linalg import (
    Recorded,
    RecordedEffects,
    RecordedPairs,
    Solution,
    SumsOfSquares,
    record_of,
    restored,
)
from pdreg.linalg.layout import Layout
from pdreg.saving.effects import effects_facts, read_effects
from pdreg.saving.fields import Facts, Fields, marked, sparse, spelled

# Cells in the tables of pairs of absorbed levels: 100,000 firms by 20 years, in about 10 MB.
MOST_PAIRS = 2_000_000

# Each field of the file, and that of `SumsOfSquares`.
_NORMS = {
    "root_rss": "resid_norm",
    "root_ess": "explained_norm",
    "root_tss": "total_norm",
    "root_ss_about_mean": "spread_norm",
    "root_ss_slopes": "slopes_norm",
    "root_ss_within": "within_norm",
}


def solution_facts(solution: Solution, with_pairs: bool) -> Facts:
    record = record_of(solution, MOST_PAIRS if with_pairs else 0)
    return {
        "coefficients": spelled(record.coef),
        "sums": sums_facts(record.sums),
        "decomposition": {
            "shifts": spelled(record.shifts),
            "coefficients": spelled(record.shifted_coef),
            "kept": marked(record.is_kept),
            "lengths": spelled(record.lengths),
            "root": sparse(record.root),
            "inverse_root": sparse(record.whitener),
            "relations": sparse(record.relations),
            "well_conditioned": record.is_well_conditioned,
        },
        "effects": record.effects and _effects_facts(record.effects),
    }


def read_solution(fields: Fields, layout: Layout) -> Solution:
    part, width = fields.part("decomposition"), layout.width
    is_kept = part.marks("kept", width)
    rank = int(is_kept[: layout.response].sum())
    root = part.sparse("root", None, width)
    part.require(root.shape[0] >= rank, "root", "as tall as the rank")
    whitener = part.sparse("inverse_root", width, rank)
    relations = part.sparse("relations", layout.response - rank, width)
    sums = read_sums(fields.part("sums"))
    absorbed_rank = sums.df_absorbed + 1 if layout.absorbed else 0
    fields.require(sums.rank == rank + absorbed_rank, "sums", "of the decomposition's rank")
    record = Recorded(
        coef=fields.floats("coefficients", layout.response, finite=False),
        sums=sums,
        shifts=part.floats("shifts", width),
        shifted_coef=part.floats("coefficients", width),
        root=root,
        whitener=whitener,
        lengths=part.floats("lengths", width),
        is_kept=is_kept,
        relations=relations,
        is_well_conditioned=part.flag("well_conditioned"),
        effects=_read_effects(fields.part("effects"), layout) if layout.absorbed else None,
    )
    return restored(layout, record)


def sums_facts(sums: SumsOfSquares) -> Facts:
    return {
        "nobs": int(sums.nobs),
        "rank": int(sums.rank),
        "spans_constant": bool(sums.df_constant),
        "df_absorbed": int(sums.df_absorbed),
        "weight": spelled(sums.weight),
        "log_weight": spelled(sums.log_weight),
        **{name: spelled(getattr(sums, own)) for name, own in _NORMS.items()},
    }


def read_sums(fields: Fields) -> SumsOfSquares:
    nobs, df_constant = fields.count("nobs", 1), int(fields.flag("spans_constant"))
    rank, weight = fields.count("rank", df_constant, nobs), fields.number("weight")
    fields.require(weight > 0, "weight", "positive")
    return SumsOfSquares(
        nobs=nobs,
        rank=rank,
        df_constant=df_constant,
        df_absorbed=fields.count("df_absorbed", 0, rank - df_constant),
        weight=weight,
        log_weight=fields.number("log_weight"),
        **{own: np.float64(fields.size(name, finite=False)) for name, own in _NORMS.items()},
    )


def _effects_facts(effects: RecordedEffects) -> Facts:
    pairs = effects.pairs
    return {
        **effects_facts(effects.effects, effects.relation),
        "counts": [counts.tolist() for counts in effects.counts],
        "singletons": int(effects.singletons),
        "pairs": pairs
        and {
            "weights": [spelled(weights) for weights in pairs.weights],
            "tables": [spelled(table) for table in pairs.tables.values()],
            "pinned": marked(~pairs.is_free),
        },
    }


def _read_effects(fields: Fields, layout: Layout) -> RecordedEffects:
    sizes = [factor.size for factor in layout.absorbed]
    counts = fields.by_place("counts", len(sizes))
    level_counts = [counts.counts(str(place), size) for place, size in enumerate(sizes)]
    fields.require(all(own.all() for own in level_counts), "counts", "positive")
    return RecordedEffects(
        *read_effects(fields, layout),
        counts=level_counts,
        singletons=fields.count("singletons"),
        pairs=_read_pairs(fields.part("pairs"), sizes) if fields.has("pairs") else None,
    )


def _read_pairs(fields: Fields, sizes: list[int]) -> RecordedPairs:
    each = fields.by_place("weights", len(sizes))
    weights = [each.floats(str(place), size) for place, size in enumerate(sizes)]
    fields.require(all((own > 0).all() for own in weights), "weights", "positive")
    each = fields.by_place("tables", math.comb(len(sizes), 2))
    tables = {
        (down, across): each.floats(str(place), sizes[down], sizes[across])
        for place, (down, across) in enumerate(combinations(range(len(sizes)), 2))
    }
    return RecordedPairs(weights, tables, ~fields.marks("pinned", sum(sizes) - max(sizes)))
