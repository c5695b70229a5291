"""The one place where Redis clients are made, keys are named and Redis's errors are translated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, TypeAlias

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from nearkin.errors import InvalidInputError, OverloadedError, UnavailableError
from nearkin.settings import Settings

StreamEntry: TypeAlias = tuple[bytes, dict[bytes, bytes]]

# Well above any blocking read, which the timeout would cut too.
_TIMEOUT_SECONDS = 10
_SCRIPTS = {path.name.removesuffix(".lua"): path.read_text() for path in (files(__package__) / "scripts").iterdir()}


class Store:
    """One namespace in one Redis. Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self._namespace = settings.namespace
        try:
            # No retries: one after a lost reply would append twice. Pinning the protocol pins XREAD's reply.
            self._client: Any = redis.Redis.from_url(
                settings.redis_url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=2,
            )
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # does not connect, but checks the URL's options
        except (ValueError, TypeError, redis.RedisError):
            raise InvalidInputError(
                "setting redis_url is not a redis://, rediss:// or unix:// URL with known options"
            ) from None

    def key(self, name: str) -> str:
        """The braces put these keys in one Cluster slot, so that a script can use several."""
        return f"nearkin:{{{self._namespace}}}:{name}"

    def chunk_key(self, token: str, number: int) -> str:
        """Chunks hold the bulk, and may lie in any slot."""
        return f"nearkin:{self._namespace}:chunk:{token}:{number}"

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """The client, for a block in which Redis's errors become ours."""
        try:
            yield self._client
        except (redis.AuthenticationError, redis.exceptions.NoPermissionError) as error:
            raise UnavailableError(f"Redis refused the credentials in NEARKIN_REDIS_URL: {error}") from None
        except redis.exceptions.OutOfMemoryError:
            raise OverloadedError("Redis is full; raise its maxmemory") from None
        except redis.RedisError as error:
            raise UnavailableError(f"Redis is unavailable (the address is NEARKIN_REDIS_URL): {error}") from None

    def script(self, name: str, keys: list[str], arguments: list[Any], then: Sequence[Any] = ()) -> list[Any]:
        """The replies to a script and to the commands that follow it on the same connection."""
        # The scripts are short, and EVAL, unlike EVALSHA, does not mind a restart or failover that forgets them.
        with self.redis() as client, client.pipeline(transaction=False) as pipeline:
            pipeline.eval(_SCRIPTS[name], len(keys), *keys, *arguments)
            for command in then:
                pipeline.execute_command(*command)
            replies = list(pipeline.execute(raise_on_error=False))
            # Raised by the pipeline, an error would quote the command, and with it users' events.
            for error in (reply for reply in replies if isinstance(reply, Exception)):
                raise error
            return replies

    def read(self, stream: str, after: str, count: int | None, wait: float) -> list[StreamEntry]:
        """The entries after an id, waiting up to `wait` seconds for the first."""
        with self.redis() as client:
            reply = client.xread({stream: after}, count=count, block=round(wait * 1000) or None)
        return list(reply[0][1]) if reply else []
