"""Exports, and importing them again."""

import csv
import gzip
import json
from datetime import timedelta
from random import Random

import pytest
import redis

import nearkin
import samples
from nearkin import Filter, Interaction, Item, Rating, errors
from nearkin.data import exporting
from nearkin.data.dataset import Dataset
from nearkin.data.messages import import_requests
from nearkin.files.catalogue import read_items
from nearkin.files.exported import marked, marked_texts, unmarked
from nearkin.files.exports import tables
from nearkin.files.exports.writing import write
from nearkin.files.options import FileOptions
from nearkin.files.ratings import read_ratings
from nearkin.progress import silent
from system import System, eventually, settled

SETTINGS = {"k": 8, "alpha": 0.45}
AT_RISK = [
    "=1+1",
    " 007",
    "'x",
    "007",
    "+1",
    "-1",
    "@a",
    "\t=1",
    "1e5",
    "1.50",
    "123456789012",
    "1-2",
    "MARCH1",
    "TRUE",
]
AT_RISK += ["x ", "''", "\uff1d1", "3 Sep", "5pm", "\n", "x'", "x\ufeff"]
HARMLESS = [
    "42",
    "0",
    "85123A",
    "ann",
    "NA",
    "null",
    'a"b,c',
    "a;=1",
    "a\r\nb",
    "a\rb",
    "a\0b",
    "Żółć",
    "March of the Penguins",
]
USERS = [f"u{at}" for at in range(40)] + AT_RISK + HARMLESS
LATER = samples.START + timedelta(days=1)
FILES = {"first.csv": "user,item,rating\nu1,f,1\nu2,f,1\nerased,f,1\n", "second.csv": "user,item,rating\nu1,f,5\n"}


def import_file(api, path):
    return api.import_file(path) if isinstance(api, nearkin.Client) else api.import_files(path, None, FileOptions())


def fill(api, directory):
    """Something of everything."""
    for name, content in FILES.items():
        (directory / name).write_text(content)
        import_file(api, directory / name)
    api.write(samples.events(Random(1), 1500, values=[0, -1, 4.1, 1e-7, 5], interactions=0.2, removals=0.2))
    odd = AT_RISK + HARMLESS
    api.write([Rating(name, name, 3, LATER) for name in odd] + [Interaction(name, "i1", 2.5, LATER) for name in odd])
    api.write([Rating(user, "i2", 2, samples.START) for user in ("visitor", "erased", "removed")])
    api.remove("removed", "i2", LATER)
    api.merge_user("visitor", "u3", LATER)
    api.erase_user("erased", LATER)
    attributes = {"texts": {"plot": 'a "b"\n'}, "labels": {"genres": ["a|b", ""], "none": []}, "numbers": {"x": 0.1}}
    api.upsert_items([Item(name, name, **attributes, details={"url": ""}) for name in [*odd, "i3", "unused"]])
    api.upsert_items([Item("i4", hidden=True), Item("i5")])
    return api.delete_items(["i0", "i3"])


def answers(api):
    items = [api.similar_items(item, 100, with_items=True) for item in ("i1", "=1+1")]
    histories = [[(type(event), event) for event in api.history(user)] for user in USERS]
    return api.recommend_batch(USERS, 20), api.popular(200, with_items=True), items, histories


@pytest.fixture
def model(tmp_path):
    fill(model := nearkin.Recommender(**SETTINGS), tmp_path)
    return model


@pytest.mark.parametrize(("name", "full"), [("data.csv", False), ("data.backup", True)])
def test_an_export_of_many_parts_gives_the_same_answers(model, tmp_path, monkeypatch, name, full):
    monkeypatch.setattr(exporting, "_EVENTS_PER_READ", 100)
    monkeypatch.setattr(exporting, "_BYTES_PER_PART", 1000)
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 2000)
    written = model.export(tmp_path / name, full=full)
    assert [path.name for path in written.files] == [name] + ["data.items.csv"] * (not full)
    assert answers(nearkin.Recommender.from_file(tmp_path / name, **SETTINGS)) == answers(model)
    for path in written.files:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert answers(nearkin.Recommender.from_file(tmp_path / f"{name}.gz", **SETTINGS)) == answers(model)


def test_many_texts_are_marked_as_each_is():
    random = Random(3)
    pieces = [*"0019 '=-._:\t\n\u00a0\u200béeTzxA\u017f\u0131\u0663", "pm", "Sep", "march", "TRUE", "false", "1" * 10]
    texts = ["".join(random.choices(pieces, k=random.randrange(5))) for _ in range(20_000)] + AT_RISK + HARMLESS
    assert marked_texts(texts).to_pylist() == list(map(marked, texts))
    assert marked_texts([]).to_pylist() == []


