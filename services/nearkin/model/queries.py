"""Request messages, checked and reduced to the one shape that a model answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nearkin import limits
from nearkin.errors import InvalidInputError
from nearkin.model.dataset import Dataset, Side
from nearkin.model.methods import POPULAR, Method, Methods
from nearkin.v1 import recommend_pb2 as pb

DEFAULT_COUNT = 10


class Query(NamedTuple):
    method: Method
    subjects: Sequence[str]  # users, or the item of SimilarItems
    count: int  # type: ignore[assignment]
    exclude: Sequence[str]
    is_batch: bool = False


def parse(request: Any, methods: Methods, data: Dataset) -> Query:
    count, exclude = request.count or DEFAULT_COUNT, request.exclude
    if not 0 < count <= limits.RESULTS:
        raise InvalidInputError(f"count must be from 1 to {limits.RESULTS:,}, not {count}")
    if len(exclude) > limits.EXCLUDED_ITEMS:
        raise InvalidInputError(f"exclude has {len(exclude):,} ids, and the limit is {limits.EXCLUDED_ITEMS:,}")
    method, subjects = _PARSERS[type(request)](request, methods, data, count)
    return Query(method, subjects, count, exclude[:], type(request) is pb.BatchRecommendRequest)


def _for_user(request: pb.RecommendRequest | pb.BatchRecommendRequest, methods: Methods, data: Dataset) -> Method:
    alpha = request.alpha if request.HasField("alpha") else None
    return methods.for_user(request.method or "blend", alpha, request.shrinkage, data.is_rated)


def _recommend(request: pb.RecommendRequest, methods: Methods, data: Dataset, _: int) -> tuple[Method, list[str]]:
    return _for_user(request, methods, data), [_checked("user_id", request.user_id)]


def _batch(request: pb.BatchRecommendRequest, methods: Methods, data: Dataset, _: int) -> tuple[Method, list[str]]:
    return _for_user(request, methods, data), [_checked("user_ids", user) for user in request.user_ids]


def _similar(side: Side) -> Callable[[Any, Methods, Dataset, int], tuple[Method, list[str]]]:
    def parser(request: Any, methods: Methods, _: Dataset, count: int) -> tuple[Method, list[str]]:
        # The maintained lists will do unless the answer could reach past their end.
        depth = max(methods.settings.k, count + len(request.exclude))
        field = f"{side.name}_id"
        method = methods.similar(side, request.method or "cosine", request.shrinkage, depth)
        return method, [_checked(field, getattr(request, field))]

    return parser


def _checked(field: str, text: str) -> str:
    if not 0 < len(text.encode()) <= limits.ID_BYTES:
        raise InvalidInputError(f"{field}: an id must be 1 to {limits.ID_BYTES} bytes long")
    return text


_PARSERS: dict[type, Callable[[Any, Methods, Dataset, int], tuple[Method, list[str]]]] = {
    pb.RecommendRequest: _recommend,
    pb.BatchRecommendRequest: _batch,
    pb.SimilarItemsRequest: _similar(Side.item),
    pb.SimilarUsersRequest: _similar(Side.user),
    pb.PopularRequest: lambda *_: (POPULAR, [""]),
}
