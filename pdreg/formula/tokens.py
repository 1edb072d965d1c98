"""Formula text as tokens, with backtick names, and the spelling of column names."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from pdreg.errors import PdregError

MAX_DEPTH = 40
MAX_LENGTH = 500_000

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


def fault(formula: str, start: int, end: int, message: str) -> PdregError:
    """An error with carets under the part of the formula at fault."""
    left = max(0, start - 50)
    line = re.sub(r"\s", " ", formula[left : left + 76])
    carets = " " * (start - left) + "^" * max(1, min(end, left + 76) - start)
    return PdregError(f"{message}\n    {line}\n    {carets}")


def tokenize(formula: str) -> list[Token]:
    if len(formula) > MAX_LENGTH:
        raise PdregError(
            f"The formula is over {MAX_LENGTH:,} characters long. Use '.' for columns."
        )
    tokens: list[Token] = []
    opened: list[Token] = []
    for match in _TOKEN.finditer(formula):
        kind, text = match.lastgroup or "", match[0]
        column = text[1:-1] if kind == "column" else None
        token = Token(kind, "**" if text == "^" else text, *match.span(), column)
        if kind == "operator":
            _check_operator(formula, token, opened)
        tokens.append(token)
        if text == ")":
            _merge_q_call(tokens)
    if opened:
        raise fault(formula, *opened[-1][2:4], "This bracket is never closed. Close it.")
    return tokens


def _check_operator(formula: str, token: Token, opened: list[Token]) -> None:
    message = None
    if token.text in "([{":
        opened.append(token)
        if len(opened) > MAX_DEPTH:
            message = f"Brackets are nested over {MAX_DEPTH} deep. Compute this as a column first."
    elif token.text in ")]}":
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
    if len(tokens) < 4 or (tokens[-4].text, tokens[-3].text, tokens[-2].kind) != (
        "Q",
        "(",
        "string",
    ):
        return
    try:
        name = ast.literal_eval(tokens[-2].text)
    except (SyntaxError, ValueError):
        return
    if isinstance(name, str):
        tokens[-4:] = [
            Token("column", f"Q({tokens[-2].text})", tokens[-4].start, tokens[-1].end, name)
        ]


def is_plain(name: str) -> bool:
    """Whether Python reads the name as it is written."""
    normal = name.isascii() or (
        unicodedata.is_normalized("NFKC", name) and re.fullmatch(r"\w+", name)
    )
    return bool(normal) and name.isidentifier() and not keyword.iskeyword(name)


def spelled(name: str) -> str:
    """How a formula refers to a column."""
    if is_plain(name) and name != "Intercept":
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def unquoted(formula: str, names: Iterable[str]) -> PdregError | None:
    """The error for the longest of these column names that stands in the formula unquoted."""
    present = sorted((name for name in names if name.strip() and name in formula), key=len)
    if not present:
        return None
    quoted = [m.span() for m in _TOKEN.finditer(formula) if m.lastgroup in ("column", "string")]
    for name in reversed(present):
        for match in re.finditer(rf"(?<![\w.]){re.escape(name)}(?!\w)", formula):
            if not any(start <= match.start() < end for start, end in quoted):
                message = (
                    f"The column {name!r} needs backticks in a formula: write {spelled(name)}."
                )
                return fault(formula, *match.span(), message)
    return None
