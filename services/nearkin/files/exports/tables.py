"""The CSV tables of an export: its events, its catalogue and its users' labels. Each is known by its header.

The general reader reads the events back. The catalogue is read here, since it has deleted items and very long cells.
"""

from collections.abc import Iterator
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from nearkin.data.events import EARLIEST_TIME, Kind
from nearkin.data.exporting import catalogue_parts
from nearkin.data.messages import batch_of_import
from nearkin.errors import InvalidInputError, quoted
from nearkin.files import source
from nearkin.files.column import arrow, strings
from nearkin.files.exported import (
    ALL_ITEM_COLUMNS,
    EVENT_COLUMNS,
    ITEM_COLUMNS,
    RECOMMENDATION_COLUMN,
    TYPED_COLUMNS,
    USER_COLUMNS,
    item_of,
    marked,
    marked_texts,
    row_of,
)
from nearkin.v1 import ingest_pb2
from nearkin.v1.people_pb2 import ExportResponse, ExportSummary

EVENTS, ITEMS = (",".join(columns).encode() for columns in (EVENT_COLUMNS, ITEM_COLUMNS))  # the first lines
USERS = ",".join(USER_COLUMNS).encode()
ALL_ITEMS = ",".join(ALL_ITEM_COLUMNS).encode()
TYPED_EVENTS = ",".join([*EVENT_COLUMNS, *TYPED_COLUMNS.values()]).encode()
EVENTS_WITH_RECOMMENDATIONS = TYPED_EVENTS + f",{RECOMMENDATION_COLUMN}".encode()

_BLOCK_BYTES = 2**22  # more than the longest row


def events_header(summary: ExportSummary) -> bytes:
    if summary.has_recommendation_ids:
        return EVENTS_WITH_RECOMMENDATIONS
    return TYPED_EVENTS if summary.has_types_or_orders else EVENTS


def write_events(request: ingest_pb2.ImportRequest, file: IO[bytes], header: bytes) -> None:
    batch = batch_of_import(request, None)
    times = _nullable(batch.times, pa.timestamp("us"), batch.times >= EARLIEST_TIME).cast(pa.string())
    columns = [
        _texts(batch.user_ids, batch.users, len(batch)),
        _texts(batch.item_ids, batch.items, len(batch)),
        _nullable(batch.values, pa.float32(), batch.kinds == Kind.RATING),
        _nullable(batch.values, pa.float32(), batch.kinds == Kind.INTERACTION),
        # Without a zone, a spreadsheet takes it for a time, and saves only its minutes and seconds.
        pc.binary_join_element_wise(times, *strings(["Z", ""])),
    ]
    if header != EVENTS:
        columns += [
            _texts(batch.type_names, batch.types, len(batch)),
            _texts(batch.order_ids, batch.orders, len(batch)),
        ]
    if header == EVENTS_WITH_RECOMMENDATIONS:
        columns.append(_texts(batch.recommendation_ids, batch.recommendations, len(batch)))
    _write(columns, file)


def _texts(texts: list[str], indexes: NDArray[Any] | None, size: int) -> pa.Array:
    if indexes is None:
        return pa.nulls(size, pa.string())
    return marked_texts(texts).take(arrow(indexes))


def write_items(part: ExportResponse, file: IO[bytes], header: bytes) -> None:
    rows = list(map(row_of, part.items.items))
    rows += [[marked(name), "", "deleted"] + [""] * (len(ALL_ITEM_COLUMNS) - 3) for name in part.deletions.item_ids]
    columns = list(zip(*rows, strict=True))[: len(ITEM_COLUMNS if header == ITEMS else ALL_ITEM_COLUMNS)]
    _write([strings(list(column)) for column in columns], file)


def write_users(request: ingest_pb2.UpdateUsersRequest, file: IO[bytes]) -> None:
    labels = [msgspec.json.encode(dict(each.labels), order="sorted").decode() for each in request.users]
    _write([marked_texts([each.user_id for each in request.users]), strings(labels)], file)


def _nullable(values: NDArray[Any], kind: pa.DataType, is_given: NDArray[np.bool_]) -> pa.Array:
    buffers = np.packbits(is_given, bitorder="little"), values
    return pa.Array.from_buffers(kind, len(values), list(map(pa.py_buffer, buffers)))


def _write(columns: list[pa.Array], file: IO[bytes]) -> None:
    names = [""] * len(columns)
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, names), file, pyarrow.csv.WriteOptions(include_header=False))


def read_items(file: IO[bytes]) -> list[ExportResponse]:
    numbered = enumerate(_rows(file), 2)  # the header is row 1
    items = [(item_of(row, f"row {at:,}"), row["state"] == "deleted") for at, row in numbered if any(row.values())]
    deleted = (item.id for item, is_deleted in items if is_deleted)
    return list(catalogue_parts((item for item, is_deleted in items if not is_deleted), deleted))


def _rows(file: IO[bytes]) -> Iterator[dict[str, str]]:
    encoding = source.encoding_of(file) or "utf-8"
    file.seek(0)
    try:
        for rows in pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, encoding=encoding),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(ALL_ITEM_COLUMNS, pa.string())),
        ):
            yield from rows.to_pylist()
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise InvalidInputError(f"has the header of an export, but not its rows: {quoted(str(error), 200)}") from None
