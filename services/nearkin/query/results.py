"""What queries give back, in process or over gRPC."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar, overload

from msgspec import Struct

from nearkin.data.items import Item
from nearkin.query.frames import Frame, frame_of


class Share(NamedTuple):
    name: str  # of a signal, or the id of an item
    score: float
    title: str = ""


class Explanation(NamedTuple):
    signals: list[Share]  # these add up to the score
    history: list[Share]  # the user's own items that gave most


class Result(NamedTuple):
    id: str
    score: float
    source: str  # the signal that gave most of the score; "popular" for items that only fill up a short list
    title: str = ""
    item: Item | None = None  # with `with_items`
    explanation: Explanation | None = None  # with `explain`


class Answer(Sequence[Result]):
    """Results, best first. Two answers are equal if their results are."""

    __slots__ = ("model_version", "next_page_token", "position", "recommendation_id", "records", "results")

    def __init__(
        self,
        results: list[Result],
        position: int,
        model_version: str,
        next_page_token: bytes = b"",
        records: list[bytes] | None = None,
    ) -> None:
        self.results = results
        self.position = position  # of the latest write that the ratings and the catalogue reflect
        self.model_version = model_version  # equal positions and versions give equal answers
        self.next_page_token = next_page_token  # pass it as `page_token`; empty if there is no next page
        self.recommendation_id = ""  # with a scenario; send it back with the events that follow
        self.records = records  # with `with_items`, each result's entry as it is stored, until `decode_items`

    def decode_items(self) -> None:
        """Give each result its `item`. The gRPC service sends the records on instead, which is much quicker."""
        if self.records:
            pairs = zip(self.results, self.records, strict=True)
            self.results = [result._replace(item=Item.decode(record)) if record else result for result, record in pairs]
            self.records = None

    def to_frame(self) -> Frame:
        """A row for each result, with its rank from 1."""
        return _results_frame(
            [(rank, *result, self.recommendation_id) for rank, result in enumerate(self, 1)], {"rank": int}
        )

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self.results[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Answer | list) and self.results == list(other)

    def __repr__(self) -> str:
        return f"Answer({self.results}, position={self.position})"


class Answers(list[Answer]):
    """A batch: the answer for each of `users`."""

    def __init__(self, answers: Iterable[Answer], users: Sequence[str]) -> None:
        super().__init__(answers)
        self.users = users

    def to_frame(self) -> Frame:
        """A row for each result, with its user and its rank from 1."""
        pairs = zip(self.users, self, strict=True)
        rows = [
            (user, rank, *result, answer.recommendation_id)
            for user, answer in pairs
            for rank, result in enumerate(answer, 1)
        ]
        return _results_frame(rows, {"user": str, "rank": int})


def _results_frame(rows: Iterable[tuple[object, ...]], first_columns: dict[str, type]) -> Frame:
    """`item`, `explanation` and `recommendation_id` are columns only if the query asked for them."""
    details = {"item": object, "explanation": object}
    frame = frame_of(
        rows,
        first_columns | {"id": str, "score": float, "source": str, "title": str} | details | {"recommendation_id": str},
    )
    unused = [name for name in details if frame[name].isna().all()]
    return frame.drop(columns=unused + ([] if frame["recommendation_id"].ne("").any() else ["recommendation_id"]))


class Preview(dict[str, Answer]):
    """The answer of each variant of a scenario."""

    def __init__(self, answers: Mapping[str, Answer], variant: str) -> None:
        super().__init__(answers)
        self.variant = variant  # the one that the user would get


class Predictions(Struct):
    """A plan gives the columns as memory views, which the service sends with no Python object for each pair."""

    ratings: Sequence[float]
    from_baseline: Sequence[int]  # 0 or 1
    position: int
    model_version: str


class Rule(NamedTuple):
    antecedent: tuple[str, ...]
    consequent: str
    support: float
    confidence: float
    lift: float
    baskets: int
    antecedent_titles: tuple[str, ...] = ()
    consequent_title: str = ""


class RuleList(list[Rule]):
    """Rules in the order asked for."""

    def __init__(
        self, rules: Iterable[Rule], total: int, baskets: int, min_support: float, position: int, model_version: str
    ) -> None:
        super().__init__(rules)
        self.total = total  # of the rules that pass, those beyond the count too
        self.baskets, self.min_support = baskets, min_support
        self.position, self.model_version = position, model_version

    def to_frame(self) -> Frame:
        """A row for each rule. An antecedent is a tuple of ids."""
        types = object, str, float, float, float, int, object, str
        return frame_of(self, dict(zip(Rule._fields, types, strict=True)))


class HistoryEntry(Struct):
    item_id: str
    title: str = ""
    rating: float | None = None
    weight: float | None = None
    time_micros: int | None = None
    type: str = ""
    order: str = ""
    recommendation_id: str = ""


class HistoryPage(Struct):
    user_id: str  # for a merged visitor, the account
    entries: list[HistoryEntry] = []
    total: int = 0
    position: int = 0
    labels: dict[str, str] = {}


class ItemRecords(Struct):
    records: list[bytes]  # as they are stored
    position: int


class ListedUser(NamedTuple):
    id: str
    items: int  # how many it has rated or interacted with


class ListedItem(NamedTuple):
    id: str
    title: str
    users: int
    hidden: bool


Listed = TypeVar("Listed", bound=ListedUser | ListedItem)


class Listing(list[Listed]):
    """A page of users or items, in order of id."""

    def __init__(self, entries: Iterable[Listed], total: int, next_page_token: bytes, position: int) -> None:
        super().__init__(entries)
        self.total = total  # on all pages
        self.next_page_token = next_page_token  # pass it as `page_token`; empty on the last page
        self.position = position
