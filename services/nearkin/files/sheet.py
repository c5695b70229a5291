"""A whole table as text, for the readers whose files have a row for each item, user or result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.errors import InvalidInputError
from nearkin.files.header import NUMBER, find_names, header_of, is_total
from nearkin.files.report import Report
from nearkin.files.roles import columns_for, columns_named, listed
from nearkin.files.table import Header, Row, Table, sections
from nearkin.progress import Progress


@dataclass(frozen=True)
class Sheet:
    """All cells, since how a column is read may depend on the whole of it."""

    table: Table
    header: Header
    columns: list[list[str]]
    lines: list[int]  # of each row

    def place(self, index: int, row: int) -> str:
        return f"{self.table.unit} {self.lines[row]}, column {self.header.label(index)}"

    def data_rows(self, id_at: int, what: str, report: Report) -> Iterator[int]:
        """Those with an id, without a last row of totals and repeats of the header. The report gets the others."""
        names = self.header.names
        for row, (name, line) in enumerate(zip(self.columns[id_at], self.lines, strict=True)):
            if not name:
                if any(column[row] for column in self.columns):
                    report.skip([line], f"with no {what}")
            elif line == self.lines[-1] and is_total(name):
                report.skip([line], "of totals")
            elif names and name == names[id_at] and [column[row] for column in self.columns] == names:
                report.skip([line], "repeating the header")
            else:
                yield row

    def only(self, rows: list[int]) -> Self:
        columns = [[column[row] for row in rows] for column in self.columns]
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])


def read_sheet(table: Table, header: Header, progress: Progress) -> Sheet:
    sheet = Sheet(table, header, [[] for _ in range(header.width)], [])
    for lines, section in sections(table, header, range(header.width), progress):
        sheet.lines.extend(lines)
        for cells, column in zip(sheet.columns, section, strict=True):
            cells += np.array(column.texts.to_pylist(), dtype=object).take(column.indexes).tolist()
    return sheet


def row_with_role(roles: Sequence[str], given: str | None) -> Callable[[Row], bool]:
    """A test for a header that has a column for one of the roles, or the one that an option gives."""

    def is_header(row: Row) -> bool:
        has_column = (given and columns_named(given, row)) or any(columns_for(role, row) for role in roles)
        return sum(map(bool, row)) > 1 and bool(has_column)

    return is_header


def named_header(table: Table, is_header: Callable[[Row], bool], example: str) -> Header:
    """For a file that cannot be read without the names of its columns."""
    header = header_of(table, find_names(table.head, is_header), lambda row, _: not any(map(NUMBER.fullmatch, row)))
    if not header.names:
        raise InvalidInputError(f"needs a header that names its columns, such as {example}")
    return header


def column_for(roles: Sequence[str], header: Header, advice: str) -> int:
    """The one column whose name fits the first role that any fits."""
    found = next(filter(None, (columns_for(role, header.names) for role in roles)), [])
    if not found:
        raise InvalidInputError(f"found no {roles[0]} column among {listed(header)}; {advice}")
    if len(found) > 1:
        raise InvalidInputError(f"the {roles[0]} column could be {' or '.join(map(header.label, found[:4]))}; {advice}")
    return found[0]
