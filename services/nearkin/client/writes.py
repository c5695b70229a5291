"""The writes that Recommender, Client and AsyncClient share. Each builds request messages and hands them on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from nearkin import limits
from nearkin.data import clock
from nearkin.data.dates import micros_of
from nearkin.data.ids import Id, checked_id, text_of, texts_of
from nearkin.data.items import Item, ItemUpdate, Label
from nearkin.data.user_updates import checked_labels, user_requests
from nearkin.errors import InvalidInputError, quoted
from nearkin.settings.scale import Scale
from nearkin.v1 import ingest_pb2

Time: TypeAlias = datetime | None  # None means now
DataFrame: TypeAlias = Any  # of pandas, Polars or Arrow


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
    type: str = ""  # such as view, cart or purchase
    order: Id = ""  # the same for all that was bought together
    recommendation_id: str = ""  # that of the answer which showed the item


class Removal(NamedTuple):
    user: Id
    item: Id
    slot: Literal["rating", "interaction", "both"] = "both"
    time: Time = None
    type: str | None = None  # only the interactions of this type; "" means those that have none
    interaction_time: datetime | None = None  # only the one of that type that has this time


Event: TypeAlias = Rating | Interaction | Removal


Position = TypeVar("Position")


class Writing(ABC, Generic[Position]):
    """The type parameter is int, or what awaits one."""

    @abstractmethod
    def _store(self, rpc: str, requests: Sequence[Any]) -> Position:
        """Carry out an RPC of IngestService for each request in turn, and give the last position."""

    def _declared_scale(self) -> Scale | None:
        """A client does not know the services' setting."""
        return None

    def write(self, events: Iterable[Event] | DataFrame, **options: Any) -> Position:
        """Store all of the events or none, and give the position to pass as `after`.

        A data frame is read as a file is, with the same `options`. Its rows without a time happen now.
        """
        if is_frame(events, options):
            from nearkin.client import frames

            position = self._store("Import", frames.event_requests(events, options, self._declared_scale()))
        else:
            request = ingest_pb2.WriteRequest()
            add_events(request.events, events)
            position = self._store("Write", [request])
        clock.catch_up()  # storing has mostly taken long enough
        return position

    def rate(self, user: Id, item: Id, rating: float, time: Time = None) -> Position:
        return self.write([Rating(user, item, rating, time)])

    def interact(
        self,
        user: Id,
        item: Id,
        weight: float = 1,
        time: Time = None,
        type: str = "",
        order: Id = "",
        recommendation_id: str = "",
    ) -> Position:
        """Add to the user's interactions with the item. To send one again and have it count once, give its `time`."""
        return self.write([Interaction(user, item, weight, time, type, order, recommendation_id)])

    def remove(
        self,
        user: Id,
        item: Id,
        time: Time = None,
        *,
        type: str | None = None,
        interaction_time: datetime | None = None,
    ) -> Position:
        """Take back the pair's rating and interactions: without a `time`, whatever times they were stored with.

        With a `type` it takes only the interactions of that type, and with an `interaction_time` only that one.
        """
        return self.write([Removal(user, item, "both", time, type, interaction_time)])

    def upsert_items(self, items: Iterable[Item] | DataFrame, **options: Any) -> Position:
        """Set each item's whole entry in the catalogue. Many are sent in several calls, which is safe to repeat.

        A data frame is read as a catalogue's file is, with the same `options`.
        """
        if is_frame(items, options):
            from nearkin.client import frames

            items = frames.catalogue(items, options).items
        return self._store("UpsertItems", item_requests(ingest_pb2.UpsertItemsRequest, _messages(items, Item)))

    def update_items(self, updates: Iterable[ItemUpdate | Item] | DataFrame, **options: Any) -> Position:
        """Change only what each update names. An item without an entry gets one, and a deleted item stays deleted.

        An Item sets what it has, so it cannot clear or unhide. A data frame sets its columns, and a blank clears.
        """
        if is_frame(updates, options):
            from nearkin.client import frames

            updates = frames.catalogue_updates(updates, options, self)
        given = (each.as_update() if isinstance(each, Item) else each for each in updates)
        return self._store("UpdateItems", item_requests(ingest_pb2.UpdateItemsRequest, _messages(given, ItemUpdate)))

    def delete_items(self, items: Iterable[Id]) -> Position:
        """Take items out of the catalogue and out of every answer, until they are upserted again."""
        return self._store("DeleteItems", [ingest_pb2.DeleteItemsRequest(item_ids=texts_of(items))])

    def update_users(self, users: Mapping[Id, Mapping[str, Label | None]] | DataFrame, **options: Any) -> Position:
        """Set labels of users, as in `{"ann": {"country": "DE"}}`. None takes one away, and those not named stay.

        A data frame has a row for each user, and is read as the file of `import-users` is, with the same `options`.
        """
        if is_frame(users, options):
            from nearkin.client import frames

            users = frames.user_labels(users, options)
        if not isinstance(users, Mapping) or not users:
            raise InvalidInputError(f'expected users such as {{"ann": {{"country": "DE"}}}}, not {users!r:.40}')
        return self._store("UpdateUsers", list(user_requests(_user_updates(users, _stamp(None)))))

    def merge_user(self, visitor: Id, account: Id, time: Time = None) -> Position:
        """Move a visitor's events to an account, whose other name it is from now on."""
        ids: dict[str, Any] = {
            "visitor_id": checked_id("visitor_id", visitor),
            "account_id": checked_id("account_id", account),
        }
        return self._store("MergeUser", [ingest_pb2.MergeUserRequest(**ids, time_micros=_stamp(time))])

    def erase_user(self, user: Id, time: Time = None) -> Position:
        """Erase a user, and the visitors merged into it: all that is stored or, with a `time`, what came until then."""
        request = ingest_pb2.EraseUserRequest(
            user_id=checked_id("user_id", user), time_micros=_stamp(time), all_stored=time is None
        )
        return self._store("EraseUser", [request])


