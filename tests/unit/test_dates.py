"""Dates as attributes, the times from and until which items are shown, and keeping results to the catalogue."""

import json
from datetime import UTC, date, datetime, timedelta, timezone
from random import Random

import numpy as np
import pandas as pd
import pytest

import samples
from catalogues import catalogue
from nearkin import Filter, Item, ItemUpdate, Recommender
from nearkin.data import dates
from nearkin.errors import InvalidInputError
from nearkin.files.catalogue import read_items
from nearkin.files.options import FileOptions
from nearkin.query.methods import RANKING_METHODS

NOON = datetime(2025, 3, 15, 12, tzinfo=UTC)


@pytest.fixture
def set_clock(monkeypatch):
    def set_clock(time):
        monkeypatch.setattr(dates, "now", lambda: dates.micros_of(time))

    set_clock(NOON)
    return set_clock


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "items").write_text(content)
        return read_items(tmp_path / "items", FileOptions(**options))

    return read


def ids(answer):
    return {result.id for result in answer}


def passing(model, **bounds):
    return ids(model.popular(100, filters=[Filter("added", **bounds)]))


def test_filters_take_fixed_and_relative_dates(set_clock):
    model = Recommender()
    model.upsert_items([*(Item(age, dates={"added": NOON - timedelta(days=age)}) for age in range(20)), Item("none")])
    assert passing(model, since="now-2d") == passing(model, since="now - 48h") == {"0", "1", "2"}
    assert passing(model, until="now-2.5w") == {"18", "19"}
    assert passing(model, since=date(2025, 3, 13), until="2025-03-14") == {"1", "2"}  # the last day is included
    assert passing(model, since="2025-03-14T13:00+01:00") == {"0", "1"}
    assert passing(model, since=NOON.astimezone(timezone(timedelta(hours=-5)))) == {"0"}
    assert passing(model, until="now-1d", negate=True) == {"0", "none"}
    assert model.popular(1, boosts=[(Filter("added", since="now-1h"), 5)])[0].id == "0"

    set_clock(NOON + timedelta(seconds=1))
    assert passing(model, since="now-2d") == {"0", "1"}
    assert passing(model, since="now", until="2025-03-01") == set()


def test_a_date_that_no_item_has_any_more_matches_none_after_a_backup_too(tmp_path):
    model = Recommender()
    model.upsert_items([Item("a", dates={"added": "2025-01-01"})])
    model.update_items([ItemUpdate("a", clear="added")])
    model.export(tmp_path / "all.backup", full=True)
    model.save(tmp_path / "model")
    for each in model, Recommender.from_file(tmp_path / "all.backup"), Recommender.load(tmp_path / "model"):
        assert passing(each, since="2020-01-01") == set()


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (Filter("added", since="last week"), "'last week' is not a date such as"),
        (Filter("added", since=datetime(2025, 1, 1)), "needs a time zone"),
        (Filter("added", since=1735689600), "is not a date"),
        (Filter("added", min=date(2025, 1, 1)), "since and until"),
        (Filter("added", since="now", until="now-1d"), "after its until"),
        (Filter("added", min=1, since="now"), "needs either"),
        (Filter("price", since="now"), "needs a date attribute, and 'price' is a number"),
    ],
)
def test_a_wrong_filter_names_its_fault(test, message):
    model = Recommender()
    model.upsert_items([Item("a", numbers={"price": 1}, dates={"added": np.datetime64("1815-12-10")})])
    with pytest.raises(InvalidInputError, match=message):
        model.popular(filters=[test])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dates": {"added": "soon"}}, "'added' of 'a': 'soon' is not a date"),
        ({"dates": {"added": pd.NaT}}, "'added' of 'a'"),
        ({"dates": {"x": NOON}, "numbers": {"x": 1}}, "more than one"),
        ({"shown_from": "1970-01-01"}, "'shown_from' of 'a' is not between"),
        ({"shown_from": "2025-02-01", "shown_until": "2025-01-31"}, "is not after its shown_from"),
    ],
)
def test_a_wrong_date_names_its_item(fields, message):
    with pytest.raises(InvalidInputError, match=message):
        Recommender().update_items([ItemUpdate("a", **fields)])


@pytest.mark.parametrize("name", ["data.csv", "data.backup"])
def test_an_item_that_was_called_off_before_its_start_is_never_shown_and_can_be_restored(set_clock, tmp_path, name):
    model = Recommender()
    model.write(samples.events(Random(1), 5))
    model.update_items([ItemUpdate("sale", shown_from="now+1w"), ItemUpdate("sale", shown_until="now+1d")])
    model.export(tmp_path / name, full=name.endswith("backup"))
    restored = Recommender.from_file(tmp_path / name)
    assert restored.get_items(["sale"]) == model.get_items(["sale"])
    for days in 0, 2, 8:
        set_clock(NOON + timedelta(days))
        assert restored.popular(allow=["sale"]) == []


def test_a_listing_says_which_items_are_hidden_now(set_clock):
    model = Recommender()
    model.upsert_items([Item("sale", "Sale", shown_from="now+1h")])
    assert model.list_items() == [("sale", "Sale", 0, True)]
    set_clock(NOON + timedelta(hours=1))
    assert model.list_items() == [("sale", "Sale", 0, False)]


