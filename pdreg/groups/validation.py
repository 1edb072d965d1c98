"""Each group's cross-validation, on folds within its own rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pdreg.arrays import Ints, Numbers
from pdreg.errors import PdregError, warn
from pdreg.fitting import explaining_pickles
from pdreg.formula.response_scale import ResponseScale
from pdreg.groups.fitting import Groups
from pdreg.groups.folds import score_stacks
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.scoring import SCORE_NAMES
from pdreg.model_selection.validation import ValidationTarget, cross_validate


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
    if scale is None:
        is_done = score_stacks(groups, options, store)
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
