"""The commands for campaigns, and those that list users and items."""

import base64
import signal
from dataclasses import asdict
from typing import Any

import click

from nearkin.cli.asking import asking, asking_flags
from nearkin.cli.keywords import every_flag, keyword_flags, keywords_of
from nearkin.cli.options import together
from nearkin.cli.output import note, print_json, print_table, showing_progress
from nearkin.cli.results import print_answer
from nearkin.errors import counted
from nearkin.query import queries
from nearkin.query.results import Listing

_listing_flags = together(
    click.option("-n", type=int, default=100, show_default=True, help="How many."),
    click.option("--prefix", metavar="TEXT", help="Only those whose id starts with this."),
    keyword_flags("page_token"),
    asking_flags,
)


@click.command("recommend-users")
@click.argument("item")
@click.option("-n", type=int, default=10, show_default=True, help="How many users.")
@together(keyword_flags("page_token", "exclude"), asking_flags)
def recommend_users(as_json: bool, **flags: Any) -> None:
    """The users most likely to want ITEM, without those who have it."""
    with asking(flags) as api:
        answer = api.recommend_users(**flags)
    print_answer(answer, as_json, id_heading="user")


@click.command("recommend-all")
@click.argument("file")
@click.option("-n", type=int, default=10, show_default=True, help="How many items for each user.")
@click.option("--method", metavar="METHOD", help="As for `recommend`.")
@together(every_flag(queries.BatchRecommend, but=("explain", "with_items")), asking_flags)
def recommend_all(file: str, as_json: bool, **flags: Any) -> None:
    """Write every user's top items to FILE, whose name ends in .csv or .parquet."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped job takes its unfinished file away
    with asking(flags) as api, showing_progress() as progress:
        written = api.recommend_all(file, progress=progress, **keywords_of(flags))
    if as_json:
        print_json(asdict(written) | {"path": file})
        return
    first, last = written.first_position, written.last_position
    positions = f"position {first}" if first == last else f"positions {first} to {last}"
    click.echo(
        f"Wrote {counted(written.rows, 'row')} for {counted(written.users, 'user')} to {file}, as of {positions}."
    )


@click.command("list-users")
@_listing_flags
def list_users(as_json: bool, **flags: Any) -> None:
    """A page of the users, in order of id, each with its number of items."""
    with asking(flags) as api:
        users = api.list_users(**flags)
    rows = [(user.id, f"{user.items:,}") for user in users]
    _print_listing("users", users, [("user", "items"), *rows], as_json)


@click.command("list-items")
@click.option("--search", metavar="WORDS", help="Only those with these words, or their starts, in the title.")
@_listing_flags
def list_items(as_json: bool, **flags: Any) -> None:
    """A page of the items, in order of id, each with its number of users."""
    with asking(flags) as api:
        items = api.list_items(**flags)
    rows = [(item.id, f"{item.users:,}", item.title + " (hidden)" * item.hidden) for item in items]
    _print_listing("items", items, [("item", "users", "title"), *rows], as_json)


def _print_listing(name: str, page: Listing[Any], table: list[tuple[str, ...]], as_json: bool) -> None:
    token = base64.b64encode(page.next_page_token).decode()
    if as_json:
        fields = {name: [each._asdict() for each in page], "total": page.total, "position": page.position}
        print_json(fields | ({"next_page_token": token} if token else {}))
        return
    if page:
        print_table(table, right_aligned=(1,))
    note(
        f"{len(page):,} of {page.total:,} {name}" + (f"; for the next page, add --page-token {token}" if token else "")
    )


COMMANDS = (recommend_users, recommend_all, list_users, list_items)
