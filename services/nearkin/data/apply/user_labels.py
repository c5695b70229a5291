"""Applying changes to the labels of users."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from nearkin import limits
from nearkin._native import Side
from nearkin.data.apply.draft import Draft
from nearkin.data.erasures import NEVER
from nearkin.data.retention import HAS_EVENTS
from nearkin.data.user_updates import checked_labels
from nearkin.v1 import ingest_pb2 as pb


def update(draft: Draft, requests: Sequence[tuple[int, pb.UpdateUsersRequest]]) -> None:
    """Each request comes with its position."""
    draft.flush()
    accepted = [(position, _without_erased(draft, request.users, position)) for position, request in requests]
    names = [change.user_id for _, changes in accepted for change in changes]
    if not all(names):  # it would have no index
        raise ValueError("a user has no id")
    draft.add_ids(names, [])
    indexes = draft.native.find(Side.user, names)
    users, stored = iter(indexes.tolist()), draft.user_labels.of_each(indexes)
    current: dict[int, dict[str, str]] = {}
    for position, changes in accepted:
        too_many = 0
        for change in changes:
            user = next(users)
            labels = (current[user] if user in current else stored.get(user, {})) | checked_labels(change.labels)
            if not all(labels.values()):
                labels = {name: value for name, value in labels.items() if value}
            if len(labels) > limits.LABELS_PER_USER:
                too_many += 1
            else:
                current[user] = labels
        draft.dropped = draft.dropped.noting(position, "updates_over_limits", too_many)
    _store(draft, current)


def merge(draft: Draft, accounts: Mapping[str, str]) -> None:
    """Move each visitor's labels to its account, in order and before the ids are joined. The account's own stand."""
    if not draft.user_labels:
        return
    sides = (draft.native.find(Side.user, list(names)).tolist() for names in (accounts, accounts.values()))
    current: dict[int, dict[str, str]] = {}
    for visitor, account in zip(*sides, strict=True):
        moved, own = (current[user] if user in current else draft.user_labels.of(user) for user in (visitor, account))
        if moved:
            new = ((name, moved[name]) for name in sorted(moved) if name not in own)
            current[visitor], current[account] = {}, own | dict(islice(new, limits.LABELS_PER_USER - len(own)))
    _store(draft, current)


def _without_erased(draft: Draft, changes: Sequence[pb.UserUpdate], position: int) -> Sequence[pb.UserUpdate]:
    if not draft.erasures.by_key:
        return changes
    cutoffs = draft.cutoffs([change.user_id for change in changes])
    late = [change.user_id for change, cutoff in zip(changes, cutoffs, strict=True) if change.time_micros <= cutoff]
    draft.note_erased_names(late + draft.accounts(late), position)
    draft.dropped = draft.dropped.noting(position, "events_of_erased_users", len(late))
    return [change for change, cutoff in zip(changes, cutoffs, strict=True) if change.time_micros > cutoff]


def _store(draft: Draft, labels: Mapping[int, Mapping[str, str]]) -> None:
    """The labels of a user without events expire after a wait, which begins again."""
    draft.user_labels = draft.user_labels.replaced(labels)
    retention = draft.retention
    users = np.array([user for user in labels if user < len(retention.states)], np.intp)
    if len(waiting := users[retention.states[users] != HAS_EVENTS]):
        since = retention.since.copy()
        since[waiting] = NEVER
        draft.retention = replace(retention, since=since)
