"""Recommend's copy of the data, the lists and the trained models, kept current in the background."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nearkin.cpu import instruction_set, thread_count
from nearkin.data.dataset import Dataset, Side
from nearkin.errors import DamagedDataError, NearkinError, SetupError, UnavailableError
from nearkin.models.lists import Lists, ListSpec
from nearkin.models.live import ever_maintained, maintained
from nearkin.models.snapshot import Snapshot
from nearkin.models.trainers import TRAINERS
from nearkin.query.plans import prepare
from nearkin.recommend.freshness import Freshness, list_positions
from nearkin.runtime import metrics
from nearkin.runtime.scheduler import (
    BACKOFF_SECONDS,
    CACHE,
    CHECK_SECONDS,
    IDLE_SECONDS,
    LOG,
    MAINTENANCE,
    POLL_SECONDS,
    RETRY_SECONDS,
    UNUSED_SECONDS,
)
from nearkin.runtime.service import LifeCycle
from nearkin.runtime.threads import ThreadGroup
from nearkin.settings import Settings
from nearkin.store.cache import Cache
from nearkin.store.checkpoints import Checkpoints
from nearkin.store.connection import Store
from nearkin.store.lease import Membership, Report
from nearkin.store.log import Log, LogState, LostLogError
from nearkin.store.log_guard import LogGuard
from nearkin.store.models import ModelCache
from nearkin.store.processes import process_name, publish_report

_CACHE_WAIT_SECONDS = 4  # for one blocking read; the socket's timeout is longer


class SnapshotKeeper:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._threads = store, settings, thread_count(settings.threads or None)
        self._used_at = dict.fromkeys(ever_maintained(settings), time.monotonic())  # of each kind of list
        self._log, self._log_guard = Log(store), LogGuard(store)
        self._name = process_name("recommend", settings.recommend_address)
        self._freshness: Freshness
        self._snapshot: Snapshot | None = None
        self._state: LogState
        self._list_caches: dict[ListSpec, Cache]
        self._model_caches: list[ModelCache]
        self._renumbered: dict[ListSpec, tuple[Lists, Lists]] = {}  # as cached, and with the data's indexes
        self._swapping = threading.Lock()  # queries never take it
        self._waiters: set[Callable[[], object]] = set()
        self._old_snapshots: list[Snapshot | None] = []
        self.origin = ""  # of the log that the snapshot is from
        self.heard_at = time.monotonic()  # when the log was last read

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            self._raise_if_halted()
            raise UnavailableError("this recommend process is still loading")
        return self._snapshot

    @property
    def problem(self) -> NearkinError | None:
        """Why the snapshot no longer changes."""
        return self._log_guard.problem

    def check_log(self) -> None:
        """Raise SetupError if Redis has lost the log that the snapshot is from, so that no position means the same."""
        if isinstance(self.problem, LostLogError):
            self._raise_if_halted()

    def log_position(self) -> int:
        """The position of the log's last entry. Asks Redis, so it blocks."""
        tip = self._log.tip()
        if self.origin and tip.origin != self.origin:
            raise LostLogError
        self._raise_if_halted()
        return tip.position

    def append(self, packed: bytes) -> int:
        """Add an entry to the log that the snapshot is from. Blocks until Redis holds it durably."""
        _ = self.snapshot  # raises while this process is loading
        self._raise_if_halted()
        self._log_guard.check()  # ingest does this every second
        return self._log_guard.append(packed)

    def _raise_if_halted(self) -> None:
        if problem := self.problem:  # A copy is raised, since an exception's traceback grows with each raise.
            error_type = SetupError if isinstance(problem, SetupError) else DamagedDataError
            raise error_type(str(problem))

    async def wait_for(self, condition: Callable[[Snapshot], bool]) -> Snapshot:
        changed = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        self._waiters.add(wake)
        try:
            while not condition(snapshot := self.snapshot):
                del snapshot  # a waiting call must not keep an old version alive
                await changed.wait()
                changed.clear()
        finally:
            self._waiters.remove(wake)
        return snapshot

    def work(self, life: LifeCycle) -> None:
        with ThreadGroup(life.stop) as group:
            group.repeat("report", lambda: publish_report(self._store, self.report()), interval=IDLE_SECONDS)
            group.repeat("replicas", self._watch_replicas, interval=BACKOFF_SECONDS)
            group.repeat("data", partial(self._log_guard.run_guarded, partial(self._follow, life), life.stop))
            group.join()
            life.stop.set()  # also if a step has failed
        publish_report(self._store, self.report(), seconds=0)

    def _watch_replicas(self) -> None:
        """`append` waits for the replicas that this process has seen. Queries go on whatever Redis's settings are."""
        with suppress(NearkinError):
            self._store.check_durability()

    def report(self) -> Report:
        """The positions that this process serves. It has none while it first loads, or has halted."""
        report, snapshot = Report(instruction_set(), {}, name=self._name), self._snapshot
        if snapshot and not self.problem:
            report.position = snapshot.data.position
            # Lists at position 0 are being built for the first time.
            report.list_position = min(filter(None, list_positions(snapshot, Side.item)), default=None)
        return report

    def _follow(self, life: LifeCycle) -> None:
        self._load()
        with ThreadGroup(life.stop) as group:
            self._swap_snapshot(group)
            group.repeat("log", partial(self._follow_log, group), LOG)
            group.repeat("old snapshots", partial(self._free_old_snapshots, group), CACHE)
            for spec, cache in self._list_caches.items():
                group.repeat(spec.name, partial(self._follow_lists, group, cache), CACHE)
            group.repeat("models", partial(self._follow_models, group), MAINTENANCE)
            # In an upgrade with new settings, this must not take over from processes that have their lists.
            while not self._has_item_lists() and Membership.read(self._store).has_worker:
                group.wait_for(self._has_item_lists, RETRY_SECONDS)
            life.ready.set()
            group.join()

    def _load(self) -> None:
        list_caches = {spec: Cache(self._store, spec) for spec in self._used_at}
        model_caches = [ModelCache(self._store, trainer) for trainer in TRAINERS.values()]
        state = Checkpoints(self._store).load(self._threads)

        def catch_up(position: int) -> LogState:
            nonlocal state
            while state.data.position < position and (later := self._advanced(state, 0)) is not state:
                state = later
            return state

        # If a record is replaced while it is being read, the next attempt finds the new one.
        for cache in list_caches.values():
            while cache.follow(catch_up, wait=0) and not cache.is_published:
                pass
        for model_cache in model_caches:
            while model_cache.follow(catch_up) and not model_cache.trained:
                pass
        # The snapshot in memory may be all that is left of the data, so an emptied Redis must not replace it.
        self._log_guard.accept(state.cursor.origin)
        self._log_guard.record_read(state.cursor)
        state.data.catalogue.prepare()
        self._state, self._list_caches, self._model_caches = state, list_caches, model_caches
        self._freshness = Freshness()

    def _has_item_lists(self) -> bool:
        snapshot = self.snapshot
        return not snapshot.data.position or all(list_positions(snapshot, Side.item))

    def _advanced(self, state: LogState, wait: float) -> LogState:
        state = self._log.advance(state, self._threads, wait)
        self.heard_at = time.monotonic()
        return state

    def _follow_log(self, group: ThreadGroup) -> int:
        if not self.origin:
            self._log_guard.check()  # another recommend process may report that the data was lost
        position = self._state.data.position
        # The wait is short, since only a read that has ended can show that the log was emptied or rolled back.
        state = self._advanced(self._state, CHECK_SECONDS)
        if state is not self._state:
            state.data.catalogue.prepare()
            self._log_guard.accept(state.cursor.origin)
            self._freshness.expect(position + 1, state.appended_at)
            self._state = state
            self._swap_snapshot(group)
        self._log_guard.record_read(state.cursor)
        return state.data.position - position

    def _state_at(self, group: ThreadGroup, position: int) -> LogState:
        group.wait_for(lambda: self._state.data.position >= position)
        return self._state

    def _follow_lists(self, group: ThreadGroup, cache: Cache) -> None:
        spec, is_updated = cache.lists.spec, cache.follow(partial(self._state_at, group), _CACHE_WAIT_SECONDS)
        if is_updated:
            self._swap_snapshot(group)
        if is_updated or spec in self.snapshot.lists:
            self._used_at[spec] = time.monotonic()
        elif time.monotonic() > self._used_at[spec] + UNUSED_SECONDS:
            # By now the worker has dropped them too. Kept, they would be served if the data needed their kind again.
            cache.forget()
            self._renumbered.pop(spec, None)

    def _follow_models(self, group: ThreadGroup) -> None:
        # One wait for all models, since new ones are rare and each idle wait costs CPU time.
        last_ids = {cache.key: cache.seen or "0" for cache in self._model_caches}
        if self._store.read_streams(last_ids, count=1, wait=_CACHE_WAIT_SECONDS):
            for cache in self._model_caches:
                if cache.follow(partial(self._state_at, group)):
                    self._swap_snapshot(group)

    def _swap_snapshot(self, group: ThreadGroup) -> None:
        """Make what has been read so far the snapshot that queries see."""
        with self._swapping:
            # Lists and models are taken before the data, which only advances, so none of them is ahead of it.
            models = {cache.trainer: trained for cache in self._model_caches if (trained := cache.trained)}
            lists = {spec: cache.lists for spec, cache in self._list_caches.items()}
            state = self._state
            served = {spec: self._for_data(lists[spec], state.data) for spec in maintained(self._settings, state.data)}
            models = {trainer: each for trainer, each in models.items() if each.has_indexes_of(state.data)}
            snapshot = Snapshot(self._settings, self._threads, state.data, served, models)
            with suppress(NearkinError):  # If the blend cannot be built, each query that uses it gets the error.
                prepare(snapshot)
            self._old_snapshots.append(self._snapshot)
            self._snapshot, self.origin = snapshot, state.cursor.origin
            self._freshness.record(snapshot)
            metrics.record_data(state.data)
            for each in served.values():
                metrics.record_lists(each)
        group.notify()
        for wake in list(self._waiters):
            with suppress(RuntimeError):  # the loop has closed
                wake()

    def _for_data(self, cached: Lists, data: Dataset) -> Lists:
        """After a clean-up, the old lists serve with new indexes until the worker has published others."""
        source, renumbered = self._renumbered.get(cached.spec, (None, cached))
        renumbered = (renumbered if source is cached else cached).renumbered(data)
        self._renumbered[cached.spec] = cached, renumbered
        return renumbered

    def _free_old_snapshots(self, group: ThreadGroup) -> None:
        """The thread that drops the last reference to a snapshot frees it, which is too slow for a query."""
        group.wait_for(lambda: bool(self._old_snapshots))
        count = len(self._old_snapshots)
        group.sleep(POLL_SECONDS)  # for the queries that still use them
        del self._old_snapshots[:count]
