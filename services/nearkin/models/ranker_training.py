"""Training the default method: hold events out, train the tables on the rest, and learn to find what was held out."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearkin import _native
from nearkin._native import Mix, Source
from nearkin.data.dataset import Side
from nearkin.models.live import live_signals
from nearkin.models.metrics import ndcg
from nearkin.models.preference import preference_of
from nearkin.models.ranker import RankerModel, Summary, encoded
from nearkin.models.snapshot import Snapshot
from nearkin.models.tables import PENALTIES, Hyperparameters, Regression, Tables, matrix, trained_tables
from nearkin.models.training import Arrays, Trainer, Training
from nearkin.models.vector_index import VECTOR_INDEX

T = TypeVar("T")
Hits = tuple[NDArray[np.uint8], NDArray[np.int64]]

_LEAST_PAIRS, _LEAST_QUERIES = 2000, 50
_LEAST_EXAMPLES = 300  # for a network
_MOST_QUERIES, _ENOUGH_EXAMPLES = 30_000, 12_000
_MOST_ROUNDS, _PAIRS_IN_ALL_ROUNDS = 6, 1_200_000  # small data gives too few queries in one split
_QUERIES_FOR_CHOICES = 3000
_PLACES, _CANDIDATES = 10, 100
_DAMPINGS = (-0.05, 0, 0.05, 0.1)
_RECENCIES = ((0, 0), (1, 0.9), (4, 0.6), (4, 0.85), (20, 0.92))
_OWN_SHARE = 0.02  # of the targets; with more, the ranker learns when users come back to an item
_LONGEST_SESSIONS = 25  # pairs for each user, on average
_LEARNING_RATE, _WEIGHT_DECAY = 0.004, 0.5
_EXAMPLES_IN_ALL_EPOCHS, _LEAST_EPOCHS, _MOST_EPOCHS = 150_000, 6, 12

# The weights of the blend that names the candidates. Validation picks among those for the kind of data.
_COMMON = {"items": 0.05, "content": 0.05, "again": 0.3}
_WEIGHTS_OF_VECTORS = (0.25, 1)
_BLENDS_WITHOUT_TIMES = [
    _COMMON | {"learned": 0.75, "users": 0.15, "favourites": 0.02},
    _COMMON | {"learned": 0.5, "users": 0.25, "favourites": 0.15},
]
_BLENDS_WITH_TIMES = [
    _COMMON | {"learned": 0.6, "follows": 0.1, "users": 0.15, "sessions": 0.05, "favourites": 0.1, "trending": 0.05},
    _COMMON | {"learned": 0.3, "follows": 0.35, "users": 0.05, "sessions": 0.25, "trending": 0.02},
    _COMMON | {"learned": 0.3, "follows": 0.15, "users": 0.15, "sessions": 0.1, "favourites": 0.1, "trending": 0.3},
]


def _train(job: Training[RankerModel]) -> Arrays:
    summary, network = _validated(job.part(0, 0.7))
    chosen = summary.hyperparameters
    learned = Regression(job.part(0.7, 0.85), [chosen.penalty]).weights(chosen)
    tables = trained_tables(job.part(0.85, 1), learned, with_embeddings=network is not None)
    return encoded(summary, tables, network)


def _validated(job: Training[RankerModel]) -> tuple[Summary, _native.Network | None]:
    data = job.data.native
    pairs, preference = data.ratings + data.interactions, preference_of(job.data, job.settings.declared_scale())
    if pairs < _LEAST_PAIRS:
        return Summary(), None
    split = _native.Split(data, preference, _MOST_QUERIES, 0, job.threads)
    if len(split) < _LEAST_QUERIES:
        return Summary(), None
    most_rounds = min(_MOST_ROUNDS, max(_PAIRS_IN_ALL_ROUNDS // pairs, 1))

    training, summary = _native.NetworkTraining(), None
    for number in range(most_rounds):
        part = job.part(0.8 * number / most_rounds, 0.8 * (number + 1) / most_rounds)
        if number:
            split = _native.Split(data, preference, _MOST_QUERIES, number, job.threads)
        summary = _add_examples(training, split, summary, replace(part, data=replace(job.data, native=split.rest())))
        if len(training) >= _ENOUGH_EXAMPLES:
            break
    assert summary
    return _best_network(training, summary, job.part(0.8, 1))


def _add_examples(
    training: _native.NetworkTraining, split: _native.Split, summary: Summary | None, job: Training[Any]
) -> Summary:
    """`job` has the split's rest. The first split also makes the choices in the summary."""
    penalties = [summary.hyperparameters.penalty] if summary else range(len(PENALTIES))
    regression = Regression(job.part(0, 0.35), penalties)
    snapshot = Snapshot(job.settings, job.threads, job.data, {regression.lists.spec: regression.lists}, job.fits)
    users = job.data.native.names_at(Side.user, split.stored_users())
    snapshot = snapshot.with_rows(live_signals(snapshot)["users"].needs.rows, users)
    chosen = summary.hyperparameters if summary else _best_hyperparameters(regression, split, snapshot, job)
    tables = Tables.load(trained_tables(job.part(0.45, 0.8), regression.weights(chosen)), job.data)
    del regression  # it is large
    summary = summary or _best_blend(chosen, tables, split, snapshot)
    training.add_examples(RankerModel(summary, tables, None).scorer(snapshot), split, job.part(0.8, 1).progress)
    return summary


