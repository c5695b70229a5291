"""The life cycle of a service: start, say when ready, and drain on SIGTERM or Ctrl-C."""

import asyncio
import gc
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import uvloop

from nearkin.model import cpu
from nearkin.runtime import rpc
from nearkin.runtime.crew import StoppedError
from nearkin.runtime.probes import probes
from nearkin.runtime.rpc import Endpoint

_logger = logging.getLogger(__name__)
_SPELL_SECONDS = 1
_LONG_WORK_SECONDS = 120
_IDLE_SHARE = 0.01


@dataclass(frozen=True)
class Life:
    stop: threading.Event = field(default_factory=threading.Event)
    ready: threading.Event = field(default_factory=threading.Event)


def run_service(
    name: str, work: Callable[[Life], None], metrics_address: str, endpoint: Endpoint | None = None
) -> None:
    """Run `work` on a thread. It sets `ready` when it is, and returns after `stop`. What it raises is raised here."""
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s %(levelname)s {name}: %(message)s")
    cpu.share_one_heap()
    gc.freeze()  # a collection that walks the modules' objects would show in the latency
    sys.setswitchinterval(0.0005)  # the longest that a call waits for a background thread to give up the GIL
    uvloop.run(_run(work, metrics_address, endpoint))


async def _run(work: Callable[[Life], None], metrics_address: str, endpoint: Endpoint | None) -> None:
    life, loop, signalled = Life(), asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, signalled.set)

    async def finish(working: "asyncio.Future[None]") -> None:
        life.stop.set()
        with suppress(StoppedError):
            await working

    with probes(metrics_address, lambda: life.ready.is_set() and not signalled.is_set()):
        # The server drains first, since a call that waits for a position needs the work to go on.
        async with AsyncExitStack() as work_stack, AsyncExitStack() as server_stack:
            set_health = await server_stack.enter_async_context(rpc.serving(endpoint)) if endpoint else None
            working = loop.run_in_executor(None, work, life)
            working.add_done_callback(lambda _: signalled.set())
            work_stack.push_async_callback(finish, working)
            while not (life.ready.is_set() or signalled.is_set()):
                await asyncio.sleep(0.01)
            if not signalled.is_set():
                if set_health:
                    await set_health(True)
                _logger.info("serving%s", f" on {endpoint.address}" if endpoint else "")
            work_stack.callback(loop.create_task(_return_memory()).cancel)
            await signalled.wait()


async def _return_memory() -> None:
    """Give freed memory back to the system once a spell of work is over, and now and then during a long one.

    Doing so stalls the allocator for some milliseconds, and busy threads would take the memory right back.
    """
    busy_spells = 1
    while True:
        before = time.process_time()
        await asyncio.sleep(_SPELL_SECONDS)
        is_busy = time.process_time() - before > _IDLE_SHARE * _SPELL_SECONDS
        busy_spells += is_busy
        if busy_spells >= (_LONG_WORK_SECONDS / _SPELL_SECONDS if is_busy else 1):
            await asyncio.to_thread(cpu.return_free_memory)
            busy_spells = 0
