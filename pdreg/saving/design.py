"""The formula, its columns' types and its factors' levels: all that turns new rows into numbers.

Terms are stored as lists of variables, so a file does not depend on how `.` or `*` expand. The
coding is worked out again, and must give the coefficients' names that the file has.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pdreg.errors import PdregError
from pdreg.formula.absorbed import AbsorbedLevels
from pdreg.formula.coding import Coding, Spare, code
from pdreg.formula.design import Code, Design
from pdreg.formula.encoder import Encoder, Factor
from pdreg.formula.environment import Environment
from pdreg.formula.parse import Formula
from pdreg.options import MAX_COLUMNS
from pdreg.rows import ColumnKey
from pdreg.saving.columns import column_facts, read_column
from pdreg.saving.fields import Facts, Fields
from pdreg.saving.transforms import check_spline_sizes
from pdreg.saving.values import read_labels, values_facts
from pdreg.saving.variables import kind_facts, read_kind, read_variable, variable_facts
from pdreg.sources.column_types import ColumnType
from pdreg.sources.columns import Index


def design_facts(design: Design, coded: Code = code) -> Facts:
    """It reads them back, so that what could not be loaded is refused while the rows are here."""
    facts = _design_facts(design)
    variables = design.encoder.variables.values()
    env = {name: value for own in variables for name, value in own.parameters.items()}
    env |= {name: value for own in variables for name, value in own.functions.items()}
    try:
        read_design(Fields(facts, "model"), Environment(env), coded)
    except ValueError as error:
        raise PdregError(
            f"This fit cannot be saved, since its formula would not load again: {error}. Compute "
            "its terms as columns of numbers or text first."
        ) from None
    return facts


def _design_facts(design: Design) -> Facts:
    formula, encoder = design.formula, design.encoder
    types = encoder.column_types
    places = {key: place for place, key in enumerate(formula.expressions)}
    variables = []
    for key, expression in formula.expressions.items():
        facts = variable_facts(encoder.variables[key], types)
        facts |= kind_facts(encoder.kinds[key], expression.name)
        if design.is_categorical(key):
            facts["counts"] = encoder.level_counts[ColumnKey(key)].tolist()
        variables.append(facts)
    return {
        "formula": formula.text,
        "columns": [
            column_facts(name, types[name], encoder.variables.values()) for name in formula.columns
        ],
        "variables": variables,
        "response": places[formula.response],
        "intercept": formula.intercept,
        "terms": [[places[key] for key in term] for term in formula.terms],
        "absorbed": [_absorbed_facts(encoder.absorbed[term]) for term in formula.absorbed],
        "names": list(design.coding.names),
    }


def read_design(fields: Fields, env: Environment, coded: Code = code) -> Design:
    types = {part.text("name"): read_column(part) for part in fields.parts("columns")}
    names = fields.texts("names")
    variables, kinds, counts = {}, {}, {}
    check_spline_sizes(fields.parts("variables"))
    for part in fields.parts("variables"):
        kind = read_kind(part, len(names))
        variable = read_variable(part, kind, types, env)
        key = variable.expression.key
        part.require(key not in variables, "expression", "unlike the others")
        variables[key], kinds[key] = variable, kind
        if isinstance(kind, Factor):
            counts[ColumnKey(key)] = part.counts("counts", len(kind.levels))
            part.require(counts[ColumnKey(key)].any(), "counts", "those of some rows")
    keys = list(variables)
    response = keys[fields.count("response", 0, len(keys) - 1)]
    factors = [_read_absorbed(part, types) for part in fields.parts("absorbed")]
    absorbed = {factor.columns: factor for factor in factors}
    terms = _read_terms(fields, keys, response)
    expressions = {key: variable.expression for key, variable in variables.items()}
    text, intercept = fields.text("formula"), fields.flag("intercept")
    formula = Formula(text, response, terms, intercept, expressions, tuple(absorbed))
    encoder = Encoder(variables, kinds, response, counts, types, absorbed)

    coding = coded(formula, encoder)
    if coding.names != names and coding.spares:
        coding = code(formula, encoder, _given_way(coding, formula, set(names)))
    fields.require(coding.names == names, "names", "those of the formula's coefficients")
    return Design(formula, encoder, {}, coding, known_rowwise=True)


def _read_terms(fields: Fields, keys: list[str], response: str) -> tuple[tuple[str, ...], ...]:
    raw = fields.items("terms")
    places = dict(enumerate(keys))
    terms = tuple(tuple(places[place] for place in term) for term in raw)
    are_distinct = len(set(map(frozenset, terms))) == len(terms) <= MAX_COLUMNS
    are_sound = all(0 < len(term) == len(set(term)) for term in terms)
    used = {key for term in terms for key in term}
    is_whole = used == set(keys) - {response}
    fields.require(are_distinct and are_sound and is_whole, "terms", "made of the variables")
    return terms


def _given_way(full: Coding, formula: Formula, names: set[str]) -> set[Spare]:
    """The stated references that have no column among these: see `references.py`."""
    found = set()
    for spare in full.spares:
        at = full.subterms[spare.subterm].at.tolist()
        offered = {part for place in at for part in full.name_parts[place]}
        kept = {
            part for place in at if full.names[place] in names for part in full.name_parts[place]
        }
        prefix = f"{formula.expressions[spare.key].name}["
        if any(part.startswith(prefix) for part in offered - kept):
            found.add(spare)
    return found


def _absorbed_facts(factor: AbsorbedLevels) -> Facts:
    return {
        "columns": list(factor.columns),
        "labels": [values_facts(_listed(labels)) for labels in factor.labels],
        "combinations": [pairs.tolist() for pairs in factor.pairs],
    }


def _listed(labels: Index) -> list[object]:
    """float32 stays so, since new rows' 0.1 would not equal its float64."""
    return list(labels.to_numpy()) if labels.dtype == np.float32 else labels.tolist()


def _read_absorbed(fields: Fields, types: Mapping[str, ColumnType]) -> AbsorbedLevels:
    columns = fields.texts("columns")
    fields.require(columns and set(columns) <= set(types), "columns", "among the file's columns")
    each = fields.by_place("labels", len(columns))
    labels = [read_labels(each, str(place)) for place in range(len(columns))]
    fields.require(all(labels), "labels", "at least one label for each column")
    each = fields.by_place("combinations", len(columns) - 1)
    size, all_pairs = len(labels[0]), []
    for place, own in enumerate(labels[1:]):
        pairs = each.counts(str(place), None, most=size * len(own) - 1)
        fields.require(len(pairs) and (np.diff(pairs) > 0).all(), "combinations", "in rising order")
        all_pairs.append(pairs)
        size = len(pairs)
    indexes = tuple(pd.Index(own, tupleize_cols=False) for own in labels)
    return AbsorbedLevels(columns, indexes, tuple(all_pairs))
