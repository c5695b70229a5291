"""The default method's model: a blend of signals names candidates, and a network puts them in order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np

from nearkin import _native
from nearkin._native import Mix, Source
from nearkin.data.dataset import Dataset
from nearkin.models.live import live_signals
from nearkin.models.signals import Signal
from nearkin.models.signals.live import Again, Sessions
from nearkin.models.snapshot import Snapshot
from nearkin.models.tables import Hyperparameters, Tables
from nearkin.models.training import Arrays

TABLE_SIGNALS = ("learned", "follows", "favourites", "trending")

# Beside the trained signals, the live ones gain nothing from reading more of a history, or more of a user's neighbours.
_MOST_ITEMS, _MOST_NEIGHBOURS = 48, 64

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Summary(msgspec.Struct, frozen=True):
    """What training has chosen and found. With too little data it has no weights."""

    hyperparameters: Hyperparameters = Hyperparameters()
    weights: dict[str, _Share] = {}  # of the blend that names the candidates, by the name of each Source
    ranks_own_items: bool = False
    contributions: dict[str, _Share] = {}  # each source's part in the network's scores
    score: float | None = None  # the nDCG@10 of the validation queries


class _TableSignal(Signal):
    def __init__(self, name: str, model: "RankerModel") -> None:
        self.name, self._model = name, model

    def native(self, snapshot: Snapshot) -> _native.Signal:
        return self._model.tables.signal(self.name, snapshot, self._model.summary.hyperparameters)


@dataclass(frozen=True)
class RankerModel:
    summary: Summary
    tables: Tables
    network: _native.Network | None  # None where it did no better than the blend

    @classmethod
    def load(cls, arrays: Arrays, data: Dataset) -> Self:
        summary = msgspec.json.decode(arrays["summary"].tobytes(), type=Summary)
        if summary.weights and not (
            summary.weights.keys() <= Source.__members__.keys() and summary.weights.get("items")
        ):
            raise ValueError("it weighs the wrong signals")
        network = _native.Network(arrays["network"]) if len(arrays["network"]) else None
        return cls(summary, Tables.load(arrays, data), network)

    def signals(self, snapshot: Snapshot) -> dict[str, Signal]:
        """Those of the blend, by the name of their Source. Item cosine is first, which makes it the fallback."""
        signals = live_signals(snapshot, _MOST_ITEMS, _MOST_NEIGHBOURS) | {
            **{name: _TableSignal(name, self) for name in TABLE_SIGNALS},
            "sessions": Sessions(),
            "again": Again(goals_only=False),
        }
        return {source: signal for source, signal in signals.items() if self.weights.get(source)}

    @property
    def weights(self) -> Mapping[str, float]:
        return self.summary.weights or UNTRAINED_WEIGHTS

    def contributions(self, snapshot: Snapshot) -> dict[str, float]:
        """Each signal's part in the scores, by its name."""
        names = {source: signal.name for source, signal in self.signals(snapshot).items()}
        shares = self.summary.contributions
        return {names.get(source, source.replace("_", "-")): share for source, share in shares.items()}

    def scorer(self, snapshot: Snapshot) -> _native.Scorer:
        signals, weights = self.signals(snapshot), self.weights
        natives = {source: signal.native(snapshot) for source, signal in signals.items()}
        item_weights = self.tables.item_weights(snapshot)
        cold = item_weights.cold_items
        total = sum(weights[source] for source in signals)
        weighted = [
            (signal.name, natives[source], weights[source] / total, cold if isinstance(signal, _TableSignal) else None)
            for source, signal in signals.items()
        ]
        data, sources = snapshot.data.clipped.native, [Source[source] for source in signals]
        features = data, snapshot.preference, natives["items"], self.tables.features, sources
        network = self.network
        if network and snapshot.data.is_widely_distorted:
            network = network.without(Source.items)  # it was trained on the cosines of the clipped data
        ranker = _native.Ranker(*features, network, self.summary.ranks_own_items, cold)
        return snapshot.scorer(weighted, Mix.default_blend, ranker=ranker, weights=item_weights)


# Until the first training, and where there is too little data for one.
UNTRAINED_WEIGHTS = {"items": 0.6, "users": 0.4, "content": 0.25}


def encoded(summary: Summary, tables: Arrays, network: _native.Network | None) -> Arrays:
    """Undone by RankerModel.load."""
    values = network.values() if network else np.empty(0, np.float32)
    return {**tables, "summary": np.frombuffer(msgspec.json.encode(summary), "u1"), "network": values}
