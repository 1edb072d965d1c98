"""Aliased columns without QR, where the other columns are well conditioned.

Cross-products cannot tell an aliased column from a nearly aliased one, but they can name the
suspects. If Cholesky's root of the other columns is accurate, then none of those is aliased, and
one pass over the rows shows what remains of each suspect. That is judged as in `by_qr.py`.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, norms
from pdreg.linalg import tolerances
from pdreg.linalg.batches import Batch
from pdreg.linalg.bordered import Bordered, InverseRoot
from pdreg.linalg.by_cholesky import CholeskyRoot
from pdreg.linalg.decomposition import (
    Decomposition,
    is_empty_dummy,
    nonzero_lengths,
    placed,
    possible_error,
    scaled_relations,
    with_response,
)
from pdreg.linalg.echelon import last_members
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky
from pdreg.linalg.walk import map_batches
from pdreg.rows import Rows, Source


def without_aliased(
    source: Source, stats: SufficientStats, shifted: ShiftedLayout, columns: Ints | None
) -> Decomposition | None:
    """Regress the response on some columns, or on all; None if that takes QR."""
    layout, at = shifted.layout, with_response(shifted, columns)
    lengths = placed(np.sqrt(stats.squares[at]), at, layout.width)
    is_in_range = (lengths == 0) | (lengths > tolerances.UNDERFLOWING_LENGTH)
    if not (is_in_range & np.isfinite(lengths)).all():
        return None
    design = at[(at < layout.response) & ~is_empty_dummy(shifted, lengths)[at]]
    is_suspect = _is_suspect(stats, shifted, design, lengths)
    suspects = design[is_suspect[design]]
    if not 0 < len(suspects) < len(design):
        return None
    root = CholeskyRoot.if_accurate(stats, shifted, at[~np.isin(at, suspects)])
    if root is None:
        return None
    inverse = root.inverse.leading(len(design) - len(suspects) - len(root.inverse.root.dummies))
    along, remainders = _split_by_rows(source, stats, shifted, inverse, suspects)
    if along[lengths[suspects] == 0].any():  # its squares have underflowed
        return None

    # Only earlier columns may account for a suspect.
    kept, slopes = inverse.columns, inverse.slopes(along)
    places = placed(np.arange(len(at), dtype=float), at, layout.width)
    is_later = places[kept] > places[suspects, None]
    remainders += np.where(is_later, np.abs(slopes), 0.0) @ lengths[kept]
    error = placed(possible_error(stats, shifted, lengths[at], at), at, layout.width)
    if not (remainders <= error[suspects] + np.abs(slopes) @ error[kept]).all():
        return None

    found = root.regression(layout)
    with_suspects = root.inverse.root.with_columns(suspects, along.T)
    slopes *= lengths[kept] / nonzero_lengths(lengths)[suspects, None]
    weight = float(stats.weight)
    relations = scaled_relations(suspects, kept, root.empty, slopes, lengths, error, weight)
    return replace(found, held_root=with_suspects, lengths=lengths, relations=relations)


def _is_suspect(
    stats: SufficientStats, shifted: ShiftedLayout, design: Ints, lengths: Floats
) -> Bools:
    """The columns that earlier ones seem to determine: shape (width,).

    A small ridge lets Cholesky pass them. Each column `h` of the root's inverse then has
    `|X h|**2 + ridge |h|**2 = 1`, and it is a relation if the ridge makes up much of that.
    """
    is_suspect: Bools = lengths == 0
    design = design[~is_suspect[design]]
    split = Bordered.of_products(stats, shifted.layout, design)
    ridge = np.diag(tolerances.RIDGE * np.square(lengths[split.others]))
    unit = InverseRoot(split, cholesky(split.corner + ridge)[1]).after_dummies.T * lengths
    of_others = unit[:, split.others]
    is_relation = tolerances.RIDGE * inner(of_others, of_others) > tolerances.SUSPECT_SHARE
    aliased = split.others[is_relation]
    if len(split.dummies):  # they were taken out of their turn
        aliased = design[last_members(unit[is_relation][:, design])]
    is_suspect[aliased] = True
    return is_suspect


def _split_by_rows(
    source: Source,
    stats: SufficientStats,
    shifted: ShiftedLayout,
    inverse: InverseRoot,
    suspects: Ints,
) -> tuple[Floats, Floats]:
    """Each suspect's coordinates in the span of the kept columns, and the length of what is left.

    The cross-products give its fit roughly. Its residuals `r` show the part `m = H'X'W r` that
    was missed, and so what is left has the length `sqrt(|r|**2 - |m|**2)`.
    """
    along = inverse.coordinates(stats.products_of(suspects))
    relations = inverse.less_fits(suspects, inverse.slopes(along))
    gradients, resid_norms = source.reduce(partial(_resid_sums, shifted, relations), _merge)
    missed = inverse.coordinates(gradients)
    missed_norms = norms(missed)
    left = np.sqrt(np.maximum(resid_norms - missed_norms, 0)) * np.sqrt(resid_norms + missed_norms)
    return along + missed, left


def _resid_sums(shifted: ShiftedLayout, relations: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """`X'W r` and `|sqrt(W) r|` for each `r = X relation`: shapes (k, width) and (k,)."""

    def of_batch(batch: Batch) -> tuple[Floats, Floats]:
        resid = batch.dot(relations)
        return batch.sums(batch.rows.weighted(resid)), norms(batch.rows.root_weighted(resid))

    parts = map_batches(rows, shifted, of_batch, spare=len(relations))
    return _merge((np.zeros(relations.shape), np.zeros(len(relations))), *parts)


def _merge(*parts: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    gradients, resid_norms = zip(*parts, strict=True)
    return sum(gradients[1:], gradients[0]), np.hypot.reduce(resid_norms)
