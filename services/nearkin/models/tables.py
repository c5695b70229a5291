"""The trained tables that the default method's signals and the ranker's features read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearkin import _native
from nearkin.data.dataset import Dataset, Side
from nearkin.models import low_rank
from nearkin.models.lists import Lists
from nearkin.models.live import live_lists
from nearkin.models.preference import preference_of
from nearkin.models.snapshot import Snapshot
from nearkin.models.training import Arrays, Training

PENALTIES = ((8, 0.08), (15, 0.3), (30, 0.7), (70, 0.8), (40, 2))  # flat and relative, as in native/models/ridge.hpp

_MOST_NEIGHBOURS = 128  # of a regression, whose cost is their number cubed; more gain nothing
_WEIGHTS_PER_NEIGHBOUR = 2
_POPULAR_ITEMS = 1000
_TRANSITIONS_IN_ALL, _TRANSITIONS_PER_ITEM = 8_000_000, (32, 200)
_RANK_WITHOUT_TIMES, _RANK_WITH_TIMES, _RANK_BY_SEQUENCE = 256, 128, 64
_FOLLOWS_DECAY = 0.6


class Hyperparameters(msgspec.Struct, frozen=True):
    """Of the learned signal."""

    penalty: Annotated[int, msgspec.Meta(ge=0, lt=len(PENALTIES))] = 2
    damping: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.0
    recency: Annotated[float, msgspec.Meta(ge=0, le=1000)] = 0.0  # how much more the newest event counts
    decay: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0  # of that, with each step back


class Regression:
    """The learned weights, solved for some of the penalties."""

    def __init__(self, job: Training[Any], penalties: Sequence[int]) -> None:
        spec, _ = live_lists(job.settings, job.data.is_rated)
        self.lists = Lists.empty(spec).refreshed(job.data, job.threads, lambda _, share: job.progress(0.1 * share))
        self._penalties, self._threads, self._k = list(penalties), job.threads, min(spec.k, _MOST_NEIGHBOURS)
        chosen = [PENALTIES[at] for at in penalties]
        preference = preference_of(job.data, job.settings.declared_scale())
        self._ridge = _native.Ridge(
            job.data.native, preference, self.lists.native, self._k, chosen, job.threads, job.part(0.1, 1).progress
        )

    def weights(self, chosen: Hyperparameters) -> Arrays:
        penalty, most = self._penalties.index(chosen.penalty), _WEIGHTS_PER_NEIGHBOUR * self._k
        starts, items, values = self._ridge.weights(penalty, chosen.damping, most, self._threads)
        return {"starts": starts, "items": items, "values": values}


def trained_tables(job: Training[Any], learned: Arrays, *, with_embeddings: bool = True) -> Arrays:
    data, preference = job.data.native, preference_of(job.data, job.settings.declared_scale())
    least, most = _TRANSITIONS_PER_ITEM
    per_item = min(max(_TRANSITIONS_IN_ALL // (data.size(Side.item) + 1), least), most)
    transitions = _native.transitions(data, preference, per_item, job.threads, job.part(0, 0.3).progress)
    rank = _RANK_WITH_TIMES if _native.is_timed(data) else _RANK_WITHOUT_TIMES
    tables = {
        "learned": learned,
        "follows": transitions,
        "by_users": low_rank.by_users(job.part(0.3, 0.7), preference, rank if with_embeddings else 0),
        "by_sequence": low_rank.by_sequence(job.part(0.7, 1), transitions, _RANK_BY_SEQUENCE if with_embeddings else 0),
        "items": {"facts": _native.item_facts(data)},
    }
    return {f"{table}.{name}": array for table, arrays in tables.items() for name, array in arrays.items()}


@dataclass
class Tables:
    matrices: Mapping[str, _native.Sparse]  # by the name of their signal
    features: _native.FeatureModels
    _latest_weights: _native.ResultWeights | None = None  # the next snapshot's are derived from these

    @classmethod
    def load(cls, arrays: Arrays, data: Dataset) -> Self:
        """Raises ValueError, KeyError or TypeError if the arrays are malformed."""
        size = data.native.size(Side.item)

        def table(name: str) -> Arrays:
            return {key.removeprefix(f"{name}."): each for key, each in arrays.items() if key.startswith(f"{name}.")}

        learned, follows = matrix(table("learned"), size), matrix(table("follows"), size)
        embeddings = low_rank.load(table("by_users"), size), low_rank.load(table("by_sequence"), size)
        features = _native.FeatureModels(learned, follows, arrays["follows.links"], *embeddings, arrays["items.facts"])
        facts = arrays["items.facts"].reshape(-1, _native.FACT_COUNT)
        if len(facts) > size:
            raise ValueError("it has facts of too many items")
        users, recent_users = facts[:, _native.FACT_USERS], facts[:, _native.FACT_USERS_LATELY]
        popular = {"favourites": _most_used(users, data), "trending": _most_used(recent_users, data)}
        return cls({"learned": learned, "follows": follows, **popular}, features)

    @classmethod
    def empty(cls) -> Self:
        no_bytes, no_floats = np.empty(0, np.uint8), np.empty(0, np.float32)
        no_rows = _native.Sparse(np.zeros(1, np.int64), np.empty(0, np.uint32), no_floats, 0)
        no_vectors = _native.Embeddings(no_bytes, no_floats)
        return cls({}, _native.FeatureModels(no_rows, no_rows, no_bytes, no_vectors, no_vectors, no_floats))

    def signal(self, name: str, snapshot: Snapshot, chosen: Hyperparameters) -> _native.Signal:
        data, weights = snapshot.data.native, self.matrices[name]
        if name == "learned":
            return _native.Learned(data, snapshot.preference, weights, 1, chosen.recency, chosen.decay)
        if name == "follows":
            return _native.Learned(data, snapshot.preference, weights, 0, 1, _FOLLOWS_DECAY)
        return _native.Favourites(data, weights)

    def item_weights(self, snapshot: Snapshot) -> _native.ResultWeights:
        data, records = snapshot.data.clipped.native, snapshot.showing().records
        weights = _native.ResultWeights(data, records, snapshot.preference, self.features, self._latest_weights)
        self._latest_weights = weights
        return weights


def matrix(arrays: Arrays, size: int) -> _native.Sparse:
    return _native.Sparse(arrays["starts"], arrays["items"], arrays["values"], size)


def _most_used(users: NDArray[np.float32], data: Dataset) -> _native.Sparse:
    """As a matrix of one row."""
    order = np.lexsort((data.native.ranks(Side.item)[: len(users)], -users))
    best = order[: min(_POPULAR_ITEMS, np.count_nonzero(users))].astype(np.uint32)
    return _native.Sparse(np.array([0, len(best)], np.int64), best, users[best], data.native.size(Side.item))
