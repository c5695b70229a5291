"""The worker: while it holds the lease, it follows the log, keeps the cached lists current and writes checkpoints."""

import logging
import time
from contextlib import suppress
from functools import partial

from prometheus_client import Counter, Gauge, Histogram

from nearkin.errors import UnavailableError
from nearkin.model import cpu
from nearkin.model.dataset import Side
from nearkin.model.methods import Methods
from nearkin.runtime import metrics
from nearkin.runtime.crew import Crew, retrying
from nearkin.runtime.service import Life, run_service
from nearkin.settings import Settings
from nearkin.store.cache import Cache, keep_only
from nearkin.store.checkpoints import Checkpoints
from nearkin.store.connection import Store
from nearkin.store.lease import Lease, LostLeaseError, Report
from nearkin.store.log import Fold, Log, LostPlaceError

_logger = logging.getLogger(__name__)

_LEASE_HELD = Gauge("nearkin_lease_held", "1 if this worker is the writer, 0 if it stands by.")
_CHECKPOINT_TIME = Gauge("nearkin_checkpoint_timestamp_seconds", "When this worker last wrote a checkpoint.")
_PUBLISHED = Counter("nearkin_published_bytes_total", "Bytes written to the neighbour cache.", ["list"])
_UPDATE_SECONDS = Histogram(
    "nearkin_list_update_duration_seconds",
    "Time to bring a kind of list up to date and publish it.",
    ["list"],
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300),
)

# On a shared machine queries come first, then item lists, and user lists get what is left.
_NICENESS = {Side.item: 5, Side.user: 15}
_REST_SECONDS = {Side.item: 0.2, Side.user: 0.5}
# A checkpoint is due when replaying the log would cost about as much as loading it, or the log has grown old.
_BYTES_PER_ENTRY = 2_000
_LEAST_BYTES_REPLAYED = 1_000_000
_CHECKPOINT_SECONDS = 600


class Tenure:
    """The work under one lease. It starts from what Redis holds, so nothing outlives a lost lease."""

    def __init__(self, store: Store, methods: Methods, lease: Lease, report: Report, crew: Crew) -> None:
        self._methods, self._lease, self._report, self._crew = methods, lease, report, crew
        self._log, self._checkpoints = Log(store), Checkpoints(store)
        keep_only(store, lease, methods.ever_maintained())
        self._fold = self._checkpoints.load(methods.threads)
        self._checkpointed = 0, time.monotonic()  # the fold's log bytes then, and when

        crew.repeat("log", self._follow_log, rest=0.05)
        crew.repeat("checkpoints", self._checkpoint, niceness=10)
        for spec in methods.ever_maintained():
            crew.repeat(
                spec.name,
                partial(self._update, Cache(store, spec)),
                niceness=_NICENESS[spec.side],
                rest=_REST_SECONDS[spec.side],
            )

    def _follow_log(self) -> None:
        metrics.note_data(self._fold.data)
        fold = self._log.advance(self._fold, self._methods.threads, wait=0.5)
        with self._crew.changed:
            self._fold = fold
            self._crew.changed.notify_all()

    def _update(self, cache: Cache) -> None:
        spec = cache.lists.spec
        self._crew.wait_for(lambda: spec in self._methods.maintained(self._fold.data.is_rated))
        if not cache.has_looked:
            cache.follow(lambda _: self._fold, wait=0)
        self._crew.wait_for(lambda: self._fold.data.position > (cache.lists.position if cache.is_published else 0))
        fold, started = self._fold, time.monotonic()
        if spec not in self._methods.maintained(fold.data.is_rated):
            return

        def note(stage: str, share: float) -> None:
            self._crew.check()
            self._report.progress[spec.name] = share

        lists = cache.lists.refreshed(fold.data, self._methods.threads, note)
        _PUBLISHED.labels(spec.name).inc(cache.publish(self._lease, lists, fold.cursor.origin))
        self._report.progress[spec.name] = 0
        metrics.note_lists(lists)
        _UPDATE_SECONDS.labels(spec.name).observe(time.monotonic() - started)

    def _checkpoint(self) -> None:
        self._crew.rest(1)
        if self._is_checkpoint_due(fold := self._fold):
            self._checkpoints.write(self._lease, fold, self._crew.check)
            self._checkpointed = fold.log_bytes, time.monotonic()
            _CHECKPOINT_TIME.set_to_current_time()

    def _is_checkpoint_due(self, fold: Fold) -> bool:
        last, (log_bytes, when) = self._checkpoints.sound, self._checkpointed
        entries = fold.cursor.position - (last.position if last else 0)
        replayed = fold.log_bytes - log_bytes + entries * _BYTES_PER_ENTRY
        is_old = time.monotonic() - when > _CHECKPOINT_SECONDS
        return entries > 0 and (is_old or replayed > max(last.bytes / 2 if last else 0, _LEAST_BYTES_REPLAYED))


def _work(store: Store, methods: Methods, life: Life) -> None:
    def try_tenure() -> None:
        lease, report = (
            Lease(store),
            Report(cpu.instruction_set(), {spec.name: 0 for spec in methods.ever_maintained()}),
        )
        if not lease.take(report):
            life.ready.set()
            life.stop.wait(0.5)
            return

        def renew() -> None:
            lease.renew(report)
            crew.rest(0.5)

        _logger.info("took the lease")
        _LEASE_HELD.set(1)
        try:
            with Crew(life.stop) as crew:
                crew.repeat("lease", renew)
                Tenure(store, methods, lease, report, crew)
                life.ready.set()
                crew.join()
        except (LostLeaseError, LostPlaceError) as error:
            _logger.warning("starting over from Redis: %s", error)
        finally:
            _LEASE_HELD.set(0)
            with suppress(UnavailableError):
                lease.release()

    while not life.stop.is_set():
        retrying(try_tenure, life.stop)


def serve(settings: Settings) -> None:
    run_service("worker", partial(_work, Store(settings), Methods(settings)), settings.worker_metrics)
