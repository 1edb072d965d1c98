"""Fitting every group: in stacks where that is accurate, and otherwise one by one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pdreg.arrays import Bools, Ints
from pdreg.errors import InvalidRowsError, PdregError, RowsError
from pdreg.fitting import BoundFormula, PreparedData, fit_model, prepare_data
from pdreg.formula.design import Design
from pdreg.formula.rowwise import looks_across
from pdreg.groups.estimates import Estimates, changed_meaning, common_places
from pdreg.groups.grouping import Grouping
from pdreg.groups.panels import as_one_panel
from pdreg.groups.stacking import Stacking
from pdreg.inference.undefined import fit_warnings
from pdreg.linalg import Solved
from pdreg.model import Options
from pdreg.progress import Progress
from pdreg.rows import Rows, Source, in_memory
from pdreg.sample import Sample


@dataclass
class Groups:
    """Arrays have a row for every key, fitted or not."""

    raw: Source
    formula: BoundFormula
    options: Options
    grouping: Grouping
    together: PreparedData  # all the groups' rows as one design, which names the columns
    stacking: Stacking
    is_stacked: Bools
    estimates: Estimates
    failed: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __getstate__(self) -> dict[str, object]:
        self.design.check_holds_no_rows(self.raw)
        return vars(self)

    @property
    def design(self) -> Design:
        return self.together.designs[0]

    @property
    def rows(self) -> Rows:
        return in_memory(self.together.source)

    @property
    def fitted(self) -> Ints:
        """The groups that have a fit."""
        return np.delete(np.arange(len(self.grouping)), list(self.failed))

    def alone(self, group: int) -> Sample:
        return fit_model(self.grouping.source(self.raw, group), self.formula, self.options)

    def in_stacks(self, is_wanted: Bools, work: Callable[[Solved], None]) -> None:
        self.stacking.solve(self.rows, is_wanted, work)

    def one_by_one(self, is_done: Bools, label: str, work: Callable[[int], None]) -> None:
        """Work on the groups that neither failed nor are done."""
        left = [group for group in np.flatnonzero(~is_done).tolist() if group not in self.failed]
        with Progress(label, len(left)) as progress:
            for group in left:
                work(group)
                progress.advance()


def fit_groups(raw: Source, formula: BoundFormula, options: Options, by: tuple[str, ...]) -> Groups:
    # A group's own fit is made when it is asked for, so its rows must not change meanwhile.
    columns = (*formula.formula.columns, *options.columns)
    raw = raw.reading((*by, *columns)).with_own_copy(columns)
    table = in_memory(raw).table
    grouping = Grouping(table, by)
    if options.missing == "raise" and (grouping.codes < 0).any():
        fix = "Fill in the keys, or use missing='drop'."
        raise RowsError("by= is missing", table.marked(grouping.codes < 0), fix)
    if len(table) and not len(grouping):
        raise PdregError("by= is missing in every row. Group by another column.")
    together = _prepare_together(raw, formula, options, grouping)
    design, rows, count = together.designs[0], in_memory(together.source), len(grouping)
    stacking = Stacking.of(design, rows, grouping.codes, np.full(count, _can_be_stacked(together)))
    groups = Groups(
        raw,
        formula,
        options,
        grouping,
        together,
        stacking,
        is_stacked=np.zeros(count, bool),
        estimates=Estimates.unknown(count, len(design.coding.names)),
    )
    warned_in_stacks = _fit_stacks(groups)
    warned_alone, recoded_alone = _fit_singly(groups)
    recoded_in_stacks = groups.is_stacked & stacking.cohorts.where(lambda cohort: cohort.is_recoded)
    _say_what_was_amiss(groups, warned_in_stacks | warned_alone, recoded_in_stacks | recoded_alone)
    return groups


def _prepare_together(
    raw: Source, formula: BoundFormula, options: Options, grouping: Grouping
) -> PreparedData:
    """All the rows as one design, but for groups in which a term cannot be computed."""
    if any(variable.lags for variable in formula.variables.values()):
        raw, options = as_one_panel(raw, options, grouping)
    is_usable = grouping.codes >= 0
    while True:
        source = raw if is_usable.all() else raw.derive(partial(Rows.take, chosen=is_usable))
        try:
            return prepare_data(source, [formula], options)
        except InvalidRowsError as error:
            # A shift may be undefined only where two groups meet, and is never solved in a stack.
            shifts = any(looks_across(own, in_memory(raw)) for own in formula.variables.values())
            is_usable &= ~(
                error.mask if shifts else np.isin(grouping.codes, grouping.codes[error.mask])
            )
            if not is_usable.any():
                raise


def _can_be_stacked(together: PreparedData) -> bool:
    variables, rows = together.designs[0].encoder.variables.values(), in_memory(together.source)
    return together.options.estimator.serves_stacks and not any(
        variable.lags or looks_across(variable, rows) for variable in variables
    )


def _fit_stacks(groups: Groups) -> Bools:
    """Store every stacked group's estimates. Those that cannot be trusted are replaced later.

    It returns the groups whose own fits would warn.
    """
    stacking, coding = groups.stacking, groups.design.coding
    has_warning = np.zeros(len(groups.grouping), bool)

    def store(solved: Solved) -> None:
        _, stack, solution, is_accurate, columns = solved
        cohort = stacking.cohorts.of_stack(stack)
        effects = int(np.count_nonzero(columns < cohort.effects))
        has_aliased = solution.rank - effects < cohort.layout.response - cohort.effects
        if has_aliased and coding.spares:  # a stated reference may have to give way instead
            return
        covariance, holds = groups.options.estimator.estimate_stack(solution, stack.rows)
        if effects:
            found = Estimates.beside_effects(solution, covariance, effects)
        else:
            found = Estimates.of(solution, covariance)
        is_defined = ~np.isnan(found.se).any(axis=1)
        if found.sums.df_slopes:
            is_defined &= ~np.isnan(found.f_value)
        groups.is_stacked[stack.groups] = is_accurate & holds & is_defined
        has_warning[stack.groups] = (
            has_aliased or cohort.has_single_level or not found.sums.df_slopes
        )
        stacking.keep_predictor(solved)
        places = stacking.cohorts.places[stack.groups[:, None], columns]
        groups.estimates.store(stack.groups, found.placed(places, len(coding.names)))

    groups.in_stacks(np.ones(len(groups.grouping), bool), store)
    return has_warning & groups.is_stacked


def _fit_singly(groups: Groups) -> tuple[Bools, Bools]:
    """Fit the groups that no stack has served. It returns those that warn, and those recoded."""
    columns = len(groups.design.coding.names)
    has_warning, is_recoded = np.zeros((2, len(groups.grouping)), bool)

    def fit(group: int) -> None:
        try:
            model = groups.alone(group).model
        except PdregError as error:
            groups.failed[group] = str(error)
            return
        has_warning[group] = bool(fit_warnings(model))
        is_recoded[group] = changed_meaning(model.design, groups.design).any()
        found = Estimates.of(model.solution, model.covariance)
        places = common_places(model.design, groups.design)
        groups.estimates.store(group, found.placed(places, columns))

    groups.one_by_one(groups.is_stacked, "Fitting groups", fit)
    return has_warning, is_recoded


def _say_what_was_amiss(groups: Groups, has_warning: Bools, is_recoded: Bools) -> None:
    describe = groups.grouping.describe
    if groups.failed:
        reason = next(iter(groups.failed.values()))
        if len(groups.failed) == len(groups.grouping):
            raise PdregError(f"No group can be fitted. The first: {reason}")
        groups.warnings.append(
            f"{describe(list(groups.failed))} cannot be fitted (see .failed). First: {reason}"
        )
    if recoded := np.flatnonzero(is_recoded).tolist():
        groups.warnings.append(
            f"In {describe(recoded)} a factor lacks its reference level, which changes what "
            "some coefficients mean. They are NaN in the combined tables. Choose a reference "
            "that every group has, and give cut() its edges."
        )
    if warned := np.flatnonzero(has_warning).tolist():
        first = " ".join(fit_warnings(groups.alone(warned[0]).model))
        groups.warnings.append(f"{describe(warned)} had a warning. The first: {first}")
