"""The three services as processes, over real gRPC and a real Redis."""

import asyncio
import json
import math
import time
from random import Random

import grpc
import numpy as np
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import nearkin
import samples
from nearkin import Rating, Result, cpu, errors
from nearkin.v1 import ingest_pb2, ingest_pb2_grpc, recommend_pb2, recommend_pb2_grpc
from nearkin.v1.ingest_pb2 import Event
from system import System, eventually, http, settled, total

SETTINGS = {"k": 8, "alpha": 0.45, "scale": "-1:5"}


@pytest.fixture(scope="module")
def system(shared_redis, tmp_path_factory):
    directory = tmp_path_factory.mktemp("services")
    with System(directory, redis_url=shared_redis.url, namespace="services", **SETTINGS) as system:
        system.serve("ingest", "worker", "recommend")
        system.channels = {
            name: system.enter_context(grpc.insecure_channel(system.settings[f"{name}_address"]))
            for name in ("ingest", "recommend")
        }
        system.ingest = ingest_pb2_grpc.IngestServiceStub(system.channels["ingest"])
        yield system


def test_the_services_give_the_answers_of_the_library_through_any_history(tmp_path, namespace):
    random = Random(1)
    path = samples.write_csv(tmp_path / "ratings.csv", samples.events(random, 1500))
    with System(tmp_path, **namespace, **SETTINGS, maintain="item-pearson:5") as own:
        own.serve("ingest", "worker", "recommend")
        client, model = own.client, nearkin.Recommender.from_file(path, **SETTINGS)
        position = client.import_file(path)
        # The last round makes interactions the majority, and so user cosine takes Pearson's place.
        for kinds in (
            {"count": 1},
            {"count": 30, "removals": 0.4},
            {"count": 5000, "items": 900, "interactions": 1},
            {},
        ):
            settled(client, position)
            users = [f"u{at}" for at in range(42)]
            for options in ({}, {"alpha": 0.1}, {"method": "user-pearson"}, {"method": "item-pearson", "shrinkage": 5}):
                assert client.recommend_batch(users, **options) == model.recommend_batch(users, **options)
            for ask in (
                lambda api: api.recommend("u1", 30, "item-cosine", exclude=["i0"]),
                lambda api: api.similar_items("i1", 5),
                lambda api: api.similar_items("i1", 20, "pearson"),
                lambda api: api.similar_users("u1"),
                lambda api: api.popular(),
            ):
                assert ask(client) == ask(model) != []
            assert [finding.differing for finding in client.verify()] == [0, 0, 0]
            if kinds:
                events = samples.events(random, **kinds, seconds=10**6)
                position, _ = client.write(events), model.write(events)
        assert "user-cosine" in client.recommend("u1").model_version


def test_when_the_users_outgrow_their_lists_every_query_still_gives_the_answer_of_the_library(tmp_path, namespace):
    random = Random(2)
    few = samples.events(random, 1500, users=300, interactions=1)
    with System(tmp_path, **namespace, alpha=0.5) as own:
        own.serve("ingest", "worker", "recommend")
        client, model = own.client, nearkin.Recommender(alpha=0.5)
        visitors = [nearkin.Interaction(f"v{at}", f"i{at % 900}", time=few[0].time) for at in range(30_000)]
        for parts, kinds in ([few], 2), ([visitors[at : at + 5000] for at in range(0, 30_000, 5000)], 1):
            position = [(model.write(part), client.write(part))[1] for part in parts][-1]
            settled(client, position)
            assert len(client.status().lists) == kinds
            users = [f"u{at}" for at in range(300)]
            for options in {}, {"method": "user-cosine"}:
                assert client.recommend_batch(users, **options) == model.recommend_batch(users, **options)
            assert client.similar_users("u1", after=position) == model.similar_users("u1") != []


def test_an_answer_after_a_position_reflects_that_write(system):
    client = system.client
    for step in range(10):
        position = client.write([Rating(f"pair{step}", f"left{step}", 4), Rating(f"pair{step}", f"right{step}", 2)])
        answer = client.similar_items(f"left{step}", 1, "cosine", after=position)
        assert answer == [Result(f"right{step}", 1, "item-cosine")]
        assert answer.position >= position
        position = client.rate(f"fan{step}", f"left{step}", 5)
        assert client.recommend(f"fan{step}", 1, "item-cosine", after=position)[0].id == f"right{step}"


