"""The terms of a formula's right-hand side.

patsy does the algebra of terms, on a skeleton in which each expression is a short name. Reading
the text ourselves first adds `.`, backticks and `^`, keeps long sums from overflowing patsy's
recursion, and lets us refuse a formula that would explode before it does.

    log(x) * (g + `unit price`) - 1    has the skeleton    v0*(v1+(v2))-1
"""

import functools
import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import patsy

from pdreg.errors import PdregError
from pdreg.formula.expression import Expression, analyse, bare
from pdreg.formula.tokens import Token, fault, spelled
from pdreg.formula.tuning import CACHED_FORMULAS
from pdreg.options import MAX_COLUMNS, check_width
from pdreg.sources.table import unknown_column

Term = tuple[str, ...]  # the keys of its variables
_OPERATORS = {"+", "-", "*", "/", ":", "**", "~"}
_MOST_EXPANDED = 3 * MAX_COLUMNS  # our count of terms is from above: `.*.` makes each twice
_LONGEST_FLAT_SUM = 8  # patsy recurses once for each operator of a sum
_POWER = re.compile(r"\d{1,8}")  # a longer number could not be meant


class _Part(NamedTuple):
    """Some of the formula's text, as patsy will see it."""

    skeleton: str
    terms: int  # no fewer than it expands to
    start: int  # in the text
    end: int
    has_number: bool = False  # a 0 or 1, whose meaning depends on its place in a sum


class TermReader:
    """Recursive descent over patsy's operators, from the loosest to the tightest."""

    def __init__(self, text: str, names: Sequence[str], reserved: Sequence[str]) -> None:
        self._text = text
        self._names = dict.fromkeys(names)  # in order, and quick to search
        self._reserved = set(reserved)  # the columns that `.` leaves out
        self._numbers: dict[str, int] = {}  # of the expressions in the skeleton, by key
        self._tokens: list[Token] = []
        self._place = 0
        self.expressions: dict[str, Expression] = {}

    def terms(self, tokens: list[Token]) -> tuple[tuple[Term, ...], bool]:
        """The terms that these tokens spell, and whether they leave an intercept."""
        self._tokens = [*tokens, Token("end", "", len(self._text), len(self._text))]
        self._place = 0
        whole = self._sum()
        if self._next.kind != "end":
            raise self._fault(self._next, "An operator such as '+' is missing before this.")
        numbered, intercept = _expand(whole.skeleton)
        check_width(len(numbered), self._quoted(whole.start, whole.end))
        keys = list(self.expressions)
        return tuple(tuple(keys[number] for number in term) for term in numbered), intercept

    def expression(self, tokens: Sequence[Token]) -> Expression:
        expression = analyse(self._text, tokens, self._names)
        for column in expression.column_names:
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
        for name in expression.parameters:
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
        """Pass the next token and return it, if it is one of these; else return nothing."""
        token = self._next
        if token.kind != "operator" or token.text not in operators:
            return ""
        self._place += 1
        return token.text

    def _fault(self, where: Token | _Part, message: str) -> PdregError:
        return fault(self._text, where.start, where.end, message)

    def _quoted(self, start: int, end: int) -> str:
        return repr(self._text[start:end][:100].strip())

    def _joined(self, left: _Part, right: _Part, skeleton: str, count: int) -> _Part:
        if count > _MOST_EXPANDED:
            check_width(count, self._quoted(left.start, right.end))
        return _Part(skeleton, count, left.start, right.end, left.has_number or right.has_number)

    def _sum(self) -> _Part:
        signs = [self._take("+", "-")]
        parts = [self._product()]
        while sign := self._take("+", "-"):
            signs.append(sign)
            parts.append(self._product())
        count = sum(part.terms for part in parts)
        whole = self._joined(parts[0], parts[-1], _sum_skeleton(signs, parts), count)
        return whole._replace(has_number=any(part.has_number for part in parts))

    def _product(self) -> _Part:
        left = self._interaction()
        while operator := self._take("*", "/"):
            right = self._interaction()
            self._refuse_square(left, right)
            count = left.terms + right.terms
            if operator == "*":
                count += left.terms * right.terms
            left = self._joined(left, right, left.skeleton + operator + right.skeleton, count)
        return left

    def _interaction(self) -> _Part:
        left = self._power()
        while self._take(":"):
            right = self._power()
            self._refuse_square(left, right)
            skeleton = f"{left.skeleton}:{right.skeleton}"
            left = self._joined(left, right, skeleton, left.terms * right.terms)
        return left

    def _power(self) -> _Part:
        base = self._operand()
        while self._take("**"):
            token = self._next
            if not _POWER.fullmatch(token.text) or int(token.text) == 0:
                raise self._fault(
                    token, "A power of terms must be a whole number. For arithmetic, use I()."
                )
            self._place += 1
            power = _Part(str(int(token.text)), 0, token.start, token.end)
            if base.terms == 1 and not base.has_number and token.text != "1":
                raise self._vanishing(base, power, token.text)
            count = 0
            for size in range(1, min(int(token.text), base.terms) + 1):
                count += math.comb(base.terms, size)
                check_width(count, self._quoted(base.start, token.end))
            base = self._joined(base, power, f"{base.skeleton}**{power.skeleton}", count)
        return base

    def _refuse_square(self, left: _Part, right: _Part) -> None:
        if left.terms == 1 and left.skeleton == right.skeleton and not left.has_number:
            raise self._vanishing(left, right, "2")

    def _vanishing(self, base: _Part, last: _Part, power: str) -> PdregError:
        name = self._text[base.start : base.end]
        message = (
            f"In a formula this means just {name}: operators combine terms, not numbers. "
            f"For the power, write I({name}**{power}) or poly({name}, {power})."
        )
        return fault(self._text, base.start, last.end, message)

    def _operand(self) -> _Part:
        first = self._next
        if sign := self._take("+", "-"):
            inner = self._operand()
            return inner._replace(skeleton=f"{sign}{inner.skeleton}", has_number=True)
        if self._take("("):
            inner = self._sum()
            closing = self._next
            if not self._take(")"):
                raise self._fault(closing, "An operator such as '+' is missing before this.")
            return inner._replace(
                skeleton=f"({inner.skeleton})", start=first.start, end=closing.end
            )
        tokens = self._python_tokens()
        if not tokens:
            raise self._fault(first, "A term is missing here. Add one, or remove the operator.")
        if len(tokens) == 1 and first.text in ("0", "1"):
            return _Part(first.text, 1, first.start, first.end, has_number=True)
        if len(tokens) == 1 and first.text == ".":
            rest = [self._named(bare(name)) for name in self._names if name not in self._reserved]
            check_width(len(rest), "'.'")
            skeleton = _balanced_sum(rest) if rest else "(v0-v0)"  # patsy has no empty sum
            return _Part(skeleton, len(rest), first.start, first.end)
        return _Part(self._named(self.expression(tokens)), 1, first.start, tokens[-1].end)

    def _python_tokens(self) -> list[Token]:
        """The tokens of one expression: up to the formula's next operator outside brackets."""
        start = self._place
        depth = 0
        while (token := self._next).kind != "end":
            if depth == 0 and (token.text in _OPERATORS or token.text == ")"):
                break
            depth += token.nesting
            self._place += 1
        return self._tokens[start : self._place]

    def _named(self, expression: Expression) -> str:
        """The expression's short name in the skeleton."""
        if expression.key not in self.expressions:
            self._numbers[expression.key] = len(self.expressions)
            self.expressions[expression.key] = expression
        return f"v{self._numbers[expression.key]}"


