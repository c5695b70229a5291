"""Real processes for tests: Redis, single services and `nearkin up`."""

import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from random import Random

import psutil
from prometheus_client.parser import text_string_to_metric_families

import nearkin
import samples
from nearkin.errors import NearkinError, UnavailableError

COMMAND = [sys.executable, "-m", "nearkin"]
SERVICES = ("ingest", "worker", "recommend")
PORTS = ["recommend_address", "ingest_address", "recommend_metrics", "ingest_metrics", "worker_metrics"]


def free_addresses(names=PORTS):
    """Each of pytest's processes has its own share of the ports, which are free until a service binds them."""
    number = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    processes, ports = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), []
    with ExitStack() as stack:
        while len(ports) < len(names):
            port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            if port // 2 % processes == number:  # Linux gives only odd ones
                ports.append(port)
    return {name: f"127.0.0.1:{port}" for name, port in zip(names, ports, strict=True)}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def once_accepted(act, refusal=NearkinError):
    def attempt():
        with suppress(refusal):
            return act()

    return eventually(attempt)


def settled(client, position):
    eventually(lambda: all(each.position >= position for each in client.status().lists))


def http(address, path):
    """The status and the body, or (0, "") if nothing listens."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, ""
    except OSError:
        return 0, ""


def series(address, name, **labels):
    """The samples of a metric that have these labels."""
    found = (each for family in text_string_to_metric_families(http(address, "/metrics")[1]) for each in family.samples)
    return [each for each in found if each.name == name and labels.items() <= each.labels.items()]


def total(address, name, **labels):
    return sum(each.value for each in series(address, name, **labels))


class System(ExitStack):
    """Settings with free ports, and the processes that were started with them."""

    def __init__(self, directory, **settings):
        super().__init__()
        self.directory = directory
        self.settings = free_addresses() | settings
        self.client = self.enter_context(
            nearkin.Client(self.settings["recommend_address"], self.settings["ingest_address"])
        )

    def variables(self, **changes):
        settings = self.settings | changes
        return os.environ | {f"NEARKIN_{name.upper()}": str(value) for name, value in settings.items()}

    def run(self, *arguments, stdin=None, **changes):
        command, variables = [*COMMAND, *map(str, arguments)], self.variables(**changes)
        return subprocess.run(
            command, env=variables, cwd=self.directory, input=stdin, capture_output=True, text=True, timeout=60
        )

    def start(self, *arguments, **changes):
        log = self.directory / f"{time.monotonic_ns()}.log"
        with log.open("w") as output:
            command, variables = [*COMMAND, *map(str, arguments)], self.variables(**changes)
            process = psutil.Popen(command, env=variables, cwd=self.directory, stdout=output, stderr=output)
        process.output = log.read_text
        self.callback(stop, process)
        return process

    def up(self, *arguments, has_gateway=True):
        any_port = {name: self.settings.get(name, "127.0.0.1:0") for name in ("http_address", "gateway_metrics")}
        process = self.start("up", *arguments, **(any_port if has_gateway else {}))
        eventually(lambda: "is ready" in process.output() or process.poll() is not None)
        assert process.poll() is None, f"exit code {process.returncode}: {process.output()}"
        return process

    def serve(self, *services, **changes):
        processes = [self.start("serve", service, **changes) for service in services]
        for service, process in zip(services, processes, strict=True):
            address = (self.settings | changes)[f"{service}_metrics"]
            eventually(lambda: http(address, "/readyz")[0] == 200 or process.poll() is not None)  # noqa: B023
            assert process.poll() is None, f"exit code {process.returncode}: {process.output()}"
        return processes

    def complains_of(self, words):
        return any(words in problem for problem in self.client.status().problems)


class Mirrored(System):
    """A system beside a library model that gets the same writes. `begin` starts it, with some data."""

    def __init__(self, directory, redis_url):
        settings = {"k": 8, "alpha": 0.5}
        super().__init__(directory, redis_url=redis_url, **settings)
        self.model, self._random = nearkin.Recommender(**settings), Random(1)

    def begin(self):
        self.ingest, self.worker, self.recommend = self.serve(*SERVICES)
        self.write(1000)
        self.assert_served()

    def write(self, count):
        """As a producer would, until Redis is there to take it."""
        events = samples.events(self._random, count, removals=0.2)
        self.position = once_accepted(lambda: self.client.write(events), UnavailableError)
        self.model.write(events)
        return self.position

    def agrees(self, client=None):
        users = [f"u{at}" for at in range(40)]
        return (client or self.client).recommend_batch(users) == self.model.recommend_batch(users)

    def assert_served(self, client=None):
        settled(client or self.client, self.position)
        assert self.agrees(client)


def stop(process):
    if process.poll() is None:
        process.terminate()
    return process.wait(30)