def everything(model):
    return [
        *(list(model.recommend("u1", 100, method, explain=True)) for method in RANKING_METHODS),
        list(model.recommend("u1", 100, pins=["i1", "i2"], explore=0.5)),
        list(model.recommend("nobody", 100, user_labels={"country": "fr"})),
        list(model.recommend_batch(["u2"], 100)[0]),
        list(model.rank("u1", ["i1", "i2", "i3"])),
        list(model.similar_items("i3", 100)),
        list(model.rules(min_support=0.02, max_length=2)),
    ]


def test_outside_its_times_an_item_is_as_if_hidden_with_no_write(set_clock):
    random, hour = Random(1), timedelta(hours=1)
    events, items = samples.events(random, 300), catalogue(random)
    timed, by_hand = Recommender(), Recommender()
    for model in timed, by_hand:
        model.write(events)
        model.upsert_items(items)
    seen = timed.history("u1")[0].item  # explanations name it
    timed.update_items([ItemUpdate(name, shown_from=NOON + hour) for name in ("i1", seen)])
    timed.update_items([ItemUpdate("i2", shown_from=NOON - hour, shown_until=NOON + 2 * hour)])

    moments = [(1, -1, {"i1", seen}), (1, 0, set()), (2, -1, set()), (2, 0, {"i2"}), (-2, 0, {"i1", "i2", seen})]
    for hours, micros, hidden in moments:
        set_clock(NOON + hours * hour + timedelta(microseconds=micros))
        by_hand.update_items([ItemUpdate(name, hidden=name in hidden) for name in ("i1", "i2", seen)])
        assert everything(timed) == everything(by_hand)
        assert {"i1", "i2", seen} - ids(timed.popular(100)) == hidden

    timed.update_items([ItemUpdate("i2", clear=["shown_from"])])
    assert "i2" in ids(timed.popular(100))
    assert timed.get_items(["i2"])[0].shown_until == NOON + 2 * hour


def test_without_show_times_no_query_reads_the_clock(monkeypatch):
    model = Recommender.from_arrays(["ann", "bob"], ["a", "b"])
    model.upsert_items([Item("a", dates={"added": NOON})])
    monkeypatch.delattr(dates, "now")
    assert ids(model.recommend("ann")) == ids(model.recommend("ann")) == {"b"}


@pytest.mark.parametrize(("setting", "option"), [(True, False), (False, True)])
def test_catalogue_only_keeps_a_stray_id_out(setting, option):
    model = Recommender.from_arrays(
        [*"aabbc"], ["undefined", "tea", "undefined", "jam", "undefined"], catalogue_only=setting
    )
    model.upsert_items([Item("tea"), Item("jam"), Item("new")])
    assert ids(model.popular(catalogue_only=option)) == {"tea", "jam", "new"}
    assert ids(model.recommend(session=["tea"], catalogue_only=option)) == {"jam", "new"}
    assert ids(model.rank("c", ["undefined", "never seen", "tea"], catalogue_only=option)) == {"tea"}


def test_a_file_gives_dates_and_show_times(read):
    reading = read(
        "id,added,Shown From,ends\na,31/01/2025,2025-03-01 09:30+01:00,2025-03-31\nb,,,\n", types="ends=shown_until"
    )
    last = datetime(2025, 3, 31, 23, 59, 59, 999999, UTC)
    first = datetime(2025, 3, 1, 8, 30, tzinfo=UTC)
    assert reading.items == [
        Item("a", dates={"added": datetime(2025, 1, 31, tzinfo=UTC)}, shown_from=first, shown_until=last),
        Item("b"),
    ]
    assert reading.items[1].as_update(reading.given[1]).clear == ["added", "shown_from", "shown_until"]
    assert read(json.dumps([{"id": "a", "dates": {"added": 1742040000}}])).items == [Item("a", dates={"added": NOON})]
    assert read_items(pd.DataFrame({"id": ["a", "b"], "added": [NOON, None]})).items[0].dates == {"added": NOON}


@pytest.mark.parametrize(
    ("cells", "why"), [(["01/02/2025"], "--date-order"), (["2025-01-13", "2025-01-14", "tbd"], "'tbd'")]
)
def test_a_column_that_is_not_plainly_dates_stays_a_detail(read, cells, why):
    content = "id,added\n" + "".join(f"i{row},{cell}\n" for row, cell in enumerate(cells))
    reading = read(content)
    assert [item.details["added"] for item in reading.items] == cells
    assert why in reading.warnings[0]
    with pytest.raises(InvalidInputError, match=why):
        read(content, types="added=date")
    assert read(content, types="added=label").items[0].labels == {"added": cells[:1]}


def test_years_alone_are_not_taken_for_epoch_times(read):
    with pytest.raises(InvalidInputError, match="'1999' is not a date"):
        read("id,year\na,1999\n", types="year=date")


def test_spreadsheet_days_are_dates_under_a_name_for_dates(read):
    (item,) = read("id,Release Date,price,added,shown_until\na,45731.5,45731,3,54789\n").items
    assert (item.dates, item.numbers) == ({"Release Date": NOON}, {"price": 45731, "added": 3})
    assert item.shown_until == datetime(2050, 1, 1, 23, 59, 59, 999999, UTC)
