"""The reader of long tables: one rating or interaction a row."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInputError, quoted
from nearkin.files import cells
from nearkin.files.column import Column
from nearkin.files.layout import SEPARATORS, Layout, sniff
from nearkin.files.options import FileOptions
from nearkin.files.roles import assign
from nearkin.files.table import read_columns
from nearkin.files.text import load
from nearkin.files.times import NO_TIME, times
from nearkin.model import events
from nearkin.model.events import UNTIMED, Batch, InvalidEventError, Kind
from nearkin.progress import Progress, silent
from nearkin.scale import Scale

_DEFAULTS = FileOptions()
_ROLE_OF_FIELD = {"user_id": "user", "item_id": "item", "interaction.weight": "weight", "time_micros": "time"}
_PLACEHOLDERS = (-9999, -999, -99, -9, -1, 99, 999, 9999)


@dataclass(frozen=True)
class Reading:
    batch: Batch  # the whole file, checked
    notes: list[str]  # how the file was read
    warnings: list[str]  # which rows were skipped, and what else may be a surprise


def read_ratings(
    path: str | os.PathLike[str],
    options: FileOptions = _DEFAULTS,
    scale: Scale | None = None,
    progress: Progress = silent,
) -> Reading:
    """Read a file, or standard input for `-`. Raises InvalidInputError with the cause and what settles it."""
    path = os.fspath(path)
    try:
        return _read(path, options, scale, progress)
    except InvalidInputError as error:
        name = "standard input" if path == "-" else path if path.isprintable() else repr(path)
        raise InvalidInputError(f"{name}: {error}") from None


class _Rows:
    """Which rows become events, and why the others do not."""

    def __init__(self, column: Column) -> None:
        self.used = np.ones(len(column), dtype=bool)
        self.notes: list[str] = []
        self._first_line = column.first_line

    def skip(self, rows: NDArray[np.bool_], reason: str) -> None:
        found = np.flatnonzero(rows & self.used)
        self.used[found] = False
        if len(found):
            lines = ", ".join(map(str, found[:3] + self._first_line)) + (", ..." if len(found) > 3 else "")
            s = "s" if len(found) > 1 else ""
            self.notes.append(f"skipped {len(found):,} row{s} {reason} (line{s} {lines})")


def _read(path: str, options: FileOptions, scale: Scale | None, progress: Progress) -> Reading:
    text, encoding = load(path, options.encoding)
    layout = sniff(text, options)
    roles = assign(layout.names, layout.width, options)
    columns = read_columns(text, layout, roles, progress)

    (user_ids, users), (item_ids, items) = cells.ids(columns["user"]), cells.ids(columns["item"])
    rows = _Rows(columns["user"])
    if "" in user_ids or "" in item_ids:
        no_user, no_item = _having("", user_ids, users), _having("", item_ids, items)
        rows.used &= ~_empty(no_user & no_item, columns)
        rows.skip(no_user, "with no user")
        rows.skip(no_item, "with no item")
    if layout.names and (user_name := layout.names[roles["user"]]) in user_ids:
        header = _having(user_name, user_ids, users) & _having(layout.names[roles["item"]], item_ids, items)
        rows.skip(header, "repeating the header")
    for column in columns.values():
        column.used = rows.used

    kinds, values = _values(columns, rows, layout, options, scale)
    stamps, form = times(columns["time"], options) if "time" in columns else (np.full(len(users), NO_TIME), "")
    batch = Batch(user_ids, item_ids, users, items, kinds, values, stamps)
    if not (used := rows.used).all():
        if not used.any():
            raise InvalidInputError("; ".join(["holds no ratings or interactions", *rows.notes]))
        batch = Batch(user_ids, item_ids, users[used], items[used], kinds[used], values[used], stamps[used])
        batch = next(batch.split(len(batch)))  # drops the ids that only skipped rows had

    if batch.times.min() == NO_TIME:
        np.copyto(batch.times, np.arange(UNTIMED, UNTIMED + len(batch)), where=batch.times == NO_TIME)
        digest = hashlib.sha256(repr(roles).encode())
        digest.update(text)
        batch = replace(batch, source=digest.digest()[:16])
    _check(batch, scale, columns, used)
    notes = _describe(layout, encoding, roles, columns, form)
    for role, ids in ("user", batch.user_ids), ("item", batch.item_ids):
        if all(name.endswith(".0") for name in ids):  # a data frame's doing, and such ids match nothing else
            rows.notes.append(f"{role} ids are kept as written: {quoted(ids[0])} is not {quoted(ids[0][:-2])}")
    return Reading(batch, notes, rows.notes)


def _having(wanted: str, ids: list[str], indexes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    return np.equal(indexes, ids.index(wanted) if wanted in ids else len(ids))


def _empty(no_ids: NDArray[np.bool_], columns: dict[str, Column]) -> NDArray[np.bool_]:
    for role in columns.keys() - {"user", "item"} if no_ids.any() else ():
        no_ids &= columns[role].spread(cells.blanks(columns[role], None))
    return no_ids


def _values(
    columns: dict[str, Column], rows: _Rows, layout: Layout, options: FileOptions, scale: Scale | None
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Each row's kind, and its rating or weight."""
    weights = np.broadcast_to(np.float32(1), len(rows.used))
    if "weight" in columns:
        weights = columns["weight"].spread(np.nan_to_num(_numbers(columns, "weight", layout, options), nan=1))
        rows.skip(weights < 0, "with a negative quantity")
    if "rating" not in columns:
        return np.full(len(weights), Kind.INTERACTION, dtype=np.uint8), weights.copy()

    ratings = _numbers(columns, "rating", layout, options)
    if scale is None:
        _question_ratings(columns["rating"], ratings)
    values = columns["rating"].spread(ratings)
    unrated = np.isnan(values)
    np.copyto(values, weights, where=unrated)
    return unrated.view(np.uint8), values  # a rating's kind is 0 and an interaction's is 1


