"""Learned neighbours against NumPy, and how the default method trains itself."""

import statistics
from datetime import timedelta
from random import Random

import numpy as np
import pytest
import redis

import reference
import samples
from nearkin import Interaction, Item, Rating, Recommender, errors
from nearkin.models import ranker_training
from nearkin.models.ranker_training import RANKER
from nearkin.models.training import TrainedModel, Training
from system import System, eventually

EVENTS = samples.tastes(Random(1))
USERS = [f"u{at}" for at in range(50)]


def recommender(events, **settings):
    model = Recommender(**settings)
    model.write(events)
    return model


@pytest.fixture(scope="module")
def trained():
    model = recommender(EVENTS)
    return model, model.recommend_batch(USERS)


def summary_of(model):
    model.recommend("u1")
    return model._snapshot.fitted(RANKER).summary


def test_learned_scores_are_ridge_regressions_on_the_neighbours(instruction_set):
    events = samples.events(Random(2), 900, interactions=0.2, removals=0.1)
    table, model = reference.Table(events), recommender(events, k=30)
    preferences = table.preferences(table.ratings, table.values)
    known = ~np.isnan(table.values)
    inputs = preferences / known.sum(axis=1, keepdims=True) ** 0.25
    squares = (preferences**2).sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
    limit = 3 * statistics.median_high(squares[squares > 0])
    inputs *= np.sqrt(limit / np.maximum(squares, limit))
    gram = inputs.T @ inputs / np.mean(inputs[known] ** 2)
    weights = np.zeros_like(gram)
    for item, row in enumerate(reference.keep_best(table.similarities("item", "cosine"), 30)):
        near = np.flatnonzero(row)
        system = gram[np.ix_(near, near)] + np.diag(30 + 0.7 * gram.diagonal()[near])
        weights[near, item] = np.linalg.solve(system, gram[near, item])

    expected = np.where(known, 0, preferences @ weights)
    for row, answer in zip(expected, model.recommend_batch(table.users, 1000, "learned"), strict=True):
        scores = {result.id: result.score for result in answer if result.source == "learned"}
        assert [scores.get(item, 0) for item in table.items] == pytest.approx(row.clip(0), abs=1e-5)


def test_the_fit_depends_on_neither_the_order_of_arrival_nor_the_threads():
    first, second = recommender(EVENTS, threads=1), recommender(EVENTS[::-1], threads=3)
    assert summary_of(first) == summary_of(second)
    assert first.recommend_batch(USERS) == second.recommend_batch(USERS)


def test_long_histories_with_equal_times_do_not_depend_on_the_order_of_arrival():
    ratings = {(each.user, each.item): each for each in samples.tastes(Random(7), users=130, items=800, each=75)}
    events = [each._replace(time=samples.START + timedelta(days=each.time.day)) for each in ratings.values()]
    first, second = recommender(events), recommender(events[::-1])
    assert first.recommend_batch(USERS) == second.recommend_batch(USERS)
    assert summary_of(first).score


def test_the_ranker_gives_the_same_answers_on_every_instruction_set(trained, instruction_set):
    model, expected = trained
    assert model.recommend_batch(USERS) == expected


def test_too_little_data_gets_fixed_weights():
    model = recommender(samples.events(Random(4), 300, values=[3, 4, 5]))
    assert summary_of(model).score is None
    assert model.recommend("u1") == model.recommend("u1", alpha=0.6)


def test_the_default_learns_what_comes_next():
    random = Random(5)
    events = [
        Interaction(f"u{user}", f"i{(start + step) % 300}", 1, samples.START + timedelta(days=user, seconds=step))
        for user in range(400)
        for start in [random.randrange(300)]
        for step in range(15)
    ]
    model = recommender(events)
    assert model.recommend(session=[f"i{at}" for at in range(100, 115)], n=1)[0].id == "i115"
    assert model.recommend(session=["i200", "i7"], n=1)[0].id == "i8"
    assert model.recommend(session=["i7"], n=1, method="follows")[0].id == "i8"


def test_a_network_that_validates_worse_is_not_adopted(trained, monkeypatch):
    snapshot = trained[0]._snapshot
    good = snapshot.fitted(RANKER)
    monkeypatch.setattr(ranker_training, "_LEARNING_RATE", 0)  # training that has gone wrong

    def retrained(previous):
        job = Training(snapshot.data, snapshot.settings, 1, lambda share: None, previous)
        return RANKER.load(RANKER.fit(job), snapshot.data)

    kept, fresh = retrained(good), retrained(None)
    assert np.array_equal(kept.network.values(), good.network.values())
    assert kept.summary.score == good.summary.score
    assert fresh.network is None
    assert 0 < fresh.summary.score < good.summary.score


