"""One Python expression of a formula: the columns that it reads, and how it reads them."""

import ast
import functools
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np
import patsy

from pdreg.errors import PdregError
from pdreg.formula.tokens import Token, fault, is_plain, spelled

NOTE_GAPS, AS_NUMBER = "_pdreg_gaps", "_pdreg_number"
TIMES, POWER, AS_STORED = "_pdreg_times", "_pdreg_power", "_pdreg_stored"
_QUOTED = re.compile(r"_pdreg_column_(\d+)_")

# Calls that ask whether a value is missing, or say what it should become, so that its row is kept.
_ASKS = {"isna", "isnull", "notna", "notnull", "isnan", "isfinite"}
_FILLS = {"fillna", "nan_to_num", "combine_first", "ffill", "bfill", "interpolate"}
# Calls that compare their data with values that the user typed.
_COMPARES = {
    "C",
    "isin",
    "between",
    "map",
    "replace",
    "cut",
    "digitize",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
}
# Calls whose result for a row is made of other rows, whether or not that row has a value.
_LAGS = {"shift", "diff", "pct_change"}
_WINDOWS = {"rolling", "expanding", "ewm"}
# Methods for which NaN in the result means "missing", and not that the arithmetic failed.
_MAKES_GAPS = {*_LAGS, "where", "mask", "map", "replace"}
_ACROSS_ROWS = {
    *_LAGS,
    *_WINDOWS,
    *("mean", "median", "average", "std", "var", "sem", "sum", "prod", "min", "max", "mode", "ptp"),
    *("nanmean", "nanmedian", "nanstd", "nanvar", "nanmin", "nanmax", "nansum", "nunique"),
    *("quantile", "percentile", "rank", "rankdata", "argsort", "zscore", "qcut", "factorize"),
    *("cumsum", "cumprod", "cummin", "cummax", "ffill", "bfill", "interpolate", "groupby"),
    *("value_counts", "duplicated"),
}
# Calls whose later arguments are parameters, however many values they hold.
_TAKES_PARAMETERS = {"C", "bs", "cr", "cc", "cut", "map", "isin", "replace", "interp", "digitize"}


@dataclass(frozen=True)
class Expression:
    name: str  # as patsy would name it
    key: str  # the same for every spelling
    columns: tuple[tuple[str, str], ...]  # each variable of the code, and the column it stands for
    code: str | None = None  # None for a bare column
    required: frozenset[str] = frozenset()  # columns whose gaps are the expression's gaps
    calls: tuple[str, ...] = ()  # the function of each call by name, innermost first
    is_call: bool = False  # the last of `calls` is the whole expression
    names: tuple[str, ...] = ()  # the other names that it reads
    operands: frozenset[str] = frozenset()  # variables that stand where data would
    across_rows: bool = False  # it visibly looks at other rows
    arithmetic: bool = True  # only operators, numpy's ufuncs and calls by name
    naming: frozenset[str] = frozenset()  # columns that may name levels, so integers stay integers


def bare(column: str, name: str | None = None) -> Expression:
    key = spelled(column)
    return Expression(name or key, key, ((column, column),))


def call_site(number: int) -> str:
    return f"_pdreg_call_{number}"


@functools.lru_cache(maxsize=1024)
def compiled(code: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(code, "<formula>", "eval")


def analyse(formula: str, tokens: Sequence[Token], columns: Collection[str]) -> Expression:
    first = tokens[0]
    if len(tokens) == 1 and first.column is not None:
        return bare(first.column, first.text if first.text[0] == "Q" else None)
    if len(tokens) == 1 and first.kind == "name" and is_plain(first.text):
        return bare(first.text)

    quoted = [token for token in tokens if token.column is not None]
    numbers = {token.start: number for number, token in enumerate(quoted)}
    text = " ".join(
        token.text if token.column is None else f"_pdreg_column_{numbers[token.start]}_"
        for token in tokens
    )
    reader = _Reader(columns, [token.column or "" for token in quoted])
    try:
        if not all(is_plain(t.text) or t.text.isascii() for t in tokens if t.kind == "name"):
            raise SyntaxError("Python would read a name in it as another")
        tree = ast.parse(text, mode="eval").body
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr):
            raise PdregError(
                "'|' has no meaning in a formula. Add a factor with '+ g', fit each group with "
                "by='g', or write I(a | b) for a logical or."
            )
        if isinstance(tree, ast.Tuple):
            raise PdregError("Terms are joined by '+', not by commas.")
        rewritten = reader.visit(tree)
        code, tidy = ast.unparse(rewritten), patsy.EvalFactor(text).name()
        compiled(code)
    except PdregError as error:
        raise fault(formula, first.start, tokens[-1].end, str(error)) from None
    except (SyntaxError, ValueError, patsy.PatsyError) as error:
        reason = getattr(error, "msg", None) or getattr(error, "message", error)
        message = f"This is not a Python expression ({reason}). Is an operator such as '+' missing?"
        raise fault(formula, first.start, tokens[-1].end, message) from None

    def respelled(keep_q: bool) -> str:
        def spelling(match: re.Match[str]) -> str:
            token = quoted[int(match[1])]
            return token.text if keep_q and token.text[0] == "Q" else spelled(token.column or "")

        return _QUOTED.sub(spelling, tidy) if quoted else str(tidy)

    by_name = isinstance(rewritten, ast.Call) and isinstance(rewritten.func, ast.Name)
    return Expression(
        name=respelled(keep_q=True),
        key=respelled(keep_q=False),
        columns=tuple(reader.columns.items()),
        code=code,
        required=frozenset(reader.required - reader.asked),
        calls=tuple(reader.calls),
        is_call=by_name and rewritten.func.id == call_site(len(reader.calls) - 1),
        names=tuple(reader.names),
        operands=frozenset(reader.operands),
        across_rows=reader.across_rows,
        arithmetic=reader.arithmetic,
        naming=frozenset(reader.naming),
    )


