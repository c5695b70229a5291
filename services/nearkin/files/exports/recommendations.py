"""Users' top items as a CSV or Parquet file, with a row for each result."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from nearkin.errors import InvalidInputError
from nearkin.files.column import arrow, strings
from nearkin.files.exported import marked_texts
from nearkin.files.exports.writing import replacing

_TEXT = pa.string()
_SCHEMA = pa.schema(
    {"user_id": _TEXT, "rank": pa.int64(), "item_id": _TEXT, "score": pa.float64(), "source": _TEXT, "title": _TEXT}
)
_HEADER = ",".join(_SCHEMA.names).encode()
_CSV_ROWS_AT_ONCE = 8192


class Part(NamedTuple):
    """The answers of some users, by column."""

    users: list[str]
    position: int
    recommendation_ids: list[str]  # with a scenario, one for each user
    lengths: NDArray[np.int64]  # of each user's list
    scores: NDArray[np.float64]
    item_of_row: NDArray[np.int64]  # its place in `items` and `titles`
    items: list[str]
    titles: list[str]
    source_of_row: NDArray[np.int64]
    sources: list[str]


def write(parts: Iterable[Part], path: Path, has_scenario: bool) -> int:
    """Gives the number of rows. If `parts` raises, whatever was under that name stays as it is."""
    _check_name(path)
    schema = _SCHEMA.append(pa.field("recommendation_id", _TEXT)) if has_scenario else _SCHEMA
    rows, is_csv = 0, path.suffix.lower() == ".csv"
    open_writer = _csv_writer if is_csv else _parquet_writer
    with replacing(path) as file, open_writer(file, schema) as writer:
        for part in parts:
            if len(part.scores):
                writer.write_table(_table(part, schema, marked_texts if is_csv else strings))
                rows += len(part.scores)
    return rows


def _csv_writer(file: IO[bytes], schema: pa.Schema) -> Any:
    file.write(",".join(schema.names).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=_CSV_ROWS_AT_ONCE)
    return pyarrow.csv.CSVWriter(file, schema, write_options=options)


def _parquet_writer(file: IO[bytes], schema: pa.Schema) -> Any:
    """Scores rarely repeat, and only the users are in an order that lets a reader skip rows."""
    repeating = [name for name in schema.names if name != "score"]
    return pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=repeating, write_statistics=["user_id"])


def _table(part: Part, schema: pa.Schema, texts: Callable[[list[str]], pa.Array]) -> pa.Table:
    lengths, scores, item_of_row = part.lengths, part.scores, arrow(part.item_of_row)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    columns = [
        texts(part.users).take(arrow(owners)),
        arrow(np.arange(1, len(owners) + 1) - (np.cumsum(lengths) - lengths)[owners]),
        texts(part.items).take(item_of_row),
        pa.Array.from_buffers(pa.float64(), len(scores), [None, pa.py_buffer(scores)]),
        strings(part.sources).take(arrow(part.source_of_row)),
        texts(part.titles).take(item_of_row),
    ]
    if "recommendation_id" in schema.names:
        columns.append(texts(part.recommendation_ids).take(arrow(owners)))
    return pa.Table.from_arrays(columns, schema=schema)


def _check_name(path: Path) -> None:
    """The name of the ratings is an easy one to give by mistake, so only an earlier file of this kind is replaced."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InvalidInputError(f"recommendations go to a file whose name ends in .csv or .parquet, not to {path}")
    if path.exists() and not (path.is_file() and _may_be_replaced(path)):
        raise InvalidInputError(f"{path} exists and holds no recommendations; give another name for the file to write")


def _may_be_replaced(path: Path) -> bool:
    with path.open("rb") as file:
        if file.readline(100).startswith(_HEADER) or not file.tell():
            return True
        try:
            return bool(pyarrow.parquet.read_schema(file).names[: len(_SCHEMA)] == _SCHEMA.names)
        except (pa.ArrowException, OSError):
            return False
