"""What each stateful transform has learned: means, knots, bins and the like.

A transform's arguments are in the formula's text, so only what came from the rows is stored.
"""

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


def read_learned(fields: Fields, variable: Variable, width: int) -> dict[str, StatefulTransform]:
    """No transform may have more than `width` columns: its cost can be the square of those."""
    calls = _stateful_calls(variable)
    parts = fields.parts("learned", len(calls))
    width += sum(map(_constraint_count, parts))  # each takes a column away
    learned = {}
    for (text, make), part in zip(calls.items(), parts, strict=True):
        part.require(part.text("transform") == _NAMES.get(make), "transform", "the one called")
        learned[text] = object.__new__(make)  # its own constructor would learn from rows
        _restore(learned[text], part, width)
    return learned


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
            return {"number": transform._number, "label": value_facts(transform._label)}
        case Lump():
            return {"kept": values_facts(transform._kept), "pooled": transform._has_pool}
        case Cut() | QuantileCut():
            return {"edges": spelled(transform._edges), "labels": transform._labels}
    assert isinstance(transform, Tensor)
    return _constraints_facts(transform)


def _restore(transform: StatefulTransform, fields: Fields, width: int) -> None:
    match transform:
        case Center() | Standardize() | Poly():
            transform._moments = [_read_moments(part) for part in fields.parts("moments")]
            fields.require(0 < len(transform._moments) <= MAX_COLUMNS, "moments", "by column")
        case BSpline():
            _restore_knots(transform, fields, width)
            transform._degree = fields.count("degree", 0, width - len(transform._knots))
            transform.spans_constant = fields.flag("include_intercept")
        case NaturalCubic() | CyclicCubic():
            _restore_knots(transform, fields, width)
            _restore_constraints(transform, fields, width)
        case NaturalSpline():
            _restore_knots(transform, fields, width)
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
            labels = fields.texts("labels", len(transform._edges) + 1)
            fields.require(max(map(len, labels)) <= LONGEST_TEXT, "labels", "short")
            transform._labels = list(labels)
        case Tensor():
            _restore_constraints(transform, fields, width)


def _moments_facts(moments: Moments) -> Facts:
    return {
        "count": moments.count,
        "origin": moments.origin,
        "centres": moments.centres,
        "spreads": moments.spreads,
    }


def _read_moments(fields: Fields) -> Moments:
    spreads, count = fields.floats("spreads", None), fields.number("count")
    fields.require(len(spreads) <= MAX_COLUMNS and (spreads > 0).all(), "spreads", "positive")
    fields.require(count > 0, "count", "positive")
    centres = fields.floats("centres", len(spreads) + 1)
    return Moments(count, fields.number("origin"), centres.tolist(), spreads.tolist())


def _knots_facts(spline: _OfKnots) -> Facts:
    return {"bounds": [spline._low, spline._high], "knots": spelled(spline._knots.ravel())}


def _restore_knots(spline: _OfKnots, fields: Fields, width: int) -> None:
    spline._low, spline._high = fields.floats("bounds", 2).tolist()
    spline._knots = fields.floats("knots", None)
    fields.require(len(spline._knots) <= width, "knots", "within the variable's width")


def _constraints_facts(spline: NaturalCubic | CyclicCubic | Tensor) -> Facts:
    given: Any = spline._constraints
    return {"constraints": None if given is None else spelled(np.atleast_2d(given))}


def _constraint_count(fields: Fields) -> int:
    if fields.all().get("constraints") is None:
        return 0
    count, columns = fields.floats("constraints", None, None).shape
    fields.require(count <= columns, "constraints", "fewer than the columns")
    return int(count)


def _restore_constraints(
    spline: NaturalCubic | CyclicCubic | Tensor, fields: Fields, width: int
) -> None:
    spline.spans_constant = not fields.has("constraints")
    spline._constraints = None
    if not spline.spans_constant:
        spline._constraints = constraints = fields.floats("constraints", None, None)
        fields.require(constraints.shape[1] <= width, "constraints", "within the variable's width")
