"""Formula text as tokens, and the spelling of column names.

Python's own tokenizer cannot read a name in backticks, and would take `^` for an exclusive or.
Here `` `unit price` `` and `Q("unit price")` are each one token, and `^` is `**`. A token keeps its
place in the text, so that an error can point at it.
"""

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

lazy from wcwidth import width

from pdreg.errors import PdregError
from pdreg.sources.spelling import canonical_name

MAX_DEPTH = 40  # of brackets. Each level takes several frames of Python's stack, ours and patsy's
MAX_LENGTH = 500_000  # characters: enough to name the most columns that a design can have

# How much of a long formula an error shows: in all, and before the fault.
_SHOWN = 76
_SHOWN_BEFORE = 50

_TOKEN = re.compile(
    r"""(?P<column>`[^`]*`)
    |(?P<string>[rRbBfFuU]{0,2}(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'))
    |(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*)
    |(?P<name>[^\W\d]\w*)
    |(?P<operator>\*\*|//|<<|>>|[<>=!]=|\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # column, string, number, name or operator
    text: str
    start: int
    end: int
    column: str | None = None  # the name inside backticks or Q()

    @property
    def nesting(self) -> int:
        """1 if it opens a bracket, -1 if it closes one, and otherwise 0."""
        if self.text in ("(", "[", "{"):
            return 1
        return -1 if self.text in (")", "]", "}") else 0


def fault(formula: str, start: int, end: int, message: str) -> PdregError:
    """An error with carets under the part of the formula at fault."""
    left = max(0, start - _SHOWN_BEFORE)
    right = left + _SHOWN
    line = re.sub(r"\s", " ", formula[left:right])
    before, faulty = line[: start - left], line[start - left : end - left]
    carets = " " * width(before) + "^" * max(1, width(faulty))
    return PdregError(f"{message}\n    {line}\n    {carets}")


def tokenize(formula: str) -> list[Token]:
    if len(formula) > MAX_LENGTH:
        raise PdregError(
            f"The formula is over {MAX_LENGTH:,} characters long. Use '.' for columns."
        )
    tokens: list[Token] = []
    opened: list[Token] = []
    for match in _TOKEN.finditer(formula):
        kind = match.lastgroup or ""
        text = match[0]
        column = canonical_name(text[1:-1]) if kind == "column" else None
        token = Token(kind, "**" if text == "^" else text, *match.span(), column)
        if kind == "operator":
            _check_operator(formula, token, opened)
        tokens.append(token)
        if text == ")":
            _merge_q_call(tokens)
    if opened:
        bracket = opened[-1]
        raise fault(formula, bracket.start, bracket.end, "This bracket is never closed. Close it.")
    return tokens


def _check_operator(formula: str, token: Token, opened: list[Token]) -> None:
    """Refuse what cannot stand in a formula, and keep the list of open brackets up to date."""
    message = None
    if token.nesting > 0:
        opened.append(token)
        if len(opened) > MAX_DEPTH:
            message = f"Brackets are nested over {MAX_DEPTH} deep. Compute this as a column first."
    elif token.nesting < 0:
        if not opened or opened.pop().text + token.text not in ("()", "[]", "{}"):
            message = "This bracket closes nothing. Remove it, or open it."
    elif token.text in "`'\"":
        message = "This quote is never closed. Close it."
    elif token.text in "#\\":
        message = f"{token.text!r} cannot stand in a formula. Put a name that has it in backticks."
    if message:
        raise fault(formula, token.start, token.end, message)


def _merge_q_call(tokens: list[Token]) -> None:
    """Make patsy's `Q("name")` one token, as a name in backticks is."""
    if len(tokens) < 4:
        return
    function, opening, argument, closing = tokens[-4:]
    if function.text != "Q" or opening.text != "(" or argument.kind != "string":
        return
    try:
        name = ast.literal_eval(argument.text)
    except SyntaxError, ValueError:
        return
    if isinstance(name, str):
        column = canonical_name(name)
        tokens[-4:] = [Token("column", f"Q({argument.text})", function.start, closing.end, column)]


def is_plain(name: str) -> bool:
    """Whether Python reads the name as it is written."""
    if not name.isidentifier() or keyword.iskeyword(name):
        return False
    if name.isascii():
        return True
    # Python normalises names, and so would read the micro sign as a Greek mu.
    return unicodedata.is_normalized("NFKC", name) and bool(re.fullmatch(r"\w+", name))


def spelled(name: str) -> str:
    """How a formula refers to a column."""
    if is_plain(name) and name != "Intercept":
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def without_quoted(formula: str) -> str:
    """The formula with spaces in the place of its texts and its names in backticks."""

    def blanked(match: re.Match[str]) -> str:
        return " " * len(match[0]) if match.lastgroup in ("column", "string") else match[0]

    return _TOKEN.sub(blanked, formula)


def unquoted(formula: str, names: Iterable[str]) -> PdregError | None:
    """The error for the longest of these column names that stands in the formula unquoted."""
    present = sorted((name for name in names if name.strip() and name in formula), key=len)
    if not present:
        return None
    matches = _TOKEN.finditer(formula)
    quoted = [match.span() for match in matches if match.lastgroup in ("column", "string")]
    for name in reversed(present):
        for match in re.finditer(rf"(?<![\w.]){re.escape(name)}(?!\w)", formula):
            if not any(start <= match.start() < end for start, end in quoted):
                message = (
                    f"The column {name!r} needs backticks in a formula: write {spelled(name)}."
                )
                return fault(formula, *match.span(), message)
    return None
