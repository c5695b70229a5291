"""Every feature as a call and as a command."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd

from benchmarks.inputs import SCENARIO, Input
from nearkin import Filter, Interaction, Item, Recommender
from nearkin.files.options import FileOptions

_STARS = cycle((5, 2))  # so that each rating is a change


@dataclass(frozen=True)
class Feature:
    """`call` takes a recommender or a client, and the input. `command` is a template for `Input.arguments`."""

    name: str
    call: Callable[[Any, Input], Any]
    command: str = ""
    is_served: bool = True  # with the default settings
    has_http: bool = True
    is_timed_with_from: bool = False  # on the saved model, whose loading is most of every such command


def _import(api: Any, data: Input) -> object:
    if isinstance(api, Recommender):
        return api.import_files(data.ratings, None, FileOptions())
    return api.import_file(data.ratings)


def _import_items(api: Any, data: Input) -> object:
    return api.update_items(pd.read_csv(data.catalogue))


def _recommend(name: str, flags: str, is_served: bool = True, **options: Any) -> Feature:
    return Feature(name, lambda api, data: api.recommend(data.user, **options), "recommend {user} " + flags, is_served)


def _method(method: str, is_served: bool = True) -> Feature:
    return _recommend(f"recommend, {method}", f"--method {method}", is_served, method=method)


def _predict(method: str) -> Feature:
    command = "predict {user} {items} --method " + method
    return Feature(f"predict 100, {method}", lambda api, data: api.predict(data.user, data.items, method), command)


def _similar_items(method: str) -> Feature:
    command = "similar-items {item} --method " + method
    return Feature(f"similar items, {method}", lambda api, data: api.similar_items(data.item, 10, method), command)


def _users_for_item(n: int) -> Feature:
    command = f"recommend-users {{item}} -n {n}"
    return Feature(f"{n:,} users for an item", lambda api, data: api.recommend_users(data.item, n), command)


def _recommend_all(method: str, name: str) -> Feature:
    def call(api: Any, data: Input) -> object:
        return api.recommend_all(data.folder / name, method=method)

    command = f"recommend-all {{folder}}/{name} --method {method}"
    return Feature(f"recommend-all, {method}, to {name}", call, command, has_http=False)


def _export(name: str, full: bool) -> Feature:
    def call(api: Any, data: Input) -> object:
        return api.export(data.folder / name, full=full)

    command = f"export {{folder}}/{name}" + " --full" * full
    return Feature("export" + ", full" * full, call, command, has_http=False, is_timed_with_from=True)


def _two_pages(api: Any, data: Input) -> object:
    return api.recommend(data.user, 3, page_token=api.recommend(data.user, 3).next_page_token)


def _new_customer(api: Any, _: Input) -> object:
    return api.recommend(user_labels={"country": "c2"})


def _cosine_batch(api: Any, data: Input) -> Any:
    return api.recommend_batch(data.users, method="item-cosine")


def _order(api: Any, data: Input) -> object:
    return api.write(Interaction("visitor", item, type="purchase", order="1") for item in data.items)


def _rate_until_served(api: Any, data: Input) -> object:
    return api.similar_items(data.item, after=api.rate(data.user, data.item, next(_STARS)))


# These fill an empty system, in this order. Calls take data frames, and commands take files.
LOADS = [
    Feature("import items", _import_items, "import-items {catalogue}"),
    Feature("import dates", lambda api, data: api.update_items(data.dates), "import-items {folder}/dates.csv"),
    Feature("import vectors", lambda api, data: api.update_items(data.vectors), "import-items {folder}/items.parquet"),
    Feature("import labels", lambda api, data: api.update_users(data.labels), "import-users {folder}/labels.csv"),
    Feature("import ratings", _import, "import {ratings}"),
    Feature("import typed events", lambda api, data: api.write(data.events), "import {folder}/events.csv"),
    Feature("set a scenario", lambda api, _: api.set_scenario(SCENARIO), "set-scenario cart --cap genres 3"),
]

# In process, the first that needs a kind of list or a trained model pays for it.
QUERIES = [
    Feature("recommend", lambda api, data: api.recommend(data.user), "recommend {user}", is_timed_with_from=True),
    Feature("for the busiest user", lambda api, data: api.recommend(data.busiest_user)),
    _recommend("explained, with items", "--explain --with-items", explain=True, with_items=True),
    _recommend(
        "filter, boost, cap",
        "--not-label genres Horror --boost genres Comedy 2 --cap genres 3",
        filters=Filter("genres", "Horror", negate=True),
        boosts=[(Filter("genres", "Comedy"), 2)],
        caps={"genres": 3},
    ),
    _recommend("filter by date", "--filter added>=now-90d", filters=Filter("added", since="now-90d")),
    _recommend("explore", "--explore 0.2", explore=0.2),
    Feature("pin", lambda api, data: api.recommend(data.user, pins=[data.item]), "recommend {user} --pin {item} 1"),
    Feature("boost 100 by id", lambda api, data: api.recommend(data.user, boosts=[(data.items, 3)])),
    _recommend("by a scenario", "--scenario home", scenario="home"),
    Feature("preview a scenario", lambda api, data: api.preview_scenario(SCENARIO, data.user)),
    Feature("new customer", _new_customer, "recommend --user-label country c2"),
    Feature("session", lambda api, data: api.recommend(session=[data.item]), "recommend --session {item}"),
    Feature("two pages", _two_pages),
    Feature("rank 100", lambda api, data: api.rank(data.user, data.items), "rank {user} {items}"),
    *map(_method, ("learned", "item-cosine", "factors", "content", "hybrid", "rules", "again", "follows", "sessions")),
    _method("user-pearson", is_served=False),
    Feature("batch of 1,000", lambda api, data: api.recommend_batch(data.users)),
    Feature("batch of 1,000, item-cosine", _cosine_batch),
    Feature("the same as a data frame", lambda api, data: _cosine_batch(api, data).to_frame(), has_http=False),
    _recommend_all("item-cosine", "all.csv"),
    _recommend_all("item-cosine", "all.parquet"),
    *map(_similar_items, ("cosine", "pearson", "content")),
    Feature("similar users", lambda api, data: api.similar_users(data.user), "similar-users {user}"),
    *map(_users_for_item, (10, 10_000)),
    Feature("popular", lambda api, _: api.popular(), "popular"),
    Feature("trending", lambda api, _: api.popular(days=30), "popular --days 30"),
    *map(_predict, ("blend", "item-pearson", "user-pearson")),
    Feature("predict 100 pairs", lambda api, data: api.predict_batch(*data.pairs())),
    _recommend("recommend by rating", "--order predicted-rating", order="predicted-rating"),
    Feature("rules", lambda api, _: api.rules(), "rules"),
    Feature("the busiest user's history", lambda api, data: api.history(data.busiest_user), "history {busiest_user}"),
    Feature("get 100 items", lambda api, data: api.get_items(data.items), "get-items {items}"),
    Feature("list 10,000 users", lambda api, _: api.list_users(10_000), "list-users -n 10000"),
    Feature("list 100 items", lambda api, _: api.list_items(), "list-items"),
    Feature("search titles", lambda api, data: api.list_items(search=data.word), "list-items --search {word}"),
    Feature("a scenario's results", lambda api, _: api.scenario_results("home"), "results home"),
    Feature("event counts", lambda api, _: api.event_counts(), "event-counts"),
    _export("export.csv", full=False),
    _export("backup", full=True),
]

WRITES = [
    Feature("rate", lambda api, data: api.rate(data.user, data.item, 4), "rate {user} {item} 3"),
    Feature("write an order of 100", _order),
    Feature("write a frame of 10 events", lambda api, data: api.write(data.events.head(10))),
    Feature("remove", lambda api, data: api.remove("visitor", data.item), "remove visitor {item}"),
    Feature("label a user", lambda api, data: api.update_users({data.user: {"tier": next(_STARS)}})),
    Feature("merge users", lambda api, data: api.merge_user("visitor", data.user), "merge-user guest {user}"),
    Feature("upsert an item", lambda api, _: api.upsert_items([Item("new", "New", dates={"added": "now"})])),
    Feature("delete an item", lambda api, _: api.delete_items(["new"])),
    Feature("rate, until served", _rate_until_served),
]
