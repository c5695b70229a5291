"""The columns and cells of an export, which keep their meaning when a spreadsheet saves them in another form.

Text that a spreadsheet would run or convert gets a leading apostrophe. Text that it would trim gets one at each end.
"""

import re
from collections.abc import Mapping

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.data.catalogue import check_item
from nearkin.data.dates import SHOWN_FROM, SHOWN_UNTIL, date_text, datetime_of
from nearkin.data.items import Item
from nearkin.data.vectors import floats_of
from nearkin.errors import InvalidInputError, quoted
from nearkin.files.column import SPACES, matching, strings
from nearkin.files.roles import columns_named
from nearkin.files.vectors import json_list
from nearkin.v1 import catalogue_pb2

_ATTRIBUTES = ("texts", "labels", "numbers", "details")  # each cell is a JSON object, or empty
EVENT_COLUMNS = ["user_id", "item_id", "rating", "interaction_weight", "time_utc"]
TYPED_COLUMNS = {"types": "event_type", "orders": "order_id"}  # these follow if the data has any types or orders
RECOMMENDATION_COLUMN = "recommendation_id"  # this follows those, if the data has any
ITEM_COLUMNS = ["item_id", "title", "state", *_ATTRIBUTES]
ALL_ITEM_COLUMNS = [*ITEM_COLUMNS, "dates", "vectors", SHOWN_FROM, SHOWN_UNTIL]  # if any item has one of those
USER_COLUMNS = ["user_id", "user_labels"]  # the labels are a JSON object

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")  # a longer one is shown, and saved, as 1.23457E+11
_AT_RISK = re.compile(
    rf"""
      \W.*                                          # a formula, a signed number, space, or the mark itself
    | \d(?:[\d\W]|{_MONTH}|[etz]|[ap]m)*+          # a number, a date or a time
    | {_MONTH}\W*+\d[\d\W]*+
    | true | false
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# For Arrow, whose classes know only ASCII. It finds all that `marked` changes, and some others.
_MAY_BE_AT_RISK = rf"(?i)^(?:[^a-z\d]|\d(?:[^a-z]|{_MONTH}|[etz]|[ap]m)*$|{_MONTH}|true|false)|(?:[^!-~]|')$"


def places(columns: list[str], names: list[str]) -> dict[str, int] | None:
    """Where each of an export's columns is among `names`, if all are there."""
    found = {column: index for column in columns for index in columns_named(column, names)[:1]}
    return found if len(found) == len(columns) else None


def has_events(names: list[str]) -> bool:
    return places(EVENT_COLUMNS, names) is not None


def marked(text: str) -> str:
    if text[-1:].isspace() or text.endswith((*SPACES, "'")):
        return f"'{text}'"
    return text if _PLAIN_NUMBER.fullmatch(text) or not _AT_RISK.fullmatch(text) else f"'{text}"


def marked_texts(texts: list[str]) -> pa.Array:
    """`marked` for each, at a fraction of its cost."""
    array = strings(texts)
    is_doubtful = matching(array, _MAY_BE_AT_RISK)
    if is_doubtful.any():
        is_doubtful &= ~matching(array, f"^(?:{_PLAIN_NUMBER.pattern})$")
    if not is_doubtful.any():
        return array
    texts = texts[:]
    for at in np.flatnonzero(is_doubtful).tolist():
        texts[at] = marked(texts[at])
    return strings(texts)


def unmarked(cell: str) -> str:
    return cell[1:].removesuffix("'") if cell.startswith("'") else cell


def row_of(item: catalogue_pb2.Item) -> list[str]:
    """The cells for ALL_ITEM_COLUMNS."""
    labels = {name: each.values[:] for name, each in item.labels.items()}
    dates = {name: date_text(datetime_of(each)) for name, each in item.dates.items()}
    vectors = {name: json_list(floats_of(each)) for name, each in item.vectors.items()}
    attributes = item.texts, labels, item.numbers, item.details, dates, vectors
    times = (date_text(datetime_of(each)) if each else "" for each in (item.shown_from_micros, item.shown_until_micros))
    cells = (msgspec.json.encode(dict(each), order="sorted").decode() if each else "" for each in attributes)
    return [marked(item.id), marked(item.title), "hidden" if item.hidden else "", *cells, *times]


def item_of(row: Mapping[str, str], place: str) -> catalogue_pb2.Item:
    """The checked item of a row. A deleted item comes as a hidden one."""
    try:
        if row["state"] not in ("", "hidden", "deleted"):
            raise ValueError(f"state {quoted(row['state'])} is not hidden, deleted or empty")
        attributes = {
            name: msgspec.json.decode(row[name]) for name in (*_ATTRIBUTES, "dates", "vectors") if row.get(name)
        }
        attributes |= {name: row[name] for name in (SHOWN_FROM, SHOWN_UNTIL) if row.get(name)}
        item = Item(unmarked(row["item_id"]), unmarked(row["title"]), hidden=bool(row["state"]), **attributes)
        check_item(message := item.message())
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{place}: {error}") from None
    return message
