"""Items' vectors: content by them against NumPy, their checks, and the files that hold them."""

import json
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from nearkin import Filter, Item, ItemUpdate, Recommender, _native, content_neighbours
from nearkin.errors import InvalidInputError
from nearkin.files.catalogue import read_items
from nearkin.files.options import FileOptions
from nearkin.models.vector_index import Graph, vector_search
from nearkin.v1.ingest_pb2 import UpsertItemsRequest

VECTORS = np.random.default_rng(0).normal(0.3, 1, (300, 37)).astype(np.float32)
UNITS = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)


@pytest.fixture
def model():
    model = Recommender()
    model.upsert_items(Item(at, labels={"group": at % 20}, vectors={"e": row}) for at, row in enumerate(VECTORS))
    return model


def assert_best(answer, scores, count=10):
    best = np.argsort(-scores)[:count]
    assert [int(result.id) for result in answer] == best.tolist()
    assert [result.score for result in answer] == pytest.approx(scores[best], abs=1e-5)


def without(scores, *items):
    return np.where(np.isin(np.arange(len(scores)), items), -1, scores)


def test_similar_items_are_the_exact_nearest_under_every_rule(model, instruction_set):
    cosines, groups = without(UNITS @ UNITS[7], 7), np.arange(300) % 20

    def similar(**rules):
        return model.similar_items(7, attribute_weights={"e": 1}, **rules)

    assert_best(first := similar(), cosines)
    assert_best(similar(page_token=first.next_page_token), without(cosines, *(int(each.id) for each in first)))
    assert_best(similar(filters=[Filter("group", [3, 4])]), np.where((groups == 3) | (groups == 4), cosines, -1))
    assert_best(similar(boosts=[(Filter("group", 3), 4)]), np.where(groups == 3, 4, 1) * cosines)
    best_of_groups = np.array([cosines[groups == group].max() for group in groups])
    assert_best(similar(caps={"group": 1}), np.where(cosines == best_of_groups, cosines, -1))
    assert_best(model.similar_items(7, 5), without((cosines.clip(0) + (groups == 7)) / 2, 7), 5)


def test_a_profile_is_the_sum_of_unit_vectors_by_rating(model):
    profile = UNITS[1] - UNITS[3]
    answer = model.recommend(session={1: 5, 2: 3, 3: 1}, method="content", attribute_weights={"e": 1}, explain=True)
    assert_best(answer, without(UNITS @ profile / np.linalg.norm(profile), 1, 2, 3))
    assert answer[0].explanation.history[0].name == "1"


def test_vectors_feed_the_blend_similar_items_of_a_used_item_and_exploration():
    model = Recommender.from_arrays(["ann", "bob", "cy"], [1, 2, 2])
    model.upsert_items(Item(at, vectors={"e": row}) for at, row in enumerate(VECTORS))
    cosines = without(UNITS @ UNITS[1], 1)
    for answer in model.recommend("ann"), model.similar_items(1):
        assert [(int(each.id), each.source) for each in answer] == [(at, "content") for at in np.argsort(-cosines)[:10]]
    explored = [cosines[int(each.id)] for each in model.recommend("ann", 20, explore=1)]
    assert np.mean(explored) > cosines.mean() + cosines.std() / 2


