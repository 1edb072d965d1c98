"""The part of the formula language that is safe to take from a file.

A formula is Python, and could do anything. A saved one may only combine columns and plain values
by operators and by the functions listed here. None of those opens a file, runs text as code, or
makes more than a row's worth of values for each row.

The text is judged before any of it is evaluated. Each part is given a `Sort`, so that what would
exhaust the memory can be refused too: `9**9**9`, `name * 10**9`, or a row against a column.
"""

import ast
import numbers
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import PdregError
from pdreg.formula.tokens import Token

CONTRASTS = ("Treatment", "Sum", "Poly", "Helmert", "Diff", "ContrastMatrix")
BUILTINS = {own.__name__: own for own in (abs, round, int, float, bool, str)}

LONGEST_TEXT = 1_000  # characters, of a text that every row may get a copy of

_NUMPY_CONSTANTS = ("pi", "e", "inf", "nan", "euler_gamma")
_ELEMENTWISE = """abs absolute fabs sign sqrt cbrt square exp exp2 expm1 log log2 log10 log1p
    logaddexp sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh hypot
    deg2rad rad2deg radians degrees floor ceil trunc rint reciprocal negative heaviside add subtract
    multiply divide true_divide floor_divide mod remainder power float_power maximum minimum fmax
    fmin isnan isfinite isinf logical_and logical_or logical_not logical_xor"""
_PARTS_OF_TIMES = """year quarter month day hour minute second dayofweek day_of_week weekday days
    dayofyear day_of_year days_in_month is_month_start is_month_end is_leap_year seconds"""
_PROPERTIES = {"dt": _PARTS_OF_TIMES.split(), "": ["values"]}
_ARITHMETIC_METHODS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow")
_DTYPES = ("int", "int32", "int64", "Int64", "float", "float32", "float64", "bool")
_LABEL_DTYPES = ("str", "string", "category")
_ZONE = re.compile(r"(?!dateutil)[\w+:-]+(/[\w+-]+){0,2}")  # pandas reads "dateutil/..." as a path
_LARGEST_INTEGER = 2**63  # numpy holds larger ones as objects, whose powers grow without end
_MOST_DIGITS = 400  # float64 has no more, and rounding to far more takes hours

# With text, these join, repeat or pad it.
_GROWING: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    **_GROWING,
    ast.Sub: operator.sub,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Sort(NamedTuple):
    """What is known of a value without computing it."""

    shape: str  # "scalar", "parameter" (any other constant), "column" or "matrix"
    is_number: bool  # it holds only numbers, booleans or times
    value: Any = None  # of a scalar, if it is written out

    @property
    def is_per_row(self) -> bool:
        return self.shape in ("column", "matrix")


_NUMBERS = Sort("column", True)


class Signature(NamedTuple):
    """What a function may be given. A method's first argument is its owner."""

    # A letter for each argument: v, any value for each row, or one for all; n, the same, of
    # numbers; m, numbers in one column or several; c, one column; p, a constant; l, a list.
    takes: str
    keywords: Mapping[str, str] = {}
    # Or "labels", "matrix", "parameter"; or what its "first" argument holds, or the "same" as all.
    gives: str = "numbers"


def _keywords(letter: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), letter)


_SPLINE_OPTIONS = "df knots degree include_intercept lower_bound upper_bound constraints"
_SPLINE = Signature("cpppppp", {"x": "c", **_keywords("p", _SPLINE_OPTIONS)}, "matrix")
_SCALING = Signature("mppp", {"x": "m", **_keywords("p", "center rescale ddof")})
_CONTRAST = Signature("pp", _keywords("p", "reference omit scores"), "parameter")
_ROUND = Signature("np", {"decimals": "p"})
_TEST = Signature("c")
_RELABEL = Signature("c", gives="labels")

