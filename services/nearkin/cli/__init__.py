"""The `nearkin` command. Commands import what they need when they run, which keeps `--help` and queries quick."""

import atexit
import gc
import os
import sys

import click

from nearkin.cli import campaigns, evaluate, operate, people, query, save, scenarios
from nearkin.cli.output import escape_unencodable_output
from nearkin.errors import NearkinError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="nearkin")
def nearkin() -> None:
    """A real-time collaborative-filtering recommender. Start with `nearkin up ratings.csv`."""


for command in (
    *operate.COMMANDS,
    *query.COMMANDS,
    *campaigns.COMMANDS,
    *people.COMMANDS,
    *scenarios.COMMANDS,
    evaluate.evaluate,
    save.save,
):
    nearkin.add_command(command)


def main() -> None:
    # NumPy's BLAS is only used on one thread, and its other threads would spin for a while after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    atexit.register(gc.freeze)  # skips the garbage collections at exit, which take a tenth of a short command's time
    escape_unencodable_output()
    try:
        sys.exit(nearkin.main(prog_name="nearkin", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "nearkin"
        _fail(f"{error.format_message().rstrip('.')} (see `{command} --help`)", error.exit_code)
    except (NearkinError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("out of memory", 1)
    except click.Abort as error:
        _fail(str(error.__cause__ or "") or "interrupted", 130)


def _fail(message: str, code: int) -> None:
    click.echo(f"nearkin: {' '.join(message.split())}", err=True)
    sys.exit(code)
