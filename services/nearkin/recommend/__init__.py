"""The recommend service: answers queries from a replica in memory, with no round trip to Redis."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from prometheus_client import Gauge

from nearkin import limits
from nearkin.errors import DeadlineError, InvalidInputError, OverloadedError, SetupError
from nearkin.model.dataset import Side
from nearkin.model.lists import ListSpec
from nearkin.model.methods import Methods
from nearkin.model.model import Model
from nearkin.model.queries import Query, parse
from nearkin.recommend.replica import EMPTIED, Replica
from nearkin.recommend.status import status
from nearkin.runtime.rpc import Context, Endpoint
from nearkin.runtime.service import run_service
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.v1 import recommend_pb2 as pb

_LOG_AGE = Gauge("nearkin_log_read_age_seconds", "Time since this replica last read the log.")


class Recommend:
    def __init__(self, settings: Settings) -> None:
        self._store, self._methods = Store(settings), Methods(settings)
        self.replica = Replica(self._store, self._methods)
        self._slow_queries = ThreadPoolExecutor(2, "query")
        self._verifying = asyncio.Lock()
        _LOG_AGE.set_function(lambda: time.monotonic() - self.replica.heard_at)

    async def Recommend(self, request: Any, context: Context) -> bytes:
        if request.after:
            model = await self._reach(request.after, lambda model: self._awaited(request, model), context)
        else:
            model = self.replica.model
        query = parse(request, self._methods, model.data)
        if not query.is_batch and model.is_quick(query):
            return model.answer(query)
        _check_size(query, model)
        return await asyncio.get_running_loop().run_in_executor(self._slow_queries, model.answer, query)

    BatchRecommend = SimilarItems = SimilarUsers = Popular = Recommend

    async def Status(self, request: pb.StatusRequest, context: Context) -> bytes:
        await self._reach(
            request.after, lambda model: [spec for spec in model.lists if spec.side == Side.item], context
        )
        return (await asyncio.to_thread(status, self.replica, self._store)).SerializeToString()

    async def Verify(self, request: pb.VerifyRequest, context: Context) -> AsyncIterator[bytes]:
        if self._verifying.locked():
            raise OverloadedError("this replica is being verified already")
        async with self._verifying:
            # Lists that the worker has not built would be caught up from nothing, and could not differ.
            model = await self._reach(self.replica.model.data.position, lambda model: list(model.lists), context)
            for spec in model.lists:
                async for response in self._verify(model, spec):
                    yield response.SerializeToString()

    async def _verify(self, model: Model, spec: ListSpec) -> AsyncIterator[pb.VerifyResponse]:
        response, abandoned = pb.VerifyResponse(name=spec.name), threading.Event()

        def note(stage: str, share: float) -> None:
            if abandoned.is_set():
                raise CancelledError
            response.progress = share

        compare = model.lists[spec].differing_ids
        comparing = asyncio.get_running_loop().run_in_executor(None, compare, model.data, self._methods.threads, note)
        try:
            while not (await asyncio.wait([comparing], timeout=0.25))[0]:
                yield response
        finally:
            abandoned.set()
            comparing.cancel()
        ids, rows = comparing.result(), model.data.count(spec.side)
        yield pb.VerifyResponse(
            name=spec.name,
            progress=1,
            done=True,
            position=model.data.position,
            rows=rows,
            differing=len(ids),
            examples=ids[:5],
        )

    def _awaited(self, request: Any, model: Model) -> list[ListSpec]:
        return parse(request, self._methods, model.data).method.awaited

    async def _reach(self, position: int, specs: Callable[[Model], list[ListSpec]], context: Context) -> Model:
        """The first model whose data and whose lists of `specs` reflect `position`."""
        if position and self.replica.is_orphaned:  # the position is one of another log
            raise SetupError(EMPTIED)
        remaining = context.time_remaining()
        # Just short of the caller's deadline, so that the caller learns what was waited for.
        seconds = limits.SECONDS_WAITING if remaining is None else min(limits.SECONDS_WAITING, 0.95 * remaining)
        try:
            async with asyncio.timeout(seconds):
                return await self.replica.wait_for(lambda model: model.reflects(position, specs(model)))
        except TimeoutError:
            model = self.replica.model
            lists = "".join(f", {spec.name} at {each.position}" for spec, each in model.lists.items())
            raise DeadlineError(
                f"position {position} is not served yet: the ratings are at {model.data.position}{lists}"
            ) from None


def _check_size(query: Query, model: Model) -> None:
    users = len(query.subjects)
    if users > limits.USERS_PER_BATCH:
        raise InvalidInputError(f"user_ids may have at most {limits.USERS_PER_BATCH:,} users, not {users:,}")
    if users * query.count > limits.RESULTS_PER_BATCH:
        raise InvalidInputError(
            f"a batch may ask for {limits.RESULTS_PER_BATCH:,} results, not {users * query.count:,}"
        )
    if users > limits.ROWS_ON_DEMAND and not model.is_quick(query):
        raise SetupError(
            f"lists are computed on demand for at most {limits.ROWS_ON_DEMAND} users a call; add "
            f"{query.method.terms[0].spec.setting} to the `maintain` setting of the worker and of recommend"
        )


def serve(settings: Settings) -> None:
    recommend, service = Recommend(settings), pb.DESCRIPTOR.services_by_name["RecommendService"]
    endpoint = Endpoint(service, recommend, settings.recommend_address, settings.allow_anonymous)
    run_service("recommend", recommend.replica.work, settings.recommend_metrics, endpoint)
