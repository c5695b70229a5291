"""Parquet files and data frames as tables."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.errors import InvalidInputError
from nearkin.files import presets, source
from nearkin.files.column import arrow
from nearkin.files.table import HEAD_ROWS, Table, first_rows
from nearkin.files.values import Columns, block_height, is_list_of_floats, json_array

_VECTOR_CELLS = 1024


def frame_table(frame: Any) -> Table:
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InvalidInputError("is neither a path nor a data frame")
    try:
        whole = pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(f"needs one type in each column: {error}") from None
    for index in _index_columns(whole.schema):
        if isinstance(index, dict) and index["name"]:  # pandas only describes an index of evenly spaced numbers
            whole = whole.add_column(0, index["name"], arrow(np.arange(index["start"], index["stop"], index["step"])))
    return _table("a data frame", whole.schema, len(whole), whole.to_batches)


def parquet_table(file: IO[bytes]) -> Table:
    import pyarrow.parquet

    def batches(rows: int) -> Iterator[pa.RecordBatch]:
        try:
            unpacked = 0
            for batch in parquet.iter_batches(rows):
                source.check_unpacked(unpacked := unpacked + sum(map(_text_bytes, batch.columns)), size)
                yield batch
        except (pa.ArrowException, OSError) as error:
            raise InvalidInputError(f"is a damaged Parquet file: {error}") from None

    try:
        about, size = pyarrow.parquet.read_metadata(file), source.size(file)
        # As dictionaries, repeated cells can be measured before they take any room.
        texts = [leaf.path for leaf in about.schema if leaf.physical_type == "BYTE_ARRAY"]
        parquet = pyarrow.parquet.ParquetFile(
            file, metadata=about, read_dictionary=texts, pre_buffer=False, buffer_size=2**20
        )
    except (pa.ArrowException, OSError) as error:
        raise InvalidInputError(f"is a damaged Parquet file: {error}") from None
    pages = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    source.check_unpacked(max(pages, about.num_rows * about.num_columns), size)  # at least a byte a cell
    return _table("Parquet", parquet.schema_arrow, parquet.metadata.num_rows, batches)


def _text_bytes(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(values.type):
        return sum(map(_text_bytes, values.flatten()))
    return _text_bytes(values.values) if pa.types.is_nested(values.type) else 0


def _table(form: str, schema: pa.Schema, size: int, batches: Callable[[int], Iterable[pa.RecordBatch]]) -> Table:
    if not size or not schema.names:
        raise InvalidInputError("is empty")
    # pandas puts its index last, and a reader expects it first.
    index = _index_columns(schema)
    order = sorted(range(len(schema)), key=lambda at: schema.field(at).name not in index)
    names = [
        "" if name.startswith("__index_level_") else name.strip() for name in (schema.field(at).name for at in order)
    ]
    as_json = presets.json_columns(names)

    # Vectors are large as text, and several copies of many blocks are held at once.
    height = block_height(len(names) + sum(_VECTOR_CELLS for field in schema if is_list_of_floats(field.type)))

    def blocks(start: int, rows: int = height) -> Iterator[Columns]:
        done = 0
        for batch in filter(len, batches(rows)):
            done += len(batch)
            columns = batch.select(order).columns
            for at in as_json:
                columns[at] = json_array(columns[at].to_pylist())
            yield Columns(columns, done / size)

    return Table(form, "row", first_rows(blocks(0, HEAD_ROWS)), blocks, names)


def _index_columns(schema: pa.Schema) -> Any:
    return json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
