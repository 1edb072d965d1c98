"""Which coefficients of several fits share a row, and which of them a typed name means.

Formulas spell one thing in several ways, so rows are matched by what they are made of:

    x:g[T.b] and g[T.b]:x      one coefficient
    C(year) and `| year`       one factor
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pdreg.errors import PdregError, brief, suggestion
from pdreg.formula.constraints import coefficient_meant
from pdreg.formula.design import Design
from pdreg.formula.expression import Expression, bare
from pdreg.formula.terms import TermReader
from pdreg.formula.tokens import spelled, tokenize
from pdreg.model import Model
from pdreg.rows import is_held
from pdreg.sources.spelling import canonical_name, composed


class Part(NamedTuple):
    """One variable's share of a name: `g[T.b]` is the variable `g` and the suffix `[T.b]`."""

    variable: Expression
    suffix: str = ""


Parts = tuple[Part, ...]  # of a coefficient, a term or a response; the intercept has none
Key = frozenset[tuple[str, str]]  # the same for every spelling and order of some parts


class Coefficient(NamedTuple):
    parts: Parts
    term: Parts
    has_factor: bool


def key_of(parts: Parts) -> Key:
    return frozenset((part.variable.key, part.suffix) for part in parts)


def as_columns(parts: Parts) -> Parts:
    """With each `C(year)` as just `year`, which is how it would be absorbed."""
    return tuple(
        part
        if part.variable.as_levels is None
        else Part(bare(part.variable.as_levels), part.suffix)
        for part in parts
    )


def of_columns(columns: Iterable[str]) -> Parts:
    return tuple(Part(bare(column)) for column in columns)


def response_of(design: Design) -> Parts:
    return (Part(design.formula.expressions[design.formula.response]),)


def coefficients_of(design: Design) -> list[Coefficient]:
    """In the order of the design's columns."""
    formula, coding = design.formula, design.coding
    found = [Coefficient((), (), False)] if formula.has_intercept_column else []
    for term, columns in zip(formula.terms, coding.term_columns, strict=True):
        variables = [formula.expressions[key] for key in term]
        has_factor = any(map(design.is_categorical, term))
        for at in columns:
            parts = tuple(_split(text, variables) for text in coding.name_parts[at])
            found.append(Coefficient(parts, tuple(map(Part, variables)), has_factor))
    return found


def _split(text: str, variables: Sequence[Expression]) -> Part:
    starts = [variable for variable in variables if text.startswith(variable.name)]
    variable = max(starts, key=lambda variable: len(variable.name))  # `x` also starts `x2`
    return Part(variable, text.removeprefix(variable.name))


