"""Levels, contrasts and a formula's parameters as JSON, each with its type.

Text, whole numbers, finite numbers, booleans, null and lists stand for themselves. Anything else
is an object whose `type` is one of a closed list, so that a file can build nothing but data.
"""

import datetime
import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, brief
from pdreg.formula.registry import BUILT_IN
from pdreg.formula.trusted import CONTRASTS, is_zone
from pdreg.saving.fields import Facts, FieldError, Fields, spelled
from pdreg.sources.times import zone_name

_UNITS = ("s", "ms", "us", "ns")
_DTYPES = ("bool", "int64", "float32", "float64", "object")
_IN_ISO_FORMAT: dict[str, Any] = {
    "date": datetime.date,
    "time": datetime.time,
    "datetime": datetime.datetime,
}
# The attributes that patsy's contrasts are made from, in the order of their arguments.
_CONTRAST_ARGUMENTS = {
    "Treatment": ("reference",),
    "Sum": ("omit",),
    "Poly": ("scores",),
    "ContrastMatrix": ("matrix", "column_suffixes"),
}
_DEEPEST = 20  # of containers in containers
_LARGEST_EXPONENT = 400  # of a decimal. Far larger ones take hours to compare with an integer


class UnsavableError(PdregError):
    """A value has no spelling in the format."""


def value_facts(value: Any, depth: int = 0) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    elif isinstance(value, np.float32):
        return {"type": "float32", "value": spelled(value)}
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"type": "number", "value": spelled(value)}
    facts = _scalar_facts(value) or _contrast_facts(value)
    if facts is None and depth < _DEEPEST:
        facts = _container_facts(value, depth + 1)
    if facts is None:
        raise UnsavableError(f"{brief(value)} is of the type {type(value).__name__}")
    return facts


def values_facts(values: Iterable[object], depth: int = 0) -> list[Any]:
    return [value_facts(value, depth) for value in values]


def _scalar_facts(value: Any) -> Facts | None:
    if isinstance(value, pd.Timestamp):
        zone = zone_name(value.tz)
        named = zone if is_zone(zone) else None  # else its offset serves
        return {"type": "timestamp", "value": value.isoformat(), "zone": named, "unit": value.unit}
    if isinstance(value, pd.Timedelta):
        return {"type": "duration", "value": int(value.asm8.view(np.int64)), "unit": value.unit}
    if isinstance(value, pd.Period):
        return {"type": "period", "value": value.ordinal, "frequency": value.freqstr}
    if isinstance(value, pd.Interval):
        ends = values_facts([value.left, value.right])
        return {"type": "interval", "value": ends, "closed": value.closed}
    if type(value) in _IN_ISO_FORMAT.values():
        return {"type": type(value).__name__, "value": value.isoformat()}
    if type(value) is datetime.timedelta:
        return {"type": "timedelta", "value": value // datetime.timedelta(microseconds=1)}
    if type(value) is Decimal:
        return {"type": "decimal", "value": str(value)}
    if type(value) is bytes:
        return {"type": "bytes", "value": value.hex()}
    return None


def _contrast_facts(value: Any) -> Facts | None:
    for name in CONTRASTS:
        if value is BUILT_IN[name]:
            return {"type": "contrast", "value": name, "arguments": None}
        if type(value) is BUILT_IN[name]:
            arguments = [getattr(value, own) for own in _CONTRAST_ARGUMENTS.get(name, ())]
            return {"type": "contrast", "value": name, "arguments": values_facts(arguments)}
    return None


def _container_facts(value: Any, depth: int) -> Any:
    if type(value) in (list, range) or isinstance(value, pd.Index):
        return values_facts(value, depth)
    if type(value) is tuple:
        return {"type": "tuple", "value": values_facts(value, depth)}
    if type(value) in (set, frozenset):
        return {"type": "set", "value": values_facts(sorted(value, key=repr), depth)}
    if type(value) is dict or isinstance(value, pd.Series):
        keys, values = values_facts(value.keys(), depth), [own for _, own in value.items()]
        kind = "dict" if type(value) is dict else "series"
        return {"type": kind, "keys": keys, "value": values_facts(values, depth)}
    if type(value) is np.ndarray and value.ndim in (1, 2):
        dtype = "int64" if value.dtype.kind in "iu" else value.dtype.name
        rows = list(value) if value.ndim == 1 else [list(row) for row in value]
        dtype = dtype if dtype in _DTYPES else "object"
        return {"type": "array", "value": values_facts(rows, depth), "dtype": dtype}
    return None


def read_value(raw: object) -> Any:
    if isinstance(raw, list):
        return [read_value(item) if isinstance(item, list | dict) else item for item in raw]
    if not isinstance(raw, dict):
        return raw
    fields = Fields(raw, "a value")
    match kind := fields.text("type"):
        case "number":
            return fields.number("value", finite=False)
        case "float32":
            return np.float32(fields.number("value", finite=False))
        case "timestamp":
            time = pd.Timestamp(fields.text("value")).as_unit(_unit(fields))
            return time.tz_convert(read_zone(fields)) if fields.has("zone") else time
        case "duration":
            return pd.Timedelta(np.timedelta64(_integer(fields), _unit(fields)))
        case "period":
            return pd.Period(ordinal=_integer(fields), freq=fields.text("frequency"))
        case "interval":
            closed: Any = fields.text("closed")
            left, right = read_value(fields.items("value", 2))
            return pd.Interval(left, right, closed)
        case "date" | "time" | "datetime":
            return _IN_ISO_FORMAT[kind].fromisoformat(fields.text("value"))
        case "timedelta":
            return datetime.timedelta(microseconds=_integer(fields))
        case "decimal":
            number = Decimal(fields.text("value"))
            fields.require(abs(number.adjusted()) < _LARGEST_EXPONENT, "value", "of a usable size")
            return number
        case "bytes":
            return bytes.fromhex(fields.text("value"))
        case "contrast":
            make: Any = BUILT_IN[fields.choice("value", CONTRASTS)]
            return make(*read_value(fields.items("arguments"))) if fields.has("arguments") else make
    return _read_container(fields, kind)


def _read_container(fields: Fields, kind: str) -> Any:
    values = read_value(fields.items("value"))
    match kind:
        case "tuple":
            return tuple(values)
        case "set":
            return set(values)
        case "dict":
            return dict(zip(read_value(fields.items("keys")), values, strict=True))
        case "series":
            return pd.Series(values, pd.Index(read_value(fields.items("keys"))))
        case "array":
            return np.array(values, fields.choice("dtype", _DTYPES))
    raise FieldError(f"a value is of the unknown type {brief(kind)}")


def read_labels(fields: Fields, name: str) -> list[Any]:
    """Distinct values that can be levels."""
    labels: list[Any] = read_value(fields.items(name))
    fields.require(len(set(labels)) == len(labels), name, "a list of distinct values")
    return labels


def read_zone(fields: Fields) -> str | None:
    zone = fields.text_or_none("zone")
    fields.require(zone is None or is_zone(zone), "zone", "the name of a time zone")
    return zone


def _unit(fields: Fields) -> Any:
    return fields.choice("unit", _UNITS)


def _integer(fields: Fields) -> int:
    return fields.count("value", least=-(2**63) + 1)
