"""Clients of the running services."""

import asyncio
import os
import warnings
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

import grpc

from nearkin import errors
from nearkin.client.api import AsyncApi, BlockingApi
from nearkin.client.channels import Channels
from nearkin.client.scenarios import AsyncScenarioApi, BlockingScenarioApi
from nearkin.client.writes import Event, add_events, is_frame
from nearkin.data import clock
from nearkin.data.ids import Id, checked_id
from nearkin.progress import Progress, silent
from nearkin.query.queries import Query
from nearkin.runtime.messages import request_of, result_of
from nearkin.settings import Settings
from nearkin.v1 import ingest_pb2, people_pb2, recommend_pb2
from nearkin.v1.people_pb2 import ErasureResponse
from nearkin.v1.recommend_pb2 import DroppedResponse, StatusResponse

if TYPE_CHECKING:
    from nearkin.client.recommend_all import Recommended
    from nearkin.data.events import Batch
    from nearkin.data.messages import Call
    from nearkin.files.exports.writing import Written

T = TypeVar("T")
Status = TypeVar("Status")
Erasure = TypeVar("Erasure")
Dropped = TypeVar("Dropped")


class _Remote(Generic[Status, Erasure, Dropped]):
    """What both clients share. The type parameters are what the methods return, as in Api."""

    _call: Callable[..., Any]

    def status(self, after: int = 0) -> Status:
        return cast(Status, self._call("Status", recommend_pb2.StatusRequest(after=_checked_position(after))))

    def erasure(self, user: Id, *, after: int = 0) -> Erasure:
        """Whether the user's erasure `is_done`. Raises NotFoundError if there was none."""
        request = people_pb2.ErasureRequest(user_id=checked_id("user_id", user), after=_checked_position(after))
        return cast(Erasure, self._call("Erasure", request))

    def dropped(self, *positions: int) -> Dropped:
        """What was dropped from these recent writes when they were applied. Waits until they are."""
        checked = list(map(_checked_position, positions))
        request = recommend_pb2.DroppedRequest(positions=checked, after=max(checked, default=0))
        return cast(Dropped, self._call("Dropped", request))

    def _ask(self, query: Query, convert: Callable[[Any], Any] | None = None) -> Any:
        def read(response: Any) -> Any:
            result = result_of(query, response)
            return convert(result) if convert else result

        return self._call(type(query).__name__, request_of(query), read)


