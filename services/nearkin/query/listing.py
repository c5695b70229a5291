"""The queries that list users and items, in pages by id."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nearkin.data.attributes import TITLE
from nearkin.data.dataset import NO_INDEX, Dataset, Side
from nearkin.data.words import folded
from nearkin.errors import InvalidInputError
from nearkin.models.snapshot import Snapshot
from nearkin.query import queries
from nearkin.query.results import ListedItem, ListedUser, Listing

_TOKEN_START = b"after:"  # the last id of a page follows


def list_users(query: queries.ListUsers, snapshot: Snapshot) -> Listing[ListedUser]:
    data = snapshot.data
    page, total, token = _page(query, data, Side.user, _in_order(snapshot, Side.user))
    sizes = _degrees(snapshot, Side.user)[page].astype(int).tolist()
    return Listing(map(ListedUser, data.native.names_at(Side.user, page), sizes), total, token, data.position)


def list_items(query: queries.ListItems, snapshot: Snapshot) -> Listing[ListedItem]:
    data, records = snapshot.data, snapshot.showing().records
    ordered = _in_order(snapshot, Side.item)
    if query.search.strip():
        ordered = ordered[_matches(query.search, data)[ordered]]
    page, total, token = _page(query, data, Side.item, ordered)
    names, sizes = data.native.names_at(Side.item, page), _degrees(snapshot, Side.item)[page].tolist()
    items = (
        ListedItem(name, records.title(item), int(users), item in records.hidden)
        for item, name, users in zip(page.tolist(), names, sizes, strict=True)
    )
    return Listing(items, total, token, data.position)


def _degrees(snapshot: Snapshot, side: Side) -> NDArray[np.float32]:
    """Remembered, since a copy for each page would make paging through all cost the square of their number."""
    degrees: NDArray[np.float32] | None = snapshot.memos.get(key := ("degrees", side))
    return snapshot.remember(key, snapshot.data.native.degrees(side)) if degrees is None else degrees


def _in_order(snapshot: Snapshot, side: Side) -> NDArray[np.uint32]:
    """All that can be listed, in order of id."""
    ordered: NDArray[np.uint32] | None = snapshot.memos.get(key := ("listing", side))
    if ordered is not None:
        return ordered
    native, records = snapshot.data.native, snapshot.data.catalogue.records
    is_listed = _degrees(snapshot, side) > 0
    if side == Side.item:
        is_listed[records.hidden.indexes()] = False  # of these, the deleted ones have no entry
        is_listed[records.listed.indexes()] = True
    else:
        is_listed[snapshot.data.user_labels.users] = True
    listed = np.flatnonzero(is_listed)
    by_rank = np.full(len(is_listed), NO_INDEX, np.uint32)
    by_rank[native.ranks(side)[listed]] = listed
    in_order: NDArray[np.uint32] = by_rank[by_rank != NO_INDEX]
    return snapshot.remember(key, in_order)


def _matches(search: str, data: Dataset) -> NDArray[np.bool_]:
    """For each item, whether each word starts a word of its title, or its id is the whole text."""
    is_match = np.zeros(data.native.size(Side.item), np.bool_)
    if titles := data.catalogue.attributes.indexes.get((TITLE, "text")):
        is_match[titles.matching(folded(search)).indexes()] = True
    by_id = data.native.find(Side.item, [search])
    is_match[by_id[by_id != NO_INDEX]] = True
    return is_match


def _page(
    query: queries.ListingQuery, data: Dataset, side: Side, ordered: NDArray[np.uint32]
) -> tuple[NDArray[np.uint32], int, bytes]:
    """The page's indexes, how many all pages have, and the next page's token."""

    def id_of(index: int) -> bytes:
        return data.native.names(side, index, index + 1)[0].encode()

    def place(search: Callable[..., int], name: bytes) -> int:
        return search(ordered, name, key=id_of)

    prefix = query.prefix.encode()
    ordered = ordered[place(bisect_left, prefix) : place(bisect_left, prefix + b"\xff")]  # UTF-8 has no such byte
    start = place(bisect_right, _last_id(query.page_token)) if query.page_token else 0
    page = ordered[start : start + query.count]
    has_more = start + query.count < len(ordered)
    return page, len(ordered), _TOKEN_START + id_of(page[-1]) if has_more else b""


def _last_id(token: bytes) -> bytes:
    if not token.startswith(_TOKEN_START):
        raise InvalidInputError("page_token is not the next_page_token of a listing")
    return token.removeprefix(_TOKEN_START)
