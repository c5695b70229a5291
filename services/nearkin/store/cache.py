"""The neighbour cache: for each kind of list a full copy, and a chain of patches after it."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterable

from nearkin.data.dataset import Dataset, Side
from nearkin.errors import DamagedDataError
from nearkin.models.lists import Lists, ListSpec
from nearkin.store import codec
from nearkin.store.blobs import BlobStore, DroppedError, Record, drop_others, register
from nearkin.store.connection import Store
from nearkin.store.lease import Lease
from nearkin.store.log import LogState

_logger = logging.getLogger(__name__)

# A new full copy is due when replaying the patches would cost about as much as loading it.
_BYTES_PER_PATCH = 16_000
_LEAST_BYTES_REPLAYED = 1_000_000
_BACKLOG_FACTOR = 4  # a worker that is behind lets this many times as much pile up
# Records outlive a newer full copy by this long, so that a reader who is a little behind need not start over.
_GRACE_MILLISECONDS = 5_000
_PARTS_AT_ONCE = 16


class Cache:
    """One kind of list in a process's memory, and the stored record that it equals."""

    def __init__(self, store: Store, spec: ListSpec) -> None:
        self._blobs = BlobStore(store, f"lists:{_stored_name(store, spec)}")
        self.lists = Lists.empty(spec)
        self._head: Record | None = None  # None if the lists equal no record
        self._seen = ""  # the id of the last record read
        self._full_copy = Record(origin="", position=0, id="0-0")
        self._patch_bytes = 0
        self._earliest = 0  # lists before this position contain an erased user, and are not published
        self._changing = threading.Lock()

    @property
    def is_published(self) -> bool:
        return self._head is not None

    def publish(self, lease: Lease, lists: Lists, origin: str, is_behind: bool = False) -> int:
        """Make `lists` the cached version, and return the bytes written. `is_behind` puts off a full copy."""
        with self._changing:
            # If this fails, Redis may or may not hold the patch, and only a full copy is sure to be right.
            head, self._head = self._head, None
            if lists.position < self._earliest:
                return 0
            if lists.renumbered_at > self.lists.position:  # no patch leads to other indexes
                head = None
            can_patch = head and 2 * self.lists.size >= lists.size
            head = self._put(lease, lists, origin, head, self.lists) if can_patch else None
            written = head.bytes if head else 0
            most_bytes = max(self._full_copy.bytes / 2, _LEAST_BYTES_REPLAYED) * (_BACKLOG_FACTOR if is_behind else 1)
            if head is None or self._patch_bytes > most_bytes:
                head = self._put(lease, lists, origin, head)
                written += head.bytes
                self._blobs.drop_before(lease, str(_id_parts(head.id)[0] - _GRACE_MILLISECONDS))
            self.lists, self._head = lists, head
            return written

    def keep_only_from(self, lease: Lease, position: int) -> None:
        """Leave nothing in the cache that was computed before `position`, now or later."""
        with self._changing:
            self._earliest = position
            head, self._head = self._head, None
            if head is None or head.position < position:
                self._blobs.drop_before(lease, None)
                return
            if self._full_copy.position < position:
                head = self._put(lease, self.lists, head.origin, head)
            self._blobs.drop_before(lease, self._full_copy.id)
            self._head = head

    def drop(self, lease: Lease) -> None:
        """Free the lists, in Redis and here."""
        self.forget()
        self._blobs.drop_before(lease, None)

    def forget(self) -> None:
        """Free the lists here. If patches of them come later, `follow` asks for a full copy."""
        with self._changing:
            self.lists, self._head = Lists.empty(self.lists.spec), None

    def _put(self, lease: Lease, lists: Lists, origin: str, head: Record | None, base: Lists | None = None) -> Record:
        """Write a patch from `base`, or else a full copy. A reader that has `head` skips the full copy."""
        token = head.token if head else ""
        record = Record(origin=origin, position=lists.position, rows=lists.size, is_whole=base is None, base=token)
        record = self._blobs.put(lease, record, lists.parts_since(base or Lists.empty(lists.spec)))
        self._count_bytes(record)
        return record

    def check_for_damage(self) -> None:
        """Make the next `publish` a full copy if the last record is gone, or a reader could not follow it."""
        unreadable, head = self._blobs.take_repair_request(), self._head
        is_unreadable = unreadable and _id_parts(unreadable) >= _id_parts(self._full_copy.id)
        if is_unreadable or not (head and self._blobs.holds(head)):
            self._head = None

    def follow(self, state_at: Callable[[int], LogState], wait: float) -> bool:
        """Apply what has been published, waiting up to `wait` seconds for it. True if there was something.

        `state_at(position)` gives the data once it has reached that position: lists name users and items by index.
        """
        records = self._blobs.records(self._seen, wait)
        if records:
            state = state_at(max(record.position for record in records))
            try:
                with self._changing:
                    self._replay([record for record in records if record.origin == state.cursor.origin], state.data)
            except (DamagedDataError, DroppedError) as error:
                # Lists can be rebuilt, so damage here is not fatal. The worker answers with a full copy.
                if self._head or not self._seen:
                    _logger.warning("%s needs a new full copy: %s", self.lists.spec.name, error)
                self._head = None
                self._blobs.request_repair(records[-1].id)
            self._seen = records[-1].id
        return bool(records)

    def _replay(self, records: list[Record], data: Dataset) -> None:
        renumbering = data.renumberings[self.lists.spec.side]
        if not records or records[-1].position < renumbering.previous:  # their indexes can no longer be translated
            return
        # Continue from the lists in memory if the records chain from them, and otherwise from the last full copy.
        tokens = [self._head.token if self._head else None, *(record.token for record in records)]
        breaks = [at for at, record in enumerate(records) if record.base != tokens[at]]
        lists, needed = self.lists, [record for record in records if not record.is_whole]
        if breaks:
            start = max((at for at, record in enumerate(records) if record.is_whole), default=-1)
            if start < breaks[-1]:
                raise DroppedError("its patches do not follow from any full copy")
            lists, needed = Lists.empty(lists.spec), records[start:]
        head = records[-1]
        with codec.reading(f"{lists.spec.name} at position {head.position}"):
            has_old_indexes = head.position < renumbering.position
            rows = len(renumbering.is_kept) if has_old_indexes else data.native.size(lists.spec.side)
            if head.rows > rows or head.position > data.position:
                raise ValueError("it is ahead of the log")
            parts = itertools.chain.from_iterable(map(self._blobs.parts, needed))
            while group := list(itertools.islice(parts, _PARTS_AT_ONCE)):
                lists = lists.patched(group, head.rows, head.position)
            self.lists, self._head = lists.patched([], head.rows, head.position), head
        for record in records:
            self._count_bytes(record)

    def _count_bytes(self, record: Record) -> None:
        if record.is_whole:
            self._full_copy, self._patch_bytes = record, 0
        else:
            self._patch_bytes += record.bytes + _BYTES_PER_PATCH


def keep_only(store: Store, lease: Lease, side: Side, specs: Iterable[ListSpec]) -> None:
    """Drop one side's lists that earlier settings left behind."""
    wanted = {_stored_name(store, spec) for spec in specs}
    register(store, lease, "lists", wanted)
    drop_others(store, lease, "lists", wanted, prefix=side.name)


def _id_parts(record_id: str) -> list[int]:
    return [int(part) for part in record_id.split("-") if part.isdecimal()]


def _stored_name(store: Store, spec: ListSpec) -> str:
    return spec.name + store.event_types.suffix
