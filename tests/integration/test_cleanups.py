"""Expiry through the services, what holds it back, and what leaves Redis."""

import math
import threading
import time
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
import redis

import samples
from nearkin import Interaction, Rating, Recommender
from nearkin.client.writes import add_events
from nearkin.data import edits
from nearkin.data.dataset import Dataset, Side
from nearkin.data.messages import batch_of_events
from nearkin.data.retention import DAY
from nearkin.models.live import live_lists
from nearkin.models.trainers import TRAINERS
from nearkin.runtime.scheduler import Scheduler
from nearkin.runtime.threads import ThreadGroup
from nearkin.settings import Settings
from nearkin.store import codec
from nearkin.store.backpressure import Backpressure
from nearkin.store.blobs import BlobStore, Record
from nearkin.store.cache import Cache
from nearkin.store.checkpoints import Checkpoints
from nearkin.store.connection import Store
from nearkin.store.erasures import ErasureProgress
from nearkin.store.lease import Leases, Membership, Report
from nearkin.store.log import Cursor, Log, LogState, pack
from nearkin.v1.ingest_pb2 import Cleanup, EraseUserRequest, WriteRequest
from nearkin.worker import cleanups, lists, training
from nearkin.worker.context import JobContext
from system import System, eventually, settled, stop


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def texts_in(server):
    """Every id in the log and in the chunks."""
    entries = [fields[b"events"] for _, fields in server.xrange("nearkin:{default}:log")]
    chunks = server.mget(server.keys("nearkin:default:chunk:*"))
    columns = (column for stored in entries + chunks if stored for column in codec.decode(stored).values())
    return {text for column in columns if isinstance(column, list) for text in column}


def test_old_events_leave_answers_and_redis_and_do_not_come_back(tmp_path, own_redis):
    old = [Interaction(f"visitor{at}", f"i{at % 9}", 1, ago(40), "purchase", f"order{at}") for at in range(50)]
    new = [each._replace(time=ago(1)) for each in samples.tastes(Random(1), users=40, items=30)]
    model, users = Recommender(k=8, alpha=0.5), [f"u{at}" for at in range(40)]
    model.write(new)
    with System(tmp_path, redis_url=own_redis.url, k=8, alpha=0.5) as system, redis.from_url(own_redis.url) as server:
        client, store = system.client, Store(Settings(redis_url=own_redis.url))
        _, worker, recommend = system.serve("ingest", "worker", "recommend")
        settled(client, client.write(old + new))
        assert {"visitor1", "order1"} <= texts_in(server)
        stop(worker)
        (worker,) = system.serve("worker", retention_days=30)
        eventually(lambda: ErasureProgress.read(store, Log(store).tip().origin).position)
        assert not {text for text in texts_in(server) if text.startswith(("visitor", "order"))}
        assert "deleted for good" in worker.output()
        assert "30 days" in system.run("status").stdout

        stop(recommend)
        system.serve("recommend")
        settled(client, client.write(old))
        assert not client.history("visitor1")
        assert client.recommend_batch(users) == model.recommend_batch(users)


