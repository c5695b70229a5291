"""What changes, and what must not, when there are many users."""

from random import Random

import numpy as np
import pytest

import samples
from nearkin import Interaction, Rating, Recommender
from nearkin.data.dataset import Dataset, Side
from nearkin.data.events import EARLIEST_TIME, Batch, Kind
from nearkin.models import live
from nearkin.models.lists import MEASURES, Lists, ListSpec, Similarity
from nearkin.models.ranker_training import RANKER
from nearkin.settings import Settings


def scores(answer):
    return {result.id: pytest.approx(result.score, rel=1e-5) for result in answer}


def model_of(events, **settings):
    model = Recommender(**settings)
    for start in range(0, len(events), 5000):
        model.write(events[start : start + 5000])
    return model


@pytest.mark.parametrize("kinds", [{"values": [3, 3.5, 4, 5]}, {"interactions": 1}])
def test_without_lists_a_user_with_few_others_to_compare_has_the_exact_neighbours(instruction_set, monkeypatch, kinds):
    events, users = samples.events(Random(1), 400, users=50, items=80, **kinds), [f"u{at}" for at in range(10, 50)]
    exact = model_of(events).recommend_batch(users, 80, alpha=0)
    monkeypatch.setattr(live, "MOST_USERS_WITH_LISTS", 0)
    model = model_of(events)
    found = model.recommend_batch(users, 80, alpha=0)
    assert [{each.id: each.score for each in answer} for answer in found] == list(map(scores, exact))
    assert any(answer[0].source.startswith("user-") for answer in found)
    assert "user-" not in model.recommend("u10", alpha=0).model_version


def test_without_lists_the_order_of_arrival_does_not_matter_for_items_of_few_users(monkeypatch):
    monkeypatch.setattr(live, "MOST_USERS_WITH_LISTS", 0)
    random = Random(2)
    events, users = samples.events(random, 6000, users=3000, items=25, values=[4, 5]), [f"u{at}" for at in range(200)]
    first, second = (model_of(each, k=10) for each in (events, random.sample(events, len(events))))
    for one, other in zip(
        first.recommend_batch(users, 25, alpha=0), second.recommend_batch(users, 25, alpha=0), strict=True
    ):
        assert {each.id: each.score for each in one} == scores(other)


@pytest.mark.parametrize("measure", MEASURES)
def test_one_user_among_many_has_the_same_list_alone_as_in_a_full_build(instruction_set, measure):
    data = model_of(samples.events(Random(8), 9000, users=4000, items=1500, interactions=0.2))._snapshot.data
    spec = ListSpec(Side.user, Similarity(measure, shrinkage=2), k=5)
    whole = Lists.empty(spec).refreshed(data, threads=1)
    for user in range(20, 400, 20):
        alone = Lists.of_rows(spec, data, [f"u{user}"], threads=1)
        assert whole.native.differences(alone.native, 1e-7) == []


def test_a_user_whose_items_all_have_many_users_has_neighbours_too():
    random = Random(6)
    tastes = {f"u{user}": random.sample(range(user % 4, 40, 4), 3) for user in range(31_000)}
    model = model_of([Interaction(user, item) for user, items in tastes.items() for item in items])
    for user in range(8):
        found = model.recommend(f"u{user}", 3, alpha=0)
        assert [(int(each.id) % 4, each.source) for each in found] == [(user % 4, "user-cosine")] * 3


@pytest.mark.parametrize(("maintain", "sides"), [("", {Side.item}), ("user-pearson:100", {Side.item, Side.user})])
def test_user_lists_that_the_data_has_outgrown_are_dropped_unless_asked_for(monkeypatch, maintain, sides):
    monkeypatch.setattr(live, "MOST_USERS_WITH_LISTS", 60)
    model = model_of(samples.events(Random(7), 500, users=50), maintain=maintain)
    model.recommend_batch([f"u{at}" for at in range(50)])
    assert {spec.side for spec in model._lists} == {Side.item, Side.user}
    model.write([Rating(f"new{at}", "i1", 3) for at in range(20)])
    assert {spec.side for spec in model._lists} == sides


def test_user_lists_are_maintained_within_their_budget_or_when_asked_for(monkeypatch):
    model = model_of([Interaction(f"u{at}", "a") for at in range(10)])

    def sides(**changes):
        settings = Settings.of(**changes)
        return [spec.side for spec in live.maintained(settings, model._snapshot.data)]

    assert sides() == [Side.item, Side.user]
    monkeypatch.setattr(live, "MOST_USERS_TIMES_PAIRS", 99)
    assert sides() == [Side.item]
    assert sides(maintain="user-cosine") == [Side.item, Side.user]


def test_ids_that_come_one_by_one_are_ranked_as_if_they_came_at_once():
    random = Random(3)
    model = model_of([Rating(f"{random.random()}", "a", 1) for _ in range(3000)])
    for step in range(40):
        model.rate(name := f"{random.random()}", "a", 1)
        if step % 7 == 0:
            model.merge_user(name, f"{random.random()}")
        if step % 13 == 12:
            model.erase_user(name)
        if step % 9 == 8:
            native = model._snapshot.data.native
            names, ranks = native.names(Side.user, 0, native.size(Side.user)), native.ranks(Side.user)
            assert sorted(ranks) == list(range(len(names)))
            assert [names[at] for at in np.argsort(ranks) if names[at]] == sorted(filter(None, names))


def test_events_come_back_as_they_were_stored_whatever_their_times_and_values():
    random, count = np.random.default_rng(4), 3000
    times = random.integers(-(2**55), 2**55, count) >> random.integers(56, size=count)
    times = np.where(random.random(count) < 0.3, times // 10**6 * 10**6, times)
    times[:50] = -(2**63) + np.arange(50)
    values = random.choice([0, 0.5, 1, 4.1, 127, 127.5, 128, -0.5, -1e9, 1e9, 1e-9], count).astype(np.float32)
    items = np.sort(random.choice(200_000, count, replace=False)).astype(np.uint32)
    kinds, users = np.full(count, Kind.RATING, np.uint8), np.zeros(count, np.uint32)
    batch = Batch(["ann"], list(map(str, range(200_000))), users, items, kinds, values, times)
    stored = Dataset().native.applied([batch], 1, 1).events_of(users[:1])
    assert (times[:50] < EARLIEST_TIME).all()
    for name, given in {"items": items, "values": values, "times": times}.items():
        assert (stored[name] == given).all()


def test_the_default_after_single_writes_equals_that_of_a_model_that_weighs_all_items_anew():
    random = Random(5)
    model = model_of(samples.events(random, 6000, users=300, items=400))
    assert model.recommend("u1")
    for step in range(15):
        model.write(
            [Rating(f"u{random.randrange(300)}", f"i{390 + step // 5 * 9}", random.choice([1, 5])) for _ in range(4)]
        )
        users = ["u1", "u50", "nobody"]
        derived = model.recommend_batch(users, 400)
        model._fits[RANKER].model.tables._latest_weights = None
        model._snapshot.memos.clear()
        assert model.recommend_batch(users, 400) == derived
