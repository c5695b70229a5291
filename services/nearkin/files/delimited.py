"""Delimited text as a table.

The `csv` module reads any block. Arrow reads a block several times faster, but only if each line is one full row: it
has no rows of different lengths, and no line numbers.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile
from typing import Any, TextIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nearkin.errors import InvalidInputError
from nearkin.files import source
from nearkin.files.column import filled, strings
from nearkin.files.options import SEPARATORS
from nearkin.files.table import HEAD_ROWS, Row, RowError, Rows, Table

# Whether rows that were split at some separator have a header with known names.
HeaderTest: TypeAlias = Callable[[list[Row]], bool]

BLOCK_BYTES = 2**21
LINE_BYTES = 2**24
COLUMNS = 100_000
_CELL_BYTES = 2**17  # how far to look for the quote that closes a cell
_UNIT_SEPARATOR = "\x1f"  # parsers take a separator of one byte, so this one stands for `::`
_END_OF_DOS_FILE = "\x1a"
_FENCE = re.compile(r"^```\w*[ \t]*(?=[\r\n]|\Z)", re.MULTILINE)  # around a table that was copied from Markdown

# The limit is for the whole process, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES + LINE_BYTES))


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoting: bool  # False where a double quote is an ordinary character

    @property
    def delimiter(self) -> str:
        return self.separator if len(self.separator) == 1 else _UNIT_SEPARATOR

    def reader(self, text: str, strict: bool, skips_spaces: bool = True) -> Any:
        lines = io.StringIO(text.replace(self.separator, self.delimiter), newline="")
        quoting: Any = csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=skips_spaces, strict=strict
        )

    def split(self, lines: list[str]) -> list[Row]:
        """Each line by itself, so that a stray quote cannot swallow the others."""
        if any(line.count(self.separator) >= COLUMNS for line in lines):
            raise InvalidInputError(f"has more than {COLUMNS:,} columns, which is the limit; give it as a long table")
        return [[cell.strip() for cell in next(self.reader(line, strict=False), [])] for line in lines]


def text_table(file: TextIO, separator: str | None, has_header: HeaderTest) -> Table:
    lines = _head(file)
    above_fence = list(takewhile(lambda line: not _FENCE.match(line), lines))
    is_fenced = above_fence != lines and "".join(above_fence).count('"') % 2 == 0  # and not inside a quoted cell
    lines = [_FENCE.sub("", line) for line in lines]
    name = separator or _separator([line for line in lines if line.strip()], has_header)
    separator = SEPARATORS[name]
    # Programs that write tabs seldom quote, so a title there may well begin with a quote of its own.
    dialect = _Dialect(separator, quoting=name not in ("tab", "::") or _is_quoted(file, separator))
    form = f"{repr(name) if name == '::' else name}-separated {file.encoding.removesuffix('-sig')} text"
    return Table(form, "line", dialect.split(lines), partial(_blocks, file, dialect, is_fenced), separator=separator)


def _line(file: TextIO) -> str:
    if len(line := file.readline(LINE_BYTES + 1)) > LINE_BYTES:
        raise InvalidInputError(f"has a line of more than {LINE_BYTES >> 20} MiB, which is the limit")
    return line


def _head(file: TextIO) -> list[str]:
    file.seek(0)
    lines: list[str] = []
    while len(lines) < HEAD_ROWS and (len(lines) < 10 or file.buffer.tell() < 2**18) and (line := _line(file)):
        lines.append(line.rstrip("\r\n" + _END_OF_DOS_FILE))
    if not any(line.strip() for line in lines):
        raise InvalidInputError("is empty")
    return lines


def _separator(lines: list[str], has_header: HeaderTest) -> str:
    """The one that gives a known header, or else the most rows of one length. Of equals, the first in SEPARATORS."""
    evidence: dict[str, tuple[bool, int]] = {}
    for name, separator in SEPARATORS.items():
        if not any(separator in line for line in lines) or (name == "space" and evidence):
            continue
        rows = _Dialect(separator, quoting=True).split(lines)
        widths = Counter(len(row) for row in rows[len(rows) // 2 :] if len(row) > 1)  # below any title
        gives_header = name != "space" and has_header(rows)
        if gives_header or widths.total() * 4 >= len(rows):
            evidence[name] = (gives_header, max(widths.values(), default=0))
    return max(evidence, key=evidence.__getitem__, default="comma")


def _is_quoted(file: TextIO, separator: str) -> bool:
    """Whether the first cells that begin with a quote are all quoted as in CSV."""
    cell = re.compile(f'(?:^|[\\r\\n]|{separator})"((?:[^"]|"")*+" *(?={separator}|[\\r\\n]|\\Z))?')
    file.seek(0)
    while text := file.read(source.CHUNK_BYTES):
        if '"' in (text := text + _line(file)) and cell.search(text):
            cells = cell.finditer(text + file.read(_CELL_BYTES))  # the last may go on beyond the line
            return all(found[1] for found in cells if found.start() < len(text) - 1)
    return False


def _count(text: bytes, character: bytes) -> int:
    """Several times faster than `text.count`, and lets other threads run."""
    return int(np.count_nonzero(np.frombuffer(text, dtype=np.uint8) == ord(character))) if character in text else 0


def _blocks(file: TextIO, dialect: _Dialect, is_fenced: bool, start: int) -> Iterator["_Block"]:
    size = source.size(file.buffer)
    file.seek(0)
    for _ in range(start):
        _line(file)
    while text := file.read(BLOCK_BYTES):
        rest = _line(file)
        text = _FENCE.sub("", text + rest) if is_fenced else text + rest
        if not rest.endswith(("\r", "\n")):  # the end of the file
            text = text.rstrip("\r\n" + _END_OF_DOS_FILE)
        block = text.encode()
        if dialect.quoting and _count(block, b'"') % 2:
            block += _rest_of_cell(file).encode()
        if not block.endswith(b"\n"):  # so that a quote that is never closed leaves fewer rows than lines
            block += b"\n"
        yield _Block(block, dialect, file.buffer.tell() / size)


def _rest_of_cell(file: TextIO) -> str:
    """The lines up to the quote that closes a cell, but no more than a cell may hold."""
    rest = ""
    while len(rest) < _CELL_BYTES and (line := _line(file)):
        rest += line
        if line.count('"') % 2:
            break
    return rest


@dataclass(frozen=True)
class _Block:
    text: bytes
    dialect: _Dialect
    share: float

    def columns(self, indexes: Sequence[int], width: int) -> list[pa.Array]:
        return self._parsed_by_arrow(indexes, width) or self.rows().columns(indexes, width)

    def rows(self) -> Rows:
        """A row whose cells span lines is followed by an empty one for each further line."""
        # Spaces are skipped only to find a quote after them. Where they separate, two in a row hold an empty cell.
        reader = self.dialect.reader(self.text.decode(), strict=True, skips_spaces=b'"' in self.text)
        rows: list[Row] = []
        try:
            for row in reader:
                rows.append(row)
                rows += [[]] * (reader.line_num - len(rows))
        except csv.Error as error:
            raise RowError(len(rows), f"has a quote that is not closed, or text after one ({error})") from None
        return Rows(strings(list(chain.from_iterable(rows))), np.array(list(map(len, rows))), self.share)

    def _parsed_by_arrow(self, indexes: Sequence[int], width: int) -> list[pa.Array] | None:
        """None unless each line is one row with as many cells as the first."""
        text, delimiter = self.text, self.dialect.delimiter
        if delimiter != self.dialect.separator:
            text = text.replace(self.dialect.separator.encode(), delimiter.encode())
        has_quotes = self.dialect.quoting and b'"' in text
        if has_quotes and f'{delimiter} "'.encode() in text:  # Arrow would keep such quotes in the cell
            return None
        first_line = self.text[: self.text.index(b"\n")].partition(b"\r")[0]
        [first_row] = self.dialect.split([first_line.decode()])
        names = [str(index) for index in range(max(width, len(first_row)))]
        wanted = [names[index] for index in indexes] + names[width:]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=has_quotes and '"', ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            )
        except pa.ArrowInvalid:
            return None
        cells = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        spans_lines = has_quotes and len(table) != _count(text, b"\n")
        is_too_wide = any(filled(trailing).any() for trailing in cells[len(indexes) :])
        return None if spans_lines or is_too_wide else cells[: len(indexes)]