def test_the_old_lists_serve_with_new_indexes_while_there_is_no_worker(tmp_path, namespace):
    gone = [Rating(f"visitor{at}", f"news{at}", 3, ago(40)) for at in range(50)]
    new = [each._replace(time=ago(1)) for each in samples.tastes(Random(1), users=40, items=30)]
    with System(tmp_path, k=8, alpha=0.5, **namespace) as system:
        client = system.client
        _, worker, recommend = system.serve("ingest", "worker", "recommend")
        settled(client, client.write(gone + new))
        stop(worker)

        def answers():
            return client.similar_items("i1", 5, "cosine"), client.similar_users("u1", 3), client.recommend("u1", 3)

        before = [[result.id for result in answer] for answer in answers()]
        cleanup = Cleanup(time_micros=time.time_ns() // 1000, retention_days=30, drops_items=True)
        position, _ = Log(Store(Settings(**namespace))).append(pack(cleanup))
        assert not client.history("visitor1", after=position)
        assert [[result.id for result in answer] for answer in answers()] == before
        stop(recommend)
        system.serve("recommend")
        assert [[result.id for result in answer] for answer in answers()] == before
        assert not any(fit.position for fit in client.status().fits)


class Job:
    """A worker's tasks, run one step at a time."""

    def __init__(self, namespace):
        self.namespace, self.store = namespace, Store(Settings(**namespace))
        self._state = LogState(Dataset(), Cursor())
        self.leases = Leases(self.store, Report("", {}, "ready"), lambda: self._state.cursor)
        self.group = ThreadGroup(threading.Event())

    def newest(self):
        self._state = Log(self.store).advance(self._state, 1, 0)
        return self._state

    def write(self, events):
        request = WriteRequest()
        add_events(request.events, events)
        Log(self.store).append(pack(batch_of_events(request.events, None)))

    def context(self, job="items", **settings):
        self.leases.renew()
        store, settings = self.store, Settings(**self.namespace, **settings)
        shared = Checkpoints(store), Backpressure(store), Scheduler(lambda: 0)
        return JobContext(store, settings, 1, *shared, self.leases.held[job], self.group, self.newest)

    def problems(self):
        self.leases.renew()
        return " ".join(Membership.read(self.store).problems())


@pytest.fixture
def job(namespace):
    return Job(namespace)


def test_an_expiry_of_most_events_is_announced_first(job, monkeypatch):
    job.write([Rating(f"u{at}", "tea", 4, ago(10 if at else 1)) for at in range(1200)])
    task = cleanups.CleanupTask(job.context(retention_days=3))
    task.clean_up_if_due()
    assert "will delete 1,199 of 1,200 events for good in 60 minutes" in job.problems()
    assert job.newest().data.native.ratings == 1200
    monkeypatch.setattr(cleanups, "_HOLD_SECONDS", 0)
    task.clean_up_if_due()
    assert not job.problems()
    assert job.newest().data.native.size(Side.user) == 1


def test_a_clock_that_jumps_ahead_expires_nothing_until_the_operator_confirms_it(job, monkeypatch):
    job.write([Rating("ann", "tea", 4, ago(1))])
    task = cleanups.CleanupTask(job.context(retention_days=30))
    task.clean_up_if_due()
    later = time.time() + 400 * DAY / 10**6
    monkeypatch.setattr(job.store, "time", lambda: later)
    task.clean_up_if_due()
    assert job.newest().data.position == 2  # one wrong clock is ignored
    monkeypatch.setattr(time, "time", lambda: later)
    task.clean_up_if_due()
    assert "expiry has stopped" in job.leases.report.expiry_problem
    assert job.newest().data.native.ratings == 1
    cleanups.CleanupTask(job.context(retention_days=31)).clean_up_if_due()
    assert job.newest().data.native.ratings == 0


def test_models_of_other_releases_and_roles_leave_redis_after_a_while(job, monkeypatch):
    context = job.context("fits")
    other_roles = Store(Settings(**job.namespace, event_types="ping=goal"))
    training.register_models(other_roles, context.lease, TRAINERS.values())
    stores = [BlobStore(job.store, name) for name in ("fits:auto", f"fits:rules{other_roles.event_types.suffix}")]
    records = [each.put(context.lease, Record(origin="x", position=1), [{"a": ["b"]}]) for each in stores]
    current = BlobStore(job.store, "fits:rules")
    current.put(context.lease, Record(origin="x", position=0), [])
    monkeypatch.setattr(training, "TRAINERS", {"rules": TRAINERS["rules"]})
    monkeypatch.setattr(training, "CHECK_SECONDS", 0)
    training.TrainingTask(context).step()
    assert all(each.records() for each in stores)
    monkeypatch.setattr(training, "UNUSED_SECONDS", 0)
    training.TrainingTask(context).step()
    assert not any(each.records() or each.has_chunks(record) for each, record in zip(stores, records, strict=True))
    assert current.records()


def test_an_erasure_has_the_models_fitted_again_after_the_usual_rest(job, monkeypatch):
    monkeypatch.setattr(training, "TRAINERS", {"ranker": TRAINERS["ranker"]})
    monkeypatch.setattr(training, "CHECK_SECONDS", 0)
    job.write([Interaction(f"u{at}", f"i{at % 9}", 1, ago(1)) for at in range(100)])
    task = training.TrainingTask(job.context("fits"))

    def fitted_at():
        task.step()
        return BlobStore(job.store, "fits:ranker").records()[-1].position

    assert fitted_at() == 1
    (model,) = task._models
    model._next_training_at = 0
    job.write([Interaction("u1", "i5", 1, ago(1))])
    assert fitted_at() == 1
    Log(job.store).append(pack(edits.checked(EraseUserRequest(user_id="u1"))))
    model._next_training_at = math.inf
    assert fitted_at() == 1
    model._next_training_at = 0
    assert fitted_at() == 3


def test_a_model_that_is_due_is_fitted_without_a_rest_once_the_writes_have_ended(job, monkeypatch):
    monkeypatch.setattr(training, "TRAINERS", {"ranker": TRAINERS["ranker"]})
    monkeypatch.setattr(training, "CHECK_SECONDS", 0)
    monkeypatch.setattr(training, "_QUIET_SECONDS", 1000)
    job.write([Interaction(f"u{at}", f"i{at % 9}", 1, ago(1)) for at in range(100)])
    task = training.TrainingTask(job.context("fits"))
    task.step()
    (model,) = task._models
    model._next_training_at = math.inf

    def fitted_after_quiet(seconds):
        task._written_at -= seconds
        task.step()
        return model.trained.position

    job.write([Interaction("u1", "i5", 1, ago(1))])
    assert [fitted_after_quiet(0), fitted_after_quiet(1000)] == [1, 1]  # it is not due
    job.write([Interaction(f"new{at}", "i1", 1, ago(1)) for at in range(20)])
    assert [fitted_after_quiet(0), fitted_after_quiet(1000)] == [1, 3]


def test_the_user_lists_of_the_measure_not_in_use_leave_redis_and_can_return(job, monkeypatch):
    monkeypatch.setattr(lists, "UNUSED_SECONDS", 0)
    monkeypatch.setattr(lists, "IDLE_SECONDS", 0)
    context = job.context("users")
    _, spec = live_lists(context.settings, is_rated=False)
    task = lists._ListTask(context, Cache(job.store, spec))

    def cached_position_after(events):
        job.write(events)
        task.step()
        reader = Cache(job.store, spec)
        reader.follow(lambda _: job.newest(), 0)
        return reader.lists.position

    assert cached_position_after([Interaction("ann", "tea"), Interaction("bob", "tea")]) == 1
    assert cached_position_after([Rating("ann", f"i{at}", at) for at in range(5)]) == 0
    assert cached_position_after([Interaction(f"u{at}", "tea") for at in range(20)]) == 3
