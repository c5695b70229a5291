"""The typed values of JSON, workbooks and data frames as cells of text."""

import json
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.files import source
from nearkin.files.column import LIST_MARK, arrow, strings, view
from nearkin.files.table import HEAD_ROWS, Rows, Table, first_rows


@dataclass(frozen=True)
class Columns:
    """A block of columns of any type. Only those that are asked for become text."""

    arrays: list[pa.Array]
    share: float = 1

    def columns(self, indexes: Sequence[int], width: int) -> list[pa.Array]:
        blank = pa.nulls(len(self.arrays[0]))  # for a JSON field that first appears in a later block
        chosen = (self.arrays[index] if index < len(self.arrays) else blank for index in indexes)
        return [each if _are_integers_from_0(each) else _texts(each) for each in chosen]

    def rows(self) -> Rows:
        height, width = len(self.arrays[0]), len(self.arrays)
        by_row = np.arange(height * width).reshape(width, height).T.ravel()
        texts = pa.concat_arrays(list(map(_texts, self.arrays))).take(arrow(by_row))
        return Rows(texts, np.full(height, width), self.share)


def block_height(width: int) -> int:
    """How many rows of this width make a block."""
    return max(2**19 // max(width, 1), HEAD_ROWS)


def cell_text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():  # a spreadsheet has no integers, nor has a data frame's column with gaps
            return "" if value != value else str(int(value)) if value.is_integer() else repr(value)
        case list():
            return "".join(LIST_MARK + cell_text(each) for each in value)
        case dict():
            return cell_text(value["name"]) if "name" in value else json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def array_of(values: list[Any]) -> pa.Array:
    """Integers if all values are, and otherwise text."""
    types = set(map(type, values))
    if types == {int}:
        with suppress(OverflowError):
            return arrow(np.array(values, np.int64))
    # JSON can spell half of a surrogate pair, as in a review that was cut inside an emoji.
    return strings(values if types == {str} else list(map(cell_text, values)), errors="replace")


def json_array(values: list[Any]) -> pa.Array:
    """Objects and lists as JSON, with all of their fields."""
    return array_of([json.dumps(each, default=str) if isinstance(each, dict | list) else each for each in values])


def rows_of(rows: list[list[Any]]) -> Rows:
    return Rows(_texts(array_of(list(chain.from_iterable(rows)))), np.array(list(map(len, rows))))


def batched(values: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, size)), [])


def spooled_table(blocks: Iterable[Rows | Columns], form: str, unit: str, stack: ExitStack) -> Table:
    """Keeps the blocks in a temporary file, since all field names must be known before the first is read."""
    file = source.spooled(map(pickle.dumps, blocks), stack)

    def blocks_from(start: int) -> Iterator[Rows | Columns]:
        size = source.size(file)
        while file.tell() < size:
            block = pickle.load(file)
            if start:  # only a table without field names has rows above its data, and its blocks are Rows
                above = block.lengths[:start]
                block = Rows(block.texts[above.sum() :], block.lengths[start:])
                start -= len(above)
                if not len(block.lengths):
                    continue
            yield replace(block, share=file.tell() / size)

    return Table(form, unit, first_rows(blocks_from(0)), blocks_from)


def is_list_of_floats(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(is_list and pa.types.is_floating(kind.value_type))


def _texts(values: pa.Array) -> pa.Array:
    if isinstance(values.type, pa.FixedShapeTensorType) and len(values.type.shape) == 1:
        values = values.storage
    if is_list_of_floats(values.type) and not values.flatten().null_count:  # embeddings, too many for Python
        return _float_lists(values)
    if pa.types.is_nested(values.type) or isinstance(values.type, pa.BaseExtensionType):
        return strings([cell_text(value) for value in values.to_pylist()])
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us"), safe=False)  # Arrow's times are UTC, whatever zone they name
    if pa.types.is_floating(values.type):
        encoded = values.dictionary_encode()
        shortest = encoded.dictionary.cast(pa.string()).to_pylist()  # so that a float32 4.1 is not 4.0999999
        values = strings([cell_text(float(text)) for text in shortest]).take(encoded.indices)
    try:
        return pc.coalesce(values.cast(pa.string()), strings([""])[0])
    except pa.ArrowException:  # such as an image, in a column that may not be needed
        return strings([str(value or "") for value in values.to_pylist()])


def _float_lists(lists: pa.Array) -> pa.Array:
    """A cast of the lists themselves would also convert the values outside their slice of the frame."""
    lengths = pc.coalesce(pc.list_value_length(lists), arrow(np.zeros(1, np.int64))[0])
    offsets = arrow(np.append(0, np.cumsum(view(lengths))))
    blank, mark = strings(["", LIST_MARK])
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, lists.flatten().cast(pa.string())), mark)
    return pc.binary_join_element_wise(pc.if_else(pc.equal(joined, blank), blank, mark), joined, blank)


def _are_integers_from_0(values: pa.Array) -> bool:
    return pa.types.is_signed_integer(values.type) and not values.null_count and view(values).min() >= 0
