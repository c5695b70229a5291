"""The calls that Recommender, Client and AsyncClient share. Each builds a request message and hands it on."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack

from google.protobuf.message import Message

from nearkin import clock
from nearkin.answers import Answer
from nearkin.errors import InvalidInputError
from nearkin.v1 import ingest_pb2, recommend_pb2

Id: TypeAlias = str | int  # an integer stands for its digits
Time: TypeAlias = datetime | None  # None means now


class Rating(NamedTuple):
    user: Id
    item: Id
    rating: float
    time: Time = None


class Interaction(NamedTuple):
    user: Id
    item: Id
    weight: float = 1
    time: Time = None


class Removal(NamedTuple):
    user: Id
    item: Id
    slot: Literal["rating", "interaction", "both"] = "both"
    time: Time = None


Event: TypeAlias = Rating | Interaction | Removal


class ListOptions(TypedDict, total=False):
    """The fields of these names in recommend.proto say what each option does."""

    exclude: Iterable[Id]
    after: int


class SimilarOptions(ListOptions, total=False):
    shrinkage: float


class RecommendOptions(SimilarOptions, total=False):
    alpha: float | None


One = TypeVar("One")
Many = TypeVar("Many")
Position = TypeVar("Position")


class Api(ABC, Generic[One, Many, Position]):
    """The type parameters are Answer, a list of them and int, or else what awaits each."""

    @abstractmethod
    def _call(self, rpc: str, request: Any, convert: Callable[[Any], Any]) -> Any:
        """Carry out an RPC and convert its response."""

    def recommend(self, user: Id, n: int = 10, method: str = "blend", **options: Unpack[RecommendOptions]) -> One:
        """The top `n` items that the user has not seen. An unknown user gets popular ones."""
        return self._list("Recommend", n, user_id=_text(user), method=method, **options)

    def recommend_batch(
        self, users: Iterable[Id], n: int = 10, method: str = "blend", **options: Unpack[RecommendOptions]
    ) -> Many:
        """`recommend` for each user, much faster than one by one."""
        request = request_for("BatchRecommend", count=n, user_ids=_texts(users), method=method, **options)
        answers: Many = self._call("BatchRecommend", request, lambda response: list(map(Answer, response.answers)))
        return answers

    def similar_items(self, item: Id, n: int = 10, method: str = "cosine", **options: Unpack[SimilarOptions]) -> One:
        """The `n` items most like `item`. Raises NotFoundError if nobody has rated or used it."""
        return self._list("SimilarItems", n, item_id=_text(item), method=method, **options)

    def similar_users(self, user: Id, n: int = 10, method: str = "cosine", **options: Unpack[SimilarOptions]) -> One:
        """Up to `n` users most like `user`. Raises NotFoundError for one without a history."""
        return self._list("SimilarUsers", n, user_id=_text(user), method=method, **options)

    def popular(self, n: int = 10, **options: Unpack[ListOptions]) -> One:
        """The `n` items with the most users."""
        return self._list("Popular", n, **options)

    def write(self, events: Iterable[Event]) -> Position:
        """Store all of the events or none, and give the position to pass as `after`."""
        request = ingest_pb2.WriteRequest()
        add_events(request.events, events)
        position: Position = self._call("Write", request, lambda response: response.position)
        return position

    def rate(self, user: Id, item: Id, rating: float, time: Time = None) -> Position:
        return self.write([Rating(user, item, rating, time)])

    def interact(self, user: Id, item: Id, weight: float = 1, time: Time = None) -> Position:
        return self.write([Interaction(user, item, weight, time)])

    def remove(self, user: Id, item: Id, time: Time = None) -> Position:
        """Take back the pair's rating and interaction."""
        return self.write([Removal(user, item, time=time)])

    def _list(self, rpc: str, n: int, **fields: Any) -> One:
        answer: One = self._call(rpc, request_for(rpc, count=n, **fields), Answer)
        return answer


_SLOTS = {"both": "SLOT_UNSPECIFIED", "rating": "SLOT_RATING", "interaction": "SLOT_INTERACTION"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def add_events(messages: Any, events: Iterable[Event]) -> None:
    """Fill a request's `events`. Each gets its time here, before the first attempt, which makes a retry safe."""
    events = list(events)
    for event, now in zip(events, clock.stamps(len(events)), strict=True):
        message = messages.add()
        try:
            user, item, value, time = event
            message.user_id = user if type(user) is str else _text(user)
            message.item_id = item if type(item) is str else _text(item)
            message.time_micros = now if time is None else _micros(time)
            if isinstance(event, Rating):
                message.rating = value
            elif isinstance(event, Interaction):
                message.interaction.weight = value
            elif isinstance(event, Removal):
                message.removal.slot = _SLOTS.get(event.slot, event.slot)
            else:
                raise TypeError("not a Rating, Interaction or Removal")
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidInputError(f"events[{len(messages) - 1}]: {error}") from None
    clock.catch_up()


def _micros(time: datetime) -> int:
    if not isinstance(time, datetime) or time.tzinfo is None:
        raise TypeError("a time must be a datetime with a time zone")
    return (time - _EPOCH) // timedelta(microseconds=1) or 1  # 0 would mean now


def request_for(rpc: str, **fields: Any) -> Message:
    """The request message of an RPC of RecommendService. A field that is None is left unset."""
    kind = getattr(recommend_pb2, f"{rpc}Request")
    if fields.get("exclude") is not None:
        fields["exclude"] = _texts(fields["exclude"])
    if fields.get("count") == 0:  # which the message would take for unset
        raise InvalidInputError("n must be at least 1")
    try:
        request: Message = kind(**fields)
    except (TypeError, ValueError):
        # Protobuf does not always say which field it was.
        for name, value in fields.items():
            try:
                kind(**{name: value})
            except (TypeError, ValueError) as error:
                raise InvalidInputError(f"{name}: {error}") from None
        raise
    return request


def _text(name: Id) -> str:
    if isinstance(name, str | numbers.Integral):
        return str(name)
    raise InvalidInputError(f"an id is text or an integer, not {type(name).__name__}")


def _texts(names: Iterable[Id]) -> list[str]:
    if isinstance(names, str | int):
        raise InvalidInputError("expected a list of ids, not one id")
    return [name if type(name) is str else _text(name) for name in names]
