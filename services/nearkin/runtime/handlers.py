"""From a servicer's methods to gRPC handlers, with bounds on memory, metrics and status codes."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from time import perf_counter
from typing import Any, TypeAlias

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from prometheus_client import Counter, Histogram

from nearkin import _native, limits
from nearkin.errors import NearkinError
from nearkin.query.checks import check_count
from nearkin.runtime.large_requests import LARGE_BYTES, LargeRequest, long_lists
from nearkin.runtime.limiters import ConcurrencyLimiter, ReadLimiter, SlowCallQueue

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"

_logger = logging.getLogger(__name__)
_BYTES_PER_PERMIT = limits.BYTES_IN_PROGRESS // limits.CALLS_IN_PROGRESS
# Their requests are large, and stay with the caller until their turn.
_BULK = ("Import", "UpsertItems", "UpdateItems", "Restore")
BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_CALLS = Counter("nearkin_rpc_calls_total", "Finished calls.", ["rpc", "code"])
_SECONDS = Histogram(
    "nearkin_rpc_duration_seconds", "Time in the handler of successful calls.", ["rpc"], buckets=BUCKETS
)


class Handlers:
    """The handlers of one server, which share its limits."""

    def __init__(self) -> None:
        in_progress = f"{limits.CALLS_IN_PROGRESS:,} calls or {limits.BYTES_IN_PROGRESS >> 20} MiB of requests"
        self._limiter = ConcurrencyLimiter(limits.CALLS_IN_PROGRESS, in_progress)
        self._reads = ReadLimiter(limits.REQUESTS_READ_AT_ONCE)
        self._bulk = SlowCallQueue(limits.BULK_WRITES_AT_ONCE, limits.BULK_WRITES, "bulk writes")

    def of(self, rpc: MethodDescriptor, method: Callable[..., Any]) -> Handler:
        if rpc.client_streaming:
            return grpc.stream_stream_rpc_method_handler(self._streaming(rpc, method))
        if inspect.isasyncgenfunction(method):
            return grpc.unary_stream_rpc_method_handler(self._streaming(rpc, method))
        # Registered as taking a stream, or gRPC would read the request before the read limiter allows it.
        return grpc.stream_unary_rpc_method_handler(self._unary(rpc, method))

    def _unary(self, rpc: MethodDescriptor, method: Callable[..., Awaitable[bytes]]) -> Callable[..., Any]:
        parse, limiter, read = GetMessageClass(rpc.input_type).FromString, self._limiter, self._reads.read
        count_success, observe = _CALLS.labels(rpc.name, "OK").inc, _SECONDS.labels(rpc.name).observe
        is_bulk, may_be_large = rpc.name in _BULK, bool(long_lists(rpc.input_type))

        async def unary(requests: object, context: Context) -> bytes:
            try:
                if is_bulk:
                    async with self._bulk.turn(context.time_remaining()):
                        request, start = await read(context), perf_counter()
                        check_count("a request", _native.count_fields(request), limits.ENTRIES_PER_REQUEST)
                        response = await method(parse(request), context)
                else:
                    request, start = await read(context), perf_counter()
                    permits = _permits(request)
                    limiter.acquire(permits)
                    try:
                        is_large = may_be_large and len(request) > LARGE_BYTES
                        given = LargeRequest(rpc.input_type, request) if is_large else parse(request)
                        response = await method(given, context)
                    finally:
                        limiter.release(permits)
            except asyncio.CancelledError:
                _CALLS.labels(rpc.name, "CANCELLED").inc()
                raise
            except Exception as error:
                return await _fail(rpc.name, error, context)
            observe(perf_counter() - start)
            count_success()
            return response

        return unary

    def _streaming(self, rpc: MethodDescriptor, method: Callable[..., Any]) -> Callable[..., Any]:
        parse, limiter = GetMessageClass(rpc.input_type).FromString, self._limiter
        count_success = _CALLS.labels(rpc.name, "OK").inc

        async def streaming(request: Any, context: Context) -> None:
            held = 0

            def admitted(message: bytes) -> Any:
                nonlocal held
                limiter.acquire(_permits(message))
                held += _permits(message)
                return parse(message)

            try:
                parsed = (admitted(each) async for each in request) if rpc.client_streaming else admitted(request)
                async with aclosing(method(parsed, context)) as responses:
                    async for response in responses:
                        if rpc.client_streaming:  # between an answer and the next request, a stream holds nothing
                            limiter.release(held)
                            held = 0
                        await context.write(response)
            except (asyncio.CancelledError, grpc.aio.BaseError):  # the second is a write to a caller that has gone
                _CALLS.labels(rpc.name, "CANCELLED").inc()
                raise
            except Exception as error:
                await _fail(rpc.name, error, context)
            else:
                count_success()
            finally:
                limiter.release(held)

        return streaming


def refusal(rpc: str, error: NearkinError) -> Handler:
    async def refuse(requests: AsyncIterator[bytes], context: Context) -> bytes:
        return await _fail(rpc, error, context)

    return grpc.stream_unary_rpc_method_handler(refuse)


def _permits(request: bytes) -> int:
    return 1 + len(request) // _BYTES_PER_PERMIT


async def _fail(rpc: str, error: BaseException, context: Context) -> bytes:
    """Ends the call with a status alone, so that it can be retried. gRPC ignores what its handler then returns."""
    if isinstance(error, NearkinError):
        code, message = error.code, str(error)
    elif isinstance(error, DecodeError):
        code, message = "INVALID_ARGUMENT", f"the request is not a valid {rpc}Request"
    else:
        _logger.error("%s failed", rpc, exc_info=error)
        code, message = "INTERNAL", "an internal error; the service's log has the details"
    _CALLS.labels(rpc, code).inc()
    try:
        await context.abort(grpc.StatusCode[code], message)
    except grpc.aio.AbortError as aborted:
        # Tracebacks would keep the request in a reference cycle, and so in memory until a garbage collection.
        for each in (error, aborted):
            each.__traceback__ = each.__context__ = None
    return b""
