"""Whether a design is an event study, and its effect in each period.

That is a term with a dummy for each of three or more ordered periods, in one of these forms:

    treated:C(period)    the other terms determine `treated`, as units' effects do; or it has two
                         values, and `period` states a reference or is the fit's time
    C(since, Treatment(-1))    times since an event, some of them negative, beside two other factors

The effect in a period is the treated less the others then, less the same in the reference period.
With the usual coding that is one coefficient.
"""

import operator
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, Ints
from pdreg.formula.contrasts import dummies_of, states_reference
from pdreg.formula.encoder import Factor
from pdreg.formula.terms import Term
from pdreg.inference.column_axis import has_order, is_ordered_value
from pdreg.inference.distributions import t_table
from pdreg.model import Model
from pdreg.rows import ColumnKey, Rows, Source

_FEWEST_PERIODS = 3
_CANCELS = 1e-6  # a combination that leaves this share of a relation among the columns keeps it

_Rows = Callable[[], Source] | None  # the fitted rows, if the fit has them; few designs need them


class EventStudy(NamedTuple):
    term: str
    time: str  # the column's name
    columns: Ints  # the term's
    effects: pd.DataFrame  # `tidy()`'s columns by period; NaN where one cannot be estimated
    involves: Bools  # (periods, columns of the design)
    combinations: Floats  # of the same shape: each effect in terms of the coefficients
    reference: int | None  # its place; None if every period's effect can be estimated

    def with_percentiles(self, draws: Floats) -> EventStudy:
        """With intervals from draws of the coefficients, of shape (draws, columns)."""
        effects = np.nan_to_num(draws) @ self.combinations.T
        effects[np.isnan(draws) @ (self.combinations.T != 0)] = np.nan
        low, high = pd.DataFrame(effects).quantile([0.025, 0.975]).to_numpy()
        return self._replace(effects=self.effects.assign(conf_low=low, conf_high=high))


def event_studies(model: Model, source: _Rows) -> list[EventStudy]:
    design = model.design
    found = [
        _study(model, source, term, at, time)
        for term, at in zip(design.formula.terms, design.coding.term_columns, strict=True)
        if len(term) <= 2
        for time in term
        if _has_periods(model, time)
    ]
    return [study for study in found if study is not None]


def _has_periods(model: Model, key: str) -> bool:
    kind = model.design.encoder.kinds[key]
    return isinstance(kind, Factor) and len(kind.levels) >= _FEWEST_PERIODS


def _is_in_order(model: Model, source: _Rows, periods: Factor, name: str) -> bool:
    """Text has an order in time only as an ordered Categorical."""
    if name == model.options.time or all(map(is_ordered_value, periods.levels)):
        return True
    if source is None or name not in model.design.formula.columns:
        return False
    return source().first(lambda rows: has_order(rows.table[name]))


def _column_name(model: Model, key: str) -> str:
    expression = model.design.formula.expressions[key]
    return expression.as_levels or expression.name


def _study(model: Model, source: _Rows, term: Term, at: Ints, time: str) -> EventStudy | None:
    design = model.design
    periods = design.encoder.kinds[time]
    assert isinstance(periods, Factor)
    treated = next((key for key in term if key != time), None)
    gaps = _gaps(model, at, time, treated)
    if gaps is None:
        return None
    stated = dummies_of(periods, time)[1] if states_reference(periods) else None

    name = _column_name(model, time)
    if treated is None:
        is_study = stated is not None and _counts_from_event(model, time, periods)
    else:
        is_meant = stated is not None or name == model.options.time
        is_study = _is_determined(model, treated, at, gaps) or (
            is_meant and _has_two_values(model, source, treated)
        )
    if not (is_study and _is_in_order(model, source, periods, name)):
        return None
    reference = _reference(model, gaps, stated)
    combinations = gaps if reference is None else gaps - gaps[reference]
    effects = _effects(model, combinations).set_axis(pd.Index(periods.levels, dtype=object))
    term_name = design.formula.term_name(term)
    return EventStudy(term_name, name, at, effects, gaps != 0, combinations, reference)


