"""The recommend service: answers queries from a snapshot in memory, with no round trip to Redis."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from prometheus_client import Counter, Gauge

from nearkin import cpu, limits
from nearkin.data import edits
from nearkin.data.exporting import exported
from nearkin.data.ids import checked_id
from nearkin.errors import DeadlineError, InvalidInputError, NearkinError, OverloadedError
from nearkin.models.snapshot import Needs, Snapshot
from nearkin.query import checks, queries
from nearkin.query.plan import Plan
from nearkin.recommend.limits import check_batch, check_lists, check_size
from nearkin.recommend.people import erasure
from nearkin.recommend.snapshots import SnapshotKeeper
from nearkin.recommend.status import status
from nearkin.recommend.verify import verify
from nearkin.recommend.wire import serialised
from nearkin.runtime.handlers import Context
from nearkin.runtime.large_requests import LargeRequest
from nearkin.runtime.limiters import ConcurrencyLimiter, SlowCallQueue
from nearkin.runtime.messages import query_of
from nearkin.runtime.rpc import Endpoint
from nearkin.runtime.scheduler import SLOW_QUERIES
from nearkin.runtime.service import run_service
from nearkin.scenarios.definitions import Scenario
from nearkin.scenarios.plans import check_can_store, planner_of
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.log import pack
from nearkin.v1 import people_pb2, scenarios_pb2
from nearkin.v1 import recommend_pb2 as pb

_QUERY_THREADS = 2
_MANY_IDS = 100
_RESULTS = Counter("nearkin_results_total", "Results of Recommend and SimilarItems, by what they rest on.", ["kind"])
# "evidence" is what the method itself found. "fill" is the popular items that complete a short list.
_EVIDENCE, _FILL = _RESULTS.labels("evidence"), _RESULTS.labels("fill")
_LOG_AGE = Gauge("nearkin_log_read_age_seconds", "Time since this process last read the log.")


class Recommend:
    def __init__(self, settings: Settings) -> None:
        self._store = Store(settings)
        self.snapshots = SnapshotKeeper(self._store, settings)
        self._query_threads = ThreadPoolExecutor(
            _QUERY_THREADS, "query", cpu.run_in_background, (SLOW_QUERIES.niceness,)
        )
        self._slow_queries = SlowCallQueue(_QUERY_THREADS, limits.SLOW_QUERIES, "slow queries")
        self._waiting = ConcurrencyLimiter(
            limits.WAITING_CALLS, f"{limits.WAITING_CALLS} calls that wait for a position or a fit"
        )
        self._exporting = ConcurrencyLimiter(limits.EXPORTS, f"{limits.EXPORTS} exports at a time")
        self._verifying, self._appending = asyncio.Lock(), asyncio.Lock()
        _LOG_AGE.set_function(lambda: time.monotonic() - self.snapshots.heard_at)

    async def _answer(self, request: Any, context: Context) -> bytes:
        if isinstance(request, LargeRequest):
            return await self._answer_on_thread(partial(_query_of_large, request), context)
        query = query_of(request)
        plan = await self._plan(query, context)
        if plan.is_quick and (answer := plan.run_quickly()) is not None:
            return _response(query, plan, answer)
        is_queued = self._slow_queries.is_busy
        if is_queued:
            del plan  # a waiting call must not keep an old snapshot alive
        async with self._slow_queries.turn(context.time_remaining()):
            return await self._run_on_thread(query, await self._plan(query, context) if is_queued else plan)

    Recommend = Rank = SimilarItems = SimilarUsers = Popular = Predict = Rules = History = GetItems = _answer
    RecommendUsers = ListUsers = ListItems = _answer
    ListScenarios = PreviewScenario = ScenarioResults = EventCounts = _answer

    async def _answer_batch(self, request: Any, context: Context) -> bytes:
        if not isinstance(request, LargeRequest):
            check_batch(request)
            if len(request.user_ids) > _MANY_IDS:
                return await self._answer_on_thread(partial(query_of, request), context)
        return await self._answer(request, context)

    BatchRecommend = BatchPredict = _answer_batch

    async def _answer_on_thread(self, read: Callable[[], queries.Query], context: Context) -> bytes:
        """For a query with many ids. Reading and planning it on the loop would hold up the other calls."""
        while True:
            async with self._slow_queries.turn(context.time_remaining()):
                loop = asyncio.get_running_loop()
                outcome = await loop.run_in_executor(self._query_threads, self._response_if_ready, read)
            if isinstance(outcome, bytes):
                return outcome
            await self._snapshot_at(*outcome, context)

    def _response_if_ready(self, read: Callable[[], queries.Query]) -> bytes | tuple[int, Needs]:
        """The response, or else the position and the needs to wait for."""
        query = read()
        if query.after:
            self.snapshots.check_log()
        snapshot = self.snapshots.snapshot
        # What the query names may exist only from `after` on.
        plan = _plan_if_ready(query, snapshot) if snapshot.reflects(query.after, Needs()) else Needs()
        if isinstance(plan, Needs):
            return query.after, plan
        result = plan.run_quickly() if plan.is_quick else None
        return _response(query, plan, plan.run() if result is None else result)

    async def _run_on_thread(self, query: queries.Query, plan: Plan) -> bytes:
        return await asyncio.get_running_loop().run_in_executor(
            self._query_threads, lambda: _response(query, plan, plan.run())
        )

    async def _plan(self, query: queries.Query, context: Context) -> Plan:
        """On a snapshot that has all that the query needs."""
        # What the query names may exist only from `after` on.
        snapshot = await self._snapshot_at(query.after, Needs(), context) if query.after else self.snapshots.snapshot
        while isinstance(outcome := _plan_if_ready(query, snapshot), Needs):
            del snapshot  # a waiting call must not keep an old snapshot alive
            snapshot = await self._snapshot_at(query.after, outcome, context)
        return outcome

    async def SetScenario(self, request: scenarios_pb2.SetScenarioRequest, context: Context) -> bytes:
        scenario = Scenario.of(request.scenario).message()  # without the fields that this release does not know
        async with self._appending:
            # It may name an attribute of a write that this process has yet to read.
            snapshot = await self._snapshot_at(await asyncio.to_thread(self.snapshots.log_position), Needs(), context)
            check_lists(await asyncio.to_thread(check_can_store, scenario, snapshot), snapshot)
            return await asyncio.to_thread(self._append, scenarios_pb2.SetScenarioRequest(scenario=scenario))

    async def DeleteScenario(self, request: scenarios_pb2.DeleteScenarioRequest, context: Context) -> bytes:
        async with self._appending:
            return await asyncio.to_thread(self._append, scenarios_pb2.DeleteScenarioRequest(name=request.name))

    def _append(self, edit: edits.Edit) -> bytes:
        position = self.snapshots.append(pack(edits.checked(edit)))
        return scenarios_pb2.SetScenarioResponse(position=position).SerializeToString()  # both responses are this

    async def Dropped(self, request: pb.DroppedRequest, context: Context) -> bytes:
        positions = checks.entries("positions", request.positions, limits.POSITIONS_PER_CALL, least=1)
        if request.after < max(positions):
            raise InvalidInputError(f"after must be at least the greatest of the positions, {max(positions)}")
        data = (await self._snapshot_at(request.after, Needs(), context)).data
        return (await asyncio.to_thread(data.dropped.at, positions)).SerializeToString()

    async def Erasure(self, request: people_pb2.ErasureRequest, context: Context) -> bytes:
        user = checked_id("user_id", request.user_id)
        # A late retry that this process has yet to read would make "done" untrue.
        position = max(request.after, await asyncio.to_thread(self.snapshots.log_position))
        snapshot = await self._snapshot_at(position, Needs(), context)
        progress = await asyncio.to_thread(erasure, user, snapshot, self.snapshots.origin, self._store)
        return progress.SerializeToString()

    async def Export(self, request: people_pb2.ExportRequest, context: Context) -> AsyncIterator[bytes]:
        try:
            position, warning = await asyncio.to_thread(self.snapshots.log_position), ""
        except NearkinError as error:  # this process may be all that is left of the data
            position, warning = 0, f"the export may lack the latest writes: {error}"
        data = (await self._snapshot_at(max(request.after, position), Needs(), context)).data
        parts = (part.SerializeToString() for part in exported(data, request.full, warning))
        with self._exporting:
            while (part := await asyncio.to_thread(next, parts, None)) is not None:
                yield part

    async def Status(self, request: pb.StatusRequest, context: Context) -> bytes:
        await self._snapshot_at(
            request.after, Needs(tuple(self.snapshots.snapshot.lists), lets_users_trail=True), context
        )
        return (await asyncio.to_thread(status, self.snapshots, self._store)).SerializeToString()

    async def Verify(self, request: pb.VerifyRequest, context: Context) -> AsyncIterator[bytes]:
        if self._verifying.locked():
            raise OverloadedError("this process is being verified already")
        async with self._verifying:
            # Lists that the worker has not built would be caught up from nothing, and could not differ.
            snapshot = self.snapshots.snapshot
            snapshot = await self._snapshot_at(snapshot.data.position, Needs(tuple(snapshot.lists)), context)
            for spec in snapshot.lists:
                async for response in verify(snapshot, spec):
                    yield response.SerializeToString()

    async def _snapshot_at(self, position: int, needs: Needs, context: Context) -> Snapshot:
        """The first snapshot that reflects `position` in its data and in `needs`."""
        if position:
            self.snapshots.check_log()
        if (snapshot := self.snapshots.snapshot).reflects(position, needs):
            return snapshot
        del snapshot
        remaining = context.time_remaining()
        # Just short of the caller's deadline, so that the caller learns what was waited for.
        seconds = limits.SECONDS_WAITING if remaining is None else min(limits.SECONDS_WAITING, 0.95 * remaining)
        try:
            with self._waiting:
                async with asyncio.timeout(seconds):
                    return await self.snapshots.wait_for(lambda snapshot: snapshot.reflects(position, needs))
        except TimeoutError:
            raise DeadlineError(_what_is_missing(self.snapshots.snapshot, position, needs)) from None


def _query_of_large(request: LargeRequest) -> queries.Query:
    message, long_lists = request.parsed()
    if isinstance(message, pb.BatchRecommendRequest):
        check_batch(message)
    return query_of(message, **long_lists)


def _what_is_missing(snapshot: Snapshot, position: int, needs: Needs) -> str:
    if snapshot.data.position >= position and not snapshot.has_fits(needs):
        names = " and ".join(sorted({trainer.name for trainer in needs.fits}))
        return f"the worker has yet to fit {names}; `nearkin status` shows how far it is"
    lists = "".join(f", {spec.name} at {each.position}" for spec, each in snapshot.lists.items())
    return f"position {position} is not served yet: the ratings are at {snapshot.data.position}{lists}"


def _plan_if_ready(query: queries.Query, snapshot: Snapshot) -> Plan | Needs:
    """The plan, or else what to wait for."""
    plan = planner_of(query)(query, snapshot)
    if plan.is_quick and not query.after:
        return plan
    check_size(query, plan, snapshot)
    if not snapshot.reflects(query.after, plan.needs):
        return plan.needs
    check_lists(plan, snapshot)
    return plan


def _response(query: queries.Query, plan: Plan, result: Any) -> bytes:
    if isinstance(query, queries.Recommend | queries.SimilarItems) and (plan.method or query.method) != "popular":
        results = result.results
        # Fill comes last, so most answers need only one look.
        fill = sum(each.source == "popular" for each in results) if results and results[-1].source == "popular" else 0
        _EVIDENCE.inc(len(results) - fill)
        if fill:
            _FILL.inc(fill)
    return serialised(query, result)


def serve(settings: Settings, parent: Connection | None = None) -> None:
    recommend, service = Recommend(settings), pb.DESCRIPTOR.services_by_name["RecommendService"]
    endpoint = Endpoint(service, recommend, settings.recommend_address, settings)
    children = [] if parent else [partial(serve, settings)] * (cpu.thread_count(settings.processes or None) - 1)
    run_service("recommend", recommend.snapshots.work, parent or settings.recommend_metrics, endpoint, children)
