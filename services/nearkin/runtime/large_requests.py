"""Requests that may have 100,000 ids. As Python texts, those would hold the GIL for as long as a hundred queries."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from nearkin import _native, limits
from nearkin.query.checks import check_count

LARGE_BYTES = 2**15  # a smaller request is read in under a millisecond


def long_lists(kind: Descriptor) -> dict[str, list[int]]:
    """By name, the lists of this kind of request that may be that long, each with the field numbers that lead to it."""
    fields = kind.fields_by_name
    if kind.name == "BatchPredictRequest":
        return {name: [fields[name].number] for name in ("user_ids", "item_ids")}
    if "selection" not in fields:
        return {}
    path, holder = [], kind
    for name in "selection", "allow", "ids":
        field: Any = holder.fields_by_name[name]
        path.append(field.number)
        holder = field.message_type
    return {"allow": path}


@dataclass(frozen=True)
class LargeRequest:
    """A request that is not parsed yet, so that a thread can do that."""

    kind: Descriptor
    content: bytes

    def parsed(self) -> tuple[Any, dict[str, _native.PackedIds]]:
        """The message without its long lists, and those of them that have ids."""
        rest, lists = self.content, {}
        for name, path in long_lists(self.kind).items():
            try:
                rest, ids = _native.take_ids(rest, path)
            except ValueError as error:
                raise DecodeError(str(error)) from None
            check_count(name, len(ids), limits.ALLOWED_ITEMS if name == "allow" else limits.PAIRS_PER_BATCH)
            if ids:
                lists[name] = ids
        return GetMessageClass(self.kind).FromString(rest), lists
