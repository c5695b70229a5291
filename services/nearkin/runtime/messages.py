"""The gRPC edge of a query: between typed queries and results, and the protos' messages. Fields go by their names."""

from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from nearkin import _native, limits
from nearkin.data.items import Item
from nearkin.errors import InvalidInputError
from nearkin.query import queries
from nearkin.query.checks import Filter, check_count
from nearkin.query.results import (
    Answer,
    Explanation,
    HistoryPage,
    ItemRecords,
    ListedItem,
    ListedUser,
    Listing,
    Predictions,
    Preview,
    Result,
    Rule,
    RuleList,
    Share,
)
from nearkin.v1 import options_pb2, recommend_pb2

_RPCS = recommend_pb2.DESCRIPTOR.services_by_name["RecommendService"].methods_by_name
# Protobuf leaves an empty field out, but these must still be checked.
_ALWAYS_CHECKED = ("user_id", "item_id", "item_ids")


def _filter_of(message: options_pb2.Filter) -> Filter:
    check_count("a filter's labels", len(message.labels), limits.LABELS_PER_FILTER)
    return Filter(message.attribute)._replace(**_set_fields(message))


def _boost_fields(which: Filter | tuple[str, ...], factor: float) -> dict[str, Any]:
    return {"factor": factor} | ({"filter": which._asdict()} if isinstance(which, Filter) else {"item_ids": which})


def _boost_of(boost: options_pb2.Boost) -> tuple[Any, float]:
    if boost.HasField("filter") == bool(boost.item_ids):
        raise InvalidInputError("a boost needs either a filter or item_ids")
    return boost.item_ids or _filter_of(boost.filter), boost.factor


def _order_of(number: int) -> str:
    if number != options_pb2.ORDER_PREDICTED_RATING:
        raise InvalidInputError(f"order {number} is unknown")
    return "predicted-rating"


def _allowed_of(allow: options_pb2.Ids) -> list[str]:
    check_count("allow", len(allow.ids), limits.ALLOWED_ITEMS)
    return allow.ids[:]


def _caps_of(caps: Any) -> dict[str, int]:
    """Of two caps on one attribute, the lower holds."""
    return {cap.attribute: cap.most for cap in sorted(caps, key=attrgetter("most"), reverse=True)}


# The options whose values have another form in a message.
_TO_MESSAGE: Mapping[str, Callable[[Any], Any]] = {
    "scoring": lambda scoring: _message_fields(scoring),
    "selection": lambda selection: _message_fields(selection),
    "weights": dict,
    "user_labels": dict,
    "attribute_weights": dict,
    "order": lambda _: options_pb2.ORDER_PREDICTED_RATING,
    "allow": lambda ids: {"ids": ids},
    "filters": lambda filters: [each._asdict() for each in filters],
    "boosts": lambda boosts: [_boost_fields(*each) for each in boosts],
    "pins": lambda pins: [{"item_id": item, "place": place} for item, place in pins],
    "caps": lambda caps: [{"attribute": name, "most": most} for name, most in caps],
    "session": lambda session: [{"item_id": item, "rating": rating} for item, rating in session],
}
_FROM_MESSAGE: Mapping[str, Callable[[Any], Any]] = {
    "order": _order_of,
    "allow": _allowed_of,
    "filters": lambda filters: list(map(_filter_of, filters)),
    "boosts": lambda boosts: list(map(_boost_of, boosts)),
    "pins": lambda pins: [(each.item_id, each.place) for each in pins],
    "caps": _caps_of,
    "session": lambda session: [(each.item_id, each.rating if each.HasField("rating") else None) for each in session],
}
# Counted before they are converted, since a request has room for millions of entries.
_MOST_ENTRIES = dict.fromkeys(("filters", "boosts", "caps"), limits.RULES_OF_A_KIND) | {
    "session": limits.SESSION_ITEMS,
    "pins": limits.PINS,
}


def request_of(query: queries.Query) -> Message:
    return _message_class(type(query), "input_type")(**_message_fields(query))


def query_of(request: Message, **long_lists: _native.PackedIds) -> queries.Query:
    """Raises InvalidInputError if the request is wrong. `long_lists` are those that were taken out of it."""
    kind, always = _query_kind(request.DESCRIPTOR.name)
    keywords = always | _set_fields(request)
    for group in "scoring", "selection":
        if group in keywords:
            keywords |= _set_fields(keywords.pop(group))
    for name in keywords.keys() & _FROM_MESSAGE.keys():
        if name in _MOST_ENTRIES:
            check_count(name, len(keywords[name]), _MOST_ENTRIES[name])
        keywords[name] = _FROM_MESSAGE[name](keywords[name])
    return kind.of(keywords | long_lists)


