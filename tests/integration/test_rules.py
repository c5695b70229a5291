"""Association rules: the query against brute force, its refusals, and recommending by them."""

import json
from collections import Counter
from fractions import Fraction
from itertools import combinations
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

import nearkin
from nearkin import Interaction, Item, cli, cpu
from nearkin.client.writes import add_events
from nearkin.data.dataset import Dataset
from nearkin.data.messages import batch_of_events
from nearkin.errors import InvalidInputError, NotFoundError
from nearkin.models.signals.rules import RULES
from nearkin.models.training import Training
from nearkin.settings import Settings
from nearkin.v1.ingest_pb2 import WriteRequest
from system import System

SHOP = [["bread", "milk"], ["bread", "milk", "eggs"], ["bread", "milk", "jam"], ["bread", "milk"], ["bread", "jam"]]


def shop(baskets, **settings):
    users, items = zip(*((user, item) for user, basket in enumerate(baskets) for item in basket), strict=True)
    return nearkin.Recommender.from_arrays(users, items, **settings)


def seeded(seed, count, items, most):
    random = Random(seed)
    return [
        sorted({f"i{int(items * random.random() ** 2)}" for _ in range(random.randint(1, most))}) for _ in range(count)
    ]


def brute_force(baskets, min_support=0, min_confidence=0, min_lift=0, min_length=2, max_length=9, left=(), right=()):
    """Every rule as (X, y, support, confidence, lift, baskets), by id. Thresholds are compared as exact decimals."""
    counts = Counter(
        part for basket in baskets for size in range(max_length) for part in combinations(basket, size + 1)
    )
    rules = []
    for items, both in counts.items():
        for y in items if len(items) >= min_length else ():
            x = tuple(item for item in items if item != y)
            confidence = Fraction(both, counts[x])
            measures = Fraction(both, len(baskets)), confidence, confidence * len(baskets) / counts[y,]
            bars = (Fraction(str(bar)) for bar in (min_support, min_confidence, min_lift))
            fits = set(x) <= set(left or x) and y in (right or [y])
            if fits and all(measure >= bar for measure, bar in zip(measures, bars, strict=True)):
                rules.append((x, y, *map(float, measures), both))
    return sorted(rules)


def plain(rules):
    return [rule[:6] for rule in rules]


@pytest.fixture(scope="module")
def groceries(real_data):
    return nearkin.Recommender.from_file(real_data / "groceries/groceries.csv", layout="baskets")


def test_the_right_answers_on_groceries(groceries):
    rules = groceries.rules(min_support=0.001, min_confidence=0.8)
    assert len(rules) == 410
    assert len(groceries.rules(min_support=0.001, min_confidence=0.8, max_length=3)) == 29
    best = rules[0]
    assert (best.antecedent, best.consequent, best.baskets) == (("liquor", "red/blush wine"), "bottled beer", 19)
    assert (round(best.confidence, 4), round(best.lift, 3)) == (0.9048, 11.235)


def test_what_goes_with_whole_milk(groceries):
    (rule,) = groceries.rules(1, min_support=0, left=["whole milk"], sort="confidence")
    assert (rule.consequent, round(rule.confidence, 4), round(rule.lift, 4)) == ("other vegetables", 0.2929, 1.5136)
    (result,) = groceries.recommend(n=1, method="rules", session=["whole milk"])
    assert (result.id, round(result.score, 4), result.source) == ("other vegetables", 0.2929, "rules")


@pytest.mark.parametrize(
    "options",
    [
        {"min_support": 0},
        {"min_support": 0.003},
        {"min_support": 0.01, "min_confidence": 0.6, "min_lift": 1.25},
        {"min_support": 0.02, "max_length": 2},
        {"min_support": 0.01, "min_length": 3, "max_length": 4},
        {"min_support": 0, "left": ["i0", "i7", "i3"]},
        {"min_support": 0.005, "right": ["i0", "i11"]},
        {"min_support": 0, "left": ["i1", "i2"], "right": ["i2", "i9"]},
    ],
)
@pytest.mark.parametrize("rare_items", [0, 270])  # the search starts in another way among many items
def test_rules_equal_brute_force(options, rare_items):
    baskets = seeded(1, 300, items=12, most=7) + [[f"rare{n}"] for n in range(rare_items)] * 6
    expected, model = brute_force(baskets, **options), shop(baskets, threads=3)
    for name in reversed(cpu.instruction_sets()):
        cpu.use_instruction_set(name)
        assert sorted(plain(model.rules(**options))) == expected != []


