"""The catalogue under edits: in process, through a checkpoint, and through the services."""

import asyncio
from dataclasses import replace
from random import Random

import pandas as pd
import pytest

import samples
from catalogues import catalogue, item, profile_scores
from nearkin import AsyncClient, Filter, Item, Recommender, errors
from nearkin.data.dataset import Dataset
from nearkin.models.content import has_content
from system import System, eventually, stop
from test_content import quick

RULES = {
    "filters": [Filter("price", min=2, max=17), Filter("genres", "g3", negate=True)],
    "boosts": [(Filter("genres", "g1"), 3)],
    "caps": {"brand": 2},
}


def answers(model, **options):
    session = {"i3": 5, "i4": 2, "i65": 4}
    return [
        list(answer)
        for rules in (options, RULES | options)
        for answer in (
            model.recommend("u1", 30, "content", explain=True, with_items=True, **rules),
            model.recommend(None, 30, "content", session=session, **rules),
            model.similar_items("i1", 30, "content", **rules),
            model.rank("u2", [f"i{at}" for at in range(0, 80, 3)], "content", **rules),
            model.popular(30, **rules),
        )
    ]


def test_equal_catalogues_give_equal_answers_whatever_their_edits_were():
    random = Random(3)
    events, items = samples.events(random, 300), catalogue(random)
    direct, winding = Recommender(), Recommender()
    direct.write(events)
    direct.upsert_items(items)

    for _ in range(60):
        winding.upsert_items(item(random, f"i{random.randrange(100)}") for _ in range(random.randrange(1, 9)))
        winding.delete_items([f"i{random.randrange(100)}"])
        if random.random() < 0.7:
            winding.recommend(None, method="content", session=["i1"])
    winding.delete_items(f"i{at}" for at in range(80, 100))
    for each in random.sample(items, len(items)):
        winding.upsert_items([each])
        winding.similar_items(each.id, method="content")
    winding.write(events)
    assert answers(winding) == answers(direct)
    assert quick(winding, ["i1", "i2", "i70"]) == quick(direct, ["i1", "i2", "i70"])

    data = winding._snapshot.data
    winding._snapshot = replace(winding._snapshot, data=Dataset.from_parts(data.parts(), data.position, 1))
    assert answers(winding) == answers(direct)


def test_an_edit_rebuilds_only_the_attributes_that_it_changes_and_only_on_need():
    model, items = Recommender(), catalogue(Random(3))
    model.upsert_items(items)
    assert has_content(model._snapshot.data)
    assert not model._snapshot.data.catalogue._attributes.indexes
    before = model._snapshot.data.catalogue.attributes.indexes
    model.upsert_items([replace(items[0], numbers={"price": 99}), replace(items[1], hidden=True)])
    after = model._snapshot.data.catalogue.attributes.indexes
    assert [key for key in after if after[key] is not before[key]] == [("price", "number")]
    assert [result.id for result in model.popular(filters=[Filter("price", min=99)])] == ["i0"]


def test_words_and_attributes_that_no_item_has_any_more_are_forgotten():
    model, items = Recommender(), catalogue(Random(3), 20)
    model.upsert_items(items)
    for step in range(100):
        words = " ".join(f"new{step}x{at}" for at in range(200))
        items[0] = Item("i0", texts={"plot": f"w0 w0 w1 {words}"}, numbers={f"sale{step}": 1})
        model.upsert_items(items[:1])
        attributes = model._snapshot.data.catalogue.attributes
        assert attributes.indexes["plot", "text"].width < 2000
        assert len(attributes.indexes) == 7
    scores, found = profile_scores(items, {"i0": 1}), model.similar_items("i0", 5)
    assert [result.score for result in found] == pytest.approx([scores[result.id] for result in found], rel=1e-5)