def response_of(query: queries.Query, result: Any) -> Message:
    """For all results but answers and predictions, which recommend/wire.py writes."""
    if isinstance(result, Message):
        return result
    kind = _message_class(type(query), "output_type")
    if isinstance(result, RuleList):
        return kind(rules=(rule._asdict() for rule in result), **vars(result))
    if isinstance(result, Listing):
        field = "users" if isinstance(query, queries.ListUsers) else "items"
        return kind(**{field: (each._asdict() for each in result)}, **vars(result))
    if isinstance(result, ItemRecords):
        response: Any = kind(position=result.position)
        for record in result.records:
            response.items.add().MergeFromString(record)
        return response  # type: ignore[no-any-return]
    return kind(**msgspec.to_builtins(result))


def result_of(query: queries.Query, response: Any) -> Any:
    """What the query's plan gave the service."""
    match query:
        case queries.BatchRecommend():
            return [_answer_of(query, each) for each in response.answers]
        case queries.ListQuery() | queries.Predict():
            return _answer_of(query, response)
        case queries.BatchPredict():
            return Predictions(
                response.ratings[:], response.from_baseline[:], response.position, response.model_version
            )
        case queries.Rules():
            summary = attrgetter("total", "baskets", "min_support", "position", "model_version")
            return RuleList(map(_rule_of, response.rules), *summary(response))
        case queries.ListUsers():
            users = (ListedUser(user.id, user.items) for user in response.users)
            return Listing(users, response.total, response.next_page_token, response.position)
        case queries.ListItems():
            items = (ListedItem(item.id, item.title, item.users, item.hidden) for item in response.items)
            return Listing(items, response.total, response.next_page_token, response.position)
        case queries.PreviewScenario():
            names = [variant.name for variant in query.scenario.variants] if query.scenario else []
            answers = (_answer_of(query, each) for each in response.answers)
            return Preview(dict(zip(names, answers, strict=True)), response.variant)
        case queries.ListScenarios() | queries.ScenarioResults() | queries.EventCounts():
            return response
        case queries.GetItems():
            return ItemRecords([item.SerializeToString() for item in response.items], response.position)
    nested = {"entries": list(map(_set_fields, response.entries)), "labels": dict(response.labels)}
    return msgspec.convert(_set_fields(response) | nested, HistoryPage)


def columns_of(batch: list[Answer] | recommend_pb2.BatchRecommendResponse) -> tuple[Any, ...]:
    """The results by column. A response gives them directly: making each Result costs half as much as ranking it."""
    if isinstance(batch, list):
        return _native.columns_of_results([answer.results for answer in batch])
    return _native.columns_of_response(batch.SerializeToString())


@cache
def _message_class(kind: type, side: str) -> Callable[..., Message]:
    return GetMessageClass(getattr(_RPCS[kind.__name__], side))


@cache
def _query_kind(request_name: str) -> tuple[type[queries.Query], dict[str, Any]]:
    kind = getattr(queries, request_name.removesuffix("Request"))
    empty = _message_class(kind, "input_type")()
    always = {name: getattr(empty, name)[:] for name in _ALWAYS_CHECKED if hasattr(empty, name)}
    return kind, always


def _message_fields(struct: msgspec.Struct) -> dict[str, Any]:
    fields = queries.given_fields(struct)
    for name in fields.keys() & _TO_MESSAGE.keys():
        fields[name] = _TO_MESSAGE[name](fields[name])
    return fields


def _set_fields(message: Any) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def _rule_of(rule: Any) -> Rule:
    measures = rule.support, rule.confidence, rule.lift, rule.baskets
    titles = tuple(rule.antecedent_titles[:]), rule.consequent_title
    return Rule(tuple(rule.antecedent[:]), rule.consequent, *measures, *titles)


def _answer_of(query: queries.Query, response: Any) -> Answer:
    if isinstance(query, queries.ListQuery | queries.PreviewScenario) and (query.with_items or query.explain):
        results = list(map(_full_result_of, response.results))
    else:
        results = _native.read_results(response.SerializeToString(), Result)
    answer = Answer(results, response.position, response.model_version, getattr(response, "next_page_token", b""))
    if getattr(query, "scenario", ""):
        answer.recommendation_id = response.recommendation_id
    return answer


def _full_result_of(result: recommend_pb2.Result) -> Result:
    signals = [Share(share.name, share.score, share.title) for share in result.explanation.signals]
    history = [Share(share.name, share.score, share.title) for share in result.explanation.history]
    item = Item.of(result.item) if result.HasField("item") else None
    explanation = Explanation(signals, history) if signals else None
    return Result(result.id, result.score, result.source, result.title, item, explanation)
