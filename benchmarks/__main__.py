"""Run the benchmarks that are named, or all, and print a table. Exits with 1 if a target is missed."""

import compileall
import platform
import subprocess
import sys
from importlib import import_module
from itertools import chain, groupby
from pathlib import Path

from benchmarks import chart, workloads
from benchmarks.measure import Figure
from nearkin import cpu

SUITES = (
    "neighbours",
    "library",
    "accuracy",
    "protocols",
    "predictions",
    "rules",
    "scenarios",
    "catalogue",
    "campaigns",
    "embeddings",
    "segments",
    "system",
    "scale",
    "capacity",
    "interfaces",
    "gateway",
)
HEADINGS = ("Job", "Figure", "Target", "Detail")  # unless a suite has its own


def machine() -> str:
    info = Path("/proc/cpuinfo")
    models = [
        line.partition(": ")[2]
        for line in (info.read_text() if info.exists() else "").splitlines()
        if "model name" in line
    ]
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True).stdout.strip()
    name = models[0] if models else platform.machine()
    return f"{name}, {cpu.thread_count()} cores, {cpu.instruction_set()}, commit {commit}"


def main() -> int:
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(SUITES)}")
    # As pip does for the peers. Where Python may not write bytecode, each command would compile its modules anew.
    compileall.compile_dir(workloads.ROOT / "services", quiet=1)
    print(machine())
    suites = [import_module(f"benchmarks.{name}") for name in sys.argv[1:] or SUITES]
    figures = []
    for headings, group in groupby(suites, lambda suite: getattr(suite, "HEADINGS", HEADINGS)):
        print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
        for row in chain.from_iterable(suite.run() for suite in group):
            print(row, flush=True)
            if isinstance(row, Figure):
                figures.append(row)
    chart.draw(figures, workloads.ROOT / "build/neighbours.png")
    return int(any(figure.is_missed for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
