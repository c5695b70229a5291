"""Scenarios and their results through the services, the commands and the metrics."""

import asyncio
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import nearkin
from nearkin import Filter, Scenario, Variant
from nearkin.cli import nearkin as command
from nearkin.errors import InvalidInputError, NotFoundError, SetupError
from nearkin.v1 import recommend_pb2, scenarios_pb2
from shoppers import shopper_events
from system import SERVICES, System, eventually, series, settled, total

ROOT = Path(__file__).parents[2]
BOOKS = ROOT / "examples/books"
USERS = [f"u{at}" for at in range(1500)]
HOME = Scenario("home", [Variant("a", method="item-cosine", pins=["hound"]), Variant("b", method="popular")], "Top")


@pytest.fixture(scope="module")
def system(shared_redis, tmp_path_factory):
    with System(tmp_path_factory.mktemp("scenarios"), redis_url=shared_redis.url, namespace="scenarios") as system:
        system.serve(*SERVICES)
        system.client.import_file(BOOKS / "ratings.csv")
        system.model = nearkin.Recommender.from_file(BOOKS / "ratings.csv", BOOKS / "books.csv")
        system.client.upsert_items(system.model.get_items(each.id for each in system.model.list_items()))
        system.model.set_scenario(HOME)
        settled(system.client, system.client.set_scenario(HOME))
        yield system


@pytest.fixture
def run(system, monkeypatch):
    """Runs a command in this process, and gives what it prints."""
    for name in "recommend_address", "ingest_address":
        monkeypatch.setenv(f"NEARKIN_{name.upper()}", system.settings[name])
    monkeypatch.chdir(system.directory)

    def run(line):
        done = CliRunner().invoke(command, shlex.split(line, comments=True), catch_exceptions=False)
        system.client.status(after=system.client.status().log_position)
        return done.output

    return run


def test_the_services_answer_as_the_library_does(system):
    def answers(api):
        preview = api.preview_scenario(HOME, "reader-1", 3, with_items=True, explain=True)
        found = [
            *api.recommend_batch([f"reader-{at}" for at in range(1, 9)], scenario="home"),
            api.recommend("reader-2", scenario="home", filters=Filter("price", max=8)),
            api.recommend(scenario="home"),
            api.rank("reader-3", ["emma", "hound", "pride"], scenario="home"),
        ]
        return [(list(each), each.recommendation_id) for each in found], preview, preview.variant

    assert answers(system.client) == answers(system.model)
    assert system.client.scenarios()["home"] == HOME
    with pytest.raises(NotFoundError, match="no scenario 'hom'"):
        system.client.recommend("reader-1", scenario="hom")


def test_what_the_services_cannot_answer_is_refused(system):
    for options, error, words in [
        ({"method": "item-euclidean"}, SetupError, "item-euclidean is not maintained"),
        ({"filters": Filter("colour", "red")}, InvalidInputError, "variant 'default'.*colour"),
        ({"method": "magic"}, InvalidInputError, "unknown method"),
    ]:
        with pytest.raises(error, match=words):
            system.client.set_scenario(Scenario("bad", **options))
    raw = scenarios_pb2.Scenario(name="bad", variants=[{"name": "a", "selection": {"explore": 2}}])
    for rpc, request in [
        ("SetScenario", scenarios_pb2.SetScenarioRequest(scenario=raw)),
        ("SetScenario", scenarios_pb2.SetScenarioRequest()),
        ("PreviewScenario", recommend_pb2.PreviewScenarioRequest()),
        ("DeleteScenario", scenarios_pb2.DeleteScenarioRequest()),
    ]:
        with pytest.raises(InvalidInputError):
            system.client._call(rpc, request)
    assert "bad" not in system.client.scenarios(after=system.client.status().log_position)


def test_the_async_client_has_the_same_calls(system):
    async def calls():
        async with nearkin.AsyncClient(system.settings["recommend_address"]) as client:
            stored = await client.scenarios(after=await client.set_scenario(Scenario("mail")))
            return stored, await client.scenarios(after=await client.delete_scenario("mail"))

    stored, left = asyncio.run(calls())
    assert stored.keys() - left.keys() == {"mail"}


