"""Reads protobuf's JSON. Protobuf's own reader is slower, and takes `""` for an object and `true` for a number."""

import base64
import re
from contextlib import suppress
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from nearkin.errors import InvalidInputError, quoted
from nearkin.gateway.protojson import Convert, is_map

_DECODER = msgspec.json.Decoder()
_INTEGERS = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}
_LARGEST = {
    FieldDescriptor.CPPTYPE_FLOAT: float(np.finfo(np.float32).max),
    FieldDescriptor.CPPTYPE_DOUBLE: float(np.finfo(np.float64).max),
}
_INTEGER = re.compile("-?[0-9]{1,20}")
_URL_SAFE = str.maketrans("-_", "+/")
_KINDS = {dict: "an object", list: "a list", str: "text in quotes", bool: "true or false"}


class _WrongValueError(Exception):
    """Its path grows as it leaves each object and list, so a right value pays nothing for one."""

    path = ""

    def within(self, step: str) -> "_WrongValueError":
        self.path = step + self.path
        return self


def from_json(text: bytes, kind: type[Message], what: str = "the body") -> Message:
    try:
        return kind(**_object_reader(kind.DESCRIPTOR)(_DECODER.decode(text or b"{}")))
    except _WrongValueError as error:
        cause = f"{error.path.removeprefix('.') or 'it'} {error}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise InvalidInputError(f"{what} is not a valid {kind.__name__}: {cause}")


@cache
def _object_reader(descriptor: Any) -> Convert:
    """Gives the keywords of the message's constructor."""
    fields = {}
    for each in descriptor.fields:
        slot = (each.containing_oneof or each).name  # only one field of a oneof may be set
        fields[each.name] = fields[each.json_name] = each.name, slot, _field_reader(each)

    def read(given: Any) -> dict[str, Any]:
        values, keys = {}, dict[str, str]()
        for key, value in _exactly(dict, given).items():
            if key not in fields:
                known = ", ".join(each.json_name for each in descriptor.fields) or "none"
                raise _WrongValueError(f"has no field {quoted(key)}; it has {known}")
            if value is None:
                continue
            name, slot, convert = fields[key]
            if keys.setdefault(slot, key) != key:
                raise _WrongValueError(f"may have {keys[slot]} or {key}, not both")
            try:
                values[name] = convert(value)
            except _WrongValueError as error:
                raise error.within(f".{key}") from None
        return values

    return read


def _field_reader(field: Any) -> Convert:
    if is_map(field):
        return partial(_map, _value_reader(field.message_type.fields_by_name["value"]))
    if field.is_repeated and field.cpp_type in _LARGEST:
        return partial(_numbers, _LARGEST[field.cpp_type])
    return partial(_list, _value_reader(field)) if field.is_repeated else _value_reader(field)


def _value_reader(field: Any) -> Convert:
    if nested := field.message_type:
        return _object_reader(nested)
    if field.enum_type:
        return partial(_enum, {value.name: value.number for value in field.enum_type.values})
    if field.type == FieldDescriptor.TYPE_BYTES:
        return _bytes
    if field.cpp_type in _INTEGERS:
        return partial(_integer, _INTEGERS[field.cpp_type])
    if field.cpp_type in _LARGEST:
        return partial(_number, _LARGEST[field.cpp_type])
    return partial(_exactly, bool if field.type == FieldDescriptor.TYPE_BOOL else str)


def _map(convert: Convert, given: Any) -> dict[str, Any]:
    values = {}
    for key, value in _exactly(dict, given).items():
        try:
            values[key] = convert(value)
        except _WrongValueError as error:
            raise error.within(f"[{quoted(key)}]") from None
    return values


def _list(convert: Convert, given: Any) -> list[Any]:
    values: list[Any] = []
    for value in _exactly(list, given):
        try:
            values.append(convert(value))
        except _WrongValueError as error:
            raise error.within(f"[{len(values)}]") from None
    return values


def _numbers(largest: float, given: Any) -> Any:
    """A vector has too many values to check each with a call of its own."""
    if set(map(type, _exactly(list, given))) <= {float, int} and max(map(abs, given), default=0) <= largest:
        return given
    return _list(partial(_number, largest), given)


def _exactly(kind: type, given: Any) -> Any:
    if type(given) is not kind:
        raise _must_be(_KINDS[kind], given)
    return given


def _integer(allowed: range, given: Any) -> int:
    kind = type(given)
    if kind is int or (kind is float and given.is_integer()) or (kind is str and _INTEGER.fullmatch(given)):
        if (value := int(given)) in allowed:
            return value
        raise _must_be(f"from {allowed[0]:,} to {allowed[-1]:,}", given)
    raise _must_be("a whole number", given)


def _number(largest: float, given: Any) -> float:
    if given in ("NaN", "Infinity", "-Infinity"):
        return float(given)
    if type(given) in (float, int, str):
        try:
            if abs(value := float(given)) <= largest:
                return value
        except (ValueError, OverflowError):
            pass
    raise _must_be(f"a number within ±{largest:.1e}" if type(given) in (float, int) else "a number", given)


def _enum(numbers: dict[str, int], given: Any) -> int:
    if type(given) is int:
        return _integer(_INTEGERS[FieldDescriptor.CPPTYPE_INT32], given)
    if type(given) is str and given in numbers:
        return numbers[given]
    raise _must_be(f"one of {', '.join(numbers)}", given)


def _bytes(given: Any) -> bytes:
    """Either alphabet of base64, with or without padding."""
    text = _exactly(str, given).translate(_URL_SAFE)
    with suppress(ValueError):
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    raise _must_be("in base64", given)


def _must_be(wanted: str, given: Any) -> _WrongValueError:
    if isinstance(given, dict | list):
        shown = _KINDS[type(given)]
    else:
        shown = quoted(given) if isinstance(given, str) else msgspec.json.encode(given).decode()[:30]
    return _WrongValueError(f"must be {wanted}, not {shown}")
