"""Formula text to a `Formula`: a response, terms, and the expressions that they are made of.

    log(y) ~ x * g    response "log(y)";  terms ("x",), ("g",), ("x", "g");  an intercept
    y ~ x | g + h:t   term ("x",);  absorbed terms ("g",) and ("h", "t")

A term names its variables by their keys. Parsing needs only the text and the frame's column
names, and no rows or values of the caller's, so its result is cached.
"""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pdreg.errors import PdregError
from pdreg.formula.expression import Expression
from pdreg.formula.habits import habit_in
from pdreg.formula.terms import Term, TermReader
from pdreg.formula.tokens import Token, fault, is_plain, spelled, tokenize, unquoted
from pdreg.formula.tuning import CACHED_FORMULAS
from pdreg.sources.spelling import canonical_name, composed
from pdreg.sources.table import repeated_column, unknown_column

# A column named like "x-z" or "log(x)" would be read, without any error, as made of other columns.
_READS_AS_FORMULA = re.compile(r"[^\W\d].*[-+*/:^(.]|[-+][^\W\d]")
# No term has these outside brackets.
_READS_AS_HYPOTHESIS = re.compile(r"[^(\[`]*[=,].*")

_ONLY = "After '|', name columns, as in '| firm + year' or '| firm:year'. Compute others first."
_ABSORBED_HINTS = {
    **dict.fromkeys(("**", "*"), "For a level for each combination, write '| firm:year'."),
    "[": "For a slope for each level, write 'y ~ x:C(firm) | firm'.",
    "|": "A formula has one '|'. Instruments are not supported, and clusters go in cluster=.",
}

AbsorbedTerm = tuple[str, ...]  # the names of its columns


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: str
    terms: tuple[Term, ...]  # main effects first, and otherwise as written
    intercept: bool
    expressions: dict[str, Expression]  # by key; the response and the terms' variables
    absorbed: tuple[AbsorbedTerm, ...] = ()  # if there are any, they take the intercept's place

    def term_name(self, term: Term) -> str:
        return ":".join(self.expressions[key].name for key in term)

    def culprit(self, term: Term) -> str:
        """A term as the subject of an error's sentence."""
        return f"The term {self.term_name(term)[:100]}"

    @property
    def response_name(self) -> str:
        return self.expressions[self.response].name

    @property
    def response_label(self) -> str:
        """For an axis: a bare column's name has no quotes."""
        response = self.expressions[self.response]
        return response.column_names[0] if response.code is None else response.name

    @functools.cached_property
    def term_names(self) -> tuple[str, ...]:
        return tuple(self.term_name(term) for term in self.terms)

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        """The frame's columns that it reads, each once."""
        names: list[str] = []
        for expression in self.expressions.values():
            names += expression.column_names
        return tuple(dict.fromkeys([*names, *self.absorbed_columns]))

    @property
    def absorbed_columns(self) -> list[str]:
        return [name for term in self.absorbed for name in term]

    @property
    def absorbed_text(self) -> str:
        """The end of its text, from the bar on."""
        return f" | {' + '.join(map(absorbed_name, self.absorbed))}" if self.absorbed else ""

    @property
    def has_intercept_column(self) -> bool:
        return self.intercept and not self.absorbed

    def with_terms(self, terms: Sequence[Term], intercept: bool | None = None) -> Formula:
        """The formula of some of these terms, written out."""
        intercept = self.intercept if intercept is None else intercept
        names = [self.term_name(term) for term in terms]
        right = " + ".join(names if intercept else ["0", *names])
        keys = (self.response, *(key for term in terms for key in term))
        text = f"{self.response_name} ~ {right or '1'}{self.absorbed_text}"
        expressions = {key: self.expressions[key] for key in keys}
        return Formula(text, self.response, tuple(terms), intercept, expressions, self.absorbed)

    def find_term(self, text: str) -> Term | None:
        """The term that some text names, however it is spaced, quoted or ordered."""
        text = composed(text)
        if text in self.term_names:
            return self.terms[self.term_names.index(text)]
        if _READS_AS_HYPOTHESIS.fullmatch(text):
            return None
        try:
            reader = TermReader(text, self.columns, ())
            terms, _ = reader.terms(tokenize(text))
        except PdregError:
            return None
        if len(terms) != 1:
            return None
        return next((term for term in self.terms if set(term) == set(terms[0])), None)

    def column_meant(self, text: str) -> str:
        """The column that some text names, in backticks or as the only one that it reads."""
        name = canonical_name(text)
        if name in self.columns:
            return name
        with suppress(PdregError):
            if tokens := tokenize(name):
                read = TermReader(name, self.columns, ()).expression(tokens).column_names
                return read[0] if len(read) == 1 else name
        return name


def absorbed_name(term: AbsorbedTerm) -> str:
    return ":".join(map(spelled, term))


