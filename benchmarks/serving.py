"""Queries over gRPC."""

import itertools
import multiprocessing
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from multiprocessing.synchronize import Event
from statistics import median
from typing import Any

import grpc
import numpy as np
import psutil
import uvloop

import nearkin
from benchmarks import load, workloads
from benchmarks.cluster import Cluster, cpu_seconds, free_address
from benchmarks.measure import THREADS, Figure, duration, interleaved
from nearkin.cli.processes import Child
from nearkin.v1.recommend_pb2 import BatchPredictRequest, RecommendRequest

CALLS = 15_000
USERS = [str(user) for user in np.random.default_rng(0).permutation(workloads.LARGE.users)]
_next_user = itertools.cycle(USERS)


@asynccontextmanager
async def recommending(address: str, method: str) -> AsyncIterator[Callable[[int], Awaitable[bytes]]]:
    """A call for another user each time. Answers are not parsed, since this client shares the server's cores."""
    async with grpc.aio.insecure_channel(address) as channel:
        call = channel.unary_unary("/nearkin.v1.RecommendService/Recommend", RecommendRequest.SerializeToString)
        await channel.channel_ready()
        yield lambda _: call(RecommendRequest(user_id=next(_next_user), count=10, method=method))


async def latencies(address: str, method: str, per_second: float, seconds: float) -> list[float]:
    async with recommending(address, method) as call:
        return await load.at_rate(per_second, seconds, call)


async def _calls_per_cpu_second(server: psutil.Process, address: str, method: str) -> float:
    async with recommending(address, method) as call:
        before = cpu_seconds(server)
        await load.flat_out(CALLS, call)
        return CALLS / (cpu_seconds(server) - before)


def unary(cluster: Cluster) -> Iterator[Figure]:
    address, ours = free_address(), (cluster.process("recommend"), cluster.addresses["recommend"])
    with Child("empty", [sys.executable, "-m", "benchmarks.empty_server", address], {}) as empty:
        empty.wait_until_serving()
        servers = {"empty": (psutil.Process(empty.pid), address), "item-cosine": ours, "blend": ours}
        rounds = [
            {name: uvloop.run(_calls_per_cpu_second(*at, name)) for name, at in servers.items()} for _ in range(5)
        ]
    rates = {name: median(each[name] for each in rounds) for name in servers}
    for method, target in ("item-cosine", 60), ("blend", 40):
        share, detail = 100 * rates[method] / rates["empty"], f"{rates[method]:,.0f}; empty {rates['empty']:,.0f}"
        yield Figure(
            f"Recommend calls per CPU second, {method}, share of an empty handler's",
            share,
            "%",
            detail,
            at_least=target,
        )

    times = uvloop.run(latencies(cluster.addresses["recommend"], "blend", 1000, 20))
    yield Figure(
        "the blend's p99 at 1,000 calls/s",
        1000 * load.p99(times),
        " ms",
        f"median {duration(median(times))}",
        at_most=3.5,
    )


def _large_calls() -> dict[str, tuple[str, bytes]]:
    """Each one's RPC and request, at the limits of the API."""
    random, items = np.random.default_rng(0), list(map(str, range(workloads.LARGE.items)))
    asked_users, asked_items = (random.choice(ids, 100_000).tolist() for ids in (USERS, items))
    pairs = BatchPredictRequest(user_ids=asked_users, item_ids=asked_items)
    allowing = RecommendRequest(user_id=USERS[0], count=10, selection={"allow": {"ids": asked_items}})
    return {
        "100,000-pair predictions": ("BatchPredict", pairs.SerializeToString()),
        "100,000-id allow lists": ("Recommend", allowing.SerializeToString()),
    }


def _keep_calling(address: str, rpc: str, request: bytes, started: Event, stop: Event, answers: Any) -> None:
    """Each call follows the last at once. It ends by itself if it is never told to."""
    with grpc.insecure_channel(address) as channel:
        call, deadline = channel.unary_unary(f"/nearkin.v1.RecommendService/{rpc}"), time.monotonic() + 300
        while not stop.is_set() and time.monotonic() < deadline:
            call(request, timeout=120)
            answers.value += 1
            started.set()


def beside_large_calls(cluster: Cluster, seconds: float = 10) -> Iterator[Figure]:
    """Default queries at 200 a second, while another process keeps sending large calls. It needs the fits."""
    address, processes = cluster.addresses["recommend"], multiprocessing.get_context("spawn")
    for name, (rpc, request) in _large_calls().items():
        idle = load.p99(uvloop.run(latencies(address, "blend", 200, seconds)))
        started, stop, answers = processes.Event(), processes.Event(), processes.Value("i")
        caller = processes.Process(target=_keep_calling, args=(address, rpc, request, started, stop, answers))
        caller.start()
        try:
            assert started.wait(120), "the large call got no answer"
            busy = load.p99(uvloop.run(latencies(address, "blend", 200, seconds)))
        finally:
            stop.set()
            caller.join()
        assert caller.exitcode == 0
        detail = f"{duration(busy)}; idle {duration(idle)}; {answers.value:,} large calls"
        yield Figure(f"small queries' p99 beside {name}, over idle", busy / idle, "x", detail, at_most=3)


def batches(cluster: Cluster) -> Iterator[Figure]:
    """Run this before any other write, while the services hold just the workload."""
    model = nearkin.Recommender.from_file(workloads.as_csv("large"), threads=THREADS)
    groups = [USERS[start : start + 1000] for start in range(0, 20_000, 1000)]

    def read_all(api: nearkin.Client | nearkin.Recommender) -> list[tuple[str, float]]:
        answers = (answer for users in groups for answer in api.recommend_batch(users, 10, "item-cosine"))
        return [(result.id, result.score) for answer in answers for result in answer]

    jobs = {"served": partial(read_all, cluster.client), "in process": partial(read_all, model)}
    assert jobs["served"]() == jobs["in process"]()
    rates = {name: 20_000 / seconds for name, seconds in interleaved(jobs, rounds=7).items()}
    detail = f"{rates['served']:,.0f} users/s; in process {rates['in process']:,.0f}"
    yield Figure(
        "BatchRecommend, share of the in-process rate",
        100 * rates["served"] / rates["in process"],
        "%",
        detail,
        at_least=80,
    )