def _numbers(columns: dict[str, Column], role: str, layout: Layout, options: FileOptions) -> NDArray[np.float32]:
    """The number in each text of the role's column, or NaN for none."""
    column = columns[role]
    # 1.234 may be a count from a country that has decimal commas, and its files are not comma-separated.
    point_is_usual = layout.separator == "," or (role == "rating" and layout.separator != ";")
    values = cells.numbers(column, options.decimal, point_is_usual)
    absent = cells.blanks(column, options.missing)
    with suppress(ValueError):
        absent |= values == float(options.missing or "nan")
    hint = f"is not a number; see --missing and --{role}-column"
    column.refuse(np.isnan(values) & ~absent, hint if layout.names else f"{hint} (no baskets or wide tables are read)")
    column.refuse((np.abs(values) > 1e38) & ~absent, "is too large")
    return np.where(absent, np.nan, values.clip(-1e38, 1e38)).astype(np.float32)


def _question_ratings(column: Column, ratings: NDArray[np.float32]) -> None:
    """Refuse what would pass for ratings, but is more likely a time or a mark for 'not rated'."""
    levels = np.unique(ratings[~np.isnan(ratings)])
    if len(levels) and levels[0] > 10**7:
        column.refuse(ratings > 0, "looks more like a time than a rating; give --time-column, or declare the --scale")
    if len(levels) < 3:
        return
    for lone, rest in (levels[0], levels[1:]), (levels[-1], levels[:-1]):
        gap, span = np.abs(rest - lone).min(), rest[-1] - rest[0]
        placeholder = lone in _PLACEHOLDERS and (gap > 4 * rest[-1] or (lone < 0 < rest[0] and rest[-1] > 2))
        if (placeholder and rest[0] >= 0) or (len(rest) >= 5 and gap > 4 * max(span, rest[-1])):
            column.refuse(
                ratings == lone,
                f"stands apart from the other ratings, {rest[0]:g} to {rest[-1]:g}; give --missing={lone:g} if it "
                f"means 'not rated', or --scale={levels[0]:g}:{levels[-1]:g} if it is a rating",
            )


def _check(batch: Batch, scale: Scale | None, columns: dict[str, Column], used: NDArray[np.bool_]) -> None:
    try:
        events.check(batch, scale)
    except InvalidEventError as error:
        role = _ROLE_OF_FIELD.get(error.field, error.field)
        problem = error.problem.removeprefix(f"{batch.values[error.event]:g} ")  # the cell itself is quoted instead
        hint = {"rating": "; see --scale and --missing", "time": "; a time without a zone is read as UTC"}.get(role, "")
        raise columns[role].error(int(np.flatnonzero(used)[error.event]), problem + hint) from None


def _describe(layout: Layout, encoding: str, roles: dict[str, int], columns: dict[str, Column], form: str) -> list[str]:
    shape = f"{SEPARATORS[layout.separator]}-separated {encoding} text with {'a' if layout.names else 'no'} header"
    found = ", ".join(f"{role} {column.name}" for role, column in columns.items())
    notes = [
        f"read as {shape}" + (f", from line {layout.titles + 1}" if layout.titles else ""),
        f"columns: {found}" + (f" ({form})" if form else ""),
    ]
    if unused := [quoted(name, 24) for index, name in enumerate(layout.names) if name and index not in roles.values()]:
        notes.append(f"columns not used: {', '.join(unused[:8])}" + (", ..." if unused[8:] else ""))
    if "rating" not in roles:
        notes.append("no rating column, so each row is an interaction")
    return notes
