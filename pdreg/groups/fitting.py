"""Fitting every group, and gathering the estimates under one set of coefficient names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import InvalidRowsError, PdregError, RowsError, counted, listing
from pdreg.fitting import Request, fit_model, set_up
from pdreg.formula.design import Design
from pdreg.formula.encoder import Factor
from pdreg.formula.rowwise import looks_across
from pdreg.groups.grouping import Grouping
from pdreg.groups.stacked import Estimates, estimates
from pdreg.inference.cautions import cautions
from pdreg.inference.covariance import Covariance, coefficient_errors, covariance_of
from pdreg.inference.hypotheses import overall_f
from pdreg.inference.statistics import Sums
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.stack import LARGEST_GROUP, Solved, Stack, solve_stack, stacks, within_groups
from pdreg.model import Model, Options
from pdreg.progress import Progress
from pdreg.rows import Rows, Source, in_memory

_WIDEST_STACK = 40


@dataclass
class Groups:
    """Arrays have a row for every key, fitted or not."""

    raw: Source
    request: Request
    options: Options
    grouping: Grouping
    design: Design  # on all the rows together: it names the columns
    source: Source
    stacked: Array  # marks the groups that were solved in stacks
    coef: Array  # theirs, in the shifted basis
    shifts: Array
    estimates: Estimates
    failed: dict[int, str] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)

    @property
    def basis(self) -> ShiftedLayout:
        return within_groups(self.design.shifted_layout)

    @property
    def rows(self) -> Rows:
        return in_memory(self.source)

    @property
    def fitted(self) -> Array:
        """The numbers of the groups that have a fit."""
        return np.delete(np.arange(len(self.stacked)), list(self.failed))

    def alone(self, group: int) -> Model:
        return fit_model(self.grouping.source(self.raw, group), self.request, self.options)

    def solved_stacks(self, wanted: Array) -> Iterator[tuple[Stack, Solved]]:
        rows, basis = self.rows, self.basis
        for stack in (
            stacks(rows, basis, self.grouping.codes[rows.at], wanted) if wanted.any() else ()
        ):
            yield stack, solve_stack(stack, basis, stack.weights)

    def one_by_one(self, done: Array, label: str) -> Iterator[int]:
        """The groups that neither failed nor are marked as done."""
        left = [group for group in np.flatnonzero(~done).tolist() if group not in self.failed]
        with Progress(label, len(left)) as progress:
            for group in left:
                yield group
                progress.advance()

    def describe(self, groups: Any) -> str:
        keys = self.grouping.keys[list(groups)].tolist()
        return f"{counted(len(keys), 'group')} ({listing(keys)})"


def fit_groups(raw: Source, wanted: Request, options: Options, by: tuple[str, ...]) -> Groups:
    raw = raw.reading((*by, *wanted.formula.columns))
    table = in_memory(raw).table
    grouping = Grouping(table, by)
    if options.requirements.missing == "raise" and (grouping.codes < 0).any():
        fix = "Fill in the keys, or use missing='drop'."
        raise RowsError("by= is missing", table.marked(grouping.codes < 0), fix)
    if len(table) and not len(grouping.keys):
        raise PdregError("by= is missing in every row. Group by another column.")
    design, source = _together(raw, wanted, options, grouping)
    count = len(grouping.keys)
    coef, shifts = np.zeros((2, count, design.coding.layout.width))
    found = Estimates.unknown(count, len(design.coding.names))
    stacked = np.zeros(count, bool)
    groups = Groups(raw, wanted, options, grouping, design, source, stacked, coef, shifts, found)
    _fit_stacks(groups)
    _fit_singly(groups)
    return groups


def _together(
    raw: Source, wanted: Request, options: Options, grouping: Grouping
) -> tuple[Design, Source]:
    """All the groups' rows as one design, but for groups in which a term cannot be computed."""
    usable = grouping.codes >= 0
    while True:
        source = raw if usable.all() else raw.derive(partial(Rows.take, chosen=usable))
        try:
            setting = set_up(source, [wanted], options)
        except InvalidRowsError as error:
            # A lag may be undefined only where two groups meet, and is never solved in a stack.
            lags = any(looks_across(one, in_memory(raw)) for one in wanted.variables.values())
            usable &= ~(error.mask if lags else np.isin(grouping.codes, grouping.codes[error.mask]))
            if not usable.any():
                raise
        else:
            return setting.designs[0], setting.source