class Names:
    """The coefficients, terms, absorbed factors and responses of some models."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._designs = designs = [model.design for model in models]
        self.by_design = [coefficients_of(design) for design in designs]
        self._columns = [name for design in designs for name in design.formula.columns]
        # Of clusters and weights, which a table names too.
        self._option_columns = [
            name for model in models for name in model.options.columns if not is_held(name)
        ]
        self._columns += self._option_columns
        self._absorbed = [of_columns(own) for design in designs for own in design.formula.absorbed]
        by_term: dict[Key, dict[Key, Coefficient]] = {frozenset(): {}}  # the intercept leads
        for coefficients in self.by_design:
            for own in coefficients:
                by_term.setdefault(key_of(own.term), {}).setdefault(key_of(own.parts), own)
        self._coefficients = [own for term in by_term.values() for own in term.values()]
        # A factor with one level is a term that has no coefficient.
        self._terms = [
            tuple(Part(design.formula.expressions[key]) for key in term)
            for design in designs
            for term in design.formula.terms
        ]

    def shown(self, keep: Sequence[str] | None, drop: Sequence[str]) -> dict[Key, Parts]:
        """The coefficients that get a row, in the order of `keep`, or else of the formulas."""
        kept = self._coefficients
        if keep is not None:
            kept = [own for name in keep for own in self._coefficients_meant(name, "keep")]
        dropped = {
            key_of(own.parts) for name in drop for own in self._coefficients_meant(name, "drop")
        }
        rows: dict[Key, Parts] = {}
        for own in kept:
            if key_of(own.parts) not in dropped:
                rows.setdefault(key_of(own.parts), own.parts)
        return rows

    def labels(self, rename: Mapping[str, str]) -> Labels:
        whole = [*self._terms, *self._absorbed, *map(response_of, self._designs)]
        whole += [own.parts for own in self._coefficients]
        whole += [of_columns([name]) for name in self._option_columns]
        known = [*whole, *((part,) for parts in whole for part in parts)]
        keys = {key_of(own) for parts in known for own in (parts, as_columns(parts))}
        labels = {}
        for name, label in rename.items():
            meant = [parts for parts in self._readings(name) if key_of(parts) in keys]
            if not meant:
                raise _unknown(name, "rename", known)
            labels[key_of(meant[0])] = label
        return Labels(labels)

    def _coefficients_meant(self, name: str, option: str) -> list[Coefficient]:
        readings = list(map(key_of, self._readings(name)))
        for key in readings:
            everything = self._coefficients
            meant = [own for own in everything if key in (key_of(own.term), key_of(own.parts))]
            if all(own.has_factor for own in meant):  # `g` also means C(g), unless it is a number
                meant += [own for own in everything if key == key_of(as_columns(own.term))]
            if meant:
                return meant
        known = [*self._terms, *self._absorbed]
        if any(key_of(own) in readings for parts in known for own in (parts, as_columns(parts))):
            return []
        raise _unknown(name, option, [*known, *(own.parts for own in self._coefficients)])

    def _readings(self, name: str) -> Iterator[Parts]:
        """What a name could be, the most literal first."""
        if canonical_name(name) in self._columns:
            yield of_columns([canonical_name(name)])
        for design, coefficients in zip(self._designs, self.by_design, strict=True):
            names = design.coding.names
            meant = name if name in names else coefficient_meant(name, design.coding)
            if meant in names:
                yield coefficients[names.index(meant)].parts
        try:
            reader = TermReader(composed(name), self._columns, ())
            terms, has_intercept = reader.terms(tokenize(composed(name)))
        except PdregError:
            return
        removes_some = not has_intercept or len(reader.expressions) > sum(map(len, terms))
        if len(terms) == 1 and not removes_some:  # as `x - 1` and `x - z` do
            parts = tuple(Part(reader.expressions[key]) for key in terms[0])
            yield parts
            yield as_columns(parts)


class Labels:
    """What to call each thing. A variable's label also serves in its levels and interactions."""

    def __init__(self, given: Mapping[Key, str]) -> None:
        self._given = given

    def of(self, parts: Parts) -> str:
        if (label := self._given_to(parts)) is not None:
            return label
        term = tuple(Part(part.variable) for part in parts)
        if (label := self._given_to(term)) is not None:
            return label + "".join(part.suffix for part in parts)
        if len(parts) > 1:
            return ":".join(self.of((part,)) for part in parts)
        return parts[0].variable.name + parts[0].suffix if parts else "Intercept"

    def of_factor(self, spellings: Sequence[Parts]) -> str:
        """By any spelling that has a label, and otherwise by its columns."""
        labelled = (parts for parts in spellings if self._given_to(parts) is not None)
        return self.of(next(labelled, as_columns(spellings[0])))

    def of_column(self, column: str) -> str:
        return self._given.get(frozenset({(spelled(column), "")}), column)

    def _given_to(self, parts: Parts) -> str | None:
        return self._given.get(key_of(parts), self._given.get(key_of(as_columns(parts))))


def _unknown(name: str, option: str, known: Iterable[Parts]) -> PdregError:
    hint = suggestion(name, dict.fromkeys(map(Labels({}).of, known)), "names")
    return PdregError(
        f"{option}= names {brief(name)}, which is no term or coefficient of these fits. {hint}"
    )
