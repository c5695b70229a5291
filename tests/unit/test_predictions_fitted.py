"""The predictors that are fitted: factors, the blend and the hybrid."""

from dataclasses import replace

import numpy as np
import pytest

import nearkin
from nearkin import Item, Rating, cpu
from nearkin.data.dataset import Side
from nearkin.models.predictors.blend import WEIGHTS
from nearkin.models.predictors.factors import FACTORS
from nearkin.models.predictors.hybrid import ALPHA
from nearkin.models.training import TrainedModel
from test_predictions import baselines, scores

SHAPE = 150, 80


def planted(noise=0.3, density=0.35, shape=SHAPE):
    """Ratings of rank 3 with biases, NaN where they are unknown, and the truth."""
    random = np.random.default_rng(1)
    users, items = (random.normal(size=(size, 4)) for size in shape)
    truth = 3 + 0.3 * (users[:, :1] + items[:, 0]) + 0.5 * users[:, 1:] @ items[:, 1:].T
    ratings = (truth + noise * random.normal(size=shape)).astype(np.float32).astype(float)
    return np.where(random.random(shape) < density, ratings, np.nan), truth


def recommender(ratings, shuffled=False, **settings):
    users, items = np.nonzero(~np.isnan(ratings))
    order = np.random.default_rng(2).permutation(len(users)) if shuffled else slice(None)
    return nearkin.Recommender.from_arrays(users[order], items[order], ratings[users, items][order], **settings)


def predictions(model, method, shape=SHAPE, **options):
    users, items = np.indices(shape).reshape(2, -1).tolist()
    return np.reshape(model.predict_batch(users, items, method, **options), shape)


def fit_of(model, trainer):
    return model._snapshot.fits[trainer]


def folded_in(model, ratings):
    """One user's rating of every item by ridge regression, and the weight in it of each rating's distance from bias."""
    arrays = fit_of(model, FACTORS).arrays
    mean, spread, strength = arrays["frame"].astype(float)
    indexes = model._snapshot.data.native.find(Side.item, list(map(str, range(len(ratings)))))
    vectors = arrays["values"].reshape(len(arrays["items"]), -1)[np.searchsorted(arrays["items"], indexes)]
    centres, design = mean + spread * vectors[:, 0], np.column_stack([np.ones(len(vectors)), vectors[:, 1:]])
    known = ~np.isnan(ratings)
    penalties = strength * np.diag([5] + [7.5 + 0.6 * known.sum() ** 0.5] * 31)
    shares = design @ np.linalg.solve(design[known].T @ design[known] + penalties, design[known].T)
    shares *= (ratings - centres)[known]
    return centres + shares.sum(axis=1), shares


@pytest.mark.parametrize("method", ["factors", "blend"])
@pytest.mark.parametrize(("noise", "most_error"), [(0.05, 0.1), (0.3, 0.25), (1, 0.62)])
def test_planted_tastes_are_found_at_any_level_of_noise(method, noise, most_error):
    ratings, truth = planted(noise)
    errors = (predictions(recommender(ratings, scale="-9:15"), method) - truth)[np.isnan(ratings)]
    assert np.sqrt(np.mean(errors**2)) < most_error < 0.8 * (baselines(ratings) - truth).std()


def test_a_user_is_folded_in_by_ridge_regression_with_no_refit():
    ratings, _ = planted()
    model = recommender(ratings, scale="-9:15")
    assert scores(model.predict(7, range(80), "factors")) == pytest.approx(folded_in(model, ratings[7])[0], abs=1e-3)

    fit, ratings[7, :6] = fit_of(model, FACTORS), [1, 5, 1, 5, 5, 1]
    model.write([Rating("7", str(item), rating) for item, rating in enumerate(ratings[7, :6])])
    assert scores(model.predict(7, range(80), "factors")) == pytest.approx(folded_in(model, ratings[7])[0], abs=1e-3)
    assert fit_of(model, FACTORS) is fit
    session = {item: rating for item, rating in enumerate(ratings[7]) if not np.isnan(rating)}
    assert scores(model.predict(None, range(80), "factors", session=session)) == pytest.approx(
        folded_in(model, ratings[7])[0], abs=1e-3
    )


def test_factors_explain_a_result_by_the_ratings_that_raise_it_most():
    ratings, _ = planted()
    model = recommender(ratings)
    for result in model.recommend(7, 3, "factors", explain=True):
        shares = folded_in(model, ratings[7])[1][int(result.id)]
        expected = np.flatnonzero(~np.isnan(ratings[7]))[np.argsort(-shares)[:3]]
        assert [int(cause.name) for cause in result.explanation.history] == expected.tolist()