def _fit_stacks(groups: Groups) -> None:
    design, rows, basis = groups.design, groups.rows, groups.basis
    if (
        design.learns
        or groups.options.cov_type == "CR1"
        or basis.layout.width > _WIDEST_STACK
        or any(looks_across(factor, rows) for factor in design.encoder.variables.values())
    ):
        return
    counts = np.bincount(groups.grouping.codes[rows.at], minlength=len(groups.stacked))
    for stack, solved in groups.solved_stacks(
        (counts > basis.layout.response) & (counts <= LARGEST_GROUP)
    ):
        found, sound = estimates(stack, solved, basis, groups.options.cov_type)
        at = stack.groups[sound]
        groups.stacked[at], groups.coef[at], groups.shifts[at] = (
            True,
            solved.coef[sound],
            stack.shifts[sound],
        )
        groups.estimates.store(at, found, sound)


def _fit_singly(groups: Groups) -> None:
    said, recoded = dict[int, list[str]](), []
    for group in groups.one_by_one(groups.stacked, "Fitting groups"):
        try:
            model = groups.alone(group)
        except PdregError as error:
            groups.failed[group] = str(error)
            continue
        covariance = covariance_of(model)
        said[group], changed = (
            cautions(model, covariance),
            _changed_meaning(groups.design, model.design),
        )
        if changed.any():
            recoded.append(group)
        groups.estimates.store(group, _estimates_of(groups.design, model, covariance, changed))
    if groups.failed:
        reason = next(iter(groups.failed.values()))
        if len(groups.failed) == len(groups.stacked):
            raise PdregError(f"No group can be fitted. The first: {reason}")
        groups.cautions.append(
            f"{groups.describe(groups.failed)} cannot be fitted (see .failed). First: {reason}"
        )
    if recoded:
        groups.cautions.append(
            f"In {groups.describe(recoded)} a factor lacks its reference level, which changes what "
            "some coefficients mean. They are NaN in the combined tables."
        )
    if troubled := [group for group in said if said[group]]:
        groups.cautions.append(
            f"{groups.describe(troubled)} had a warning. The first: {' '.join(said[troubled[0]])}"
        )


def _estimates_of(
    together: Design, model: Model, covariance: Covariance, changed: Array
) -> Estimates:
    solution = model.solution
    values = np.array([solution.coef, coefficient_errors(solution, covariance)])
    values[:, changed] = np.nan
    if model.design.coding.names != together.coding.names:
        places = {name: place for place, name in enumerate(model.design.coding.names)}
        wanted = [places.get(name, -1) for name in together.coding.names]
        values = np.column_stack([values, [np.nan, np.nan]])[:, wanted]
    f_value = overall_f(solution, covariance)
    return Estimates(values[0], values[1], f_value, covariance.df, Sums.of(solution))


def _changed_meaning(together: Design, own: Design) -> Array:
    """The group's coefficients that compare against other levels than they do elsewhere."""
    changed = np.zeros(len(own.coding.names), bool)
    for key, kind in own.encoder.kinds.items():
        theirs = together.encoder.kinds[key]
        if (
            not (isinstance(kind, Factor) and isinstance(theirs, Factor))
            or kind.levels == theirs.levels
        ):
            continue
        if (reference := together.coding.reference(key, theirs)) == own.coding.reference(
            key, kind
        ) and reference:
            continue
        for part in (part for part in own.coding.subterms if key in part.contrasted):
            for other in own.coding.subterms:
                if other.numbers == part.numbers and other.contrasted <= part.contrasted:
                    changed[other.at] = True
    return changed
