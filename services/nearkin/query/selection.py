"""A query's business rules, as sets of items."""

import math
from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import _native, limits
from nearkin.data import dates
from nearkin.data.catalogue import Catalogue
from nearkin.data.dataset import Dataset, Side
from nearkin.data.items import labels_of
from nearkin.data.words import label_key
from nearkin.query.checks import Filter
from nearkin.query.queries import Selection

_MASKS_KEPT = 256
_LONGEST_FILTER_KEPT = 2**14  # characters


def native_selection(rules: Selection, data: Dataset, candidates: Sequence[str] | None = None) -> _native.Selection:
    """`candidates` are those of a Rank: no others are allowed, and they may have been seen."""
    masks = [_by_id(ids, data) for ids in (candidates, rules.allow) if ids is not None]
    masks += [_passing(each, data) for each in rules.filters]
    if rules.catalogue_only:
        listed = data.catalogue.records.listed
        masks.append(listed & listed)  # a copy, which the selection can own
    boosts = [
        (_passing(which, data) if isinstance(which, Filter) else _by_id(which, data), factor)
        for which, factor in rules.boosts
    ]
    caps = [(data.catalogue.index(name, "label", "a cap"), most) for name, most in rules.caps]
    allowed = reduce(and_, masks) if masks else None
    return _native.Selection(allowed, boosts, caps, rules.allow_seen or candidates is not None)


def passes_without_attributes(rules: Selection, ids: set[str]) -> set[str]:
    """Those of `ids` that the rules allow. Items without attributes pass only the filters that are negated."""
    if rules.catalogue_only or not all(each.negate for each in rules.filters):
        return set()
    return ids if rules.allow is None else allowed_among(ids, rules.allow)


def allowed_among(ids: Collection[str], allow: Sequence[str] | _native.PackedIds) -> set[str]:
    return set(allow.among(list(ids))) if isinstance(allow, _native.PackedIds) else set(ids).intersection(allow)


def indexes_of(ids: Sequence[str] | _native.PackedIds, side: Side, data: Dataset) -> NDArray[np.uint32]:
    return ids.indexes_in(data.native, side) if isinstance(ids, _native.PackedIds) else data.native.find(side, ids)


def _by_id(ids: Sequence[str], data: Dataset) -> _native.Mask:
    return _native.Mask(indexes_of(ids, Side.item, data))


def _passing(test: Filter, data: Dataset) -> _native.Mask:
    """Filters such as "in stock" come with every query and match most items, so their matches are remembered."""
    memos: dict[Any, Any] = data.catalogue.attributes.memos
    span = None
    if test.since or test.until:  # Now goes by whole seconds, so that the matches can be used again.
        span = dates.span(test.since, test.until, math.ceil(dates.now() / dates.SECOND) * dates.SECOND)
    matches: _native.Mask | None = memos.get(key := (test, span))
    if matches is None:
        if labels := labels_of(test.labels):
            matches = _having_labels(test.attribute, labels, data.catalogue)
        elif span:
            matches = data.catalogue.index(test.attribute, "date", "a filter by date").between(*span)
        else:
            matches = _in_range(test, data.catalogue)
        if len(memos) >= _MASKS_KEPT:
            memos.clear()
        if sum(map(len, labels)) <= _LONGEST_FILTER_KEPT:
            memos[key] = matches
    return matches.complement(data.native.size(Side.item)) if test.negate else matches


def _having_labels(attribute: str, labels: list[str], catalogue: Catalogue) -> _native.Mask:
    terms: _native.Terms = catalogue.index(attribute, "label", "a filter by labels")
    # No stored label is nearly this long, and normalising a long text can take quadratic time.
    return terms.having_any([label_key(label) for label in labels if len(label) <= limits.LABEL_BYTES])


def _in_range(test: Filter, catalogue: Catalogue) -> _native.Mask:
    numbers: _native.Numbers = catalogue.index(test.attribute, "number", "a filter by range")
    return numbers.between(-math.inf if test.min is None else test.min, math.inf if test.max is None else test.max)
