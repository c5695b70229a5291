"""What a query gives back, in process or over gRPC."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple, overload

from nearkin.v1 import recommend_pb2 as pb

ListResponse = pb.RecommendResponse | pb.SimilarItemsResponse | pb.SimilarUsersResponse | pb.PopularResponse


class Result(NamedTuple):
    id: str
    score: float
    source: str  # the signal that gave most of the score; "popular" for fill


# Both run without a Python frame, which halves the cost of reading an answer.
_fields = attrgetter(*Result._fields)
_result: Callable[[Iterable[object]], Result] = partial(tuple.__new__, Result)


class Answer(Sequence[Result]):
    """Results, best first. Two answers are equal if their results are."""

    __slots__ = ("_response",)

    def __init__(self, response: ListResponse) -> None:
        self._response = response

    @property
    def position(self) -> int:
        """The position of the latest write that the ratings reflect."""
        return self._response.position

    @property
    def model_version(self) -> str:
        """Equal positions and versions give equal answers."""
        return self._response.model_version

    def __len__(self) -> int:
        return len(self._response.results)

    def __iter__(self) -> Iterator[Result]:
        return map(_result, map(_fields, self._response.results))

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return list(self)[index] if isinstance(index, slice) else _result(_fields(self._response.results[index]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Answer | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Answer({list(self)}, position={self.position})"
