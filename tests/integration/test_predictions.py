"""Predicting a rating by the methods that need no fit, and the queries that give predictions out."""

from random import Random

import numpy as np
import pytest

import nearkin
import reference
import samples
from nearkin import Interaction, Item, Rating, errors
from nearkin.models import predictors
from system import System

NEIGHBOUR_METHODS = [f"{side}-{measure}" for side in ("item", "user") for measure in reference.MEASURES]
METHODS = ["blend", "baseline", "factors", "content", "hybrid", *NEIGHBOUR_METHODS]
TEXTBOOK = {
    "A": {"W1": 5, "W3": 3, "W4": 2, "N1": 1, "N2": 4, "N3": 3},
    "B": {"W2": 4, "W4": 5, "N2": 2, "N3": 5},
    "C": {"W1": 3, "W2": 1, "W4": 4, "N1": 5, "N3": 3},
    "D": {"W1": 4, "W2": 2, "W3": 3, "W4": 5},
}
ITEMS = [Item(f"i{at}", f"Title{at}", labels={"genre": [f"g{at % 5}", f"h{at % 3}"]}) for at in range(60)]


def textbook(**settings):
    rows = [(user, item, rating) for user, row in TEXTBOOK.items() for item, rating in row.items()]
    return nearkin.Recommender.from_arrays(*zip(*rows, strict=True), **settings)


def recommender(events, items=(), **settings):
    model = nearkin.Recommender(**settings)
    model.write(events)
    if items:
        model.upsert_items(items)
    return model


def scores(answer):
    return [result.score for result in answer]


def baselines(ratings):
    mean, known = np.nanmean(ratings), ~np.isnan(ratings)
    of_items = mean + np.nansum(ratings - mean, axis=0) / (known.sum(axis=0) + 5)
    return of_items + (np.nansum(ratings - of_items, axis=1) / (known.sum(axis=1) + 5))[:, None]


def by_neighbours(table, method, k=100, shrinkage=0, min_overlap=1, **options):
    """For every user and item, unclipped, and NaN where there are no neighbours."""
    side, measure = method.split("-", 1)
    turned = np.transpose if side == "item" else np.asarray
    ratings = turned(table.ratings)
    similarities = table.similarities(side, measure, shrinkage, min_overlap).astype(np.float32)
    centres = np.zeros_like(ratings)
    if options.get("baselines"):
        centres = turned(baselines(table.ratings))
    elif measure in ("centred-cosine", "pearson"):
        centres += np.ma.masked_invalid(ratings).mean(axis=1).filled(0)[:, None]
    found = np.full_like(ratings, np.nan)
    for column in range(ratings.shape[1]):
        weights = reference.keep_best(similarities * ~np.isnan(ratings[:, column]), k).astype(float)
        totals = np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)
        found[:, column] = centres[:, column] + weights @ np.nan_to_num(ratings - centres)[:, column] / totals
    return turned(found)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("user-cosine", [2.8952, 3.1055, 3.5972]),
        ("user-pearson", [5, 1.5, 3.8417]),
        ("user-euclidean", [2.9394, 3.0810, 3.6091]),
    ],
)
def test_the_textbook_table_gives_the_textbook_ratings(method, expected, instruction_set):
    answer = textbook().predict("D", ["N1", "N2", "N3"], method)
    assert scores(answer) == pytest.approx(expected, abs=5e-5)
    assert [(result.id, result.source) for result in answer] == [(item, method) for item in ("N1", "N2", "N3")]


def test_a_declared_scale_replaces_the_observed_one():
    assert scores(textbook(scale="0:10").predict("D", ["N1"], "user-pearson")) == pytest.approx([5.3])
    assert scores(textbook(scale="1:5.1").predict("D", ["N1"], "user-pearson")) == [5.1]


