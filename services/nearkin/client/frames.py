"""Data frames as writes. They are read as files are, with the same options."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.client.stored_items import matched_to_stored
from nearkin.data import clock
from nearkin.data.events import EARLIEST_TIME
from nearkin.data.items import ItemUpdate
from nearkin.data.messages import import_requests
from nearkin.errors import InvalidInputError
from nearkin.files.catalogue import ItemReading, read_items
from nearkin.files.options import FileOptions
from nearkin.files.ratings import ORDERS_WITHOUT_TIMES, read_ratings
from nearkin.files.users import read_users
from nearkin.settings import Settings
from nearkin.settings.scale import Scale
from nearkin.v1.ingest_pb2 import ImportRequest


def event_requests(frame: Any, options: dict[str, Any], scale: Scale | None) -> list[ImportRequest]:
    """Rows without a time happen now, one after another, as the events of any write do."""
    scale = Settings.of(scale=options.pop("scale", None)).declared_scale() or scale
    reading = read_ratings(frame, file_options(options), scale)
    warn(line for line in reading.warnings if line != ORDERS_WITHOUT_TIMES)
    times = reading.batch.times.copy()
    is_untimed = times < EARLIEST_TIME
    stamps = clock.stamps(int(is_untimed.sum()))
    times[is_untimed] = np.arange(stamps.start, stamps.stop)
    return list(import_requests(replace(reading.batch, times=times, source=b"")))


def catalogue(frame: Any, options: dict[str, Any]) -> ItemReading:
    reading = read_items(frame, file_options(options))
    warn(reading.warnings)
    return reading


def catalogue_updates(frame: Any, options: dict[str, Any], api: Any) -> Iterable[ItemUpdate]:
    reading = read_items(frame, file_options(options))
    matched, more_warnings = matched_to_stored(reading, api)
    warn(reading.warnings + more_warnings)
    return matched.updates()


def user_labels(frame: Any, options: dict[str, Any]) -> dict[str, dict[str, str]]:
    reading = read_users(frame, file_options(options))
    warn(reading.warnings)
    return reading.users


def file_options(options: dict[str, Any]) -> FileOptions:
    found = FileOptions.take_from(options)
    if options:
        raise InvalidInputError(f"{next(iter(options))} is not an option for reading a data frame")
    return found


def warn(lines: Iterable[str]) -> None:
    """On behalf of the code that called the write."""
    for line in lines:
        warnings.warn(line, stacklevel=4)
