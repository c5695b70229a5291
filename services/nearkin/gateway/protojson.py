"""Writes protobuf's JSON. Protobuf's own writer gives the same values, and is slower."""

import base64
import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import msgspec
import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

Convert: TypeAlias = Callable[[Any], Any]

# JavaScript's numbers cannot hold these, so they are written as text.
LONG_INTEGERS = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)
_MANY_FLOATS = 32


def to_json(message: Message) -> bytes:
    """Fields at their defaults are written too, so an empty list is `[]`. Unset messages and optional ones are not."""
    return msgspec.json.encode(_writer(message.DESCRIPTOR)(message))


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


@cache
def _writer(descriptor: Any) -> Convert:
    fields = [(each.name, each.json_name, each.has_presence, _field_writer(each)) for each in descriptor.fields]

    def write(message: Any) -> dict[str, Any]:
        written = {}
        for name, json_name, may_be_unset, convert in fields:
            if not may_be_unset or message.HasField(name):
                value = getattr(message, name)
                written[json_name] = convert(value) if convert else value
        return written

    return write


def _field_writer(field: Any) -> Convert | None:
    if is_map(field):
        each = _value_writer(field.message_type.fields_by_name["value"])
        return (lambda entries: {key: each(entries[key]) for key in entries}) if each else dict
    convert = _value_writer(field)
    if not field.is_repeated:
        return convert
    if field.type == FieldDescriptor.TYPE_FLOAT:
        return _floats
    return (lambda values: list(map(convert, values[:]))) if convert else (lambda values: values[:])


def _value_writer(field: Any) -> Convert | None:
    """None if a value is written as it is."""
    if nested := field.message_type:
        return _writer(nested)
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == FieldDescriptor.TYPE_BYTES:
        return lambda value: base64.b64encode(value).decode()
    if field.type == FieldDescriptor.TYPE_FLOAT:
        return _float
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return _number
    return str if field.cpp_type in LONG_INTEGERS else None


def _floats(values: Any) -> Any:
    """Arrow writes a vector many times faster. It is large, so only a gateway that meets one loads it."""
    floats = np.array(values, np.float32)
    if len(floats) < _MANY_FLOATS or not np.isfinite(floats).all():
        return list(map(_float, values))
    from nearkin.files.vectors import json_list

    return json_list(floats)


def _float(value: float) -> float | str:
    return _number(float(str(np.float32(value))))  # 0.1, and not 0.10000000149011612


def _number(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value, "NaN")
