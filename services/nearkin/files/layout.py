"""What the first lines of a table say about it: the separator, the header and where the rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from nearkin.errors import InvalidInputError
from nearkin.files.options import FileOptions
from nearkin.files.roles import named_roles
from nearkin.files.text import WHAT_IS_READ, Text

# Those that are rare inside a cell come first, and win a tie.
SEPARATORS = {"\t": "tab", "::": "'::'", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
ONE_BYTE = {"::": "\x1f"}  # parsers take a separator of one byte
_SAMPLE_BYTES = 2**17
_SAMPLE_LINES = 100
_TITLE_LINES = 30
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


@dataclass(frozen=True)
class Layout:
    separator: str
    quoting: bool  # False where a double quote is an ordinary character
    names: list[str]  # empty without a header
    width: int  # the columns that hold something
    cells: int  # the cells in a usual row, with those that trailing separators add
    titles: int  # the lines above the table
    first_line: int  # of the rows, counted from 1
    start: int  # the offset of that line


def sniff(text: Text, options: FileOptions) -> Layout:
    """Look at the head of the text. Raises InvalidInputError if it is no long table."""
    mark = 3 if text[:3] == b"\xef\xbb\xbf" else 0
    head = text[mark:_SAMPLE_BYTES].split(b"\n")[:_SAMPLE_LINES]
    lines = [line.decode(errors="ignore").replace("\r", "") for line in head]
    if not any(line.strip() for line in lines):
        raise InvalidInputError("is empty")
    separator = _separator(lines, options)
    table = _split(lines, separator)
    top = _header(table, options)
    if top is None:
        top = next((i for i, row in enumerate(table) if _filled(row) > 1 and not row[0].startswith("#")), 0)
    first, rows = table[top], [row for row in table[top + 1 :] if _filled(row) > 1]
    has_header = options.header == "yes" if options.header else _is_header(first, rows, options)

    rows = rows if has_header and rows else [first, *rows]
    cells, usual = Counter(map(len, rows)).most_common(1)[0]
    width = max(map(_reach, [first] if has_header else rows))
    # A header vouches for a table, except that any sentence splits at its spaces.
    if not has_header or separator == " ":
        odd = [_filled(row) > 0 and len(row) != cells and _reach(row) != width for row in table]
        if sum(odd[top + has_header :]) > usual / 10 or sum(odd) >= usual:
            raise InvalidInputError(f"has rows of different lengths, like baskets or prose; {WHAT_IS_READ}")
    names = first[:width] if has_header else []
    # R writes row names as a first column, and leaves it out of the header.
    if names and all(_reach(row) == width + 1 and row[0] == str(n) for n, row in enumerate(rows, 1)):
        names, width = ["", *names], width + 1

    # Programs that write tabs seldom quote, so a title there may well begin with a quote of its own.
    quoting = separator not in ("\t", "::") or not any(
        cell.startswith('"') and not cell.endswith('"') for line in lines for cell in line.split(separator)
    )
    start = mark + sum(len(line) + 1 for line in head[: top + has_header])
    return Layout(separator, quoting, names, width, max(cells, width), top, top + has_header + 1, start)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line by itself, so that a stray quote cannot swallow the others."""
    delimiter = ONE_BYTE.get(separator, separator)
    readers = (
        csv.reader([line.replace(separator, delimiter)], delimiter=delimiter, skipinitialspace=True) for line in lines
    )
    return [[cell.strip() for cell in next(reader)] for reader in readers]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _reach(row: list[str]) -> int:
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)


def _separator(lines: list[str], options: FileOptions) -> str:
    lines = [line for line in lines if line.strip()]
    evidence: dict[str, tuple[bool, int]] = {}
    for separator in SEPARATORS:
        if not any(separator in line for line in lines) or (separator == " " and evidence):
            continue
        table = _split(lines, separator)
        widths = Counter(len(row) for row in table[len(table) // 2 :] if len(row) > 1)  # below any title
        headed = separator != " " and _header(table, options) is not None
        if headed or widths.total() * 4 >= len(table):
            evidence[separator] = (headed, max(widths.values(), default=0))
    if not evidence:
        raise InvalidInputError(f"has no columns set apart by commas, tabs, semicolons, pipes or '::'; {WHAT_IS_READ}")
    return max(evidence, key=evidence.__getitem__)


def _header(table: list[list[str]], options: FileOptions) -> int | None:
    """The first row that names both a user and an item column."""
    for index, row in enumerate(table[:_TITLE_LINES] if options.header != "no" else []):
        if not any(map(_NUMBER.fullmatch, row)) and {"user", "item"} <= named_roles(row, options):
            return index
    return None


def _is_header(first: list[str], rows: list[list[str]], options: FileOptions) -> bool:
    corner = first[0] if first else ""
    if corner.lower() in ("", "id", "name") or "user" in named_roles([corner], options):
        return True  # also of a wide table whose items are numbers
    if any(map(_NUMBER.fullmatch, first)):
        return False
    words_above_numbers = (
        cell and rows and all(re.fullmatch(r"[-+\d.,:/ ]*", row[index]) for row in rows if index < len(row))
        for index, cell in enumerate(first)
    )
    return bool(named_roles(first, options)) or any(words_above_numbers)
