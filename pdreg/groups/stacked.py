"""The statistics of groups that are solved in stacks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.inference.covariance import robust_weights
from pdreg.inference.deletion import NEAR_ONE, cancels
from pdreg.inference.influence import influence_measures
from pdreg.inference.statistics import Sums, positive
from pdreg.linalg.decompose import norms
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.stack import Solved, Stack, solve_stack, stack_errors, unshift_stack, whitened
from pdreg.model_selection.folds import shuffled_labels
from pdreg.model_selection.scoring import Scores, Tally


class Estimates(NamedTuple):
    """Arrays with a first axis over groups. Coefficients are those of the real columns."""

    coef: Array
    se: Array
    f_value: Any
    df: Any  # of t and F tests
    sums: Sums

    @classmethod
    def unknown(cls, groups: int, columns: int) -> "Estimates":
        coef, se = np.full((2, groups, columns), np.nan)
        f_value, df, *sums = np.full((2 + len(Sums._fields), groups), np.nan)
        return cls(coef, se, f_value, df, Sums(*sums))

    def store(self, at: Any, found: "Estimates", chosen: Array | None = None) -> None:
        """Put one group's estimates, or the chosen ones of a stack, in their places."""
        for whole, part in zip((*self[:-1], *self.sums), (*found[:-1], *found.sums), strict=True):
            whole[at] = part if chosen is None else part[chosen]


def _constant_and_response(solved: Solved, basis: ShiftedLayout) -> tuple[Array, Array]:
    """The constant's direction, and the response about its mean, in each factor's coordinates."""
    constant, response = (
        solved.factor @ basis.layout.constant,
        solved.factor[:, :, basis.layout.response],
    )
    constant /= norms(constant)[:, None]
    return constant, response - constant * np.einsum("gi,gi->g", constant, response)[:, None]


def sums_of(stack: Stack, solved: Solved, basis: ShiftedLayout) -> Sums:
    rank, centred, count = basis.layout.response, basis.layout.spans_constant, len(stack.groups)
    response = _constant_and_response(solved, basis)[1] if centred else solved.factor[:, :, rank]
    explained, resid = norms(response[:, :rank]) * (rank > centred), solved.factor[:, rank, rank]
    return Sums(
        stack.counts,
        np.full(count, rank),
        resid,
        np.full(count, centred),
        np.hypot(resid, explained),
        explained,
        stack.weights.sum(axis=1),
        stack.log_weights,
    )


def _by_row(sums: Sums) -> Sums:
    return Sums(*(one[:, None] for one in sums))


def estimates(
    stack: Stack, solved: Solved, basis: ShiftedLayout, cov_type: str
) -> tuple[Estimates, Array]:
    """The estimates, and which groups they can be trusted for."""
    layout, sums, sound = basis.layout, sums_of(stack, solved, basis), solved.sound
    coef = solved.coef - np.equal(np.arange(layout.width), layout.response)
    coef, root = (
        unshift_stack(stack, basis, coef[:, :, None])[:, :, 0],
        unshift_stack(stack, basis, solved.root),
    )
    if cov_type == "classical":
        return Estimates(
            coef, norms(root) * sums.sigma[:, None], sums.f_value, sums.df_resid, sums
        ), sound
    rows, leverage = whitened(stack, solved)
    resid = stack_errors(stack, solved, basis) * stack.weights
    meat = (
        rows * robust_weights(cov_type, resid, leverage, _by_row(sums))[:, None]
    ) @ rows.transpose(0, 2, 1)
    sound = sound & (leverage.max(axis=1) < 1 - NEAR_ONE)
    meat[~sound] = np.eye(layout.response)
    se = np.sqrt(np.einsum("gij,gij->gi", root @ meat, root))
    effects = solved.factor[:, : layout.response, layout.response]
    if layout.spans_constant:  # test the directions that are orthogonal to it
        constant = np.nan_to_num(
            _constant_and_response(solved, basis)[0][:, : layout.response, None]
        )
        slopes = np.linalg.qr(constant, "complete")[0][:, :, 1:]
        meat, effects = (
            slopes.transpose(0, 2, 1) @ meat @ slopes,
            np.einsum("gi,gij->gj", effects, slopes),
        )
    sizes, directions = np.linalg.eigh(meat)
    sound &= sizes.min(axis=1, initial=np.inf) > 1e-9 * sizes.max(axis=1, initial=0.0)
    wald = (np.square(np.einsum("gi,gij->gj", effects, directions)) / sizes).sum(axis=1)
    return Estimates(coef, se, wald / positive(sums.df_model), sums.df_resid, sums), sound


