"""Cross-validation of the stacked groups, each on the folds that its own fit would make.

Most groups' training rows have the columns of the whole group, so a fold is the same stack with
some weights of 0. Where a fold must learn a transform again, or lacks a level, the training rows of
all the groups are stacked afresh, and predict the test rows as they would new ones.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, Numbers, inner
from pdreg.groups import tuning
from pdreg.groups.fitting import Groups
from pdreg.groups.stacking import Stacking
from pdreg.linalg import (
    LinearPredictor,
    Solution,
    Solved,
    Stack,
    codes_within_groups,
    row_products,
    solve_stack,
    sums_by_code,
)
from pdreg.model_selection.folds import FoldOptions, shuffled_labels
from pdreg.model_selection.heldout import closed_form_errors, from_mean_of_others
from pdreg.model_selection.scoring import RowLosses, Scores
from pdreg.options import seed_from
from pdreg.rows import CLUSTER, WEIGHT


class _StackFolds(NamedTuple):
    labels: Ints  # (repeats, groups, rows): each row's fold; -1 on the padding
    units: Ints  # how many rows or clusters each group has to deal out
    clusters: Ints | None  # (groups, rows): their codes within the group, if they are kept whole

    @classmethod
    def of(cls, stack: Stack, options: FoldOptions) -> _StackFolds:
        clusters, units = None, stack.counts
        if options.groups is not None:
            clusters, units = codes_within_groups(stack.rows[CLUSTER])
        if options.k == "loo":
            labels = np.indices(stack.is_real.shape)[1:]
        else:
            seeds = [(seed_from(options.random_state), one) for one in range(options.repeats)]
            labels = np.array([_dealt(units, len(stack.rows), options.k, seed) for seed in seeds])
        if clusters is not None:
            labels = np.take_along_axis(labels, clusters[None], axis=-1)
        return cls(np.where(stack.is_real, labels, -1), units, clusters)


def _dealt(units: Ints, length: int, k: int, seed: tuple[int, int]) -> Ints:
    """The folds of each group's units, at the start of a row of this length."""
    sizes, size_of_group = np.unique(units, return_inverse=True)
    labels = np.full((len(sizes), length), -1)
    for row, size in zip(labels, sizes.tolist(), strict=True):
        row[:size] = shuffled_labels(seed, k, size, 0, size)
    return np.asarray(labels[size_of_group])


def score_stacks(
    groups: Groups, options: FoldOptions, store: Callable[[Ints, dict[str, Numbers]], None]
) -> Bools:
    """Store the scores of as many groups as stacks can serve, and say which they are."""
    design, is_done = groups.design, np.zeros(len(groups.grouping), bool)
    is_by_cluster = options.groups == groups.options.estimator.cluster_column
    if not (replace(options, groups=None) if is_by_cluster else options).shuffles_rows:
        return is_done

    def score(solved: Solved, folds: _StackFolds, errors: Floats, n_unseen: Numbers) -> None:
        at, k = solved.stack.groups, 2 if options.k == "loo" else options.k
        errors[:, ~solved.stack.is_real] = 0.0
        is_done[at] = solved.is_accurate & np.isfinite(errors).all(axis=(0, 2)) & (folds.units >= k)
        store(at, _scores(solved, folds, errors, options) | {"n_unseen": n_unseen})

    def on_same_columns(solved: Solved) -> None:
        folds = _StackFolds.of(solved.stack, options)
        errors = np.full(folds.labels.shape, np.nan)
        if options.leaves_one_row:
            closed_form_errors(solved.solution, solved.stack.rows, errors[0])
        elif options.k != "loo" or tuning.STACKED_CLUSTER_FOLDS.pays_at(int(folds.units.max())):
            for labels, out in zip(folds.labels, errors, strict=True):
                _k_fold_errors(solved.stack, solved.solution, labels, out)
        else:
            return
        score(solved, folds, errors, 0.0)

    if not design.span_depends_on_rows:
        groups.in_stacks(groups.is_stacked, on_same_columns)
    is_left = groups.is_stacked & ~is_done
    can_differ = design.learns or groups.stacking.cohorts.levels
    has_own_response = design.formula.response in design.encoder.stateful_keys
    if options.k == "loo" or has_own_response or not (can_differ and is_left.any()):
        return is_done
    refitted, is_unseen = _refitted_errors(groups, options, is_left)
    n_unseen = np.bincount(groups.grouping.codes[groups.rows.at], is_unseen, len(is_left))

    def after_refits(solved: Solved) -> None:
        stack = solved.stack
        errors = np.empty((options.repeats, *stack.is_real.shape))
        errors[:, stack.is_real] = refitted[:, groups.stacking.by_group.rows_in(stack)]
        score(solved, _StackFolds.of(stack, options), errors, n_unseen[stack.groups].astype(float))

    groups.in_stacks(is_left & ((n_unseen == 0) | (options.unseen == "mean")), after_refits)
    return is_done


