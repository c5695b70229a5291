"""History, merges and erasures: in the fold, and in everything that the services store."""

import asyncio
import json
import re
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import grpc
import pytest
import redis
import zstandard

import nearkin
import samples
from nearkin import Interaction, Item, Rating, Removal, errors
from nearkin.files.options import FileOptions
from nearkin.models.trainers import TRAINERS
from nearkin.v1.people_pb2 import HistoryRequest
from nearkin.v1.recommend_pb2_grpc import RecommendServiceStub
from system import System, eventually, free_addresses, settled, stop


def at(hours):
    return samples.START + timedelta(hours=hours)


def items_of(api, user, **options):
    return sorted(event.item for event in api.history(user, **options))


def test_a_history_has_both_slots_newest_first_and_no_removals():
    model = nearkin.Recommender.from_arrays(["ann", "ann"], ["z", "old"], [2, 3])
    timed = [Interaction("ann", "b", 3, at(3)), Rating("ann", "a", 4.1, at(2)), Rating("ann", "b", 0, at(2))]
    model.write([*timed, Rating("ann", "gone", 5, at(1)), Removal("ann", "gone", time=at(4)), Rating("bob", "a", 1)])
    model.upsert_items([Item("a", "Alien")])
    history = model.history("ann")
    assert history == [*timed, Rating("ann", "old", 3), Rating("ann", "z", 2)]
    assert [type(event) for event in history[:2]] == [Interaction, Rating]
    assert history.titles == {"a": "Alien"}
    assert model.history("nobody") == []


def test_a_merge_keeps_the_later_event_of_each_slot_and_makes_the_visitor_another_name():
    model = nearkin.Recommender()
    model.write([Rating("ann", "a", 1, at(1)), Rating("ann", "b", 1, at(3)), Rating("ann", "c", 1, at(1))])
    visit = [Rating("v", "a", 5, at(2)), Rating("v", "b", 5, at(2)), Removal("v", "c", time=at(2))]
    model.write([*visit, Rating("bob", "a", 3), Rating("bob", "d", 3)])
    for _ in range(2):
        model.merge_user("v", "ann")
        model.write(visit)
        assert model.history("ann") == [Rating("ann", "b", 1, at(3)), Rating("ann", "a", 5, at(2))]
    model.interact("v", "e")
    assert items_of(model, "ann") == items_of(model, "v") == ["a", "b", "e"]
    assert model.recommend("v") == model.recommend("ann")
    assert [result.id for result in model.similar_users("bob")] == ["ann"]


def test_a_visitor_of_two_accounts_does_not_join_them():
    model = nearkin.Recommender()
    model.write([Interaction(user, f"of {user}") for user in ("v", "ann", "bob")])
    for visitor, account in [("v", "ann"), ("v", "bob"), ("ann", "v")]:
        model.merge_user(visitor, account)
    assert (items_of(model, "ann"), items_of(model, "bob")) == (["of ann", "of v"], ["of bob"])


def test_an_erasure_keeps_older_events_files_and_merges_out_and_its_retry_spares_the_new_user(tmp_path):
    (tmp_path / "old.csv").write_text("user,item,rating\nann,f,5\nv,g,4\nbob,f,3\n")
    model, old = nearkin.Recommender.from_file(tmp_path / "old.csv"), [Rating("ann", "a", 5, at(1))]
    model.write(old)
    model.merge_user("v", "ann", at(2))
    model.erase_user("ann", at(3))
    model.write(old)
    model.import_files(tmp_path / "old.csv", None, FileOptions())
    model.merge_user("v", "ann", at(2))
    assert model.history("ann") == model.history("v") == []
    assert [result.id for result in model.popular()] == ["f"]

    model.write([Rating("ann", "new", 2, at(4)), Rating("v", "other", 2, at(4))])
    model.erase_user("ann", at(3))
    assert (items_of(model, "ann"), items_of(model, "v")) == (["new"], ["other"])
    model.erase_user("ann")
    assert model.history("ann") == []


def test_an_erasure_takes_what_a_fast_clock_has_stamped():
    model, early = nearkin.Recommender(), [Rating("ann", "a", 5, datetime.now(UTC) + timedelta(seconds=100))]
    model.write(early)
    model.erase_user("ann")
    model.write(early)
    assert model.history("ann") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda api: api.merge_user("a", "a"), "are the same"),
        (lambda api: api.merge_user("", "a"), "visitor_id must be 1 to 256 bytes"),
        (lambda api: api.erase_user("x" * 257), "user_id must be 1 to 256 bytes"),
        (lambda api: api.erase_user("a", datetime.now(UTC) + timedelta(hours=1)), "in the future"),
        (lambda api: api.erase_user("a", datetime(2024, 1, 1)), "with a time zone"),
        (lambda api: api.history(""), "user_id"),
    ],
)
def test_a_bad_request_is_named(call, message):
    with pytest.raises(errors.InvalidInputError, match=message):
        call(nearkin.Recommender())


