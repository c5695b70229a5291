"""What kind of attribute a catalogue's column holds, and the value in each of its cells."""

import html
import math
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime

from nearkin.data.dates import DAY, datetime_of
from nearkin.data.events import LEAST_PLAUSIBLE_TIME
from nearkin.errors import InvalidInputError, quoted
from nearkin.files.column import LIST_MARK, SPACES, Column, strings
from nearkin.files.numbers import decimal_mark, is_number, numbers
from nearkin.files.options import FileOptions
from nearkin.files.times import SPREADSHEET_1970, SPREADSHEET_2100, is_date, times

_ID_WORDS = r"ids?|uuid|guid|isbn\d*|asin|sku|ean\d*|upc|gtin\d*|barcode|url|uri|link|href|slug|image|img|thumbnail"
_LABEL_WORDS = (
    r"genres?|tags?|categor(y|ies)|authors?|brands?|types?|languages?|directors?|actors?|cast|artists?|publishers?"
    r"|studios?|colou?rs?|countr(y|ies)|keywords?|labels?|formats?|departments?|manufacturers?|vendors?"
)
_TEXT_WORDS = r"description|desc|summary|synopsis|overview|plot|abstract|text|body|tagline|title"
_NUMBER_WORDS = r"price|cost|amount|year|pages|weight|quantity|qty|stock|count"
_DATE_WORDS = r"date|datetime|at|on|since|until|added|created|updated|modified|released|published|expires|expiry"
_NAME_ENDINGS = "inc|ltd|llc|corp|jr|sr"  # a comma before these is part of a name
_COMMAS = rf"\||,(?! *(?i:{_NAME_ENDINGS})\b)"
_NOTHING = re.compile(r"unknown|n/a|null|nan|\\n|\(no \w+ listed\)|[-?]?", re.IGNORECASE)
_NO_NUMBER = re.compile(r"na|none|tb[ad]|[-\u2013\u2014]+", re.IGNORECASE)
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Z][a-z]+)[-/. ](\d\d){1,2}|[A-Z][a-z]+ \d\d?, \d{4})"
_NOT_WORDS = re.compile(rf"(https?://|www\.|/)\S+|{_DATE}([T, ]+\d\d?:.*)?")  # URLs and dates
_UNITS = "$€£¥%" + SPACES
_ENTITY = re.compile(r"&#?\w+;")  # without its semicolon, the &not in R&notes would be one
_NO_DATE = re.compile(r"nat|none|0000-00-00( 00:00:00)?", re.IGNORECASE)
_SAMPLE, _DATE_SAMPLE = 5_000, 200
_DECIMAL = r"-?\d+(\.\d+)?([eE][-+]?\d+)?"
_NUMBER_LIST = re.compile(rf"[\[{LIST_MARK}]? *{_DECIMAL}([ ,;|{LIST_MARK}]+{_DECIMAL})+ *\]?")


def joined(cell: str) -> str:
    return cell.removeprefix(LIST_MARK).replace(LIST_MARK, ", ")


def prose(cell: str) -> str:
    """With HTML entities decoded and accents composed (NFC), so that equal words compare equal."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), cell) if "&" in cell else cell
    return joined(unicodedata.normalize("NFC", text))


def _last_word(name: str) -> str:
    words: list[str] = re.findall(r"[A-Z]+s?(?![a-z])\d*|[A-Z]?[a-z]+\d*", name)
    return words[-1].lower() if words else ""


def kind_of(name: str, column: list[str]) -> str:
    """One of options.TYPES, or "list of numbers". Dates are among the details."""
    filled = [cell for cell in column if cell]
    filled = [cell for cell in filled[:: len(filled) // _SAMPLE + 1] if not _NOTHING.fullmatch(cell)]
    if not filled:
        return "skip"

    def share(test: Callable[[str], object]) -> float:
        return sum(map(bool, map(test, filled))) / len(filled)

    last_word = _last_word(name)
    if re.fullmatch(_ID_WORDS, last_word) or share(lambda cell: _NOT_WORDS.fullmatch(cell.lstrip(LIST_MARK))) > 0.5:
        return "detail"
    numeric, unknown = share(_holds_number), share(_NO_NUMBER.fullmatch)
    enough = 0.5 if re.fullmatch(_NUMBER_WORDS, last_word) else 0.8
    if numeric and numeric + unknown >= enough and not share(re.compile(r"0\d+$").match):
        return "number"
    if re.fullmatch(_LABEL_WORDS, last_word):
        return "labels"
    is_list = share(lambda cell: cell.startswith(LIST_MARK)) > 0.5
    if share(_NUMBER_LIST.fullmatch) > 0.5:
        # Whole numbers may be labels, such as sizes. Then the lists differ in length, or are written like 38|39.
        same_length = len({len(re.findall(_DECIMAL, cell)) for cell in filled}) == 1
        if share(re.compile(r"\.\d").search) > 0.5 or (same_length and filled[0].startswith((LIST_MARK, "["))):
            return "list of numbers"
    if is_list:
        return "labels"
    if re.fullmatch(_TEXT_WORDS, last_word):
        return "text"
    values = [value for each in _split(filled, _separator(filled) or _COMMAS) for value in each] or filled
    words, repeated = sum(len(value.split()) for value in values) / len(values), len(set(values)) <= 0.7 * len(values)
    if words <= 4 and (repeated or share(lambda cell: "|" in cell) > 0.2):
        return "labels"
    if words > 1.2:
        return "text"
    return "detail" if share(re.compile(r"\d").search) > 0.5 else "labels"


def _holds_number(cell: str) -> bool:
    return bool(is_number(cell.strip(_UNITS)))


def stray_word(name: str, column: list[str]) -> int | None:
    """The first row without a number, if half of the column's cells have one, or its name suggests numbers."""
    if re.fullmatch(f"{_ID_WORDS}|{_LABEL_WORDS}", _last_word(name)):
        return None
    filled = [row for row, cell in enumerate(column) if not _NOTHING.fullmatch(cell)]
    words = [row for row in filled if not _holds_number(column[row])]
    may_be_numbers = 2 * len(words) <= len(filled) or _last_word(name) in ("price", "cost")
    return words[0] if words and may_be_numbers else None


