"""What is popular in a segment: among the users who have one label."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import _native
from nearkin.data.dataset import Dataset, Side
from nearkin.data.dates import DAY
from nearkin.data.erasures import NEVER
from nearkin.data.events import EARLIEST_TIME
from nearkin.data.user_updates import UserLabel
from nearkin.locks import cached_property

# So that no answer shows what one user took: a smaller segment does not count, and nor do fewer users of an item.
LEAST_USERS = 10
LEAST_USERS_OF_ITEM = 3
_PRIOR_USERS = 50  # everybody's popularity counts as much as so many users of the segment
_LATEST_USERS = 30  # a segment's span reaches back to at least so many of its users
_MOST_USERS = 40_000  # of more, an even sample is counted, which bounds the work
_LABELS_KEPT = 256


class _Counts(NamedTuple):
    users: int
    items: NDArray[np.intp]  # those with enough users
    users_of_items: NDArray[np.float32]


class Segments:
    """The segments of one version of the data. Each is counted when it is first needed."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._counts: dict[UserLabel, _Counts] = {}

    def scores(self, labels: Sequence[UserLabel]) -> tuple[NDArray[np.float32], str]:
        """Each item's estimated share of the users with these labels, and the name of that source."""
        everybody = self._shares_of_everybody
        segments = [counts for counts in map(self._counts_of, labels) if counts.users >= LEAST_USERS]
        if not segments:
            return everybody, "popular" if self._start == NEVER else "trending"
        total = np.zeros_like(everybody)
        for segment in segments:
            # An item with too few users gets the count that everybody's share suggests, whichever it really has.
            counts = np.minimum(segment.users * everybody, LEAST_USERS_OF_ITEM - 1)
            counts[segment.items] = segment.users_of_items
            total += (counts + _PRIOR_USERS * everybody) / (segment.users + _PRIOR_USERS)
        return total / np.float32(len(segments)), "segment"

    @cached_property
    def _has_events(self) -> NDArray[np.bool_]:
        """Only these users are sampled, since most users of an imported customer list may have labels alone."""
        return self._data.native.degrees(Side.user) > 0

    @cached_property
    def _everybody(self) -> NDArray[np.uint32]:
        return _sample(np.flatnonzero(self._has_events))

    @cached_property
    def _start(self) -> int:
        """Later events count: those of trending's span or of the last day, or all where most users have no times."""
        latest = _native.latest_times(self._data.native, self._everybody)
        times = np.sort(latest[latest > EARLIEST_TIME])
        if 2 * len(times) <= len(latest):
            return NEVER
        return min(int(times[::-1][(len(times) - 1) // 4]) - 1, int(times[-1]) - DAY)

    @cached_property
    def _shares_of_everybody(self) -> NDArray[np.float32]:
        users, counts = self._count(self._everybody)
        return counts / np.float32(max(users, 1))

    def _counts_of(self, label: UserLabel) -> _Counts:
        if (found := self._counts.get(label)) is None:
            members = self._data.user_labels.users_with(*label)
            users, counts = self._count(_sample(members[self._has_events[members]]), _LATEST_USERS)
            items = np.flatnonzero(counts >= LEAST_USERS_OF_ITEM)
            if len(self._counts) >= _LABELS_KEPT:
                self._counts.clear()
            self._counts[label] = found = _Counts(users, items, counts[items])
        return found

    def _count(self, users: NDArray[np.uint32], least: int = 0) -> tuple[int, NDArray[np.float32]]:
        """How many of the users were active, and how many took each item. The span covers `least` users with times."""
        latest, start = _native.latest_times(self._data.native, users), self._start
        if len(times := np.sort(latest[latest > EARLIEST_TIME])[::-1][:least]):
            start = min(start, int(times[-1]) - 1)
        active = users[latest > start]
        return len(active), _native.item_counts(self._data.native, active, start)


def _sample(users: NDArray[np.integer]) -> NDArray[np.uint32]:
    step = max(math.ceil(len(users) / _MOST_USERS), 1)
    return np.ascontiguousarray(users[::step], np.uint32)