@pytest.mark.parametrize(
    ("sort", "key"),
    [
        ("lift", lambda rule: -rule[4]),
        ("confidence", lambda rule: -rule[3]),
        ("support", lambda rule: -rule[2]),
        ("length", lambda rule: len(rule[0])),
    ],
)
def test_the_first_rules_of_each_order_have_ties_by_id(sort, key):
    baskets = seeded(2, 60, items=14, most=8)
    expected, model = sorted(brute_force(baskets), key=key), shop(baskets, threads=2)
    for n in (None, 1, 7, 200, 20_000):
        rules = model.rules(n, min_support=0, sort=sort)
        assert (plain(rules), rules.total) == (expected[:n], len(expected))


def test_thresholds_are_inclusive():
    rules = shop(SHOP).rules(min_support=0.8, min_confidence=0.8, min_lift=1)
    assert plain(rules) == [(("bread",), "milk", 0.8, 0.8, 1, 4), (("milk",), "bread", 0.8, 1, 1, 4)]
    assert len(shop([["a", "b"]] * 7 + [["c"]] * 93).rules(min_support=0.07)) == 2  # 0.07 * 100 is above 7


def test_the_default_support_gives_a_useful_number_of_rules(groceries):
    rules = groceries.rules()
    assert (len(rules), rules.min_support, rules.baskets) == (128, 0.02, 9835)
    assert rules == groceries.rules(min_support=0.02)
    assert groceries.rules(5) == rules[:5]


def test_the_default_support_comes_down_to_one_basket_only_if_it_must():
    assert {rule.baskets for rule in shop(SHOP).rules()} == {2, 4}
    assert len(shop([["a", "b"], ["c"]]).rules()) == 2
    assert nearkin.Recommender().rules() == []


def test_ratings_count_and_removed_ones_do_not():
    model = shop(SHOP)
    model.rate("new", "eggs", 1)
    model.rate("new", "jam", 0)
    model.interact("gone", "jam")
    model.remove("gone", "jam")
    expected = brute_force([*map(sorted, SHOP), ["eggs", "jam"]])
    assert sorted(plain(model.rules(min_support=0))) == expected


def test_hidden_and_deleted_items_are_in_no_rule_and_change_no_other():
    model = shop(SHOP)
    expected = [rule for rule in plain(model.rules(min_support=0)) if {*rule[0], rule[1]} == {"bread", "milk"}]
    model.upsert_items([Item("jam", hidden=True), Item("milk", "Whole milk")])
    model.delete_items(["eggs"])
    rules = model.rules(min_support=0)
    assert plain(rules) == expected
    assert [rule[6:] for rule in rules] == [(("",), "Whole milk"), (("Whole milk",), "")]
    assert model.rules(min_support=0, left=["jam"]) == []
    assert [result.id for result in model.recommend(method="rules", session=["bread"])] == ["milk"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"left": ["mlik"]}, NotFoundError, "item 'mlik'.*'milk'"),
        ({"right": ["tea"]}, NotFoundError, "item 'tea'"),
        ({"min_support": 5}, InvalidInputError, "min_support must be from 0 to 1, not 5"),
        ({"min_confidence": np.nan}, InvalidInputError, "min_confidence must be a number"),
        ({"min_lift": -1}, InvalidInputError, "min_lift must be"),
        ({"max_length": 1}, InvalidInputError, "max_length must be at least 2"),
        ({"min_length": 4, "max_length": 3}, InvalidInputError, "max_length must be at least 4"),
        ({"sort": "size"}, InvalidInputError, "sort must be one of lift, confidence, support, length, not 'size'"),
        ({"n": -1}, InvalidInputError, "count must be at least 1"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        shop(SHOP).rules(**options)


@pytest.mark.parametrize("items", [30, 300])
def test_thresholds_that_would_explode_are_refused_and_the_advice_works(items):
    model = shop([range(items)] * 3 + [[0, 1]] * 3)
    for n in (None, 50_000):
        with pytest.raises(InvalidInputError, match=r"0\.5 \(3 of 6 baskets\).*raise min_support.*lower max_length"):
            model.rules(n, min_support=0.5)
    assert len(model.rules(min_support=0.6)) == len(model.rules()) == 2
    assert len(model.rules(min_support=0.5, max_length=2)) == items * (items - 1)
    assert len(model.rules(min_support=0.5, left=[0])) == items - 1


def test_the_first_few_of_too_many_rules_can_be_had():
    model = shop([range(18)] * 2)
    with pytest.raises(InvalidInputError, match=r"more rules than an answer holds.*ask for the first few"):
        model.rules()
    assert model.rules(3).total == 18 * (2**17 - 1)


def test_dense_ratings_have_a_default_and_refuse_a_shops_thresholds(real_data):
    model = nearkin.Recommender.from_file(real_data / "ml-latest-small/ratings.csv")
    assert 100 <= len(model.rules()) < 1000
    with pytest.raises(InvalidInputError, match="raise min_support"):
        model.rules(min_support=0.01, min_confidence=0.8)


def test_a_basket_is_scored_by_the_rules_whose_left_side_it_holds():
    baskets, session = seeded(3, 500, items=11, most=7), ["i0", "i2", "i5"]
    scores, causes = Counter(), Counter()
    for x, y, _, confidence, _, both in brute_force(baskets, min_lift=1, max_length=3, left=session):
        if y not in session and both >= (2 if len(x) == 1 else 10):
            scores[y] += confidence
            causes.update({(item, y): confidence / len(x) for item in x})
    answer = shop(baskets).recommend(n=len(scores), method="rules", session=session, explain=True)
    assert {result.id: result.score for result in answer} == pytest.approx(scores)
    traced = {(cause.name, result.id): cause.score for result in answer for cause in result.explanation.history}
    assert traced == pytest.approx(causes)


def test_a_users_items_are_a_basket_and_a_new_item_waits_for_the_next_fit():
    model = shop(SHOP * 20)
    assert model.recommend(4, 1, "rules")[0][:3] == ("milk", pytest.approx(0.8), "rules")
    model.interact(4, "tea")
    assert model.recommend(4, 1, "rules")[0][:3] == ("milk", pytest.approx(0.8), "rules")


def test_neither_threads_nor_arrival_change_the_recommendations():
    baskets = seeded(4, 400, items=300, most=30)
    one, other = shop(baskets, threads=1), shop([basket[::-1] for basket in baskets[::-1]], threads=3)
    for session in baskets[:30]:
        assert one.recommend(method="rules", session=session) == other.recommend(method="rules", session=session)


def test_a_basket_too_large_to_count_is_left_out_of_the_fit():
    model = shop([*SHOP, ["bread", *map(str, range(50_000))]])
    assert model.recommend(n=1, method="rules", session=["bread"])[0][:2] == ("milk", pytest.approx(0.8))


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("groceries/groceries.csv", {"layout": "baskets"}),
        ("online-retail/online_retail.csv.gz", {"user_column": "InvoiceNo"}),
    ],
)
@pytest.mark.filterwarnings("ignore:skipped")
def test_most_items_of_a_shop_have_something_bought_together(real_data, path, options):
    model = nearkin.Recommender.from_file(real_data / path, **options)
    items = {rule.consequent for rule in model.rules(min_support=0, left=[model.popular(1)[0].id])}
    sources = Counter(model.recommend(n=1, method="rules", session=[item])[0].source for item in items)
    assert sources["rules"] > 0.95 * len(items) > 150


