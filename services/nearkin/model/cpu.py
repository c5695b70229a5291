"""What the kernels may use of this machine."""

import math
import os
from functools import cache
from pathlib import Path

from nearkin import _native
from nearkin.errors import InvalidInputError, quoted

instruction_set = _native.instruction_set
instruction_sets = _native.instruction_sets
run_in_background = _native.run_in_background
share_one_heap = _native.share_one_heap
return_free_memory = _native.return_free_memory


def use_instruction_set(name: str) -> None:
    """Run this process's kernels on `name` instead of the fastest set."""
    if name not in instruction_sets():
        raise InvalidInputError(f"this CPU has no instruction set {quoted(name)}, only {', '.join(instruction_sets())}")
    _native.use_instruction_set(name)


def thread_count(wanted: int | None = None) -> int:
    """`wanted`, or as many threads as the affinity mask and the cgroup's quota allow."""
    if wanted is not None:
        if wanted not in range(1, 1025):
            raise InvalidInputError(f"threads must be from 1 to 1024, not {wanted}")
        return int(wanted)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _own_quota() or cores)


def quota(cgroup: Path) -> int | None:
    """The cores that a cgroup (version 2, or else 1) may use, rounded up."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if all((cgroup / name).exists() for name in names):
            allowed, period = " ".join((cgroup / name).read_text() for name in names).split()
            return math.ceil(int(allowed) / int(period)) if allowed.isdigit() else None
    return None


@cache
def _own_quota() -> int | None:
    return quota(Path("/sys/fs/cgroup"))


if forced := os.environ.get("NEARKIN_INSTRUCTION_SET"):
    use_instruction_set(forced)