FUNCTIONS: dict[str, Signature] = {
    "I": Signature("v", gives="first"),
    "C": Signature("cpp", {"data": "c", **_keywords("p", "contrast levels")}, "labels"),
    "poly": Signature("cpp", {"x": "c", **_keywords("p", "degree raw")}, "matrix"),
    "te": Signature("m" * 10, {"constraints": "p"}, "matrix"),
    **dict.fromkeys(("center", "standardize", "scale"), _SCALING),
    **dict.fromkeys(("bs", "cr", "cc", "ns"), _SPLINE),
    "impute": Signature("cp", {"x": "c", "method": "p"}, "first"),
    "lump": Signature("cp", {"x": "c", "min_count": "p"}, "labels"),
    **dict.fromkeys(("cut", "qcut"), Signature("cp", {"x": "c", "bins": "p", "q": "p"}, "labels")),
    **dict.fromkeys(("lag", "diff"), Signature("vp", {"x": "v", "k": "p"}, "same")),
    **dict.fromkeys(("log", "log2", "log10", "log1p", "exp", "sqrt", "abs"), Signature("n")),
    **dict.fromkeys(CONTRASTS, _CONTRAST),
    **{f"np.{name}": Signature("n" * getattr(np, name).nin) for name in _ELEMENTWISE.split()},
    **dict.fromkeys(("round", "np.round", ".round"), _ROUND),
    "np.where": Signature("vvv", gives="same"),
    "np.clip": Signature("nnn", _keywords("n", "a_min a_max")),
    "np.nan_to_num": Signature("n", _keywords("n", "nan posinf neginf")),
    "np.interp": Signature("cll", _keywords("n", "left right period")),
    "np.digitize": Signature("cl", {"bins": "l", "right": "p"}),
    "np.array": Signature("l", gives="same"),
    "pd.cut": Signature(
        "clpp", {"bins": "l", **_keywords("p", "right labels include_lowest ordered")}, "labels"
    ),
    "pd.Categorical": Signature("cpp", _keywords("p", "categories ordered"), "labels"),
    "pd.Timestamp": Signature("ppp", {"tz": "p"}),
    "pd.Timedelta": Signature("pp", _keywords("p", "unit weeks days hours minutes seconds")),
    "pd.to_datetime": Signature("v", _keywords("p", "format utc dayfirst")),
    **dict.fromkeys(("pd.isna", "pd.notna", ".isna", ".notna", ".isnull", ".notnull"), _TEST),
    **dict.fromkeys(("np.isin", ".isin"), Signature("cl")),
    **{f".{name}": Signature("nn") for name in _ARITHMETIC_METHODS},
    **{f".{name}": Signature("cv") for name in ["eq", "ne", "lt", "le", "gt", "ge"]},
    ".abs": Signature("n"),
    ".clip": Signature("vvv", _keywords("v", "lower upper"), "same"),
    ".between": Signature("cvvp", {"inclusive": "p"}),
    ".fillna": Signature("cv", {"value": "v"}, "same"),
    ".combine_first": Signature("cc", gives="same"),
    **dict.fromkeys((".where", ".mask"), Signature("cvv", {"other": "v"}, "same")),
    ".map": Signature("cl", {"na_action": "p"}, "same"),
    ".replace": Signature("cpp", gives="same"),
    ".astype": Signature("cp"),
    **{f".str.{name}": _RELABEL for name in ["lower", "upper", "title", "strip"]},
    **{f".str.{name}": Signature("cp", {"na": "p"}) for name in ("startswith", "endswith")},
    ".str.contains": Signature("cp", _keywords("p", "case na regex")),
    ".str.slice": Signature("cpp", _keywords("p", "start stop"), "labels"),
    ".str.len": _TEST,
    ".dt.total_seconds": _TEST,
    **dict.fromkeys((".dt.day_name", ".dt.month_name"), _RELABEL),
}


class UntrustedError(PdregError):
    """Its message is the part of an expression that is refused."""


def is_zone(name: object) -> bool:
    return isinstance(name, str) and _ZONE.fullmatch(name) is not None


def check_trusted(
    tokens: Sequence[Token],
    columns: Mapping[str, bool],
    parameters: Mapping[str, object],
    from_env: Collection[str],
    fills_labels: bool,
) -> None:
    """`columns` says of each whether it holds numbers. The names `from_env` are the caller's.

    `fills_labels` says that an `impute` in it has learned a label, and so may give text.
    """
    words, quoted = [], {}
    for place, token in enumerate(tokens):
        words.append(token.text if token.column is None else f"_pdreg_quoted_{place}")
        if token.column is not None:
            quoted[words[-1]] = columns.get(token.column, False)
        elif token.text.startswith("_pdreg"):  # it could stand for one thing here and another later
            raise UntrustedError(token.text)
    parsed = ast.parse(" ".join(words), mode="eval").body
    try:
        _Judge({**columns, **quoted}, parameters, from_env, fills_labels).sort_of(parsed)
    except UntrustedError as error:
        shown = re.sub(r"_pdreg_quoted_(\d+)", lambda found: tokens[int(found[1])].text, str(error))
        raise UntrustedError(shown) from None


