"""An expression as a small tree, in which columns, operators and calls can be told apart.

    log(x + shift).fillna(0)

    MethodCall "fillna"
        Call
            FunctionName "log"
            Operator np.add
                ColumnName "x"
                ParameterName "shift"
        Constant 0

Any other Python, such as a subscript, a list or a lambda, is a `Python` node: a compiled function
of its children. So the interpreter needs few cases, and still the whole language can be used.
"""

import ast
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pdreg.formula.tuning import CACHED_EXPRESSIONS

# The ways to pass an argument, besides by a keyword.
POSITIONAL = ""
STARRED = "*"
DOUBLE_STARRED = "**"

_UFUNCS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.invert,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_LITERALS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
# Python decides whether and when the parts of these run, so they cannot be evaluated beforehand.
_DEFERRED = (
    ast.Lambda,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
    ast.BoolOp,
    ast.JoinedStr,
)


@dataclass(frozen=True, eq=False)
class Node:
    children: tuple[Node, ...]

    def walk(self) -> Iterator[Node]:
        """This node and all below it, from left to right."""
        waiting: list[Node] = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += reversed(node.children)

    @property
    def columns(self) -> list[str]:
        return [node.name for node in self.walk() if isinstance(node, ColumnName)]


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: object


@dataclass(frozen=True, eq=False)
class ColumnName(Node):
    name: str


@dataclass(frozen=True, eq=False)
class ParameterName(Node):
    """A name of the caller's, or one of ours such as `np` or `Sum`, that is not being called."""

    name: str


@dataclass(frozen=True, eq=False)
class FunctionName(Node):
    """A name that is being called, and so is no column even if one is named so."""

    name: str


@dataclass(frozen=True, eq=False)
class Operator(Node):
    ufunc: np.ufunc