def test_what_a_spreadsheet_would_run_or_change_is_marked_and_nothing_else(model, tmp_path):
    assert [name for name in AT_RISK + HARMLESS if marked(name) != name] == AT_RISK
    assert [unmarked(marked(name)) for name in USERS] == USERS
    for path in model.export(tmp_path / "data.csv").files:
        with path.open(newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row[:2]}
        assert not cells & {"=1+1", " 007", "007", "@a", "'x"}
        assert cells > {"'=1+1", "' 007", "''x", "42"}


def test_a_backup_keeps_out_what_the_original_would(model, tmp_path):
    model.export(tmp_path / "data.backup", full=True)
    restored = nearkin.Recommender.from_file(tmp_path / "data.backup", **SETTINGS)
    restored.write([Rating(user, "i2", 2, samples.START) for user in ("erased", "removed")])
    restored._store("Import", list(import_requests(read_ratings(tmp_path / "first.csv").batch)))  # as `up` sends it
    assert answers(restored) == answers(model)
    assert restored.history("erased") == restored.history("removed") == []
    assert restored.history("visitor") == model.history("u3")


def test_a_backup_knows_the_attributes_that_no_item_has_any_more(tmp_path):
    model = nearkin.Recommender.from_arrays(["ann"], ["a"])
    model.upsert_items([Item("a", labels={"sale": "yes"}, numbers={"discount": 5}), Item("a")])
    model.export(tmp_path / "data.backup", full=True)
    restored = nearkin.Recommender.from_file(tmp_path / "data.backup")
    assert restored.popular(filters=[Filter("sale", ["yes"]), Filter("discount", max=9)]) == []


def test_an_old_backup_undoes_no_later_erasure_and_a_new_one_erases_in_old_data(model, tmp_path):
    model.export(tmp_path / "old.backup", full=True)
    behind = nearkin.Recommender.from_file(tmp_path / "old.backup", **SETTINGS)
    stranger = nearkin.Recommender()
    stranger.erase_user("anyone")  # so it has a key of its own
    stranger.rate("u3", "i1", 1, samples.START)
    model.erase_user("u3")
    model.export(tmp_path / "new.backup", full=True)
    for api, name in (model, "old.backup"), (behind, "new.backup"), (stranger, "new.backup"):
        import_file(api, tmp_path / name)
        api.rate("visitor", "i1", 1, samples.START)
        assert api.history("u3") == api.history("visitor") == []
    assert answers(behind) == answers(model)


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (",", "cp1252"), (";", "cp1252"), ("\t", "utf-16")]
)
@pytest.mark.filterwarnings("ignore:read as cp1252")
def test_an_export_that_a_spreadsheet_has_saved_keeps_its_ids_weights_times_and_attributes(
    tmp_path, separator, encoding
):
    ids = ["=1+1", "007", "7", "'x", "Zoë"]
    model = nearkin.Recommender(**SETTINGS)
    model.write([Rating(name, name, value) for name, value in zip(ids, [-1, 1, 2, 4.5, 5], strict=True)])
    model.write([Interaction(name, "007", 2.5) for name in ids])
    model.upsert_items([Item("007", "=A1", labels={"genres": ["a;b", "Café"]}, numbers={"price": 0.1})])
    model.delete_items(["7"])
    for path in (paths := model.export(tmp_path / "data.csv").files):
        rows = list(csv.reader(path.read_text().splitlines()))
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=separator).writerows([*rows, [""] * len(rows[0])])
    saved = nearkin.Recommender.from_file(paths[0], items=paths[1], **SETTINGS)
    assert [saved.history(name) for name in ids] == [model.history(name) for name in ids]
    assert saved.popular(with_items=True) == model.popular(with_items=True)


def test_an_export_is_known_with_its_columns_moved_renamed_or_added_to(tmp_path):
    (path := tmp_path / "data.csv").write_text(
        "note,Item ID,User ID,Rating,Interaction Weight,Time UTC\nx,'=1,'007,,3,\n"
    )
    assert nearkin.Recommender.from_file(path).history("007") == [Interaction("007", "=1", 3)]


def test_an_export_of_a_catalogue_alone_is_read(tmp_path):
    (model := nearkin.Recommender()).upsert_items([Item("a", "Red mug"), Item("b", "Blue mug")])
    model.export(path := tmp_path / "data.csv")
    assert nearkin.Recommender.from_file(path).similar_items("a") == model.similar_items("a")


def test_the_reader_that_evaluates_takes_an_export_as_it_was_meant(model, tmp_path):
    ratings, items = model.export(tmp_path / "data.csv").files
    batch = read_ratings(ratings).batch
    mine = batch.taken(batch.users == batch.user_ids.index("=1+1"))
    assert sorted(zip(mine.kinds, mine.values, strict=True)) == [(0, 3), (1, 2.5)]
    assert {item.id: item.numbers for item in read_items(items).items}["=1+1"] == {"x": 0.1}
    with pytest.raises(errors.InvalidInputError, match="is a backup of Nearkin"):
        read_ratings(*model.export(tmp_path / "data.backup", full=True).files)


