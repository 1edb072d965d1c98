"""The formula layer on its own, without a fit."""

from pdreg.errors import quiet
from pdreg.formula.design import Design
from pdreg.formula.environment import Environment
from pdreg.formula.parse import parse
from pdreg.formula.prepare import RowRequirements, prepare
from pdreg.formula.variable import bind
from pdreg.rows import ColumnKey, in_memory
from pdreg.sources.frame import source_of


@quiet
def prepared(source, text, **env):
    """The formula, and the source's rows made ready for it."""
    formula = parse(text, source.names)
    variables = bind(formula, source.names, None, Environment(env))
    return formula, prepare(source, variables, formula.response, RowRequirements())


def design_of(frame, text, **env):
    """The design, and the source of its rows."""
    formula, ready = prepared(source_of(frame), text, **env)
    return Design.of(formula, ready.encoder, ready.typical), ready.source


def values_of(frame, term, **env):
    """A numeric variable at the rows in use, as Python numbers."""
    formula, ready = prepared(source_of(frame), f"y ~ {term}", **env)
    ((key,),) = formula.terms
    return in_memory(ready.source)[ColumnKey(key)].tolist()
