"""Neighbour builds: `nearkin.neighbours` beside similaripy, implicit, sparse_dot_topn and Surprise."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import similaripy
import surprise
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

import nearkin
from benchmarks import workloads
from benchmarks.measure import THREADS, Figure, duration, interleaved
from nearkin import cpu
from nearkin.models.lists import MEASURES

K = 100
# No user notices a job that takes less than this, so no target applies.
WORTH_A_TARGET = 0.2
# Surprise holds several dense matrices of rows by rows.
SURPRISE_ROWS = 10_000


def peers(rows: sparse.csr_matrix) -> dict[str, Callable[[], sparse.spmatrix]]:
    """Each gets the layout and type that it wants for free, and one more neighbour, since it counts the row itself."""
    columns = rows.T.tocsr().astype(np.float64)

    def by_implicit() -> sparse.spmatrix:
        model = CosineRecommender(K=K + 1, num_threads=THREADS)
        model.fit(columns, show_progress=False)
        return model.similarity

    def by_sparse_dot_topn() -> sparse.spmatrix:
        unit = similaripy.normalize(rows, norm="l2")
        return sp_matmul_topn(unit, unit.T.tocsr(), top_n=K + 1, n_threads=THREADS)

    return {
        "similaripy": lambda: similaripy.cosine(rows, k=K + 1, num_threads=THREADS, verbose=False, format_output="csr"),
        "implicit": by_implicit,
        "sparse_dot_topn": by_sparse_dot_topn,
    }


def ours(rows: sparse.csr_matrix, measure: str = "cosine", instruction_set: str | None = None) -> sparse.csr_matrix:
    cpu.use_instruction_set(instruction_set or cpu.instruction_sets()[0])
    return nearkin.neighbours(rows, K, measure, THREADS)


def check_agreement(name: str, found: sparse.csr_matrix, theirs: sparse.spmatrix) -> None:
    """The same best scores in a sample of rows, whichever way ties fell, and the same score for the same pair."""
    theirs = theirs.tocsr()
    for row in np.random.default_rng(0).choice(found.shape[0], min(2000, found.shape[0]), replace=False):
        mine, other = (
            dict(zip(m.indices[a:b].tolist(), m.data[a:b].tolist(), strict=True))
            for m in (found, theirs)
            for a, b in [m.indptr[row : row + 2]]
        )
        other = {column: score for column, score in other.items() if column != row and score > 0}
        pairs = list(zip(sorted(mine.values())[::-1], sorted(other.values())[::-1][:K], strict=True))
        pairs += [(mine[column], other[column]) for column in mine.keys() & other.keys()]
        if any(abs(a - b) > 1e-3 for a, b in pairs):
            raise AssertionError(f"{name} disagrees in row {row}")


def surprise_pearson(rows: sparse.csr_matrix) -> Callable[[], object]:
    table = rows.tocoo()
    triples = zip(table.row.tolist(), table.col.tolist(), table.data.tolist(), [None] * table.nnz, strict=True)
    trainset = surprise.Dataset(surprise.Reader()).construct_trainset(list(triples))
    return lambda: surprise.similarities.pearson(trainset.n_users, trainset.ir, 1)


def cases() -> Iterator[tuple[str, sparse.csr_matrix]]:
    for name in workloads.real_sets():
        matrix = workloads.load(name)
        yield f"{name} items", matrix.T.tocsr()
        yield f"{name} users", matrix
    for name in ("large", "sparse"):
        yield f"{name} items", workloads.load(name).T.tocsr()
    # Values off any scale of stars cannot use the 8-bit kernel.
    rows = workloads.load("large").T.tocsr()
    rows.data = np.log2(1 + np.ceil(np.random.default_rng(0).lognormal(1, 1.5, rows.nnz))).astype(np.float32)
    yield "large items, log play counts", rows


def run() -> Iterator[Figure]:
    for case, rows in cases():
        others, found = peers(rows), ours(rows)
        for name, peer in others.items():
            check_agreement(f"{name} on {case}", found, peer())
        jobs = {**others, **{measure: partial(ours, rows, measure) for measure in MEASURES}}
        if "avx2" in cpu.instruction_sets():
            jobs["avx2"] = partial(ours, rows, "cosine", "avx2")
        times = interleaved(jobs, seconds=8)
        fastest = min(others, key=times.__getitem__)
        counts = times[fastest] > WORTH_A_TARGET

        detail = f"{duration(times['cosine'])}; {fastest} {duration(times[fastest])}"
        target = (10 if case == "large items" else 6) if counts else None
        yield Figure(f"cosine, {case}", times[fastest] / times["cosine"], "x", detail, at_least=target)
        if "avx2" in times:
            speedup = times[fastest] / times["avx2"]
            yield Figure(
                f"cosine on AVX2, {case}", speedup, "x", duration(times["avx2"]), at_least=3 if counts else None
            )
        if np.ptp(rows.data) == 0:  # centred measures are undefined
            continue
        for name in ("Pearson", "centred-cosine", "Euclidean"):
            time = times[name.lower()]
            limit = 2.5 if time > WORTH_A_TARGET else None
            yield Figure(
                f"{name}'s time over cosine's, {case}", time / times["cosine"], "x", duration(time), at_most=limit
            )
        if rows.shape[0] <= SURPRISE_ROWS:
            times = interleaved({"surprise": surprise_pearson(rows), "pearson": jobs["pearson"]}, seconds=0)
            speedup = times["surprise"] / times["pearson"]
            target = 20 if times["surprise"] > WORTH_A_TARGET else None
            yield Figure(f"Pearson, {case}", speedup, "x", f"Surprise {duration(times['surprise'])}", at_least=target)
