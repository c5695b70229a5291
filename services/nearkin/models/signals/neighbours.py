"""The signals that read live neighbour lists."""

import sys
from dataclasses import replace

from nearkin import _native
from nearkin.data.dataset import Side
from nearkin.models.lists import ListSpec
from nearkin.models.signals import Signal
from nearkin.models.snapshot import Needs, Snapshot


class Neighbours(Signal):
    """Scores the neighbours of a user's items, or the items of a user's neighbours."""

    def __init__(self, spec: ListSpec, *, skips_distorted: bool = False, limit: int | None = None) -> None:
        """It reads at most `limit` of the user's items, or of the user's neighbours."""
        self.spec, self.name, self._skips_distorted = spec, spec.signal, skips_distorted
        self._limit = limit or sys.maxsize
        self.needs = Needs(lists=(spec,)) if spec.side == Side.item else Needs(rows=(spec,))

    def native(self, snapshot: Snapshot) -> _native.Signal:
        data, lists = snapshot.data.clipped.native, snapshot.lists[self.spec].native
        if self.spec.side == Side.user:
            return _native.UserNeighbours(data, lists, snapshot.preference, self._limit)
        distorted = snapshot.data.distorted_items if self._skips_distorted else []
        return _native.ItemNeighbours(data, lists, snapshot.preference, distorted, self._limit)


class ApproximateUserNeighbours(Signal):
    """Scores the items of neighbours that it finds for each query, with bounded work and no lists."""

    def __init__(self, spec: ListSpec, *, limit: int | None = None) -> None:
        self.name, self._similarity, self._limit = spec.signal, spec.similarity, min(limit or spec.k, spec.k)

    def native(self, snapshot: Snapshot) -> _native.Signal:
        data = snapshot.data.clipped.native
        return _native.UserNeighbours(data, self._similarity.native, snapshot.preference, self._limit)


class Similar(Signal):
    """A user's or an item's own neighbours. Unless k was asked for, an answer may reach past the list's end."""

    def __init__(self, spec: ListSpec, *, has_fixed_k: bool, distrusts_few_users: bool = False) -> None:
        self.spec, self.name, self.needs = spec, spec.signal, Needs(rows=(spec,))
        self._has_fixed_k, self._distrusts_few_users = has_fixed_k, distrusts_few_users

    def native(self, snapshot: Snapshot) -> _native.Signal:
        data, lists = snapshot.data.native, snapshot.lists[self.spec].native
        if self._distrusts_few_users:
            return _native.TrustedSimilar(data, lists, snapshot.settings.k)
        return _native.Similar(data, lists)

    def without_limit(self, snapshot: Snapshot) -> "Similar":
        k = self.spec.k if self._has_fixed_k else snapshot.data.native.size(self.spec.side)
        return Similar(replace(self.spec, k=max(k, 1)), has_fixed_k=True, distrusts_few_users=self._distrusts_few_users)
