"""Tables and per-row results of all the groups, after they are fitted."""

from typing import Any, get_args

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, listing
from pdreg.formula.response_scale import ResponseScale
from pdreg.groups.fitting import Groups
from pdreg.groups.grouping import Grouping
from pdreg.groups.transforms import for_rows_of
from pdreg.inference.distributions import t_table
from pdreg.inference.estimates import glance_columns
from pdreg.inference.influence import COLUMNS, closed_form_influence, influence
from pdreg.inference.prediction import predict
from pdreg.linalg import LinearPredictor, Solved
from pdreg.options import Unseen, check_choice
from pdreg.rows import FREQUENCY, Source, in_memory
from pdreg.sources.columns import FloatSeries, Index

_COUNTS = ("nobs", "n_dropped", "df_model", "df_resid", "n_clusters")


def group_tidy(groups: Groups, level: float) -> pd.DataFrame:
    found = groups.estimates.take(groups.fitted)
    table = t_table(found.coef, found.se, found.t_df, level)
    index = _with_terms(groups.grouping.keys[groups.fitted], groups.design.coding.index)
    return pd.DataFrame({name: values.ravel() for name, values in table.items()}, index, copy=False)


def _with_terms(keys: Index, terms: Index) -> pd.MultiIndex:
    """Each key with each term."""
    levels: list[Any] = [keys]
    codes: list[Any] = [np.arange(len(keys))]
    if isinstance(keys, pd.MultiIndex):
        levels, codes = list(keys.levels), list(keys.codes)
    codes = [own.repeat(len(terms)) for own in codes]
    codes.append(np.tile(np.arange(len(terms)), len(keys)))
    levels.append(terms)
    return pd.MultiIndex(levels, codes, names=[*keys.names, "term"])


def group_glance(groups: Groups) -> pd.DataFrame:
    found, codes = groups.estimates.take(groups.fitted), groups.grouping.codes
    frequencies = groups.rows.values.get(FREQUENCY)
    sizes = np.bincount(codes + 1, frequencies)[1:]  # the code -1 is of no group
    n_dropped = sizes[groups.fitted] - found.sums.nobs
    columns = glance_columns(found.sums, n_dropped, found.f_value, found.df, found.n_clusters)
    counts = {name: np.asarray(columns[name]).astype(int) for name in _COUNTS}
    return pd.DataFrame({**columns, **counts}, index=groups.grouping.keys[groups.fitted])


def group_influence(groups: Groups) -> pd.DataFrame:
    positions = groups.rows.positions
    is_done = np.zeros(len(groups.grouping), bool)
    table = np.full((len(COLUMNS), len(groups.grouping.codes)), np.nan)

    def measure_stack(solved: Solved) -> None:
        _, stack, solution, is_accurate, _ = solved
        measures, holds = closed_form_influence(solution, stack.rows)
        is_done[stack.groups] = is_accurate & holds
        table[:, positions[groups.stacking.by_group.rows_in(stack)]] = measures[:, stack.is_real]

    def measure(group: int) -> None:
        sample = groups.alone(group)
        own = influence(sample.model.solution, sample.source())
        table[:, groups.grouping.positions(group)] = own.to_numpy().T

    groups.in_stacks(groups.is_stacked, measure_stack)
    groups.one_by_one(is_done, "Measuring influence", measure)
    frame: pd.DataFrame = groups.raw.per_row(lambda rows: table, COLUMNS)
    return frame


def group_predictions(
    groups: Groups, new: Source, unseen: str, scale: ResponseScale | None
) -> FloatSeries:
    check_choice("unseen", unseen, get_args(Unseen))
    rows = in_memory(new, "A per-group prediction")
    groups.design.require_rowwise(groups.together.source, "to predict")
    theirs, fitted = Grouping(rows.table, groups.grouping.by), groups.fitted
    places = pd.Index(fitted).get_indexer(pd.Index(groups.grouping.find(theirs)))
    if unseen != "nan" and (places < 0).any():
        raise PdregError(
            f"There is no fit for the group {listing(theirs.keys[places < 0].tolist())}. "
            "Leave those rows out, or pass unseen='nan' to get NaN for them."
        )
    # By their key, with a last entry for the code -1, which stands for no key or no fit.
    ours = np.append(np.append(fitted, -1)[places], -1)
    stacking = groups.stacking
    can_stack = stacking.predictors.holds & (scale is None)  # smearing is each one's own
    is_stacked = np.append(groups.is_stacked & can_stack, False)[ours]

    predicted = np.full(rows.size, np.nan)
    if is_stacked.any():
        of_row = ours[theirs.codes]
        encoder = for_rows_of(of_row, groups.design.encoder, stacking.learned)
        keys = [key for key in encoder.variables if key != encoder.response]
        read = encoder.read_new(keys, unseen, None, rows.take(is_stacked[theirs.codes]))
        values, has_unseen = stacking.applied(LinearPredictor.predictions, read, of_row[read.at])
        predicted[read.at] = values if unseen == "mean" else np.where(has_unseen, np.nan, values)
        if unseen == "raise":  # other groups have the level, but this one's own fit refuses it
            is_stacked[theirs.codes[read.at][has_unseen]] = False
    for key in np.flatnonzero((ours >= 0) & ~is_stacked).tolist():
        sample = groups.alone(int(ours[key]))
        own = np.asarray(predict(sample.model, theirs.source(new, key), unseen))
        if scale is not None:
            own = scale.mean(own, sample.smearing(scale))
        predicted[theirs.positions(key)] = own
    series: FloatSeries = new.per_row(lambda rows: predicted, "fitted")
    return series
