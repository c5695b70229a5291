"""Checks of single options. Each takes an option's name and what a caller gave, and returns it in its one form."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sized
from datetime import date, timedelta
from typing import Any, NamedTuple, TypeAlias, TypeVar

from nearkin import _native, limits
from nearkin.data import dates
from nearkin.data.dates import When
from nearkin.data.ids import ID_RULE, checked_id, is_valid_id, texts_of
from nearkin.data.items import Label, labels_of
from nearkin.data.user_updates import UserLabel, checked_labels
from nearkin.errors import InvalidInputError, quoted
from nearkin.settings import checked_weights

T = TypeVar("T")
Check: TypeAlias = Callable[[str, Any], T]
Weights: TypeAlias = tuple[tuple[str, float], ...]
LabelSet: TypeAlias = tuple[UserLabel, ...]  # in order of name
Session: TypeAlias = tuple[tuple[str, float | None], ...]  # each item, with its rating if it has one


class Filter(NamedTuple):
    """Items with any of the labels, a number from `min` to `max`, or a date from `since` to `until`.

    With `negate`, all the others. A date may be relative, such as "now-14d".
    """

    attribute: str
    labels: Label | Iterable[Label] = ()
    min: float | None = None
    max: float | None = None
    negate: bool = False
    since: When | None = None
    until: When | None = None


Boosts: TypeAlias = tuple[tuple[Filter | tuple[str, ...], float], ...]  # a filter or some ids, and a factor
Pins: TypeAlias = tuple[tuple[str, int], ...]  # an id and its place, from 1


def instance_of(kind: type[T]) -> Check[T]:
    def check(name: str, given: Any) -> T:
        if not isinstance(given, kind):
            raise InvalidInputError(f"{name} must be {'text' if kind is str else kind.__name__}, not {given!r:.40}")
        return given

    return check


_str, _bytes = instance_of(str), instance_of(bytes)


def text(name: str, given: Any) -> str:
    found = _str(name, given)
    try:
        found.encode()
    except UnicodeError:  # half of a surrogate pair
        raise InvalidInputError(f"{name} must be valid Unicode, not {given!r:.40}") from None
    return found


def page_token(name: str, given: Any) -> bytes:
    token = _bytes(name, given)
    if len(token) > limits.PAGED_RESULTS * (limits.ID_BYTES + 3):  # each id has a tag and a length
        raise InvalidInputError(f"{name} is not the next_page_token of an answer")
    return token


def flag(name: str, given: Any) -> bool:
    if hasattr(given, "__len__") or given not in (True, False):
        raise InvalidInputError(f"{name} must be True or False, not {given!r:.40}")
    return bool(given)


def one_of(*choices: str, default: str = "") -> Check[str]:
    def check(name: str, given: Any) -> str:
        if given == "":
            return default
        if given not in choices:
            raise InvalidInputError(f"{name} must be one of {', '.join(choices)}, not {quoted(str(given))}")
        return str(given)

    return check


def whole(least: int = 0, most: int = 2**32 - 1) -> Check[int]:
    def check(name: str, given: Any) -> int:
        if not hasattr(given, "__index__"):
            raise InvalidInputError(f"{name} must be a whole number, not {given!r:.40}")
        if not least <= given <= most:
            rule = f"at least {least}" if given < least else f"from {max(least, 1)} to {most:,}"
            raise InvalidInputError(f"{name} must be {rule}, not {given}")
        return operator.index(given)

    return check


def number(least: float = -float("inf"), most: float = float("inf")) -> Check[float]:
    def check(name: str, given: Any) -> float:
        if isinstance(given, str | bytes) or not hasattr(given, "__float__") or given != given:  # the last is NaN
            raise InvalidInputError(f"{name} must be a number, not {given!r:.40}")
        if not least <= given <= most:
            raise InvalidInputError(f"{name} must be from {least:,.10g} to {most:,.10g}, not {given}")
        return float(given)

    return check


def check_count(name: str, count: int, most: float, least: int = 0) -> None:
    if not least <= count <= most:
        raise InvalidInputError(f"{name} must have {least} to {most:,} entries, not {count:,}")


def entries(name: str, given: Any, most: float, least: int = 0) -> list[Any]:
    if isinstance(given, str | bytes) or not (hasattr(given, "__getitem__") or hasattr(given, "__iter__")):
        raise InvalidInputError(f"{name}: expected a list, not {given!r:.40}")
    found: Any = given if isinstance(given, Sized) else list(given)
    check_count(name, len(found), most, least)  # before the copy, which is slow for a huge field of a request
    return list(found)


def ids(most: float = float("inf"), least: int = 0, *, may_be_invalid: bool = False) -> Check[Any]:
    """An invalid id can do no harm in a list of ids to leave out or to allow, and those lists are long."""

    def check(name: str, given: Any) -> list[str] | _native.PackedIds:
        if isinstance(given, _native.PackedIds):
            check_count(name, len(given), most, least)
            if not may_be_invalid and (given.shortest == 0 or given.longest > limits.ID_BYTES):
                raise InvalidInputError(f"{name}: an id {ID_RULE}")
            return given
        found = texts_of(entries(name, given, most, least))
        joined = "".join(found)
        is_plain = joined.isascii() and (may_be_invalid or all(found))
        if is_plain and (may_be_invalid or max(map(len, found), default=0) <= limits.ID_BYTES):
            return found
        if may_be_invalid:
            return list(filter(is_valid_id, found))
        return [checked_id(f"{name}: an id", each) for each in found]

    return check


def optional_id(name: str, given: Any) -> str:
    return "" if given == "" else checked_id(name, given)


def weights(name: str, given: Any) -> Weights:
    pairs = _mapping(name, given, '{"name": 2}', limits.WEIGHTED_ATTRIBUTES)
    return tuple(checked_weights({text(name, key): _any_number(name, value) for key, value in pairs}).items())


def session(name: str, given: Any) -> Session:
    pairs = []
    for entry in entries(name, given.items() if isinstance(given, Mapping) else given, limits.SESSION_ITEMS):
        item, rating = _pair(name, entry, '("item", 4.5)') if isinstance(entry, tuple | list) else (entry, None)
        pairs.append(
            (checked_id("session: an id", item), None if rating is None else _rating("session: a rating", rating))
        )
    return tuple(pairs)


def user_labels(name: str, given: Any) -> LabelSet:
    pairs = _mapping(name, given, '{"country": "DE"}', limits.LABELS_PER_USER)
    try:
        return tuple(sorted(checked_labels(dict(pairs)).items()))
    except InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error}") from None


def filters(name: str, given: Any) -> tuple[Filter, ...]:
    return tuple(_filter(name, each) for each in _rules(name, [given] if isinstance(given, Filter) else given))


def boosts(name: str, given: Any) -> Boosts:
    rules = _rules(name, given.items() if isinstance(given, Mapping) else given)
    pairs = (_pair(name, each, '(Filter("brand", "Acme"), 2) or ("item", 2)') for each in rules)
    return tuple((_boosted(name, which), _factor("a boost's factor", factor)) for which, factor in pairs)


def pins(name: str, given: Any) -> Pins:
    """An id without a place takes its own place in the list."""
    places: dict[str, int] = {}
    for at, entry in enumerate(entries(name, given.items() if isinstance(given, Mapping) else given, limits.PINS), 1):
        item, place = _pair(name, entry, '("item", 1)') if isinstance(entry, tuple | list) else (entry, at)
        item, place = checked_id(f"{name}: an id", item), _place("a pin's place", place)
        if item in places:
            raise InvalidInputError(f"{name}: {quoted(item)} is pinned twice")
        if place in places.values():
            raise InvalidInputError(f"{name}: place {place} has two items")
        places[item] = place
    return tuple(places.items())


def caps(name: str, given: Any) -> tuple[tuple[str, int], ...]:
    pairs = _mapping(name, given, '{"brand": 2}', limits.RULES_OF_A_KIND)
    return tuple((text(f"{name}: an attribute", key), _cap(f"the cap on {key!r:.40}", most)) for key, most in pairs)


_any_number, _cap, _place = number(), whole(1), whole(1, limits.PAGED_RESULTS)
_boosted_ids = ids(limits.ITEMS_PER_BOOST, least=1)
_rating = number(-limits.RATING_MAGNITUDE, limits.RATING_MAGNITUDE)
_factor = number(1 / limits.BOOST_FACTOR, limits.BOOST_FACTOR)


def _rules(name: str, given: Any) -> list[Any]:
    return entries(name, given, limits.RULES_OF_A_KIND)


def _mapping(name: str, given: Any, example: str, most: int) -> Iterable[tuple[Any, Any]]:
    """Takes all that `dict` does, such as a list of pairs or a pandas Series."""
    try:
        found = given if isinstance(given, Mapping) else dict(given)
    except (TypeError, ValueError):
        raise InvalidInputError(f"{name}: expected a mapping such as {example}, not {given!r:.40}") from None
    check_count(name, len(found), most)
    return found.items()


def _pair(name: str, given: Any, example: str) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InvalidInputError(f"{name}: expected a pair such as {example}, not {given!r:.40}")
    return given[0], given[1]


def _boosted(name: str, given: Any) -> Filter | tuple[str, ...]:
    if isinstance(given, Filter):
        return _filter(name, given)
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return tuple(_boosted_ids(f"{name}: the ids of one", [given] if is_one else given))


def _filter(name: str, given: Any) -> Filter:
    if not isinstance(given, Filter):
        raise InvalidInputError(f"{name}: expected a nearkin.Filter, not {given!r:.40}")
    attribute = text(f"{name}: an attribute", given.attribute)
    try:
        labels = [] if given.labels is None else labels_of(given.labels)
    except TypeError as error:
        raise InvalidInputError(f"{name}: {error}") from None
    if isinstance(given.min, date | timedelta) or isinstance(given.max, date | timedelta):
        raise InvalidInputError(f"a filter on {quoted(attribute)}: give dates as since and until, not as min and max")
    since, until = _date_range(attribute, given)
    low = None if given.min is None else _any_number("a filter's min", given.min)
    high = None if given.max is None else _any_number("a filter's max", given.max)
    if bool(labels) + (low is not None or high is not None) + bool(since or until) != 1:
        needs = "either labels, or a min or a max, or a since or an until"
        raise InvalidInputError(f"a filter on {quoted(attribute)} needs {needs}")
    if low is not None and high is not None and low > high:
        raise InvalidInputError(f"a filter on {quoted(attribute)} has a min, {low:g}, above its max, {high:g}")
    check_count("a filter's labels", len(labels), limits.LABELS_PER_FILTER)
    checked_labels = tuple(text("a filter's label", label) for label in labels)
    return Filter(attribute, checked_labels, low, high, bool(given.negate), since, until)


def _date_range(attribute: str, given: Filter) -> tuple[str | None, str | None]:
    """As text, since a relative date is resolved only when the query is answered."""
    if given.since is None and given.until is None:
        return None, None
    try:
        first, last = dates.span(given.since, given.until, dates.now())
    except ValueError as error:
        raise InvalidInputError(f"a filter on {quoted(attribute)}: {error}") from None
    since, until = (None if each is None else dates.date_text(each) for each in (given.since, given.until))
    # Between a fixed and a relative end, a range may run out with time. It then passes nothing.
    if first > last and ("now" in str(since)) == ("now" in str(until)):
        raise InvalidInputError(f"a filter on {quoted(attribute)} has a since, {since}, after its until, {until}")
    return since, until
