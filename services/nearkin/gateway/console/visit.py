"""What a page gets, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from google.protobuf.message_factory import GetMessageClass

from nearkin.errors import InvalidInputError, NearkinError, UnauthenticatedError, quoted
from nearkin.gateway.upstream import UNARY_RPCS, Upstream
from nearkin.runtime.access import ROLES, Metadata, Tokens

_REQUESTS = {rpc.name: GetMessageClass(rpc.input_type) for rpc in UNARY_RPCS.values()}
_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Visit:
    """One request for a page."""

    fields: Mapping[str, str]  # of the URL's query, or of the form that was posted
    upstream: Upstream
    tokens: Tokens
    metadata: Metadata

    def text(self, name: str, default: str = "") -> str:
        return self.fields.get(name, default)

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name) or str(default)
        if not (text.isdecimal() and len(text) < 19):
            raise InvalidInputError(f"{name} must be a whole number, not {quoted(text)}")
        return int(text)

    async def call(self, rpc: str, **fields: Any) -> Any:
        # Services on loopback may have no tokens, so the gateway cannot leave this to them.
        if refusal := self.tokens.refusal(rpc, ROLES[rpc], self.metadata):
            raise refusal
        try:
            request = _REQUESTS[rpc](**fields)
        except ValueError as error:
            raise InvalidInputError(str(error)) from None
        return await self.upstream.call(rpc, request, self.metadata, _TIMEOUT_SECONDS)

    async def attempt(self, rpc: str, **fields: Any) -> Any:
        """The answer or else the error, for a part of a page that can fail by itself."""
        try:
            return await self.call(rpc, **fields)
        except UnauthenticatedError:
            raise
        except NearkinError as error:
            return error


@dataclass(frozen=True)
class Page:
    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Redirect:
    location: str
    session: str | None = None  # a new value for the cookie; "" removes it
    status: int = 303  # with 307 the browser posts the same form there


View: TypeAlias = Callable[[Visit], Awaitable[Page | Redirect]]
