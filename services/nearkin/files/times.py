"""Cells as times: microseconds since 1970 UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.data.dates import DAY, SECOND, now
from nearkin.data.events import UNTIMED
from nearkin.files.column import Column, among, arrow, as_integers, flags, matching, strings, view
from nearkin.files.numbers import THOUSANDS_MARKS, numbers
from nearkin.files.options import FileOptions

Times = tuple[NDArray[np.int64], str]  # the times, UNTIMED where there is none, and their form in words

SPREADSHEET_1970, SPREADSHEET_2100 = 25_569, 73_051  # days
_UNIT_LIMITS = [10**11, 10**14, 10**17]  # each is the year 5138 in one unit, and 1973 in the next
_UNITS = ["seconds", "milliseconds", "microseconds", "nanoseconds"]
_PARTS = (
    r"(?i)^(?P<day>.*?)(?:(?:T|,? +(?:at )?)(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,](?P<fraction>\d+))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:Z|UTC|GMT)? ?(?P<zone>[-+]\d\d(?::?\d\d)?)?(?: UTC)?(?P<year> \d{4})?)?$"
)
_NO_TIME = "is not a date or an epoch time; see --date-order, --missing and --time-column"
_CLOCK_FORMATS = ["%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]


def times(column: Column, options: FileOptions, problem: str = _NO_TIME, *, may_be_future: bool = False) -> Times:
    """Each row's time."""
    if (integers := column.integers()) is not None and (epochs := _epochs(integers)):
        return epochs
    is_blank = among(column.texts, options.blanks)
    values, form = (
        _standard(column.texts, ~is_blank)
        or _numeric(column, ~is_blank, may_be_future)
        or _written(column, options.date_order or column.known.get("date order"))
    )
    column.refuse((values == UNTIMED) & ~is_blank, problem)
    return np.where(is_blank, UNTIMED, values).take(column.indexes), form


def is_date(cell: str) -> bool:
    """Whether a cell is a date with separators, so that it cannot be a number or an ordinary id."""
    parts = re.match(_PARTS, cell)
    if not parts or not re.search(r"\w[-/. ]+\w+[-/., ]+\w", day := parts["day"] + (parts["year"] or "")):
        return False
    return any(_day(day, date_order) != UNTIMED for date_order in ("dmy", "mdy"))


def _epochs(integers: NDArray[np.integer]) -> Times | None:
    """None unless all have one unit. Small integers, and those like 20240131093000, may be dates instead."""
    low = int(integers.min())
    unit, top_unit = np.searchsorted(_UNIT_LIMITS, [low, integers.max()], side="right")
    if unit != top_unit or low < 10**8 or 19 * 10**12 < low < 21 * 10**12:
        return None
    micros = integers.astype(np.int64)
    micros = micros // 1000 if _UNITS[unit] == "nanoseconds" else micros * 1000 ** (2 - unit)
    return micros, f"epoch {_UNITS[unit]}"


def _standard(texts: pa.Array, is_given: NDArray[np.bool_]) -> Times | None:
    """Whole epoch times or ISO dates, which Arrow converts quickly."""
    given = texts.take(arrow(np.flatnonzero(is_given)))
    values = np.full(len(texts), UNTIMED)
    if (integers := as_integers(given)) and (epochs := _epochs(view(integers))):
        values[is_given], form = epochs
        return values, form
    for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with suppress(pa.ArrowInvalid):
            given[:100].cast(kind)  # a cast that fails still visits every text, and slowly
            values[is_given] = view(given.cast(kind).cast(pa.int64()))
            return values, "ISO dates" if len(given) else ""
    return None


def _numeric(column: Column, is_given: NDArray[np.bool_], may_be_future: bool) -> Times | None:
    """Spreadsheet days, or epoch times in any spelling. None unless most texts are numbers."""
    is_number = matching(column.texts, rf"^[-+]?[\d,.{THOUSANDS_MARKS}]*\d([eE]\+?\d+)?$")
    is_day = matching(column.texts, r"\.\d\d?\.|\. |^(19|20)\d\d[01]\d[0-3]\d(\d{6})?$")  # 31.01.2024 or 20240131
    if (is_number & ~is_day & is_given).sum() * 2 <= is_given.sum():
        return None
    values = numbers(column, None, point_is_usual=True)
    is_valid = (values > -1e10) & (values < 9e18) & is_given  # so that each fits an event, in any unit
    values = np.where(is_valid, values, 0)
    end = SPREADSHEET_2100 if may_be_future else SPREADSHEET_1970 + now() / DAY + 1
    if ((values > SPREADSHEET_1970) & (values < end))[is_valid].all():
        micros, form = np.round((values - SPREADSHEET_1970) * 86_400) * SECOND, "spreadsheet days"
    else:
        units = np.searchsorted(_UNIT_LIMITS, np.abs(values), side="right")
        micros, form = np.round(values * np.take([1e6, 1e3, 1, 1e-3], units)), f"epoch {_UNITS[units.max()]}"
    return np.where(is_valid, micros.astype(np.int64), UNTIMED), form