def test_the_blend_adds_weighted_factors_and_neighbours_to_the_baseline():
    ratings, _ = planted()
    model = recommender(ratings, scale="-9:15")
    found, base, known = predictions(model, "blend"), baselines(ratings), 1.0 - np.isnan(ratings)
    residuals, shared = np.nan_to_num(ratings - base), known.T @ known
    squares = (residuals**2).T @ known
    correlations = residuals.T @ residuals / np.sqrt(squares * squares.T + 1e-9) * shared / (shared + 100)
    cosines = shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))
    terms = [predictions(model, "factors") - base]
    for weights, damping in (cosines**6, 3e-4), (correlations.clip(0) ** 2, 3e-2):
        np.fill_diagonal(weights, 0)
        terms.append(residuals @ weights / (known @ weights + damping))
    np.testing.assert_allclose(found, base + np.tensordot(fit_of(model, WEIGHTS).model[:3], terms, 1), atol=1e-4)


@pytest.mark.parametrize("method", ["factors", "blend"])
def test_a_fit_depends_on_neither_threads_nor_instruction_set_nor_order_of_arrival(method):
    shape = 700, 30  # so that each item's raters are sampled
    ratings, _ = planted(density=0.5, shape=shape)
    expected = predictions(recommender(ratings, threads=1), method, shape)
    for name in reversed(cpu.instruction_sets()):
        cpu.use_instruction_set(name)
        assert (predictions(recommender(ratings, threads=3), method, shape) == expected).all()
    np.testing.assert_allclose(predictions(recommender(ratings, shuffled=True), method, shape), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["factors", "blend"])
@pytest.mark.parametrize(("factor", "shift"), [(20, 0), (1e-6, 0), (1e7, -3e7), (1, 1000)])
def test_a_change_of_scale_changes_predictions_in_step(method, factor, shift):
    ratings, _ = planted()
    scaled = predictions(recommender(ratings * factor + shift), method)
    np.testing.assert_allclose((scaled - shift) / factor, predictions(recommender(ratings), method), atol=0.01)


def test_a_few_ratings_with_no_pattern_lead_the_blend_little_astray():
    random, errors = np.random.default_rng(7), {"blend": [], "baseline": []}
    for ratings in random.integers(1, 6, (20, 10, 10)):
        is_known = random.random(ratings.shape) < 0.5
        model = recommender(np.where(is_known, ratings, np.nan))
        for method, found in errors.items():
            found += (predictions(model, method, ratings.shape) - ratings)[~is_known].tolist()
    assert np.linalg.norm(errors["blend"]) < 1.005 * np.linalg.norm(errors["baseline"])


def test_with_a_catalogue_the_blend_predicts_an_item_that_nobody_has_rated():
    random = np.random.default_rng(3)
    ratings = np.where(np.arange(100)[:, None] % 2 == np.arange(60) % 2, 5.0, 1.0)
    model = recommender(np.where(random.random(ratings.shape) < 0.2, ratings, np.nan))
    model.upsert_items([Item(str(at), labels={"genre": [f"g{at % 2}"]}) for at in range(62)] + [Item("bare")])
    liked, disliked, bare = model.predict(0, [60, 61, "bare"])
    assert (liked.source, disliked.source, bare.source) == ("blend", "blend", "baseline")
    assert liked.score > bare.score + 0.5 > disliked.score + 1


@pytest.fixture(scope="module")
def books(real_data):
    folder = real_data / "books-gr16"
    return nearkin.Recommender.from_file(folder / "User-Book.json", folder / "Books.json")


@pytest.mark.parametrize("alpha", [0, 0.3, 1, None])
def test_the_hybrid_mixes_content_and_pearson_and_is_content_alone_where_pearson_has_none(books, alpha):
    items = [result.id for result in books.popular(200)]
    user, weights = "1", {"title": 0.1, "author": 0.3, "genres": 0.3, "description": 0.3}
    found = books.predict(user, items, "hybrid", alpha=alpha, attribute_weights=weights)
    share = fit_of(books, ALPHA).model if alpha is None else alpha
    content = np.array(scores(books.predict(user, items, "content", attribute_weights=weights)))
    pearson = books.predict(user, items, "user-pearson")
    shares = np.array([1 if result.source == "baseline" else share for result in pearson])
    assert {result.source for result in pearson} == {"baseline", "user-pearson"}
    assert scores(found) == pytest.approx(shares * content + (1 - shares) * scores(pearson), abs=1e-5)
    assert all(result.title for result in found)


