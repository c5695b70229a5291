"""After any history of events, the live lists equal a rebuild."""

from dataclasses import astuple, replace
from datetime import timedelta
from random import Random

import numpy as np
import pytest

import reference
import samples
from nearkin import Rating, Recommender
from nearkin.client.writes import add_events
from nearkin.data.dataset import Dataset, Side
from nearkin.data.events import UNTIMED
from nearkin.data.messages import batch_of_events
from nearkin.errors import InvalidInputError
from nearkin.models.lists import Lists, ListSpec, Similarity
from nearkin.v1.ingest_pb2 import WriteRequest

SIMILARITIES = [Similarity(measure, *options) for measure in reference.MEASURES for options in [(), (5, 2)]]


def batch(events):
    request = WriteRequest()
    add_events(request.events, events)
    return batch_of_events(request.events, None)


def applied(data, *batches):
    return data.applied(batches, data.position + 1, threads=2)


def best(lists, data):
    """{(row id, neighbour id): score} for the top k of every list."""
    ids, scores = data.native.names(lists.spec.side, 0, lists.size), {}
    for part in lists.parts_since(Lists.empty(lists.spec)):
        scales = dict(zip(part["rows"].tolist(), part["scales"].tolist(), strict=True))
        rows, top = np.repeat(part["rows"], part["counts"]), part["tiers"] == 2
        for row, other, weight in zip(
            *(c[top].tolist() for c in (rows, part["indexes"], part["weights"])), strict=True
        ):
            scores[ids[row], ids[other]] = weight * scales[row] * scales[other]
    return scores


def as_matrix(scores, ids):
    matrix, place = np.zeros((len(ids), len(ids))), {name: at for at, name in enumerate(ids)}
    for (row, other), score in scores.items():
        matrix[place[row], place[other]] = score
    return matrix


HISTORIES = {
    "stars": {"removals": 0.25},
    "two values": {"values": [1, 2], "removals": 0.25},  # ties everywhere
    "mixed": {"values": [-2, 0, 0.1, 4.1, 7], "interactions": 0.3, "removals": 0.3},
    "sparse": {"users": 300, "items": 300, "removals": 0.2},
}


@pytest.mark.parametrize("history", HISTORIES)
def test_live_lists_equal_a_rebuild_after_any_events(instruction_set, history):
    random = Random(history + instruction_set)
    specs = [ListSpec(side, similarity, k=3) for side in Side for similarity in SIMILARITIES]
    live = {spec: Lists.empty(spec) for spec in specs}
    copies = dict(live)
    data, everything = Dataset(), []
    for step in range(50):
        count = 700 if step == 0 else random.choice([1, 1, 2, 5, 20])
        events = samples.events(random, count, **HISTORIES[history], seconds=5 + step)
        events += random.sample(everything, min(len(everything), 3))  # repeated, and out of order
        everything += events
        data = applied(data, batch(events))
        for spec in random.sample(specs, 7):  # the others trail
            before, live[spec] = live[spec], live[spec].refreshed(data, threads=2)
            copies[spec] = copies[spec].patched(live[spec].parts_since(before), live[spec].size, data.position)
            assert best(live[spec], data) == best(Lists.empty(spec).refreshed(data, threads=1), data)
            if random.random() < 0.2:  # as after a restart
                live[spec] = copies[spec]

    table = reference.Table(everything)
    for spec in specs:
        assert best(copies[spec], data) == best(live[spec], data)
        scores = best(live[spec].refreshed(data, threads=2), data)
        expected = table.similarities(spec.side.name, *astuple(spec.similarity))
        reference.assert_best(as_matrix(scores, table.users if spec.side == Side.user else table.items), expected, 3)


@pytest.mark.parametrize("values", [samples.STARS, [0.1, 2.2, 4.1]])
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_updates_of_many_heavy_rows_equal_a_rebuild(instruction_set, similarity, values):
    random = Random(3)
    data = applied(Dataset(), batch(samples.events(random, 10_000, users=80, items=400, values=values)))
    spec = ListSpec(Side.item, similarity, k=5)
    live = Lists.empty(spec).refreshed(data, threads=2)
    for count in (30, 250, 100):
        data = applied(data, batch(samples.events(random, count, 80, 400, values, removals=0.3, seconds=10**6)))
        live = live.refreshed(data, threads=3)
        assert best(live, data) == best(Lists.empty(spec).refreshed(data, threads=1), data)


def test_neither_order_nor_repeats_nor_grouping_change_the_lists():
    random = Random(4)
    events = samples.events(random, 1500, values=[1, 2], interactions=0.2, removals=0.2, seconds=3)
    shuffled = random.sample(events * 2, 2 * len(events))
    at_once = applied(Dataset(), batch(events))
    piecemeal = Dataset()
    for start in range(0, len(shuffled), 100):
        piecemeal = applied(piecemeal, batch(shuffled[start : start + 40]), batch(shuffled[start + 40 : start + 100]))
    for side in Side:
        lists = Lists.empty(ListSpec(side, Similarity("cosine"), k=4))
        assert best(lists.refreshed(at_once, 1), at_once) == best(lists.refreshed(piecemeal, 1), piecemeal) != {}
    assert at_once.native.spread == piecemeal.native.spread