def _best_hyperparameters(
    regression: Regression, split: _native.Split, snapshot: Snapshot, job: Training[Any]
) -> Hyperparameters:
    data, loaded = snapshot.data.native, dict[tuple[int, float], _native.Sparse]()

    def gains(each: Hyperparameters) -> NDArray[np.float64]:
        job.progress(0.4)
        if (key := (each.penalty, each.damping)) not in loaded:
            loaded.clear()  # each is large
            loaded[key] = matrix(regression.weights(each), data.size(Side.item))
        signal = _native.Learned(data, snapshot.preference, loaded[key], 1, each.recency, each.decay)
        return _ndcg(_hits(split, snapshot.scorer([("learned", signal, 1, None)], Mix.single), _PLACES), _PLACES)

    best, change = Hyperparameters(), msgspec.structs.replace
    if _native.is_timed(data):
        best = _best(best, (change(best, recency=recency, decay=decay) for recency, decay in _RECENCIES), gains)
    best = _best(best, (change(best, penalty=at) for at in range(len(PENALTIES))), gains)
    return _best(best, (change(best, damping=each) for each in _DAMPINGS), gains)


def _best_blend(chosen: Hyperparameters, tables: Tables, split: _native.Split, snapshot: Snapshot) -> Summary:
    """By the targets among its candidates, since the ranker can put only those in order."""
    data = snapshot.data.native
    has_times, ranks_own = _native.is_timed(data), split.share_of_own_targets >= _OWN_SHARE
    has_sessions = data.ratings + data.interactions <= _LONGEST_SESSIONS * snapshot.data.count(Side.user)

    def adapted(blend: dict[str, float]) -> Summary:
        weights = dict(blend)
        if not ranks_own:
            del weights["again"]
        if has_times and not has_sessions:
            weights["trending"] += weights.pop("sessions")  # which then has to supply what is recent
        return Summary(chosen, weights, ranks_own)

    blends = _BLENDS_WITH_TIMES if has_times else _BLENDS_WITHOUT_TIMES
    if snapshot.data.catalogue.vector_columns:  # good embeddings can say more than sparse events do
        blends = [*blends, *(blends[0] | {"content": weight} for weight in _WEIGHTS_OF_VECTORS)]
    first, *others = map(adapted, blends)

    def gains(summary: Summary) -> NDArray[np.float64]:
        is_hit, targets = _hits(split, RankerModel(summary, tables, None).scorer(snapshot), _CANDIDATES)
        recalls: NDArray[np.float64] = is_hit.reshape(-1, _CANDIDATES).sum(axis=1) / np.maximum(targets, 1)
        return recalls

    return _best(first, others, gains)


def _best_network(
    training: _native.NetworkTraining, summary: Summary, job: Training[RankerModel]
) -> tuple[Summary, _native.Network | None]:
    """The new one, unless the one that serves, or the blend alone, validates better."""
    networks: list[_native.Network | None] = []
    if len(training) >= _LEAST_EXAMPLES:
        epochs = min(max(_EXAMPLES_IN_ALL_EPOCHS // len(training), _LEAST_EPOCHS), _MOST_EPOCHS)
        rates = _LEARNING_RATE * (1 + np.cos(np.linspace(0, np.pi, epochs + 1))) / 2
        decay = _WEIGHT_DECAY * np.clip(_ENOUGH_EXAMPLES / len(training), 1, 3)  # few examples are easily overfitted
        for epoch in range(epochs):
            progress = job.part(epoch / epochs, (epoch + 1) / epochs).progress
            training.run_epoch(rates[epoch], rates[epoch + 1], decay, progress)
        networks.append(training.network())
    if job.previous and job.previous.network and job.previous.summary.weights == summary.weights:
        networks.append(job.previous.network)
    networks.append(None)
    gains = [_ndcg(training.validate(network, _PLACES), _PLACES) for network in networks]
    scores = [float(each.mean()) if len(each) else 0.0 for each in gains]
    network = networks[int(np.argmax(scores))]
    parts = training.contributions(network) if network else []
    shares = {Source(at).name: part / sum(parts) for at, part in enumerate(parts) if part}
    return msgspec.structs.replace(summary, contributions=shares, score=max(scores)), network


def _hits(split: _native.Split, scorer: _native.Scorer, places: int) -> Hits:
    """Of a sample of the queries."""
    return split.hits(scorer, places, math.ceil(len(split) / _QUERIES_FOR_CHOICES))


def _ndcg(hits: Hits, places: int) -> NDArray[np.float64]:
    """Of each query that has a relevant target."""
    is_hit, targets = hits[0].view(bool).reshape(-1, places), hits[1]
    return ndcg(is_hit[targets > 0], targets[targets > 0])


def _best(first: T, others: Iterable[T], gains: Callable[[T], NDArray[np.float64]]) -> T:
    """`first`, unless another gains more by over a standard error."""
    own = gains(first)
    tried = [(other, gains(other) - own) for other in others if other != first]
    best, differences = max(tried, key=lambda each: each[1].sum())
    return best if differences.sum() > differences.std() * len(differences) ** 0.5 else first


RANKER = Trainer(
    "ranker",
    _train,
    RankerModel.load,
    ("k", "blend_shrinkage", "scale", "attribute_weights"),
    uses=(VECTOR_INDEX,),
    for_retraining=lambda model: replace(model, tables=Tables.empty()),
)
