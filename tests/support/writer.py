"""The store without services, for tests that take one step at a time."""

from random import Random

import redis

import samples
from nearkin.data.dataset import Dataset, Side
from nearkin.models.lists import ListSpec, Similarity
from nearkin.settings import Settings
from nearkin.store.cache import Cache
from nearkin.store.checkpoints import Checkpoints
from nearkin.store.connection import Store
from nearkin.store.lease import Leases, Report
from nearkin.store.log import Cursor, Log, LogState, pack
from test_live_lists import batch, best

SPEC = ListSpec(Side.item, Similarity("cosine"), k=5)


def worker(store, place=Cursor):
    leases = Leases(store, Report("baseline", {}, "ready"), place)
    leases.renew()
    return leases


class Writer:
    """Plays ingest and the worker, a step at a time."""

    def __init__(self, settings, client=None):
        self.store = Store(Settings.of(**settings))
        self.redis = client or redis.Redis.from_url(settings["redis_url"])
        self.log, self.leases = Log(self.store), worker(self.store, lambda: self.state.cursor)
        self.checkpoints, self.cache = Checkpoints(self.store), Cache(self.store, SPEC)
        self.state, self.random = LogState(Dataset(), Cursor()), Random(1)
        self.lease = self.leases.held["items"]

    def append(self, count=50):
        self.write(batch(samples.events(self.random, count, interactions=0.2, removals=0.2)))

    def write(self, entry):
        self.leases.renew()
        self.log.append(pack(entry))
        self.state = self.log.advance(self.state, 1, wait=0)

    def checkpoint(self):
        self.append()
        return self.checkpoints.write(self.lease, self.state)

    def publish(self, count=5, is_behind=False):
        self.append(count)
        lists = self.cache.lists.refreshed(self.state.data, 1)
        self.cache.publish(self.lease, lists, self.state.cursor.origin, is_behind)

    def full_copies(self):
        """For each record in the cache, whether it is one."""
        records = self.redis.xrange(self.store.key(f"lists:{SPEC.name}"))
        return [b'"is_whole":true' in fields[b"record"] for _, fields in records]

    def chunk_keys(self):
        return set(self.redis.scan_iter(self.store.chunk_key("*", "*")))

    def is_copied_by(self, reader):
        reader.follow(lambda position: self.state, wait=0)
        same = best(reader.lists, self.state.data) == best(self.cache.lists, self.state.data)
        return same and reader.lists.position == self.state.data.position


def content(state):
    return state.cursor, [
        {name: list(column) for name, column in part.items()} for part in state.data.parts() if "kinds" in part
    ]