def holds_dates(name: str, column: list[str]) -> bool:
    """For a column of details."""
    filled = [cell for cell in column if not _NOTHING.fullmatch(cell)]
    sample = filled[:: len(filled) // _DATE_SAMPLE + 1]
    return 2 * sum(map(is_date, sample)) > len(sample) and not re.fullmatch(_ID_WORDS, _last_word(name))


def holds_spreadsheet_days(name: str, column: list[str]) -> bool:
    """For a column of numbers. A spreadsheet saves a date that has lost its format as one, such as 45321."""
    if not (re.fullmatch(_DATE_WORDS, _last_word(name)) or re.match(r"[Dd]ate[\W_A-Z]", name)):
        return False
    days = [re.fullmatch(r"(\d{5})([.,]\d+)?", cell) for cell in column if not _NOTHING.fullmatch(cell)]
    return all(day and SPREADSHEET_1970 < int(day[1]) < SPREADSHEET_2100 for day in days)


def dates_in(
    cells: list[str], place: Callable[[int], str], date_order: str | None, *, is_end: bool = False
) -> list[datetime | None]:
    """None for a blank cell. As an end, a day without a time is its last moment. Raises InvalidInputError."""
    cells = ["" if _NOTHING.fullmatch(cell) or _NO_DATE.fullmatch(cell) else cell for cell in cells]
    if not any(cells):
        return [None] * len(cells)
    column = Column(place, [strings(cells).dictionary_encode()])
    micros, form = times(
        column, FileOptions(date_order=date_order), "is not a date or an epoch time", may_be_future=True
    )
    is_epoch, found = form.startswith("epoch"), list[datetime | None]()
    for row, (cell, time) in enumerate(zip(cells, micros.tolist(), strict=True)):
        if cell and is_epoch and abs(time) < LEAST_PLAUSIBLE_TIME:  # such as a year alone
            raise InvalidInputError(f"{place(row)}: {quoted(cell)} is not a date; write it like 2025-03-01")
        is_whole_day = is_end and not is_epoch and ":" not in cell and time % DAY == 0
        found.append(datetime_of(time + (DAY - 1) * is_whole_day) if cell else None)
    return found


def has_words(name: str) -> bool:
    """Whether a column of this name holds prose."""
    return bool(re.fullmatch(_TEXT_WORDS, _last_word(name)))


def labels(name: str, column: list[str], split: bool) -> list[list[str]]:
    """The labels in each cell."""
    if not split:
        return _split(column, None)
    return _split(column, _separator(column) or (_COMMAS if _commas_separate(name, column) else r"\|"))


def _separator(column: list[str]) -> str | None:
    """A pattern for `|` or else `;`, if more than a few cells have it."""
    texts = [prose(cell) for cell in set(column) if LIST_MARK not in cell]
    return next((re.escape(mark) for mark in "|;" if sum(mark in text for text in texts) * 20 > len(texts)), None)


def _commas_separate(name: str, column: list[str]) -> bool:
    """Whether a cell like `Home, Garden` is two labels and not one.

    It is if the column's name means a list, or if the parts of such cells also occur alone or in other positions.
    """
    if re.fullmatch(r".*[^su]s|genre|tag|keyword|cast", _last_word(name)):
        return True
    lists = [values for values in _split(list(set(column)), _COMMAS) if values]
    firsts, lasts = {values[0] for values in lists}, {values[-1] for values in lists}
    recur = [not (firsts.isdisjoint(each[1:]) and lasts.isdisjoint(each[:-1])) for each in lists if len(each) > 1]
    return 2 * sum(recur) >= len(recur)


def _split(column: list[str], separator: str | None) -> list[list[str]]:
    """A cell that was a list in its file is not split further."""

    def values_of(cell: str) -> list[str]:
        values = [prose(value) for value in cell.split(LIST_MARK)]
        if separator and len(values) == 1:
            if re.fullmatch(r"\[(['\"].*['\"])?\]", values[0]):  # a list as Python or JSON prints it
                values = [value for _, value in re.findall(r"(['\"])(.*?)\1(?=,|\])", values[0])]
            else:
                values = re.split(separator, values[0])
        return [value for value in dict.fromkeys(map(str.strip, values)) if not _NOTHING.fullmatch(value)]

    lists = {cell: values_of(cell) for cell in set(column)}
    return [lists[cell] for cell in column]


def numbers_in(
    cells: list[str], place: Callable[[int], str], decimal: str | None, point_is_usual: bool
) -> list[float | None]:
    """None for a cell that holds no number. `decimal` is used only if the cells do not show their mark."""
    column = Column(place, [strings([cell.strip(_UNITS) for cell in cells]).dictionary_encode()])
    values = numbers(column, decimal_mark(column.texts) or decimal, point_is_usual).take(column.indexes)
    return [value if math.isfinite(value) else None for value in values.tolist()]