def automatic_alpha(ratings, genre_of):
    model = recommender(ratings)
    model.upsert_items([Item(str(at), labels={"genre": [f"g{genre_of(at)}"]}) for at in range(ratings.shape[1])])
    model.predict(0, [0], "hybrid")
    return fit_of(model, ALPHA).model


def test_the_automatic_alpha_follows_whichever_part_predicts_better():
    random = np.random.default_rng(4)
    by_genre = random.integers(1, 6, (150, 8))[:, np.arange(80) % 8]
    ratings = np.where(random.random(SHAPE) < 0.4, by_genre, np.nan)
    assert automatic_alpha(ratings, lambda item: item % 8) > 0.9
    assert automatic_alpha(ratings, lambda item: item // 10) < 0.2


def test_with_few_ratings_the_automatic_alpha_leans_on_content_the_more_the_fewer_there_are():
    ratings = np.random.default_rng(5).integers(1, 6, (30, 10)).astype(float)
    alphas = [automatic_alpha(ratings[:users], lambda item: item % 2) for users in (2, 10, 30)]
    assert alphas == pytest.approx([10 / 12, 10 / 20, 10 / 40])


@pytest.mark.parametrize(
    ("trainer", "name", "damage"),
    [
        (FACTORS, "items", lambda array: array + 1000),
        (FACTORS, "values", lambda array: array[:-1]),
        (FACTORS, "values", lambda array: array * np.nan),
        (FACTORS, "values", lambda array: array.astype(float)),
        (FACTORS, "frame", lambda array: array[:2]),
        (FACTORS, "frame", lambda array: array * 0),
        (WEIGHTS, "weights", lambda array: array[1:]),
        (WEIGHTS, "weights", lambda array: array * np.nan),
    ],
)
def test_a_damaged_fit_is_refused(trainer, name, damage):
    model = recommender(planted(shape=(20, 10))[0])
    model.predict(0, [0])
    fit = fit_of(model, trainer)
    damaged = replace(fit, arrays={**fit.arrays, name: damage(fit.arrays[name])})
    with pytest.raises(ValueError, match=r"factors|weights"):
        TrainedModel.from_parts(trainer, damaged.parts(), 1, model._snapshot.data)


def test_on_real_ratings_the_blend_beats_each_of_its_kin(real_data):
    users, items, ratings, _ = np.loadtxt(real_data / "ml-latest-small/ratings.csv", delimiter=",", skiprows=1).T
    users, items, held = users.astype(int), items.astype(int), np.random.default_rng(6).random(len(users)) < 0.2
    model = nearkin.Recommender.from_arrays(users[~held], items[~held], ratings[~held])

    def rmse(method, **options):
        found = model.predict_batch(users[held].tolist(), items[held].tolist(), method, **options)
        return np.sqrt(np.mean((found - ratings[held]) ** 2))

    assert rmse("blend") < rmse("factors") < rmse("item-pearson", shrinkage=100, baselines=True) < rmse("baseline")
    assert rmse("blend") < 0.83


@pytest.mark.parametrize("method", ["blend", "hybrid", "content", "user-pearson", "user-cosine"])
def test_predicting_all_items_at_once_gives_what_one_at_a_time_does(method, instruction_set):
    """Some items have more raters than the blend samples or than k, and some histories fill several panels."""
    random = np.random.default_rng(3)
    ratings = planted(density=1, shape=(400, 150))[0].round()
    ratings[random.random(ratings.shape) > 3 * random.random((400, 1)) / np.arange(1, 151) ** 0.3] = np.nan
    ratings[0, 3:] = np.nan
    model = recommender(ratings)
    tags = ({"tags": [f"t{tag}" for tag in random.choice(12, 2, replace=False)]} for _ in range(140))
    model.upsert_items(Item(str(item + 15), f"w{item % 7} w{item % 11}", labels=next(tags)) for item in range(140))
    for user, session in (0, {}), (1, {}), (2, {"154": 5}), (3, {}), (None, {"0": 1, "20": 5}):
        together = model.predict(user, range(155), method, session=session)
        alone = [model.predict(user, [item], method, session=session)[0] for item in range(155)]
        assert scores(together) == pytest.approx(scores(alone), abs=1e-6)
        assert [each.source for each in together] == [each.source for each in alone]