def _sort_of_value(value: object) -> Sort:
    if isinstance(value, Mapping | pd.Series):
        value = [own for _, own in value.items()]
    if isinstance(value, list | tuple | set | np.ndarray):
        return _collection([_sort_of_value(own) for own in value])
    if isinstance(value, str | bytes) and len(value) > LONGEST_TEXT:
        raise UntrustedError(f"a text of {len(value):,} characters")
    is_number = isinstance(value, numbers.Real | np.bool_ | pd.Timestamp | pd.Timedelta)
    if isinstance(value, int) and abs(value) >= _LARGEST_INTEGER:
        is_number = False
    return Sort("scalar", is_number or value is None, value)


def _collection(items: Sequence[Sort]) -> Sort:
    """One of lists holds no numbers: `map` could hand those out, for `*` to repeat."""
    return Sort("parameter", all(item.is_number and item.shape == "scalar" for item in items))


class _Judge:
    """It reads names as `syntax.py` does: what is called is a function, and a column comes next."""

    def __init__(
        self,
        columns: Mapping[str, bool],
        parameters: Mapping[str, object],
        from_env: Collection[str],
        fills_labels: bool,
    ) -> None:
        self._columns = columns
        self._parameters = parameters
        self._sorts = {name: _sort_of_value(value) for name, value in parameters.items()}
        self._fills_labels = fills_labels
        self._from_env = from_env

    def sort_of(self, node: ast.expr) -> Sort:
        sort = self._sort_if_trusted(node)
        if sort is None:
            raise UntrustedError(ast.unparse(node))
        return sort

    def _sort_if_trusted(self, node: ast.expr) -> Sort | None:
        match node:
            case ast.Constant(value):
                return _sort_of_value(value)
            case ast.Name(name):
                return self._name(name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._literal(items)
            case ast.Dict(keys, values) if None not in keys:
                return self._literal(list(filter(None, keys))) and self._literal(values)
            case ast.UnaryOp(sign, operand):
                return self._operator(type(sign), [operand])
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self._operator(type(sign), [left, right])
            case ast.Attribute(ast.Name("np"), name):
                return _sort_of_value(getattr(np, name)) if name in _NUMPY_CONSTANTS else None
            case ast.Attribute():
                owner, accessor = _owner_of(node)
                is_known = node.attr in _PROPERTIES.get(accessor, ())
                if is_known and _is_column(sort := self.sort_of(owner)):
                    return _NUMBERS if accessor else sort
            case ast.Subscript(ast.Attribute(owner, "str"), place):
                is_trusted = _is_column(self.sort_of(owner)) and self._is_position(place)
                return Sort("column", False) if is_trusted else None
            case ast.Subscript(ast.Name(name), ast.Constant(key)) if name not in self._columns:
                table: Any = self._parameters.get(name)
                return None if table is None else _sort_of_value(table[key])
            case ast.Call():
                return self._call(node)
        return None

    def _name(self, name: str) -> Sort | None:
        if name in self._columns:
            return Sort("column", self._columns[name])
        if name in self._parameters:
            return self._sorts[name]
        if name in self._from_env:
            return Sort("parameter", True)
        if name in CONTRASTS or name in ("int", "float", "bool", "str"):
            return Sort("parameter", False, name)
        return None

    def _literal(self, items: Sequence[ast.expr]) -> Sort | None:
        sorts = [self.sort_of(item) for item in items]
        if any(sort.is_per_row for sort in sorts):
            return None
        for item, sort in zip(items, sorts, strict=True):
            if sort.shape != "scalar" and not isinstance(item, ast.List | ast.Tuple):
                return None  # a long list could be named over and over
        return _collection(sorts)

    def _is_position(self, node: ast.expr) -> bool:
        parts = [node.lower, node.upper, node.step] if isinstance(node, ast.Slice) else [node]
        return all(self.sort_of(part).shape == "scalar" for part in parts if part is not None)

    def _operator(self, sign: type[ast.AST], operands: list[ast.expr]) -> Sort | None:
        sorts = [self.sort_of(operand) for operand in operands]
        shape = _common_shape(sorts)
        are_numbers = all(sort.is_number for sort in sorts)
        if shape is None or any(sort.shape == "parameter" for sort in sorts):
            return None
        if sign in _COMPARISONS:
            return Sort(shape, True)
        if (sign not in _ARITHMETIC and sign not in _LOGICAL) or (
            sign in _GROWING and not are_numbers
        ):
            return None
        if shape != "scalar" or sign in _LOGICAL:
            return Sort(shape, are_numbers)
        if not all(isinstance(sort.value, numbers.Real) for sort in sorts):
            return None if sign is ast.Pow else Sort(shape, are_numbers)
        try:  # in floats, which overflow where Python's integers would grow without end
            result = _ARITHMETIC[sign](*(float(sort.value) for sort in sorts))
        except ArithmeticError:
            return None
        are_integers = all(isinstance(sort.value, int) for sort in sorts)
        if are_integers and sign is not ast.Div and result.is_integer():
            result = int(result)
        return _sort_of_value(result)

    def _call(self, node: ast.Call) -> Sort | None:
        name, owners = self._callee(node.func)
        by_keyword = {own.arg or "**": self.sort_of(own.value) for own in node.keywords}
        by_position = [self.sort_of(own) for own in (*owners, *node.args)]
        sorts = [*by_position, *by_keyword.values()]
        if name in self._from_env and isinstance(node.func, ast.Name):
            return _NUMBERS if any(sort.is_per_row for sort in sorts) else Sort("scalar", True)
        signature = FUNCTIONS.get(name)
        if signature is None or len(by_position) > len(signature.takes):
            return None
        if owners and not _is_column(by_position[0]):
            return None
        letters = signature.takes[: len(by_position)]
        letters += "".join(signature.keywords.get(keyword, "-") for keyword in by_keyword)
        are_taken = all(map(_is_taken, letters, sorts, strict=True))
        if not are_taken or not _is_bounded(name, sorts, by_keyword):
            return None
        if name == "impute" and self._fills_labels:
            signature = signature._replace(gives="labels")
        return _result(name, signature, sorts)

    def _callee(self, node: ast.expr) -> tuple[str, list[ast.expr]]:
        """Its name in `FUNCTIONS`, and its owner if it is a method."""
        match node:
            case ast.Name(name):
                return name, []
            case ast.Attribute(ast.Name(module), name) if module == "np" or (
                module == "pd" and self._name(module) is None
            ):
                return f"{module}.{name}", []
            case ast.Attribute():
                owner, accessor = _owner_of(node)
                return f".{accessor}.{node.attr}" if accessor else f".{node.attr}", [owner]
        return "", []


def _owner_of(node: ast.Attribute) -> tuple[ast.expr, str]:
    """Of `day.dt.year`, that is `day` and "dt"."""
    if isinstance(node.value, ast.Attribute) and node.value.attr in ("dt", "str"):
        return node.value.value, node.value.attr
    return node.value, ""


def _is_column(sort: Sort | None) -> bool:
    return sort is not None and sort.shape == "column"


def _is_taken(letter: str, sort: Sort) -> bool:
    return {
        "v": sort.shape != "parameter",
        "n": sort.shape != "parameter" and sort.is_number,
        "m": sort.is_per_row and sort.is_number,
        "c": sort.shape == "column",
        "p": not sort.is_per_row,
        "l": sort.shape == "parameter" and sort.value is None,
    }.get(letter, False)


def _is_bounded(name: str, sorts: list[Sort], by_keyword: Mapping[str, Sort]) -> bool:
    """The arguments whose values could make a listed function slow, large or open a file."""
    second = sorts[1].value if len(sorts) > 1 else 0
    if name.endswith("round"):
        return isinstance(second, numbers.Real) and abs(float(second)) <= _MOST_DIGITS
    if name == ".astype":
        return isinstance(second, str) and second in (*_DTYPES, *_LABEL_DTYPES)
    if name == ".str.contains":  # alternatives are the only pattern that cannot backtrack for long
        return isinstance(second, str) and re.fullmatch(r"[\w |,/'-]*", second) is not None
    return "tz" not in by_keyword or is_zone(by_keyword["tz"].value)


def _common_shape(sorts: Sequence[Sort]) -> str | None:
    """None if a matrix meets a column, which numpy may take for a row."""
    shapes = {sort.shape for sort in sorts if sort.is_per_row}
    return None if len(shapes) > 1 else next(iter(shapes), "scalar")


def _result(name: str, signature: Signature, sorts: list[Sort]) -> Sort | None:
    if signature.gives in ("matrix", "parameter"):
        return Sort(signature.gives, signature.gives == "matrix")
    shape = "parameter" if name == "np.array" else _common_shape(sorts)
    if shape is None:
        return None
    if signature.gives == "first":
        return Sort(shape, sorts[0].is_number, sorts[0].value) if sorts else None
    if name == ".astype":
        return Sort(shape, sorts[1].value in _DTYPES)
    if signature.gives == "same":
        given = sorts[1:] if name == ".map" else sorts
        return Sort(shape, all(sort.is_number for sort in given))
    return Sort(shape, signature.gives == "numbers")
