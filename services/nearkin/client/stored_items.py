"""A catalogue's file or data frame as an update of the items that are stored."""

from dataclasses import replace
from typing import TYPE_CHECKING

from nearkin.data.items import Item
from nearkin.errors import NearkinError
from nearkin.files.catalogue import ItemReading, attribute_types

if TYPE_CHECKING:
    from nearkin.client.api import BlockingApi

_ITEMS_SAMPLED = 400  # of the file's, and again of all


def matched_to_stored(reading: ItemReading, api: "BlockingApi") -> tuple[ItemReading, list[str]]:
    """The reading to take the updates from, and any new warnings.

    A column keeps its stored type. A few rows often look different from the whole catalogue, and filters would then
    miss those items.
    """
    try:
        stored, warnings = _stored_sample(reading, api), []
    except NearkinError as error:
        stored, warnings = [], [f"could not compare the columns' types with those that are stored: {error}"]
    guessed = attribute_types(reading.items)
    differing = {name: kind for name, kind in attribute_types(stored).items() if guessed.get(name, kind) != kind}
    if differing and reading.with_types:
        retyped = reading.with_types(differing)
        warnings += [line for line in retyped.warnings if line not in reading.warnings]
        reading = retyped
    # A column such as `item` gives both the id and the title, which must not replace a stored title.
    if any(item.title not in ("", item.id) for item in stored) and all(item.title == item.id for item in reading.items):
        items = [replace(item, title="") for item in reading.items]
        reading = replace(reading, items=items, given=[names - {"title"} for names in reading.given])
    return reading, warnings


def _stored_sample(reading: ItemReading, api: "BlockingApi") -> list[Item]:
    """Other items too, since all of the file's may be new."""
    after = api.status().log_position if hasattr(api, "status") else 0  # the catalogue may just have been stored
    own = reading.items[:: len(reading.items) // _ITEMS_SAMPLED + 1]
    others = api.list_items(_ITEMS_SAMPLED, after=after)
    return api.get_items(dict.fromkeys(item.id for item in [*own, *others]), after=after)
