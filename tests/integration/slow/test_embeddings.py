"""Vectors in a catalogue that is too large to scan, and dates and vectors through the services and the commands."""

import json
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from nearkin import Filter, Item, ItemUpdate, Recommender
from nearkin.errors import InvalidInputError
from nearkin.models import vector_index
from nearkin.models.vector_index import VECTOR_INDEX
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.vector_lengths import correct_lengths
from system import SERVICES, System, eventually, stop

COUNT, LENGTH = 8_000, 512
BY_VECTOR = {"attribute_weights": {"e": 1}}


@pytest.fixture(scope="module")
def units():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(COUNT, 12)) @ random.normal(size=(12, LENGTH))).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def items(units):
    return [Item(at, numbers={"n": at % 100}, vectors={"e": row}) for at, row in enumerate(units)]


def recall(source, units, most=99, **options):
    hits = 0
    for item in range(0, COUNT, 80):
        cosines = np.where(np.arange(COUNT) % 100 <= most, units @ units[item], -1)
        cosines[item] = -1
        answer = source.similar_items(item, filters=[Filter("n", max=most)], **BY_VECTOR, **options)
        assert [result.source for result in answer] == ["content"] * 10
        hits += len({int(result.id) for result in answer}.intersection(np.argsort(-cosines)[:10].tolist()))
    return hits / 1000


def test_the_library_answers_while_it_builds_the_index_and_then_from_it(units, monkeypatch, tmp_path):
    may_build, build = threading.Event(), vector_index._built
    monkeypatch.setattr(vector_index, "_built", lambda *given: may_build.wait(60) and build(*given))
    model = Recommender.from_arrays(["ann"], [5])
    model.upsert_items(items(units))
    assert recall(model, units) == 1
    model.upsert_items([Item("early", vectors={"e": units[5]})])
    assert "vector-index" not in model.popular().model_version
    may_build.set()
    model.wait_for_index()
    index = model._snapshot.fits[VECTOR_INDEX]
    assert index.model["e"].breadth > 0
    assert all(recall(model, units, most) >= 0.95 for most in (99, 79, 9, 0))
    assert model.recommend("ann")[0].id == model.similar_items(5)[0].id == "early"
    assert len({int(each.id) for each in model.recommend("ann")[1:]} & set(np.argsort(-units @ units[5])[:10])) >= 8

    model.update_items([ItemUpdate(6, vectors={"e": units[7]}), ItemUpdate("early", clear="e")])
    assert (model.similar_items(7)[0].id, model.similar_items(6)[0].id) == ("6", "7")
    assert model.similar_items(5)[0].id != "early"
    model.save(tmp_path / "model")
    assert Recommender.load(tmp_path / "model").similar_items(7).model_version == model.similar_items(7).model_version
    assert model._snapshot.fits[VECTOR_INDEX] is index

    # With other vectors for all items, the graph is of no use until it is built again.
    may_build.clear()
    model.upsert_items(items(units[::-1]))
    assert recall(model, units[::-1]) == 1
    may_build.set()
    model.wait_for_index()
    assert model._snapshot.fits[VECTOR_INDEX] is not index
    assert recall(model, units[::-1]) >= 0.95


@pytest.mark.parametrize("array", ["checksums0", "sizes0", "links0"])
def test_a_damaged_graph_is_refused(array):
    arrays = {"checksums0": [1, 1], "sizes0": [32, 32], "links0": [1] * 32 + [0] * 32}
    arrays[array][-1] = 0 if array == "checksums0" else 48
    arrays = {name: np.array(values, np.uint32) for name, values in arrays.items()}
    with pytest.raises(ValueError, match="malformed"):
        VECTOR_INDEX.load(arrays | {"summary": np.frombuffer(b'{"e": 16}', "u1")}, None)


def test_the_worker_builds_the_index_and_ingest_refuses_another_length(units, tmp_path, namespace):
    with System(tmp_path, **namespace) as system:
        _, recommend = system.serve("ingest", "recommend")
        client = system.client
        position = client.upsert_items(items(units))
        assert recall(client, units, after=position) == 1
        with pytest.raises(
            InvalidInputError, match="'e' of 'odd' has 3 values, and the stored vectors of that name have 512"
        ):
            client.update_items([Item("odd", vectors={"e": [1, 2, 3]})])

        system.serve("worker")
        eventually(lambda: "vector-index" in client.popular().model_version, 90)
        assert recall(client, units) >= 0.95
        position = client.upsert_items([Item("twin", vectors={"e": units[5]})])
        expected = list(client.similar_items(5, after=position))
        assert expected[0].id == "twin"
        assert stop(recommend) == 0
        system.serve("recommend")
        assert list(client.similar_items(5, after=position)) == expected

        # A name that no item has is free again after the worker's second look.
        client.upsert_items([Item("odd", vectors={"f": [1, 2]})])
        store, lengths = Store(Settings.of(**namespace)), {"e": LENGTH}
        unused = correct_lengths(store, lengths, set())
        with pytest.raises(InvalidInputError, match="has 3 values"):
            client.upsert_items([Item("odd", vectors={"f": [1, 2, 3]})])
        correct_lengths(store, lengths, unused)
        client.upsert_items([Item("odd", vectors={"f": [1, 2, 3]})])


def test_dates_and_show_times_through_the_commands(tmp_path, namespace):
    now = datetime.now(UTC)
    rows = [f'{name},{now - timedelta(days=age):%F},"[{age}, 9]"\n' for name, age in [("new", 3), ("old", 30)]]
    (tmp_path / "items.csv").write_text("".join(["id,added,embedding\n", *rows]))
    with System(tmp_path, **namespace) as system:
        system.serve(*SERVICES)
        client = system.client

        def popular(*flags):
            return [each["id"] for each in json.loads(system.run("popular", "--json", *flags).stdout)["results"]]

        client.interact("ann", "undefined")
        client.upsert_items([Item("old", labels={"added": "some day"})])  # a stored type stays until --types changes it
        assert "kept the stored type of 'added'" in system.run("import-items", "items.csv").stderr
        assert client.popular(filters=[Filter("added", rows[0].split(",")[1])])[0].id == "new"
        assert system.run("import-items", "items.csv", "--types", "added=date").returncode == 0
        assert popular("--filter", "added>=now-14d") == ["new"]
        assert popular("--catalogue-only") == ["new", "old"]
        (entry,) = json.loads(system.run("get-items", "new", "--json").stdout)["items"]
        assert (entry["vectors"], entry["dates"]["added"][10:]) == ({"embedding": [3, 9]}, "T00:00:00Z")

        position = client.update_items(
            [ItemUpdate("new", shown_from="now+2s"), ItemUpdate("old", shown_until="now+2s")]
        )
        assert [each.id for each in client.popular(after=position, catalogue_only=True)] == ["old"]
        eventually(lambda: [each.id for each in client.popular(catalogue_only=True)] == ["new"])
        assert client.popular().position == position
        assert system.run("export", "data.csv").returncode == 0
        assert Recommender.from_file(tmp_path / "data.csv").get_items(["new", "old"]) == client.get_items(
            ["new", "old"]
        )
