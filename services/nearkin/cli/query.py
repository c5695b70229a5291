"""The commands that ask a query."""

from typing import Any

import click

from nearkin.cli.asking import asking, asking_flags
from nearkin.cli.keywords import every_flag, keyword_flags, keywords_of
from nearkin.cli.options import Decorator, together
from nearkin.cli.output import note
from nearkin.cli.results import print_answer, print_items, print_rules
from nearkin.errors import quoted
from nearkin.query import queries

_MEASURES = "cosine, centred-cosine, pearson or euclidean"
_RANKINGS = (
    "blend (the default), popular, trending, again, follows, sessions, content, hybrid, rules, factors, learned, "
    f"or item- or user- and {_MEASURES}."
)

_measure = keyword_flags("k", "shrinkage", "min_overlap")
_count = click.option("-n", type=int, default=10, show_default=True, help="How many results.")
_page = together(_count, keyword_flags("page_token", "exclude"))
_selection = keyword_flags("allow", "filters", "boosts", "caps", "pins", "explore", "catalogue_only", "with_items")


def _method(about: str) -> Decorator:
    return click.option("--method", metavar="METHOD", help=about)


def _plot(about: str) -> Decorator:
    return click.option("--plot", metavar="FILE.png", type=click.Path(dir_okay=False, writable=True), help=about)


@click.command()
@click.argument("user", required=False)
@together(_count, _method(_RANKINGS), every_flag(queries.Recommend), _plot("Draw the predicted ratings."), asking_flags)
def recommend(plot: str | None, as_json: bool, **flags: Any) -> None:
    """The top items for USER, for a --session, or for both."""
    if flags["user"] is None and not (flags["session"] or flags["rated"] or flags["scenario"] or flags["user_label"]):
        raise click.UsageError("give a USER, or a --session")
    with asking(flags) as api:
        answer = api.recommend(**keywords_of(flags))
        if answer and answer[0].source == "popular" and flags.get("method") != "popular" and "scenario" not in flags:
            note("these are popular items: the method found none, as for an unknown user or one with only low ratings")
        if plot:
            from nearkin.evaluation import plots

            plots.predicted_ratings(plot, api, answer, keywords_of(flags))
    print_answer(answer, as_json)


@click.command()
@click.argument("user")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@together(_method(_RANKINGS), every_flag(queries.Rank, but=["allow_seen"]), asking_flags)
def rank(as_json: bool, **flags: Any) -> None:
    """The ITEMs in the order that suits USER. For a --session alone, give "" as the USER."""
    print_answer(_ask("rank", flags), as_json)


@click.command("similar-items")
@click.argument("item")
@_method(f"content, or a measure: {_MEASURES}. [default: cosine and content]")
@together(_measure, keyword_flags("attribute_weights"), _page, _selection, asking_flags)
def similar_items(as_json: bool, **flags: Any) -> None:
    """The items most like ITEM. One that nobody has used is compared by content."""
    print_answer(_ask("similar_items", flags), as_json)


@click.command("similar-users")
@click.argument("user")
@together(_method(f"{_MEASURES}. [default: cosine]"), _measure, _page, asking_flags)
def similar_users(as_json: bool, **flags: Any) -> None:
    """The users most like USER."""
    print_answer(_ask("similar_users", flags), as_json, id_heading="user")


@click.command()
@together(keyword_flags("days"), _page, _selection, _plot("Draw the items' frequencies."), asking_flags)
def popular(plot: str | None, as_json: bool, **flags: Any) -> None:
    """The items with the most users."""
    print_answer(answer := _ask("popular", flags), as_json)
    if plot:
        from nearkin.evaluation import plots

        plots.frequencies(plot, answer, flags.get("days"))


@click.command()
@click.argument("user")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@_method(f"blend (the default), factors, content, hybrid, baseline, or item- or user- and {_MEASURES}.")
@together(every_flag(queries.Predict, but=("weights", "days", "order")), asking_flags)
def predict(as_json: bool, **flags: Any) -> None:
    """The ratings that USER would give the ITEMs."""
    print_answer(_ask("predict", flags), as_json, score_heading="rating")


@click.command()
@every_flag(queries.Rules)
@click.option("-n", type=int, help="How many rules. [default: all]")
@asking_flags
def rules(as_json: bool, **flags: Any) -> None:
    """Association rules X -> y: baskets that hold X tend to hold y. A basket is an order, or else a user's items."""
    print_rules(_ask("rules", flags), as_json)


@click.command("get-items")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@asking_flags
def get_items(items: tuple[str, ...], as_json: bool, **flags: Any) -> int:
    """The catalogue's entry for each ITEM, hidden or not. Exits with 1 if one has none."""
    with asking(flags) as api:
        entries = api.get_items(items, after=flags.get("after", 0))
    print_items(entries, as_json)
    found = {item.id for item in entries}
    if missing := [name for name in dict.fromkeys(items) if name not in found]:
        note(f"no entry in the catalogue for {', '.join(map(quoted, missing))}")
    return int(bool(missing))


def _ask(query: str, flags: dict[str, Any]) -> Any:
    with asking(flags) as api:
        return getattr(api, query)(**keywords_of(flags))


COMMANDS = (recommend, rank, similar_items, similar_users, popular, predict, rules, get_items)