def test_any_damage_to_a_backup_is_refused(tmp_path):
    nearkin.Recommender.from_arrays(["ann"], ["a"], [5]).export(path := tmp_path / "data.backup", full=True)
    whole = path.read_bytes()
    for at in range(whole.index(b"1\n"), len(whole)):
        for damaged in whole[: at + 1][: len(whole) - 1], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(errors.InvalidInputError, match=r"data\.backup: is a backup"):
                nearkin.Recommender.from_file(path)


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        (tables.EVENTS, "ann,,5,,", "skipped 1 row with no item"),
        (tables.EVENTS, "ann,a,nan,,", "line 2, column 'rating': 'nan' is not a number"),
        (tables.EVENTS, "ann,a,5,,1/2/24", "may have the day or the month first"),
        (tables.EVENTS, "", "holds nothing"),
        (tables.ITEMS, "a,,sold,,,,", "row 2: state 'sold'"),
        (tables.ITEMS, "a,,,,[1],,", "row 2: item 'a'"),
    ],
)
def test_a_spoilt_table_is_refused_with_the_cause(tmp_path, header, row, message):
    (tmp_path / "data.csv").write_bytes(header + f"\n{row}\n".encode())
    with pytest.raises(errors.InvalidInputError, match=message):
        nearkin.Recommender.from_file(tmp_path / "data.csv")


def test_a_failed_export_leaves_the_earlier_one_and_a_later_one_leaves_no_stale_catalogue(model, tmp_path):
    def failing():
        yield from exporting.exported(Dataset(), False)
        raise errors.UnavailableError("gone")

    model.export(path := tmp_path / "data.csv")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(errors.UnavailableError):
        write(failing(), path, False, silent)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before

    nearkin.Recommender.from_arrays(["ann"], ["i5"]).export(path)
    assert [result.id for result in nearkin.Recommender.from_file(path).popular()] == ["i5"]


@pytest.mark.parametrize(
    ("name", "full", "message"),
    [
        ("data.parquet", False, "an export is CSV"),
        ("data.csv", True, "a full export is a backup"),
        ("nowhere/data.csv", False, "No such file or directory"),
        (".", False, "goes to a file"),
        ("mine.csv", False, "would replace .*mine.items.csv, which is no export"),
    ],
)
def test_a_name_that_would_mislead_or_destroy_is_refused(tmp_path, name, full, message):
    (tmp_path / "mine.items.csv").write_text("id,title\n")
    with pytest.raises(errors.InvalidInputError, match=message):
        nearkin.Recommender().export(tmp_path / name, full=full)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.items.csv"]


def test_a_replica_that_has_lost_redis_gives_an_export_that_restores_the_system(tmp_path, own_redis, namespace):
    with System(tmp_path, redis_url=own_redis.url, **SETTINGS) as old:
        old.serve("ingest", "recommend")
        position = fill(old.client, tmp_path)
        report = json.loads(old.run("export", "data.csv", "--json").stdout)
        assert (report["position"], report["deleted_items"], report["warning"]) == (position, 2, "")
        redis.Redis.from_url(own_redis.url).flushall()
        assert "lost this namespace" in old.client.export(tmp_path / "emptied.backup", full=True).warning
        own_redis.ask_to_stop()
        eventually(own_redis.has_ended)
        assert "may lack the latest writes: Redis is unavailable" in old.run("export", "data.backup", "--full").stderr

    fill(model := nearkin.Recommender(**SETTINGS), tmp_path)
    for name in "data.csv", "emptied.backup":
        assert answers(nearkin.Recommender.from_file(tmp_path / name, **SETTINGS)) == answers(model)
    with System(tmp_path, **namespace, **SETTINGS) as new:
        new.serve("ingest", "worker", "recommend")
        restored = new.run("import", "data.backup", "--no-wait")
        assert "1 merged visitor, 1 erased id" in restored.stderr
        piped = new.run("import-items", "-", "--dry-run", stdin=(tmp_path / "data.items.csv").read_text())
        assert "2 deleted items" in piped.stderr
        settled(new.client, new.client.rate("erased", "i1", 5, samples.START))
        assert answers(new.client) == answers(model)


@pytest.mark.parametrize(("name", "full"), [("data.csv", False), ("data.backup", True)])
def test_an_export_restores_under_a_scale_that_was_declared_later(tmp_path, name, full):
    model = nearkin.Recommender.from_arrays(["ann", "ann"], ["a", "b"], [50, 3])
    model.export(tmp_path / name, full=full)
    restored = nearkin.Recommender.from_file(tmp_path / name, scale="1:5")
    assert restored.history("ann") == model.history("ann")
    with pytest.raises(nearkin.NearkinError, match="off the scale"):
        restored.rate("ann", "c", 50)
