"""Scenarios in process: what they answer, who gets which variant, and what is refused."""

import pickle
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from nearkin import Filter, Item, Recommender, Scenario, Variant, limits
from nearkin.data import dates
from nearkin.errors import InvalidInputError, NearkinError, NotFoundError
from nearkin.query.queries import Scoring, Selection
from nearkin.scenarios.definitions import OPTIONS

BOOKS = Path(__file__).parents[2] / "examples/books"
USERS = [f"user-{at}" for at in range(3000)]
RULES = {
    "method": "item-cosine",
    "shrinkage": 2,
    "filters": [Filter("price", max=9)],
    "boosts": [(Filter("genres", "Comedy"), 3)],
    "caps": {"author": 2},
    "pins": {"hound": 2},
    "explore": 0.2,
    "exclude": ["emma"],
    "allow_seen": True,
}


@pytest.fixture
def model():
    return Recommender.from_file(BOOKS / "ratings.csv", BOOKS / "books.csv", alpha=0.5)


def split(model, **shares):
    model.set_scenario(Scenario("home", [Variant(name, share, method="popular") for name, share in shares.items()]))
    return [answer.recommendation_id.split(":")[1] for answer in model.recommend_batch(USERS, 1, scenario="home")]


def test_a_variant_takes_every_option_of_scoring_and_selection():
    assert set(OPTIONS) == {"method", "exclude", *Scoring.__struct_fields__, *Selection.__struct_fields__}


def test_a_scenario_answers_as_its_options_would(model):
    model.set_scenario(scenario := Scenario("home", description="The first page", **RULES))
    assert model.scenarios() == {"home": scenario}
    assert model.scenarios()["home"].message() == scenario.message()  # or a command's edit would name another digest
    answer, plain = model.recommend("reader-1", 5, scenario="home"), model.recommend("reader-1", 5, **RULES)
    assert answer == plain != model.recommend("reader-1", 5)
    assert answer.recommendation_id.startswith("home:default:")
    assert plain.recommendation_id == ""
    following = {"n": 5, "page_token": answer.next_page_token}
    assert model.recommend("reader-1", scenario="home", **following) == model.recommend(
        "reader-1", **following, **RULES
    )
    items = ["emma", "hound", "pride", "jekyll"]
    assert model.rank("reader-1", items, scenario="home") == model.rank("reader-1", items, **RULES)


def test_the_caller_s_rules_hold_too(model):
    items = [each.id for each in model.popular(12)]
    model.set_scenario(Scenario("home", allow=items[:9], exclude=[items[3]], pins={items[8]: 1}))
    rules = {"allow": items[2:], "exclude": [items[4]], "pins": {items[2]: 1, items[7]: 2}}
    found = [each.id for each in model.recommend("nobody", scenario="home", **rules)]
    assert found[:2] == [items[8], items[7]]
    assert set(found) == {items[2], *items[5:9]}
    for options in {"method": "popular"}, {"alpha": 1}:
        with pytest.raises(InvalidInputError, match="cannot go with a scenario"):
            model.recommend("reader-1", scenario="home", **options)


def test_a_relative_date_is_resolved_at_each_query(monkeypatch):
    model, now = Recommender(), datetime.now(UTC)
    model.upsert_items(Item(f"{days} days", dates={"added": now - timedelta(days)}) for days in (1, 5, 30))
    model.set_scenario(Scenario("new", filters=Filter("added", since="now-7d")))
    assert {each.id for each in model.recommend(scenario="new")} == {"1 days", "5 days"}
    later = dates.now() + 3 * 86_400 * dates.SECOND
    monkeypatch.setattr(dates, "now", lambda: later)
    assert [each.id for each in model.recommend(scenario="new")] == ["1 days"]