def test_a_position_that_never_comes_exceeds_the_deadline(system):
    with nearkin.Client(system.settings["recommend_address"], timeout=1) as client, pytest.raises(errors.DeadlineError):
        client.popular(after=10**9)


def test_a_write_after_an_acknowledgement_wins_over_the_whole_batch(system):
    for step in range(5):
        events = [Event(user_id="bulk", item_id="filler", rating=1)] * 9_999
        system.ingest.Write(
            ingest_pb2.WriteRequest(events=[*events, Event(user_id="bulk", item_id="last", rating=step)])
        )
        position = system.client.remove("bulk", "last")
        with pytest.raises(errors.NotFoundError):
            system.client.similar_items("last", after=position)


def test_of_two_events_without_times_in_a_batch_the_second_wins(system):
    events = [Event(user_id="quick", item_id=item, rating=rating) for item, rating in [("q1", 5), ("q2", 3), ("q1", 4)]]
    events += [Event(user_id="other", item_id="q1", rating=3), Event(user_id="other", item_id="q3", interaction={})]
    events += [Event(user_id="other", item_id="q3", removal={})]
    position = system.ingest.Write(ingest_pb2.WriteRequest(events=events)).position
    request = recommend_pb2.SimilarItemsRequest(item_id="q1", method="cosine", after=position)
    results = recommend_pb2_grpc.RecommendServiceStub(system.channels["recommend"]).SimilarItems(request).results
    assert [(result.id, result.score) for result in results if result.score > 0] == [("q2", pytest.approx(0.8))]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"user_id": ""}, "events[1].user_id is empty"),
        ({"item_id": "é" * 129}, "events[1].item_id is longer than 256 bytes"),
        ({"rating": math.nan}, "events[1].rating nan is not a finite number"),
        ({"rating": -math.inf}, "events[1].rating -inf is not a finite number"),
        ({"rating": 5.5}, "events[1].rating 5.5 is off the scale -1:5"),
        ({"rating": None}, "events[1].kind is missing"),
        ({"rating": None, "interaction": {"weight": -1}}, "events[1].interaction.weight -1 is not from 0"),
        ({"rating": None, "removal": {"slot": 9}}, "events[1].removal.slot 9 is unknown"),
        ({"time_micros": (time.time_ns() // 1000) + 3600 * 10**6}, "events[1].time_micros is more than 120 s in the"),
        ({"time_micros": int(time.time())}, "events[1].time_micros is before 1973; is it in seconds"),
        (10_001, "at most 10,000, not 10,001"),
        (0, "no events"),
    ],
)
def test_a_bad_batch_is_named_and_none_of_it_is_stored(system, fields, message):
    good = {"user_id": "ann", "item_id": "a", "rating": 3}
    events = [good] * fields if isinstance(fields, int) else [good, good | fields]
    before = system.client.status().log_position
    with pytest.raises(grpc.RpcError) as caught:
        system.ingest.Write(ingest_pb2.WriteRequest(events=events))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert message in caught.value.details()
    assert system.client.status().log_position == before


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"users": np.uint32(1).tobytes()}, "user_id refers to id 1 of 1"),
        ({"items": b"abc"}, "not a multiple"),
        ({"values": b""}, "differ in length"),
        ({"kinds": b"\x07"}, "kind 7 is unknown"),
        ({"times": np.int64(-(2**62)).tobytes()}, "row number of a named source"),
        ({"user_ids": ["ann", ""]}, "user_ids[1]"),
    ],
)
def test_a_malformed_import_is_refused(system, fields, message):
    good = {"user_ids": ["ann"], "item_ids": ["a"], "kinds": b"\0", "times": bytes(8)}
    good |= dict.fromkeys(["users", "items", "values"], bytes(4))
    with pytest.raises(grpc.RpcError) as caught:
        system.ingest.Import(ingest_pb2.ImportRequest(**good | fields))
    assert (caught.value.code(), message in caught.value.details()) == (grpc.StatusCode.INVALID_ARGUMENT, True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda client: client.similar_items("nothing"), errors.NotFoundError, "item 'nothing'"),
        (lambda client: client.recommend("a", method="item-pearson"), errors.SetupError, "NEARKIN_MAINTAIN"),
        (lambda client: client.recommend("a", method="x" * 10**5), errors.InvalidInputError, "unknown method"),
        (
            lambda client: client.recommend_batch(range(10_001), 1),
            errors.InvalidInputError,
            "user_ids must have 0 to 10,000",
        ),
        (lambda client: client.recommend_batch(range(200), 1000), errors.InvalidInputError, "100,000 results"),
        (lambda client: client.recommend_batch(range(300), 1, "user-pearson"), errors.SetupError, "at most 256"),
    ],
)
def test_a_bad_query_is_named(system, call, error, message):
    with pytest.raises(error, match=message):
        call(system.client)