@pytest.mark.parametrize("method", NEIGHBOUR_METHODS)
@pytest.mark.parametrize(
    "options", [{}, {"k": 3}, {"k": 5, "shrinkage": 4, "min_overlap": 3}, {"k": 4, "baselines": True}], ids=str
)
def test_neighbours_predict_by_the_formula_for_one_item_for_many_and_in_a_batch(method, options):
    events = samples.events(Random(1), 700, values=[-2, 0, 0.5, 1, 3, 4.1, 7], interactions=0.15, removals=0.05)
    model, table = recommender(events), reference.Table(events)
    own = by_neighbours(table, method, **options)
    expected = np.where(np.isnan(own), baselines(table.ratings), own).clip(-2, 7)
    assert not np.isnan(own).all()

    answers = [model.predict(user, table.items, method, **options) for user in table.users]
    np.testing.assert_allclose(list(map(scores, answers)), expected, atol=2e-5)
    sources = [[result.source for result in answer] for answer in answers]
    assert sources == np.where(np.isnan(own), "baseline", method).tolist()
    singly = [model.predict(table.users[0], [item], method, **options)[0].score for item in table.items]
    np.testing.assert_allclose(singly, expected[0], atol=2e-5)
    users, items = np.repeat(table.users, len(table.items)), np.tile(table.items, len(table.users))
    np.testing.assert_allclose(model.predict_batch(users, items, method, **options), expected.ravel(), atol=2e-5)


def test_the_baseline_is_the_mean_and_two_shrunk_biases():
    events = samples.events(Random(2), 500, interactions=0.2)
    model, table = recommender(events), reference.Table(events)
    found = [scores(model.predict(user, table.items, "baseline")) for user in table.users]
    np.testing.assert_allclose(found, baselines(table.ratings), atol=1e-5)


@pytest.fixture(scope="module")
def events():
    return samples.events(Random(3), 900)


@pytest.fixture(scope="module")
def model(events):
    return recommender(events, ITEMS)


@pytest.mark.parametrize("method", METHODS)
def test_unknown_users_get_baselines_and_so_do_unknown_items_in_a_batch(model, method):
    answer = model.predict("nobody", ["i1", "i2", "i1"], method)
    assert answer == model.predict("nobody", ["i1", "i2", "i1"], "baseline")
    assert [(result.source, result.title) for result in answer] == [("baseline", f"Title{at}") for at in (1, 2, 1)]
    pairs = ["nobody", "u1", "nobody"], ["i1", "nothing", "nothing"]
    assert model.predict_batch(*pairs, method) == model.predict_batch(*pairs, "baseline")
    with pytest.raises(errors.NotFoundError, match="item 'nothing'"):
        model.predict("u1", ["i1", "nothing"], method)


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_gives_what_single_calls_do(model, method):
    random = Random(4)
    pairs = [(f"u{random.randrange(42)}", f"i{random.randrange(60)}") for _ in range(100)]
    singly = [model.predict(user, [item], method)[0].score for user, item in pairs]
    assert model.predict_batch(*zip(*pairs, strict=True), method) == pytest.approx(singly, abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_session_counts_as_ratings_do(model, method):
    asked = [f"i{at}" for at in range(10, 30)]
    keen, cool = ({f"i{at}": level + at % 2 for at in range(8)} for level in (4, 1))
    for user in (None, "u30"):
        high, low = (np.mean(scores(model.predict(user, asked, method, session=each))) for each in (keen, cool))
        # Weighing other users' raw ratings takes no account of how high one's own are.
        assert high != low if method in ("user-cosine", "user-euclidean") else high > low + 0.3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shift", [0, -3, -10])
def test_the_order_of_predicted_rating_is_that_of_predict_on_any_scale(events, method, shift):
    model = recommender([event._replace(rating=event.rating + shift) for event in events], ITEMS)
    unseen = sorted({item.id for item in ITEMS} - {event.item for event in events if event.user == "u20"})
    predicted = {each.id: each.score for each in model.predict("u20", unseen, method) if each.source == method}
    answer = model.recommend("u20", 100, method, order="predicted-rating")

    assert sorted(result.id for result in answer) == unseen
    assert scores(answer) == sorted(scores(answer), reverse=True)
    assert {result.id: result.score for result in answer[: len(predicted)]} == pytest.approx(predicted, abs=1e-5)
    assert {result.source for result in answer[len(predicted) :]} <= {"popular"}
    assert {result.source for result in model.recommend("nobody", 5, method, order="predicted-rating")} == {"popular"}
    if method in ("factors", "hybrid"):
        assert model.recommend("u20", 100, method) == answer


def test_predictions_beyond_the_scale_keep_their_order(events):
    generous = [*events, *(Rating("keen", f"i{at}", 5 - (at == 0)) for at in range(8))]
    clipped, free = (
        recommender(generous, **scale).recommend("keen", 10, "user-pearson", order="predicted-rating")
        for scale in ({}, {"scale": "0:20"})
    )
    assert free[3].score > 5.1
    assert [result.id for result in clipped] == [result.id for result in free]
    assert scores(clipped) == pytest.approx(np.minimum(scores(free), 5), abs=1e-5)
    assert clipped[0].score == 5


@pytest.mark.parametrize("method", ["blend", "factors", "item-pearson", "item-cosine"])
def test_an_explanation_names_the_users_own_items(model, events, method):
    own = {event.item for event in events if event.user == "u3"}
    for result in model.recommend("u3", 3, method, order="predicted-rating", explain=True):
        assert set() < {cause.name for cause in result.explanation.history} <= own


@pytest.mark.parametrize("method", METHODS)
def test_without_ratings_predict_says_so_and_rankings_are_fill(method):
    model = recommender([Interaction(f"u{at % 4}", f"i{at % 7}") for at in range(14)], ITEMS)
    with pytest.raises(errors.SetupError, match="no ratings to predict from, only interactions"):
        model.predict("u1", ["i1"], method)
    assert [each.source for each in model.recommend("u1", 3, method, order="predicted-rating")] == ["popular"] * 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [0, 4.1, -1e9])
