"""Formula text to a `Formula`: a response, terms, and the expressions that they are made of."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pdreg.errors import PdregError
from pdreg.formula.expression import Expression
from pdreg.formula.terms import Term, TermReader
from pdreg.formula.tokens import Token, is_plain, tokenize, unquoted
from pdreg.sources.table import repeated_column


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: str
    terms: tuple[Term, ...]  # main effects first, and otherwise as written
    intercept: bool
    expressions: dict[str, Expression]  # by key; the response and the terms' factors

    def term_name(self, term: Term) -> str:
        return ":".join(self.expressions[key].name for key in term)

    @property
    def response_name(self) -> str:
        return self.expressions[self.response].name

    @functools.cached_property
    def term_names(self) -> tuple[str, ...]:
        return tuple(self.term_name(term) for term in self.terms)

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        used = (column for one in self.expressions.values() for _, column in one.columns)
        return tuple(dict.fromkeys(used))

    def with_terms(self, terms: Sequence[Term], intercept: bool | None = None) -> "Formula":
        """The formula of some of these terms, written out."""
        intercept = self.intercept if intercept is None else intercept
        right = " + ".join(["0"] * (not intercept) + [self.term_name(term) for term in terms])
        keys = (self.response, *(key for term in terms for key in term))
        text = f"{self.response_name} ~ {right or '1'}"
        expressions = {key: self.expressions[key] for key in keys}
        return Formula(text, self.response, tuple(terms), intercept, expressions)

    def find_term(self, text: str) -> Term | None:
        """The term that some text names, however it is spaced, quoted or ordered."""
        if text in self.term_names:
            return self.terms[self.term_names.index(text)]
        if re.fullmatch(r"[^(\[`]*[=,].*", text):  # outside brackets, no term has these
            return None
        try:
            reader = TermReader(text, self.columns, ())
            terms, _ = reader.terms(tokenize(text))
        except PdregError:
            return None
        wanted = set(terms[0]) if len(terms) == 1 else None
        return next((term for term in self.terms if set(term) == wanted), None)


def check_is_text(text: object) -> None:
    if not isinstance(text, str):
        raise PdregError(f"A formula is text, such as 'y ~ x1 + x2', not {type(text).__name__}.")


@functools.lru_cache(maxsize=256)
def parse(text: str, names: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """The formula over a frame of these columns. `.` leaves out those that are reserved."""
    # Such a name would be read, without any error, as a formula of other columns.
    ambiguous = (n for n in names if n in text and re.search(r"[^\W\d].*[-+*/:^(.]|[-+][^\W\d]", n))
    if error := unquoted(text, ambiguous):
        raise error
    try:
        formula = _parse(text, names, reserved)
    except PdregError as error:
        raise needs_backticks(text, names) or error from None
    except (RecursionError, MemoryError):
        raise PdregError(
            f"The formula {text[:40]!r}... is nested too deeply. Compute parts of it as columns."
        ) from None
    counts = Counter(names)
    for column in formula.columns:
        if counts[column] > 1:
            raise repeated_column(column)
    return formula


def needs_backticks(text: str, names: Sequence[str]) -> PdregError | None:
    """Why a formula failed, if an awkward column name stands in it unquoted."""
    return unquoted(text, (name for name in names if not is_plain(name) and not name.isdigit()))


def split_sides(text: str) -> tuple[list[Token], list[Token]]:
    tokens, depth, tildes = tokenize(text), 0, []
    for place, token in enumerate(tokens):
        if token.kind == "operator":
            depth += (token.text in "([{") - (token.text in ")]}")
            if token.text == "~" and not depth:
                tildes.append(place)
    if len(tildes) != 1 or tildes[0] == 0:
        raise PdregError(
            f"{text[:200]!r} is not a formula: it needs a response, one '~', and then the "
            "predictors, as in 'y ~ x1 + x2'."
        )
    return tokens[: tildes[0]], tokens[tildes[0] + 1 :]


def _parse(text: str, names: tuple[str, ...], reserved: tuple[str, ...]) -> Formula:
    left, right = split_sides(text)
    response = TermReader(text, names, ()).expression(left)
    reader = TermReader(text, names, (*reserved, *(column for _, column in response.columns)))
    terms, intercept = reader.terms(right)
    if any(response.key in term for term in terms):
        raise PdregError(
            f"The response {response.name} is also a predictor, so the fit would be perfect "
            "and empty. Remove it from the right of '~'."
        )
    if not terms and not intercept:
        raise PdregError(f"{text!r} has no terms and no intercept. Add a predictor, or use '~ 1'.")
    used = {key: reader.expressions[key] for term in terms for key in term}
    return Formula(text, response.key, terms, intercept, {response.key: response, **used})