SECRET, VISITOR, KEPT = "Zofia-Quixote@example.org", "cookie-Jx9Wq7Vk", "Kept-Person@example.org"
OLD = [Rating(user, f"i{item}", item % 5 + 1, at(1)) for user in (SECRET, VISITOR, KEPT) for item in range(12)]


def unpacked(stored):
    """The bytes, and those of each Zstandard frame in them."""
    found = [stored]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), stored):
        with suppress(zstandard.ZstdError):
            found.append(zstandard.ZstdDecompressor().decompressobj().decompress(stored[frame.start() :]))
    return b"\n".join(found)


def places_with(system, *ids):
    """The keys and files of Redis that hold any of the ids. DUMP shows a stream's deleted entries too."""
    stored = {key.decode(): key + (system.redis.dump(key) or b"") for key in system.redis.scan_iter()}
    for path in system.redis_directory.rglob("*"):
        with suppress(OSError):  # a directory, the socket, or just replaced
            stored[path.name] = path.read_bytes()
    return [place for place, held in stored.items() if any(name.encode() in unpacked(held) for name in ids)]


def is_done(system, user, position):
    return system.client.erasure(user, after=position).is_done


@pytest.fixture
def system(tmp_path, own_redis):
    with System(tmp_path, redis_url=own_redis.url, k=8, alpha=0.5) as system:
        system.redis = redis.Redis.from_url(own_redis.url)
        system.redis_directory = Path(system.redis.config_get("dir")["dir"])
        # Redis's own compression would hide bytes from the search, and its default blocks hold many entries.
        system.redis.config_set("rdbcompression", "no", "stream-node-max-entries", 100)
        _, system.worker, system.recommend = system.serve("ingest", "worker", "recommend")
        system.client.write(samples.events(Random(1), 600))
        settled(system.client, system.client.write(OLD))
        yield system


def test_an_erased_user_is_in_no_stored_byte_whatever_arrives_late(system):
    client = system.client
    client.merge_user(VISITOR, SECRET, at(2))
    assert is_done(system, "u1", position := client.erase_user("u1")) is False
    eventually(lambda: is_done(system, "u1", position))  # which leaves the others in checkpoints
    system.redis.save()
    assert {"dump.rdb"} < set(places_with(system, SECRET))
    assert any(":chunk:" in place for place in places_with(system, VISITOR))

    position = client.erase_user(SECRET, erased_at := datetime.now(UTC))
    # Writes go on, and share blocks of the log with the erasure.
    eventually(lambda: client.rate("busy", "i1", 3) and is_done(system, SECRET, position))
    assert places_with(system, SECRET, VISITOR) == []
    assert "dump.rdb" in places_with(system, KEPT)
    for name in (name for name, trainer in TRAINERS.items() if not trainer.drift):
        *_, (_, fields) = system.redis.xrange(f"nearkin:{{default}}:fits:{name}")
        assert json.loads(fields[b"record"])["position"] >= position
    for name in (each.name for each in client.status().lists):
        records = system.redis.xrange(f"nearkin:{{default}}:lists:{name}")
        assert min(json.loads(fields[b"record"])["position"] for _, fields in records) >= position

    client.rate(VISITOR, "i1", 5, at(1))
    assert not is_done(system, SECRET, 0)
    client.write(OLD)
    client.merge_user(VISITOR, SECRET, at(2))
    position = client.erase_user(SECRET, erased_at)
    assert client.history(SECRET, after=position) == client.history(VISITOR) == []
    eventually(lambda: is_done(system, SECRET, position))
    assert places_with(system, SECRET, VISITOR) == []
    assert not any(finding.differing for finding in client.verify())
    assert SECRET not in system.worker.output() + system.recommend.output()