@pytest.mark.parametrize("wrong", [9, "nine"])  # refused by ingest, and by the client itself
def test_a_stream_stores_batches_in_order_up_to_a_bad_one(system, wrong):
    before, positions = system.client.status().log_position, []
    batches = ([Rating("streamer", "s", rating)] for rating in (1, 2, wrong, 3))
    with pytest.raises(errors.InvalidInputError, match=r"events\[0\]"):
        positions.extend(system.client.write_stream(batches))
    assert positions == [before + 1, before + 2]
    assert system.client.status().log_position == before + 2


def test_the_async_client_writes_and_asks(system):
    async def batches():
        yield [Rating("async", "one", 5)]
        yield [nearkin.Interaction("async", "two")]

    async def use():
        async with nearkin.AsyncClient(
            system.settings["recommend_address"], system.settings["ingest_address"]
        ) as client:
            first, second = [position async for position in client.write_stream(batches())]
            third = await client.rate("async fan", "one", 4)
            assert first < second < third <= (await client.status(after=third)).position
            assert (await client.recommend("async fan", 1, after=third))[0].id == "two"
            with pytest.raises(errors.NotFoundError):
                await client.similar_users("nobody")

    asyncio.run(use())


@pytest.mark.parametrize(("name", "method"), [("ingest", "WriteStream"), ("recommend", "SimilarItems")])
def test_health_and_reflection_answer(system, name, method):
    channel, service = system.channels[name], f"nearkin.v1.{name.title()}Service"
    response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
    assert response.status == response.SERVING
    assert (
        method in DescriptorPool(ProtoReflectionDescriptorDatabase(channel)).FindServiceByName(service).methods_by_name
    )


def test_each_service_has_probes_and_metrics(system):
    def metric(service, name, **labels):
        return total(system.settings[f"{service}_metrics"], name, **labels)

    stored, calls = (
        metric("ingest", "nearkin_events_total", outcome="stored"),
        metric("recommend", "nearkin_rpc_calls_total", rpc="Popular", code="OK"),
    )
    position = system.client.write([Rating("m", "x", 1), Rating("m", "y", 2)])
    system.client.popular(after=position)
    assert metric("ingest", "nearkin_events_total", outcome="stored") == stored + 2
    assert metric("recommend", "nearkin_rpc_calls_total", rpc="Popular", code="OK") == calls + 1
    assert eventually(lambda: metric("worker", "nearkin_list_position", list="item-cosine/k8") == position)
    for service in ("ingest", "worker", "recommend"):
        assert [http(system.settings[f"{service}_metrics"], path)[0] for path in ("/livez", "/readyz", "/x")] == [
            200,
            200,
            404,
        ]


def test_status_names_the_instruction_set(system):
    status = system.client.status()
    assert status.instruction_set == status.worker_instruction_set == cpu.instruction_sets()[0]
    assert not status.problems


def test_a_service_refuses_a_port_in_use_and_an_open_address(system):
    taken = system.run("serve", "recommend", recommend_metrics="127.0.0.1:0")
    open_to_all = system.run("serve", "ingest", ingest_metrics="127.0.0.1:0", ingest_address="0.0.0.0:0")
    assert (taken.returncode, open_to_all.returncode) == (1, 1)
    assert json.loads(taken.stderr)["message"].startswith("cannot listen on 127.0.0.1:")
    assert "allow_anonymous" in open_to_all.stderr