@pytest.fixture(scope="module")
def films(real_data):
    return Recommender.from_file(real_data / "ml-latest-small/ratings.csv")


def test_a_new_item_makes_top_tens_before_any_refit(films):
    users, fitted = range(1, 611), films.recommend(1).model_version.split()[-1]
    fans = [user for user in users if any(event.item == "58559" and event.rating >= 4 for event in films.history(user))]
    films.write([Rating(user, "sequel", 5) for user in fans])
    answers = films.recommend_batch(users)
    assert fitted.startswith("ranker@")
    assert fitted in answers[0].model_version
    assert 5 < sum("sequel" in [result.id for result in answer] for answer in answers) < 200


def test_a_newcomer_gets_much_the_same_as_a_session_of_its_items(films):
    films.write([Interaction("viewer", item) for item in (1258, 1219, 1387)])
    stored, passing = films.recommend("viewer"), films.recommend(session=[1258, 1219, 1387])
    assert len({result.id for result in stored} & {result.id for result in passing}) >= 5


def test_ranking_a_users_recommendations_changes_nothing(trained):
    model, _ = trained
    for user in map("u{}".format, range(40)):
        answer = model.recommend(user)
        assert model.rank(user, [result.id for result in answer]) == answer


def test_the_library_refits_once_the_data_has_drifted():
    model = recommender(EVENTS[:4000])
    assert "ranker@1" in model.recommend("u1").model_version
    model.write(EVENTS[4000:4010])
    assert "ranker@1" in model.recommend("u1").model_version
    model.write(EVENTS[4010:])
    assert "ranker@3" in model.recommend("u1").model_version


def test_weights_that_a_user_sets_win():
    model, fixed = recommender(EVENTS), recommender(EVENTS, weights={"learned": 3, "user-pearson": 1})
    assert (
        fixed.recommend("u1")
        == model.recommend("u1", weights={"learned": 3, "user-pearson": 1})
        != model.recommend("u1")
    )
    assert fixed.recommend("u1", alpha=1) == model.recommend("u1", weights={"item-cosine": 1})
    for weights, message in (
        ({"magic": 1}, "unknown method 'magic' in weights; there are .*learned"),
        ({"learned": -1}, "from 0 to"),
    ):
        with pytest.raises(errors.InvalidInputError, match=message):
            model.recommend("u1", weights=weights)


@pytest.mark.parametrize(
    "name", ["summary", "network", "learned.starts", "learned.values", "follows.items", "by_users.sizes", "items.facts"]
)
def test_a_damaged_fit_is_refused(trained, name):
    model, _ = trained
    fit = model._snapshot.fits[RANKER]
    spoil = np.nan if fit.arrays[name].dtype.kind == "f" else 0 if name == "summary" else 10**6
    parts = [
        {key: np.full_like(column, spoil) if key == name else column for key, column in part.items()}
        for part in fit.parts()
    ]
    with pytest.raises(ValueError, match=r"fit each other|malformed|JSON"):
        TrainedModel.from_parts(RANKER, parts, 1, model._snapshot.data)


@pytest.mark.grpc
def test_the_worker_refits_as_data_comes_and_mends_its_cache(tmp_path, namespace):
    with System(tmp_path, **namespace) as system:
        system.serve("ingest", "recommend")
        client = system.client
        position = client.write(EVENTS[:100])
        eventually(lambda: client.popular().position == position)
        assert len(client.recommend("u1")) == 10  # the blend does without its fit
        with (
            pytest.raises(errors.DeadlineError, match="has yet to fit ranker"),
            type(client)(system.settings["recommend_address"], timeout=0.5) as hasty,
        ):
            hasty.recommend("u1", method="learned")

        system.serve("worker")
        assert client.recommend("u1", method="learned")[0].source == "learned"
        assert not client.status().HasField("validation_score")
        client.upsert_items([Item("i1", "One")])
        position = client.write(EVENTS[100:])
        assert f"ranker@{position}" in client.recommend("u1", method="learned", after=position).model_version
        state = client.status()
        assert sum(state.weights.values()) == pytest.approx(1)
        assert f"learned {state.weights['learned']:.2g}" in (shown := system.run("status").stdout)
        assert f"nDCG@10 {state.validation_score:.3f}" in shown

        with redis.from_url(namespace["redis_url"]) as store:
            key = f"nearkin:{{{namespace['namespace']}}}:fits:ranker"
            assert store.delete(key)
            eventually(lambda: store.exists(key))
