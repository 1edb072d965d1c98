"""What a table of fits says, cell by cell."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pdreg.arrays import Floats
from pdreg.covariance import Autocorrelated, Estimator
from pdreg.display.formats import count, decimals, decimals_below_one, p_value, printable
from pdreg.display.table.names import (
    Key,
    Labels,
    Names,
    Part,
    Parts,
    as_columns,
    key_of,
    of_columns,
    response_of,
)
from pdreg.errors import PdregError, counted
from pdreg.formula.encoder import Factor
from pdreg.model import Model
from pdreg.options import described
from pdreg.rows import is_held

_STAT_LABELS = {
    "nobs": "N",
    "n_dropped": "Rows dropped",
    "n_clusters": "Clusters",
    "df_model": "Model df",
    "df_resid": "Residual df",
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "within_r2": "Within R²",
    "sigma": "Sigma",
    "loglik": "Log-likelihood",
    "f_value": "F",
    "f_pvalue": "p of F",
}  # the rest are initials, such as AIC
_COUNTS = ("nobs", "n_dropped", "n_clusters", "df_model", "df_resid")


class Column(NamedTuple):
    """One fit."""

    heading: str
    model: Model
    std_errors: Floats
    p_values: Floats
    glance: Mapping[str, float]
    is_selected: bool  # by a search


class TableOptions(NamedTuple):
    keep: Sequence[str] | None
    drop: Sequence[str]
    rename: Mapping[str, str]
    stats: Sequence[str]
    stars: Sequence[float]  # from the largest p-value down
    digits: int


class Cell(NamedTuple):
    text: str = ""
    stars: int = 0
    is_number: bool = False

    @property
    def starred(self) -> str:
        return self.text + "*" * self.stars


class Row(NamedTuple):
    label: str
    cells: Sequence[Cell]


class Grid(NamedTuple):
    """Every text in it is one printable line."""

    headings: Sequence[str]
    responses: Row
    estimates: Sequence[Row]  # each followed by its standard errors
    factors: Sequence[Row]
    stats: Sequence[Row]
    notes: Sequence[str]

    @property
    def sections(self) -> list[Sequence[Row]]:
        """The groups of rows that rules divide."""
        sections = ([self.responses], self.estimates, self.factors, self.stats)
        return [rows for rows in sections if rows]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sections for row in rows]

    def only(self, fits: slice) -> Grid:
        """Some of the fits, without the coefficients that none of them has."""

        def cut(row: Row) -> Row:
            return Row(row.label, row.cells[fits])

        estimates = []
        for estimate, error in zip(self.estimates[::2], self.estimates[1::2], strict=True):
            if any(cell.text for cell in estimate.cells[fits]):
                estimates += [cut(estimate), cut(error)]
        factors, stats = list(map(cut, self.factors)), list(map(cut, self.stats))
        return Grid(self.headings[fits], cut(self.responses), estimates, factors, stats, self.notes)


def grid_of(columns: Sequence[Column], options: TableOptions, notes: Sequence[str] = ()) -> Grid:
    models = [column.model for column in columns]
    names = Names(models)
    shown, labels = names.shown(options.keep, options.drop), names.labels(options.rename)
    estimates = _estimate_rows(columns, names, shown, labels, options)
    stats = [row for name in options.stats for row in _stat_rows(name, columns, labels, options)]
    notes = [
        *_legend(estimates, options.stars),
        *_reference_notes(columns, shown, labels),
        *_fit_notes(columns, labels, options.stats),
        *notes,
    ]
    return Grid(
        [column.heading for column in columns],
        _words("Response", (labels.of(response_of(model.design)) for model in models)),
        estimates,
        _factor_rows(columns, names, shown, labels),
        stats,
        list(map(printable, notes)),
    )


def kind_of_errors(estimator: Estimator) -> str:
    if isinstance(estimator, Autocorrelated):
        return f"{estimator.name}, {counted(estimator.lags, 'lag')}"
    return estimator.name


def cluster_columns(estimator: Estimator) -> list[str]:
    """Clusters that were given as values have no name."""
    columns = [column for option, column in estimator.label_columns if option == "cluster"]
    return ["unnamed" if is_held(column) else column for column in columns]


def _words(label: str, texts: Iterable[str]) -> Row:
    return Row(printable(label), [Cell(printable(text)) for text in texts])


def _estimate_rows(
    columns: Sequence[Column],
    names: Names,
    shown: Mapping[Key, Parts],
    labels: Labels,
    options: TableOptions,
) -> list[Row]:
    """Two rows for each label. Coefficients of different fits that are given one label share it."""
    label_of = {key: labels.of(parts) for key, parts in shown.items()}
    blank = (Cell(), Cell())
    pairs = {label: [blank] * len(columns) for label in label_of.values()}
    for place, (column, coefficients) in enumerate(zip(columns, names.by_design, strict=True)):
        for at, coefficient in enumerate(coefficients):
            label = label_of.get(key_of(coefficient.parts))
            if label is None:
                continue
            if pairs[label][place] is not blank:
                raise PdregError(
                    f"Two coefficients of the fit {column.heading} would both be called "
                    f"{label!r}. Give them different labels in rename=."
                )
            pairs[label][place] = _estimate_over_error(column, at, options)
    rows = []
    for label, cells in pairs.items():
        estimates, errors = zip(*cells, strict=True)
        rows += [Row(printable(label), estimates), Row("", errors)]
    return rows


def _estimate_over_error(column: Column, at: int, options: TableOptions) -> tuple[Cell, Cell]:
    solution, show = column.model.solution, decimals(options.digits)
    if solution.is_aliased[at]:
        return Cell("aliased"), Cell()
    stars = len([level for level in options.stars if column.p_values[at] < level])
    estimate = Cell(show(solution.coef[at]), stars, is_number=True)
    return estimate, Cell(f"({show(column.std_errors[at])})", is_number=True)


def _factor_rows(
    columns: Sequence[Column], names: Names, shown: Mapping[Key, Parts], labels: Labels
) -> list[Row]:
    """For each factor whose effects are not all shown: whether each fit has it, in either form."""
    hidden: dict[Key, list[Parts]] = {}  # with its spellings
    present: list[set[Key]] = []
    for column, coefficients in zip(columns, names.by_design, strict=True):
        absorbed = list(map(of_columns, column.model.design.formula.absorbed))
        dummies = [own for own in coefficients if own.has_factor]
        dropped = [own.term for own in dummies if key_of(own.parts) not in shown]
        for term in dict.fromkeys([*dropped, *absorbed]):
            hidden.setdefault(key_of(as_columns(term)), []).append(term)
        terms = {*absorbed, *(own.term for own in dummies)}
        present.append({key_of(as_columns(term)) for term in terms})
    return [
        _words(labels.of_factor(spellings), ("Yes" if key in own else "No" for own in present))
        for key, spellings in hidden.items()
    ]


def _stat_rows(
    name: str, columns: Sequence[Column], labels: Labels, options: TableOptions
) -> list[Row]:
    """No row, if the statistic applies to no fit."""
    if name == "cov_type":
        estimators = [column.model.options.estimator for column in columns]
        clusters = [", ".join(map(labels.of_column, cluster_columns(own))) for own in estimators]
        rows = [_words("Std. errors", map(kind_of_errors, estimators))]
        rows.append(_words("Clustered by", clusters))
    else:
        show = _format_of(name, options.digits)
        cells = [
            Cell(show(column.glance[name]), is_number=True) if _applies(name, column) else Cell()
            for column in columns
        ]
        rows = [Row(_STAT_LABELS.get(name, name.upper()), cells)]
    return [row for row in rows if any(cell.text for cell in row.cells)]


def _applies(name: str, column: Column) -> bool:
    if name == "within_r2":
        return bool(column.model.design.formula.absorbed)
    return name != "n_clusters" or column.glance[name] > 0


def _format_of(name: str, digits: int) -> Callable[[float], str]:
    if name in _COUNTS:
        return count
    if name == "f_pvalue":
        return p_value
    return decimals_below_one(digits) if name.endswith("r2") else decimals(digits)


def _legend(estimates: Sequence[Row], stars: Sequence[float]) -> list[str]:
    if not estimates:
        return []
    notes = ["Standard errors in parentheses."]
    if stars:
        notes.append(
            ", ".join(f"{'*' * n} p < {level:g}" for n, level in enumerate(stars, 1)) + "."
        )
    texts = {cell.text for row in estimates for cell in row.cells}
    if "aliased" in texts:
        notes.append("Aliased: other terms or effects determine it, so it has no estimate.")
    if "(NaN)" in texts:
        notes.append("NaN: the data cannot measure this error, so there is no test.")
    return notes


def _reference_notes(
    columns: Sequence[Column], shown: Mapping[Key, Parts], labels: Labels
) -> list[str]:
    """`g[T.c]` is another quantity in a fit that lacks the first level, so say where it does."""
    in_rows = {part.variable.key for parts in shown.values() for part in parts}
    headings: dict[str, dict[str, list[str]]] = {}  # by factor, and then by reference level
    for column in columns:
        design = column.model.design
        for key, kind in design.encoder.kinds.items():
            if key in in_rows and isinstance(kind, Factor):
                factor = labels.of((Part(design.formula.expressions[key]),))
                for level in design.coding.reference(key, kind):
                    by_level = headings.setdefault(factor, {})
                    by_level.setdefault(str(level), []).append(column.heading)
    notes = []
    for factor, by_level in headings.items():
        if len(by_level) > 1:
            each = "; ".join(f"{level} in {', '.join(own)}" for level, own in by_level.items())
            notes.append(f"The reference of {factor} is {each}.")
    return notes


def _fit_notes(columns: Sequence[Column], labels: Labels, stats: Sequence[str]) -> list[str]:
    """What changes the meaning of a fit's numbers, with the fits that it holds for."""
    headings: dict[str, list[str]] = {}
    for column in columns:
        options, notes = column.model.options, []
        if options.weights is not None:
            notes.append(f"Weighted by {labels.of_column(described(options.weights))}")
        if options.frequency is not None:
            notes.append(f"Rows counted by {labels.of_column(described(options.frequency))}")
        if {"r2", "adj_r2"} & set(stats) and not column.model.solution.sums.df_constant:
            notes.append("No constant, so R-squared is uncentred")
        if column.is_selected:
            notes.append("Chosen by a search, so p-values are too small")
        for note in notes:
            headings.setdefault(note, []).append(column.heading)
    return [
        f"{note}." if len(own) == len(columns) else f"{note}: {', '.join(own)}."
        for note, own in headings.items()
    ]
