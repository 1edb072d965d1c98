"""The terms of a formula's right-hand side.

patsy does the algebra of terms, on a skeleton in which each expression is a short name. Reading
the text ourselves first adds `.`, backticks and `^`, keeps long sums from overflowing patsy's
recursion, and lets us refuse a formula that would explode before it does.
"""

import functools
import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import patsy

from pdreg.errors import PdregError
from pdreg.formula.expression import Expression, analyse, bare
from pdreg.formula.tokens import Token, fault, spelled
from pdreg.options import MAX_COLUMNS, check_width
from pdreg.sources.table import unknown_column

Term = tuple[str, ...]  # the keys of its factors
_OPERATORS = {"+", "-", "*", "/", ":", "**", "~"}
_MOST_EXPANDED = 3 * MAX_COLUMNS  # our count of terms is from above: `.*.` makes each twice


class _Node(NamedTuple):
    skeleton: str
    terms: int  # no fewer than it expands to
    start: int
    end: int
    has_number: bool = False  # a 0 or 1, whose meaning depends on its place in a sum


class TermReader:
    """Recursive descent over patsy's operators, from the loosest to the tightest."""

    def __init__(self, text: str, names: Sequence[str], reserved: Sequence[str]) -> None:
        self._text, self._names, self._reserved = text, dict.fromkeys(names), set(reserved)
        self._numbers: dict[str, int] = {}
        self.expressions: dict[str, Expression] = {}

    def terms(self, tokens: list[Token]) -> tuple[tuple[Term, ...], bool]:
        self._tokens = [*tokens, Token("end", "", len(self._text), len(self._text))]
        self._place = 0
        node = self._sum()
        if self._next.kind != "end":
            raise self._fault(self._next, "An operator such as '+' is missing before this.")
        numbered, intercept = _expand(node.skeleton)
        check_width(len(numbered), f"{self._text[node.start : node.end][:100].strip()!r}")
        keys = list(self.expressions)
        return tuple(tuple(keys[number] for number in term) for term in numbered), intercept

    def expression(self, tokens: Sequence[Token]) -> Expression:
        expression = analyse(self._text, tokens, self._names)
        for _, column in expression.columns:
            if column not in self._names:
                raise unknown_column(column, self._names)
        if not expression.columns:
            self._refuse_constant(tokens, expression)
        return expression

    def _refuse_constant(self, tokens: Sequence[Token], expression: Expression) -> None:
        for token in tokens:
            if token.kind == "number" and token.text in self._names:
                message = f"The column {token.text!r} needs backticks: write {spelled(token.text)}."
                raise self._fault(token, message)
        for name in expression.names:
            if name not in ("np", "pd"):
                raise unknown_column(name, self._names)
        raise fault(
            self._text,
            tokens[0].start,
            tokens[-1].end,
            "This uses no column of the frame. Name columns without quotes, or in backticks, "
            "and put arithmetic inside I().",
        )

    @property
    def _next(self) -> Token:
        return self._tokens[self._place]

    def _take(self, *operators: str) -> str:
        token = self._next
        if token.kind != "operator" or token.text not in operators:
            return ""
        self._place += 1
        return token.text

    def _fault(self, where: Token | _Node, message: str) -> PdregError:
        return fault(self._text, where.start, where.end, message)

    def _joined(self, left: _Node, right: _Node, skeleton: str, count: int) -> _Node:
        if count > _MOST_EXPANDED:
            check_width(count, repr(self._text[left.start : right.end][:100]))
        return _Node(skeleton, count, left.start, right.end, left.has_number or right.has_number)

    def _sum(self) -> _Node:
        parts = [(self._take("+", "-"), self._product())]
        while sign := self._take("+", "-"):
            parts.append((sign, self._product()))
        skeleton = parts[0][0] + parts[0][1].skeleton
        for (sign, in_place), run in groupby(parts[1:], lambda part: (part[0], part[1].has_number)):
            skeletons = [node.skeleton for _, node in run]
            skeleton += "".join(
                sign + one for one in (skeletons if in_place else [_tree(skeletons)])
            )
        count = sum(node.terms for _, node in parts)
        node = self._joined(parts[0][1], parts[-1][1], skeleton, count)
        return node._replace(has_number=any(part.has_number for _, part in parts))

    def _product(self) -> _Node:
        left = self._interaction()
        while operator := self._take("*", "/"):
            right = self._interaction()
            self._refuse_square(left, right)
            count = left.terms + right.terms + (operator == "*") * left.terms * right.terms
            left = self._joined(left, right, left.skeleton + operator + right.skeleton, count)
        return left

    def _interaction(self) -> _Node:
        left = self._power()
        while self._take(":"):
            right = self._power()
            self._refuse_square(left, right)
            skeleton = f"{left.skeleton}:{right.skeleton}"
            left = self._joined(left, right, skeleton, left.terms * right.terms)
        return left

    def _power(self) -> _Node:
        base = self._operand()
        while self._take("**"):
            token = self._next
            if not (token.text.isdecimal() and len(token.text) < 9 and int(token.text)):
                raise self._fault(
                    token, "A power of terms must be a whole number. For arithmetic, use I()."
                )
            self._place += 1
            power = _Node(str(int(token.text)), 0, token.start, token.end)
            if base.terms == 1 and not base.has_number and token.text != "1":
                raise self._vanishing(base, power, token.text)
            count = 0
            for size in range(1, min(int(token.text), base.terms) + 1):
                count += math.comb(base.terms, size)
                check_width(count, repr(self._text[base.start : token.end][:100]))
            base = self._joined(base, power, f"{base.skeleton}**{power.skeleton}", count)
        return base

    def _refuse_square(self, left: _Node, right: _Node) -> None:
        if left.terms == 1 and left.skeleton == right.skeleton and not left.has_number:
            raise self._vanishing(left, right, "2")

    def _vanishing(self, base: _Node, last: _Node, power: str) -> PdregError:
        name = self._text[base.start : base.end]
        message = (
            f"In a formula this means just {name}: operators combine terms, not numbers. "
            f"For the power, write I({name}**{power}) or poly({name}, {power})."
        )
        return fault(self._text, base.start, last.end, message)

    def _operand(self) -> _Node:
        first = self._next
        if sign := self._take("+", "-"):
            inner = self._operand()
            return inner._replace(skeleton=f"{sign}{inner.skeleton}", has_number=True)
        if self._take("("):
            inner, closing = self._sum(), self._next
            if not self._take(")"):
                raise self._fault(closing, "An operator such as '+' is missing before this.")
            return inner._replace(
                skeleton=f"({inner.skeleton})", start=first.start, end=closing.end
            )
        tokens = self._python_tokens()
        if not tokens:
            raise self._fault(first, "A term is missing here. Add one, or remove the operator.")
        if len(tokens) == 1 and first.text in ("0", "1"):
            return _Node(first.text, 1, first.start, first.end, has_number=True)
        if len(tokens) == 1 and first.text == ".":
            rest = [self._named(bare(name)) for name in self._names if name not in self._reserved]
            check_width(len(rest), "'.'")
            return _Node(_tree(rest) if rest else "(v0-v0)", len(rest), first.start, first.end)
        return _Node(self._named(self.expression(tokens)), 1, first.start, tokens[-1].end)

    def _python_tokens(self) -> list[Token]:
        start, depth = self._place, 0
        while (token := self._next).kind != "end":
            if token.kind == "operator":
                if not depth and (token.text in _OPERATORS or token.text == ")"):
                    break
                depth += (token.text in "([{") - (token.text in ")]}")
            self._place += 1
        return self._tokens[start : self._place]

    def _named(self, expression: Expression) -> str:
        self.expressions.setdefault(expression.key, expression)
        return f"v{self._numbers.setdefault(expression.key, len(self._numbers))}"


def _tree(skeletons: Sequence[str]) -> str:
    """A sum, bracketed so that its depth is the logarithm of its length."""
    if len(skeletons) <= 8:
        return f"({'+'.join(skeletons)})"
    half = len(skeletons) // 2
    return f"({_tree(skeletons[:half])}+{_tree(skeletons[half:])})"


@functools.lru_cache(maxsize=256)
def _expand(skeleton: str) -> tuple[list[tuple[int, ...]], bool]:
    """The terms, as the numbers of their expressions, and whether there is an intercept."""
    try:
        terms = patsy.ModelDesc.from_formula(skeleton).rhs_termlist
    except patsy.PatsyError as error:
        message = f"The formula's terms do not combine: {error.message}. For arithmetic, use I()."
    else:
        numbered = [tuple(int(factor.name()[1:]) for factor in term.factors) for term in terms]
        return sorted(filter(None, numbered), key=len), () in numbered
    raise PdregError(message)
