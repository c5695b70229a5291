"""The running system on the large workload: loading, memory and restarts, and the benchmarks that need it loaded."""

import time
from collections.abc import Iterator

from benchmarks import freshness, library, serving, workloads
from benchmarks.cluster import Cluster
from benchmarks.measure import Figure, duration, interleaved
from nearkin.settings import Settings

# What one list holds, in a process: k and a fifth more entries of 8 bytes, and its header.
LIST_BYTES = Settings().k * 1.2 * 8 + 96


def load(cluster: Cluster, name: str) -> Iterator[Figure]:
    path, start = workloads.as_csv(name), time.perf_counter()
    with cluster.peak_memory() as samples:
        cluster.command("import", path, "--no-wait")
        answer = cluster.client.recommend(1, method="item-cosine", after=cluster.client.status().log_position)
        to_items = time.perf_counter() - start
        cluster.settle()
        cluster.wait_for_fits()
    assert answer[0].source == "item-cosine"
    yield Figure(
        f"CSV to all lists and fits through the services, {name}",
        time.perf_counter() - start,
        " s",
        f"item lists after {duration(to_items)}",
    )
    yield Figure(f"peak memory of the services and Redis, {name}", max(samples) / 1e9, " GB")
    cluster.wait_until_idle()
    if name == "large":
        peer = interleaved({"peer": lambda: library.pandas_and_implicit(name)}, seconds=0)["peer"]
        detail = f"{duration(to_items)}; pandas and implicit {duration(peer)}"
        yield Figure(
            "20M-row CSV to an answer through the services, over the peer's time",
            to_items / peer,
            "x",
            detail,
            at_most=2,
        )


def memory(cluster: Cluster, empty: dict[str, int], when: str) -> Iterator[Figure]:
    cluster.settle()
    cluster.wait_until_idle()
    state = cluster.client.status()
    rows = sum(state.users if each.name.startswith("user-") else state.items for each in state.lists)
    lists = (rows + state.items) * LIST_BYTES  # an item has learned weights too
    for name, target in ("worker", 40), ("recommend", 32):
        total = cluster.resident(name)
        detail = f"{total / 1e6:,.0f} MB in all, {lists / 1e6:,.0f} MB of it lists"
        yield Figure(
            f"{name}'s memory per rating, {when}",
            (total - empty[name] - lists) / state.ratings,
            " B",
            detail,
            at_most=target,
        )

    total, cached = cluster.redis.info()["used_memory"], 0
    for key in (key for kind in ("lists", "fits") for key in cluster.redis.scan_iter(f"nearkin:*:{kind}:*:chunks")):
        for token, chunks in cluster.redis.hgetall(key).items():
            cached += sum(
                cluster.redis.memory_usage(f"nearkin:default:chunk:{token.decode()}:{at}") for at in range(int(chunks))
            )
    detail = f"{total / 1e6:,.0f} MB in all, {cached / 1e6:,.0f} MB of it lists and fits"
    yield Figure(f"Redis's memory per rating, {when}", (total - cached) / state.ratings, " B", detail, at_most=32)


def restarts(cluster: Cluster) -> Iterator[Figure]:
    """To a new write showing in every list, which a rebuild would put off by a minute."""
    for name in ("recommend", "worker"):
        cluster.stop(name)
        start = time.perf_counter()
        cluster.start(name)
        cluster.client.rate(len(name), 1, 3)
        cluster.settle()
        yield Figure(f"{name}'s restart, large", time.perf_counter() - start, " s", at_most=10)
        cluster.wait_until_idle()


def run() -> Iterator[Figure]:
    matrix = workloads.load("large")
    with Cluster() as cluster:
        empty = {name: cluster.resident(name) for name in ("worker", "recommend")}
        yield from load(cluster, "large")
        yield from memory(cluster, empty, "after the import")
        yield Figure("CPU of the idle system, share of a core", 100 * cluster.cpu_share(10), "%", at_most=2)
        yield from serving.batches(cluster)
        yield from serving.unary(cluster)
        yield from serving.beside_large_calls(cluster)
        idle = sum(map(cluster.resident, cluster.children))
        yield from freshness.streams(cluster, matrix)
        refitting = sum(map(cluster.resident, cluster.children))
        yield from memory(cluster, empty, "after the streams")
        total = sum(map(cluster.resident, cluster.children))
        detail = f"{total / 1e9:.2f} GB; idle {idle / 1e9:.2f} GB; before the refit had ended {refitting / 1e9:.2f} GB"
        yield Figure("memory of all processes after the streams, over idle", total / idle, "x", detail, at_most=1.25)
        yield from restarts(cluster)
        yield from freshness.throughput(cluster, matrix)
        cluster.settle()
        assert not any(finding.differing for finding in cluster.client.verify())
    with Cluster() as cluster:
        yield from load(cluster, "sparse")
    for benchmark in freshness.typed_events, freshness.user_lists:
        with Cluster() as cluster:
            yield from benchmark(cluster)
