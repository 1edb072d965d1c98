"""Constants that an expression compares with a column of labels.

The column's text is read in its canonical spelling, so that of a constant must be too. And a
comparison that could never hold, as of text with a number, is an error and not a column of False.
"""

from pandas.api.types import infer_dtype

from pdreg.errors import PdregError
from pdreg.formula import arithmetic
from pdreg.formula.operands import Operand
from pdreg.sources.spelling import canonical


def as_compared(arguments: list[object]) -> list[object]:
    """The two sides of a comparison."""
    column = _column_among(arguments)
    if column is None:
        return arguments
    return [_constant(argument, column) for argument in arguments]


def as_looked_up(arguments: list[object]) -> list[object]:
    """The arguments of `isin`."""
    if _column_among(arguments) is None:
        return arguments
    return [
        [canonical(value) if isinstance(value, str) else value for value in argument]
        if isinstance(argument, list | tuple | set)
        else argument
        for argument in arguments
    ]


def _column_among(arguments: list[object]) -> Operand | None:
    return next((one for one in arguments if isinstance(one, Operand) and one.is_canonical), None)


def _constant(argument: object, column: Operand) -> object:
    if isinstance(argument, str):
        if not argument.strip():
            raise PdregError(f"Blank text is read as missing. Write {column.name}.isna().")
        return canonical(argument)
    is_number = not isinstance(argument, Operand) and arithmetic.is_number(argument)
    if is_number and infer_dtype(column.values) == "string":
        raise PdregError(
            f"{column.name} is text, and so cannot be compared with {argument}. "
            f"Convert it with pd.to_numeric, or write '{argument}' in quotes."
        )
    return argument
