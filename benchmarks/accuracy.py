"""The default blend's rankings beside popularity and the tuned peers, implicit and EASE, and its time to fit."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import scipy.linalg
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

import nearkin
from benchmarks import cases, library, workloads
from benchmarks.cases import Case
from benchmarks.measure import THREADS, Figure, duration
from nearkin.models import live

Grid = Mapping[str, Sequence[Any]]  # for each setting, the values to choose from

N = 20
EASE_GRID: Grid = {"penalty": (25, 50, 100, 200, 400, 800), "inputs": ("ones", "scaled")}
# K counts the item itself.
IMPLICIT_GRIDS: dict[str, Grid] = {
    "cosine": {"K": (11, 21, 101, 501), "inputs": ("ones", "raw", "scaled")},
    "BM25": {"K": (21, 101), "K1": (1.2, 100), "B": (0, 0.25, 0.75), "inputs": ("ones", "raw", "scaled")},
    "ALS": {"factors": (32, 128), "regularization": (5, 50), "alpha": (1, 5), "inputs": ("ones", "raw", "scaled")},
}


def ours(case: Case) -> np.ndarray:
    answers = nearkin.Recommender.from_file(case.train, threads=THREADS).recommend_batch(case.users.tolist(), N)
    return np.array([[int(result.id) for result in answer] for answer in answers])


def best_unseen(case: Case, scores: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Popularity settles ties, so a peer that knows nothing of a user still gives a full list."""
    seen, lists = case.matrix(case.train), []
    popularity = seen.getnnz(axis=0)
    for users in np.array_split(case.users, len(case.users) // 200 + 1):
        table = scores(users) + np.where(popularity > 0, 1e-12 * popularity, -np.inf)
        table[seen[users].nonzero()] = -np.inf
        best = np.argpartition(table, -N)[:, -N:]
        lists.append(np.take_along_axis(best, np.argsort(-np.take_along_axis(table, best, 1)), 1))
    return np.concatenate(lists)


def popular(case: Case) -> float:
    return case.judge(best_unseen(case, lambda users: np.zeros((len(users), 1)))).ndcg


def tuned(case: Case, lists_of: Callable[..., np.ndarray], grid: Grid) -> tuple[float, str]:
    """nDCG with the settings that are best on a validation slice of the training part, and those settings."""
    validation = cases.at_random(case)
    has_values = "rating" in case.train or "weight" in case.train
    if not has_values:
        grid = {**grid, "inputs": ["ones"]}
    choices = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    best = max(choices, key=lambda settings: validation.judge(lists_of(validation, **settings)).ndcg)
    return case.judge(lists_of(case, **best)).ndcg, ", ".join(f"{name} {value}" for name, value in best.items())


def input_matrix(case: Case, inputs: str) -> sparse.csr_matrix:
    """Scaled values have a mean of 1, and scaled weights are logarithms."""
    if inputs == "ones":
        return case.matrix(case.train)
    if inputs == "raw":
        return case.matrix(case.train, case.train.rating if "rating" in case.train else case.train.weight)
    values = case.train.rating if "rating" in case.train else np.log2(1 + case.train.weight)
    return case.matrix(case.train, values / values.mean())


def implicit_lists(name: str, case: Case, inputs: str, **settings: float) -> np.ndarray:
    matrix = input_matrix(case, inputs)
    if name == "ALS":
        with threadpool_limits(1, "blas"):  # as implicit asks, since it has threads of its own
            als = AlternatingLeastSquares(num_threads=THREADS, random_state=0, **settings)
            als.fit(matrix, show_progress=False)
        return best_unseen(case, lambda users: als.user_factors[users] @ als.item_factors.T)
    model = {"cosine": CosineRecommender, "BM25": BM25Recommender}[name](num_threads=THREADS, **settings)
    model.fit(matrix.astype(np.float64), show_progress=False)
    return best_unseen(case, lambda users: (matrix[users] @ model.similarity).toarray())


def tuned_implicit(case: Case, name: str) -> float:
    return tuned(case, partial(implicit_lists, name), IMPLICIT_GRIDS[name])[0]


def dense_ease(matrix: sparse.csr_matrix, penalty: float) -> np.ndarray:
    """Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019."""
    gram = (matrix.T @ matrix).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    weights = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return weights


def ease_lists(case: Case, penalty: float, inputs: str = "ones") -> np.ndarray:
    """Dense EASE's very scores, by Woodbury's identity: these sets have far fewer users than items."""
    matrix = input_matrix(case, inputs)
    kernel = (matrix @ matrix.T).toarray() + penalty * np.eye(matrix.shape[0], dtype=np.float32)
    solved = (matrix.T @ scipy.linalg.inv(kernel, assume_a="pos")).T
    diagonal = (1 - np.asarray(matrix.multiply(solved).sum(axis=0)).ravel()) / penalty
    return best_unseen(case, lambda users: -solved[users] / diagonal)


def beside_implicit(case: Case, ndcg: float) -> Iterator[Figure]:
    peers = {name: tuned_implicit(case, name) for name in IMPLICIT_GRIDS}
    detail = f"{ndcg:.3f}; cosine {peers['cosine']:.3f}, BM25 {peers['BM25']:.3f}, popularity {popular(case):.3f}"
    neighbours = max(peers["cosine"], peers["BM25"])
    yield Figure(f"nDCG@10 over implicit's neighbours, {case.name}", ndcg / neighbours, "x", detail, at_least=1.2)
    yield Figure(
        f"nDCG@10 over implicit's ALS, {case.name}", ndcg / peers["ALS"], "x", f"ALS {peers['ALS']:.3f}", at_least=1
    )


def past_the_budget(case: Case, ndcg: float) -> Figure:
    """These sets are small enough for user lists, so the budget is set to none."""
    with patch.object(live, "MOST_USERS_WITH_LISTS", 0):
        approximate = case.judge(ours(case)).ndcg
    job = f"nDCG@10 with user neighbours found at query time, over that with lists, {case.name}"
    return Figure(job, approximate / ndcg, "x", f"{approximate:.4f} against {ndcg:.4f}", at_least=0.99)


def random_splits() -> Iterator[Figure]:
    for case in (cases.at_random(cases.whole(name).without_times()) for name in cases.RANDOMLY_SPLIT):
        ndcg = case.judge(ours(case)).ndcg
        yield from beside_implicit(case, ndcg)
        yield past_the_budget(case, ndcg)
        with threadpool_limits(THREADS):
            ease, choice = tuned(case, ease_lists, EASE_GRID)
        detail = f"{ndcg:.3f} against {ease:.3f} ({choice})"
        yield Figure(f"nDCG@10 over tuned dense EASE, {case.name}", ndcg / ease, "x", detail, at_least=1.03)


def hard_splits() -> Iterator[Figure]:
    timed = [case for name in ("ml-latest-small", "online-retail") for case in cases.by_time(cases.whole(name))]
    for case in [*timed, *(cases.newcomers(cases.whole(name)) for name in [*cases.RANDOMLY_SPLIT, "online-retail"])]:
        ndcg = case.judge(ours(case)).ndcg
        peers = {"popularity": popular(case)} | {name: tuned_implicit(case, name) for name in IMPLICIT_GRIDS}
        detail = f"{ndcg:.3f}; " + ", ".join(f"{name} {score:.3f}" for name, score in peers.items())
        yield Figure(
            f"nDCG@10 over the best of popularity and implicit, {case.name}",
            ndcg / max(peers.values()),
            "x",
            detail,
            at_least=1,
        )


def fit_seconds(matrix: sparse.csr_matrix) -> float:
    """From ratings in memory to the first default answer."""
    model, start = library.recommender(matrix), time.perf_counter()
    assert "ranker@" in model.recommend(1).model_version
    return time.perf_counter() - start


def fit_times() -> Iterator[Figure]:
    if workloads.real_sets():
        case = cases.at_random(cases.whole("goodbooks-sample"))
        matrix, start = case.matrix(case.train), time.perf_counter()
        with threadpool_limits(THREADS):
            weights = dense_ease(matrix, 100)
        ease = time.perf_counter() - start
        dense = case.judge(best_unseen(case, lambda users: matrix[users] @ weights)).ndcg
        np.testing.assert_allclose(case.judge(ease_lists(case, 100)).ndcg, dense, atol=0.001)
        seconds = statistics.median(fit_seconds(case.matrix(case.train, case.train.rating)) for _ in range(3))
        yield Figure(
            "the default fit, goodbooks-sample",
            seconds,
            " s",
            f"dense EASE {duration(ease)}",
            at_most=max(5, ease / 10),
        )
    for name in "large", "sparse", "visitors":
        yield Figure(f"the default fit, {name}", fit_seconds(workloads.load(name)), " s", at_most=180)


def run() -> Iterator[Figure]:
    if workloads.real_sets():
        yield from random_splits()
        yield from hard_splits()
    yield from fit_times()