def _k_fold_errors(stack: Stack, solution: Solution, labels: Ints, out: Floats) -> None:
    """Fill `out`, of shape (groups, rows), where a fold's training rows have full rank."""
    for fold in range(labels.max() + 1):
        is_tested = labels == fold
        training = stack.without(is_tested)
        for solved in solve_stack(training, solution.layout, for_coef=False):
            errors = solved.solution.predictor.errors(solved.stack.rows)
            is_known = is_tested[solved.at] & solved.is_accurate[:, None]
            out[solved.at] = np.where(is_known, errors, out[solved.at])


def _refitted_errors(
    groups: Groups, options: FoldOptions, is_wanted: Bools
) -> tuple[Floats, Bools]:
    """For the rows in use: their errors, (repeats, rows), and which were ever unseen."""
    rows, of_row = groups.rows, groups.grouping.codes
    labels = np.full((options.repeats, len(rows)), -1)

    def deal(stack: Stack) -> None:
        own = _StackFolds.of(stack, options).labels
        labels[:, groups.stacking.by_group.rows_in(stack)] = own[:, stack.is_real]

    groups.stacking.for_each(rows, is_wanted, deal)
    errors, is_unseen = np.full(labels.shape, np.nan), np.zeros(len(rows), bool)
    for folds, out in zip(labels, errors, strict=True):
        for fold in range(folds.max() + 1):
            training = rows.take((folds >= 0) & (folds != fold))
            trained = Stacking.of(groups.design, training, of_row, is_wanted)
            trained.solve(training, is_wanted, trained.keep_predictor, for_coef=False)
            at = np.flatnonzero((folds == fold) & trained.predictors.holds[of_row[rows.at]])
            test = replace(rows, values={**rows.values, **trained.own_numbers}).take(at)
            out[at], has_unseen = trained.applied(LinearPredictor.errors, test, of_row[test.at])
            is_unseen[at] |= has_unseen
    return errors, is_unseen


def _scores(
    solved: Solved, folds: _StackFolds, errors: Floats, options: FoldOptions
) -> dict[str, Numbers]:
    """From errors of shape (repeats, groups, rows), which are overwritten."""
    rows, sums = solved.stack.rows, solved.solution.sums
    from_mean = solved.solution.deviations(rows)
    if options.leaves_one_row:
        deviations = [from_mean_of_others(from_mean, rows.weights, sums.weight)]
    else:
        deviations = [
            from_mean - _training_means(from_mean, rows[WEIGHT], own) for own in folds.labels
        ]
    by_row = RowLosses.of(list(errors[:, :, None]), deviations, rows.weights, options.repeats)
    tally = by_row.tally(sums.nobs)
    if folds.clusters is not None:  # they are the units of a standard error
        spread = row_products(sums_by_code(by_row.losses, folds.clusters))
        tally = replace(tally, scored=folds.units.astype(float), spread=spread)
    scores = Scores(tally, 1.0, False, np.square(sums.spread_norm), sums.rss)
    return scores.of_first_model() | {"nobs": sums.nobs}


def _training_means(values: Floats, weights: Floats, labels: Ints) -> Floats:
    """For each row, the mean of its group's values outside its fold."""
    means = np.zeros_like(values)
    for fold in range(labels.max() + 1):
        training = np.where(labels == fold, 0.0, weights)
        np.copyto(
            means, (inner(training, values) / training.sum(axis=1))[:, None], where=labels == fold
        )
    return means