@dataclass(frozen=True, eq=False)
class Attribute(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Call(Node):
    """The children are the function, which reads no column, and then its arguments."""

    passing: tuple[str, ...]  # for each argument, its keyword or one of the ways above
    text: str  # a stateful transform's state is kept under this


@dataclass(frozen=True, eq=False)
class MethodCall(Node):
    """The children are an object that is made of columns, and then the method's arguments."""

    passing: tuple[str, ...]
    name: str


@dataclass(frozen=True, eq=False)
class Conditional(Node):
    """`a if test else b`. The children are the test, `a` and `b`."""


@dataclass(frozen=True, eq=False)
class Python(Node):
    function: Callable[..., object]  # of the children's values
    is_literal: bool  # it only puts them in a list, a tuple, a set or a dict


@functools.lru_cache(maxsize=CACHED_EXPRESSIONS)
def tree_of(code: str, columns: tuple[tuple[str, str], ...]) -> Node:
    """The tree of some code, given each of its identifiers that is a column, with that column."""
    parsed = ast.parse(code, mode="eval").body
    for part in ast.walk(parsed):
        if isinstance(part, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            raise SyntaxError("it cannot assign, await or yield")
    return _Builder(dict(columns)).build(parsed)


class _Builder:
    """Makes our nodes from Python's."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        self._columns = columns

    def build(self, source: ast.expr) -> Node:
        match source:
            case ast.Constant(value):
                return Constant((), value)
            case ast.Name(name) if name in self._columns:
                return ColumnName((), self._columns[name])
            case ast.Name(name):
                return ParameterName((), name)
            case ast.Attribute(ast.Name("np"), name) if hasattr(np, name):
                return Attribute((ParameterName((), "np"),), name)  # even beside a column `np`
            case ast.Attribute(owner, name):
                return Attribute((self.build(owner),), name)
            case ast.UnaryOp(operator, operand) if type(operator) in _UFUNCS:
                return Operator((self.build(operand),), _UFUNCS[type(operator)])
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
                type(operator) in _UFUNCS
            ):
                return Operator((self.build(left), self.build(right)), _UFUNCS[type(operator)])
            case ast.IfExp(test, if_true, if_false):
                return Conditional((self.build(test), self.build(if_true), self.build(if_false)))
            case ast.Call(ast.Name("I"), [argument], []) if not isinstance(argument, ast.Starred):
                return self.build(argument)  # I() only shields arithmetic from the formula
            case ast.Call():
                return self._call(source)
        return self._python(source)

    def _call(self, source: ast.Call) -> Node:
        text = ast.unparse(source)  # now, since building the children rewrites the source
        arguments = []
        passing = []
        for argument in source.args:
            if isinstance(argument, ast.Starred):
                arguments.append(self.build(argument.value))
                passing.append(STARRED)
            else:
                arguments.append(self.build(argument))
                passing.append(POSITIONAL)
        for keyword in source.keywords:
            if keyword.arg in passing and keyword.arg is not None:
                raise SyntaxError(f"keyword argument repeated: {keyword.arg}")
            arguments.append(self.build(keyword.value))
            passing.append(keyword.arg or DOUBLE_STARRED)

        function: Node
        if isinstance(source.func, ast.Name):
            function = FunctionName((), source.func.id)
        else:
            function = self.build(source.func)
        if not function.columns:
            return Call((function, *arguments), tuple(passing), text)
        if isinstance(function, Attribute):
            return MethodCall((*function.children, *arguments), tuple(passing), function.name)
        return MethodCall((function, *arguments), tuple(passing), "__call__")

    def _python(self, source: ast.expr) -> Node:
        is_deferred = isinstance(source, _DEFERRED)
        extractor = _FreeNames(self) if is_deferred else _Parts(self)
        body = ast.unparse(extractor.generic_visit(source))
        parameters = ", ".join(map(_parameter, range(len(extractor.children))))
        function = eval(compile(f"lambda {parameters}: ({body})", "<formula>", "eval"), {})
        return Python(tuple(extractor.children), function, isinstance(source, _LITERALS))


def _parameter(number: int) -> str:
    return f"_pdreg_child_{number}"


class _Extractor(ast.NodeTransformer):
    """Takes a `Python` node's children out of its source, and leaves a parameter for each."""

    def __init__(self, builder: _Builder) -> None:
        self.builder = builder
        self.children: list[Node] = []

    def extracted(self, child: Node) -> ast.Name:
        self.children.append(child)
        return ast.Name(_parameter(len(self.children) - 1), ast.Load())


class _Parts(_Extractor):
    """The children are its own expressions: `table` and `k + 1` in `table[k + 1]`."""

    def visit(self, node: ast.AST) -> ast.AST:
        is_punctuation = isinstance(node, ast.Slice | ast.Starred | ast.Tuple)
        if isinstance(node, ast.expr) and not is_punctuation:
            return self.extracted(self.builder.build(node))
        return self.generic_visit(node)


class _FreeNames(_Extractor):
    """The children are the names that it does not bind: `log` and `x` in `[log(v) for v in x]`."""

    _bound: frozenset[str] = frozenset()

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return node if node.id in self._bound else self.extracted(self.builder.build(node))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or node.func.id in self._bound:
            return self.generic_visit(node)
        node.func = self.extracted(FunctionName((), node.func.id))
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        outer = self._bound
        loops: list[ast.comprehension] = getattr(node, "generators", [])
        if loops:  # the first iterable is outside the loops' scope, as in `[x for x in x]`
            first_iterable = self.visit(loops[0].iter)
            loops[0].iter = ast.Constant(None)
        self._bound = outer | _names_bound_by(node)
        super().generic_visit(node)
        self._bound = outer
        if loops:
            loops[0].iter = first_iterable
        return node


def _names_bound_by(node: ast.AST) -> set[str]:
    """The parameters of a lambda, or the loop variables of a comprehension."""
    if isinstance(node, ast.Lambda):
        return {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
    names = set()
    for loop in getattr(node, "generators", []):
        names |= {part.id for part in ast.walk(loop.target) if isinstance(part, ast.Name)}
    return names
