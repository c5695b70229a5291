"""Removing erased users and expired events from all that Redis stores. They are already gone from memory."""

import logging
import time
from collections.abc import Sequence

from prometheus_client import Gauge

from nearkin.errors import SetupError
from nearkin.models.live import maintained
from nearkin.runtime.scheduler import CHECK_SECONDS, IDLE_SECONDS, MAINTENANCE, MAX_PAUSE_SECONDS, POLL_SECONDS
from nearkin.store.cache import Cache
from nearkin.store.erasures import ErasureProgress, FileRewrite, Stage
from nearkin.store.log import Log
from nearkin.worker.checkpoints import CheckpointTask
from nearkin.worker.context import JobContext

_logger = logging.getLogger(__name__)
_PENDING = Gauge("nearkin_erasures_pending", "1 while an erased user or expired event may be in stored bytes.")


def clear_user_lists(job: JobContext, caches: Sequence[Cache]) -> None:
    """The part of a round of erasures that the worker with the user lists does."""
    origin = job.newest().cursor.origin
    cleared = ErasureProgress.read(job.store, origin, Stage.USER_LISTS_CLEARED).position
    if job.group.wait_for(lambda: job.newest().data.last_erasure > cleared, IDLE_SECONDS):
        requested = ErasureProgress.read(job.store, origin, Stage.REQUESTED)
        if requested.position > cleared:
            _clear_lists(job, caches, requested.position)
            requested.write(job.store, job.lease, Stage.USER_LISTS_CLEARED)


def _clear_lists(job: JobContext, caches: Sequence[Cache], position: int) -> None:
    """Lists that do not reach `position` in time leave the cache until they have caught up."""

    def is_behind(cache: Cache) -> bool:
        is_maintained = cache.lists.spec in maintained(job.settings, job.newest().data)
        return is_maintained and cache.lists.position < position

    deadline = time.monotonic() + MAX_PAUSE_SECONDS
    while any(map(is_behind, caches)) and time.monotonic() < deadline:
        job.group.sleep(POLL_SECONDS)
    for cache in caches:
        cache.keep_only_from(job.lease, position)


class ErasureTask:
    """Works in rounds: first Redis's keys, then its files. A round rewrites all data, so it covers every erasure."""

    def __init__(self, job: JobContext, checkpoints: CheckpointTask, caches: Sequence[Cache]) -> None:
        self._job, self._checkpoints, self._caches = job, checkpoints, caches
        self._set_progress(ErasureProgress.read(job.store, job.newest().cursor.origin))
        self._cleared = self._progress.position  # erasures up to here are in no key, but may be in files
        self._rewrite: FileRewrite | None = None
        self._round_seconds = self._next_round_at = 0.0

    def step(self) -> None:
        """Never waits for long without work, or `status` would go on showing the error of an earlier step."""
        job = self._job
        if self._rewrite:
            self._clear_files(self._rewrite)
        if not job.group.wait_for(lambda: job.newest().data.last_erasure > self._cleared, IDLE_SECONDS):
            return
        if (pause := self._next_round_at - time.monotonic()) > 0:
            job.group.sleep(min(pause, IDLE_SECONDS))
        else:
            self._clear_keys(job.newest().data.last_erasure)

    def _clear_keys(self, position: int) -> None:
        job, origin = self._job, self._job.newest().cursor.origin
        ErasureProgress(origin, position).write(job.store, job.lease, Stage.REQUESTED)
        self._round_seconds = self._checkpoints.write()
        _clear_lists(job, self._caches, position)
        # The second checkpoint trims the log. Redis trims whole blocks of entries, so it may take a few more.
        while True:
            job.group.sleep(CHECK_SECONDS)  # a process that has not read an entry before the trim must load again
            self._round_seconds += self._checkpoints.write()
            if not Log(job.store).holds_up_to(position):
                break
        while ErasureProgress.read(job.store, origin, Stage.USER_LISTS_CLEARED).position < position:
            job.group.sleep(POLL_SECONDS)
        self._cleared, self._rewrite = position, FileRewrite(job.store)
        self._schedule_next_round()

    def _clear_files(self, rewrite: FileRewrite) -> None:
        """Returns early if Redis refuses, so that later erasures are still removed from its keys."""
        origin = self._job.newest().cursor.origin
        try:
            while not rewrite.is_done():
                self._job.group.sleep(POLL_SECONDS)
                self._round_seconds += POLL_SECONDS
        except SetupError as error:
            if str(error) != self._progress.problem:
                _logger.warning("%s", error)
                self._save(ErasureProgress(origin, self._progress.position, str(error)))
            return
        self._save(ErasureProgress(origin, self._cleared))
        self._rewrite = None
        self._schedule_next_round()
        _logger.info("erasures up to position %d are done", self._cleared)

    def _schedule_next_round(self) -> None:
        self._next_round_at = time.monotonic() + min(MAINTENANCE.pause_after(self._round_seconds), MAX_PAUSE_SECONDS)

    def _save(self, progress: ErasureProgress) -> None:
        progress.write(self._job.store, self._job.lease)
        self._set_progress(progress)

    def _set_progress(self, progress: ErasureProgress) -> None:
        self._progress = progress
        # The gauge outlives the lease, so it must not keep the job and its lists alive.
        ended, newest = self._job.lease.ended, self._job.newest
        _PENDING.set_function(lambda: not ended.is_set() and newest().data.last_erasure > progress.position)