def _written(column: Column, date_order: str | None) -> Times:
    """Dates as people write them. Each is cut into its day, clock and zone, which `strptime` reads."""
    texts = pc.replace_substring_regex(column.texts.cast(pa.string()), "[\\s\u00a0\u202f]+", " ")
    texts = pc.replace_substring_regex(texts, r"^(\d{8})T?(\d\d)(\d\d)(\d\d)(Z?)$", r"\1 \2:\3:\4")
    found = pc.extract_regex(texts, _PARTS)
    day, clock, fraction, half, zone, year = found.flatten()
    nothing = strings([""])[0]
    days, form = _days(column, pc.binary_join_element_wise(day, year, nothing), date_order)

    encoded = pc.binary_join_element_wise(clock, half, nothing).dictionary_encode()
    distinct = pc.replace_substring_regex(pc.replace_substring_regex(encoded.dictionary, "^$", "0:00"), r"\D$", r"\0m")
    parsed = pc.coalesce(*(pc.strptime(distinct, each, "us", error_is_null=True) for each in _CLOCK_FORMATS))
    parsed = parsed.take(encoded.indices)
    clocks = view(pc.coalesce(parsed.cast(pa.int64()), arrow(np.array([0]))[0])) % DAY
    clocks += view(pc.ascii_rpad(pc.utf8_slice_codeunits(fraction, 0, 6), 6, "0").cast(pa.int64()))

    zones = zone.dictionary_encode()
    clocks -= np.array([_offset(each) for each in zones.dictionary.to_pylist()]).take(view(zones.indices))
    return np.where((days != UNTIMED) & flags(parsed.is_valid()), days + clocks, UNTIMED), form


def _offset(zone: str) -> int:
    """Of a zone like +01, +0100 or +01:00."""
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-60 if zone.startswith("-") else 60) * SECOND


def _days(column: Column, texts: pa.Array, date_order: str | None) -> Times:
    """Without a `date_order`, in the one that more texts fit. Refuses dates that fit both equally well."""
    encoded = texts.dictionary_encode()
    distinct, indexes = encoded.dictionary.to_pylist(), view(encoded.indices)
    date_orders = [date_order] if date_order else ["dmy", "mdy"]
    readings = {each: np.array([_day(text, each) for text in distinct]).take(indexes) for each in date_orders}
    fitting = {each: (days != UNTIMED).sum() for each, days in readings.items()}
    date_order = max(date_orders, key=fitting.__getitem__)
    days = readings[date_order]
    for other, other_days in readings.items():
        if fitting[other] < fitting[date_order]:
            column.known["date order"] = date_order
        else:
            unclear = (other_days != days) & (other_days != UNTIMED) & (days != UNTIMED)
            column.refuse(unclear, "may have the day or the month first; give --date-order dmy or mdy")
    return days, f"{date_order} dates" if matching(encoded.dictionary, r"^\d\d?\W+\d\d?\W").any() else "dates"


def _day(text: str, date_order: str) -> int:
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    parts = [part if part.isdecimal() else part[:3] for part in re.findall(r"\d+|[a-z]+", text)]
    if len(parts) != 3:
        return UNTIMED
    if len(parts[0]) == 4:
        date_order = "ymd"
    elif parts[0].isalpha():
        date_order = "mdy"
    elif parts[1].isalpha() and date_order == "mdy":
        date_order = "dmy"
    year, month = parts[date_order.index("y")], parts[date_order.index("m")]
    codes = {"d": "%d", "m": "%b" if month.isalpha() else "%m", "y": "%Y" if len(year) == 4 else "%y"}
    try:
        day = datetime.strptime(" ".join(parts), " ".join(codes[letter] for letter in date_order))
    except ValueError:
        return UNTIMED
    return int(day.replace(tzinfo=UTC).timestamp()) * SECOND
