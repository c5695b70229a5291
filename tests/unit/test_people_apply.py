"""Merges and erasures in any order, against a plain reference and a rebuild."""

from datetime import timedelta
from random import Random

import pytest

import samples
from nearkin import Rating, Removal
from nearkin.data import edits
from nearkin.data.dataset import Dataset, Side
from nearkin.data.dates import EPOCH
from nearkin.models.lists import Lists, ListSpec, Similarity
from nearkin.v1 import ingest_pb2 as pb
from test_live_lists import batch, best


def micros(time):
    return (time - EPOCH) // timedelta(microseconds=1)


class People:
    """The rules, one entry at a time, with dictionaries."""

    def __init__(self):
        self.slots, self.accounts, self.cutoffs = {}, {}, {}

    def store(self, user, key, slot):
        """A key is an item and "rating" or "removal", for the latest of those, or an item and an interaction's time."""
        account = self.accounts.get(user, user)
        if slot[0] > max(self.cutoffs.get(name, 0) for name in (user, account)):
            held = self.slots.setdefault(account, {})
            held[key] = max(held.get(key, slot), slot)
            removed_until, *_ = held.get((key[0], "removal"), [0])
            for item, name in list(held):
                if item == key[0] and isinstance(name, int) and name <= removed_until:
                    del held[item, name]

    def write(self, events):
        for event in events:
            time = micros(event.time)
            if isinstance(event, Removal):
                for name in {"both": ["rating", "removal"], "rating": ["rating"]}.get(event.slot, ["removal"]):
                    self.store(event.user, (event.item, name), (time, True, 0))
            else:
                name = "rating" if isinstance(event, Rating) else time
                self.store(event.user, (event.item, name), (time, False, event[2]))

    def merge(self, visitor, account, time):
        is_late = time <= max(self.cutoffs.get(name, 0) for name in (visitor, account))
        account = self.accounts.get(account, account)
        if not (is_late or visitor in self.accounts or visitor == account):
            self.accounts = {name: account if to == visitor else to for name, to in self.accounts.items()}
            self.accounts[visitor] = account
            for key, slot in self.slots.pop(visitor, {}).items():
                self.store(account, key, slot)

    def erase(self, user, time):
        if time > self.cutoffs.get(user, 0):
            account = self.accounts.get(user, user)
            held = self.slots.pop(account, {})
            cutoff = max([time, *(slot[0] for slot in held.values() if slot[0] <= time + 120 * 10**6)])
            for name in [account, *(name for name, to in self.accounts.items() if to == account)]:
                self.cutoffs[name] = max(cutoff, self.cutoffs.get(name, 0))
                self.accounts.pop(name, None)
            for key, slot in held.items():
                self.store(account, key, slot)


def slots_of(data):
    columns, _ = data.native.events(0, 10**9)
    users, items = (data.native.names_at(side, columns[f"{side.name}s"]) for side in (Side.user, Side.item))
    slots = {}
    rest = (columns[name].tolist() for name in ("kinds", "values", "times"))
    for user, item, kind, value, time in zip(users, items, *rest, strict=True):
        slots.setdefault(user, {})[item, ["rating", time, "rating", "removal"][kind]] = (time, kind > 1, value)
    return slots


def random_entries(random, people, count):
    """Ratings are all equal and items few, so that most similarities tie."""
    kinds = {"users": 60, "items": 6, "values": [1], "interactions": 0.1, "removals": 0.3, "seconds": 10**4}
    for step in range(count):
        draw, time = random.random(), micros(samples.START) + random.randrange(10**4) * 10**6
        user, other = (f"u{number}" for number in random.sample(range(70), 2))
        if step and draw < 0.2:
            people.merge(user, other, time)
            yield edits.checked(pb.MergeUserRequest(visitor_id=user, account_id=other, time_micros=time))
        elif step and draw < 0.4:
            people.erase(user, time)
            yield edits.checked(pb.EraseUserRequest(user_id=user, time_micros=time))
        else:
            people.write(events := samples.events(random, random.choice([1, 5]) if step else 200, **kinds))
            yield batch(events)


def everything(data):
    """But for the stamps of rows, which are only upper bounds."""
    parts = [{name: list(each) for name, each in part.items() if "stamps" not in name} for part in data.parts()]
    return parts, data.native.ranks(Side.user).tolist(), data.sizes, data.position


@pytest.mark.parametrize("seed", range(8))
def test_the_data_follows_the_rules_in_any_grouping_and_from_any_checkpoint(seed):
    random, people = Random(seed), People()
    entries = list(random_entries(random, people, 200))
    whole, grouped = Dataset().applied(entries, len(entries), 2), Dataset()
    while group := entries[grouped.position :][: random.choice([1, 1, 2, 9])]:
        grouped = grouped.applied(group, grouped.position + len(group), 1)
        if random.random() < 0.2:
            grouped = Dataset.from_parts(grouped.parts(), grouped.position, 1)
    assert slots_of(whole) == {user: slots for user, slots in people.slots.items() if slots}
    assert everything(grouped) == everything(whole)


@pytest.mark.parametrize("seed", range(4))
def test_live_lists_equal_a_rebuild_through_merges_erasures_and_restarts(seed):
    random, data = Random(seed), Dataset()
    live = [Lists.empty(ListSpec(side, Similarity("cosine"), k=2)) for side in (Side.user, Side.item)]
    for entry in random_entries(random, People(), 150):
        data = data.applied([entry], data.position + 1, 1)
        if random.random() < 0.2:
            data = Dataset.from_parts(data.parts(), data.position, 1)
        live = [lists.refreshed(data, 1) for lists in live]
        for lists in live:
            assert best(lists, data) == best(Lists.empty(lists.spec).refreshed(data, 1), data)
