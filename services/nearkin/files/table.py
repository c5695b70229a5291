"""From text to columns. Each thread parses a block and packs it while the block is still in its cache."""

import csv
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nearkin.errors import InvalidInputError, quoted
from nearkin.files.column import THREADS, Column, pack, strings, view
from nearkin.files.layout import ONE_BYTE, Layout
from nearkin.files.text import Text
from nearkin.progress import Progress

BLOCK_BYTES = 2**21
_CELL_BYTES = 2**17


class _RowError(Exception):
    """Its arguments are the row within a block, and what is wrong with it."""


def read_columns(text: Text, layout: Layout, roles: dict[str, int], progress: Progress) -> dict[str, Column]:
    """The column of each role, with exactly one row for each line, so that a row's number gives its line."""

    def read(span: slice) -> list[pa.Array]:
        block = text[span]
        if layout.separator in ONE_BYTE:
            block = block.replace(layout.separator.encode(), ONE_BYTE[layout.separator].encode())
        indexes = list(roles.values())
        cells = _parse_regular(block, layout, indexes) or _parse_irregular(block, layout, indexes)
        return [pack(column, role in ("user", "item", "time")) for role, column in zip(roles, cells, strict=True)]

    spans = list(_spans(text, layout))
    if not spans:
        raise InvalidInputError("has a header but no rows")
    columns = {role: Column(_label(layout, index), layout.first_line, []) for role, index in roles.items()}
    pool = ThreadPoolExecutor(THREADS)
    try:
        for span, blocks in zip(spans, pool.map(read, spans), strict=True):
            for column, block in zip(columns.values(), blocks, strict=True):
                column.blocks.append(block)
            progress("reading", span.stop / spans[-1].stop)
    except _RowError as error:
        row, problem = error.args
        raise InvalidInputError(f"line {layout.first_line + len(columns['user']) + row} {problem}") from None
    finally:
        pool.shutdown(cancel_futures=True)
    return columns


def _label(layout: Layout, index: int) -> str:
    return quoted(layout.names[index]) if layout.names and layout.names[index] else str(index + 1)


def _count(text: Text, character: str, start: int, stop: int) -> int:
    if text.find(character.encode(), start, stop) < 0:
        return 0
    return int(np.count_nonzero(np.frombuffer(text, dtype=np.uint8)[start:stop] == ord(character)))


def _spans(text: Text, layout: Layout) -> Iterator[slice]:
    """Runs of whole rows."""
    tail = text[-4096:]
    start, end = layout.start, len(text) - len(tail) + len(tail.rstrip(b"\r\n\x1a"))
    while start < end:
        stop = text.find(b"\n", start + BLOCK_BYTES, end) + 1 or end
        quotes = _count(text, '"', start, stop) if layout.quoting else 0
        # After an odd number of quotes the line feed is inside a cell, unless none closes it soon.
        limit = min(stop + _CELL_BYTES, end)
        while quotes % 2 and (closing := text.find(b'"', stop, limit)) >= 0:
            stop = text.find(b"\n", closing, end) + 1 or end
            quotes += _count(text, '"', closing, stop)
        yield slice(start, stop)
        start = stop


def _parse_regular(block: bytes, layout: Layout, indexes: list[int]) -> list[pa.Array] | None:
    """Arrow's reading, or None unless each line is one row with the usual number of cells."""
    delimiter = ONE_BYTE.get(layout.separator, layout.separator)
    has_quotes = layout.quoting and b'"' in block
    if has_quotes and f'{delimiter} "'.encode() in block:
        return None
    names = [str(index) for index in range(layout.cells)]
    wanted = [names[index] for index in indexes] + names[layout.width :]
    # With a last line feed, a quote that is never closed leaves fewer rows than lines.
    block = block if block.endswith(b"\n") else block + b"\n"
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=has_quotes and '"', ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and len(table) != _count(block, "\n", 0, len(block)):
        return None
    cells = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    if any(view(pc.binary_length(trailing)).any() for trailing in cells[len(indexes) :]):
        return None
    return cells[: len(indexes)]


def _parse_irregular(block: bytes, layout: Layout, indexes: list[int]) -> list[pa.Array]:
    """Row by row, for a block with short rows, uneven trailing separators, or cells that span lines."""
    reader = csv.reader(
        io.StringIO(block.decode(), newline=""),
        delimiter=ONE_BYTE.get(layout.separator, layout.separator),
        quoting=csv.QUOTE_MINIMAL if layout.quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    blank = [""] * layout.width
    rows: list[list[str]] = []
    try:
        for row in reader:
            if "".join(row[layout.width :]).strip():
                problem = f"has {len(row)} cells, not {layout.width}; a cell that holds the separator needs quotes"
                raise _RowError(len(rows), problem)
            rows.append(row + blank[len(row) :])
            rows += [blank] * (reader.line_num - len(rows))
    except csv.Error as error:
        raise _RowError(len(rows), f"has a quote that is not closed, or text after one ({error})") from None
    return [strings([row[index] for row in rows]) for index in indexes]