def test_a_batch_gives_each_user_its_own_variant(model):
    model.set_scenario(Scenario("home", [Variant("a"), Variant("b", method="content")]))
    users = [f"reader-{at}" for at in (1, 2, 3, 4, 5, 6, 7, 8, 1)]
    batch, alone = model.recommend_batch(users, scenario="home"), [model.recommend(u, scenario="home") for u in users]
    assert list(batch) == alone
    assert [each.recommendation_id for each in batch] == [each.recommendation_id for each in alone]
    assert len({each.recommendation_id for each in batch}) == 2
    shown = batch.to_frame().rename(columns={"id": "item"}).drop(columns="score").assign(type="impression")
    model.write(shown)
    assert sum(each.total.impressions for each in model.scenario_results("home").variants) == len(shown)


def test_users_split_by_the_shares_and_move_only_as_they_must(model):
    before = split(model, a=80, b=10, c=10, paused=0)
    assert Counter(before) == pytest.approx({"a": 2400, "b": 300, "c": 300}, abs=60)
    assert split(model, c=0.1, b=0.1, a=0.8) == before
    grown = split(model, a=80, b=90, c=10)
    assert grown.count("b") == pytest.approx(1500, abs=80)
    assert {new for old, new in zip(before, grown, strict=True) if old != new} == {"b"}
    assert {old for old, new in zip(before, split(model, a=80, b=10), strict=True) if old != new} == {"c"}


def test_the_split_and_the_ids_never_change_between_releases(model):
    assert "".join(split(model, a=1, b=1)[:24]) == "abababbbbbaaaaaaabaabbaa"
    assert model.recommend("user-0", scenario="home").recommendation_id == "home:a:4d7c9b60"


def test_the_revision_changes_only_with_the_answers(model):
    def revision(*variants, description=""):
        model.set_scenario(Scenario("home", variants, description))
        return model.recommend("reader-1", scenario="home").recommendation_id.split(":")[2]

    first = revision(Variant("a"), Variant("b"))
    assert first == revision(Variant("b", 5), Variant("a", 5, method="blend"), Variant("c", 0), description="New")
    assert first != revision(Variant("a", 2), Variant("b"))
    assert first != revision(Variant("a"), Variant("b", exclude=["emma"]))


def test_the_order_of_ids_and_labels_does_not_change_the_revision(model):
    def recommendation_id(ids, genres):
        rules = {"exclude": ids, "allow": ids, "filters": Filter("genres", genres), "weights": {"popular": 1}}
        model.set_scenario(Scenario("home", **rules))
        return model.recommend("reader-1", scenario="home").recommendation_id

    first = recommendation_id(["emma", "hound"], ["Comedy", "Crime"])
    assert first == recommendation_id(["hound", "emma"], ["Crime", "Comedy"])
    assert first != recommendation_id(["hound", "emma"], ["Crime"])


def test_a_merged_visitor_gets_the_account_s_variant_and_nobody_gets_the_first(model):
    variants = split(model, paused=0, a=1, b=1)
    visitor, account = USERS[variants.index("a")], USERS[variants.index("b")]
    model.merge_user(visitor, account)
    assert model.recommend(visitor, scenario="home").recommendation_id.startswith("home:b:")
    for options in {}, {"session": ["emma"]}:
        answer = model.recommend(scenario="home", **options)
        assert (len(answer), answer.recommendation_id) == (10, "home:a")


def test_a_preview_stores_nothing(model):
    scenario = Scenario("home", [Variant("a", **RULES), Variant("b", method="content")])
    preview = model.preview_scenario(scenario, "reader-1", 4, with_items=True)
    assert preview == {
        each.name: model.recommend("reader-1", 4, with_items=True, **each.options) for each in scenario.variants
    }
    assert model.scenarios() == {}
    model.set_scenario(scenario)
    assert model.recommend("reader-1", scenario="home").recommendation_id.split(":")[1] == preview.variant


