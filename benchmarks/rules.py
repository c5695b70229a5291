"""Association rules beside mlxtend and pyfim, and the bounds on refusing and on fitting."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import fim
import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth
from scipy import sparse

import nearkin
from benchmarks import workloads
from benchmarks.measure import THREADS, Figure, duration, interleaved
from nearkin.errors import InvalidInputError

SUPPORT, CONFIDENCE = 0.001, 0.8
# The peers divide rounded supports, which would lose rules that lie on the threshold.
LENIENT = CONFIDENCE - 1e-9


def loaded(matrix: sparse.spmatrix) -> nearkin.Recommender:
    pairs = matrix.tocoo()
    return nearkin.Recommender.from_arrays(pairs.row, pairs.col, threads=THREADS)


def by_mlxtend(mine: Callable[..., pd.DataFrame], table: pd.DataFrame) -> pd.DataFrame:
    return association_rules(mine(table, SUPPORT), len(table), min_threshold=LENIENT)


def check_agreement(name: str, ours: dict[object, tuple[float, ...]], theirs: dict[object, tuple[float, ...]]) -> None:
    if ours.keys() != theirs.keys() or not np.allclose(list(ours.values()), [theirs[rule] for rule in ours]):
        raise AssertionError(f"{name} finds other rules")


def groceries() -> Iterator[Figure]:
    """Each side starts from the baskets in memory, in the form that it wants, and ends with rules in Python."""
    matrix = workloads.load("groceries")
    model, table, baskets = loaded(matrix), pd.DataFrame(matrix.toarray() > 0), matrix.tolil().rows.tolist()
    jobs = {
        "ours": lambda: model.rules(min_support=SUPPORT, min_confidence=CONFIDENCE),
        "loading too": lambda: loaded(matrix).rules(min_support=SUPPORT, min_confidence=CONFIDENCE),
    }
    mlxtend = {mine.__name__: partial(by_mlxtend, mine, table) for mine in (apriori, fpgrowth)}
    options = {"target": "r", "supp": 100 * SUPPORT, "conf": 100 * LENIENT, "zmin": 2, "report": "scl", "mode": "o"}
    pyfim = {
        f"pyfim {mine.__name__}": partial(mine, baskets, **options) for mine in (fim.apriori, fim.eclat, fim.fpgrowth)
    }

    ours = {(frozenset(map(int, x)), int(y)): tuple(rest[:3]) for x, y, *rest in jobs["ours"]()}
    for name, job in mlxtend.items():
        rows = job()[["antecedents", "consequents", "support", "confidence", "lift"]].to_numpy()
        check_agreement(name, ours, {(x, *y): tuple(rest) for x, y, *rest in rows if len(y) == 1})
    for name, job in pyfim.items():
        check_agreement(name, ours, {(frozenset(x), y): tuple(rest) for y, x, *rest in job()})

    times = interleaved(jobs | pyfim) | interleaved(mlxtend)
    # mlxtend's table is made beforehand, like our data set. pyfim reads Python lists, so it meets our loading too.
    for peer, kinds, own, target in (("mlxtend", mlxtend, "ours", 20), ("pyfim", pyfim, "loading too", 1)):
        fastest = min(kinds, key=times.__getitem__)
        detail = f"{duration(times['ours'])}, or {duration(times['loading too'])} with loading; "
        detail += f"{fastest} {duration(times[fastest])}"
        yield Figure(f"rules of groceries, over {peer}", times[fastest] / times[own], "x", detail, at_least=target)


def bounds(name: str) -> Iterator[Figure]:
    model = loaded(workloads.load(name))
    start = time.perf_counter()
    try:
        model.rules(10, min_support=0)
    except InvalidInputError:
        yield Figure(f"refusing support 0, {name}", time.perf_counter() - start, " s", at_most=1)
    else:
        raise AssertionError(f"support 0 is not refused on {name}")
    start = time.perf_counter()
    model.recommend(0, method="rules")
    yield Figure(f"fitting rules, {name}", time.perf_counter() - start, " s", at_most=15)


def run() -> Iterator[Figure]:
    real = workloads.real_sets()
    if "groceries" in real:
        yield from groceries()
    for name in (*(name for name in ("ml-latest-small", "netflix-tutorial") if name in real), "large", "sparse"):
        yield from bounds(name)
