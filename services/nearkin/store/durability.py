"""What it takes for this Redis to hold a write durably."""

from typing import Any

import redis

from nearkin.errors import SetupError, UnavailableError
from nearkin.store.connection import Store

_WAIT_MILLISECONDS = 5_000

# Each is a command to send after a write, on its connection. The first number in its reply must be at least 1.
_SYNCED = ("WAITAOF", 1, 0, _WAIT_MILLISECONDS)
_REPLICATED = ("WAIT", 1, _WAIT_MILLISECONDS)

Confirmation = tuple[str | int, ...]


def confirmations(store: Store) -> list[Confirmation]:
    """The commands that confirm a write. Raises SetupError if Redis may lose one whatever is sent."""
    with store.redis() as client:
        info = client.info()
        if int(str(info["redis_version"]).split(".")[0]) < 7:
            raise SetupError(f"Redis {info['redis_version']} is too old; Nearkin needs 7.0 or later, or Valkey")
        if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
            raise SetupError("Redis may evict acknowledged events; set its `maxmemory-policy` to `noeviction`")
        needed: list[Confirmation] = [_REPLICATED] if info.get("connected_slaves") else []
        if info.get("aof_enabled") and _answer(client, "CONFIG", "GET", "appendfsync")[1:] == [b"always"]:
            return needed
        if info.get("aof_enabled") and _answer(client, "WAITAOF", 0, 0, 1):
            return [_SYNCED, *needed]
        if needed:
            return needed
    raise SetupError("Redis would lose acknowledged events in a crash; set `appendonly yes` and `appendfsync always`")


def check(replies: list[Any]) -> None:
    if not all(reply[0] if isinstance(reply, list) else reply for reply in replies):
        raise UnavailableError("Redis did not confirm the write in time; it may or may not be stored")


def _answer(client: Any, *command: str | int) -> list[Any]:
    """Empty where the command is unknown or, as CONFIG often is, blocked."""
    try:
        return list(client.execute_command(*command))
    except redis.ResponseError:
        return []
