"""The catalogue: each item's title and attributes. Like the ratings it follows from the log, and is immutable."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import _native, limits
from nearkin.data.attributes import TITLE, Attributes, Key, Kind, edited
from nearkin.data.dates import EARLIEST, LATEST, SHOWN_FROM, SHOWN_UNTIL
from nearkin.data.events import LEAST_PLAUSIBLE_TIME
from nearkin.data.ids import checked_id
from nearkin.data.vectors import VectorColumn, vector_problem
from nearkin.errors import InvalidInputError, quoted
from nearkin.locks import ProcessLock, cached_property
from nearkin.v1.catalogue_pb2 import Item, ItemUpdate


class Catalogue:
    """Items go by their index in the data set."""

    def __init__(
        self,
        records: _native.ItemRecords | None = None,
        earlier: Attributes | None = None,
        known: frozenset[Key] = frozenset(),
    ) -> None:
        self.records = _native.ItemRecords() if records is None else records
        self.known = known  # each attribute that an item has ever had, but for texts and details
        self._attributes = earlier or Attributes()  # those of an earlier version, until they are first needed
        self._updating = ProcessLock()

    def __len__(self) -> int:
        return len(self.records)

    def edited(self, indexes: NDArray[np.uint32], items: Sequence[Item | None]) -> "Catalogue":
        """With each item's entry replaced, in order. None deletes it."""
        entries = [None if item is None else _record(item) for item in items]
        keys: set[Key] = {(name, "label") for item in items if item for name in item.labels}
        keys |= {(name, "number") for item in items if item for name in item.numbers}
        keys |= {key for item in items if item and has_format_2(item) for key in _keys_of_format_2(item)}
        known = self.known if keys <= self.known else self.known | keys
        return Catalogue(self.records.edited(indexes, entries), self._attributes, known)

    def knowing(self, labels: Sequence[str], numbers: Sequence[str], dates: Sequence[str]) -> "Catalogue":
        """As if items had once had these attributes."""
        keys: set[Key] = {(name, "label") for name in labels}
        keys |= {(name, "number") for name in numbers}
        keys |= {(name, "date") for name in dates}
        return Catalogue(self.records, self._attributes, self.known | keys)

    def has_had(self, kind: Kind) -> bool:
        """If not, no item has an attribute of this kind. This builds no index."""
        return any(its_kind == kind for _, its_kind in self.known)

    @cached_property
    def vector_columns(self) -> Mapping[str, VectorColumn]:
        indexes = self.attributes.indexes if self.has_had("vector") else {}
        return {name: indexes[name, kind] for name, kind in sorted(indexes) if kind == "vector"}

    def vectors(self) -> dict[str, _native.DenseVectors]:
        """Those that content uses, by name."""
        return {name: used for name, column in self.vector_columns.items() if (used := column.used)}

    def vector_lengths(self) -> dict[str, int]:
        return {name: vectors.length for name, vectors in self.vectors().items()}

    def index(self, name: str, kind: Kind, use: str) -> Any:
        """For a business rule. A misspelt name is refused, but the end of a sale must not fail every query."""
        if (name, kind) in self.known and (name, kind) not in self.attributes.indexes:
            return edited(None, kind, {})
        return self.attributes.index(name, kind, use)

    def entry(self, index: int) -> Item | None:
        """None for a deleted item, and an empty entry for one that never had any."""
        stored = self.records.message(index)
        return None if not stored and index in self.records.hidden else Item.FromString(stored)

    def entries(self) -> Iterator[tuple[int, bytes]]:
        """Each entry as a serialised Item, and each deletion as no bytes."""
        for index in self.indexes().tolist():
            yield index, self.records.message(index)

    def indexes(self) -> NDArray[np.uint32]:
        """Of the items that have an entry or a deletion."""
        return np.union1d(self.records.listed.indexes(), self.records.hidden.indexes()).astype(np.uint32)

    def compacted(self, is_kept: NDArray[np.uint8]) -> "Catalogue":
        """For a data set that keeps only these items, among which are all of the catalogue's."""
        old = self.indexes()
        new = np.cumsum(is_kept, dtype=np.uint32)[old] - 1
        return Catalogue(known=self.known).edited(new, [self.entry(index) for index in old.tolist()])

    @property
    def attributes(self) -> Attributes:
        self.prepare()
        return self._attributes

    def prepare(self) -> None:
        """Do now whatever the first query of this version would otherwise wait for."""
        if self._attributes.records is not self.records:
            with self._updating.held():
                if self._attributes.records is not self.records:
                    self._attributes = self._attributes.updated(self.records)


def _record(item: Item) -> tuple[str, bytes, bool, bool]:
    has_content = bool((title := item.title) or item.texts or item.labels or item.vectors)
    return title, item.SerializeToString(deterministic=True), has_content, item.hidden


def has_format_2(item: Item) -> bool:
    """Whether it has something that the first release would pass over."""
    return bool(item.dates or item.vectors or item.shown_from_micros or item.shown_until_micros)


def _keys_of_format_2(item: Item) -> Iterator[Key]:
    yield from ((name, "date") for name in item.dates)
    yield from ((name, "vector") for name in item.vectors)
    yield from ((name, "time") for name in _show_times(item))


