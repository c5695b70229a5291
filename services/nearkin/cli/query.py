"""The query commands. Each asks the running services or, with `--from`, a recommender in this process."""

from collections.abc import Callable
from typing import Any

import click

from nearkin.cli import options
from nearkin.cli.output import note, print_json, print_table, showing_progress
from nearkin.files.options import FileOptions

_SETTINGS = (*options.MODEL, "recommend_address")


def _query(name: str, *own_parameters: Callable[[Any], Any]) -> Callable[[Callable[..., None]], click.Command]:
    parameters = options.together(
        click.option("-n", type=int, default=10, show_default=True, help="How many results."),
        *own_parameters,
        click.option("--exclude", metavar="ID", multiple=True, help="Leave this out. May be repeated."),
        click.option("--after", metavar="POSITION", type=click.IntRange(0), help="Wait until this write is reflected."),
        options.json_flag,
        click.option("--from", "path", metavar="FILE", help="Answer from this file, with no services."),
        options.file_flags,
        options.setting_flags(*_SETTINGS),
    )
    return lambda function: click.command(name)(parameters(function))


_shrinkage = click.option("--shrinkage", type=float, help="With Pearson, discount pairs that share few ratings.")
_measure = click.option("--method", metavar="MEASURE", help="cosine (the default) or pearson.")


@_query(
    "recommend",
    click.argument("user"),
    click.option("--method", metavar="METHOD", help="blend (the default), popular, or item- or user- and a measure."),
    click.option("--alpha", type=float, help="The blend's share for item cosine, from 0 to 1."),
    _shrinkage,
)
def recommend(**flags: Any) -> None:
    """The top items for USER."""
    _ask("recommend", "item", flags)


@_query("similar-items", click.argument("item"), _measure, _shrinkage)
def similar_items(**flags: Any) -> None:
    """The items most like ITEM."""
    _ask("similar_items", "item", flags)


@_query("similar-users", click.argument("user"), _measure, _shrinkage)
def similar_users(**flags: Any) -> None:
    """The users most like USER."""
    _ask("similar_users", "user", flags)


@_query("popular")
def popular(**flags: Any) -> None:
    """The items with the most users."""
    _ask("popular", "item", flags)


def _ask(call: str, heading: str, flags: dict[str, Any]) -> None:
    path, as_json = flags.pop("path"), flags.pop("as_json")
    is_local = any(flags[name] is not None for name in options.MODEL)
    how, settings = FileOptions.take_from(flags), options.take_settings(flags, _SETTINGS)
    arguments = {name: value for name, value in flags.items() if value is not None}
    if path is None:
        if is_local or how != FileOptions():
            raise click.UsageError("file options and model settings need --from; running services have their own")
        from nearkin.client import Client

        with Client(settings.recommend_address) as client:
            answer = getattr(client, call)(**arguments)
    else:
        from nearkin.files.ratings import read_ratings
        from nearkin.recommender import Recommender

        with showing_progress() as progress:
            recommender = Recommender(settings, progress)
            reading = read_ratings(path, how, settings.declared_scale(), progress)
            for line in reading.warnings:
                note(line)
            recommender.import_batch(reading.batch)
            del reading
            answer = getattr(recommender, call)(**arguments)

    if as_json:
        results = [result._asdict() for result in answer]
        print_json({"results": results, "position": answer.position, "model_version": answer.model_version})
    elif answer:
        digits = 0 if "popular" in (call, arguments.get("method")) else 4
        rows = [
            (str(rank), name, f"{score:.{digits}f}", source) for rank, (name, score, source) in enumerate(answer, 1)
        ]
        print_table([("#", heading, "score", "source"), *rows], right_aligned=(0, 2))
    else:
        note("No results.")


COMMANDS = (recommend, similar_items, similar_users, popular)
