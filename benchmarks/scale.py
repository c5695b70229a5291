"""How costs grow with the number of ids: anonymous traffic, merges, and single writes."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import numpy as np
import uvloop

import nearkin
from benchmarks import load, workloads
from benchmarks.cluster import Cluster
from benchmarks.measure import THREADS, Figure, duration
from nearkin.files.arrays import read_arrays

MERGES_PER_SECOND, MERGE_SECONDS = 100, 20
FEW_IDS = replace(workloads.SHAPES["visitors"], users=10_000, items=5_000, ratings=35_000)
MANY_IDS = {
    "1M users": replace(FEW_IDS, users=1_000_000, items=50_000, ratings=3_500_000),
    "500,000 items": replace(FEW_IDS, users=300_000, items=500_000, ratings=2_000_000, offset=300, exponent=0.7),
}


def _settled(cluster: Cluster, name: str) -> float:
    """The seconds from the start of an import to all lists and fits."""
    path, start = workloads.as_events(name), time.perf_counter()
    cluster.command("import", path, "--no-wait")
    cluster.client.recommend(1, method="item-cosine", after=cluster.client.status().log_position)
    cluster.settle()
    cluster.wait_for_fits()
    return time.perf_counter() - start


def _verified(cluster: Cluster) -> float:
    start = time.perf_counter()
    assert not any(finding.differing for finding in cluster.client.verify())
    return time.perf_counter() - start


async def _merge_lags(cluster: Cluster, shape: workloads.Shape) -> list[float]:
    """A new visitor views an item and signs in. From the merge's acknowledgement to a default answer that has it."""
    random, lags = np.random.default_rng(3), []
    client = nearkin.AsyncClient(cluster.addresses["recommend"], cluster.addresses["ingest"], timeout=60)
    async with client, asyncio.TaskGroup() as watchers:

        async def watch(account: int, position: int) -> None:
            start = time.perf_counter()
            await client.recommend(account, after=position)
            lags.append(time.perf_counter() - start)

        async def sign_in(number: int) -> None:
            account, item = int(random.integers(shape.users)), int(random.integers(shape.items))
            await client.write([nearkin.Interaction(f"visitor-{number}", item, type="view")])
            position = await client.merge_user(f"visitor-{number}", account)
            if number % 5 == 0:
                watchers.create_task(watch(account, position))

        await load.at_rate(MERGES_PER_SECOND, MERGE_SECONDS, sign_in)
    return lags


def visitors() -> Iterator[Figure]:
    with Cluster() as cluster:
        tenth, verified_tenth = _settled(cluster, "few-visitors"), _verified(cluster)
    shape = workloads.SHAPES["visitors"]
    with Cluster() as cluster:
        whole = _settled(cluster, "visitors")
        detail = f"{duration(whole)}; a tenth {duration(tenth)}"
        yield Figure("visitors, import to all lists and fits, over a tenth's", whole / tenth, "x", detail, at_most=13)
        cluster.wait_until_idle()
        sizes = {name: cluster.resident(name) for name in cluster.children}
        detail = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in sizes.items())
        yield Figure("memory for each visitor", sum(sizes.values()) / shape.users, " B", detail, at_most=1000)
        verified = _verified(cluster)
        yield Figure("verify on visitors, over a tenth's", verified / verified_tenth, "x", duration(verified))
        lags = uvloop.run(_merge_lags(cluster, shape))
        job = f"acknowledgement to answer at {MERGES_PER_SECOND} merges/s between writes, p99"
        yield Figure(job, load.p99(lags), " s", f"median {duration(median(lags))}", at_most=0.25)


def _write_and_query(shape: workloads.Shape) -> dict[str, float]:
    """In process, by a new user each time, for each method."""
    table, model = workloads.generate(shape).tocoo(), nearkin.Recommender(threads=THREADS)
    model.import_batch(read_arrays(table.row, table.col, table.data, None, None))
    times: dict[str, list[float]] = {"blend": [], "item-cosine": []}
    for method, taken in times.items():
        for number, item in enumerate(np.random.default_rng(5).integers(shape.items, size=200).tolist()):
            start = time.perf_counter()
            model.rate(f"{method}-{number}", item, 4)
            model.recommend(f"{method}-{number}", method=method)
            taken.append(time.perf_counter() - start)
    return {method: median(taken) for method, taken in times.items()}


def single_writes() -> Iterator[Figure]:
    few = _write_and_query(FEW_IDS)
    for name, shape in MANY_IDS.items():
        for method, seconds in _write_and_query(shape).items():
            job = f"a write and a query by {method} at {name}, over small data"
            detail = f"{duration(seconds)}; small {duration(few[method])}"
            yield Figure(job, seconds / few[method], "x", detail, at_most=3)


def run() -> Iterator[Figure]:
    yield from visitors()
    yield from single_writes()
