"""Real processes for tests: Redis, single services and `nearkin up`."""

import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack

import psutil

import nearkin

COMMAND = [sys.executable, "-m", "nearkin"]
PORTS = ["recommend_address", "ingest_address", "recommend_metrics", "ingest_metrics", "worker_metrics"]


def free_addresses(names=PORTS):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {name: f"127.0.0.1:{each.getsockname()[1]}" for name, each in zip(names, sockets, strict=True)}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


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

    def up(self, *arguments):
        process = self.start("up", *arguments)
        eventually(lambda: "is ready" in process.output() or process.poll() is not None)
        assert process.poll() is None, process.output()
        return process

    def serve(self, *services, **changes):
        processes = [self.start("serve", service, **changes) for service in services]
        for service, process in zip(services, processes, strict=True):
            address = (self.settings | changes)[f"{service}_metrics"]
            eventually(lambda: http(address, "/readyz")[0] == 200 or process.poll() is not None)  # noqa: B023
            assert process.poll() is None, process.output()
        return processes


def stop(process):
    if process.poll() is None:
        process.terminate()
    return process.wait(30)
