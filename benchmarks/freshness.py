"""Writes: how fast they are acknowledged, and how soon they show."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import uvloop
from scipy import sparse

import nearkin
from benchmarks import load, serving, workloads
from benchmarks.cluster import Cluster
from benchmarks.measure import Figure, duration, interleaved
from nearkin.settings import Settings

SECONDS = 40
WRITES_PER_SECOND = 100
QUERIES_PER_SECOND = 200
BLEND_SHRINKAGE = Settings().blend_shrinkage


async def _stream(
    cluster: Cluster, ratings: Iterator[nearkin.Rating | nearkin.Interaction], rate: int, watch_users: bool
) -> dict[str, list[float]]:
    """Latencies from when a write was due to its acknowledgement, and from there to each kind of list.

    Those of the lists are in order of writing.
    """
    lags: dict[str, dict[int, float]] = defaultdict(dict)
    client = nearkin.AsyncClient(cluster.addresses["recommend"], cluster.addresses["ingest"], timeout=60)
    async with client, asyncio.TaskGroup() as watchers:

        async def watch(side: str, number: int, acknowledged: float, query: Awaitable[object]) -> None:
            await query
            lags[side][number] = time.perf_counter() - acknowledged

        async def write(number: int) -> None:
            events = list(itertools.islice(ratings, rate // WRITES_PER_SECOND))
            position = await client.write(events)
            acknowledged = time.perf_counter()
            if number % 5 == 0:
                query = client.similar_items(events[0].item, after=position)
                watchers.create_task(watch("items", number, acknowledged, query))
            elif number % 5 == 1 and watch_users:
                query = client.similar_users(events[0].user, 10, "pearson", shrinkage=BLEND_SHRINKAGE, after=position)
                watchers.create_task(watch("users", number, acknowledged, query))

        acknowledgements = await load.at_rate(WRITES_PER_SECOND, SECONDS, write)
    in_order = {side: [each[number] for number in sorted(each)] for side, each in lags.items()}
    return {"acknowledgement": acknowledgements, **in_order}


def _query_p99(address: str) -> float:
    return load.p99(uvloop.run(serving.latencies(address, "blend", QUERIES_PER_SECOND, SECONDS)))


def _start_refits(cluster: Cluster) -> None:
    """Delete the trained models from Redis. The worker is restarted first, or it would pause before training again."""
    cluster.stop("worker")
    cluster.start("worker")
    cluster.client.rate(0, 1, 3)
    cluster.settle()
    cluster.redis.unlink(*(f"nearkin:{{default}}:fits:{each.name}" for each in cluster.client.status().fits))
    while not _ranker_progress(cluster):
        time.sleep(0.2)


def _ranker_progress(cluster: Cluster) -> float:
    """0 unless it is being trained."""
    return next(each.progress for each in cluster.client.status().fits if each.name == "ranker")


def _freshness(side: str, load_name: str, lags: list[float], target: float | None) -> Figure:
    quarter = len(lags) // 4
    medians = ", ".join(duration(median(lags[at * quarter :][:quarter])) for at in range(4))
    job = f"acknowledgement to {side} lists at {load_name}, p99"
    detail = f"median by quarter {medians}; p99 of the second half {duration(load.p99(lags[2 * quarter :]))}"
    return Figure(job, load.p99(lags), " s", detail, at_most=target)


def user_lists(cluster: Cluster) -> Iterator[Figure]:
    """On data near the end of their budget."""
    cluster.command("import", workloads.as_csv("shop"))
    cluster.wait_for_fits()
    assert any(each.name.startswith("user-") for each in cluster.client.status().lists)
    ratings = load.ratings_by_popularity(workloads.load("shop"), seed=1)
    for rate, target in (100, 2), (2000, None):
        times = uvloop.run(_stream(cluster, ratings, rate, watch_users=True))
        yield _freshness("user", f"{rate:,} events/s on a shop", times["users"], target)


def typed_events(cluster: Cluster) -> Iterator[Figure]:
    """Large as views, carts and purchases, whose strengths do not fit in bytes as stars do, during the first fit."""
    cluster.command("import", workloads.as_events("large"), "--no-wait")
    cluster.client.recommend(1, method="item-cosine", after=cluster.client.status().log_position)
    types = itertools.cycle(["view"] * 17 + ["cart", "cart", "purchase"])
    ratings = load.ratings_by_popularity(workloads.load("large"), seed=1)
    events = (nearkin.Interaction(each.user, each.item, type=next(types)) for each in ratings)
    for rate, target in (100, 0.25), (2000, 1):
        times = uvloop.run(_stream(cluster, events, rate, watch_users=False))
        yield _freshness("item", f"{rate:,} typed events/s", times["items"], target)


def streams(cluster: Cluster, matrix: sparse.csr_matrix) -> Iterator[Figure]:
    ratings = load.ratings_by_popularity(matrix, seed=1)
    # Queries come from a process of their own, or they would wait for this one's writes.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        idle = pool.submit(_query_p99, cluster.addresses["recommend"]).result()
        for rate, target, is_refitting in (100, 0.25, False), (100, 0.25, True), (2000, 1, True):
            load_name = f"{rate:,} events/s" + " during a refit" * is_refitting
            cluster.settle()
            if not is_refitting:
                cluster.wait_until_idle()
            elif not _ranker_progress(cluster):
                _start_refits(cluster)
            received = cluster.redis.info()["total_net_input_bytes"]
            querying = pool.submit(_query_p99, cluster.addresses["recommend"])
            trained = _ranker_progress(cluster)
            times = uvloop.run(_stream(cluster, ratings, rate, watch_users=False))
            busy = querying.result()
            for name in "worker", "recommend":
                yield Figure(f"{name}'s memory at {load_name}", cluster.resident(name) / 1e9, " GB")
            if is_refitting:
                done = 100 * ((_ranker_progress(cluster) or 1) - trained)
                yield Figure(f"the ranker's training done in {SECONDS} s at {rate:,} events/s", done, "%", at_least=1)
            cluster.settle()
            received = cluster.redis.info()["total_net_input_bytes"] - received

            yield _freshness("item", load_name, times["items"], target)
            detail = f"{duration(busy)}; idle {duration(idle)}"
            yield Figure(f"query p99 at {load_name}, over idle", busy / idle, "x", detail, at_most=3)
            waits = times["acknowledgement"]
            yield Figure(
                f"acknowledgement p99 at {load_name}",
                1000 * load.p99(waits),
                " ms",
                f"median {duration(median(waits))}",
            )
            yield Figure(f"bytes written to Redis per event at {load_name}", received / (rate * SECONDS), " B")


def throughput(cluster: Cluster, matrix: sparse.csr_matrix) -> Iterator[Figure]:
    """One caller on each side, who waits for each batch of 1,000 and pays for encoding it."""
    ratings = load.ratings_by_popularity(matrix, seed=2)
    rounds = iter([[list(itertools.islice(ratings, 1000)) for _ in range(100)] for _ in range(10)])

    def by_xadd() -> None:
        for events in next(rounds):
            with cluster.redis.pipeline(transaction=False) as pipeline:
                for user, item, rating, _ in events:
                    pipeline.xadd("peer", {"user": user, "item": item, "rating": rating})
                pipeline.execute()
        cluster.redis.unlink("peer")

    times = interleaved({"ours": lambda: list(map(cluster.client.write, next(rounds))), "xadd": by_xadd}, 5, seconds=0)
    detail = f"{100_000 / times['ours']:,.0f} events/s; XADD {100_000 / times['xadd']:,.0f}"
    yield Figure("acknowledged events/s, over pipelined XADD", times["xadd"] / times["ours"], "x", detail, at_least=3)
