"""HTTP/JSON, on real services."""

import gzip
import json
import math
import re
import socket
from random import Random

import numpy as np
import pytest
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

from nearkin import limits
from nearkin.errors import InvalidInputError
from nearkin.gateway.parsing import from_json
from nearkin.gateway.protojson import is_map, to_json
from nearkin.gateway.upstream import RPCS, UNARY_RPCS
from nearkin.v1.catalogue_pb2 import Vector
from nearkin.v1.ingest_pb2 import WriteRequest
from nearkin.v1.recommend_pb2 import RecommendRequest, RecommendResponse
from system import SERVICES, System, free_addresses, total
from web import GATEWAY_PORTS, Caller, path_of


@pytest.fixture(scope="module")
def system(shared_redis, tmp_path_factory):
    settings = {"redis_url": shared_redis.url, "namespace": "http", "alpha": 1} | free_addresses(GATEWAY_PORTS)
    with System(tmp_path_factory.mktemp("http"), **settings) as system:
        system.serve(*SERVICES, "gateway")
        yield system


@pytest.fixture
def caller(system):
    return Caller(system.settings["http_address"])


def rating(user, item):
    return {"userId": user, "itemId": item, "rating": 5}


def test_a_write_shows_in_an_answer_that_equals_grpcs(system, caller):
    events = [rating("ann", "tea"), rating("ann", "thé ☕"), rating("bob", "tea")]
    position = caller.call("Write", {"events": events}).json["position"]
    answer = caller.call("Recommend", {"user_id": "bob", "count": 1, "after": int(position)})
    assert (answer.status, answer.headers["Content-Type"]) == (200, "application/json")
    assert [(each["id"], each["score"]) for each in answer.json["results"]] == [
        (each.id, each.score) for each in system.client.recommend("bob", 1)
    ]
    assert answer.json["results"][0]["id"] == "thé ☕"

    request = RecommendRequest(user_id="bob", count=1).SerializeToString()
    binary = caller.send("POST", path_of("Recommend"), request, {"Content-Type": "application/proto"})
    assert RecommendResponse.FromString(binary.body).results[0].id == "thé ☕"
    assert total(system.settings["gateway_metrics"], "nearkin_http_requests_total", route="Recommend", status="200")


def test_every_unary_rpc_is_served_and_described_and_a_stream_is_refused(caller):
    described = caller.send("GET", "/openapi.json").json
    assert described["paths"].keys() == UNARY_RPCS.keys()
    for path, rpc in RPCS.items():
        answer = caller.call(rpc.name, {})
        assert answer.status in ((200, 400, 404) if path in UNARY_RPCS else (501,)), answer
    schemas = described["components"]["schemas"]
    assert all(
        field["description"] for name in schemas.keys() - {"Error"} for field in schemas[name]["properties"].values()
    )
    assert schemas["RecommendRequest"]["properties"]["after"]["type"] == "string"
    assert "admin role" in described["paths"][path_of("EraseUser")]["post"]["description"]


@pytest.mark.parametrize(
    ("rpc", "body", "headers", "status", "code", "words"),
    [
        ("Recommend", b'{"userId": ', {}, 400, "invalid_argument", "not a valid RecommendRequest"),
        ("Recommend", b"[]", {}, 400, "invalid_argument", "object"),
        ("Recommend", b'{"user": "ann"}', {}, 400, "invalid_argument", "no field 'user'; it has userId"),
        ("Recommend", b'{"userId": 7}', {}, 400, "invalid_argument", "userId"),
        ("Recommend", b'{"userId": "\xff"}', {}, 400, "invalid_argument", "UTF-8"),
        ("Recommend", b'{"scoring": 7}', {}, 400, "invalid_argument", "scoring"),
        pytest.param("Recommend", b'{"a":' * 50_000, {}, 400, "invalid_argument", "recursion", id="deep"),
        ("Recommend", b'{"userId": "a", "count": 1001}', {}, 400, "invalid_argument", "count"),
        ("SimilarItems", b'{"itemId": "none"}', {}, 404, "not_found", "'none'"),
        ("Status", b'{"after": 999999}', {"Connect-Timeout-Ms": "100"}, 504, "deadline_exceeded", ""),
        ("Status", b"{}", {"Connect-Timeout-Ms": "1s"}, 400, "invalid_argument", "Connect-Timeout-Ms"),
        ("Status", b"{}", {"Content-Type": "text/plain"}, 415, "unimplemented", "Content-Type"),
        ("Status", b"\xff", {"Content-Type": "application/proto"}, 400, "invalid_argument", "binary"),
        ("Status", b"{}", {"Content-Encoding": "br"}, 501, "unimplemented", "gzip"),
        ("Status", b"{}", {"Content-Encoding": "gzip"}, 400, "invalid_argument", "gzip"),
        ("Write", b"{", {"Content-Length": str(limits.MESSAGE_BYTES + 1)}, 429, "resource_exhausted", "16 MiB"),
    ],
)
def test_a_wrong_call_gets_connects_status_and_code_and_the_cause(caller, rpc, body, headers, status, code, words):
    answer = caller.send("POST", path_of(rpc), body, {"Content-Type": "application/json"} | headers)
    assert (answer.status, answer.json["code"]) == (status, code)
    assert words in answer.json["message"]


def test_only_posts_to_known_paths_are_calls(caller):
    assert caller.send("GET", path_of("Status")).status == 405
    assert caller.send("POST", "/nearkin.v1.RecommendService/Nothing").status == 404