def _show_times(item: Item | ItemUpdate) -> dict[str, int]:
    times = {SHOWN_FROM: item.shown_from_micros, SHOWN_UNTIL: item.shown_until_micros}
    return {name: time for name, time in times.items() if time}


def updated(item: Item, update: ItemUpdate) -> Item | None:
    """A copy of the item with the update applied, or None if that is beyond the limits of an item."""
    result = Item()
    result.CopyFrom(item)
    kinds: tuple[Any, ...] = (result.texts, result.labels, result.numbers, result.dates, result.vectors, result.details)
    if any(kinds):
        replaced = {*update.clear, *_names(update)}
        for attributes in kinds:
            for name in replaced.intersection(attributes):
                del attributes[name]
    for name in update.clear:
        if name in (SHOWN_FROM, SHOWN_UNTIL):
            setattr(result, f"{name}_micros", 0)
    # The two messages have the same field numbers, except for `clear`.
    result.MergeFromString(update.SerializeToString())
    result.DiscardUnknownFields()
    has_too_many = sum(map(len, kinds)) > limits.ATTRIBUTES_PER_ITEM or len(result.vectors) > limits.VECTORS_PER_ITEM
    return None if has_too_many or result.ByteSize() > limits.ITEM_BYTES else result


def _names(item: Item | ItemUpdate) -> list[str]:
    return [*item.texts, *item.labels, *item.numbers, *item.dates, *item.vectors, *item.details]


def check_item(item: Item | ItemUpdate) -> None:
    """Raise InvalidInputError if the item or update may not be stored."""
    checked_id("id", item.id)
    if (size := item.ByteSize()) > limits.ITEM_BYTES:
        raise InvalidInputError(f"{quoted(item.id)} is larger than {limits.ITEM_BYTES:,} bytes")

    def refused(name: str, problem: str) -> InvalidInputError:
        return InvalidInputError(f"{quoted(name)} of {quoted(item.id)} {problem}")

    labels, numbers = item.labels, item.numbers
    names = _names(item)
    cleared = item.clear[:] if isinstance(item, ItemUpdate) else []
    if len(cleared) > limits.ATTRIBUTES_PER_ITEM:
        raise InvalidInputError(
            f"{quoted(item.id)} clears {len(cleared):,} attributes; the most is {limits.ATTRIBUTES_PER_ITEM:,}"
        )
    if TITLE in cleared:
        raise refused(TITLE, "is no attribute; to take it away, give an empty title")
    times = _show_times(item)
    if both := set(cleared).intersection([*names, *times]):
        raise refused(min(both), "is both set and cleared")
    if len(names) > limits.ATTRIBUTES_PER_ITEM:
        raise InvalidInputError(
            f"{quoted(item.id)} has {len(names):,} attributes; the most is {limits.ATTRIBUTES_PER_ITEM:,}"
        )
    if len(set(names)) < len(names):
        problem = "is in more than one of texts, labels, numbers, dates, vectors and details"
        raise refused(Counter(names).most_common(1)[0][0], problem)
    if TITLE in names:
        raise refused(TITLE, "must be given as the item's title, not as an attribute")
    for name in names + cleared:
        if not 0 < len(name.encode()) <= limits.ATTRIBUTE_NAME_BYTES:
            raise refused(name, f"needs a name of 1 to {limits.ATTRIBUTE_NAME_BYTES} bytes")
    for name in numbers:
        if not math.isfinite(numbers[name]):
            raise refused(name, "is not a finite number")
    for name in (dates := item.dates):
        if not EARLIEST <= dates[name] <= LATEST:
            raise refused(name, "is not in the years 1 to 9999; a date is in microseconds since 1970")
    for name, time in times.items():
        if not LEAST_PLAUSIBLE_TIME <= time <= LATEST:
            raise refused(name, "is not between March 1973 and the year 9999; a time is in microseconds since 1970")
    # A whole entry may have this, since two updates can bring it about, and a backup must be able to restore it.
    if isinstance(item, ItemUpdate) and len(times) == 2 and times[SHOWN_UNTIL] <= times[SHOWN_FROM]:
        raise refused(SHOWN_UNTIL, f"is not after its {SHOWN_FROM}")
    if len(vectors := item.vectors) > limits.VECTORS_PER_ITEM:
        raise InvalidInputError(
            f"{quoted(item.id)} has {len(vectors):,} vectors; the most is {limits.VECTORS_PER_ITEM}"
        )
    for name in vectors:
        if problem := vector_problem(vectors[name]):
            raise refused(name, problem)
    for name in labels if size > limits.LABEL_BYTES else ():  # a smaller item can break neither limit
        if len(values := labels[name].values) > limits.LABELS_PER_ATTRIBUTE:
            raise refused(name, f"has {len(values):,} labels; the most is {limits.LABELS_PER_ATTRIBUTE:,}")
        if any(len(label.encode()) > limits.LABEL_BYTES for label in values):
            raise refused(name, f"has a label of more than {limits.LABEL_BYTES:,} bytes; prose belongs in texts")