def _closed_form(stack: Stack, solved: Solved, basis: ShiftedLayout) -> tuple[Array, Array, Array]:
    """Residuals, leverages, and the groups in which no row needs a refit to be left out."""
    resid, leverage = stack_errors(stack, solved, basis), whitened(stack, solved)[1]
    length = solved.factor[:, basis.layout.response, basis.layout.response, None]
    delicate = cancels(resid * np.sqrt(stack.weights) / length, leverage)
    return resid, leverage, np.asarray(~delicate.any(axis=1))


def influence_of(stack: Stack, solved: Solved, basis: ShiftedLayout) -> tuple[Array, Array]:
    """The columns of `augment()`, and which groups they can be trusted for."""
    resid, leverage, sound = _closed_form(stack, solved, basis)
    sums, response = _by_row(sums_of(stack, solved, basis)), basis.layout.response
    standardised, studentised, cooks = influence_measures(
        resid * np.sqrt(stack.weights), leverage, sums
    )
    fitted = stack.columns[:, response] - resid + stack.shifts[:, response, None]
    return np.array([fitted, resid, standardised, studentised, leverage, cooks]), sound


def _held_out(
    stack: Stack, basis: ShiftedLayout, k: int, seed: tuple[int, int]
) -> tuple[Array, Array]:
    sizes, which = np.unique(stack.counts, return_inverse=True)
    labels = np.full((len(sizes), stack.places.shape[1]), -1)
    for row, size in zip(labels, sizes.tolist(), strict=True):
        row[:size] = shuffled_labels(seed, k, size, 0, size)
    errors, sound = np.zeros(stack.places.shape), stack.counts >= k
    for fold in range(min(k, labels.shape[1])):
        tested = labels[which] == fold
        solved = solve_stack(stack, basis, stack.weights * ~tested)
        np.copyto(errors, stack_errors(stack, solved, basis), where=tested)
        sound &= solved.sound
    return errors, sound


def scores_of(
    stack: Stack, solved: Solved, basis: ShiftedLayout, k: int | str, repeats: int, seed: int
) -> tuple[Scores, Array]:
    """Each group's cross-validation on its own folds, and the groups for which it holds."""

    def repeated() -> Iterator[tuple[Array, Array]]:
        if isinstance(k, str):
            resid, leverage, sound = _closed_form(stack, solved, basis)
            yield resid / (1 - leverage), sound
        else:
            yield from (_held_out(stack, basis, k, (seed, repeat)) for repeat in range(repeats))

    errors, sound = map(np.array, zip(*repeated(), strict=True))
    summands = np.array([np.square(errors).mean(axis=0) * stack.weights, stack.weights])
    sizes = (np.abs(errors).mean(axis=0) * stack.weights).sum(axis=1)
    products = np.einsum("igr,jgr->ijg", summands, summands)
    tally = Tally(stack.counts, 0 * stack.counts, summands.sum(axis=2), sizes[None], products)
    total = np.square(_constant_and_response(solved, basis)[1]).sum(axis=1)
    return Scores(tally, 1.0, False, total, sums_of(stack, solved, basis).rss), np.asarray(
        sound.all(axis=0)
    )
