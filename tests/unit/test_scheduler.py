"""The pace of background tasks."""

from types import SimpleNamespace

import pytest

from nearkin.runtime import scheduler
from nearkin.runtime.scheduler import ITEM_LISTS, RETRAINING, TRAINING, USER_LISTS, Priority, Scheduler
from nearkin.runtime.threads import ObservableEvent, ThreadGroup
from system import eventually


class Clock:
    def __init__(self):
        self.now = 0.0

    def sleep(self, seconds):
        self.now += seconds

    def time_of(self, call):
        before = self.now
        call()
        return self.now - before


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_step_pauses_only_after_handling_several_writes():
    writes = [1, 1, 1, 2, 1]
    with ThreadGroup(ObservableEvent()) as group:
        group.repeat("steps", lambda: writes.pop(0), Priority(niceness=0, cpu_share=1e-9, max_cycle_seconds=3600))
        eventually(lambda: len(writes) <= 1)
    assert writes == [1]


@pytest.mark.parametrize("priority", [USER_LISTS, TRAINING, RETRAINING])
def test_lower_classes_pause_only_while_item_lists_are_slow_and_never_starve(clock, priority):
    tasks = Scheduler(lambda: 0)
    with tasks.long_work(priority, clock.sleep) as pause:
        with tasks.long_work(ITEM_LISTS, clock.sleep) as pause_items:
            assert clock.time_of(pause) == 0
            clock.sleep(1)
            assert clock.time_of(pause) == pytest.approx(1.5, abs=0.11)
            assert clock.time_of(pause_items) == 0
        assert clock.time_of(pause) == pytest.approx(0.4, abs=0.11)  # another slow update is likely
        assert clock.time_of(pause) == 0


@pytest.mark.parametrize(("priority", "expected"), [(RETRAINING, 0.6), (TRAINING, 0), (USER_LISTS, 0)])
def test_only_retraining_pauses_for_writes(clock, priority, expected):
    log = []
    with Scheduler(lambda: len(log)).long_work(priority, clock.sleep) as pause:
        clock.sleep(0.2)
        assert clock.time_of(pause) == 0
        clock.sleep(0.2)
        log.append("write")
        assert clock.time_of(pause) == pytest.approx(expected)
