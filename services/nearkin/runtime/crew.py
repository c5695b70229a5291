"""Background threads that stop together."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import Self

from nearkin.errors import OverloadedError, UnavailableError

_logger = logging.getLogger(__name__)
_RETRY_SECONDS = 0.5


class StoppedError(Exception):
    """Unwinds a step whose crew is stopping."""


class Crew:
    """Repeats steps, each on its own thread, until one raises or the `with` block ends, which then raises it."""

    def __init__(self, stop: threading.Event) -> None:
        self._outer_stop = stop
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._errors: list[BaseException] = []
        self.changed = threading.Condition()  # guards what the steps share; notify it after each change

    def repeat(self, name: str, step: Callable[[], None], *, niceness: int = 0) -> None:
        """A step that finds Redis unavailable or full is tried again."""

        def loop() -> None:
            if niceness and sys.platform == "linux":  # elsewhere this would slow the whole process
                os.nice(niceness)
            try:
                while not self._stop.is_set():
                    retrying(step, self._stop)
            except StoppedError:
                pass
            except BaseException as error:
                self._errors.append(error)
                self._stop.set()

        self._threads.append(threading.Thread(target=loop, name=name))
        self._threads[-1].start()

    def check(self) -> None:
        """For long work to call now and then."""
        if self._stop.is_set():
            raise StoppedError

    def rest(self, seconds: float) -> None:
        self._stop.wait(seconds)
        self.check()

    def wait_for(self, condition: Callable[[], bool]) -> None:
        with self.changed:
            self.changed.wait_for(lambda: condition() or self._stop.is_set())
        self.check()

    def join(self) -> None:
        """Wait for the service to stop or a step to fail."""
        while not (self._outer_stop.wait(0.25) or self._stop.is_set()):
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        with self.changed:
            self.changed.notify_all()
        for thread in self._threads:
            thread.join()
        if self._errors:
            raise self._errors[0]


def retrying(step: Callable[[], None], stop: threading.Event) -> None:
    """Run `step` until it gets past an unavailable or full Redis. Each outage is logged once."""
    failed = False
    while True:
        try:
            step()
        except (UnavailableError, OverloadedError) as error:
            if not failed:
                _logger.warning("%s; trying again", error)
            failed = True
            if stop.wait(_RETRY_SECONDS):
                raise StoppedError from None
        else:
            if failed:
                _logger.info("Redis is back")
            return
