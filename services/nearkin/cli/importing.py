"""Importing a file into the running system: read it, store it, and wait until it is served."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from nearkin.cli.options import connect
from nearkin.cli.output import note, showing_progress
from nearkin.client.remote import Client
from nearkin.client.stored_items import matched_to_stored
from nearkin.client.writes import item_requests
from nearkin.data.catalogue import check_item
from nearkin.data.dropped import dropped_notes
from nearkin.data.events import EARLIEST_TIME
from nearkin.data.items import Item, ItemUpdate
from nearkin.data.messages import Call, as_newest, import_calls
from nearkin.errors import DeadlineError, InvalidInputError, NearkinError, NotFoundError, SetupError, counted, quoted
from nearkin.files.catalogue import ItemReading, read_items
from nearkin.files.exports.reading import Export, read_export
from nearkin.files.options import FileOptions
from nearkin.files.ratings import read_ratings
from nearkin.files.report import describe_types, ignored_types
from nearkin.files.users import read_users
from nearkin.settings import Settings
from nearkin.v1.ingest_pb2 import UpdateItemsRequest, UpsertItemsRequest
from nearkin.v1.recommend_pb2 import DroppedResponse, StatusResponse

# Seconds to wait once item lists are served. The blend works without the rest, which on large data takes minutes.
_WAIT_FOR_USER_LISTS = 5
_WAIT_FOR_FITS = 20
# Longer than a dead worker's lease, after which a standby takes over.
_WAIT_FOR_PROBLEMS = 15


class _Pending(NamedTuple):
    name: str
    progress: float
    wait_seconds: float = math.inf  # infinite for what an import always waits for


@dataclass(frozen=True)
class CheckedFile:
    """A whole file that has been checked, so no bad row can stop its import half way."""

    calls: Callable[[], Iterable[Call]]
    rows: int
    summary: str
    is_backup: bool = False
    has_scenarios: bool = False
    catalogue: ItemReading | None = None  # if it updates items, which it must first be matched to


def ratings(path: str, options: FileOptions, settings: Settings) -> CheckedFile:
    if export := read_export(path):
        return _exported(export)
    with showing_progress() as progress:
        reading = read_ratings(path, options, settings.declared_scale(), progress)
    batch = reading.batch
    repeated, where = reading.repeats()
    note(*reading.notes, *reading.warnings)
    by_type = batch.interactions_by_type()
    if types := describe_types(by_type, settings.roles()):
        note(f"types: {types}", *ignored_types(by_type, settings.roles()))
    interactions = int(batch.kinds.sum())
    if repeated:
        same, rule = "user and item", "the latest counts"
        if interactions and batch.times.max() >= EARLIEST_TIME:
            same, rule = "user, item, type and time", "such rows are one interaction, with the greatest weight"
            if interactions < len(batch):
                same, rule = "user and item", "the latest rating counts, and of interactions at one time the greatest"
        note(f"found {counted(repeated, 'row')} with an earlier row's {same} ({where}); {rule}")
    kinds = {"rating": len(batch) - interactions, "interaction": interactions}
    events = " and ".join(counted(count, kind) for kind, count in kinds.items() if count)
    sides = f"{counted(len(batch.user_ids), 'user')} and {counted(len(batch.item_ids), 'item')}"
    if orders := sum(map(bool, batch.order_ids)):
        events += f" in {counted(orders, 'order')}"
    summary = f"{events} of {sides}; {repeated:,} of them repeated, {counted(reading.skipped, 'row')} skipped"
    return CheckedFile(partial(import_calls, batch), len(batch), summary)


def catalogue(path: str, options: FileOptions, replaces: bool = False) -> CheckedFile:
    if export := read_export(path, is_catalogue=True):
        return _exported(export)
    with showing_progress() as progress:
        reading = read_items(path, options, progress)
    file = _of_items(reading, replaces)
    note(*reading.notes, *reading.warnings)
    return file if replaces else replace(file, catalogue=reading)


def users(path: str, options: FileOptions, shares_options: bool = False) -> CheckedFile:
    with showing_progress() as progress:
        reading = read_users(path, options, progress, shares_options=shares_options)
    note(*reading.notes, *reading.warnings)
    calls = [Call("UpdateUsers", request, len(request.users)) for request in reading.requests()]
    rows = len(reading.users)
    return CheckedFile(
        calls.copy, rows, f"the labels of {counted(rows, 'user')}; {counted(reading.skipped, 'row')} skipped"
    )


def _of_items(reading: ItemReading, replaces: bool) -> CheckedFile:
    if replaces:
        rpc, requests = "UpsertItems", item_requests(UpsertItemsRequest, map(_checked, reading.items))
    else:
        rpc, requests = "UpdateItems", item_requests(UpdateItemsRequest, map(_checked, reading.updates()))
    calls = [Call(rpc, request, len(request.items)) for request in requests]
    others = f"{counted(reading.repeated, 'row')} repeated, {reading.skipped:,} skipped"
    rows = len(reading.items)
    return CheckedFile(calls.copy, rows, f"{counted(rows, 'item')} in the catalogue; {others}")


def _checked(item: Item | ItemUpdate) -> Any:
    try:
        check_item(message := item.message())
    except InvalidInputError as error:
        raise InvalidInputError(f"item {quoted(str(item.id))} cannot be stored: {error}") from None
    return message


def _exported(export: Export) -> CheckedFile:
    note(*export.notes)
    contents = export.contents
    return CheckedFile(export.calls, contents.total(), str(contents), export.is_backup, contents["scenario"] > 0)


def import_file(file: CheckedFile, settings: Settings, dry_run: bool, no_wait: bool) -> None:
    if dry_run:
        note(f"would store {file.summary}")
        return
    with connect(settings) as client:
        position = store(client, file, is_newest=True, waits=not no_wait)
        if not no_wait:
            wait_until_served(client, position)
            if file.has_scenarios:
                _try_scenarios(client, position)


def _try_scenarios(client: Client, position: int) -> None:
    """Ingest has no data to try them on, and must not refuse a part of a backup."""
    for name, scenario in client.scenarios(after=position).items():
        try:
            with suppress(DeadlineError, NotFoundError):  # a model that is still being trained, or a pin that is gone
                client.preview_scenario(scenario, n=1)
        except (InvalidInputError, SetupError) as error:
            raise SetupError(f"all is stored, but the scenario {quoted(name)} cannot be answered: {error}") from None


def store(client: Client, file: CheckedFile, is_newest: bool = False, waits: bool = True) -> int:
    """With `is_newest`, rows without a time win over all earlier ones, even if this file was imported before."""
    if file.catalogue:
        matched, warnings = matched_to_stored(file.catalogue, client)
        note(*warnings)
        if matched is not file.catalogue:
            file = _of_items(matched, replaces=False)
    calls = as_newest(file.calls()) if is_newest and not file.is_backup else file.calls()
    with showing_progress() as progress:
        positions = client.send_import(calls, file.rows, progress)
    dropped = _dropped(client, positions) if waits else None
    if dropped is None:
        note(f"stored {file.summary} (less any rows of erased users or deleted items)")
    elif reasons := dropped_notes(dropped):
        kept = file.rows - sum(count for _, count in dropped.ListFields())
        note(f"read {file.summary}")
        note(f"stored {kept:,} of {counted(file.rows, 'row')}; {'; '.join(reasons)}")
    else:
        note(f"stored {file.summary}")
    return positions[-1]


def _dropped(client: Client, positions: list[int]) -> DroppedResponse | None:
    """None if recommend fails or stalls. `wait_until_served` then reports why."""
    with suppress(NearkinError):
        while True:
            reached = client.status().position
            with suppress(DeadlineError):
                return client.dropped(*positions)
            if client.status().position == reached:
                break
    return None


def wait_until_served(client: Client, position: int, with_fits: bool = True) -> None:
    required_pending_at = healthy_at = time.monotonic()
    with showing_progress() as progress:
        while True:
            try:
                state = client.status()
            except NearkinError as error:
                raise type(error)(f"the rows are stored, but {error}") from None
            now, pending = time.monotonic(), _pending(state, position, with_fits)
            if not state.problems:
                healthy_at = now
            if now - healthy_at > _WAIT_FOR_PROBLEMS:
                raise SetupError(f"the rows are stored, but {state.problems[0]}")
            if state.problems or any(each.wait_seconds == math.inf for each in pending):
                required_pending_at = now
            awaited = [each for each in pending if now - required_pending_at <= each.wait_seconds]
            if not (awaited or state.problems):
                break
            if awaited:
                progress(f"Building {awaited[0].name}", awaited[0].progress)
            time.sleep(0.05)
    if pending:
        names = ", ".join(each.name for each in pending)
        note(f"the data is served; still being built, as `nearkin status` shows: {names}")


def _pending(state: StatusResponse, position: int, with_fits: bool) -> list[_Pending]:
    pending = [_Pending("the data", 0)] if state.position < position else []
    for each in state.lists:
        if each.position < position:
            wait = math.inf if each.name.startswith("item-") else _WAIT_FOR_USER_LISTS
            pending.append(_Pending(each.name, each.progress, wait))
    if with_fits:
        pending += [_Pending(fit.name, fit.progress, _WAIT_FOR_FITS) for fit in state.fits if fit.is_due]
    return pending