def test_a_body_may_be_large_chunked_or_compressed_but_not_beyond_the_limit(caller):
    body = json.dumps({"userId": "ann", "exclude": [f"item-{at:040}" for at in range(10_000)]}).encode()
    plain, path = {"Content-Type": "application/json"}, path_of("Recommend")
    packed = plain | {"Content-Encoding": "gzip"}
    assert caller.send("POST", path, iter([body[:5], body[5:]]), plain).status == 200
    assert caller.send("POST", path, gzip.compress(body), packed).status == 200
    spaces = b"{}".ljust(limits.MESSAGE_BYTES)
    for _ in range(3):  # each gives its share of the memory back
        assert caller.send("POST", path_of("Status"), spaces, plain).status == 200
    assert caller.send("POST", path, gzip.compress(spaces + b" ", 1), packed).status == 429


def test_a_caller_that_waits_for_100_continue_gets_it(system):
    host, port = system.settings["http_address"].split(":")
    headers = "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue"
    with socket.create_connection((host, int(port)), 30) as connection:
        connection.sendall(f"POST {path_of('Status')} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"{}")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example:80"},
        {"Origin": "http://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(system, caller, headers):
    before = system.client.status().log_position
    assert caller.call("Write", {"events": [rating("eve", "tea")]}, headers).status == 403
    assert caller.call("History", {"userId": "ann"}, headers).status == 403
    assert system.client.status().log_position == before


@pytest.mark.parametrize("host", ["localhost:8", "[::1]:8", "127.0.0.1"])
def test_its_own_pages_can(caller, host):
    assert caller.call("Status", {}, {"Host": host, "Origin": f"http://{host}"}).status == 200


def random_fields(descriptor, random, depth=0):
    def value(field):
        if field.message_type:
            return random_fields(field.message_type, random, depth + 1)
        choices = {
            field.TYPE_STRING: ["", 'é"\n'],
            field.TYPE_BYTES: [b"", b"\xff\xfe"],
            field.TYPE_BOOL: [False, True],
            field.TYPE_DOUBLE: [0, 0.1, -math.inf, math.inf, math.nan],
            field.TYPE_FLOAT: [0.1, 1e18, -math.inf],
            field.TYPE_UINT64: [0, 2**64 - 1],
            field.TYPE_INT64: [0, -(2**62)],
        }
        return random.choice(choices.get(field.type, [0, 1, 9]))

    def filled(field):
        if is_map(field):
            key, entry = field.message_type.fields
            return {value(key): value(entry)}
        return [value(field), value(field)] if field.is_repeated else value(field)

    return {field.name: filled(field) for field in descriptor.fields if depth < 4 and random.random() < 0.7}


def test_the_json_of_every_message_is_protobufs_own():
    random = Random(1)
    for descriptor in [each for rpc in RPCS.values() for each in (rpc.input_type, rpc.output_type)] * 5:
        kind = GetMessageClass(descriptor)
        message = kind(**random_fields(descriptor, random))
        written = to_json(message)
        assert json.loads(written) == json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
        assert json.loads(to_json(from_json(written, kind))) == json.loads(written)
        theirs = json_format.MessageToJson(message, preserving_proto_field_name=True, use_integers_for_enums=True)
        assert json.loads(to_json(from_json(theirs.encode(), kind))) == json.loads(written)


@pytest.mark.parametrize("last", [0.1, math.inf])
def test_a_long_vector_keeps_its_values_in_the_fewest_digits(last):
    values = np.random.default_rng(1).normal(size=300) * np.logspace(-30, 18, 300)
    vector = Vector(values=[*values, 0, 3, last])
    written = to_json(vector)
    assert json.loads(written)["values"][-3:] == [0, 3, 0.1 if last == 0.1 else "Infinity"]
    assert from_json(written, Vector) == json_format.Parse(written, Vector()) == vector


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (RecommendRequest, {"count": "3", "after": 1e3, "userId": None, "pageToken": "-_8", "scoring": {"days": "7"}}),
        (RecommendRequest, {"selection": {"allow": {}, "filters": [{"min": 0}]}, "scoring": {"order": 1}}),
        (WriteRequest, {"events": [{"interaction": {}, "rating": None, "timeMicros": 0}]}),
    ],
)
def test_other_spellings_are_read_as_protobuf_reads_them(kind, fields):
    assert from_json(json.dumps(fields).encode(), kind) == json_format.ParseDict(fields, kind())


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        (WriteRequest, {"events": [{}, {"interaction": ""}]}, "events[1].interaction must be an object, not ''"),
        (WriteRequest, {"events": [{"rating": True}]}, "events[0].rating must be a number, not true"),
        (WriteRequest, {"events": [{"rating": 10**400}]}, "not a valid WriteRequest"),
        (WriteRequest, {"events": [{"rating": 1, "interaction": {}}]}, "rating or interaction, not both"),
        (WriteRequest, {"events": [{"timeMicros": "2025-01-01"}]}, "timeMicros must be a whole number"),
        (RecommendRequest, {"userId": "a", "user_id": "b"}, "userId or user_id, not both"),
        (RecommendRequest, {"userId": "\ud800"}, "not a valid RecommendRequest"),
        (Vector, {"values": [0.5, True]}, "values[1] must be a number, not true"),
        (Vector, {"values": [0.5, 1, -1e39]}, "values[2] must be a number within"),
        (RecommendRequest, {"after": -1}, "after must be from 0 to"),
        (RecommendRequest, {"pageToken": "!!"}, "pageToken must be in base64"),
        (RecommendRequest, {"scoring": {"order": "best"}}, "scoring.order must be one of ORDER_UNSPECIFIED"),
        (RecommendRequest, {"scoring": {"weights": {"a": None}}}, "scoring.weights['a'] must be a number, not null"),
    ],
)
def test_a_wrong_value_is_refused_with_its_place(kind, fields, cause):
    with pytest.raises(InvalidInputError, match=re.escape(cause)):
        from_json(json.dumps(fields).encode(), kind)
