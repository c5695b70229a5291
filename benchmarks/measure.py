"""Timing, and the figures that come of it."""

import gc
import random
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

THREADS = 2


@dataclass(frozen=True)
class Figure:
    job: str
    value: float
    unit: str
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        bounds = [(">=", self.at_least), ("<=", self.at_most)]
        target = "".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.job} | {value}{self.unit} | {target}{' MISSED' if self.is_missed else ''} | {self.detail} |"


def interleaved(jobs: Mapping[str, Callable[[], object]], rounds: int = 3, seconds: float = 3) -> dict[str, float]:
    """Each job's median time. Quick ones get more rounds.

    They take turns, so that a noisy spell hits them all, and in a new order each round, since a job is slowed by the
    one before it whose threads still spin.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    deadline, done = time.monotonic() + seconds, 0
    while done < rounds or (time.monotonic() < deadline and done < 25):
        for name, job in random.Random(done).sample(list(jobs.items()), len(jobs)):
            gc.collect()
            start = time.perf_counter()
            result = job()
            times[name].append(time.perf_counter() - start)
            del result
        done += 1
    return {name: statistics.median(each) for name, each in times.items()}


def duration(seconds: float) -> str:
    return (
        f"{seconds:.3g} s"
        if seconds >= 1
        else f"{1e3 * seconds:.3g} ms"
        if seconds >= 1e-3
        else f"{1e6 * seconds:.3g} µs"
    )
