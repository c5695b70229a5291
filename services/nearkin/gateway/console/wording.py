"""The API's names and numbers, as the console says them."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from nearkin.data.dates import datetime_of, short_text
from nearkin.errors import counted

# The methods that the console offers. A scenario that has another keeps it.
METHODS = {
    "blend": "Best overall",
    "trending": "Trending",
    "popular": "Most popular",
    "again": "Buy it again",
    "rules": "Bought together",
    "follows": "What comes next",
    "sessions": "Similar visits",
    "item-cosine": "Shared users",
    "learned": "Learned neighbours",
    "content": "Similar content",
}
# Each source of a result: its name, and what it means.
_SOURCES = {
    "item-cosine": ("Shared users", "Items that the same people use"),
    "user-cosine": ("Similar users", "What people with similar histories use"),
    "user-pearson": ("Similar raters", "What people who rate alike enjoy"),
    "learned": ("Learned neighbours", "Items that predict each other"),
    "low-rank": ("Broad taste", "Patterns across all users"),
    "follows": ("What comes next", "What people take after the latest items"),
    "sessions": ("Similar visits", "What recent visitors with the same items took"),
    "again": ("Repeats", "What the user has had before"),
    "favourites": ("All-time favourites", "The most used items"),
    "trending": ("Trending", "The most used items of late"),
    "popular": ("Popular", "The most used items"),
    "content": ("Similar content", "Titles, labels and descriptions"),
    "rules": ("Bought together", "Items that share baskets"),
    "segment": ("Popular in the segment", "What users with the same labels use"),
    "pinned": ("Pinned", "A rule puts it at this place"),
    "boosted": ("Boosted", "A rule moves it"),
    "explore": ("New item", "Little shown so far, and suits the user by content"),
}
ROLES = {
    "rating": "Rating: counts by its value",
    "goal": "Goal: counts fully",
    "intent": "Intent: counts less",
    "view": "View: counts least",
    "impression": "Impression: only shown",
    "dislike": "Dislike: counts against",
    "undo": "Undo: nets off goals",
    "ignore": "Ignored: it has no role",
}
_PICTURE_NAME = re.compile("image|img|thumb|picture|photo|poster|cover", re.IGNORECASE)
_PICTURE_FILE = re.compile(r"\.(avif|gif|jpe?g|png|svg|webp)($|[?#])", re.IGNORECASE)
_WEB_URL = re.compile(r"https?://\S{1,2000}", re.IGNORECASE)


def url(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def source(name: str) -> tuple[str, str]:
    return _SOURCES.get(name, (name.replace("-", " ").capitalize(), ""))


def type_name(counts: Any) -> str:
    return str(counts.name or ("Ratings" if counts.role == "rating" else "No type"))


def attributes(entry: Any) -> dict[str, str]:
    """All attributes of a catalogue entry but its vectors, as text."""
    labels = {name: ", ".join(each.values) for name, each in entry.labels.items()}
    numbers = {name: f"{value:.15g}" for name, value in entry.numbers.items()}
    show_times = {"shown from": entry.shown_from_micros, "shown until": entry.shown_until_micros}
    times = dict(entry.dates) | {name: micros for name, micros in show_times.items() if micros}
    dates = {name: short_text(datetime_of(micros)) for name, micros in times.items()}
    return {name: each[name] for each in (labels, numbers, dates, entry.texts, entry.details) for name in sorted(each)}


def picture(entry: Any) -> str:
    """The URL of the entry's picture, or "". An attribute with a name such as `image` comes first."""
    urls = {name: text for name, text in attributes(entry).items() if _WEB_URL.fullmatch(text)} if entry else {}
    named = (text for name, text in urls.items() if _PICTURE_NAME.search(name))
    return next(named, "") or next(filter(_PICTURE_FILE.search, urls.values()), "")


def _moment(micros: int) -> str:
    moment = datetime_of(micros)
    return f"{moment.day} {moment:%b %Y, %H:%M}"


def _percent(share: float) -> str:
    decimals = 2 if 0 < abs(share) < 0.01 else 1
    return f"{share:.{decimals}%}"


def _sentence(error: object) -> str:
    text = str(error)
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?")))


FILTERS: dict[str, Callable[..., str]] = {
    "counted": counted,
    "moment": _moment,
    "number": "{:,}".format,
    "percent": _percent,
    "plain": "{:g}".format,
    "sentence": _sentence,
}
