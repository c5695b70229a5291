"""Requests with so many ids that the service reads them on a thread, and keeps them packed."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import grpc
import pytest
from google.protobuf.message import DecodeError

import nearkin
import samples
from nearkin import Rating, errors
from nearkin.runtime.large_requests import LARGE_BYTES, LargeRequest
from nearkin.v1 import recommend_pb2 as pb
from system import System

UNKNOWN = [f"nö such {number}" for number in range(LARGE_BYTES // 8)]


def parsed(content):
    return LargeRequest(pb.RecommendRequest.DESCRIPTOR, content).parsed()


def test_a_long_list_is_taken_out_as_protobuf_would_read_it():
    first = pb.RecommendRequest(user_id="u", selection={"allow": {"ids": ["a", "", "ü" * 200]}, "allow_seen": True})
    second = pb.RecommendRequest(count=3, exclude=["x"], selection={"allow": {"ids": ["a b"]}, "explore": 0.5})
    content = first.SerializeToString() + second.SerializeToString()  # protobuf merges the two
    whole, (rest, lists) = pb.RecommendRequest.FromString(content), parsed(content)
    assert list(lists["allow"]) == whole.selection.allow.ids
    del whole.selection.allow.ids[:]
    assert rest == whole
    empty = pb.RecommendRequest(selection={"allow": {}})
    assert parsed(empty.SerializeToString()) == (empty, {})


def test_what_protobuf_refuses_is_refused():
    content = pb.RecommendRequest(selection={"allow": {"ids": ["ab", "cd"]}}).SerializeToString()
    half_a_character_each = content.replace(b"b", b"\xc3").replace(b"c", b"\xbc")
    for wrong in content[:-1], content + b"\x07", half_a_character_each:
        for parse in parsed, pb.RecommendRequest.FromString:
            with pytest.raises(DecodeError):
                parse(wrong)


def test_large_requests_get_the_answers_of_small_ones(tmp_path, namespace):
    with System(tmp_path, **namespace) as system:
        system.serve("ingest", "worker", "recommend")
        client, few = system.client, ["i1", "i2", "i3", "i5", "i8", "i13", "unmet"]
        client.set_scenario(nearkin.Scenario("home", [nearkin.Variant("a", method="popular", allow=few[1:])]))
        after = client.write(samples.events(Random(1), 400))
        for ask in (
            lambda allow: client.recommend("u1", 3, "item-cosine", allow=allow, allow_seen=True, after=after),
            lambda allow: client.recommend("u1", scenario="home", allow=allow, allow_seen=True),
            lambda allow: client.rank("u1", ["i1", "i4", "unmet", "other"], "item-cosine", allow=allow),
            lambda allow: client.similar_items("i4", allow=allow),
            lambda allow: client.popular(allow=allow),
            lambda allow: client.recommend_batch(["u1", "u2"], 3, "popular", allow=allow, allow_seen=True)[1],
        ):
            assert list(ask(UNKNOWN + few)) == list(ask(few)) != []
        assert not client.popular(allow=UNKNOWN)

        users = ["u1", "u2", "u3", "nobody", "u1", "u4", "u5"]
        small = client.predict_batch(users, few, "item-cosine")
        assert client.predict_batch(users * 2000, few * 2000, "item-cosine") == small * 2000
        assert client.predict_batch([], [], "baseline") == []

        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(client.popular, allow=[*UNKNOWN, "later"], after=after + 1)
            client.write([Rating("u1", "later", 5)])
            assert [each.id for each in waiting.result()] == ["later"]

        with grpc.insecure_channel(system.settings["recommend_address"]) as channel:
            call = channel.unary_unary("/nearkin.v1.RecommendService/BatchPredict")
            for user_ids, message in ([*UNKNOWN[1:], ""], "user_ids: an id must be"), (UNKNOWN[1:], "each pair needs"):
                with pytest.raises(grpc.RpcError, match=message):
                    call(pb.BatchPredictRequest(user_ids=user_ids, item_ids=UNKNOWN).SerializeToString())
            with pytest.raises(grpc.RpcError, match="not a valid BatchPredictRequest"):
                call(pb.BatchPredictRequest(user_ids=UNKNOWN).SerializeToString()[:-1])
        with pytest.raises(errors.InvalidInputError, match="unknown method"):
            client.recommend("u1", method="none", allow=UNKNOWN)