def test_an_erasure_holds_at_once_without_a_worker_and_the_next_worker_completes_it(system):
    client = system.client
    client.write([Rating(SECRET, "only mine", 5)])
    settled(client, client.rate("fan", "i3", 5))
    assert SECRET in [result.id for result in client.similar_users(KEPT, 3, "pearson", shrinkage=100)]
    assert "only mine" in [result.id for result in client.recommend(KEPT, 100)]
    system.worker.send_signal(signal.SIGKILL)
    system.redis.delete("nearkin:{default}:lease")  # as when it runs out

    state = client.erasure(SECRET, after=client.erase_user(SECRET))
    assert (state.is_done, "no worker" in state.problem) == (False, True)
    neighbours = [result.id for result in client.similar_users(KEPT, 8, "pearson", shrinkage=100)]
    assert (len(neighbours), {SECRET, ""} & set(neighbours)) == (8, set())
    assert "only mine" not in [result.id for result in client.recommend(KEPT, 100)]
    assert {result.source for result in client.recommend(SECRET)} == {"popular"}

    system.serve("worker")
    eventually(lambda: is_done(system, SECRET, 0))
    assert places_with(system, SECRET) == []
    system.serve("recommend", **(addresses := free_addresses(["recommend_address", "recommend_metrics"])))
    with nearkin.Client(addresses["recommend_address"]) as from_checkpoint:
        position = client.write([*OLD, Rating(SECRET, "i1", 2)])
        assert items_of(from_checkpoint, SECRET, after=position) == ["i1"]
        assert from_checkpoint.erasure(SECRET).has_returned


def test_an_erasure_is_not_done_while_a_model_is_missing_or_a_replaced_one_is_stored(system):
    key, position = "nearkin:{default}:fits:ranker", system.client.erase_user(SECRET)
    eventually(lambda: is_done(system, SECRET, position))
    stop(system.worker)
    system.redis.xadd(key, system.redis.xrange(key)[0][1])  # as if the worker died before it dropped the last model
    assert not is_done(system, SECRET, position)
    (worker,) = system.serve("worker")
    eventually(lambda: is_done(system, SECRET, position))
    assert system.redis.xlen(key) == 1

    stop(worker)
    system.redis.delete(key)  # as during a first fit, which may have begun before the erasure
    system.serve("recommend", **(addresses := free_addresses(["recommend_address", "recommend_metrics"])))
    with nearkin.Client(addresses["recommend_address"]) as without_model:
        assert not without_model.erasure(SECRET, after=position).is_done
        system.serve("worker")
        eventually(lambda: without_model.erasure(SECRET).is_done)


def test_a_redis_that_refuses_to_rewrite_its_files_is_reported_until_its_operator_does_it(system):
    system.redis.execute_command("ACL", "SETUSER", "operator", "on", "nopass", "+@all")
    system.redis.execute_command("ACL", "SETUSER", "default", "-bgrewriteaof")
    position = system.client.erase_user(SECRET)
    assert "refused BGREWRITEAOF" in eventually(lambda: system.client.erasure(SECRET, after=position).problem)
    asked = system.run("erase-user", SECRET, "--check")
    assert (asked.returncode, "is not done: erased users are gone from Redis's keys" in asked.stdout) == (1, True)
    assert [place.endswith(".aof") for place in places_with(system, SECRET)] == [True]

    redis.Redis.from_url(system.settings["redis_url"], username="operator", password="any").bgrewriteaof()
    eventually(lambda: is_done(system, SECRET, position))
    assert places_with(system, SECRET) == []


def test_the_commands_and_the_async_client(system):
    merged = system.run("merge-user", VISITOR, SECRET)
    assert (merged.returncode, "has 12 ratings and interactions" in merged.stdout) == (0, True)
    assert f"was merged into {SECRET!r} before" in system.run("merge-user", VISITOR, KEPT).stderr
    assert system.run("history", VISITOR, "-n", 1).stdout.splitlines() == [
        "item  rating  time (UTC)",
        "i0         1  2024-01-01 01:00:00",
    ]
    with grpc.insecure_channel(system.settings["recommend_address"]) as channel:
        page = RecommendServiceStub(channel).History(HistoryRequest(user_id=VISITOR, offset=1, count=2))
    assert (page.user_id, page.total, [entry.item_id for entry in page.entries]) == (SECRET, 12, ["i1", "i10"])
    assert "has not been erased" in system.run("erase-user", SECRET, "--check").stderr
    erased = system.run("erase-user", VISITOR, "--json")
    assert (erased.returncode, json.loads(erased.stdout)["is_done"]) == (0, True)
    assert places_with(system, SECRET, VISITOR) == []

    async def use():
        addresses = system.settings["recommend_address"], system.settings["ingest_address"]
        async with nearkin.AsyncClient(*addresses) as client:
            assert len(await client.history("new", after=await client.merge_user(KEPT, "new"))) == 12
            assert (await client.erasure(KEPT, after=await client.erase_user("new"))).time_micros

    asyncio.run(use())
