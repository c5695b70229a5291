"""The commands for scenarios and their results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nearkin.cli import options
from nearkin.cli.asking import asking, asking_flags
from nearkin.cli.keywords import every_flag, keywords_of
from nearkin.cli.output import message_fields, note, print_json, print_table, printable
from nearkin.cli.results import print_answer
from nearkin.errors import NearkinError, NotFoundError, SetupError, quoted
from nearkin.query import queries

if TYPE_CHECKING:
    from nearkin.client.remote import Client
    from nearkin.scenarios.definitions import Scenario
    from nearkin.v1.scenarios_pb2 import Outcomes

_CALLERS_OPTIONS = [
    name for name, each in queries.options_of(queries.Recommend).items() if not each.group and name != "exclude"
]
_client_flags = options.together(options.json_flag, options.setting_flags("recommend_address"))


def _shares(text: str) -> dict[str, float]:
    try:
        pairs = (part.split("=") for part in text.split(","))
        return {name.strip(): float(share.strip().removesuffix("%")) for name, share in pairs}
    except ValueError:
        raise click.BadParameter("expected each variant and its share, such as a=90,b=10") from None


@click.command()
@asking_flags
def scenarios(as_json: bool, **flags: Any) -> None:
    """Show the stored scenarios. With --json, as a file for `set-scenario --file`."""
    from nearkin.files.exports.scenarios import scenarios_text

    with asking(flags) as api:
        stored = list(api.scenarios(**flags).values())
    if as_json:
        click.echo(scenarios_text(each.message() for each in stored), nl=False)
    elif stored:
        _print_scenarios(stored)
    else:
        note("There are no scenarios. `nearkin set-scenario home --method trending` stores one.")


@click.command("set-scenario")
@click.argument("name", required=False)
@click.option("--variant", metavar="NAME", help="The variant to add or replace. The others stay.")
@click.option("--shares", type=_shares, metavar="VARIANT=SHARE,...", help="Each variant's part of the users.")
@click.option("--description", metavar="TEXT", help="What the scenario is for.")
@click.option("--file", "path", type=click.Path(path_type=Path), help="Store the scenarios of this JSON file instead.")
@click.option("--preview", "user", metavar="USER", help="Store nothing, but show each variant's items for USER.")
@click.option("--method", metavar="METHOD", help="As for `recommend`.")
@options.together(every_flag(queries.Recommend, but=_CALLERS_OPTIONS), _client_flags)
def set_scenario(name: str | None, path: Path | None, user: str | None, as_json: bool, **flags: Any) -> None:
    """Store the query of these flags as the scenario NAME, or as one --variant of it."""
    from nearkin.files.exports.scenarios import read_scenarios

    settings = options.take_settings(flags, ("recommend_address",))
    flags = {flag: value for flag, value in flags.items() if value is not None and value != ()}
    if (name is None) == (path is None) or (path and flags):
        raise click.UsageError("give either a NAME with its flags, or --file")
    with options.connect(settings) as client:
        changed = read_scenarios(path) if path else [_changed(str(name), _newest(client), flags)]
        if user is not None:
            return _preview(client, changed, user, as_json)
        position = _store(client, changed)
    if as_json:
        return print_json({"position": position})
    _print_scenarios(changed)
    return note(f"Stored at position {position}.")


def _newest(client: "Client") -> dict[str, "Scenario"]:
    """An edit must not undo one that this recommend process has yet to read."""
    return client.scenarios(after=client.status().log_position)


def _changed(name: str, stored: dict[str, "Scenario"], flags: dict[str, Any]) -> "Scenario":
    from nearkin.data.scenarios import digest_of
    from nearkin.scenarios.definitions import DEFAULT_VARIANT, Scenario, Variant

    variants = {each.name: each for each in stored[name].variants} if name in stored else {}
    edited, shares = flags.pop("variant", None), flags.pop("shares", None)
    description = flags.pop("description", None)
    if edited is None and (flags or not variants or (shares is None and description is None)):
        if len(variants) > 1:
            raise click.UsageError(f"{name} has the variants {', '.join(variants)}; say which with --variant")
        edited = next(iter(variants), DEFAULT_VARIANT)
    if edited is not None:
        # A new variant gets as many users as the others have on average.
        offered = [each.share for each in variants.values() if each.share] or [1]
        share = variants[edited].share if edited in variants else sum(offered) / len(offered)
        variants[edited] = Variant(edited, share, **keywords_of(flags))
    if shares is not None:
        if shares.keys() != variants.keys():
            raise click.UsageError(f"--shares must name each variant and no other: {', '.join(variants)}")
        variants = {each: Variant(each, shares[each], **variant.options) for each, variant in variants.items()}
    if description is None:
        description = stored[name].description if name in stored else ""
    digest = digest_of(stored[name].message() if name in stored else None)
    return Scenario(name, variants.values(), description, replaces=digest)


def _store(client: "Client", changed: list["Scenario"]) -> int:
    position = 0
    for at, scenario in enumerate(changed):
        try:
            position = client.set_scenario(scenario)
            if scenario.replaces is not None and client.scenarios(after=position).get(scenario.name) != scenario:
                raise SetupError("someone else has just changed it; run the command again")
        except NearkinError as error:
            stored = f" (stored so far: {', '.join(each.name for each in changed[:at])})" if at else ""
            raise type(error)(f"scenario {quoted(scenario.name)}: {error}{stored}") from None
    return position


def _preview(client: "Client", changed: list["Scenario"], user: str, as_json: bool) -> None:
    previews = {scenario.name: client.preview_scenario(scenario, user) for scenario in changed}
    if as_json:
        ids = {name: {key: [each.id for each in answer] for key, answer in it.items()} for name, it in previews.items()}
        return print_json({name: {"variant": each.variant, "items": ids[name]} for name, each in previews.items()})
    for name, preview in previews.items():
        for variant, answer in preview.items():
            click.echo(
                f"{name}, variant {variant}" + f", which {quoted(user)} would get" * (variant == preview.variant)
            )
            print_answer(answer, as_json=False)
    return note("Nothing was stored.")


def _print_scenarios(shown: list["Scenario"]) -> None:
    from google.protobuf import text_format

    rows = [("scenario", "variant", "share", "query")]
    for scenario in shown:
        total = sum(each.share for each in scenario.variants)
        for variant in scenario.message().variants:
            cells = scenario.name, variant.name, f"{variant.share / total:.1%}"
            variant.ClearField("name")
            variant.ClearField("share")
            query = text_format.MessageToString(variant, as_one_line=True, as_utf8=True) or "the default"
            rows.append((*cells, query if len(query) <= 200 else f"{query[:200]}..."))
    print_table(rows, right_aligned=(2,))
    note(*(f"{each.name}: {printable(each.description)}" for each in shown if each.description))


@click.command("delete-scenario")
@click.argument("name")
@click.option("--variant", metavar="NAME", help="Delete only this variant. Its users go to the others.")
@_client_flags
def delete_scenario(name: str, variant: str | None, as_json: bool, **flags: Any) -> None:
    """Delete the scenario NAME. Queries that name it then fail."""
    from nearkin.data.scenarios import digest_of, find_scenario
    from nearkin.scenarios.definitions import Scenario

    with options.connect(options.take_settings(flags)) as client:
        scenario = find_scenario(_newest(client), name)
        kept = [each for each in scenario.variants if each.name != variant]
        if variant is None:
            position = client.delete_scenario(name)
        elif len(kept) < len(scenario.variants):
            position = _store(
                client, [Scenario(name, kept, scenario.description, replaces=digest_of(scenario.message()))]
            )
        else:
            raise NotFoundError(
                f"{name} has no variant {quoted(variant)}, only {', '.join(each.name for each in kept)}"
            )
    if as_json:
        print_json({"position": position})
    else:
        click.echo(f"Deleted at position {position}.")


@click.command()
@click.argument("scenario", required=False)
@click.option("--days", type=click.IntRange(1), metavar="N", help="Count only the last N days, today included.")
@click.option("--by-day", is_flag=True, help="Show each day too.")
@asking_flags
def results(scenario: str | None, by_day: bool, as_json: bool, **flags: Any) -> None:
    """Impressions, click rate and conversion of each variant of SCENARIO, or of all scenarios."""
    with asking(flags) as api:
        names = list(api.scenarios(after=flags.get("after", 0))) if scenario is None else [scenario]
        found = {name: api.scenario_results(name, **flags) for name in names}
    if as_json:
        return print_json({name: message_fields(each) for name, each in found.items()})
    if not found:
        note("There are no scenarios. `nearkin set-scenario` stores one.")
    for at, (name, result) in enumerate(found.items()):
        counts = ["users", "impressions", "clicks", "purchases"]
        rows = [[name, "share", *counts, "click rate (95%)", "conversion (95%)"]]
        for variant in result.variants:
            rows.append([variant.name, f"{variant.share:.0%}", *_cells(variant.total, counts)])
            rows += [[f"  {day.day}", "", *_cells(day, counts)] for day in variant.days if by_day]
        click.echo("\n" * bool(at), nl=False)
        print_table(rows, right_aligned=range(1, len(rows[0])))
        click.echo("\n".join([*result.verdicts, *result.notes]))
    return None


def _cells(outcomes: "Outcomes", counts: list[str]) -> list[str]:
    cells = [f"{getattr(outcomes, name):,}" for name in counts]
    for name in "click_rate", "conversion":
        rate = getattr(outcomes, name)
        cells.append(f"{rate.value:.2%} ({rate.low:.2%} to {rate.high:.2%})" if outcomes.HasField(name) else "-")
    return cells


@click.command("event-counts")
@click.option("--days", type=click.IntRange(1), metavar="N", help="So many days up to the newest event. [default: 30]")
@asking_flags
def event_counts(as_json: bool, **flags: Any) -> None:
    """The stored events, by type and day."""
    with asking(flags) as api:
        found = api.event_counts(**flags)
    if as_json:
        return print_json(message_fields(found))
    if not found.types:
        return note("There are no events.")
    rows = [["day (UTC)", *(each.name or ("rating" if each.role == "rating" else "no type") for each in found.types)]]
    rows += [[day, *(f"{each.counts[at]:,}" for each in found.types)] for at, day in enumerate(found.days)]
    if any(each.without_time for each in found.types):
        rows.append(["no time", *(f"{each.without_time:,}" for each in found.types)])
    rows.append(["all time", *(f"{each.total:,}" for each in found.types)])
    return print_table(rows, right_aligned=range(1, len(rows[0])))


COMMANDS = (scenarios, set_scenario, delete_scenario, results, event_counts)
