"""Editing a formula, as `update` does. A dot stands for that side of the old formula:

y ~ 0 + x    edited by    log(.) ~ . + z    is read as    log(y) ~ 0 + (x) + z

Such an edit keeps the absorbed factors, unless it has a `|` of its own. After that, a dot stands
for the old factors, and `| 0` removes them.
"""

from collections.abc import Mapping, Sequence

from pdreg.formula.environment import ABSENT, Environment
from pdreg.formula.parse import Formula, parse, split_at_bar, split_sides
from pdreg.formula.tokens import Token, tokenize
from pdreg.formula.variable import Variable


class NamesInEdit(Environment):
    """The caller's values for the names that they wrote, and the old ones for what a dot brings.

    `log(.)` makes a new expression of old text, which may have come from a file. Its names must
    keep their meaning, and a column that the new frame lacks must not become a caller's variable.
    """

    def __init__(self, edit: str, old: Mapping[str, Variable], callers: Environment) -> None:
        self._written = {token.text for token in tokenize(edit)}
        self._callers = callers
        self._old: dict[str, object] = {}
        for variable in old.values():
            self._old |= {**variable.parameters, **variable.functions}

    def find(self, name: str) -> object:
        return self._callers.find(name) if name in self._written else self._old.get(name, ABSENT)


def edited(
    old: Formula, text: str, names: tuple[str, ...], reserved: tuple[str, ...]
) -> tuple[Formula, set[str]]:
    """The new formula, and the keys of the variables that it inherits from the old one."""
    if text.strip().startswith("~"):
        text = f". {text.strip()}"
    left, right = split_sides(text)
    right, after = split_at_bar(right)
    left_dots = _dots(left)
    right_dots = _dots(right)
    inherited = set()
    # The right side is edited first, so that the places of the tokens on the left stay true.
    if right_dots and not after:
        text += old.absorbed_text
    if old.absorbed:
        text = _replaced(text, _dots(after), old.absorbed_text.removeprefix(" | "))
    if right_dots:
        inherited |= {key for term in old.terms for key in term}
        text = _replaced(text, right_dots, f"({' + '.join(old.term_names) or '1'})")
        if not old.intercept:  # this goes first, where a later `+ 1` can undo it
            start = right[0].start
            removal = "0 " if right[0].text in ("+", "-") else "0 + "
            text = text[:start] + removal + text[start:]
    if left_dots:
        inherited.add(old.response)
        response = old.expressions[old.response]
        needs_brackets = response.code is not None and not response.is_call and len(left) > 1
        text = _replaced(text, left_dots, f"({response.name})" if needs_brackets else response.name)
    formula = parse(text, names, reserved)
    if left_dots or right_dots:
        formula = formula.with_terms(formula.terms)  # written out, without the brackets
    return formula, inherited


def _dots(tokens: Sequence[Token]) -> list[Token]:
    """The dots that stand alone, and not before an attribute."""
    dots = []
    for place, token in enumerate(tokens):
        is_before_name = place + 1 < len(tokens) and tokens[place + 1].kind == "name"
        if token.text == "." and not is_before_name:
            dots.append(token)
    return dots


def _replaced(text: str, tokens: Sequence[Token], replacement: str) -> str:
    for token in reversed(tokens):
        text = text[: token.start] + replacement + text[token.end :]
    return text