def _wrapped(function: str, *nodes: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function, ast.Load()), list(nodes), [])


def _is_nan(node: ast.AST) -> bool:
    return getattr(node, "attr", "") in ("nan", "NA") or getattr(node, "value", "") in (None, "nan")


class _Reader(ast.NodeTransformer):
    """Sorts an expression's names into columns, functions and variables, and marks its calls."""

    def __init__(self, known: Collection[str], quoted: Sequence[str]) -> None:
        self._known, self._quoted = known, quoted
        self._within: tuple[str, ...] = ()  # the roles of the enclosing calls
        self._bound: frozenset[str] = frozenset()
        self._reads = 0
        self.columns: dict[str, str] = {}
        self.required, self.asked, self.operands = set[str](), set[str](), set[str]()
        self.calls: list[str] = []
        self.names: dict[str, None] = {}
        self.across_rows, self.arithmetic, self.naming = False, True, set[str]()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        quoted = _QUOTED.fullmatch(node.id)
        if node.id in self._bound:
            return node
        if quoted or node.id in self._known:
            column = self._quoted[int(quoted[1])] if quoted else node.id
            self.columns[node.id] = column
            self._reads += 1
            if "level" in self._within:
                self.naming.add(column)
            if "ask" in self._within:
                self.asked.add(column)
            elif "lag" not in self._within and "fill" not in self._within:
                self.required.add(column)
        else:
            self.names[node.id] = None
            if "parameter" not in self._within:
                self.operands.add(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == "np" and hasattr(np, node.attr):
            self.names["np"] = None
            member = getattr(np, node.attr)
            self.arithmetic &= isinstance(member, float) or getattr(member, "signature", 1) is None
            return node
        self.arithmetic = False
        self.across_rows |= node.attr == "codes"  # they depend on the other rows' categories
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        node.left, *node.comparators = map(self._as_stored, [node.left, *node.comparators])
        return node

    def _as_stored(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name) and node.id in self.columns and node.id not in self._bound:
            return _wrapped(AS_STORED, node, ast.Constant(self.columns[node.id]))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        self.arithmetic &= not isinstance(node.op, ast.MatMult)
        if isinstance(node.op, ast.Mult | ast.Pow):
            return _wrapped(
                TIMES if isinstance(node.op, ast.Mult) else POWER, node.left, node.right
            )
        is_sum = isinstance(node.left, ast.BinOp) and isinstance(node.left.op, ast.Add | ast.Sub)
        if isinstance(node.op, ast.Add | ast.Sub) and not is_sum:
            node.left = _wrapped(AS_NUMBER, node.left)  # numpy would take True + True for True
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func
        name = getattr(function, "id", None) or getattr(function, "attr", "")
        receiver = getattr(function, "value", None)
        windowed = isinstance(receiver, ast.Call) and getattr(receiver.func, "attr", "") in _WINDOWS
        lags = receiver is not None and (name in _LAGS or windowed)
        roles = {
            "ask": name in _ASKS,
            "fill": name in _FILLS,
            "lag": lags,
            "level": name in ("C", "astype", "Categorical"),
        }
        around = tuple(role for role, applies in roles.items() if applies)
        by_name = isinstance(function, ast.Name) and name not in self._bound
        reads_before = self._reads
        if not by_name:
            node.func = self._inside(around, function)
        is_method = self._reads > reads_before
        for place, argument in enumerate(node.args):
            is_parameter = name in _TAKES_PARAMETERS and (place > 0 or is_method)
            node.args[place] = self._inside(
                (*around, "parameter") if is_parameter else around, argument
            )
        for keyword in node.keywords:
            keyword.value = self._inside((*around, "parameter"), keyword.value)
        if name in _COMPARES and is_method and isinstance(node.func, ast.Attribute):
            node.func.value = self._as_stored(node.func.value)
        elif name in _COMPARES and node.args:
            node.args[0] = self._as_stored(node.args[0])
        along_row = any(keyword.arg == "axis" for keyword in node.keywords)
        self.across_rows |= name in _ACROSS_ROWS and self._reads > reads_before and not along_row
        makes_gaps = (
            windowed or name in (*_FILLS, "to_numeric") or (is_method and name in _MAKES_GAPS)
        )
        makes_gaps |= name in ("where", "select") and any(map(_is_nan, ast.walk(node)))
        if by_name:
            node.func = ast.Name(call_site(len(self.calls)), ast.Load())
            self.calls.append(name)
        elif makes_gaps and not {"ask", "fill"} & set(self._within):
            return _wrapped(NOTE_GAPS, node)
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            raise SyntaxError("it cannot assign, await or yield")
        if isinstance(
            node, ast.Subscript | ast.IfExp | ast.BoolOp | ast.Lambda | ast.comprehension
        ):
            self.arithmetic = False
        outer = self._bound
        if isinstance(node, ast.Lambda):
            self._bound |= {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        for loop in getattr(node, "generators", ()):
            self._bound |= {part.id for part in ast.walk(loop.target) if isinstance(part, ast.Name)}
        super().generic_visit(node)
        self._bound = outer
        return node

    def _inside(self, roles: tuple[str, ...], node: ast.expr) -> Any:
        outer = self._within
        self._within += roles
        node = self.visit(node)
        self._within = outer
        return node