def test_the_default_method_is_trained_again_for_vectors_and_learns_to_trust_them():
    random = np.random.default_rng(1)
    vectors = random.normal(size=(3000, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    liked = np.array([random.permutation(np.argsort(-vectors @ taste)[:12]) for taste in vectors[:500]])
    model = Recommender.from_arrays(np.repeat(range(500), 5), liked[:, :5].ravel())
    model.upsert_items(map(Item, range(3000)))

    def hits(method):
        answers = zip(model.recommend_batch(range(500), method=method), liked.tolist(), strict=True)
        return sum(int(each.id) in items for answer, items in answers for each in answer)

    before = hits("blend")
    model.update_items(Item(at, vectors={"e": row}) for at, row in enumerate(vectors))
    assert hits("blend") > max(2 * before, 0.8 * hits("content"))


def test_each_edit_counts_at_once(model):
    def nearest():
        return model.similar_items(7, 1, attribute_weights={"e": 1})[0].id

    before = nearest()
    for change, expected in [
        (ItemUpdate("twin", vectors={"e": 3 * VECTORS[7]}), "twin"),
        (ItemUpdate("twin", title="Twin"), "twin"),
        (ItemUpdate("twin", vectors={"e": np.zeros(37)}), before),
        (ItemUpdate("9", vectors={"e": VECTORS[7].tolist()}), "9"),
        (ItemUpdate("9", clear="e"), before),
    ]:
        model.update_items([change])
        assert nearest() == expected
    model.delete_items([before])
    assert nearest() != before


def test_content_neighbours_agree_with_similar_items(model):
    row = content_neighbours([Item(at, vectors={"e": row}) for at, row in enumerate(VECTORS)], 10).toarray()[7]
    assert_best(model.similar_items(7, attribute_weights={"e": 1}), row)


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1.0] * 36, "'e' of 'bad' has 36 values, and the stored vectors of that name have 37"),
        ([1, float("nan")], "'e' of 'bad' has NaN as value 2"),
        ([1, None], "'e' of 'bad' has NaN as value 2"),
        ([1e300], "'e' of 'bad' has inf as value 1"),
        ([], "'e' of 'bad' has 0 values"),
        (np.ones(4097), "'e' of 'bad' has 4,097 values"),
        (np.ones((1, 37)), r"'e' of 'bad': .* has the shape \(1, 37\)"),
        ("0.1,0.2", "'e' of 'bad': a vector is a flat list"),
    ],
)
def test_a_wrong_vector_names_its_item_and_nothing_is_stored(model, vector, message):
    with pytest.raises(InvalidInputError, match=message):
        model.upsert_items([Item("good", "Good"), Item("bad", vectors={"e": vector})])
    assert model.get_items(["good", "bad"]) == []


def test_updates_cannot_give_an_item_more_vectors_than_a_backup_may_restore(model):
    model.update_items([ItemUpdate(1, vectors={f"v{at}": [1, 2] for at in range(7)})])
    with pytest.raises(InvalidInputError, match="1 of the updates would take"):
        model.update_items([ItemUpdate(1, vectors={"ninth": [1, 2]})])
    assert len(model.get_items([1])[0].vectors) == 8


def test_a_name_for_each_item_s_vector_is_refused(model):
    with pytest.raises(InvalidInputError, match="'v63' of '63' is a new name, and a catalogue's vectors may have 64"):
        model.update_items(ItemUpdate(at, vectors={f"v{at}": [1, 2]}) for at in range(64))


def test_a_catalogue_does_not_keep_the_graphs_that_were_replaced(model):
    data, references = model._snapshot.data, []
    sizes = np.full(300, 2 * _native.VectorGraph.LINKS, np.uint32)
    arrays = data.catalogue.vectors()["e"].checksums(300), sizes, np.zeros(sizes.sum(), np.uint32)
    for _ in range(3):
        graphs = {"e": Graph(_native.VectorGraph(*arrays), 16, arrays)}
        assert vector_search(data, "e", graphs) is vector_search(data, "e", graphs)
        references.append(weakref.ref(graphs["e"]))
    assert [each() for each in references] == [None, None, graphs["e"]]


def test_bad_vectors_in_the_log_stop_neither_its_readers_nor_a_backup(model, tmp_path):
    expected = list(model.similar_items(7, attribute_weights={"e": 1}))
    bad = {"short": [1, 2], "nan": [float("nan")] * 37, "empty": [], "long": np.ones(5000)}
    request = UpsertItemsRequest(items=[Item(name, vectors={"e": vector}).message() for name, vector in bad.items()])
    data = model._snapshot.data.applied([request], 2, 1)
    model._snapshot = type(model._snapshot)(model._settings, 1, type(data).from_parts(data.parts(), 2, 1), is_lazy=True)
    assert list(model.similar_items(7, attribute_weights={"e": 1})) == expected
    assert "'e' has another length in 1 item, such as 'short'" in data.warnings()[0]
    model.delete_items(["nan", "empty", "long"])
    model.export(tmp_path / "all.backup", full=True)
    assert Recommender.from_file(tmp_path / "all.backup").get_items(["short"]) == [Item("short")]