@pytest.mark.parametrize(
    ("name", "value"), [("firsts", 99), ("seconds", 99), ("rights", 99), ("starts", 1), ("confidences", -1)]
)
def test_a_malformed_fit_is_refused(name, value):
    request = WriteRequest()
    add_events(request.events, [Interaction(user, item) for user, basket in enumerate(SHOP) for item in basket])
    data = Dataset().applied([batch_of_events(request.events, None)], 1, 1)
    arrays = RULES.fit(Training(data, Settings(), 1, lambda share: None, None))
    arrays[name][0] = value
    with pytest.raises(ValueError, match="do not fit"):
        RULES.load(arrays, data)


@pytest.mark.grpc
def test_the_services_and_the_command_give_the_librarys_rules(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("user,item\n" + "".join(f"{user},{item}\n" for user, each in enumerate(SHOP) for item in each))
    with System(tmp_path) as system:
        system.up(path)
        assert system.client.rules(min_support=0) == shop(SHOP).rules(min_support=0)
        ask = {"method": "rules", "session": ["jam"]}
        assert system.client.recommend(**ask) == shop(SHOP).recommend(**ask)

        after = system.client.upsert_items([Item("milk", "Whole milk")])
        table = system.run("rules", "--right", "milk", "--sort", "support", "-n", 1, "--after", after)
        assert table.stdout.splitlines()[1].split() == [
            "bread",
            "Whole",
            "milk",
            "[milk]",
            "0.8000",
            "0.8000",
            "1.000",
            "4",
        ]
        flags = "--min-support", 0.4, "--min-confidence", 1, "--max-length", 2, "--json"
        first, _ = json.loads(system.run("rules", "--from", path, *flags).stdout)["rules"]
        expected = {"antecedent": ["jam"], "consequent": "bread", "support": 0.4, "confidence": 1, "lift": 1}
        assert {key: first[key] for key in expected} == expected


def test_with_no_baskets_the_command_asks_for_data_and_not_for_lower_thresholds(tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("id,title\nmilk,Whole milk\n")
    assert "there are no baskets" in CliRunner().invoke(cli.nearkin, ["rules", "--items", str(path)]).stderr
