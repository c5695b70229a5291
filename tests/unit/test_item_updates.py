"""Partial changes to the catalogue, and reading it back."""

from random import Random

import pandas as pd
import pytest

from nearkin import Filter, Item, ItemUpdate, Recommender, errors, limits
from nearkin.data import edits
from nearkin.data.dataset import Dataset
from nearkin.files.options import FileOptions
from nearkin.v1 import ingest_pb2 as pb
from test_people_apply import everything

TEA = Item("tea", "Tea", {"blurb": "green"}, {"tags": ["hot", "leaf"]}, {"price": 3}, {"url": "/tea"}, hidden=True)


@pytest.fixture
def model():
    model = Recommender.from_arrays(["ann", "ann"], ["tea", "jam"])
    model.upsert_items([TEA])
    return model


@pytest.mark.parametrize(
    ("update", "changes"),
    [
        (ItemUpdate("tea"), {}),
        (ItemUpdate("tea", numbers={"price": 0, "stock": 2}), {"numbers": {"price": 0, "stock": 2}}),
        (ItemUpdate("tea", labels={"tags": "cold"}), {"labels": {"tags": ["cold"]}}),
        (ItemUpdate("tea", "", hidden=False), {"title": "", "hidden": False}),
        (ItemUpdate("tea", clear=["url", "blurb", "unknown"]), {"details": {}, "texts": {}}),
        (ItemUpdate("tea", details={"price": "ask"}), {"numbers": {}, "details": {"price": "ask", "url": "/tea"}}),
        (Item("tea", numbers={"price": 4}), {"numbers": {"price": 4}}),
    ],
)
def test_an_update_changes_only_what_it_names_and_is_safe_to_repeat(model, update, changes):
    for _ in range(2):
        model.update_items([update])
        assert model.get_items(["tea"]) == [Item(**vars(TEA) | changes)]


def test_answers_follow_updates(model):
    model.update_items([ItemUpdate("tea", hidden=False), ItemUpdate("jam", numbers={"price": 9})])
    assert [each.id for each in model.popular(filters=Filter("price", max=5))] == ["tea"]
    model.update_items([ItemUpdate("tea", clear="price"), ItemUpdate("jam", hidden=True)])
    assert model.popular(filters=Filter("price", min=0)) == []


def test_an_unknown_item_gets_an_entry_and_a_deleted_one_stays_deleted(model):
    model.delete_items(["tea"])
    model.update_items([ItemUpdate("tea", "Back", hidden=False), ItemUpdate(7, "Seven")])
    assert model.get_items(["tea", 7, "jam", "never seen", "7"]) == [Item("7", "Seven")]
    assert "tea" not in [each.id for each in model.popular()]


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (ItemUpdate("tea", numbers={"price": 1}, clear="price"), "'price' of 'tea' is both set and cleared"),
        (ItemUpdate("tea", clear="title"), "give an empty title"),
        (ItemUpdate("tea", numbers={"price": float("nan")}), "not a finite number"),
        (ItemUpdate(""), "id must be"),
        ({"id": "tea"}, "expected a nearkin.ItemUpdate, not dict"),
        (ItemUpdate("tea", texts={"long": "x" * (limits.ITEM_BYTES - 50)}), "would take an item beyond"),
        (ItemUpdate("tea", numbers={f"n{at}": 1 for at in range(999)}), "would take an item beyond"),
    ],
)
def test_a_wrong_update_is_named_and_nothing_is_stored(model, update, message):
    with pytest.raises(errors.InvalidInputError, match=message):
        model.update_items([ItemUpdate("jam", "Jam"), update])
    assert model.get_items(["tea", "jam"]) == [TEA]


def test_updates_give_the_same_in_any_grouping_and_from_any_checkpoint(monkeypatch):
    def entry():
        name, attribute, draw = random.choice("abc"), f"x{random.randrange(30)}", random.random()
        if draw < 0.1:
            return pb.DeleteItemsRequest(item_ids=[name])
        if draw < 0.25:
            return pb.UpsertItemsRequest(items=[Item(name, "Title").message()])
        change = random.choice([{"clear": attribute}, {"labels": {attribute: "y"}}, {"numbers": {attribute: 1}}])
        return pb.UpdateItemsRequest(items=[ItemUpdate(name, **change).message()])

    monkeypatch.setattr(limits, "ATTRIBUTES_PER_ITEM", 3)
    random = Random(1)
    entries = [edits.checked(entry()) for _ in range(200)]
    whole, single = Dataset().applied(entries, len(entries), 1), Dataset()
    for position, each in enumerate(entries, 1):
        single = Dataset.from_parts(single.applied([each], position, 1).parts(), position, 1)
    assert everything(single) == everything(whole)
    dropped = whole.dropped.at(range(201))
    assert min(dropped.updates_of_deleted_items, dropped.updates_over_limits) > 0


def test_a_price_list_whose_ids_could_be_titles_keeps_the_stored_titles(model, tmp_path):
    (prices := tmp_path / "prices.csv").write_text("item,price\ntea,4\n")
    model.import_files(None, prices, FileOptions())
    assert [(item.title, item.numbers) for item in model.get_items(["tea"])] == [("Tea", {"price": 4})]
    assert Recommender.from_file(None, prices).get_items(["tea"])[0].title == "tea"


def test_a_frame_of_new_items_takes_the_stored_types_unless_it_names_others(model):
    model.update_items([ItemUpdate("jam", labels={"size": "XL"})])
    frame = pd.DataFrame({"id": ["pot"], "size": [40]})
    with pytest.warns(UserWarning, match="kept the stored type of 'size', labels"):
        model.update_items(frame)
    assert [each.id for each in model.popular(filters=[Filter("size", "40")])] == ["pot"]
    model.update_items(frame, types={"size": "number"})
    assert model.get_items(["pot"])[0].numbers == {"size": 40}
