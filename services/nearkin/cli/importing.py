"""A file's way into the running system, with a word on each step."""

import time

from nearkin.cli.output import note, showing_progress
from nearkin.client import Client
from nearkin.errors import NearkinError, SetupError
from nearkin.files.options import FileOptions
from nearkin.files.ratings import read_ratings
from nearkin.model.events import Batch
from nearkin.settings import Settings

# The blend works without user lists, and on large data they take minutes.
_PATIENCE_FOR_USER_LISTS = 5
# Longer than a dead worker's lease, after which a standby takes over.
_PATIENCE_FOR_PROBLEMS = 15


def read(path: str, how: FileOptions, settings: Settings) -> Batch:
    with showing_progress() as progress:
        reading = read_ratings(path, how, settings.declared_scale(), progress)
    for line in reading.notes + reading.warnings:
        note(line)
    return reading.batch


def store(client: Client, batch: Batch) -> int:
    with showing_progress() as progress:
        position = client.import_batch(batch, progress)
    note(f"stored {len(batch):,} rows of {len(batch.user_ids):,} users and {len(batch.item_ids):,} items")
    return position


def wait_until_served(client: Client, position: int) -> None:
    items_waited_until = well_at = time.monotonic()
    with showing_progress() as progress:
        while True:
            try:
                state = client.status()
            except NearkinError as error:
                raise type(error)(f"the rows are stored, but {error}") from None
            behind = [each for each in state.lists if each.position < position]
            if not (behind or state.problems):
                return
            now, items_behind = time.monotonic(), [each for each in behind if each.name.startswith("item-")]
            well_at = well_at if state.problems else now
            if now - well_at > _PATIENCE_FOR_PROBLEMS:
                raise SetupError(f"the rows are stored, but {state.problems[0]}")
            items_waited_until = now if items_behind or state.problems else items_waited_until
            if now - items_waited_until > _PATIENCE_FOR_USER_LISTS:
                break
            for awaited in (items_behind or behind)[:1]:
                progress(f"Building {awaited.name}", awaited.progress)
            time.sleep(0.05)
    note("item lists are served; user lists are still being built, and `nearkin status` shows how far they are")
