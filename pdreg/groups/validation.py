"""Each group's cross-validation, on folds within its own rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, Ints, Numbers, inner
from pdreg.errors import PdregError, warn
from pdreg.fitting import explaining_pickles
from pdreg.formula.response_scale import ResponseScale
from pdreg.groups.fitting import Groups
from pdreg.linalg import Solution, Solved, Stack, solve_stack
from pdreg.model_selection.folds import FoldOptions, shuffled_labels
from pdreg.model_selection.heldout import closed_form_errors, from_mean_of_others
from pdreg.model_selection.scoring import SCORE_NAMES, RowLosses, Scores
from pdreg.model_selection.validation import ValidationTarget, cross_validate
from pdreg.options import seed_from
from pdreg.rows import WEIGHT


def group_scores(groups: Groups, options: FoldOptions, scale: ResponseScale | None) -> pd.DataFrame:
    with explaining_pickles(groups.raw):
        raw, options = options.settled(groups.raw, groups.options)
    groups.design.require_rowwise(groups.together.source, "in cross-validation")
    groups = replace(groups, raw=raw)
    columns = {name: np.full(len(groups.grouping), np.nan) for name in SCORE_NAMES}

    def store(at: int | Ints, scores: dict[str, Numbers]) -> None:
        for name, values in scores.items():
            columns[name][at] = values

    is_done = np.zeros(len(groups.grouping), bool)

    def validate_stack(solved: Solved) -> None:
        _, stack, solution, is_accurate = solved
        scores, holds = _stack_scores(stack, solution, options)
        is_done[stack.groups] = is_accurate & holds
        store(stack.groups, scores.of_first_model())

    can_stack = options.shuffles_rows and scale is None and not groups.design.span_depends_on_rows
    groups.in_stacks(groups.is_stacked & can_stack, validate_stack)
    refused: dict[int, str] = {}
    partly_scored = []

    def validate(group: int) -> None:
        try:
            validation = cross_validate(ValidationTarget.of(groups.alone(group)), options, scale)
        except PdregError as error:
            refused[group] = str(error)
            store(group, dict.fromkeys(columns, np.nan))
            return
        store(group, validation.scores.of_first_model())
        if validation.warnings:
            partly_scored.append(group)

    groups.one_by_one(is_done, "Cross-validating groups", validate)
    _warn_or_refuse(groups, refused, partly_scored)

    table = pd.DataFrame(columns, index=groups.grouping.keys)
    table = table.fillna({"nobs": 0, "n_unseen": 0})
    table["n_unscored"] = table["n_unscored"].where(
        table["n_unscored"].notna(), np.asarray(groups.estimates.sums.nobs)
    )
    return table.iloc[groups.fitted].astype({"nobs": int, "n_unscored": int, "n_unseen": int})


def _warn_or_refuse(groups: Groups, refused: dict[int, str], partly_scored: list[int]) -> None:
    describe, sentences = groups.grouping.describe, []
    if refused:
        reason = next(iter(refused.values()))
        if len(refused) == len(groups.fitted):
            raise PdregError(f"No group can be cross-validated. The first: {reason}")
        sentences.append(f"{describe(list(refused))} could not be cross-validated. First: {reason}")
    if partly_scored:
        sentences.append(f"In {describe(partly_scored)} some rows are not scored: see n_unscored.")
    warn(*sentences)


def _stack_scores(stack: Stack, solution: Solution, options: FoldOptions) -> tuple[Scores, Bools]:
    """The scores of a stack's groups, and the groups for which they hold."""
    rows = stack.rows
    errors = np.empty((options.repeats, *stack.is_real.shape))
    from_mean = solution.deviations(rows)
    deviations = np.empty_like(errors)
    for repeat in range(options.repeats):
        if options.k == "loo":
            closed_form_errors(solution, rows, errors[repeat])
            deviations[repeat] = from_mean_of_others(from_mean, rows.weights, solution.sums.weight)
            continue
        labels = _labels(stack, int(options.k), (seed_from(options.random_state), repeat))
        _k_fold_errors(stack, solution, labels, errors[repeat])
        deviations[repeat] = from_mean - _training_means(from_mean, rows[WEIGHT], labels)
    errors[:, ~stack.is_real] = deviations[:, ~stack.is_real] = 0.0
    holds = np.asarray(~np.isnan(errors).any(axis=(0, 2)))
    if options.k != "loo":
        holds &= stack.counts >= options.k
    by_row = RowLosses.of(list(errors[:, :, None]), list(deviations), rows.weights, options.repeats)
    total = np.square(solution.sums.spread_norm)
    return Scores(by_row.tally(solution.sums.nobs), 1.0, False, total, solution.sums.rss), holds


def _labels(stack: Stack, k: int, seed: tuple[int, int]) -> Ints:
    """Each row's fold, shape (groups, rows); -1 on the padding."""
    sizes, size_of_group = np.unique(stack.counts, return_inverse=True)
    labels = np.full((len(sizes), len(stack.rows)), -1)
    for row, size in zip(labels, sizes.tolist(), strict=True):
        row[:size] = shuffled_labels(seed, k, size, 0, size)
    return labels[size_of_group]


def _k_fold_errors(stack: Stack, solution: Solution, labels: Ints, out: Floats) -> None:
    """Fill `out`, of shape (groups, rows); with NaN for a group that must be done on its own."""
    out[:] = np.nan
    for fold in range(labels.max() + 1):
        is_tested = labels == fold
        training = stack.without(is_tested)
        for at, part, trained, is_accurate in solve_stack(
            training, solution.layout, for_coef=False
        ):
            errors = trained.predictor.errors(part.rows)
            out[at] = np.where(is_tested[at] & is_accurate[:, None], errors, out[at])


def _training_means(values: Floats, weights: Floats, labels: Ints) -> Floats:
    """For each row, the mean of its group's values outside its fold."""
    means = np.zeros_like(values)
    for fold in range(labels.max() + 1):
        training = np.where(labels == fold, 0.0, weights)
        np.copyto(
            means, (inner(training, values) / training.sum(axis=1))[:, None], where=labels == fold
        )
    return means
