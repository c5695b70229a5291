"""Predicted ratings against Surprise: their error, and the time to fit and to predict."""

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version

import numpy as np
import pandas as pd
import surprise
from scipy import sparse

import nearkin
from benchmarks import workloads
from benchmarks.measure import THREADS, Figure, duration, interleaved

SETS = ("ml-latest-small", "anime-5k-users", "goodbooks-sample")
SEED = 0
NEIGHBOURS = 40  # Surprise's default
PEERS = {
    "SVD": partial(surprise.SVD, random_state=SEED),
    "SVD++": partial(surprise.SVDpp, random_state=SEED),
    "KNNBaseline": partial(
        surprise.KNNBaseline, sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False
    ),
}


@dataclass(frozen=True)
class Split:
    """Frames of user, item and rating."""

    train: pd.DataFrame
    test: pd.DataFrame

    def trainset(self) -> surprise.Trainset:
        reader = surprise.Reader(rating_scale=(self.train.rating.min(), self.train.rating.max()))
        return surprise.Dataset.load_from_df(self.train, reader).build_full_trainset()

    def recommender(self) -> nearkin.Recommender:
        return nearkin.Recommender.from_arrays(self.train.user, self.train.item, self.train.rating, threads=THREADS)

    @cached_property
    def pairs(self) -> tuple[list[int], list[int]]:
        return self.test.user.tolist(), self.test.item.tolist()

    def peer_ratings(self, fitted: surprise.AlgoBase) -> list[float]:
        return [fitted.predict(user, item).est for user, item in zip(*self.pairs, strict=True)]

    def rmse(self, ratings: list[float]) -> float:
        return float(np.sqrt(np.mean((self.test.rating.to_numpy() - ratings) ** 2)))