def check_is_text(text: object) -> None:
    if not isinstance(text, str):
        raise PdregError(f"A formula is text, such as 'y ~ x1 + x2', not {type(text).__name__}.")


@functools.lru_cache(maxsize=CACHED_FORMULAS)
def parse(text: str, names: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """The formula over a frame of these columns. `.` leaves out those that are reserved."""
    text = composed(text)
    reserved = tuple(map(canonical_name, reserved))
    ambiguous = [name for name in names if name in text and _READS_AS_FORMULA.search(name)]
    ambiguity = unquoted(text, ambiguous)
    if ambiguity is not None:
        raise ambiguity
    try:
        formula = _parse(text, names, reserved)
    except PdregError as error:
        raise likely_cause(text, names) or error from None
    except RecursionError, MemoryError:
        raise PdregError(
            f"The formula {text[:40]!r}... is nested too deeply. Compute parts of it as columns."
        ) from None
    counts = Counter(names)
    for column in formula.columns:
        if counts[column] > 1:
            raise repeated_column(column)
    return formula


def likely_cause(text: str, names: Sequence[str]) -> PdregError | None:
    """Why a formula failed, if it has an awkward column name unquoted, or a foreign syntax."""
    awkward = (name for name in names if not is_plain(name) and not name.isdigit())
    return unquoted(text, awkward) or habit_in(text, names)


def split_sides(text: str) -> tuple[list[Token], list[Token]]:
    """The tokens before and after the one `~` that is outside brackets."""
    tokens = tokenize(text)
    tildes = _outside_brackets(tokens, "~")
    if len(tildes) != 1 or tildes[0] == 0:
        raise PdregError(
            f"{text[:200]!r} is not a formula: it needs a response, one '~', and then the "
            "predictors, as in 'y ~ x1 + x2'."
        )
    return tokens[: tildes[0]], tokens[tildes[0] + 1 :]


def split_at_bar(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """A right side's tokens before any `|` that is outside brackets, and those from it on."""
    bar = min(_outside_brackets(tokens, "|"), default=len(tokens))
    return tokens[:bar], tokens[bar:]


def _outside_brackets(tokens: Sequence[Token], operator: str) -> list[int]:
    places = []
    depth = 0
    for place, token in enumerate(tokens):
        depth += token.nesting
        if token.text == operator and depth == 0:
            places.append(place)
    return places


def _absorbed_terms(text: str, tokens: list[Token], names: Sequence[str]) -> list[AbsorbedTerm]:
    """From the bar on: columns, perhaps in `C()`, joined by `:` and `+`. `| 0` gives none."""
    words = [token.text for token in tokens]
    if words in ([], ["|", "0"]):
        return []
    terms: list[list[str]] = []
    place = 0
    while place < len(tokens):
        operator, *rest = tokens[place:]
        if place and operator.text not in ("+", ":"):
            raise fault(
                text, operator.start, operator.end, _ABSORBED_HINTS.get(operator.text, _ONLY)
            )
        is_wrapped = words[place + 1 : place + 3] == ["C", "("] and words[place + 4 :][:1] == [")"]
        column = rest[2] if is_wrapped else next(iter(rest), operator)
        place += 5 if is_wrapped else 2
        is_called = words[place : place + 1] == ["("]
        if is_called or column.kind not in ("name", "column"):
            raise fault(text, column.start, column.end, _ONLY)
        name = column.text if column.column is None else column.column
        if name not in names:
            raise unknown_column(name, names)
        if operator.text == ":":
            terms[-1].append(name)
        else:
            terms.append([name])
    distinct: dict[frozenset[str], AbsorbedTerm] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return list(distinct.values())


def _parse(text: str, names: tuple[str, ...], reserved: tuple[str, ...]) -> Formula:
    left, right = split_sides(text)
    response = TermReader(text, names, ()).expression(left)
    right, after = split_at_bar(right)
    absorbed = tuple(_absorbed_terms(text, after, names))
    absorbed_columns = [name for term in absorbed for name in term]
    reader = TermReader(text, names, (*reserved, *response.column_names, *absorbed_columns))
    terms, intercept = reader.terms(right)
    intercept = intercept or bool(absorbed)
    if any(response.key in term for term in terms) or response.key in map(
        spelled, absorbed_columns
    ):
        raise PdregError(
            f"The response {response.name} is also a predictor, so the fit would be perfect "
            "and empty. Remove it from the right of '~'."
        )
    if not terms and not intercept:
        raise PdregError(f"{text!r} has no terms and no intercept. Add a predictor, or use '~ 1'.")
    used = {key: reader.expressions[key] for term in terms for key in term}
    expressions = {response.key: response, **used}
    return Formula(text, response.key, terms, intercept, expressions, absorbed)
