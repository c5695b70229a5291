"""The command that trains a model once, for later commands and programs."""

from pathlib import Path
from typing import Any

import click

from nearkin.cli.asking import asking, asking_flags
from nearkin.cli.output import print_json, printable
from nearkin.errors import quoted


@click.command()
@click.argument("model")
@click.option("--k", type=click.IntRange(1), help="Neighbours kept for each user and item.")
@asking_flags
def save(model: str, as_json: bool, **flags: Any) -> None:
    """Train on the file in --from, and write MODEL, which --from and Recommender.load take with no training."""
    from nearkin.client.recommender import Recommender
    from nearkin.client.saved import is_saved_model

    if Path(model).is_file() and Path(model).stat().st_size and not is_saved_model(model):
        raise click.UsageError(f"{quoted(model)} is no saved model, and would be replaced; give MODEL another name")
    with asking(flags) as api:
        if not isinstance(api, Recommender):
            raise click.UsageError("give --from FILE; for the data of running services, `export --full` makes one")
        api.save(model)
    if as_json:
        print_json({"file": model})
    else:
        click.echo(f"Wrote {printable(model)}.")
