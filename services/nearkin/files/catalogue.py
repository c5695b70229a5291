"""The reader of catalogues: one item a row, in any format."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nearkin import limits
from nearkin.data.dates import SHOWN_FROM, SHOWN_UNTIL
from nearkin.data.ids import is_valid_id
from nearkin.data.items import Item, ItemUpdate
from nearkin.errors import InvalidInputError, counted, quoted
from nearkin.files import attributes, exported
from nearkin.files.column import LIST_MARK
from nearkin.files.formats import Source, opened_table
from nearkin.files.header import NUMBER, describe, find_names, header_of
from nearkin.files.options import TYPES, FileOptions
from nearkin.files.report import Report, damaged_ids, on_lines
from nearkin.files.roles import chosen_column, columns_for, columns_named, find_column, listed, plain, without_type
from nearkin.files.sheet import Sheet, read_sheet, row_with_role
from nearkin.files.table import Header, Row
from nearkin.files.times import is_date
from nearkin.files.vectors import holds_vectors, vectors_in
from nearkin.progress import Progress, silent

_DEFAULTS = FileOptions()
_FIELD_OF_TYPE = {
    "text": "texts",
    "label": "labels",
    "labels": "labels",
    "number": "numbers",
    "date": "dates",
    "vector": "vectors",
    "detail": "details",
}
_TYPE_OF_FIELD = {field: kind for kind, field in _FIELD_OF_TYPE.items()}
_SHOW_TIMES = {"shownfrom": SHOWN_FROM, "shownuntil": SHOWN_UNTIL}
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


@dataclass(frozen=True)
class ItemReading:
    items: list[Item]  # one for each id: of rows that repeat one, the last
    notes: list[str]  # how the file was read, and each attribute's type
    warnings: list[str]  # which rows were skipped or repeated, and what else may be a surprise
    skipped: int
    repeated: int
    # For each item, what the file states about it, even as a blank: attribute names, and fields such as "title".
    given: list[frozenset[str]]
    # The same with these types, by attribute, in place of the guessed ones. None for an export, which states its own.
    with_types: Callable[[dict[str, str]], "ItemReading"] | None = None

    def updates(self) -> Iterator[ItemUpdate]:
        return map(Item.as_update, self.items, self.given)


def read_items(source: Source, options: FileOptions = _DEFAULTS, progress: Progress = silent) -> ItemReading:
    """Read a file, `-` or a data frame. Raises InvalidInputError with the cause and what to do about it."""
    is_header = row_with_role(("id", "title"), options.id_column)

    def has_header(rows: list[Row]) -> bool:
        return find_names(rows, is_header) is not None

    with opened_table(source, options, has_header, is_catalogue=True) as table:
        top = find_names(table.head, is_header)
        header = header_of(table, top, lambda first, rows: not any(map(NUMBER.fullmatch, first)))
        sheet, types = read_sheet(table, header, progress), _chosen_types(header, options)
        report = Report(table.unit, [describe(table, header)])
        if places := exported.places(exported.ITEM_COLUMNS, header.names):
            return _read_export(sheet, exported.places(exported.ALL_ITEM_COLUMNS, header.names) or places, report)

        roles = _roles(sheet, types, options)
        report.notes.append("columns: " + ", ".join(f"{role} {header.label(index)}" for role, index in roles.items()))
        if (user_at := _user_column(sheet, roles["id"], options)) is not None:
            # Most other columns are about the order, and a customer's id in an item would outlive its erasure.
            types = dict.fromkeys(range(header.width), "skip") | types
            if roles.keys() == {"id"} and set(types.values()) == {"skip"}:
                raise InvalidInputError("holds events, and no title or attribute; `nearkin import` takes ratings")
            report.notes.append(
                f"rows are events of users in {header.label(user_at)}, so only --types makes a column an attribute"
            )
        sheet, repeats = _one_row_for_each_id(sheet, roles, user_at, report)
        warnings = table.warnings + report.warnings() + damaged_ids("item", sheet.columns[roles["id"]])
        if repeats:
            where = on_lines(table.unit, repeats, len(repeats))
            warnings.append(f"found {counted(len(repeats), 'row')} with an earlier row's id ({where}); the last counts")

        def with_types(stored: dict[str, str]) -> ItemReading:
            items = _items_without_attributes(sheet, roles)
            reading = ItemReading(items, report.notes[:], warnings[:], report.skipped.total(), len(repeats), [])
            stated = _add_attributes(reading, sheet, roles, types, stored, options)
            stated |= {role: index for role, index in roles.items() if role != "id"}
            return replace(reading, given=_given(sheet, stated))

        return replace(with_types({}), with_types=with_types)


def attribute_types(items: Iterable[Item]) -> dict[str, str]:
    """The most common type of each attribute, as --types names it."""
    counts = Counter(
        (name, kind) for item in items for field, kind in _TYPE_OF_FIELD.items() for name in getattr(item, field)
    )
    return {name: kind for (name, kind), _ in reversed(counts.most_common())}


def _read_export(sheet: Sheet, places: dict[str, int], report: Report) -> ItemReading:
    items = []
    for row, line in enumerate(sheet.lines):
        if any((cells := {name: sheet.columns[at][row] for name, at in places.items()}).values()):
            items.append(Item.of(exported.item_of(cells, f"{report.unit} {line}")))
    fields = ["title", "hidden", *places.keys() & _SHOW_TIMES.values()]
    given = [frozenset([*fields, *item.attribute_names()]) for item in items]
    return ItemReading(items, report.notes, sheet.table.warnings, 0, 0, given)


def _given(sheet: Sheet, stated: dict[str, int]) -> list[frozenset[str]]:
    """For each row, those of the `stated` names whose column it has. Only a JSON object can lack one."""
    if sheet.table.keys is None:
        return [frozenset(stated)] * len(sheet.lines)
    keys, fields = [sheet.table.keys[line - 1] for line in sheet.lines], sheet.header.names
    names = {each: frozenset(name for name, at in stated.items() if fields[at] in each) for each in set(keys)}
    return [names[each] for each in keys]


def _chosen_types(header: Header, options: FileOptions) -> dict[int, str]:
    types = {}
    for pair in filter(str.strip, (options.types or "").split(",")):
        name, _, kind = map(str.strip, pair.rpartition("="))
        if not name or kind not in TYPES:
            raise InvalidInputError(f"--types takes COLUMN=TYPE with one of {', '.join(TYPES)}, not {quoted(pair)}")
        types[find_column("--types", name if header.names else name.removeprefix("column"), header)] = kind
    return types


def _roles(sheet: Sheet, types: dict[int, str], options: FileOptions) -> dict[str, int]:
    """The columns of the id, the title and the mark for hidden items. One that was given a type is an attribute."""
    header, columns, roles = sheet.header, sheet.columns, {}
    names = ["" if index in types else name for index, name in enumerate(header.names)]
    # Without a header, the id is first, and the title is the next column that does not hold numbers or dates.
    with_words = (index for index in range(1, header.width) if not _are_numbers_or_dates(columns[index][:100]))
    by_place = {} if names else {"id": 0, "title": next(with_words, None)}
    for role, wanted in ("id", options.id_column), ("title", options.title_column), ("hidden", None):
        found = columns_for(role, names)
        if wanted is not None or not names:
            index = by_place.get(role) if wanted is None else chosen_column(role, wanted, header)
            found = [] if index is None or (wanted is None and index in types) else [index]
        if any(columns[index] != columns[found[0]] for index in found):
            choices = " or ".join(map(header.label, found[:4]))
            raise InvalidInputError(f"the {role} column could be {choices}; choose with --{role}-column")
        if found:
            roles[role] = found[0]
    if "id" not in roles:
        # Wide tables and baskets know an item by its name, so a catalogue for them has nothing but that.
        has_codes = any(re.search(r"(?i)(id|no|code|key|number)s?$|^$", name) for name in header.names[:1])
        found = columns_named(options.item_column or "", names) or ([] if has_codes else columns_for("title", names))
        if not found:
            raise InvalidInputError(f"found no id column among {listed(header)}; give --id-column")
        roles = {"id": found[0]} | roles
    if not options.title_column:  # a shop's short "Description" is its name for an article
        for index in columns_named("description", names):
            if max(map(len, columns[index]), default=0) <= 80:
                roles.setdefault("title", index)
    return roles


def _are_numbers_or_dates(cells: list[str]) -> bool:
    return 2 * sum(bool(NUMBER.fullmatch(cell)) or is_date(cell) for cell in cells) > sum(map(bool, cells))


def _user_column(sheet: Sheet, id_at: int, options: FileOptions) -> int | None:
    """Only of a file of order lines or ratings, in which items recur. In a catalogue, a user is a seller or author."""
    found = columns_named(options.user_column or "", sheet.header.names) or columns_for("user", sheet.header.names)
    ids = list(filter(None, sheet.columns[id_at]))
    return found[0] if found and len(set(ids)) < 0.9 * len(ids) else None


def _one_row_for_each_id(
    sheet: Sheet, roles: dict[str, int], user_at: int | None, report: Report
) -> tuple[Sheet, list[int]]:
    """The last row of each id, and the lines that repeat an id."""
    last: dict[str, int] = {}
    repeats, id_at = [], roles["id"]
    titles = sheet.columns[roles.get("title", id_at)]
    for row in sheet.data_rows(id_at, "id", report):
        name, line = sheet.columns[id_at][row], sheet.lines[row]
        if user_at is not None and not sheet.columns[user_at][row]:
            report.skip([line], "with no user")  # a shop's stock corrections, with a title such as "damaged"
        else:
            if name in last:
                repeats.append(line)
                # A row that leaves out the title is a variant, such as a size. It states only what differs.
                if titles[last[name]] and not titles[row] and sheet.table.keys is None:
                    for column in sheet.columns:
                        column[row] = column[row] or column[last[name]]
            last[name] = row
    if not last:
        raise InvalidInputError("; ".join(["holds no items", *report.warnings()]))
    return sheet.only(list(last.values())), repeats


def _items_without_attributes(sheet: Sheet, roles: dict[str, int]) -> list[Item]:
    blank = [""] * len(sheet.lines)
    ids, titles, marks = (sheet.columns[roles[role]] if role in roles else blank for role in ("id", "title", "hidden"))
    items = []
    for row, (name, title, mark) in enumerate(zip(ids, titles, marks, strict=True)):
        if name and not is_valid_id(name):
            place = sheet.place(roles["id"], row)
            raise InvalidInputError(f"{place}: {quoted(name)} is longer than {limits.ID_BYTES} bytes")
        if (hidden := _TRUTH.get(mark.lower())) is None:
            raise InvalidInputError(f"{sheet.place(roles['hidden'], row)}: {quoted(mark)} is neither true nor false")
        items.append(Item(name, attributes.prose(title), hidden=hidden))
    return items


def _add_attributes(
    reading: ItemReading,
    sheet: Sheet,
    roles: dict[str, int],
    types: dict[int, str],
    stored: dict[str, str],
    options: FileOptions,
) -> dict[str, int]:
    """Gives the column of each attribute that the file states, even if all its cells are blank."""
    items, warnings = reading.items, reading.warnings
    stated: dict[str, int] = {}
    taken = {"title"}  # content knows the title by this name
    names_of_type: dict[str, list[str]] = {kind: [] for kind in TYPES}
    for index, cells in enumerate(sheet.columns):
        heading = sheet.header.names[index] if sheet.header.names else f"column{index + 1}"
        if index in roles.values() or heading in ("", "Unnamed: 0"):
            continue
        name = without_type(heading)
        if heading.endswith("_seq") and name != heading and not attributes.has_words(name):  # a list, with spaces
            cells[:] = ["".join(LIST_MARK + word for word in cell.split()) for cell in cells]
        field, _, inner = name.partition(".")
        if inner and field in _TYPE_OF_FIELD:  # as in an Item that was written as JSON
            name, kind = inner, _TYPE_OF_FIELD[field]
            kind = types.get(index, kind)
        elif name in stored and index not in types:
            kind = stored[name]
            warnings.append(f"kept the stored type of {quoted(name)}, {kind}; --types can change it")
        else:
            kind = types.get(index) or _guessed_kind(sheet, index, name, options, warnings)
        names_of_type[kind].append(quoted(name, 32))
        name = kind if kind in _SHOW_TIMES.values() else name
        if types.get(index) != "skip" and name != "title":
            stated[name] = index
        if kind == "skip":
            continue
        if name in taken:
            raise InvalidInputError(f"has two columns for {quoted(name)}; rename one, or give --types {index + 1}=skip")
        taken.add(name)
        for row, value in enumerate(_values(sheet, index, name, kind, items, options, warnings)):
            if value is not None and kind in _FIELD_OF_TYPE:
                getattr(items[row], _FIELD_OF_TYPE[kind])[name] = value
            elif value is not None:
                items[row] = replace(items[row], **{kind: value})
    reading.notes.extend(f"{kind}: {', '.join(names)}" for kind, names in names_of_type.items() if names)
    return stated


def _guessed_kind(sheet: Sheet, index: int, name: str, options: FileOptions, warnings: list[str]) -> str:
    cells, option = sheet.columns[index], f"--types {index + 1}"
    if name == "title":
        return "skip"
    if plain(name) in _SHOW_TIMES:
        return _SHOW_TIMES[plain(name)]
    if holds_vectors(name, cells):
        return "vector"
    kind = attributes.kind_of(name, cells)
    if kind == "list of numbers":
        warnings.append(f"left out {quoted(name)}: it holds lists of numbers; for embeddings, give {option}=vector")
        return "skip"
    if kind == "number" and attributes.holds_spreadsheet_days(name, cells):
        return "date"
    if kind == "detail" and attributes.holds_dates(name, cells):
        try:
            attributes.dates_in(cells, partial(sheet.place, index), options.date_order)
        except InvalidInputError as error:
            warnings.append(f"read {quoted(name)} as detail and not as date, so filters cannot use it: {error}")
            return kind
        return "date"
    if kind in ("text", "labels", "detail") and (row := attributes.stray_word(name, cells)) is not None:
        warnings.append(
            f"read {quoted(name)} as {kind}, since {quoted(cells[row], 24)} in {sheet.place(index, row)} is "
            f"no number; give {option}=number to leave out such cells"
        )
    return kind


def _values(
    sheet: Sheet, index: int, name: str, kind: str, items: list[Item], options: FileOptions, warnings: list[str]
) -> list[Any]:
    """For each row, with None where it has none."""
    cells = sheet.columns[index]
    if kind in ("label", "labels"):
        return [list(values) or None for values in attributes.labels(name, cells, split=kind == "labels")]
    if kind == "vector":
        return vectors_in(cells, lambda row: f"{sheet.place(index, row)}, item {quoted(str(items[row].id))}")
    if kind in ("date", SHOWN_FROM, SHOWN_UNTIL):
        return attributes.dates_in(cells, partial(sheet.place, index), options.date_order, is_end=kind == SHOWN_UNTIL)
    if kind != "number":
        return [text or None for text in map(attributes.prose if kind == "text" else attributes.joined, cells)]
    numbers = attributes.numbers_in(cells, partial(sheet.place, index), options.decimal, sheet.table.separator != ";")
    if lost := [row for row, number in enumerate(numbers) if number is None and cells[row]]:
        example = f"{quoted(cells[lost[0]], 24)} in {sheet.place(index, lost[0])}"
        warnings.append(f"left out {counted(len(lost), 'cell')} without a number, such as {example}")
    return numbers