@cache
def split_of(name: str) -> Split:
    """A random fifth is held out."""
    table = workloads.load(name).tocoo()
    frame = pd.DataFrame({"user": table.row, "item": table.col, "rating": table.data.astype(float)})
    frame = frame.iloc[np.random.default_rng(SEED).permutation(len(frame))]
    return Split(frame[len(frame) // 5 :], frame[: len(frame) // 5])


def peer_rmse(name: str, peer: str) -> float:
    """Kept on disk, since SVD++ takes minutes."""
    path = workloads.ROOT / f"build/peers/{name}-seed{SEED}-surprise{version('scikit-surprise')}-{peer}.json"
    if not path.exists():
        split = split_of(name)
        rmse = split.rmse(split.peer_ratings(PEERS[peer]().fit(split.trainset())))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(rmse))
    return float(json.loads(path.read_text()))


def accuracy(name: str) -> Figure:
    split = split_of(name)
    ours = split.rmse(split.recommender().predict_batch(*split.pairs))
    peers = {peer: peer_rmse(name, peer) for peer in PEERS}
    detail = ", ".join(f"{who} {rmse:.4f}" for who, rmse in {"Nearkin": ours, **peers}.items())
    return Figure(
        f"RMSE below Surprise's best, {name}", 100 * (1 - ours / min(peers.values())), "%", detail, at_least=1
    )


def factors(name: str) -> Iterator[Figure]:
    """Our time includes taking the ratings in. Surprise's has its trainset ready."""
    split = split_of(name)
    trainset, (users, items) = split.trainset(), split.pairs
    times = interleaved(
        {
            "Nearkin": lambda: split.recommender().predict_batch(users[:1], items[:1], "factors"),
            "SVD": lambda: PEERS["SVD"]().fit(trainset),
        }
    )
    yield Figure(f"Fit factors, {name}", times["SVD"] / times["Nearkin"], "x", _listed(times), at_least=2)
    ours, theirs = split.rmse(split.recommender().predict_batch(users, items, "factors")), peer_rmse(name, "SVD")
    detail = f"Nearkin {ours:.4f}, SVD {theirs:.4f}"
    yield Figure(f"RMSE of factors below SVD's, {name}", 100 * (1 - ours / theirs), "%", detail, at_least=0)


def neighbours(name: str, side: str) -> Figure:
    """Our time includes finding the similarities. Surprise's has them ready.

    Its measures differ from ours, so it is given our cosines, which must lead it to our predictions.
    """
    split = split_of(name)
    model, trainset, is_by_user = split.recommender(), split.trainset(), side == "user"
    peer = surprise.KNNBasic(k=NEIGHBOURS, sim_options={"user_based": is_by_user}, verbose=False)
    peer.compute_similarities = lambda: _cosines(trainset, is_by_user)
    peer.fit(trainset)
    jobs = {
        "Nearkin": lambda: model.predict_batch(*split.pairs, f"{side}-cosine", k=NEIGHBOURS),
        "KNNBasic": lambda: split.peer_ratings(peer),
    }
    ours, theirs = (np.array(job()) for job in jobs.values())
    # Where it finds no neighbour it gives the mean, and it breaks ties at the k-th place in another way.
    agreeing = np.isclose(ours, theirs, atol=1e-4)[theirs != trainset.global_mean].mean()
    assert agreeing > 0.97, f"only {agreeing:.1%} of the predictions agree"
    times = interleaved(jobs)
    job = f"Predict {len(ours):,} pairs by {side} neighbours, {name}"
    return Figure(job, times["KNNBasic"] / times["Nearkin"], "x", _listed(times), at_least=10)


def _cosines(trainset: surprise.Trainset, is_by_user: bool) -> np.ndarray:
    users, items, ratings = zip(*trainset.all_ratings(), strict=True)
    rows = sparse.csr_array((ratings, (users, items) if is_by_user else (items, users)))
    rows = sparse.diags_array((rows * rows).sum(axis=1) ** -0.5) @ rows
    return (rows @ rows.T).toarray()


def at_scale(name: str) -> Iterator[Figure]:
    table = workloads.generated(name).tocoo()
    model = nearkin.Recommender.from_arrays(table.row, table.col, table.data, threads=THREADS)
    random = np.random.default_rng(SEED)
    users = random.choice(np.unique(table.row), 200).tolist()
    items = random.choice(table.col, (200, 5)).tolist()  # as often as they are rated

    def seconds(user: int, asked: list[int]) -> float:
        start = time.perf_counter()
        model.predict(user, asked)
        return time.perf_counter() - start

    yield Figure(f"Fit all that predict needs, {name}", seconds(users[0], items[0]), " s", at_most=90)
    yield Figure(f"Predict 5 items, {name}", 1e3 * statistics.median(map(seconds, users, items)), " ms", at_most=10)


def lists() -> Iterator[Figure]:
    """Each of these predicts all 30,000 items. The users are a random sample, with a median of about 30 ratings."""
    ratings, catalogue = workloads.shop_files()
    model = nearkin.Recommender.from_file(ratings, catalogue, threads=THREADS)
    users = pd.read_csv(ratings).user.drop_duplicates().sample(200, random_state=SEED).tolist()

    def milliseconds(method: str, user: str) -> float:
        start = time.perf_counter()
        model.recommend(user, method=method, order="predicted-rating")
        return 1e3 * (time.perf_counter() - start)

    for method, target in ("blend", 7.4), ("hybrid", 3.2):
        milliseconds(method, users[0])  # fits the models
        times = [milliseconds(method, user) for user in users]
        detail = f"the median user; mean {statistics.mean(times):.1f} ms, p95 {np.percentile(times, 95):.1f} ms"
        job = f"A list by predicted rating among 30,000 items, {method}"
        yield Figure(job, statistics.median(times), " ms", detail, at_most=target)


def _listed(times: dict[str, float]) -> str:
    return ", ".join(f"{who} {duration(seconds)}" for who, seconds in times.items())


def run() -> Iterator[Figure]:
    for name in (name for name in SETS if name in workloads.real_sets()):
        yield accuracy(name)
        yield from factors(name)
        yield from (neighbours(name, side) for side in ("item", "user"))
    for name in ("large", "sparse"):
        yield from at_scale(name)
    yield from lists()
