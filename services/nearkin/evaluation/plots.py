"""Pictures of an answer: the items' predicted ratings, or their frequencies."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from nearkin.client.api import BlockingApi
from nearkin.client.writes import Rating
from nearkin.errors import InvalidInputError, counted, quoted
from nearkin.evaluation import drawing
from nearkin.evaluation.methods import options_for
from nearkin.query.methods import PREDICTION_METHODS
from nearkin.query.results import Answer, Result

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")

_NAMED_BARS = 60
_LABEL_LENGTH = 60
_LABEL_POINTS = 260
# The first comes with matplotlib. The others, where installed, add the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Droid Sans Fallback", "Arial Unicode MS")


def predicted_ratings(path: str | Path, api: BlockingApi, answer: Answer, arguments: Mapping[str, Any]) -> None:
    """Bars around the user's mean rating. `arguments` are those of the `recommend` that gave the answer."""
    _check_path(path)
    user, requested = arguments.get("user"), arguments.get("method", "blend")
    method = requested if requested in PREDICTION_METHODS else "blend"
    options = options_for(PREDICTION_METHODS[method], arguments) if method == requested else {}
    session, items = arguments.get("session", ()), [result.id for result in answer]
    ratings = api.predict(user, items, method, session=session, after=answer.position, **options) if items else ()
    values = [result.score for result in ratings]

    history = () if user is None else api.history(user, after=answer.position)
    own = {event.item: event.rating for event in history if isinstance(event, Rating)}
    entries = session.items() if isinstance(session, Mapping) else session
    own |= {str(entry[0]): entry[1] for entry in entries if isinstance(entry, tuple | list) and entry[1] is not None}
    mean = fmean(own.values() or values or [0])

    centre = f"their mean of {mean:.2f} over {counted(len(own), 'rating')}" if own else f"the bars' mean of {mean:.2f}"
    heading = "Predicted ratings for " + ("this session" if user is None else f"user {_shortened(str(user))}")
    with _picture(path, answer, heading, f"By {method}, around {centre}") as axes:
        _bars(axes, answer, values, ".2f", mean)
        low, high = axes.get_xlim()
        margin = max((high - low) / 8, 0.05)  # the mean has two sides, even where all bars are on one
        axes.set(xlim=(min(low, mean - margin), max(high, mean + margin)), xlabel="predicted rating")
        axes.text(mean, 1.005, f"mean {mean:.2f}", ha="center", va="bottom", transform=axes.get_xaxis_transform())


def frequencies(path: str | Path, answer: Answer, days: float | None) -> None:
    """The number of users of each item in an answer of `popular`."""
    _check_path(path)
    counts = [max(result.score, 0) for result in answer]  # a score below 0 means no user in the window
    window = f"In the {days:g} day{'s' * (days != 1)} up to the newest event" if days else "Of all time"
    with _picture(path, answer, "Trending items" if days else "The most popular items", window) as axes:
        _bars(axes, answer, counts, ",.0f", 0)
        axes.set_xlabel("users")
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _check_path(path: str | Path) -> None:
    path = Path(path)
    if path.suffix[1:].lower() not in FORMATS:
        raise InvalidInputError(f"cannot draw {quoted(path.name)}: its name must end in .{', .'.join(FORMATS)}")
    if not path.parent.is_dir():
        raise InvalidInputError(f"cannot draw {quoted(path.name)}: there is no folder {quoted(str(path.parent))}")


@contextmanager
def _picture(path: str | Path, answer: Answer, heading: str, subheading: str) -> Iterator[Axes]:
    rows = max(len(answer), 2) if len(answer) <= _NAMED_BARS else 20
    with drawing.chart(9, 1.4 + 0.32 * rows, {"font.family": _families()}) as (figure, axes):
        height = figure.get_figheight()
        figure.set_layout_engine("constrained", rect=(0.01, 0.08 / height, 0.98, 1 - 0.88 / height))
        figure.text(0.018, 1 - 0.38 / height, heading, fontsize=14)
        figure.text(0.018, 1 - 0.64 / height, subheading if answer else "No results", color=drawing.MUTED)
        axes.grid(axis="x")
        axes.set_visible(bool(answer))
        yield axes
        figure.savefig(path)


def _bars(axes: Axes, answer: Answer, values: Sequence[float], style: str, base: float) -> None:
    if len(answer) <= _NAMED_BARS:
        colours = [drawing.BLUE if value >= base else drawing.ORANGE for value in values]
        drawing.bars(axes, list(map(_label, answer)), values, colours, style, base)
    else:
        edges = [place + 0.5 for place in range(len(values) + 1)]
        for side, colour in (max, drawing.BLUE), (min, drawing.ORANGE):
            ends = [side(value, base) for value in values]
            axes.stairs(ends, edges, orientation="horizontal", baseline=base, fill=True, color=colour, linewidth=0)
        axes.set(ylim=(edges[-1], edges[0]), ylabel="place in the list")


@cache
def _families() -> list[str]:
    installed = set(font_manager.fontManager.get_font_names())
    return [family for family in _FONTS if family in installed]


@cache
def _drawable() -> frozenset[str]:
    """The characters that some font has. Matplotlib warns of every other."""
    fonts = (font_manager.get_font(font_manager.findfont(family)) for family in _families())
    return frozenset(filter(str.isprintable, (chr(code) for font in fonts for code in font.get_charmap())))


def _label(result: Result) -> str:
    """The title, after the id if some of it cannot be drawn."""
    title = " ".join(result.title.split())
    return _shortened((title or result.id) if _drawable().issuperset(title) else f"{result.id}: {title}")


def _shortened(text: str) -> str:
    shown = "".join(each if each in _drawable() else "□" for each in text[:_LABEL_LENGTH])
    font = font_manager.FontProperties(family=_families(), size=10)
    while text_to_path.get_text_width_height_descent(shown, font, ismath=False)[0] > _LABEL_POINTS:
        shown = shown[:-3]
    return shown if len(shown) == len(text) else shown.rstrip() + "…"
