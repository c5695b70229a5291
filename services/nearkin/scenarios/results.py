"""How the variants of a scenario do, and whether they differ by more than chance."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from nearkin.data.counts import ScenarioSums, UserSums, day_text, scenario_sums
from nearkin.data.dataset import Dataset
from nearkin.data.dates import DAY, now
from nearkin.data.erasures import NEVER
from nearkin.data.scenarios import StoredScenario
from nearkin.errors import counted
from nearkin.scenarios import intervals
from nearkin.scenarios.intervals import Estimate
from nearkin.v1 import scenarios_pb2 as pb

METRICS = {"click_rate": intervals.click_rate, "conversion": intervals.conversion}
_LEAST_USERS = 30  # with fewer, the variance between users is itself too uncertain
_DAYS_SHOWN = 366
_UNEVEN_SPLIT_ERROR_RATE = 0.001
_Z = intervals.z_for()


def scenario_results(data: Dataset, scenario: StoredScenario, days: int) -> pb.ScenarioResultsResponse:
    """Of the last `days` UTC days, or with 0 of all time."""
    today = now() // DAY
    since = (today + 1 - days) * DAY if days else NEVER
    (sums,) = scenario_sums(data, [scenario], since, with_days=True)
    return _results(scenario, sums, data.position)


def all_results(data: Dataset) -> dict[str, pb.ScenarioResultsResponse]:
    """Of every scenario, for all time and without the days."""
    scenarios = list(data.scenarios.values())
    all_sums = scenario_sums(data, scenarios, NEVER, with_days=False) if scenarios else []
    return {each.name: _results(each, sums, data.position) for each, sums in zip(scenarios, all_sums, strict=True)}


def _results(scenario: StoredScenario, sums: ScenarioSums, position: int) -> pb.ScenarioResultsResponse:
    response = pb.ScenarioResultsResponse(other_events=sums.other_events, position=position)
    for name, variant in sums.variants.items():
        days = [_outcomes(of_day, day_text(day)) for day, of_day in list(variant.by_day.items())[-_DAYS_SHOWN:]]
        response.variants.add(name=name, share=scenario.shares[name], total=_outcomes(variant.total), days=days)
    offered = {name: variant.compared for name, variant in sums.variants.items() if scenario.shares[name]}
    if len(offered) > 1:
        _compare(offered, response)
    else:
        response.verdicts.append("All users get the same variant, so there is nothing to compare.")
    response.notes.extend(_notes(scenario, sums, offered))
    return response


def _outcomes(sums: UserSums, day: str = "") -> pb.Outcomes:
    counts = {name: getattr(sums, name) for name in ("users", "impressions", "clicks", "purchases", "buyers")}
    rates: dict[str, Any] = {name: _message(rate) for name, estimate in METRICS.items() if (rate := estimate(sums, _Z))}
    return pb.Outcomes(day=day, **counts, **rates)


def _message(estimate: Estimate) -> pb.Estimate:
    return pb.Estimate(value=estimate.value, low=estimate.low, high=estimate.high)


def _compare(offered: Mapping[str, UserSums], response: pb.ScenarioResultsResponse) -> None:
    """Among equal variants, the chance that any pair differs in any metric is the error rate of one interval."""
    ready = {name: sums for name, sums in offered.items() if sums.users >= _LEAST_USERS}
    z = intervals.z_for(len(METRICS) * math.comb(len(offered), 2))
    for metric, estimate in METRICS.items():
        rates = {name: rate for name, sums in ready.items() if (rate := estimate(sums, z))}
        comparisons = []
        for baseline, variant in combinations(rates, 2):
            gap = intervals.difference(rates[variant], rates[baseline])
            comparison = pb.Comparison(metric=metric, variant=variant, baseline=baseline, difference=_message(gap))
            comparison.is_beyond_chance = gap.low > 0 or gap.high < 0
            comparisons.append(comparison)
        if comparisons:
            response.comparisons.extend(comparisons)
            response.verdicts.append(f"{metric.replace('_', ' ').capitalize()}: {_verdict(comparisons, rates)}")
    if few := [f"{name} has {sums.users}" for name, sums in offered.items() if name not in ready]:
        response.verdicts.append(f"Too few users to tell: {_listed(few)}, and a variant needs {_LEAST_USERS}.")


def _verdict(comparisons: list[pb.Comparison], rates: Mapping[str, Estimate]) -> str:
    def with_rate(name: str) -> str:
        return f"{name} ({rates[name].value:.2%})"

    beaten: dict[str, list[str]] = {name: [] for name in sorted(rates, key=lambda name: -rates[name].value)}
    for each in comparisons:
        if each.is_beyond_chance:
            better, worse = (
                (each.variant, each.baseline) if each.difference.value > 0 else (each.baseline, each.variant)
            )
            beaten[better].append(with_rate(worse))
    wins = [f"{with_rate(name)} is better than {_listed(others)}" for name, others in beaten.items() if others]
    if not wins:
        between = _listed(list(map(with_rate, rates)))
        is_one = len(comparisons) == 1
        return f"the difference{'' if is_one else 's'} between {between} {'is' if is_one else 'are'} within chance."
    are_all_clear = all(each.is_beyond_chance for each in comparisons)
    return f"{'; '.join(wins)}, by more than chance." + ("" if are_all_clear else " All else is within chance.")


def _notes(scenario: StoredScenario, sums: ScenarioSums, offered: Mapping[str, UserSums]) -> Iterator[str]:
    totals = [variant.total for variant in sums.variants.values()]
    events = sum(map(_events, totals))
    if not events:
        yield (
            "No events yet. Send each answer's recommendation_id back with its impressions, clicks and purchases. "
            "Their types must have the roles impression, view and goal."
        )
    elif not any(total.impressions for total in totals):
        yield (
            "No impressions carry a recommendation_id. So there is no click rate, and conversion is only "
            "among the users who clicked or bought."
        )
    elif _is_uneven(scenario, offered):
        users = _listed([f"{name} has {each.users:,}" for name, each in offered.items()])
        yield (
            f"The users do not split as the shares say: {users}. Do not trust the comparison until every variant's "
            "impressions are sent, under the user id of the query."
        )
    if len(offered) > 1 and (left_out := events - sum(map(_events, offered.values()))):
        yield (
            f"The totals include {counted(left_out, 'event')} from before the scenario last changed, or from queries "
            "without a user. The comparison leaves those out."
        )
    if sums.other_events:
        yield f"Left out: {counted(sums.other_events, 'event')} of variants that the scenario does not have."


def _is_uneven(scenario: StoredScenario, offered: Mapping[str, UserSums]) -> bool:
    """A sample ratio mismatch, which shows that some variant's events get lost."""
    users, z = sum(each.users for each in offered.values()), intervals.z_for(len(offered), _UNEVEN_SPLIT_ERROR_RATE)
    for name, each in offered.items():
        expected = users * scenario.shares[name]
        variance = expected * (1 - scenario.shares[name])
        if variance >= _LEAST_USERS / 2 and abs(each.users - expected) > z * math.sqrt(variance):
            return True
    return False


def _events(sums: UserSums) -> int:
    return sums.impressions + sums.clicks + sums.purchases


def _listed(texts: list[str]) -> str:
    return f"{', '.join(texts[:-1])} and {texts[-1]}" if texts[1:] else texts[0]
