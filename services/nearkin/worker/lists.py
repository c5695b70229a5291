"""Keeping each kind of list current in the cache."""

import math
import time

from prometheus_client import Counter, Histogram

from nearkin.data.dataset import Side
from nearkin.models.lists import Lists
from nearkin.models.live import ever_maintained, maintained
from nearkin.runtime import metrics
from nearkin.runtime.scheduler import IDLE_SECONDS, ITEM_LISTS, UNUSED_SECONDS, USER_LISTS
from nearkin.store.cache import Cache, keep_only
from nearkin.worker.context import JobContext

_PRIORITIES = {Side.item: ITEM_LISTS, Side.user: USER_LISTS}
_PUBLISHED = Counter("nearkin_published_bytes_total", "Bytes written to the neighbour cache.", ["list"])
_UPDATE_SECONDS = Histogram(
    "nearkin_list_update_duration_seconds",
    "Time to bring a kind of list up to date and publish it.",
    ["list"],
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300),
)


def start_list_tasks(job: JobContext, side: Side) -> list[Cache]:
    specs = [spec for spec in ever_maintained(job.settings) if spec.side == side]
    keep_only(job.store, job.lease, side, specs)
    caches = [Cache(job.store, spec) for spec in specs]
    for cache in caches:
        job.group.repeat(cache.lists.spec.name, _ListTask(job, cache).step, _PRIORITIES[side])
    return caches


class _ListTask:
    def __init__(self, job: JobContext, cache: Cache) -> None:
        self._job, self._cache, self._spec = job, cache, cache.lists.spec
        self._computed: Lists | None = None  # ahead of the cache's lists after a failure to publish
        self._drop_at = time.monotonic() + UNUSED_SECONDS  # unless the data needs this kind of list before then

    def step(self) -> int:
        job, cache, spec = self._job, self._cache, self._spec
        if not job.group.wait_for(self._is_maintained, IDLE_SECONDS):
            if time.monotonic() >= self._drop_at:
                cache.drop(job.lease)
                self._computed, self._drop_at = None, math.inf
            return 0
        self._drop_at = time.monotonic() + UNUSED_SECONDS
        if self._computed is None:
            cache.follow(lambda _: job.newest(), wait=0)
            self._computed = cache.lists
        cache.check_for_damage()
        if not job.group.wait_for(self._is_behind, IDLE_SECONDS):
            self._computed.native.drop_cache()  # it pays only under a stream
            return 0

        state, position, started = job.newest(), self._computed.position, time.monotonic()
        # Updates of user lists can go on without a break, so they leave a core to item lists. A first build does not.
        is_user_update = spec.side == Side.user and 2 * self._computed.size > state.data.native.size(Side.user)
        threads = max(1, job.threads - 1) if is_user_update else job.threads
        with job.scheduler.long_work(_PRIORITIES[spec.side], job.group.sleep) as pause:

            def on_progress(stage: str, share: float) -> None:
                pause()
                job.lease.report.progress[spec.name] = share

            self._computed = self._computed.refreshed(state.data, threads, on_progress)
        job.backpressure.yield_to_checkpoint()
        written = cache.publish(job.lease, self._computed, state.cursor.origin, job.scheduler.are_item_lists_slow())
        _PUBLISHED.labels(spec.name).inc(written)
        job.lease.report.progress[spec.name] = 0
        metrics.record_lists(cache.lists)
        _UPDATE_SECONDS.labels(spec.name).observe(time.monotonic() - started)
        return state.data.position - position

    def _is_maintained(self) -> bool:
        return self._spec in maintained(self._job.settings, self._job.newest().data)

    def _is_behind(self) -> bool:
        published = self._cache.lists.position if self._cache.is_published else 0
        return self._is_maintained() and self._job.newest().data.position > published