class Client(_Remote[StatusResponse, ErasureResponse, DroppedResponse], BlockingApi, BlockingScenarioApi):
    """Safe to share between threads. `timeout` is per call.

    Addresses, `token` and the `tls` settings that are not given here come from the process's settings.
    """

    def __init__(
        self, recommend: str | None = None, ingest: str | None = None, *, timeout: float = 30, **settings: Any
    ) -> None:
        self._channels = Channels(grpc, recommend, ingest, timeout, Settings.load(**settings))

    def _call(self, rpc: str, request: Any, convert: Callable[[Any], Any] = lambda response: response) -> Any:
        try:
            return convert(self._channels.rpcs[rpc](request, timeout=self._channels.timeout))
        except grpc.RpcError as error:
            raise self._channels.error_of(rpc, error) from None

    def _store(self, rpc: str, requests: Sequence[Any]) -> int:
        return [int(self._call(rpc, request).position) for request in requests][-1]

    def write_stream(self, batches: Iterable[Iterable[Event]]) -> Iterator[int]:
        """Send batches without waiting for each answer, and yield their positions in order."""
        failures: list[Exception] = []

        def requests() -> Iterator[ingest_pb2.WriteStreamRequest]:
            # gRPC would swallow an exception here, and cancel the batches under way.
            try:
                yield from map(_stream_request, batches)
            except Exception as error:
                failures.append(error)

        with self._channels.calling("WriteStream") as call:
            yield from (response.position for response in call(requests()))
        if failures:
            raise failures[0]

    def import_file(self, path: str | os.PathLike[str], *, progress: Progress = silent, **options: Any) -> int:
        """Store a file's rows, and give the last position. docs/files.md describes the options."""
        from nearkin.data.messages import as_newest, import_calls
        from nearkin.files.exports.reading import read_export
        from nearkin.files.options import FileOptions
        from nearkin.files.ratings import read_ratings

        file_options, scale = FileOptions.take_from(options), Settings.load(**options).declared_scale()
        if export := read_export(path):
            calls = export.calls() if export.is_backup else as_newest(export.calls())
            return self.send_import(calls, export.contents.total(), progress)[-1]
        reading = read_ratings(path, file_options, scale, progress)
        for line in reading.warnings:
            warnings.warn(line, stacklevel=2)
        return self.send_import(as_newest(import_calls(reading.batch)), len(reading.batch), progress)[-1]

    def import_batch(self, batch: "Batch", progress: Progress = silent) -> int:
        """Store checked events. If the batch was imported before, its rows without a time do not win again."""
        from nearkin.data.messages import import_calls

        return self.send_import(import_calls(batch), len(batch), progress)[-1]

    def send_import(self, calls: Iterable["Call"], total: int, progress: Progress = silent) -> list[int]:
        """Make the calls of an import of `total` rows, and give the position of each that holds some of them."""
        positions, stored = [], 0
        for rpc, request, rows in calls:
            try:
                position = self._store(rpc, [request])
            except (errors.NearkinError, KeyboardInterrupt) as error:
                outcome = f"the first {stored:,} of {total:,} rows are stored" if stored else "no row is confirmed"
                raise type(error)(f"{str(error) or 'interrupted'} ({outcome}; importing again is safe)") from None
            if rows:
                positions.append(position)
            stored += rows
            progress("Storing", stored / total)
        return positions

    def recommend_all(
        self, path: str | os.PathLike[str], n: int = 10, *, progress: Progress = silent, **options: Any
    ) -> "Recommended":
        """Write every user's top `n` to a CSV or Parquet file. The options are those of `recommend_batch`."""
        from nearkin.client.recommend_all import recommend_all

        def ask(query: Query) -> Any:
            return self._call("BatchRecommend", request_of(query))

        return recommend_all(self, ask, Path(path), n, options, progress)

    def export(
        self, path: str | os.PathLike[str], *, full: bool = False, after: int = 0, progress: Progress = silent
    ) -> "Written":
        """Write all data as CSV, with the catalogue beside it, or with `full` as one backup."""
        from nearkin.files.exports.writing import write

        def parts() -> Iterator[people_pb2.ExportResponse]:
            with self._channels.calling("Export") as call:
                yield from call(people_pb2.ExportRequest(full=bool(full), after=_checked_position(after)))

        return write(parts(), Path(path), full, progress)

    def verify(self, progress: Progress = silent) -> list[recommend_pb2.VerifyResponse]:
        """Compare each maintained list with a rebuild, and give the findings."""
        findings = []
        with self._channels.calling("Verify") as call:
            for response in call(recommend_pb2.VerifyRequest()):
                progress(f"Rebuilding {response.name}", response.progress)
                if response.done:
                    findings.append(response)
        return findings

    def close(self) -> None:
        for channel in self._channels.all:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(
    _Remote[Awaitable[StatusResponse], Awaitable[ErasureResponse], Awaitable[DroppedResponse]],
    AsyncApi,
    AsyncScenarioApi,
):
    """Client's methods, to be awaited. Make it inside the event loop that will use it."""

    def __init__(
        self, recommend: str | None = None, ingest: str | None = None, *, timeout: float = 30, **settings: Any
    ) -> None:
        self._channels = Channels(grpc.aio, recommend, ingest, timeout, loaded := Settings.load(**settings))
        self._blocking = partial(Client, recommend, ingest, timeout=timeout, **loaded.as_dict())

    async def _call(self, rpc: str, request: Any, convert: Callable[[Any], Any] = lambda response: response) -> Any:
        with self._channels.calling(rpc) as call:
            return convert(await call(request, timeout=self._channels.timeout))

    async def _store(self, rpc: str, requests: Sequence[Any]) -> int:
        return [int((await self._call(rpc, request)).position) for request in requests][-1]

    async def write_stream(self, batches: AsyncIterable[Iterable[Event]]) -> AsyncIterator[int]:
        """Send batches without waiting for each answer, and yield their positions in order."""
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[ingest_pb2.WriteStreamRequest]:
            try:
                async for events in batches:
                    yield _stream_request(events)
            except Exception as error:
                failures.append(error)

        with self._channels.calling("WriteStream") as call:
            async for response in call(requests()):
                yield response.position
        if failures:
            raise failures[0]

    def update_items(self, updates: Any, **options: Any) -> Awaitable[int]:
        if is_frame(updates, options):  # which is first compared with the stored items
            return self._on_a_thread(Client.update_items, updates, **options)
        return super().update_items(updates)

    async def import_file(self, path: str | os.PathLike[str], **options: Any) -> int:
        return await self._on_a_thread(Client.import_file, path, **options)

    async def recommend_all(self, path: str | os.PathLike[str], n: int = 10, **options: Any) -> "Recommended":
        return await self._on_a_thread(Client.recommend_all, path, n, **options)

    async def export(self, path: str | os.PathLike[str], **options: Any) -> "Written":
        return await self._on_a_thread(Client.export, path, **options)

    async def verify(self, progress: Progress = silent) -> list[recommend_pb2.VerifyResponse]:
        return await self._on_a_thread(Client.verify, progress)

    async def _on_a_thread(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """For long work, which would block the loop. Cancelling closes the client, which ends the work."""
        with self._blocking() as client:
            return await asyncio.to_thread(method, client, *arguments, **options)

    async def close(self) -> None:
        for channel in self._channels.all:
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _checked_position(after: int) -> int:
    return Query.of({"after": after}).after


def _stream_request(events: Iterable[Event]) -> ingest_pb2.WriteStreamRequest:
    request = ingest_pb2.WriteStreamRequest()
    add_events(request.events, events)
    clock.catch_up()
    return request