def _gaps(model: Model, at: Ints, time: str, treated: str | None) -> Floats | None:
    """In each period, what treatment adds to the term's columns: shape (periods, columns).

    None unless they are dummies, times one number or two levels.
    """
    design = model.design
    kind = None if treated is None else design.encoder.kinds[treated]
    if kind is not None and (len(kind.levels) != 2 if isinstance(kind, Factor) else kind.width > 1):
        return None
    count = len(design.level_counts[ColumnKey(time)])
    untreated = design.coding.references.get(treated or "", [0])[0]
    gaps = np.zeros((count, len(design.coding.names)))
    for block in design.coding.blocks:
        if not np.isin(block.at, at).all():
            continue
        cells = block.cells
        if cells is not None and cells.picks is None:
            return None
        keys = [] if cells is None else [key.name for key in cells.keys]
        by_cell = np.ones(1) if cells is None else cells.coding.reshape(-1, *cells.sizes, order="F")
        if isinstance(kind, Factor):
            if treated not in keys:
                continue
            sides = np.moveaxis(by_cell, 1 + keys.index(treated), 0)
            by_cell = sides[1 - untreated] - sides[untreated]
        gaps[:, block.at] = by_cell.T
    return gaps


def _counts_from_event(model: Model, time: str, periods: Factor) -> bool:
    design, terms = model.design, model.design.formula.terms
    if sum(time in term for term in terms) > 1:  # these are the periods' own effects
        return False
    factors = [term for term in terms if all(map(design.is_categorical, term))]
    has_two_ways = len(factors) - 1 + len(design.formula.absorbed) >= 2
    return has_two_ways and any(isinstance(level, Real) and level < 0 for level in periods.levels)


def _is_determined(model: Model, treated: str, at: Ints, gaps: Floats) -> bool:
    """Whether other factors leave only the changes in the treatment's effect to be estimated."""
    coding, terms = model.design.coding, model.design.formula.terms
    if (treated,) not in terms:
        has_given_way = not gaps.any(axis=1).all()
        return has_given_way or not _is_estimable(model, gaps).any()
    own = coding.term_columns[terms.index((treated,))]
    numeric = [part.at for part in coding.subterms if part.numbers]
    no_effects = np.setdiff1d(np.concatenate([at, *numeric]), own)
    relations = model.solution.relations()
    return bool((relations[:, own].any(axis=1) & ~relations[:, no_effects].any(axis=1)).any())


def _has_two_values(model: Model, source: _Rows, key: str) -> bool:
    if model.design.is_categorical(key):
        return True
    return source is not None and source().reduce(partial(_is_dummy, key), operator.and_)


def _is_dummy(key: str, rows: Rows) -> bool:
    return bool(np.isin(rows[ColumnKey(key)], (0, 1)).all())


def _reference(model: Model, gaps: Floats, stated: int | None) -> int | None:
    """The period that has no column, or whose column was the one too many."""
    uncoded = np.flatnonzero(~gaps.any(axis=1))
    if len(uncoded):
        return int(uncoded[0])
    if _is_estimable(model, gaps).any():
        return None
    if stated is not None:
        return stated
    aliased = np.flatnonzero(gaps[:, model.solution.is_aliased].any(axis=1)).tolist()
    return int(max(aliased, key=lambda at: _is_estimable(model, gaps - gaps[at]).sum(), default=0))


def _is_estimable(model: Model, combinations: Floats) -> Bools:
    """Whether each row is 0 along every relation among the columns."""
    sizes = model.solution.column_sizes
    relations = model.solution.relations() / np.where(sizes > 0, sizes, 1.0)
    left = np.abs(combinations @ relations.T)
    return np.asarray((left <= _CANCELS * (np.abs(combinations) @ np.abs(relations.T))).all(axis=1))


def _effects(model: Model, combinations: Floats) -> pd.DataFrame:
    solution, covariance = model.solution, model.covariance
    is_estimable = _is_estimable(model, combinations)
    combinations = combinations * ~solution.is_aliased
    estimates = np.where(is_estimable, combinations @ np.nan_to_num(solution.coef), np.nan)
    vectors = solution.whiten(combinations)
    errors, df = covariance.standard_errors(vectors), covariance.degrees_of_freedom(vectors)
    return pd.DataFrame(t_table(estimates, errors, df, 0.95))