@pytest.mark.parametrize(
    "options",
    [
        {"method": "magic"},
        {"method": "popular", "alpha": 0.5},
        {"weights": {"magic": 1}},
        {"alpha": 0.5, "weights": {"popular": 1}},
        {"filters": Filter("colour", "red")},
        {"filters": Filter("genres", min=1)},
        {"caps": {"price": 1}},
        {"method": "content", "attribute_weights": {"colour": 1}},
        {"explore": 2},
    ],
)
def test_what_fails_as_a_query_is_refused_as_a_variant(model, options):
    with pytest.raises(NearkinError) as of_query:
        model.recommend("reader-1", **options)
    with pytest.raises(type(of_query.value)) as of_variant:
        model.set_scenario(Scenario("home", [Variant("a"), Variant("b", 0, **options)]))
    assert str(of_variant.value) == f"variant 'b': {of_query.value}"
    assert model.scenarios() == {}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Scenario("a:b"), "ASCII letters"),
        (lambda: Scenario("home\n"), "ASCII letters"),
        (lambda: Scenario("home", []), "1 to 10 variants"),
        (lambda: Scenario("home", [Variant(f"v{at}") for at in range(11)]), "1 to 10 variants"),
        (lambda: Scenario("home", [Variant("a"), Variant("a")]), "two variants"),
        (lambda: Scenario("home", [Variant("a", 0)]), "above 0"),
        (lambda: Scenario("home", [Variant("a", -1)]), "share must be"),
        (lambda: Scenario("home", [Variant("a", float("nan"))]), "share must be"),
        (lambda: Scenario("home", ["a"]), "nearkin.Variant"),
        (lambda: Scenario("home", [Variant("a")], method="popular"), "give method to each"),
        (lambda: Scenario("home", session=["emma"]), "not an option of a variant"),
        (lambda: Scenario("home", allow=[f"item-{at}" for at in range(9000)]), "at most 65,536 bytes"),
    ],
)
def test_a_malformed_scenario_is_refused(make, words):
    with pytest.raises(InvalidInputError, match=words):
        make()


def test_there_is_a_limit_and_deleting_makes_room(model, monkeypatch):
    monkeypatch.setattr(limits, "SCENARIOS", 2)
    for name in "home", "cart", "home":
        model.set_scenario(Scenario(name))
    with pytest.raises(InvalidInputError, match="at most 2 scenarios"):
        model.set_scenario(Scenario("mail"))
    model.delete_scenario("home")
    model.set_scenario(Scenario("mail"))
    with pytest.raises(NotFoundError, match="no scenario 'home'; there are cart, mail"):
        model.recommend("reader-1", scenario="home")


@pytest.mark.parametrize("way", ["pickle", "data.csv", "data.backup"])
def test_scenarios_and_their_results_survive(model, way, tmp_path):
    model.set_scenario(Scenario("home", [Variant("a", 0.1, **RULES), Variant("b", 0.3)], "Tëst"))
    model.set_scenario(Scenario("cart", weights={"popular": 1, "item-cosine": 2}))
    for user in "reader-1", "reader-2":
        sent = model.recommend(user, scenario="home").recommendation_id
        model.interact(user, "emma", type="impression", recommendation_id=sent)
    model.interact("reader-3", "emma", order=7, recommendation_id="=1+1")
    if way == "pickle":
        copy = pickle.loads(pickle.dumps(model))
    else:
        model.export(tmp_path / way, full=way.endswith("backup"))
        copy = Recommender.from_file(tmp_path / way, alpha=0.5)
    assert copy.scenarios() == model.scenarios()
    assert copy.recommend("reader-2", scenario="home").recommendation_id == sent
    assert copy.scenario_results("home").variants == model.scenario_results("home").variants
    assert sum(each.total.impressions for each in copy.scenario_results("home").variants) == 2
    assert copy.history("reader-3")[0][-2:] == ("7", "=1+1")


def test_an_export_leaves_no_stale_scenarios_and_replaces_no_other_file(model, tmp_path):
    model.set_scenario(Scenario("home"))
    model.export(tmp_path / "data.csv")
    model.delete_scenario("home")
    model.export(tmp_path / "data.csv")
    assert Recommender.from_file(tmp_path / "data.csv").scenarios() == {}
    (tmp_path / "data.scenarios.json").write_text("[1]")
    with pytest.raises(InvalidInputError, match="would replace"):
        model.export(tmp_path / "data.csv")


def test_a_mistyped_pin_is_refused(model):
    with pytest.raises(NotFoundError, match=r"variant 'default': item 'emmma' .* such as 'emma'"):
        model.set_scenario(Scenario("home", pins=["emmma"]))
    assert model.scenarios() == {}
