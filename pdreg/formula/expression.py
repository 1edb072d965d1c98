"""One Python expression of a formula: its name, and the columns and other names that it reads.

An expression holds only text, so that it pickles. Its tree is parsed from that text on demand.
A name in backticks is no Python, so in the code it is replaced by an identifier of ours:

    log(`unit price`)    code: log ( _pdreg_column_0_ )    name: log(`unit price`)
"""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import patsy

from pdreg.errors import PdregError
from pdreg.formula.syntax import FunctionName, Node, ParameterName, tree_of
from pdreg.formula.tokens import Token, fault, is_plain, spelled

_STAND_IN = re.compile(r"_pdreg_column_\d+_")


@dataclass(frozen=True)
class Expression:
    name: str  # as patsy would name it
    key: str  # the same for every spelling
    columns: tuple[tuple[str, str], ...]  # each identifier that is a column, and that column
    code: str | None = None  # None for a bare column
    functions: tuple[str, ...] = ()  # the names that it calls
    parameters: tuple[str, ...] = ()  # the other names that it reads
    is_call: bool = False  # it is one call, and so needs no brackets inside a longer expression

    @property
    def column_names(self) -> list[str]:
        return list(dict.fromkeys(column for _, column in self.columns))

    @property
    def as_levels(self) -> str | None:
        """The column, if it is just one, or one inside `C(column, ...)`."""
        identifier, column = self.columns[0]
        declared = (f"C ( {identifier} ,", f"C ( {identifier} )")
        is_declared = self.is_call and (self.code or "").startswith(declared)
        return column if self.code is None or is_declared else None

    @property
    def tree(self) -> Node:
        assert self.code is not None
        return tree_of(self.code, self.columns)


def bare(column: str, name: str | None = None) -> Expression:
    key = spelled(column)
    return Expression(name or key, key, ((column, column),))


def analyse(formula: str, tokens: Sequence[Token], names: Collection[str]) -> Expression:
    """The expression that some tokens of a formula spell, over a frame of these columns."""
    first = tokens[0]
    if len(tokens) == 1 and first.column is not None:
        return bare(first.column, _as_named(first))
    if len(tokens) == 1 and first.kind == "name" and is_plain(first.text):
        return bare(first.text)
    try:
        return _computed(tokens, names)
    except PdregError as error:
        message = str(error)
    except (SyntaxError, ValueError, patsy.PatsyError) as error:
        reason = getattr(error, "msg", None) or getattr(error, "message", error)
        message = f"This is not a Python expression ({reason}). Is an operator such as '+' missing?"
    raise fault(formula, first.start, tokens[-1].end, message)


def _computed(tokens: Sequence[Token], names: Collection[str]) -> Expression:
    quoted: dict[str, Token] = {}
    words = []
    for token in tokens:
        if token.column is not None:
            words.append(f"_pdreg_column_{len(quoted)}_")
            quoted[words[-1]] = token
        elif token.kind == "name" and not (token.text.isascii() or is_plain(token.text)):
            raise SyntaxError("Python would read a name in it as another")
        else:
            words.append(token.text)
    code = " ".join(words)
    parsed = ast.parse(code, mode="eval").body
    _refuse_formula_syntax(parsed)

    identifiers = [part.id for part in ast.walk(parsed) if isinstance(part, ast.Name)]
    candidates = {name: name for name in identifiers if name in names}
    candidates |= {stand_in: token.column or "" for stand_in, token in quoted.items()}
    tree = tree_of(code, tuple(candidates.items()))
    # A candidate may turn out to be a function, or the parameter of a lambda.
    read = tree.columns
    columns = [pair for pair in candidates.items() if pair[1] in read]
    columns.sort(key=lambda pair: read.index(pair[1]))

    tidy = _spaced_as_by_patsy(words)
    return Expression(
        name=_STAND_IN.sub(lambda match: _respelled(match[0], quoted, keep_q=True), tidy),
        key=_STAND_IN.sub(lambda match: _respelled(match[0], quoted, keep_q=False), tidy),
        columns=tuple(columns),
        code=code,
        functions=_distinct([node.name for node in tree.walk() if isinstance(node, FunctionName)]),
        parameters=_distinct(
            [node.name for node in tree.walk() if isinstance(node, ParameterName)]
        ),
        is_call=isinstance(parsed, ast.Call) and isinstance(parsed.func, ast.Name),
    )


def _spaced_as_by_patsy(words: Sequence[str]) -> str:
    """patsy would space the inside of an f-string too, so it sees no text."""
    texts = iter([word for word in words if _is_text(word)])
    skeleton = " ".join("''" if _is_text(word) else word for word in words)
    return re.sub("''", lambda _: next(texts), patsy.EvalFactor(skeleton).name())


def _is_text(word: str) -> bool:
    return word.endswith(("'", '"'))


def _refuse_formula_syntax(parsed: ast.expr) -> None:
    """Refuse what Python could run, but was meant as another library's formula."""
    if isinstance(parsed, ast.BinOp) and isinstance(parsed.op, ast.BitOr):
        raise PdregError(
            "'|' has no meaning inside brackets, and there are no random effects. Absorb a factor "
            "with 'y ~ x | g', fit each group with by='g', or write I(a | b) for a logical or."
        )
    if isinstance(parsed, ast.Tuple):
        raise PdregError("Terms are joined by '+', not by commas.")


def _as_named(token: Token) -> str:
    """A quoted column in a coefficient's name. `Q("x")` stays as it was typed, as in patsy."""
    return token.text if token.text.startswith("Q") else spelled(token.column or "")


def _respelled(stand_in: str, quoted: dict[str, Token], keep_q: bool) -> str:
    if stand_in not in quoted:  # a name of the user's that looks like one of ours
        return stand_in
    token = quoted[stand_in]
    return _as_named(token) if keep_q else spelled(token.column or "")


def _distinct(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
