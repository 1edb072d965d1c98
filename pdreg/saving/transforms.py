"""What each stateful transform has learned: means, knots, bins and the like.

A transform's arguments are in the formula's text, so only what came from the rows is stored.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdreg.formula.bins import Cut, QuantileCut
from pdreg.formula.imputation import Impute
from pdreg.formula.moments import Moments
from pdreg.formula.pooling import Lump
from pdreg.formula.splines import BSpline, CyclicCubic, NaturalCubic, NaturalSpline, Tensor
from pdreg.formula.syntax import Call
from pdreg.formula.transforms import Center, Poly, Standardize, StatefulTransform
from pdreg.formula.trusted import LONGEST_TEXT
from pdreg.formula.variable import Variable
from pdreg.options import MAX_COLUMNS
from pdreg.saving.fields import Facts, Fields, spelled
from pdreg.saving.values import read_labels, read_value, value_facts, values_facts

_OfKnots = BSpline | NaturalSpline | NaturalCubic | CyclicCubic
_NAMES: dict[object, str] = {
    Center: "center",
    Standardize: "standardize",
    Poly: "poly",
    BSpline: "bs",
    NaturalCubic: "cr",
    CyclicCubic: "cc",
    Tensor: "te",
    NaturalSpline: "ns",
    Impute: "impute",
    Lump: "lump",
    Cut: "cut",
    QuantileCut: "qcut",
}


def learned_facts(variable: Variable) -> list[Facts]:
    transforms = [variable.learned[text] for text in _stateful_calls(variable)]
    return [{"transform": _NAMES[type(own)], **_facts(own)} for own in transforms]


def read_learned(fields: Fields, variable: Variable) -> dict[str, StatefulTransform]:
    calls = _stateful_calls(variable)
    learned = {}
    for (text, make), part in zip(calls.items(), fields.parts("learned", len(calls)), strict=True):
        part.require(part.text("transform") == _NAMES.get(make), "transform", "the one called")
        learned[text] = object.__new__(make)  # its own constructor would learn from rows
        _restore(learned[text], part)
    return learned


def check_spline_sizes(variables: Sequence[Fields]) -> None:
    """A spline takes memory by the square of its knots and degree, before any column is counted.

    So each must fit in its variable's width, and all together in the limit of columns.
    """
    total = 0
    for variable in variables:
        learned = variable.parts("learned")
        room = MAX_COLUMNS  # a function of the user's may make one column of many
        if variable.raw("kind") == "numbers" and not variable.items("env"):
            room = variable.count("width") + sum(map(_constraint_count, learned))
        for part in learned:
            if "knots" in part.all():
                degree = part.count("degree") if "degree" in part.all() else 0
                size = len(part.items("knots")) + degree
                total += size
                part.require(size <= room, "knots", "as few as its columns imply")
                part.require(total <= MAX_COLUMNS, "knots", "within the limit of columns")
            if part.all().get("constraints"):
                count, columns = part.floats("constraints", None, None).shape
                part.require(count <= columns <= room, "constraints", "of the spline's size")


def _constraint_count(learned: Fields) -> int:
    return len(learned.items("constraints")) if learned.all().get("constraints") else 0


def _stateful_calls(variable: Variable) -> dict[str, Any]:
    """The class behind each distinct call, from left to right."""
    if not variable.learns:
        return {}
    return {
        node.text: variable.known_value(node.children[0])
        for node in variable.expression.tree.walk()
        if isinstance(node, Call) and node.text in variable.stateful_calls
    }


def _facts(transform: StatefulTransform) -> Facts:
    match transform:
        case Center() | Standardize() | Poly():
            return {"moments": [_moments_facts(own) for own in transform._moments]}
        case BSpline():
            shape = {"degree": transform._degree, "include_intercept": transform.spans_constant}
            return _knots_facts(transform) | shape
        case NaturalCubic() | CyclicCubic():
            return _knots_facts(transform) | _constraints_facts(transform)
        case NaturalSpline():
            return _knots_facts(transform)
        case Impute():
            return {"number": spelled(transform._number), "label": value_facts(transform._label)}
        case Lump():
            return {"kept": values_facts(transform._kept), "pooled": transform._has_pool}
        case Cut() | QuantileCut():
            return {"edges": spelled(transform._edges), "labels": transform._labels}
    assert isinstance(transform, Tensor)
    return _constraints_facts(transform)


def _restore(transform: StatefulTransform, fields: Fields) -> None:
    match transform:
        case Center() | Standardize() | Poly():
            transform._moments = [_read_moments(part) for part in fields.parts("moments")]
            fields.require(0 < len(transform._moments) <= MAX_COLUMNS, "moments", "by column")
        case BSpline():
            _restore_knots(transform, fields)
            transform._degree = fields.count("degree")
            transform.spans_constant = fields.flag("include_intercept")
        case NaturalCubic() | CyclicCubic():
            _restore_knots(transform, fields)
            _restore_constraints(transform, fields)
        case NaturalSpline():
            _restore_knots(transform, fields)
            transform.finish()
        case Impute():
            transform._number = fields.number("number")
            transform._label = read_value(fields.raw("label"))
            fields.require(len(str(transform._label)) <= LONGEST_TEXT, "label", "short")
        case Lump():
            transform._kept = read_labels(fields, "kept")
            transform._has_pool = fields.flag("pooled")
        case Cut() | QuantileCut():
            transform._edges = fields.floats("edges", None)
            fields.require((np.diff(transform._edges) > 0).all(), "edges", "in rising order")
            labels = fields.texts("labels", len(transform._edges) + 1)
            fields.require(max(map(len, labels)) <= LONGEST_TEXT, "labels", "short")
            transform._labels = list(labels)
        case Tensor():
            _restore_constraints(transform, fields)


def _moments_facts(moments: Moments) -> Facts:
    return {
        "count": spelled(moments.count),
        "origin": spelled(moments.origin),
        "centres": spelled(np.array(moments.centres)),
        "spreads": spelled(np.array(moments.spreads)),
    }


def _read_moments(fields: Fields) -> Moments:
    spreads, count = fields.floats("spreads", None), fields.number("count")
    fields.require(len(spreads) <= MAX_COLUMNS and (spreads > 0).all(), "spreads", "positive")
    fields.require(count > 0, "count", "positive")
    centres = fields.floats("centres", len(spreads) + 1)
    return Moments(count, fields.number("origin"), centres.tolist(), spreads.tolist())


def _knots_facts(spline: _OfKnots) -> Facts:
    return {"bounds": spelled([spline._low, spline._high]), "knots": spelled(spline._knots.ravel())}


def _restore_knots(spline: _OfKnots, fields: Fields) -> None:
    spline._low, spline._high = fields.floats("bounds", 2).tolist()
    spline._knots = fields.floats("knots", None)


def _constraints_facts(spline: NaturalCubic | CyclicCubic | Tensor) -> Facts:
    given: Any = spline._constraints
    return {"constraints": None if given is None else spelled(np.atleast_2d(given))}


def _restore_constraints(spline: NaturalCubic | CyclicCubic | Tensor, fields: Fields) -> None:
    spline.spans_constant = not fields.has("constraints")
    spline._constraints = (
        None if spline.spans_constant else fields.floats("constraints", None, None)
    )