_SLOTS = {"both": "SLOT_UNSPECIFIED", "rating": "SLOT_RATING", "interaction": "SLOT_INTERACTION"}


def is_frame(given: Any, options: dict[str, Any]) -> bool:
    is_one = hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns")  # a pandas Series has no columns
    if options and not is_one:
        raise InvalidInputError(f"{next(iter(options))} is an option only for a data frame")
    return is_one


def _messages(entries: Iterable[Any], kind: type) -> Iterator[Any]:
    for at, entry in enumerate(entries):
        if not isinstance(entry, kind):
            raise InvalidInputError(f"items[{at}]: expected a nearkin.{kind.__name__}, not {type(entry).__name__}")
        yield entry.message()  # type: ignore[attr-defined]


def _user_updates(users: Mapping[Id, Any], time: int) -> Iterator[tuple[str, dict[str, str], int]]:
    for user, labels in users.items():
        name = checked_id("user_id", user)
        try:
            yield name, checked_labels(labels), time
        except InvalidInputError as error:
            raise InvalidInputError(f"user {quoted(name)}: {error}") from None


def item_requests(kind: Callable[[], Any], messages: Iterable[Any]) -> list[Any]:
    """Requests of this kind that hold the messages as their `items`, each within the limits."""
    requests, size = [kind()], 0
    for message in messages:
        size += message.ByteSize()
        if len(requests[-1].items) == limits.ITEMS_PER_WRITE or size > limits.MESSAGE_BYTES // 2:
            requests.append(kind())
            size = message.ByteSize()
        requests[-1].items.append(message)
    return requests


def add_events(messages: Any, events: Iterable[Event]) -> None:
    """Fill a request's `events`. Each gets its time here, before the first attempt, which makes a retry safe."""
    if is_frame(events, {}):
        raise InvalidInputError("a batch of a stream is a list of events; give a data frame to `write`")
    events = list(events)
    for event, now in zip(events, clock.stamps(len(events)), strict=True):
        message = messages.add()
        try:
            user, item, value, time = event[:4]
            message.user_id = user if type(user) is str else text_of(user)
            message.item_id = item if type(item) is str else text_of(item)
            message.time_micros = now if time is None else _micros(time)
            if isinstance(event, Rating):
                message.rating = value
            elif isinstance(event, Interaction):
                message.interaction.weight = value
                if event.type != "":
                    message.interaction.type = event.type
                if event.order != "":
                    message.interaction.order = text_of(event.order)
                if event.recommendation_id:
                    message.interaction.recommendation_id = event.recommendation_id
            elif isinstance(event, Removal):
                message.removal.slot = _SLOTS.get(event.slot, event.slot)
                message.removal.all_stored = time is None
                if event.type is not None:
                    message.removal.type = event.type
                if event.interaction_time is not None:
                    message.removal.interaction_time_micros = _micros(event.interaction_time)
            else:
                raise TypeError("not a Rating, Interaction or Removal")
        except (TypeError, ValueError, OverflowError, KeyError) as error:
            raise InvalidInputError(f"events[{len(messages) - 1}]: {error}") from None


def _stamp(time: Time) -> int:
    """An edit's time, which like an event's is set before the first attempt."""
    (now,) = clock.stamps(1)
    clock.catch_up()
    try:
        return now if time is None else _micros(time)
    except TypeError as error:
        raise InvalidInputError(str(error)) from None


def _micros(time: datetime) -> int:
    if not isinstance(time, datetime) or time.tzinfo is None:
        raise TypeError("a time must be a datetime with a time zone")
    return micros_of(time) or 1  # 0 would mean now
