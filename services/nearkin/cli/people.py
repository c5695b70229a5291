"""The commands for people's data: read it, merge it, erase it and export it."""

import time
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from nearkin.cli import options
from nearkin.cli.asking import asking, asking_flags
from nearkin.cli.output import message_fields, note, print_json, print_table, printable, showing_progress
from nearkin.data.dates import datetime_of
from nearkin.errors import NearkinError, SetupError, quoted

if TYPE_CHECKING:
    from nearkin.client.remote import Client
    from nearkin.v1.people_pb2 import ErasureResponse

# Longer than a dead worker's lease, after which a standby takes over.
_PATIENCE_FOR_PROBLEMS = 15
_POLL_SECONDS = 0.1
_TEXTS = ("type", "order", "recommendation_id")


@click.command()
@click.argument("user")
@click.option("-n", "count", type=click.IntRange(1), help="Only the newest N.")
@asking_flags
def history(user: str, count: int | None, **flags: Any) -> None:
    """Show the labels, ratings and interactions of USER, newest first."""
    from nearkin.client.writes import Rating

    with asking(flags) as api:
        events = api.history(user, after=flags.get("after", 0))
    entries: list[dict[str, Any]] = [
        {
            "item_id": event.item,
            "title": events.titles.get(str(event.item), ""),
            "rating" if isinstance(event, Rating) else "weight": event[2],
            "time": event.time and event.time.isoformat(),
            **{name: text for name in _TEXTS if (text := getattr(event, name, ""))},
        }
        for event in events[:count]
    ]
    if flags.get("as_json"):
        labels = {"labels": events.labels} if events.labels else {}
        return print_json({"user_id": events.user, **labels, "entries": entries, "position": events.position})
    if events.user != user:
        note(f"{quoted(user)} was merged into {quoted(events.user)}")
    if events.labels:
        click.echo(printable("labels: " + "; ".join(f"{name}: {value}" for name, value in events.labels.items())))
    if not entries:
        return note(f"user {quoted(events.user)} has no ratings or interactions")
    columns = {
        "item": [entry["item_id"] for entry in entries],
        **{name: [f"{entry[name]:.7g}" if name in entry else "" for entry in entries] for name in ("rating", "weight")},
        **{name: [entry.get(name, "") for entry in entries] for name in _TEXTS},
        "time (UTC)": [_moment(event.time) for event in events[:count]],
        "title": [entry["title"] for entry in entries],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    numbers = [at for at, name in enumerate(shown) if name in ("rating", "weight")]
    return print_table([list(shown), *zip(*shown.values(), strict=True)], numbers)


@click.command("merge-user")
@click.argument("visitor")
@click.argument("account")
@options.json_flag
@options.setting_flags(*options.ADDRESSES)
def merge_user(visitor: str, account: str, as_json: bool, **flags: Any) -> None:
    """Move the events of VISITOR to ACCOUNT, whose other name VISITOR is from now on."""
    with _client(flags) as client:
        with suppress(NearkinError):
            if not client.history(account):
                note(f"the account {quoted(account)} has no ratings or interactions of its own")
        position = client.merge_user(visitor, account)
        try:
            visitors, accounts = (client.history(user, after=position) for user in (visitor, account))
        except NearkinError as error:
            raise type(error)(f"the merge is stored, but {error}") from None
    if visitors.user != accounts.user:
        raise SetupError(f"{quoted(visitor)} was merged into {quoted(visitors.user)} before, and stays there")
    if as_json:
        print_json({"position": position, "user_id": accounts.user})
    else:
        held = f"{quoted(accounts.user)} has {len(accounts):,} ratings and interactions"
        click.echo(f"Merged at position {position}: {held}.")


@click.command("erase-user")
@click.argument("user")
@click.option("--no-wait", is_flag=True, help="Stop once the user is gone from answers.")
@click.option(
    "--check", is_flag=True, help="Erase nothing, but say whether USER's erasure is done. Exits with 1 if not."
)
@options.json_flag
@options.setting_flags(*options.ADDRESSES)
def erase_user(user: str, no_wait: bool, check: bool, as_json: bool, **flags: Any) -> int:
    """Erase USER and the visitors merged into it, and wait until they are in no stored byte. This cannot be undone."""
    with _client(flags) as client:
        state = client.erasure(user) if check else _erase(client, user, no_wait)
    if as_json:
        print_json(message_fields(state))
    else:
        click.echo(_erasure_text(user, state))
    return int(not state.is_done and (check or not no_wait))


def _erase(client: "Client", user: str, no_wait: bool) -> "ErasureResponse":
    with suppress(NearkinError):  # an erasure is stored even while recommend is down
        if not ((held := client.history(user)) or held.labels):
            note(f"{quoted(user)} has no ratings or interactions, so check the id; it is erased all the same")
    position = client.erase_user(user)
    try:
        state, well_at = client.erasure(user, after=position), time.monotonic()
        if not (no_wait or state.is_done):
            note("gone from answers; waiting for the log, the checkpoints, the cache, Redis's files and the models")
        while not (no_wait or state.is_done) and time.monotonic() - well_at < _PATIENCE_FOR_PROBLEMS:
            time.sleep(_POLL_SECONDS)
            state = client.erasure(user, after=position)
            well_at = well_at if state.problem else time.monotonic()
    except (NearkinError, KeyboardInterrupt) as error:
        raise type(error)(
            f"{str(error) or 'interrupted'} (the erasure is stored; --check says how far it is)"
        ) from None
    return state


def _erasure_text(user: str, state: "ErasureResponse") -> str:
    erasure = f"The erasure of {quoted(user)} at {_moment(datetime_of(state.time_micros))} UTC"
    if not state.is_done:
        why = f": {state.problem}" if state.problem else ""
        return f"{erasure} holds in all answers, but is not done{why}. Ask again with --check."
    return f"{erasure} is done." + " The id has had events since, which are a new user's." * state.has_returned


@click.command()
@click.argument("file")
@click.option("--full", is_flag=True, help="Write one backup file, with removals, erasures and merges too.")
@asking_flags
def export(file: str, full: bool, **flags: Any) -> None:
    """Write all ratings and interactions to FILE as CSV, with the catalogue and scenarios beside it, for `import`."""
    with asking(flags) as api, showing_progress() as progress:
        written = api.export(file, full=full, after=flags.get("after", 0), progress=progress)
    files = list(map(str, written.files))
    if written.warning:
        note(written.warning)
    if flags.get("as_json"):
        counts = {f"{kind}s".replace(" ", "_"): count for kind, count in written.contents.items()}
        print_json({"files": files, "position": written.position, **counts, "warning": written.warning})
    else:
        click.echo(f"Wrote {written.contents} to {' and '.join(files)}, as of position {written.position}.")


def _client(flags: dict[str, Any]) -> "Client":
    return options.connect(options.take_settings(flags))


def _moment(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else ""


COMMANDS = (history, merge_user, erase_user, export)
