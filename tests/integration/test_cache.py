"""The neighbour cache, on a real Redis."""

import pytest

from nearkin.data.dataset import Side
from nearkin.models.lists import ListSpec, Similarity
from nearkin.store import cache as cache_module
from nearkin.store.cache import Cache, keep_only
from writer import SPEC, Writer


@pytest.fixture
def writer(namespace):
    return Writer(namespace)


def test_a_reader_follows_patches_and_full_copies_and_redis_stays_level(writer, monkeypatch):
    monkeypatch.setattr(cache_module, "_LEAST_BYTES_REPLAYED", 100_000)
    monkeypatch.setattr(cache_module, "_GRACE_MILLISECONDS", 0)
    prompt, slow = Cache(writer.store, SPEC), Cache(writer.store, SPEC)
    writer.publish(600)
    for step in range(60):
        writer.publish()
        assert writer.is_copied_by(prompt)
        assert step % 20 or writer.is_copied_by(slow)
        assert len(writer.chunk_keys()) < 12
    assert writer.is_copied_by(Cache(writer.store, SPEC))


def test_a_new_worker_goes_on_from_the_cache_with_a_patch(writer):
    writer.publish(600)
    successor = Cache(writer.store, SPEC)
    assert writer.is_copied_by(successor)
    writer.cache = successor
    writer.publish(1)
    assert writer.full_copies() == [True, False]
    assert writer.is_copied_by(Cache(writer.store, SPEC))


def test_a_worker_that_is_behind_puts_off_a_full_copy_but_not_for_ever(writer, monkeypatch):
    monkeypatch.setattr(cache_module, "_LEAST_BYTES_REPLAYED", 40_000)  # the third patch passes it

    def patches_until_a_full_copy(is_behind):
        for count in range(1, 20):
            writer.publish(1, is_behind)
            if writer.full_copies()[-1]:
                return count
        return None

    writer.publish(600)
    assert [patches_until_a_full_copy(is_behind) for is_behind in (False, True, False)] == [3, 10, 3]
    assert writer.is_copied_by(Cache(writer.store, SPEC))


def test_a_damaged_cache_is_not_served_and_a_new_worker_repairs_it(writer):
    writer.publish(600)
    writer.redis.setrange(*writer.chunk_keys(), 30, b"oops")
    reader, writer.cache = Cache(writer.store, SPEC), Cache(writer.store, SPEC)
    for cache in (reader, writer.cache):
        cache.follow(lambda position: writer.state, wait=0)
        assert cache.lists.size == 0
    writer.publish()
    assert writer.is_copied_by(reader)


def test_lists_that_trail_an_erasure_leave_the_cache_until_they_have_caught_up(writer):
    writer.publish(600)
    reader, trailing = Cache(writer.store, SPEC), writer.cache.lists
    assert writer.is_copied_by(reader)
    writer.append()
    writer.cache.keep_only_from(writer.lease, writer.state.data.position)
    writer.cache.publish(writer.lease, trailing, writer.state.cursor.origin)
    assert not writer.chunk_keys()
    writer.publish()
    assert writer.is_copied_by(reader)


def test_lists_of_earlier_settings_are_dropped(writer):
    keep_only(writer.store, writer.lease, Side.item, [SPEC])
    writer.publish()
    keep_only(writer.store, writer.lease, Side.item, [ListSpec(Side.item, Similarity("cosine"), k=6)])
    assert not writer.chunk_keys()
    assert not writer.redis.keys(writer.store.key("lists:*"))
