"""Plans for the queries that name a scenario, and for those about scenarios."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, TypeVar

from msgspec.structs import replace

from nearkin import limits
from nearkin.data.counts import event_counts
from nearkin.data.dataset import Side
from nearkin.data.scenarios import StoredScenario, find_scenario
from nearkin.errors import InvalidInputError
from nearkin.models.snapshot import Needs, Snapshot
from nearkin.query import queries
from nearkin.query.plan import Plan, SlowPlan
from nearkin.query.plans import PLANNERS
from nearkin.query.results import Answer, Preview
from nearkin.query.selection import allowed_among
from nearkin.scenarios.assignment import recommendation_id, variants_of
from nearkin.scenarios.definitions import FIELDS, Scenario, naming_variant, variant_query
from nearkin.scenarios.results import scenario_results
from nearkin.v1 import scenarios_pb2 as pb

T = TypeVar("T", bound=queries.ListQuery)
Planner = Callable[[Any, Snapshot], Plan]


def planner_of(query: queries.Query) -> Planner:
    """For any query."""
    return (_PLANNERS if getattr(query, "scenario", "") else _PLAIN_PLANNERS)[type(query)]


def check_can_store(scenario: pb.Scenario, snapshot: Snapshot) -> Plan:
    """Raises what a query of any variant would. The plan names the lists and models that the variants need."""
    stored = snapshot.data.scenarios
    if len(stored) >= limits.SCENARIOS and scenario.name not in stored:
        raise InvalidInputError(f"there may be at most {limits.SCENARIOS} scenarios; delete one first")
    return _plan_preview(queries.PreviewScenario(scenario=scenario), snapshot)


class VariantPlan(Plan):
    """The plan of one variant, whose answer gets its recommendation id."""

    __slots__ = ("_id", "_plan", "method")

    def __init__(self, query: queries.Recommend | queries.Rank, snapshot: Snapshot) -> None:
        scenario = find_scenario(snapshot.data.scenarios, query.scenario)
        (variant,) = variants_of([query.user_id], scenario, snapshot.data)
        query = _with_variant(query, scenario, variant)
        self._plan = plan = PLANNERS[type(query)](query, snapshot)
        self._id, self.method = recommendation_id(scenario, variant, query.user_id), query.method
        self.needs, self.rows, self.is_quick = plan.needs, plan.rows, plan.is_quick

    def run(self) -> Answer:
        answer: Answer = self._plan.run()
        answer.recommendation_id = self._id
        return answer

    def run_quickly(self) -> Answer | None:
        answer: Answer | None = self._plan.run_quickly()
        if answer is not None:
            answer.recommendation_id = self._id
        return answer


def _plan_batch(query: queries.BatchRecommend, snapshot: Snapshot) -> Plan:
    scenario = find_scenario(snapshot.data.scenarios, query.scenario)
    variants = variants_of(query.user_ids, scenario, snapshot.data)
    users: dict[str, list[str]] = {}
    for user, variant in zip(query.user_ids, variants, strict=True):
        users.setdefault(variant, []).append(user)
    plans = {
        variant: PLANNERS[type(query)](_with_variant(replace(query, user_ids=its_users), scenario, variant), snapshot)
        for variant, its_users in users.items()
    }

    def run() -> list[Answer]:
        by_variant = {variant: iter(plan.run()) for variant, plan in plans.items()}
        answers: list[Answer] = [next(by_variant[variant]) for variant in variants]
        for answer, user, variant in zip(answers, query.user_ids, variants, strict=True):
            answer.recommendation_id = recommendation_id(scenario, variant, user)
        return answers

    return _together(run, list(plans.values()))


def _plan_preview(query: queries.PreviewScenario, snapshot: Snapshot) -> Plan:
    scenario = StoredScenario(Scenario.of(query.scenario or pb.Scenario()).message())
    asked = {name: getattr(query, name) for name in ("user_id", "session", "count", "with_items", "explain")}
    plain = queries.Recommend(scenario=scenario.name, **asked)
    stored, plans = snapshot.data.scenarios.get(scenario.name), {}
    old_queries = [_with_variant(plain, stored, variant) for variant in stored.shares] if stored else []
    old_pins = {item for each in old_queries for item, _ in each.selection.pins}
    for variant in scenario.shares:
        its_query = _with_variant(plain, scenario, variant)
        with naming_variant(variant):
            # A query passes over an unknown pin, so a mistyped one would never be noticed. An old one may have expired.
            snapshot.data.require(Side.item, [item for item, _ in its_query.selection.pins if item not in old_pins])
            plans[variant] = PLANNERS[queries.Recommend](its_query, snapshot)
    (users_variant,) = variants_of([query.user_id], scenario, snapshot.data)

    def run() -> Preview:
        return Preview({variant: plan.run() for variant, plan in plans.items()}, users_variant)

    return _together(run, list(plans.values()))


def _together(run: Callable[[], Any], plans: Sequence[Plan]) -> Plan:
    needs = reduce(or_, (plan.needs for plan in plans), Needs())
    rows = sum(plan.rows for plan in plans)
    return SlowPlan(run, needs, rows, any(plan.predicts_all_items for plan in plans))


def _with_variant(query: T, scenario: StoredScenario, variant: str) -> T:
    """The caller's query with the variant's options."""
    if query.method not in ("", "blend") or query.scoring != queries.NO_SCORING:
        given = next(iter(queries.given_fields(query.scoring)), "method")
        raise InvalidInputError(f"{given} cannot go with a scenario, whose variants choose the method and its options")
    if variant not in scenario.memos:
        (message,) = (each for each in scenario.message.variants if each.name == variant)
        given_fields = queries.given_fields(variant_query(message))
        scenario.memos[variant] = {name: value for name, value in given_fields.items() if name in FIELDS}
    return replace(query, **_joined(query, scenario.memos[variant]))


def _joined(callers: Any, variants: Mapping[str, Any]) -> dict[str, Any]:
    """The rules of both hold. Of an option that can have only one value, the variant's holds."""
    joined = {}
    for name, value in variants.items():
        own = getattr(callers, name)
        if name == "selection" and own is not queries.NO_SELECTION:
            value = replace(own, **_joined(own, queries.given_fields(value)))
        elif name == "allow" and own is not None:
            value = list(allowed_among(value, own))
        elif name == "pins":
            places = dict(value)
            value += tuple((item, place) for item, place in own if item not in places and place not in places.values())
        elif isinstance(own, tuple | list) and own:
            value = (*value, *own)
        joined[name] = value
    return joined


def _list_scenarios(snapshot: Snapshot) -> pb.ListScenariosResponse:
    scenarios = [each.message for each in snapshot.data.scenarios.values()]
    return pb.ListScenariosResponse(scenarios=scenarios, position=snapshot.position)


def _plan_results(query: queries.ScenarioResults, snapshot: Snapshot) -> Plan:
    scenario = find_scenario(snapshot.data.scenarios, query.scenario)
    return SlowPlan(partial(scenario_results, snapshot.data, scenario, query.days))


_PLAIN_PLANNERS: Mapping[type[queries.Query], Planner] = {
    **PLANNERS,
    queries.ListScenarios: lambda _, snapshot: SlowPlan(partial(_list_scenarios, snapshot)),
    queries.EventCounts: lambda query, snapshot: SlowPlan(partial(event_counts, snapshot.data, query.days)),
    queries.PreviewScenario: _plan_preview,
    queries.ScenarioResults: _plan_results,
}
_PLANNERS: Mapping[type[queries.Query], Planner] = {
    **_PLAIN_PLANNERS,
    queries.Recommend: VariantPlan,
    queries.Rank: VariantPlan,
    queries.BatchRecommend: _plan_batch,
}