def test_commands_edit_one_variant_at_a_time(system, run):
    run("set-scenario cart --method content --description 'Below the basket' --max price 9")
    run("set-scenario cart --variant pinned --pin emma 1")
    assert re.search(r"cart +pinned +10.0% +selection { pins", run("set-scenario cart --shares default=90,pinned=10"))
    variants = [
        Variant("default", 90, method="content", filters=Filter("price", max=9)),
        Variant("pinned", 10, pins=["emma"]),
    ]
    assert system.client.scenarios()["cart"] == Scenario("cart", variants, "Below the basket")
    assert "say which with --variant" in run("set-scenario cart --method popular")
    assert "must name each variant" in run("set-scenario cart --shares pinned=50")
    assert "would get" in run("set-scenario cart --variant new --method popular --preview reader-1")
    answer = json.loads(run("recommend --scenario cart --json"))
    assert answer["recommendation_id"] == "cart:default"
    run("interact ann tea --type click --recommendation-id cart:default")
    assert system.client.scenario_results("cart").variants[0].total.clicks == 1

    (system.directory / "all.json").write_text(run("scenarios --json"))
    run("delete-scenario cart --variant default")
    assert system.client.scenarios()["cart"].variants == (variants[1],)
    run("delete-scenario cart")
    assert "cart" not in system.client.scenarios()
    run("set-scenario --file all.json")
    assert system.client.scenarios()["cart"].variants == tuple(variants)


def test_a_command_s_edit_undoes_no_other(system, run, monkeypatch):
    stale = system.client.scenarios()
    run("set-scenario mail --method popular")
    monkeypatch.setattr("nearkin.cli.scenarios._newest", lambda _: stale)
    with pytest.raises(SetupError, match="someone else has just changed it"):
        run("set-scenario mail --method trending")
    assert system.client.scenarios()["mail"] == Scenario("mail", method="popular")
    system.client.delete_scenario("mail")


def test_an_import_fails_if_a_scenario_cannot_be_answered(system, run):
    model = nearkin.Recommender()
    model.set_scenario(Scenario("far", method="item-euclidean"))
    model.export(system.directory / "far.backup", full=True)
    with pytest.raises(SetupError, match=r"all is stored, but the scenario 'far' .* is not maintained"):
        run("import far.backup")
    run("delete-scenario far")


def test_results_are_the_same_in_the_rpc_the_command_and_the_metrics(system, run):
    client, worker = system.client, system.settings["worker_metrics"]
    ids = [each.recommendation_id for each in client.recommend_batch(USERS, 1, scenario="home")]
    batch = shopper_events(np.random.default_rng(5), ids, np.where([":b:" in each for each in ids], 0.09, 0.05), 0.1)
    system.model.import_batch(batch)
    for _ in range(2):
        client.import_batch(batch)
    position = client.write(nearkin.Interaction("eve", "tea", recommendation_id=f"home{at}:x{at}") for at in range(500))
    results = client.scenario_results("home", after=position)
    assert results.variants == system.model.scenario_results("home").variants
    assert re.fullmatch(r"Click rate: b \(.*\) is better than a \(.*\), by more than chance.", results.verdicts[0])
    assert re.fullmatch(
        r"Conversion: the difference between a \(.*\) and b \(.*\) is within chance.", results.verdicts[1]
    )

    printed, b = run("results home --by-day"), results.variants[1].total
    assert all(each in printed for each in (*results.verdicts, f"{b.impressions:,}", "2024-10-10"))
    assert json.loads(run("results --json"))["home"]["variants"][1]["total"]["click_rate"]["low"] == b.click_rate.low
    counted = json.loads(run("event-counts --json"))["types"][0]
    assert (counted["name"], counted["total"]) == (
        "impression",
        sum(each.total.impressions for each in results.variants),
    )

    eventually(lambda: total(worker, "nearkin_scenario_impressions", scenario="home", variant="b") == b.impressions)
    assert total(worker, "nearkin_scenario_click_rate", scenario="home", variant="b", bound="high") == b.click_rate.high
    assert total(worker, "nearkin_scenario_difference", metric="click_rate", bound="low") > 0
    stored = {(name, variant.name) for name, each in client.scenarios().items() for variant in each.variants}
    labels = (each.labels for each in series(worker, "nearkin_scenario_users"))
    assert {(each["scenario"], each["variant"]) for each in labels} <= stored

    client.export(system.directory / "all.backup", full=True)
    restored = nearkin.Recommender.from_file(system.directory / "all.backup")
    assert restored.scenario_results("home").variants == results.variants


def test_the_manual_s_examples_run(system, run, capsys):
    (commands, program) = re.findall(r"```(?:sh|python)\n(.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.DOTALL)
    run("delete-scenario home")
    printed = [run(line.removeprefix("nearkin ")) for line in commands.splitlines()]
    assert "recommendation_id: home:" in printed[2]
    by_commands = system.client.scenarios()["home"]
    exec(program, {})
    assert system.client.scenarios()["home"] == by_commands
    assert "Too few users" in capsys.readouterr().out
    system.client.set_scenario(HOME)
    run("scenarios")
