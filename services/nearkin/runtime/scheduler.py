"""How background tasks share the CPU with queries and with each other. Each task declares one priority class."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

POLL_SECONDS = 0.1  # between two checks for something that will happen soon
RETRY_SECONDS = 0.5  # after Redis was unavailable
CHECK_SECONDS = 1  # between routine checks, and between a worker's heartbeats
IDLE_SECONDS = 2  # the longest wait for work, after which a task checks for damage
BACKOFF_SECONDS = 5  # between attempts on a full Redis, and between costly checks
MAX_PAUSE_SECONDS = 60
UNUSED_SECONDS = 600  # an unused list or model stays in Redis for this long, for the older processes of an upgrade

_SLOW_UPDATE_SECONDS = 0.2  # an update of item lists that takes longer pauses the lower classes
_MAX_YIELD_SECONDS = 1.5  # at each report of progress, so that no task starves


@dataclass(frozen=True)
class Priority:
    niceness: int  # added to that of the process
    cpu_share: float = 1  # of one core. A task keeps to it by pausing after its work.
    max_cycle_seconds: float = 0  # for a step and the pause after it. Freshness comes before the share.
    pauses_for_item_lists: bool = False  # niceness is not enough: all threads share the CPU's caches and the GIL
    share_during_writes: float = 1  # of the time, in the middle of long work

    def pause_after(self, work_seconds: float) -> float:
        return work_seconds * (1 / self.cpu_share - 1)


CONTROL = Priority(niceness=0)  # heartbeats and loading, on a level with queries
SLOW_QUERIES = Priority(niceness=3)  # after the quick ones, which run on the event loop
LOG = Priority(niceness=4, cpu_share=1 / 16, max_cycle_seconds=0.05)
CACHE = Priority(niceness=5)  # a recommend process reads lists and frees old snapshots
ITEM_LISTS = Priority(niceness=8, cpu_share=1 / 16, max_cycle_seconds=0.06)
MAINTENANCE = Priority(niceness=10, cpu_share=1 / 6)  # checkpoints, erasures and reading trained models
RESULTS = Priority(niceness=0, cpu_share=1 / 50)  # counting scenarios' results for a scrape of the metrics
USER_LISTS = Priority(niceness=19, cpu_share=1 / 16, max_cycle_seconds=0.5, pauses_for_item_lists=True)
TRAINING = Priority(niceness=19, cpu_share=1 / 11, max_cycle_seconds=0.5, pauses_for_item_lists=True)
RETRAINING = replace(TRAINING, share_during_writes=1 / 4)  # of a model that is still usable; user lists get the rest


class Scheduler:
    """Pauses the long work of one worker for work of a higher class."""

    def __init__(self, log_position: Callable[[], int]) -> None:
        self._log_position = log_position
        self._item_updates: dict[object, float] = {}  # the start time of each that is running
        self._slow_until = 0.0  # a slow update is likely to be followed by another

    @contextmanager
    def long_work(self, priority: Priority, sleep: Callable[[float], None]) -> Iterator[Callable[[], None]]:
        """Yields a function for the work to call often. It pauses with `sleep` as `priority` requires."""
        position = self._log_position()
        started = resumed = time.monotonic()

        def pause() -> None:
            nonlocal position, resumed
            previous, position = position, self._log_position()
            share = priority.share_during_writes if position > previous else 1
            sleep(min(time.monotonic() - resumed, CHECK_SECONDS) * (1 / share - 1))
            deadline = time.monotonic() + _MAX_YIELD_SECONDS
            while priority.pauses_for_item_lists and self.are_item_lists_slow() and time.monotonic() < deadline:
                sleep(POLL_SECONDS)
            resumed = time.monotonic()

        if priority is ITEM_LISTS:
            self._item_updates[pause] = started
        try:
            yield pause
        finally:
            if self._item_updates.pop(pause, None) is not None and time.monotonic() - started > _SLOW_UPDATE_SECONDS:
                self._slow_until = time.monotonic() + 2 * _SLOW_UPDATE_SECONDS

    def are_item_lists_slow(self) -> bool:
        now = time.monotonic()
        oldest_start = min(self._item_updates.copy().values(), default=now)
        return now < self._slow_until or now - oldest_start > _SLOW_UPDATE_SECONDS
