"""The reader of users' labels: one user a row, and a column for each label."""

from dataclasses import dataclass, replace

import msgspec

from nearkin import limits
from nearkin.data.ids import checked_id
from nearkin.data.user_updates import NO_TIME, checked_labels, user_requests
from nearkin.errors import InvalidInputError, counted, quoted
from nearkin.files import exported
from nearkin.files.column import LIST_MARK
from nearkin.files.formats import Source, opened_table
from nearkin.files.header import describe
from nearkin.files.options import FileOptions
from nearkin.files.report import Report, damaged_ids, on_lines
from nearkin.files.roles import columns_for, find_column, listed, skipped_columns, without_type
from nearkin.files.sheet import Sheet, column_for, named_header, read_sheet, row_with_role
from nearkin.progress import Progress, silent
from nearkin.v1.ingest_pb2 import UpdateUsersRequest

_DEFAULTS = FileOptions()
_FEW_ROWS = 50  # too few to tell which columns single people out


@dataclass(frozen=True)
class UserReading:
    users: dict[str, dict[str, str]]  # an empty value clears its label
    notes: list[str]  # how the file was read
    warnings: list[str]
    skipped: int

    def requests(self) -> list[UpdateUsersRequest]:
        return list(user_requests((user, labels, NO_TIME) for user, labels in self.users.items()))


def read_users(
    source: Source, options: FileOptions = _DEFAULTS, progress: Progress = silent, *, shares_options: bool = False
) -> UserReading:
    """Read a file, `-` or a data frame. Raises InvalidInputError with the cause and what to do about it.

    With `shares_options` they are mostly about a file of ratings, whose user column may have the same name.
    """
    if shares_options:
        options = FileOptions(
            user_column=options.user_column, label_columns=options.label_columns, encoding=options.encoding
        )
    options = replace(options, items_sheet=options.sheet)  # it is opened as a catalogue is
    is_header = row_with_role(("user", "key"), options.user_column)
    with opened_table(source, options, lambda rows: any(map(is_header, rows)), is_catalogue=True) as table:
        header = named_header(table, is_header, "user,country")
        if options.user_column and (options.user_column in header.names or not shares_options):
            user_at = find_column("--user-column", options.user_column, header)
        else:
            user_at = column_for(("user", "key"), header, "give --user-column")
        sheet, report = read_sheet(table, header, progress), Report(table.unit, [describe(table, header)])
        if places := exported.places(exported.USER_COLUMNS, header.names):
            return UserReading(_read_export(sheet, places), report.notes, table.warnings, 0)
        sheet = sheet.only(list(sheet.data_rows(user_at, "user", report)))
        if not sheet.lines:
            raise InvalidInputError("; ".join(["holds no users", *report.warnings()]))
        warnings = table.warnings + report.warnings() + damaged_ids("user", sheet.columns[user_at])
        columns = _label_columns(sheet, user_at, options, warnings)
        report.notes.append(f"columns: user {header.label(user_at)}, labels {', '.join(map(quoted, columns))}")
        users = _labels(sheet, user_at, columns, options, warnings)
    return UserReading(users, report.notes, warnings, report.skipped.total())


def _label_columns(sheet: Sheet, user_at: int, options: FileOptions, warnings: list[str]) -> dict[str, int]:
    """By the label's name. A column such as an email address makes no segments, and is personal data for nothing."""
    header, ids = sheet.header, sheet.columns[user_at]
    skipped = {user_at, *skipped_columns(header, options)}
    if options.label_columns is None and columns_for("item", header.names) and len(set(ids)) < 0.9 * len(ids):
        raise InvalidInputError(f"holds events; name the columns of labels among {listed(header)} with --label-columns")
    indexes = []
    for index, name in enumerate(header.names if options.label_columns is None else ()):
        cells = list(filter(None, sheet.columns[index]))
        if index in skipped or name in ("", "Unnamed: 0"):
            continue
        if len(cells) > _FEW_ROWS and len(set(cells)) > len(cells) / 2:
            warnings.append(f"left out {quoted(name)}, whose values few users share; --label-columns can name it")
        else:
            indexes.append(index)
    for name in filter(None, map(str.strip, (options.label_columns or "").split(","))):
        indexes.append(find_column("--label-columns", name, header))
    if not 0 < len(indexes) <= limits.LABELS_PER_USER:
        raise InvalidInputError(
            f"has {counted(len(indexes), 'column')} of labels, and needs 1 to {limits.LABELS_PER_USER}; "
            f"name them among {listed(header)} with --label-columns"
        )
    columns = {without_type(header.names[index]): index for index in indexes}
    if len(columns) < len(set(indexes)):
        raise InvalidInputError("has two columns of labels with one name; rename one")
    return columns


def _labels(
    sheet: Sheet, user_at: int, columns: dict[str, int], options: FileOptions, warnings: list[str]
) -> dict[str, dict[str, str]]:
    """Of a user's rows the last counts, but a blank in it keeps an earlier row's value."""
    users: dict[str, dict[str, str]] = {}
    checked: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}  # most users share their labels with many others
    conflicts, blanks, keys = [], options.blanks, sheet.table.keys
    for row, (user, line) in enumerate(zip(sheet.columns[user_at], sheet.lines, strict=True)):
        stated = (each for each in columns.items() if keys is None or sheet.header.names[each[1]] in keys[line - 1])
        cells = tuple((name, sheet.columns[at][row]) for name, at in stated)
        try:
            if cells not in checked:
                checked[cells] = checked_labels({name: None if cell in blanks else _one(cell) for name, cell in cells})
            labels, earlier = checked[cells], users.get(checked_id("the user id", user))
        except InvalidInputError as error:
            raise InvalidInputError(f"{sheet.table.unit} {line}: {error}") from None
        if earlier:
            labels = earlier | {name: value for name, value in labels.items() if value or name not in earlier}
            if any(value and value != labels[name] for name, value in earlier.items()):
                conflicts.append(line)
        users[user] = labels
    if conflicts:
        where = on_lines(sheet.table.unit, conflicts, len(conflicts))
        rows = counted(len(conflicts), "row")
        warnings.append(f"found {rows} with other labels than an earlier row of the user ({where}); the last counts")
    return users


def _one(cell: str) -> str:
    values = cell.removeprefix(LIST_MARK).split(LIST_MARK)
    if len(values) > 1:
        raise InvalidInputError(f"{quoted('|'.join(values))} is a list, and a user has one value for each label")
    return values[0]


def _read_export(sheet: Sheet, places: dict[str, int]) -> dict[str, dict[str, str]]:
    users = {}
    for user, cell, line in zip(*(sheet.columns[at] for at in places.values()), sheet.lines, strict=True):
        if not (user or cell):
            continue
        try:
            users[checked_id("the user id", exported.unmarked(user))] = checked_labels(msgspec.json.decode(cell))
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"{sheet.table.unit} {line}: {error}") from None
    if not users:
        raise InvalidInputError("holds no users")
    return users