def test_where_items_give_one_name_different_kinds_each_use_reads_its_own():
    model = Recommender()
    model.upsert_items(
        [
            Item("shoe", numbers={"size": 42}),
            *(Item(name, labels={"size": "large"}) for name in ("shirt", "coat")),
            Item("bag", texts={"size": "large"}),
        ]
    )
    assert [result.id for result in model.popular(filters=[Filter("size", min=40)])] == ["shoe"]
    assert [result.id for result in model.popular(filters=[Filter("size", "large")])] == ["coat", "shirt"]
    assert [(each.id, each.score) for each in model.similar_items("shirt") if each.source == "content"] == [("coat", 1)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Item(""), "id must be 1 to 256 bytes"),
        (Item(None), "an id is text or an integer"),
        (Item("a", "x" * 2**18), "larger than 262,144 bytes"),
        (Item("a", numbers={"price": float("inf")}), "'price' of 'a' is not a finite number"),
        (Item("a", numbers={"price": "low"}), "`numbers` holds numbers"),
        (Item("a", texts={"": "x"}), "needs a name of 1 to 256 bytes"),
        (Item("a", details={"é" * 129: "x"}), "needs a name of 1 to 256 bytes"),
        (Item("a", numbers=dict.fromkeys(map(str, range(1001)), 1)), "1,001 attributes"),
        (Item("a", labels={"size": "L"}, numbers={"size": 1}), "'size' of 'a' is in more than one of"),
        (Item("a", texts={"title": "x"}), "must be given as the item's title"),
        (Item("a", labels={"tags": [""] * 10_001}), "10,001 labels"),
        (Item("a", labels={"tags": "x" * 4097}), "a label of more than 4,096 bytes"),
    ],
)
def test_a_bad_item_is_refused_and_nothing_is_stored(bad, message):
    model = Recommender()
    with pytest.raises(errors.InvalidInputError, match=message):
        model.upsert_items([Item("good"), bad])
    assert not model.popular()


def test_the_services_answer_as_the_library_does_at_once_and_after_a_restart(tmp_path, namespace):
    random, model = Random(4), Recommender()
    events, items = samples.events(random, 300), catalogue(random)
    with System(tmp_path, **namespace) as system:
        _, worker, recommend = system.serve("ingest", "worker", "recommend")
        client = system.client

        def assert_alike_after(write, argument):
            getattr(model, write)(argument)
            position = getattr(client, write)(argument)
            assert answers(client, after=position) == answers(model)
            return position

        for each in model, client:
            each.write(events)
        assert_alike_after("upsert_items", items)
        best = [result.id for result in model.popular(2)]
        assert_alike_after("delete_items", best[:1])
        position = assert_alike_after("upsert_items", [Item(best[1], "W1 W2", hidden=True)])
        for user in "u39", "nobody":
            assert not {result.id for result in client.recommend(user, 100, after=position)} & set(best)
        with pytest.raises(errors.InvalidInputError, match="unknown attribute 'colour'"):
            client.popular(filters=[Filter("colour", "red")])

        # Enough bytes in the log to make a checkpoint due.
        large = [Item(f"large{at}", details={"image": random.randbytes(100_000).hex()}) for at in range(15)]
        position = assert_alike_after("upsert_items", large)
        eventually(lambda: client.status().checkpoint_position == position)
        assert stop(worker) == 0
        assert_alike_after("upsert_items", [item(random, "i65")])
        assert stop(recommend) == 0
        system.serve("recommend")
        assert_alike_after("upsert_items", [item(random, "new")])


def test_the_command_and_the_async_client_keep_stored_titles_and_types(tmp_path, namespace):
    async def update(frame):
        async with AsyncClient(system.settings["recommend_address"], system.settings["ingest_address"]) as client:
            return await client.update_items(frame)

    (tmp_path / "sizes.csv").write_text("item,size\npot,40\n")
    with System(tmp_path, **namespace) as system:
        system.serve("ingest", "recommend")
        system.client.upsert_items([Item("pot", "Teapot", labels={"size": "XL"})])
        assert system.run("import-items", "sizes.csv", "--no-wait").returncode == 0
        with pytest.warns(UserWarning, match="kept the stored type"):
            position = asyncio.run(update(pd.DataFrame({"id": ["cup"], "size": [12]})))
        assert system.client.get_items(["pot", "cup"], after=position) == [
            Item("pot", "Teapot", labels={"size": ["40"]}),
            Item("cup", labels={"size": ["12"]}),
        ]
