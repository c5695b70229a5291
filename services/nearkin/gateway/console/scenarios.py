"""The Scenarios pages: the list, a scenario's results, and its editor."""

import asyncio
from dataclasses import replace
from typing import Any

from nearkin.data.scenarios import digest_of
from nearkin.errors import NearkinError, NotFoundError, SetupError, UnauthenticatedError, quoted
from nearkin.gateway.connect import STATUSES
from nearkin.gateway.console import form
from nearkin.gateway.console.visit import Page, Redirect, Visit
from nearkin.gateway.console.wording import url
from nearkin.scenarios import definitions
from nearkin.v1.scenarios_pb2 import Scenario, Variant

_PERIODS = {7: "7 days", 30: "30 days", 90: "90 days", 0: "All"}
_PREVIEW_RESULTS = 10
_SUMMARISED = 20  # the list counts the results of so many scenarios


async def listing(visit: Visit) -> Page:
    after = visit.number("after")
    stored = (await visit.call("ListScenarios", after=after)).scenarios
    calls = (visit.attempt("ScenarioResults", scenario=each.name, after=after) for each in stored[:_SUMMARISED])
    counted = dict(zip((each.name for each in stored), await asyncio.gather(*calls), strict=False))
    return Page("scenarios.html", {"scenarios": stored, "results": counted})


async def results(visit: Visit) -> Page:
    scenario, days = await _named(visit), visit.number("days")
    counted = await visit.call("ScenarioResults", scenario=scenario.name, days=days, after=visit.number("after"))
    return Page("results.html", {"scenario": scenario, "results": counted, "days": days, "periods": _PERIODS})


async def editor(visit: Visit) -> Page:
    stored = await _named(visit) if visit.text("name") else None
    users = (await visit.call("ListUsers")).users
    busiest = max(users, key=lambda user: user.items).id if users else ""
    fields = {"revision": digest_of(stored), "user": busiest, "after": visit.text("after")}
    row = form.row_of_scenario(stored or Scenario(variants=[Variant(name="default")]))
    return await _editor(replace(visit, fields=fields), row)


async def submit(visit: Visit) -> Page | Redirect:
    """Every button of the editor. All but Save only show the form again."""
    row = form.row_of_form(visit.fields)
    form.complete_variants(row, visit.text("add"))
    if "save" not in visit.fields:
        return await _editor(visit, row)
    try:
        scenario = form.scenario_of(row)
        scenario.replaces = visit.text("revision")
        saved = await visit.call("SetScenario", scenario=scenario)
        stored = await _stored(visit, scenario.name, saved.position)
        if stored is None or definitions.Scenario.of(stored) != definitions.Scenario.of(scenario):
            raise SetupError(
                "someone has changed or deleted this scenario since you opened it; open it again to see how it is now"
                if visit.text("revision")
                else f"there is a scenario {quoted(scenario.name)} already; choose another name"
            )
    except UnauthenticatedError:
        raise
    except NearkinError as error:
        return await _editor(visit, row, error)
    return Redirect(url("/scenarios/edit", name=scenario.name, after=saved.position))


async def preview(visit: Visit) -> Page:
    return Page("preview.html", await _preview(visit, form.row_of_form(visit.fields)))


async def delete(visit: Visit) -> Redirect:
    deleted = await visit.call("DeleteScenario", name=visit.text("name"))
    return Redirect(url("/scenarios", after=deleted.position))


async def _editor(visit: Visit, row: form.Row, error: NearkinError | None = None) -> Page:
    kept = {name: visit.text(name) for name in ("revision", "user", "session", "add", "after")}
    status = STATUSES.get(error.code, 500) if error else 200
    return Page("editor.html", {"row": row, "error": error, **kept, **await _preview(visit, row)}, status)


async def _preview(visit: Visit, row: form.Row) -> dict[str, Any]:
    try:
        scenario = form.scenario_of(row)
    except NearkinError as error:
        return {"preview": error}
    scenario.name = scenario.name or "new"
    answers = await visit.attempt(
        "PreviewScenario",
        scenario=scenario,
        user_id=visit.text("user"),
        session=[{"item_id": item} for item in form.split(visit.text("session"))],
        count=_PREVIEW_RESULTS,
        with_items=True,
        explain=True,
    )
    return {"preview": answers, "variants": scenario.variants}


async def _stored(visit: Visit, name: str, after: int) -> Scenario | None:
    stored = await visit.call("ListScenarios", after=after)
    return next((each for each in stored.scenarios if each.name == name), None)


async def _named(visit: Visit) -> Scenario:
    if (scenario := await _stored(visit, visit.text("name"), visit.number("after"))) is None:
        raise NotFoundError(f"there is no scenario {quoted(visit.text('name'))}")
    return scenario
