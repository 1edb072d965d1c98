"""What R and Stata users type, and how pdreg spells it.

Nothing here is consulted until a formula has failed, so a column, function or variable of the
user's may have any of these names.
"""

import ast
import inspect
import re
from collections.abc import Collection, Sequence

from pdreg.errors import PdregError
from pdreg.formula.syntax import DOUBLE_STARRED, POSITIONAL, STARRED
from pdreg.formula.tokens import fault, without_quoted

_REFERENCE = "C(g, Treatment('b')) for the reference level 'b'"
_BOTH = "I((a > 0) & (b > 0)), with the brackets"

FUNCTIONS = {
    "ln": "log(x)",
    "factor": "C(x)",
    "ordered": "C(x, Poly)",
    "relevel": _REFERENCE,
    "i": f"C(g), or {_REFERENCE}",
    "ifelse": "np.where(test, a, b)",
    "if_else": "np.where(test, a, b)",
    "cond": "np.where(test, a, b)",
    "c": "a list in square brackets, such as [1, 2]",
    "pmax": "np.maximum(x, z)",
    "pmin": "np.minimum(x, z)",
    "interaction": "g:h",
    "inlist": "g.isin(['a', 'b'])",
    "inrange": "x.between(1, 5)",
    "missing": "x.isna()",
    "cbind": "one fit for each response",
    "lead": "lag(x, -1), with time=",
    "shift": "lag(x), with time=",
    "offset": "the offset on the left, as in 'y - z ~ x'",
}
VALUES = {
    "TRUE": "True",
    "FALSE": "False",
    "T": "True",
    "F": "False",
    "NA": "np.nan, or x.isna() to test for it",
    "NULL": "None",
    "Inf": "np.inf",
    "pi": "np.pi",
}
# By the function of ours and the keyword that it was given.
_KEYWORDS = {
    **dict.fromkeys([("C", word) for word in ("ref", "reference", "base")], _REFERENCE),
    ("scale", "scale"): "center(x), or scale(x, rescale=False)",
    ("bs", "intercept"): "include_intercept=",
    ("cut", "breaks"): "cut(x, 4), or cut(x, [10, 20])",
    ("impute", "strategy"): "impute(x, 'median') or impute(x, 'mean')",
    ("log", "base"): "log2(x), log10(x), or I(log(x) / log(3)) for another base",
}

# Each is searched for outside quotes.
_SYNTAX = {
    r"\bas\.(factor|character|ordered)\b": "C(x)",
    r"\bas\.(numeric|integer|double)\b": "I(1 * (x > 0)) for 0 and 1, or pd.to_numeric(x) for text",
    r"\bas\.Date\b": "a date as text, as in I(day > '2020-03-01')",
    r"!\s*is\.na\b": "x.notna()",
    r"\bis\.na\b": "x.isna()",
    r"\bcontr\.\w+": f"C(g, Sum), C(g, Helmert), C(g, Poly), or {_REFERENCE}",
    r"\bBoundary\.knots\b": "lower_bound= and upper_bound=",
    r"%in%": "g.isin(['a', 'b']) for membership, or h/g for g nested in h",
    r"%%": "% for a remainder",
    r"%/%": "// for a whole quotient",
    r"&&": _BOTH,
    r"\|\|": "I((a > 0) | (b > 0)), with the brackets",
    r"!(?!=)": "~ for 'not', as in I(~(a > 0))",
    r"(?<=\w)\$(?=\w)": "the column's name alone",
    r"\b[A-Za-z]\w*::(?=[A-Za-z])": "the function's name alone",
    r"##": "a * b for both terms and their interaction, and I(x**2) for a square",
    r"(?<=[\w)])#(?=[\w(])": "a:b for an interaction, and I(x**2) for a square",
    r",\s*(robust\b|r\s*$|vce\(|cluster\()(?!=)": "cov_type='HC1' or cluster='firm' as an option",
}
# Stata's operators, which stand before a column's name and a dot.
_PREFIXES = {
    r"i": "C({})",
    r"i?b(\d+|n)": "C({}, Treatment(2)) for the reference level 2",
    r"c": "{}",
    r"[lL]\d*": "lag({}), with time=",
    r"[fF]\d*": "lag({}, -1), with time=",
    r"[dD]": "diff({}), with time=",
}
_PREFIXED = re.compile(r"(?<![\w.])(?P<prefix>\w+)\.(?P<column>\w+)")


def habit_in(formula: str, columns: Collection[str]) -> PdregError | None:
    """Why a formula failed, if it has R's or Stata's syntax."""
    code = without_quoted(formula)
    for pattern, spelling in _SYNTAX.items():
        if match := re.search(pattern, code):
            return _foreign(formula, match, spelling)
    for match in _PREFIXED.finditer(code):
        if match["column"] in columns:
            for pattern, spelling in _PREFIXES.items():
                if re.fullmatch(pattern, match["prefix"]):
                    return _foreign(formula, match, spelling.format(match["column"]))
    return None


def _foreign(formula: str, match: re.Match[str], spelling: str) -> PdregError:
    message = f"{match[0].strip(', ')!r} is R's or Stata's syntax. Write {spelling}."
    return fault(formula, *match.span(), message)


def misjoined(code: str) -> str | None:
    """Why an expression failed, if it joins conditions with `and`, or as R does, unbracketed."""
    for part in ast.walk(ast.parse(code, mode="eval")):
        sides = part.comparators if isinstance(part, ast.Compare) else []
        operators = [side.op for side in sides if isinstance(side, ast.BinOp)]
        is_unbracketed = any(isinstance(one, ast.BitAnd | ast.BitOr) for one in operators)
        if is_unbracketed or isinstance(part, ast.BoolOp):
            return f"Join conditions with & or |, as in {_BOTH}."
    return None


def misuse(name: str, function: object, passing: Sequence[str]) -> str | None:
    """Why one of our own functions cannot take arguments passed in these ways; None if it can."""
    if STARRED in passing or DOUBLE_STARRED in passing or not callable(function):
        return None
    keywords = [way for way in passing if way != POSITIONAL]
    if name == "log" and len(passing) > 1:
        keywords.append("base")
    for keyword in keywords:
        if (name, keyword) in _KEYWORDS:
            return f"{name}() does not take that argument. Write {_KEYWORDS[name, keyword]}."
    if not (inspect.isfunction(function) or inspect.isclass(function)):
        return None
    parameters = inspect.signature(function).parameters.values()
    # A stateful transform gets the training rows first, from us.
    users = [one for one in parameters if one.kind is not inspect.Parameter.POSITIONAL_ONLY]
    try:
        by_position = [None] * passing.count(POSITIONAL)
        inspect.Signature(users).bind(*by_position, **dict.fromkeys(keywords))
    except TypeError as error:
        return f"{name}() takes {', '.join(one.name for one in users)}: {error}."
    return None
