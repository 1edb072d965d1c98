"""What is computed for all the groups after they are fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing, warn
from pdreg.fitting import explaining_pickles
from pdreg.groups.fitting import Groups
from pdreg.groups.grouping import Grouping
from pdreg.groups.stacked import influence_of, scores_of
from pdreg.inference.influence import COLUMNS, influence
from pdreg.inference.prediction import predict
from pdreg.inference.statistics import Sums, glance_columns, t_table
from pdreg.linalg.blocks import BLOCK_ROWS
from pdreg.linalg.stack import columns_of
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.validation import ValidationTarget, cross_validate
from pdreg.options import check_choice
from pdreg.rows import Rows, Source, in_memory


def group_tidy(groups: Groups, level: float) -> pd.DataFrame:
    found, at, names = groups.estimates, groups.fitted, groups.design.coding.index
    table = t_table(found.coef[at], found.se[at], found.df[at, None], level)
    keys: Any = groups.grouping.keys[at]
    levels, codes = (
        (keys.levels, keys.codes) if keys.nlevels > 1 else ([keys], [np.arange(len(at))])
    )
    all_codes: Any = [one.repeat(len(names)) for one in codes]
    all_codes.append(np.tile(np.arange(len(names)), len(at)))
    levels = [*levels, names]
    index = pd.MultiIndex(levels, all_codes, names=[*keys.names, "term"])
    return pd.DataFrame(
        {name: values.ravel() for name, values in table.items()}, index=index, copy=False
    )


def group_glance(groups: Groups) -> pd.DataFrame:
    found, at, codes = groups.estimates, groups.fitted, groups.grouping.codes
    seen = np.bincount(codes[codes >= 0])[at]
    columns = glance_columns(
        Sums(*(one[at] for one in found.sums)), seen, found.f_value[at], found.df[at]
    )
    counts = {
        name: columns[name].astype(int) for name in ("nobs", "n_dropped", "df_model", "df_resid")
    }
    return pd.DataFrame(columns | counts, index=groups.grouping.keys[at])


def group_influence(groups: Groups) -> Any:
    positions, done = groups.rows.positions, np.zeros_like(groups.stacked)
    table = np.full((len(COLUMNS), len(groups.grouping.codes)), np.nan)
    for stack, solved in groups.solved_stacks(groups.stacked):
        measures, done[stack.groups] = influence_of(stack, solved, groups.basis)
        real = stack.weights > 0
        table[:, positions[stack.places[real]]] = measures[:, real]
    for group in groups.one_by_one(done, "Measuring influence"):
        table[:, groups.grouping.positions(group)] = influence(groups.alone(group)).to_numpy().T
    return groups.raw.per_row(lambda rows: table, COLUMNS)


def group_scores(groups: Groups, options: FoldOptions) -> pd.DataFrame:
    with explaining_pickles(groups.raw):
        raw, settled = options.settled(groups.raw, groups.options.requirements.cluster)
    groups.design.require_rowwise(groups.source, "in cross-validation")
    groups, done = replace(groups, raw=raw), np.zeros_like(groups.stacked)
    columns: dict[str, Array] = {}

    def store(at: Any, scores: dict[str, Any]) -> None:
        for name, values in scores.items():
            if name not in columns:
                columns[name] = np.full(len(done), np.nan)
            columns[name][at] = values

    is_plain = settled.groups is None and settled.stratify is None and settled.folds is None
    for stack, solved in groups.solved_stacks(groups.stacked & is_plain):
        seed: Any = settled.random_state
        scores, sound = scores_of(stack, solved, groups.basis, settled.k, settled.repeats, seed)
        store(
            stack.groups[sound],
            {name: values[sound] for name, values in scores.of_first_model().items()},
        )
        done[stack.groups] = sound
    refused, partly = {}, []
    own = replace(
        settled,
        groups=False
        if options.groups is False
        else None
        if settled.implied_groups
        else settled.groups,
    )
    for group in groups.one_by_one(done, "Cross-validating groups"):
        try:
            validation = cross_validate(ValidationTarget.of(groups.alone(group)), own)
        except PdregError as error:
            refused[group] = str(error)
        else:
            store(group, validation.scores.of_first_model())
            if validation.cautions:
                partly.append(group)
    reason = next(iter(refused.values()), "")
    if len(refused) == len(groups.fitted):
        raise PdregError(f"No group can be cross-validated. The first: {reason}")
    said = []
    if refused:
        said.append(f"{groups.describe(refused)} could not be cross-validated. First: {reason}")
    if partly:
        said.append(f"In {groups.describe(partly)} some rows are not scored: see n_unscored.")
    warn(*said)
    table = pd.DataFrame(columns, index=groups.grouping.keys).iloc[groups.fitted]
    unscored = table["n_unscored"].fillna(
        pd.Series(groups.estimates.sums.nobs[groups.fitted], table.index)
    )
    return table.assign(nobs=table["nobs"].fillna(0).astype(int), n_unscored=unscored.astype(int))


def group_predictions(groups: Groups, new: Source, unseen: str) -> Any:
    check_choice("unseen", unseen, ("raise", "nan"))
    rows = in_memory(new, "A per-group prediction")
    groups.design.require_rowwise(groups.source, "to predict")
    theirs, fitted = Grouping(rows.table, groups.grouping.by), groups.fitted
    places = groups.grouping.keys[fitted].get_indexer(theirs.keys)
    if unseen == "raise" and (places < 0).any():
        raise PdregError(
            f"There is no fit for the group {listing(theirs.keys[places < 0].tolist())}. "
            "Leave those rows out, or pass unseen='nan' to get NaN for them."
        )
    numbers = np.append(np.append(fitted, -1)[places], -1)  # of their keys among ours
    in_stack = np.append(groups.stacked, False)[numbers]
    predicted = np.full(rows.size, np.nan)
    if in_stack.any():
        _predict_stacked(
            groups, rows.take(in_stack[theirs.codes]), numbers[theirs.codes], unseen, predicted
        )
    for key in np.flatnonzero((numbers >= 0) & ~in_stack).tolist():
        own = predict(groups.alone(numbers[key]), theirs.source(new, key), unseen)
        predicted[theirs.positions(key)] = own.to_numpy()
    return new.per_row(lambda rows: predicted, "fitted")


def _predict_stacked(groups: Groups, rows: Rows, numbers: Array, unseen: str, out: Array) -> None:
    encoder, basis = groups.design.encoder, groups.basis
    keys = [key for key in encoder.variables if key != encoder.response]
    for _, part in encoder.read_new(keys, unseen, None, rows).chunks(BLOCK_ROWS):
        shifts = groups.shifts[numbers[part.at]]
        columns = columns_of(part, basis).T - (shifts - basis.column_shifts)
        out[part.at] = np.einsum("ij,ij->i", columns, groups.coef[numbers[part.at]])
        out[part.at] += shifts[:, basis.layout.response]
