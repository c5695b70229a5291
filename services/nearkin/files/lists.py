"""The reader of another system's recommendations: a row for each user and item, or a list of items for each user."""

import re
from dataclasses import dataclass, replace
from functools import partial

from nearkin.errors import InvalidInputError, quoted
from nearkin.files import attributes
from nearkin.files.column import LIST_MARK
from nearkin.files.formats import Source, opened_table
from nearkin.files.options import FileOptions
from nearkin.files.report import Report
from nearkin.files.roles import columns_for, plain
from nearkin.files.sheet import Sheet, column_for, named_header, read_sheet, row_with_role
from nearkin.files.table import Header
from nearkin.progress import Progress, silent

_LIST_AS_TEXT = re.compile(r"\[.*[, ].*\]", re.DOTALL)  # as pandas writes a list to CSV


@dataclass(frozen=True)
class ListReading:
    lists: dict[str, list[str]]  # each user's items, best first, and each once
    sorting: str  # what put them in order, in words
    warnings: list[str]


def read_lists(source: Source, options: FileOptions, progress: Progress = silent) -> ListReading:
    """Read a file, `-` or a data frame. `options` are those of the ratings, whose names of columns may recur here."""
    is_header = row_with_role(("user",), options.user_column)
    with opened_table(source, FileOptions(), lambda rows: any(map(is_header, rows))) as table:
        header = named_header(table, is_header, "user,item,rank")
        user_at = _column(("user",), options.user_column, header)
        item_at = _column(("item", "listed"), options.item_column, header)
        sheet, report = read_sheet(table, header, progress), Report(table.unit)
        rows = []
        for row, (user, item) in enumerate(zip(sheet.columns[user_at], sheet.columns[item_at], strict=True)):
            if _LIST_AS_TEXT.fullmatch(item):
                raise InvalidInputError(f"{sheet.place(item_at, row)}: holds a list as text; give each item a row")
            if (user, item) == (header.names[user_at], header.names[item_at]):
                report.skip([sheet.lines[row]], "repeating the header")
            elif user and item:
                rows.append(row)
            elif user or item:
                report.skip([sheet.lines[row]], f"with no {'item' if user else 'user'}")
        if not rows:
            raise InvalidInputError("; ".join(["holds no lists", *report.warnings()]))
        sheet = sheet.only(rows)
        keys, sorting = _sort_keys(sheet)

    lists: dict[str, dict[str, None]] = {}
    for row in sorted(range(len(keys)), key=keys.__getitem__):
        items = filter(None, sheet.columns[item_at][row].split(LIST_MARK))
        lists.setdefault(sheet.columns[user_at][row], {}).update(dict.fromkeys(items))
    return ListReading(
        {user: list(items) for user, items in lists.items()}, sorting, table.warnings + report.warnings()
    )


def _column(roles: tuple[str, ...], name_in_ratings: str | None, header: Header) -> int:
    if name_in_ratings and name_in_ratings in header.names:
        return header.names.index(name_in_ratings)
    if columns_for("listed", header.names):  # a title is then not what names the item
        header = replace(header, names=["" if plain(name) == "title" else name for name in header.names])
    return column_for(roles, header, "name the columns user, item and rank or score, with a row for each result")


def _sort_keys(sheet: Sheet) -> tuple[list[float], str]:
    """For each row a number, the lowest for the best."""
    for role, sign in ("rank", 1), ("score", -1):
        for index in columns_for(role, sheet.header.names)[:1]:
            cells = sheet.columns[index]
            if any(cell.startswith(LIST_MARK) for cell in cells):  # beside a list of items, which is in order
                continue
            keys = []
            for row, number in enumerate(attributes.numbers_in(cells, partial(sheet.place, index), None, True)):
                if number is None:
                    raise InvalidInputError(f"{sheet.place(index, row)}: {quoted(cells[row])} is no {role}")
                keys.append(sign * number)
            return keys, f"by {sheet.header.label(index)}, {'lowest' if sign > 0 else 'highest'} first"
    return [0] * len(sheet.lines), "in the order of the file"
