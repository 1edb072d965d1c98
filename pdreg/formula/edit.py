"""Editing a formula, as in `update(". ~ . + z")`."""

from pdreg.formula.parse import Formula, parse, split_sides
from pdreg.formula.tokens import Token


def edited(
    old: Formula, text: str, names: tuple[str, ...], reserved: tuple[str, ...]
) -> tuple[Formula, set[str]]:
    """The formula in which `.` is that side of the old one, and the factors that it inherits."""
    text = f". {text.strip()}" if text.strip().startswith("~") else text
    left, right = (_dots(side) for side in split_sides(text))
    response = old.response_name
    inherited = {key for term in old.terms for key in term} if right else set()
    # Each dot stands for the terms alone. The intercept's state goes first, where it can be undone.
    terms = f"({' + '.join(old.term_names) or '1'})"
    for dot in reversed(right):
        text = f"{text[: dot.start]}{terms}{text[dot.end :]}"
    if right and not old.intercept:
        tilde = split_sides(text)[1][0].start
        text = f"{text[:tilde]}0 {'' if text[tilde] in '+-' else '+ '}{text[tilde:]}"
    if old.expressions[old.response].code and len(split_sides(text)[0]) > 1:
        response = response if old.expressions[old.response].is_call else f"({response})"
    for dot in reversed(left):
        text = f"{text[: dot.start]}{response}{text[dot.end :]}"
    formula = parse(text, names, reserved)
    if left or right:
        formula = formula.with_terms(formula.terms)
    return formula, inherited | ({old.response} if left else set())


def _dots(tokens: list[Token]) -> list[Token]:
    """The dots that stand alone, and not before an attribute."""
    after = [*tokens[1:], None]
    pairs = zip(tokens, after, strict=False)
    return [dot for dot, then in pairs if dot.text == "." and (then is None or then.kind != "name")]