def test_an_old_version_is_untouched_by_later_events():
    first = applied(Dataset(), batch([Rating("ann", "a", 1)]))
    second, other = (applied(first, batch([Rating(user, "a", 5)])) for user in ("bob", "cat"))
    degrees = [[data.native.degree(Side.user, name) for name in ("bob", "cat")] for data in (first, second, other)]
    assert degrees == [[0, 0], [1, 0], [0, 1]]
    assert first.native.degree(Side.item, "a") == 1


def test_rows_without_times_rank_by_import_and_below_live_events():
    def file(source, *ratings):
        rows = batch([Rating("ann", "a", rating) for rating in ratings])
        return replace(rows, times=UNTIMED + np.arange(len(ratings)), source=source)

    def rating(data):
        return data.native.events(0, 10)[0]["values"].tolist()

    old, new = file(b"old", 5, 2), file(b"new", 1)
    assert rating(applied(Dataset(), old)) == [2]
    assert rating(applied(Dataset(), old, new)) == [1]
    restored = Dataset.from_parts(applied(Dataset(), old, new).parts(), 1, threads=1)
    assert rating(applied(restored, old)) == [1]
    assert rating(applied(Dataset(), batch([Rating("ann", "a", 0.5, samples.START)]), old, new)) == [0.5]


def test_a_restored_data_set_knows_which_rows_the_lists_have_missed():
    random = Random(5)
    data = applied(Dataset(), batch(samples.events(random, 800, interactions=0.2, removals=0.2)))
    lists = Lists.empty(ListSpec(Side.user, Similarity("pearson", 5), k=3)).refreshed(data, 1)
    data = applied(data, batch(samples.events(random, 6, seconds=10**6)))
    restored = Dataset.from_parts(data.parts(), data.position, threads=2)
    assert 0 < np.count_nonzero(restored.native.stamps(Side.user) > lists.position) <= 6
    assert best(lists.refreshed(restored, 1), restored) == best(Lists.empty(lists.spec).refreshed(data, 1), data)


@pytest.mark.parametrize("shrinkage", [0, 10])
def test_one_rating_makes_a_small_patch_though_it_changes_a_score_in_many_lists(shrinkage):
    events = [Rating(f"u{n}", item, 4, samples.START) for n in range(200) for item in ("hit", f"i{n}")]
    data = applied(Dataset(), batch(events))
    before = Lists.empty(ListSpec(Side.item, Similarity("cosine", shrinkage), k=300)).refreshed(data, 1)
    data = applied(data, batch([Rating("newcomer", "hit", 5, samples.START + timedelta(days=1))]))
    after = before.refreshed(data, 1)
    assert len(best(after, data).items() - best(before, data).items()) == 400
    assert [(len(part["rows"]), len(part["indexes"])) for part in after.parts_since(before)] == [(1, 0)]


@pytest.mark.parametrize(("column", "change"), [("weights", lambda weight: weight * 1.001), ("tiers", lambda _: 1)])
def test_verifying_finds_a_list_that_is_wrong(column, change):
    data = applied(Dataset(), batch(samples.events(Random(6), 800)))
    empty = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=5))
    sound = empty.refreshed(data, 1)
    (part,) = sound.parts_since(empty)
    part[column][0] = change(part[column][0])
    assert sound.differing_ids(data, 1) == []
    assert empty.patched([part], sound.size, 1).differing_ids(data, 1) == data.native.names(Side.item, 0, 1)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("rows", 10**6),
        ("counts", 10**6),
        ("indexes", 10**6),
        ("floor_indexes", 10**6),
        ("weights", np.nan),
        ("tiers", 9),
    ],
)
def test_a_malformed_patch_is_refused(column, value):
    data = applied(Dataset(), batch(samples.events(Random(7), 200)))
    empty = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=5))
    lists = empty.refreshed(data, 1)
    (part,) = lists.parts_since(empty)
    part[column][0] = value
    with pytest.raises(ValueError, match="does not fit"):
        empty.patched([part], lists.size, 1)


@pytest.mark.parametrize(
    ("text", "side", "similarity"),
    [
        ("user-centred-cosine", Side.user, Similarity("centred-cosine")),
        ("item-pearson:25", Side.item, Similarity("pearson", 25)),
        ("item-euclidean:overlap=3", Side.item, Similarity("euclidean", 0, 3)),
        ("item-cosine:1e-05:overlap=10", Side.item, Similarity("cosine", 1e-5, 10)),
    ],
)
def test_the_maintain_setting_spells_every_kind_of_list(text, side, similarity):
    assert ListSpec.parse(text, 5) == ListSpec(side, similarity, 5)
    assert ListSpec(side, similarity, 5).setting == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cosine", "'cosine' is not item- or user- and a measure"),
        ("item-pearson:25:3", "item-pearson:25:overlap=3"),
        ("item-jaccard", "unknown measure 'jaccard'"),
        ("item-cosine:-1", "shrinkage must be"),
        ("item-cosine:overlap=0", "min_overlap must be"),
    ],
)
def test_a_misspelt_kind_of_list_is_explained(text, message):
    with pytest.raises(InvalidInputError, match=f"setting maintain: .*{message}"):
        Recommender(maintain=text)
