"""The gateway with tokens and TLS, without its services, and under `nearkin up`."""

import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import pytest
import trustme

from nearkin.gateway.upstream import UNARY_RPCS
from nearkin.runtime.access import ROLES, Role
from nearkin.settings import Settings, split_address
from system import System, eventually, free_addresses, stop
from web import GATEWAY_PORTS, Caller

TOKENS = {role: role * 8 for role in ("read", "write", "admin")}
TOKEN_SETTINGS = {f"{role}_tokens": token for role, token in TOKENS.items()}
EVENTS = {"events": [{"userId": "ann", "itemId": "tea", "rating": 5}]}


@pytest.fixture
def system(tmp_path, namespace):
    with System(tmp_path, **namespace, **free_addresses(GATEWAY_PORTS)) as system:
        system.address = system.settings["http_address"]
        yield system


def test_roles_apply_and_the_gateway_never_lends_its_own_token(system):
    system.serve("ingest", "recommend", **TOKEN_SETTINGS)
    other = free_addresses(GATEWAY_PORTS)
    system.serve("gateway", token=TOKENS["admin"], **TOKEN_SETTINGS)
    system.serve("gateway", token=TOKENS["admin"], **other)  # it knows no tokens, so only the services can refuse
    for address in system.address, other["http_address"]:
        for rpc in UNARY_RPCS.values():
            for token in None, "unknown" * 3, "é" * 16:
                refused = Caller(address, token).call(rpc.name, {})
                assert (refused.status, refused.json["code"]) == (401, "unauthenticated")
            for role, token in TOKENS.items():
                status = Caller(address, token).call(rpc.name, {}).status
                assert status in ((403,) if Role[role] < ROLES[rpc.name] else (200, 400, 404)), (rpc.name, role)
    assert Caller(system.address).send("GET", "/openapi.json").status == 401
    assert Caller(system.address, TOKENS["read"]).call("Status", {}, {"Host": "shop.example"}).status == 200


def test_the_console_keeps_to_the_gateways_roles_where_the_services_have_no_tokens(system):
    system.serve("recommend")
    system.serve("gateway", **TOKEN_SETTINGS)
    headers = {"Origin": f"http://{system.address}"}
    forms = {"/scenarios/edit": "save=&name=home&variants.0.more=", "/scenarios/delete": "name=home"}
    for role, status in ("read", 403), ("write", 403), ("admin", 303):
        for path, form in forms.items():
            assert Caller(system.address, TOKENS[role]).send("POST", path, form, headers).status == status, role


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"http_address": "0.0.0.0:0"}, "anyone who can reach"),
        ({"http_address": "0.0.0.0:0"} | TOKEN_SETTINGS, "in clear text"),
    ],
)
def test_it_does_not_open_beyond_loopback_without_tokens_and_tls(system, settings, cause):
    result = system.run("serve", "gateway", **settings)
    assert result.returncode == 1
    assert cause in result.stderr


def issue(folder, authority):
    """Writes the files of a certificate for loopback, and gives their settings."""
    issued = authority.issue_cert("127.0.0.1")
    pems = {"tls_ca": authority.cert_pem, "tls_cert": issued.cert_chain_pems[0], "tls_key": issued.private_key_pem}
    for name, pem in pems.items():
        pem.write_to_path(folder / name)
    return {name: folder / name for name in pems}


def context_of(authority, is_certified):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    if is_certified:
        authority.issue_cert("caller.test").configure_cert(context)
    return context


def test_with_tls_it_serves_https_and_trusts_services_that_have_its_own_certificate(system):
    files = issue(system.directory, authority := trustme.CA())
    system.serve("ingest", "gateway", tls_cert=files["tls_cert"], tls_key=files["tls_key"])
    assert Caller(system.address, tls=context_of(authority, False)).call("Write", EVENTS).status == 200
    with pytest.raises(ConnectionError):
        Caller(system.address).call("Write", EVENTS)


def test_mutual_tls_admits_only_certified_callers_and_follows_renewed_files(system):
    old, new = trustme.CA(), trustme.CA()
    files = issue(system.directory, old)
    ingest, _ = system.serve("ingest", "gateway", **files)
    assert Caller(system.address, tls=context_of(old, True)).call("Write", EVENTS).status == 200
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Caller(system.address, tls=context_of(old, False)).call("Write", EVENTS)

    stop(ingest)
    system.serve("ingest", **issue(system.directory, new))
    eventually(lambda: Caller(system.address, tls=context_of(new, True)).call("Write", EVENTS).status == 200)
    outdated = context_of(old, True)
    new.configure_trust(outdated)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Caller(system.address, tls=outdated).call("Write", EVENTS)


def test_it_names_a_missing_service_and_retries_queries_but_no_write(system):
    (gateway,) = system.serve("gateway")
    caller, calls = Caller(system.address), []
    missing = caller.call("Status", {})
    assert missing.status == 503
    assert "no recommend service answers" in missing.json["message"]

    def refuse(request, context):
        calls.append(request)
        context.abort(grpc.StatusCode.UNAVAILABLE, "not now")

    server = grpc.server(ThreadPoolExecutor(2))
    for name, rpc in ("ingest", "Write"), ("recommend", "Popular"):
        handlers = {rpc: grpc.unary_unary_rpc_method_handler(refuse)}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(f"nearkin.v1.{name.title()}Service", handlers)]
        )
        server.add_insecure_port(system.settings[f"{name}_address"])
    server.start()
    system.callback(server.stop, 0)
    assert caller.call("Write", EVENTS).json == {"code": "unavailable", "message": "not now"}
    assert len(calls) == 1
    eventually(lambda: caller.call("Popular", {}).json["message"] == "not now")
    calls.clear()  # that call may have connected only for its last attempt
    caller.call("Popular", {})
    assert len(calls) > 1
    assert stop(gateway) == 0


def test_up_takes_free_ports_if_the_defaults_are_taken_but_not_if_one_was_asked_for(tmp_path):
    with System(tmp_path, **TOKEN_SETTINGS) as system, ExitStack() as taken:
        defaults = Settings().http_address, Settings().gateway_metrics
        for address in defaults:
            with suppress(OSError):
                taken.enter_context(socket.create_server(split_address(address)))
        up = system.start("up")
        (address,) = eventually(lambda: re.findall(r"http://([\d.:]+)/", up.output()))
        assert address != defaults[0]
        assert Caller(address).call("Write", EVENTS).status == 401
        assert Caller(address, TOKENS["write"]).call("Write", EVENTS).status == 200
        assert stop(up) == 0

        busy = taken.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        refused = system.run("up", "--http-address", f"127.0.0.1:{busy}")
        assert refused.returncode == 1
        assert f"cannot listen on 127.0.0.1:{busy}" in refused.stderr
