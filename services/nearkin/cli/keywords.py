"""The flags for a query's options, made from the library's keywords so that each is described once."""

import base64
import re
from collections.abc import Iterable, Sequence
from typing import Any, get_args

import click
from msgspec import Struct

from nearkin.cli.options import Decorator, flag_for, together
from nearkin.errors import quoted
from nearkin.query.checks import Filter, Weights
from nearkin.query.queries import Recommend, Rules, options_of
from nearkin.settings import parse_weights

_TESTS = "'added>=now-14d', 'price<=20', 'genre=Drama|Comedy' or 'brand!=Acme'"
_DECLARED = options_of(Rules) | options_of(Recommend)


def keyword_flags(*names: str) -> Decorator:
    return together(*(_COMPOUND.get(name) or _flag(name) for name in names))


def every_flag(kind: type[Struct], but: Iterable[str] = ()) -> Decorator:
    """A flag for each option of a kind of query. `after` is left out, since `asking_flags` has it."""
    flags = (name for name, declared in options_of(kind).items() if declared.option.help or name in _COMPOUND)
    return keyword_flags(*(name for name in flags if name not in {"after", *but}))


def keywords_of(flags: dict[str, Any]) -> dict[str, Any]:
    """The library's keywords. Flags such as --label and --min are joined into one keyword, such as `filters`."""
    flags = dict(flags)
    labels: dict[str, list[str]] = {}
    for attribute, label in flags.pop("label", ()):
        labels.setdefault(attribute, []).append(label)
    compound = {
        "session": [*flags.pop("session", ()), *flags.pop("rated", ())],
        "filters": [
            *(Filter(*each) for each in labels.items()),
            *(Filter(attribute, label, negate=True) for attribute, label in flags.pop("not_label", ())),
            *(Filter(attribute, min=number) for attribute, number in flags.pop("min", ())),
            *(Filter(attribute, max=number) for attribute, number in flags.pop("max", ())),
            *map(_filter, flags.pop("filter", ())),
        ],
        "boosts": [
            *((Filter(attribute, label), factor) for attribute, label, factor in flags.pop("boost", ())),
            *flags.pop("boost_item", ()),
        ],
        "user_labels": dict(flags.pop("user_label", ())),
        "pins": flags.pop("pin", ()),
        "caps": dict(flags.pop("cap", ())),
    }
    return flags | {name: value for name, value in compound.items() if value}


def _flag(name: str) -> Decorator:
    declared, (_, about, metavar), _ = _DECLARED[name]
    kind = get_args(declared)[0] if type(None) in get_args(declared) else declared
    if kind == Sequence[str]:
        return _repeated(flag_for(name), metavar, about)
    if kind == Weights:
        kind, metavar = parse_weights, "NAME=WEIGHT,..."
    elif kind is int:  # 0 would mean unset
        kind, metavar = click.IntRange(0 if name == "after" else 1), metavar or "N"
    elif kind is bytes:
        kind = _token
    return click.option(flag_for(name), type=kind, is_flag=kind is bool, default=None, metavar=metavar, help=about)


def _repeated(flag: str, metavar: str | None, about: str, *types: Any) -> Decorator:
    return click.option(flag, metavar=metavar, multiple=True, type=types or str, help=f"{about} May be repeated.")


def _filter(test: str) -> Filter:
    if not (parts := re.fullmatch(r"([^<>=]+?)(>=|<=|!=|=)([^<>=].*)", test)):
        raise click.BadParameter(f"{quoted(test)} is no test such as {_TESTS}", param_hint="--filter")
    attribute, sign, value = map(str.strip, parts.groups())
    if sign in ("=", "!="):
        return Filter(attribute, value.split("|"), negate=sign == "!=")
    try:
        number = float(value)
    except ValueError:
        return Filter(attribute, since=value) if sign == ">=" else Filter(attribute, until=value)
    return Filter(attribute, min=number) if sign == ">=" else Filter(attribute, max=number)


def _token(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise click.BadParameter("it is not the next_page_token of an answer") from None


# The keywords that take several flags, or a flag with several values.
_COMPOUND = {
    "session": together(
        _repeated("--session", "ITEM", "Something just viewed, or in the basket."),
        _repeated("--rated", "ITEM RATING", "A rating that counts for this query only.", str, float),
    ),
    "filters": together(
        _repeated("--label", "ATTRIBUTE LABEL", "Only items with this label, or another of its kind given.", str, str),
        _repeated("--not-label", "ATTRIBUTE LABEL", "Only items without this label.", str, str),
        _repeated("--min", "ATTRIBUTE NUMBER", "Only items with at least this number.", str, float),
        _repeated("--max", "ATTRIBUTE NUMBER", "Only items with at most this number.", str, float),
        _repeated("--filter", "TEST", f"Only items that pass a test such as {_TESTS}."),
    ),
    "boosts": together(
        _repeated(
            "--boost", "ATTRIBUTE LABEL FACTOR", "Multiply the scores of items with this label.", str, str, float
        ),
        _repeated("--boost-item", "ITEM FACTOR", "Multiply this item's score.", str, float),
    ),
    "pins": _repeated("--pin", "ITEM PLACE", "Put this item at this place, from 1.", str, int),
    "user_labels": _repeated("--user-label", "NAME VALUE", "A new customer's label, such as country DE.", str, str),
    "caps": _repeated("--cap", "ATTRIBUTE N", "At most N results with any one label.", str, click.IntRange(1)),
}