@pytest.mark.parametrize("name", ["data.csv", "data.backup"])
def test_an_export_gives_back_every_bit(model, tmp_path, name):
    times = {"dates": {"born": "1815-12-10", "added": "2025-03-01T09:30:00.000001Z"}, "shown_until": "2999-01-01"}
    model.update_items([ItemUpdate(1, vectors={"tiny": [1e-40, -0.0, 1e18, 0.1]}, shown_from="2025-01-01", **times)])
    model.delete_items([2])
    for _ in range(2):  # the second replaces the first
        model.export(tmp_path / name, full=name.endswith("backup"))
    assert Recommender.from_file(tmp_path / name).get_items(range(300)) == model.get_items(range(300))
    assert model.get_items([1])[0].vectors["tiny"][3] == 0.1


def vectors_of(source, **options):
    return {item.id: item.vectors for item in read_items(source, FileOptions(**options)).items}


@pytest.mark.parametrize(
    "write",
    [
        lambda row: str(row.tolist()),
        lambda row: str(list(row)),
        str,
        repr,
        lambda row: " ".join(map(str, row)),
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: "|".join(map(str, row)),
        lambda row: ";".join(map(str, row)).replace(".", ","),
    ],
)
def test_a_csv_cell_holds_a_vector_as_tools_print_it(tmp_path, write):
    pd.DataFrame({"id": [*"abc"], "text_features": [*map(write, VECTORS[:2]), ""]}).to_csv(tmp_path / "items.csv")
    found = vectors_of(tmp_path / "items.csv")
    assert np.allclose([found[name]["text_features"] for name in "ab"], VECTORS[:2], atol=1e-6)
    assert found["c"] == {}


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 37)])
def test_parquet_frames_and_json_hold_lists(tmp_path, kind):
    rows = VECTORS[:3].tolist()
    pyarrow.parquet.write_table(pa.table({"id": [*"abc"], "e": pa.array(rows, kind)}), tmp_path / "items.parquet")
    (tmp_path / "items.json").write_text(
        json.dumps([{"id": n, "vectors": {"e": rows[at]}} for at, n in enumerate("abc")])
    )
    frame = pd.DataFrame({"id": [*"abcd"], "e": [*VECTORS[:3], None]})
    for source in tmp_path / "items.parquet", tmp_path / "items.json", frame:
        assert [vectors_of(source)[name]["e"].tolist() for name in "abc"] == rows


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([0.5, 0.1], "line 3, column 'embedding', item 'c': the vector has 2 values, and the others 3"),
        ([0.5, float("nan"), 1], "item 'c': value 2 of the vector is NaN"),
        ([0.5, "x", 1], "item 'c': value 2 of the vector is 'x'"),
        ("[0.5 ... 0.1]", "item 'c': the vector was printed with '...'"),
    ],
)
def test_a_wrong_vector_in_a_file_names_its_line_and_item(tmp_path, vector, message):
    records = {"a": [0.1, 0.2, 0.3], "b": [1, 0, 0], "c": vector}
    (tmp_path / "items").write_text("\n".join(json.dumps({"id": n, "embedding": each}) for n, each in records.items()))
    with pytest.raises(InvalidInputError, match=message):
        read_items(tmp_path / "items")


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 600)])
def test_a_frame_of_many_blocks_gives_each_item_its_own_vector(kind):
    matrix = np.random.default_rng(2).standard_normal((1100, 600), np.float32)
    rows = [None if at % 7 == 3 else row for at, row in enumerate(matrix)]
    items = read_items(pa.table({"id": range(len(rows)), "embedding": pa.array(rows, kind)})).items
    assert all(np.array_equal(item.vectors.get("embedding"), row) for item, row in zip(items, rows, strict=True))

    matrix[1002, 5] = np.inf
    with pytest.raises(InvalidInputError, match="item '1002': value 6 of the vector is 'inf'"):
        read_items(pa.table({"id": range(len(rows)), "embedding": pa.array(rows, kind)}))
