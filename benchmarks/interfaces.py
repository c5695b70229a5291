"""What every feature costs through every interface, on a tiny input, a real one, and one ten times larger.

A cell has a time for each input. "First" is the first call, and the column after it has the median of the later ones.
HTTP counts only the time from sending the JSON to having read the answer.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf.message_factory import GetMessageClass

import nearkin
from benchmarks import inputs
from benchmarks.cluster import free_address, free_addresses
from benchmarks.features import LOADS, QUERIES, WRITES, Feature
from benchmarks.inputs import Input
from nearkin.gateway.parsing import from_json
from nearkin.gateway.protojson import to_json
from nearkin.gateway.upstream import UNARY_RPCS

LIBRARY, GRPC, HTTP, COMMAND, FROM = "Library", "gRPC", "HTTP", "Command", "With `--from`"
COLUMNS = (f"{LIBRARY}, first", LIBRARY, f"{GRPC}, first", GRPC, HTTP, COMMAND, FROM)
HEADINGS = ("Milliseconds on each input", *COLUMNS)
NEARKIN = (sys.executable, "-m", "nearkin")
_ROUTES = {rpc.name: (path, GetMessageClass(rpc.output_type)) for path, rpc in UNARY_RPCS.items()}

Clock: TypeAlias = Callable[[], float]
Cost: TypeAlias = tuple[str, str, float]  # a feature, a column and seconds


def timed(job: Callable[[], object], clock: Clock = time.perf_counter) -> float:
    start = clock()
    job()
    return clock() - start


def repeated(job: Callable[[], object], clock: Clock = time.perf_counter) -> float:
    """The median of the calls that fit into a short time. Up to three get longer, since one may collect garbage."""
    start, times = time.monotonic(), [timed(job, clock)]
    while time.monotonic() - start < (0.3 if len(times) < 3 else 0.05):
        times.append(timed(job, clock))
    return statistics.median(times)


def first_and_later(name: str, column: str, job: Callable[[], object]) -> Iterator[Cost]:
    yield name, f"{column}, first", timed(job)
    yield name, column, repeated(job)


def wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 600
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def command(*arguments: object, **variables: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([*NEARKIN, *map(str, arguments)], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, (arguments, done.stderr)
    return time.perf_counter() - start, done.stdout


def checked_command(feature: Feature, data: Input, answer: Any, run: Callable[..., tuple[float, str]]) -> float:
    """Where the call gave a list, the command must print the same one."""
    arguments = data.arguments(feature.command)
    if not isinstance(answer, nearkin.Answer):
        return run(*arguments)[0]
    seconds, printed = run(*arguments, "--json")
    assert [each["id"] for each in json.loads(printed)["results"]] == [each.id for each in answer], feature.name
    return seconds


class HttpClient(nearkin.Client):
    """Makes the client's unary calls as JSON, through the gateway."""

    def __init__(self, address: str) -> None:
        self._connection, self._seconds = HTTPConnection(address), 0.0

    def clock(self) -> float:
        """Runs only during a call, so that this client's own conversions do not count."""
        return self._seconds

    def _call(self, rpc: str, request: Any, convert: Callable[[Any], Any] = lambda response: response) -> Any:
        (path, kind), sent = _ROUTES[rpc], to_json(request)
        start = time.perf_counter()
        self._connection.request("POST", path, sent, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        body = response.read()
        self._seconds += time.perf_counter() - start
        assert response.status == 200, body
        return convert(from_json(body, kind))

    def close(self) -> None:
        self._connection.close()


class Up(ExitStack):
    """`nearkin up` on free ports, and its clients."""

    def __init__(self, directory: Path, *arguments: object) -> None:
        super().__init__()
        variables, start = free_addresses() | {"NEARKIN_HTTP_ADDRESS": free_address()}, time.perf_counter()
        process = subprocess.Popen(
            [*NEARKIN, "up", "--data-dir", directory, *map(str, arguments)],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.enter_context(process)
        self.callback(process.terminate)
        assert b"ready" in process.stdout.readline()
        self.seconds_to_ready = time.perf_counter() - start
        self.command = partial(command, **variables)
        addresses = variables["NEARKIN_RECOMMEND_ADDRESS"], variables["NEARKIN_INGEST_ADDRESS"]
        self.client = self.enter_context(nearkin.Client(*addresses, timeout=120))
        self.http = self.enter_context(closing(HttpClient(variables["NEARKIN_HTTP_ADDRESS"])))

    def is_settled(self) -> bool:
        state = self.client.status()
        are_lists_current = all(each.position >= state.log_position for each in state.lists)
        return are_lists_current and not any(fit.is_due for fit in state.fits)


def in_process(data: Input) -> Iterator[Cost]:
    model, saved = nearkin.Recommender(), data.folder / "saved.nearkin"
    for feature in LOADS:
        yield feature.name, f"{LIBRARY}, first", timed(partial(feature.call, model, data))
    for feature in QUERIES:
        yield from first_and_later(feature.name, LIBRARY, partial(feature.call, model, data))
    yield from first_and_later("save", LIBRARY, partial(model.save, saved))
    yield from first_and_later("load, to an answer", LIBRARY, lambda: model.load(saved).recommend(data.user))
    for feature in QUERIES:
        if feature.is_timed_with_from:
            answer = feature.call(model, data)
            yield feature.name, FROM, checked_command(feature, data, answer, lambda *a: command(*a, "--from", saved))
    for feature in WRITES:
        yield from first_and_later(feature.name, LIBRARY, partial(feature.call, model, data))
    expiring = model.load(saved, retention_days=data.retention_days)
    for name, job in {
        "erase": lambda: model.erase_user(data.user),
        "expire a tenth": lambda: expiring.list_users(1),
        "import a backup": lambda: model.from_file(data.folder / "backup"),
    }.items():
        yield name, f"{LIBRARY}, first", timed(job)


def until_served(load: Feature, api: nearkin.Client, data: Input) -> None:
    api.list_users(1, after=load.call(api, data))


def loads(data: Input, up: Up) -> Iterator[Cost]:
    """gRPC fills the system, and the others store the same again. Commands also wait a while for the fits."""
    for feature in LOADS:
        yield feature.name, f"{GRPC}, first", timed(partial(until_served, feature, up.client, data))
    yield "all lists and fits", f"{GRPC}, first", timed(partial(wait_until, up.is_settled))
    for feature in LOADS:
        yield feature.name, HTTP, timed(partial(until_served, feature, up.http, data), up.http.clock)
        yield feature.name, COMMAND, up.command(*data.arguments(feature.command))[0]
    wait_until(up.is_settled)


def served(feature: Feature, data: Input, up: Up) -> Iterator[Cost]:
    by_grpc, by_http = partial(feature.call, up.client, data), partial(feature.call, up.http, data)
    yield from first_and_later(feature.name, GRPC, by_grpc)
    answer = by_grpc()
    if feature.has_http:
        assert feature not in QUERIES or by_http() == answer, feature.name
        yield feature.name, HTTP, repeated(by_http, up.http.clock)
    if feature.command:
        yield feature.name, COMMAND, checked_command(feature, data, answer, up.command)


def with_services(data: Input) -> Iterator[Cost]:
    status = Feature("status", lambda api, _: api.status(), "status")
    with Up(data.folder / "data") as up:
        yield "up, empty", COMMAND, up.seconds_to_ready
        yield from loads(data, up)
        for feature in *QUERIES, status, *WRITES:
            if feature.is_served:
                yield from served(feature, data, up)
        yield "verify", COMMAND, up.command("verify")[0]
        yield "erase", f"{GRPC}, first", timed(lambda: up.client.popular(after=up.client.erase_user(data.users[1])))
        yield "erase, until in no stored byte", COMMAND, up.command("erase-user", data.user)[0]
    with Up(data.folder / "data", "--retention-days", data.retention_days) as up:
        yield "up, on stored data", COMMAND, up.seconds_to_ready
        seconds = timed(partial(wait_until, lambda: up.client.status().HasField("expired_until_micros")))
        yield "up, until a tenth has expired", COMMAND, up.seconds_to_ready + seconds
        yield "stop", COMMAND, timed(up.close)


def milliseconds(seconds: float) -> str:
    return f"{float(f'{1e3 * seconds:.2g}'):,g}"


def run() -> Iterator[str]:
    table: dict[str, dict[str, list[str]]] = {}
    for ratings, catalogue in inputs.files():
        with tempfile.TemporaryDirectory() as folder:
            data = Input(ratings, catalogue, Path(folder))
            for feature, column, seconds in chain(in_process(data), with_services(data)):
                table.setdefault(feature, {}).setdefault(column, []).append(milliseconds(seconds))
    for feature, cells in table.items():
        yield f"| {feature} | {' | '.join(' / '.join(cells.get(column, [])) for column in COLUMNS)} |"
