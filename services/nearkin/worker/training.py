"""Training the slower models again as the data changes, one at a time."""

import logging
import math
import time
from typing import Any

from prometheus_client import Histogram

from nearkin.data.dataset import Side
from nearkin.errors import NearkinError
from nearkin.models.trainers import TRAINERS
from nearkin.models.training import Fits, TrainedModel, growth
from nearkin.runtime.scheduler import (
    BACKOFF_SECONDS,
    CHECK_SECONDS,
    MAX_PAUSE_SECONDS,
    RETRAINING,
    TRAINING,
    UNUSED_SECONDS,
)
from nearkin.runtime.threads import StoppedError
from nearkin.store.models import ModelCache, drop_other_models, register_models
from nearkin.worker.context import JobContext

_logger = logging.getLogger(__name__)
_TRAINING_SECONDS = Histogram(
    "nearkin_fit_duration_seconds",
    "Time to train a model and publish it.",
    ["fit"],
    buckets=(0.1, 1, 3, 10, 30, 100, 300, 1000),
)
_MAX_AGE_SECONDS = 3600  # an older model is trained again after any change
_QUIET_SECONDS = 5  # with no write for this long, an import has ended, and a model that is due needs no rest


class _OutgrownError(Exception):
    """The data has doubled during training, as it does in an import, or its items have new indexes."""


class TrainingTask:
    def __init__(self, job: JobContext) -> None:
        self._job = job
        self._models: list[_Model] = []
        self._drop_others_at = time.monotonic() + UNUSED_SECONDS
        self._position, self._written_at = 0, time.monotonic()  # of the last write that it has seen

    def step(self) -> None:
        if not self._models:  # They are read here, where a failure of Redis is retried.
            register_models(self._job.store, self._job.lease, TRAINERS.values())
            caches = (ModelCache(self._job.store, each, answers_queries=False) for each in TRAINERS.values())
            self._models = [_Model(self._job, cache) for cache in caches]
        position = self._job.newest().data.position
        for model in self._models:
            if model.is_due(self._is_log_quiet()):
                model.train({each.trained.trainer: each.trained for each in self._models if each.trained})
        if time.monotonic() >= self._drop_others_at:
            drop_other_models(self._job.store, self._job.lease, TRAINERS.values())
            self._drop_others_at = math.inf
        self._job.group.wait_for(lambda: self._job.newest().data.position > position, CHECK_SECONDS)

    def _is_log_quiet(self) -> bool:
        position, now = self._job.newest().data.position, time.monotonic()
        if position != self._position:
            self._position, self._written_at = position, now
        return now - self._written_at >= _QUIET_SECONDS


class _Model:
    def __init__(self, job: JobContext, cache: ModelCache) -> None:
        self._job, self._cache = job, cache
        self._trained_at = time.monotonic()
        self._next_training_at = self._next_damage_check_at = 0.0
        self._has_failed = False
        cache.follow(lambda _: job.newest())

    @property
    def trained(self) -> TrainedModel[Any] | None:
        return self._cache.trained

    def is_due(self, is_log_quiet: bool) -> bool:
        data, trained, now = self._job.newest().data, self._cache.trained, time.monotonic()
        if not data.position or (self._has_failed and now < self._next_training_at):
            return False
        settings = self._cache.trainer.settings_of(self._job.settings)
        if trained is None or trained.settings != settings or trained.is_outgrown(data):
            return True
        is_old = now - self._trained_at > _MAX_AGE_SECONDS and trained.position < data.position
        # Somebody may be waiting for an erasure, so the rest before it is short.
        is_erasure_waiting = (
            trained.position < data.erasures.latest.named_at and now > self._trained_at + MAX_PAUSE_SECONDS
        )
        if now < self._next_training_at and not is_erasure_waiting:
            return is_log_quiet and trained.is_due(data)
        return is_old or trained.is_due(data) or trained.may_hold_erased(data) or self._is_damaged()

    def _is_damaged(self) -> bool:
        if time.monotonic() < self._next_damage_check_at:
            return False
        self._next_damage_check_at = time.monotonic() + BACKOFF_SECONDS
        return not self._cache.is_intact()

    def train(self, others: Fits) -> None:
        job, trainer, previous = self._job, self._cache.trainer, self._cache.trained
        state, started = job.newest(), time.monotonic()
        is_urgent = previous is None or previous.is_outgrown(state.data)
        priority, threads = (TRAINING, job.threads) if is_urgent else (RETRAINING, 1)

        def on_progress(stage: str, share: float) -> None:
            pause()
            job.lease.report.progress[trainer.name] = share
            newest = job.newest().data
            if (
                growth(state.data.sizes, newest.sizes) >= 1
                or newest.renumberings[Side.item].position > state.data.position
            ):
                raise _OutgrownError

        try:
            with job.scheduler.long_work(priority, job.group.sleep) as pause:
                trained = TrainedModel.of(trainer, state.data, job.settings, threads, on_progress, previous, others)
        except _OutgrownError:
            return
        except (StoppedError, NearkinError):
            raise
        except Exception as error:  # The live lists and the other models matter more than this one.
            _logger.exception("cannot train %s", trainer.name)
            job.group.retry_causes[trainer.name] = f"its training failed: {error!r}"
            self._has_failed, self._next_training_at = True, time.monotonic() + MAX_PAUSE_SECONDS
            return
        finally:
            job.lease.report.progress[trainer.name] = 0
        self._cache.publish(job.lease, trained, state.cursor.origin)
        job.group.retry_causes.pop(trainer.name, None)
        self._has_failed, self._trained_at = False, time.monotonic()
        seconds = self._trained_at - started
        self._next_training_at = self._trained_at + min(TRAINING.pause_after(seconds), _MAX_AGE_SECONDS)
        _TRAINING_SECONDS.labels(trainer.name).observe(seconds)
