"""The queries that Recommender, Client and AsyncClient share. Each makes a typed query and hands it on.

`options` are the keywords that docs/api.md lists and nearkin.query.queries defines.
"""
# mypy: disable-error-code="no-any-return"

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

from nearkin.client.history import History
from nearkin.client.writes import Position, Writing
from nearkin.data.ids import Id
from nearkin.data.items import Item
from nearkin.query import queries
from nearkin.query.results import Answer, Answers, ItemRecords, Listing, RuleList

One = TypeVar("One")
Many = TypeVar("Many")
Ratings = TypeVar("Ratings")
Rules = TypeVar("Rules")
Events = TypeVar("Events")
Items = TypeVar("Items")
Page = TypeVar("Page")


class Api(Writing[Position], Generic[One, Many, Ratings, Rules, Events, Items, Page, Position]):
    """The type parameters are what the methods return: a result, or something to await for one."""

    @abstractmethod
    def _ask(self, query: queries.Query, convert: Callable[[Any], Any] | None = None) -> Any:
        """Answer a query, and convert its result."""

    def recommend(self, user: Id | None = None, n: int = 10, method: str = "blend", **options: Any) -> One:
        """The top `n` unseen items for a user, a `session` or both. An unknown user gets popular ones."""
        return self._ask(queries.Recommend.of({"user_id": user, "count": n, "method": method, **options}))

    def recommend_batch(self, users: Iterable[Id], n: int = 10, method: str = "blend", **options: Any) -> Many:
        """`recommend` for each user, much faster than one by one."""
        query = queries.BatchRecommend.of({"user_ids": users, "count": n, "method": method, **options})
        return self._ask(query, partial(Answers, users=query.user_ids))

    def rank(self, user: Id | None, items: Iterable[Id], method: str = "blend", **options: Any) -> One:
        """The caller's own candidates, best first."""
        return self._ask(queries.Rank.of({"user_id": user, "item_ids": items, "method": method, **options}))

    def similar_items(self, item: Id, n: int = 10, method: str | None = None, **options: Any) -> One:
        """The `n` items most like `item`: by cosine, and by content as far as it has few users."""
        return self._ask(queries.SimilarItems.of({"item_id": item, "count": n, "method": method, **options}))

    def similar_users(self, user: Id, n: int = 10, method: str = "cosine", **options: Any) -> One:
        """Up to `n` users most like `user`. Raises NotFoundError for one without a history."""
        return self._ask(queries.SimilarUsers.of({"user_id": user, "count": n, "method": method, **options}))

    def recommend_users(self, item: Id, n: int = 10, **options: Any) -> One:
        """Up to `n` users who are most likely to want `item`, without those who have it."""
        return self._ask(queries.RecommendUsers.of({"item_id": item, "count": n, **options}))

    def popular(self, n: int = 10, **options: Any) -> One:
        """The `n` items with the most users: of all time, or over the last `days`."""
        return self._ask(queries.Popular.of({"count": n, **options}))

    def predict(self, user: Id | None, items: Iterable[Id], method: str = "blend", **options: Any) -> One:
        """A result for each item, in their order, whose score is the predicted rating."""
        return self._ask(queries.Predict.of({"user_id": user, "item_ids": items, "method": method, **options}))

    def predict_batch(self, users: Iterable[Id], items: Iterable[Id], method: str = "blend", **options: Any) -> Ratings:
        """The predicted rating of each pair of `users[n]` and `items[n]`. Unknown ones get baselines."""
        query = queries.BatchPredict.of({"user_ids": users, "item_ids": items, "method": method, **options})
        return self._ask(query, lambda predictions: list(predictions.ratings))

    def rules(self, n: int | None = None, **options: Any) -> Rules:
        """Association rules among the users' baskets: the first `n`, or all."""
        return self._ask(queries.Rules.of({"count": n, **options}))

    def history(self, user: Id, *, after: int = 0) -> Events:
        """The user's ratings and interactions, newest first."""
        return self._ask(queries.History.of({"user_id": user, "after": after}), History)

    def get_items(self, items: Iterable[Id], *, after: int = 0) -> Items:
        """The catalogue's entries for these ids, hidden ones too, in their order. An id without one is left out."""
        return self._ask(queries.GetItems.of({"item_ids": items, "after": after}), _items)

    def list_users(self, n: int = 100, **options: Any) -> Page:
        """A page of the users in order of id: all, or those whose id has a `prefix`."""
        return self._ask(queries.ListUsers.of({"count": n, **options}))

    def list_items(self, n: int = 100, **options: Any) -> Page:
        """A page of the items in order of id: all, those whose id has a `prefix`, or those that a `search` finds."""
        return self._ask(queries.ListItems.of({"count": n, **options}))


def _items(found: ItemRecords) -> list[Item]:
    return list(map(Item.decode, found.records))


BlockingApi: TypeAlias = Api[Answer, Answers, list[float], RuleList, History, list[Item], Listing[Any], int]
AsyncApi: TypeAlias = Api[
    Awaitable[Answer],
    Awaitable[Answers],
    Awaitable[list[float]],
    Awaitable[RuleList],
    Awaitable[History],
    Awaitable[list[Item]],
    Awaitable[Listing[Any]],
    Awaitable[int],
]
