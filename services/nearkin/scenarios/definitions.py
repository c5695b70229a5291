"""Scenarios as Python code writes them. A variant's options take the way of a query's, through the same checks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec import Struct

from nearkin.data.scenarios import check_scenario, checked_name
from nearkin.errors import InvalidInputError, NearkinError, quoted
from nearkin.query import checks, queries
from nearkin.runtime.messages import query_of, request_of
from nearkin.v1 import scenarios_pb2 as pb
from nearkin.v1.recommend_pb2 import RecommendRequest

# The fields of a query that a variant sets, and the keywords for them.
FIELDS = tuple(each.name for each in pb.Variant.DESCRIPTOR.fields if each.name not in ("name", "share"))
OPTIONS = tuple(name for name, each in queries.options_of(queries.Recommend).items() if (each.group or name) in FIELDS)
DEFAULT_VARIANT = "default"
_ANY_USER = "user"  # a query needs one


@dataclass(frozen=True, init=False)
class Variant:
    """One way to answer a scenario. `options` are keywords of `recommend`, such as `method` and `filters`."""

    name: str
    share: float  # relative to the shares of the other variants
    options: Mapping[str, Any]

    def __init__(self, name: str, share: float = 1, **options: Any) -> None:
        checked_name("a variant's name", name)
        with naming_variant(name):
            for option in options.keys() - set(OPTIONS):
                raise InvalidInputError(f"{option} is not an option of a variant; there are {', '.join(OPTIONS)}")
            query = queries.Recommend.of({"user_id": _ANY_USER, **options})
            vars(self).update(name=name, share=checks.number()("share", share), options=_keywords_of(query))

    @classmethod
    def of(cls, message: pb.Variant) -> Self:
        share = message.share if message.HasField("share") else 1
        return cls(message.name, share, **_keywords_of(variant_query(message)))

    def message(self) -> pb.Variant:
        request = request_of(queries.Recommend.of({"user_id": _ANY_USER, **self.options}))
        return pb.Variant(name=self.name, share=self.share, **_variant_fields(request))


@dataclass(frozen=True, init=False)
class Scenario:
    """A stored query. Give it `variants`, or the options of a single one."""

    name: str
    variants: tuple[Variant, ...]
    description: str
    replaces: str | None = field(compare=False, repr=False)  # see scenarios.proto

    def __init__(
        self,
        name: str,
        variants: Iterable[Variant] | None = None,
        description: str = "",
        *,
        replaces: str | None = None,
        **options: Any,
    ) -> None:
        if variants is not None and options:
            raise InvalidInputError(f"a scenario with variants takes no options; give {', '.join(options)} to each")
        given = [Variant(DEFAULT_VARIANT, **options)] if variants is None else variants
        variants = tuple(checks.entries("variants", given, float("inf")))
        if not all(isinstance(each, Variant) for each in variants):
            raise InvalidInputError("variants: expected a list of nearkin.Variant")
        name, description = checked_name("a scenario's name", name), checks.text("description", description)
        vars(self).update(name=name, variants=variants, description=description, replaces=replaces)
        check_scenario(self.message())

    @classmethod
    def of(cls, message: pb.Scenario) -> Self:
        check_scenario(message)  # first, since it bounds the work
        replaces = message.replaces if message.HasField("replaces") else None
        return cls(message.name, map(Variant.of, message.variants), message.description, replaces=replaces)

    def message(self) -> pb.Scenario:
        variants = [each.message() for each in self.variants]
        return pb.Scenario(name=self.name, variants=variants, description=self.description, replaces=self.replaces)


def message_of(scenario: Any) -> pb.Scenario:
    if not isinstance(scenario, Scenario):
        raise InvalidInputError(f"expected a nearkin.Scenario, not {scenario!r:.40}")
    return scenario.message()


def variant_query(variant: pb.Variant) -> queries.Recommend:
    """A query that has the variant's checked options."""
    with naming_variant(variant.name):
        query = query_of(RecommendRequest(user_id=_ANY_USER, **_variant_fields(variant)))
    assert isinstance(query, queries.Recommend)
    return query


@contextmanager
def naming_variant(name: str) -> Iterator[None]:
    try:
        yield
    except NearkinError as error:
        raise type(error)(f"variant {quoted(name)}: {error}") from None


def _variant_fields(message: Any) -> dict[str, Any]:
    return {each.name: value for each, value in message.ListFields() if each.name in FIELDS}


def _keywords_of(query: queries.Recommend) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for name, value in queries.given_fields(query).items():
        if name in FIELDS:
            keywords |= queries.given_fields(value) if isinstance(value, Struct) else {name: value}
    if keywords.get("method") == "blend":  # the default
        del keywords["method"]
    return keywords