def test_ratings_that_are_all_equal_predict_that_value(method, value):
    model = recommender(samples.events(Random(5), 1200, values=[value]), ITEMS)
    assert scores(model.predict("u1", ["i1", "i50"], method)) == pytest.approx([value] * 2)
    assert np.isfinite(scores(model.recommend("u30", 5, method, order="predicted-rating"))).tolist() == [True] * 5


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.predict("D", ["N1"], "svd"), "unknown method 'svd'; there are blend, .*user-pearson"),
        (lambda model: model.predict("D", ["N1"], "factors", k=5), "k does not apply to factors"),
        (lambda model: model.predict("D", []), "item_ids must have 1 to 10,000"),
        (lambda model: model.predict(None, ["N1"]), "user_id"),
        (lambda model: model.predict("D", ["N1"], "hybrid", alpha=1.5), "alpha must be from 0 to 1"),
        (lambda model: model.predict_batch(["D", "A"], ["N1"]), "there are 2 and 1"),
        (lambda model: model.predict_batch(["D"], [""]), "item_ids: an id must be"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(ask, message):
    with pytest.raises(errors.InvalidInputError, match=message):
        ask(textbook())


@pytest.mark.parametrize("method", ["content", "hybrid"])
def test_content_needs_a_catalogue(method):
    with pytest.raises(errors.SetupError, match="needs a catalogue"):
        textbook().predict("D", ["N1"], method)


@pytest.mark.parametrize("method", ["blend", "item-pearson", "user-cosine"])
def test_work_past_the_limit_is_refused(events, method, monkeypatch):
    for module in (predictors.textbook, predictors.blend):
        monkeypatch.setattr(module, "most_work", lambda model: 100)
    model = recommender(events[:300])
    with pytest.raises(errors.InvalidInputError, match="ask for fewer predictions"):
        model.predict_batch(["u0", "u1", "u2"], ["i0", "i1", "i2"], method)
    if method != "user-cosine":  # which for one user reads no rating more than twice
        with pytest.raises(errors.InvalidInputError, match="ask for fewer predictions"):
            model.recommend("u0", method=method, order="predicted-rating")


@pytest.mark.grpc
def test_the_services_predict_as_the_library_does_and_follow_a_new_rating(tmp_path, namespace, events, model):
    with System(tmp_path, **namespace) as system:
        system.serve("ingest", "worker", "recommend")
        client, asked = system.client, [f"i{at}" for at in range(20)]
        client.upsert_items(ITEMS)  # first, so that the fit which `after` waits for has them
        after = client.write(events)
        for method in ("baseline", "content", "item-pearson", "user-cosine", "factors", "hybrid", "blend"):
            served, own = client.predict("u9", asked, method, after=after), model.predict("u9", asked, method)
            assert scores(served) == pytest.approx(scores(own), abs=1e-4)
            assert [(each.source, each.title) for each in served] == [(each.source, each.title) for each in own]
            assert client.predict_batch(["u9"] * 20, asked, method) == pytest.approx(scores(served), abs=1e-5)

        before = client.predict("new", ["i9"])
        after = client.write([Rating("new", f"i{at}", 0.5) for at in range(5)])
        for method in ("blend", "factors"):
            (result,) = answer = client.predict("new", ["i9"], method, after=after)
            assert (result.source, answer.position) == (method, after)
            assert result.score < before[0].score - 0.5
        with pytest.raises(errors.InvalidInputError, match="100,000"):
            client.predict_batch(["u"] * 100_001, ["i"] * 100_001)