def _sum_skeleton(signs: Sequence[str], parts: Sequence[_Part]) -> str:
    """A sum in which each run of parts with one sign is bracketed: `a-b-c` is `a-(b+c)`."""
    skeleton = signs[0] + parts[0].skeleton
    later = zip(signs[1:], parts[1:], strict=True)
    for (sign, has_number), run in groupby(later, _sign_and_has_number):
        skeletons = [part.skeleton for _, part in run]
        if has_number:  # brackets would change what a 0 or 1 means
            skeleton += sign + sign.join(skeletons)
        else:
            skeleton += sign + _balanced_sum(skeletons)
    return skeleton


def _sign_and_has_number(signed: tuple[str, _Part]) -> tuple[str, bool]:
    sign, part = signed
    return sign, part.has_number


def _balanced_sum(skeletons: Sequence[str]) -> str:
    """A sum, bracketed so that its depth is the logarithm of its length."""
    if len(skeletons) <= _LONGEST_FLAT_SUM:
        return f"({'+'.join(skeletons)})"
    half = len(skeletons) // 2
    return f"({_balanced_sum(skeletons[:half])}+{_balanced_sum(skeletons[half:])})"


@functools.lru_cache(maxsize=CACHED_FORMULAS)
def _expand(skeleton: str) -> tuple[list[tuple[int, ...]], bool]:
    """The terms, as the numbers of their expressions, and whether there is an intercept."""
    try:
        terms = patsy.ModelDesc.from_formula(skeleton).rhs_termlist
    except patsy.PatsyError as error:
        message = f"The formula's terms do not combine: {error.message}. For arithmetic, use I()."
    else:
        numbered = [tuple(int(factor.name()[1:]) for factor in term.factors) for term in terms]
        has_intercept = () in numbered
        return sorted((term for term in numbered if term), key=len), has_intercept
    raise PdregError(message)  # outside the handler, since patsy's errors do not pickle
