"""The lease that makes one worker the writer. Others stand by."""

import secrets
from typing import Any

import msgspec

from nearkin.store import codec
from nearkin.store.connection import Store

SECONDS = 10


class LostLeaseError(Exception):
    """Another worker may have written since."""


class Report(msgspec.Struct):
    """What the holder says of itself, for `status`."""

    instruction_set: str
    progress: dict[str, float]  # for each list that it maintains, the share done of the current update
    problems: list[str] = []


class Lease:
    """One tenure. The owner is random, not a counter, since counters repeat after a failover."""

    def __init__(self, store: Store, report: Report) -> None:
        self._store, self.report = store, report
        self._key = store.key("lease")
        self._owner = secrets.token_hex(16)

    def take(self) -> bool:
        return self._hold(may_take=True)

    def renew(self) -> None:
        if not self._hold(may_take=False):
            raise LostLeaseError("the lease ran out")

    def release(self) -> None:
        self._store.script("fenced", [self._key, self._key], [self._owner, "DEL"])

    def run(self, command: str, key: str, *arguments: str | bytes) -> Any:
        """Run a command only if the lease is still ours. One script checks and writes, so no pause can come between."""
        (reply,) = self._store.script("fenced", [self._key, key], [self._owner, command, *arguments])
        if reply is None:
            raise LostLeaseError("the lease ran out")
        return reply

    def _hold(self, *, may_take: bool) -> bool:
        arguments = [self._owner, int(may_take), SECONDS * 1000, msgspec.json.encode(self.report)]
        return bool(self._store.script("hold", [self._key], arguments)[0])


def revoke(store: Store) -> None:
    """End the lease now, for a caller who knows that its holder is dead. Were it not, it would only start over."""
    with store.redis() as client:
        client.delete(store.key("lease"))


def holder_report(store: Store) -> Report | None:
    with store.redis() as client:
        stored = client.hget(store.key("lease"), "report")
    with codec.reading("the worker's report"):
        return msgspec.json.decode(stored, type=Report) if stored else None
