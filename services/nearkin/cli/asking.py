"""What answers a query: the running services or, with `--from`, a recommender in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from nearkin.cli import options
from nearkin.cli.keywords import keyword_flags
from nearkin.cli.output import note, showing_progress
from nearkin.files.options import FileOptions

if TYPE_CHECKING:
    from nearkin.client.recommender import Recommender
    from nearkin.client.remote import Client

_LOCAL_SETTINGS = ("blend_shrinkage", "event_types", "scale", "threads")
_SETTINGS = (*_LOCAL_SETTINGS, "recommend_address")

asking_flags = options.together(
    keyword_flags("after"),
    options.json_flag,
    click.option("--from", "path", metavar="FILE", help="Answer from this file or saved model, with no services."),
    click.option("--items", "items_path", metavar="FILE", help="Answer from this catalogue, with no services."),
    click.option("--users-file", metavar="FILE", help="With --from, the users' labels."),
    options.file_flags,
    options.setting_flags(*_SETTINGS),
)


@contextmanager
def asking(flags: dict[str, Any]) -> Iterator["Client | Recommender"]:
    """Gives what answers. Takes its own flags, and all unset ones, out of `flags`, which leaves the query's options."""
    path, items_path, file_options = flags.pop("path"), flags.pop("items_path"), FileOptions.take_from(flags)
    users_path = flags.pop("users_file")
    is_local = path is not None or items_path is not None
    if users_path is not None and not is_local:
        raise click.UsageError("--users-file needs --from; `import-users` gives labels to running services")
    if not is_local and (file_options != FileOptions() or any(flags[name] is not None for name in _LOCAL_SETTINGS)):
        raise click.UsageError("file options and model settings need --from; running services have their own")
    # In process, k can be a setting, which unlike the option applies to every method.
    names = (*_SETTINGS, "k") if is_local else _SETTINGS
    given = {name: flags[name] for name in names if flags.get(name) is not None}
    settings = options.take_settings(flags, names)
    for name in [name for name, value in flags.items() if value is None or value == ()]:
        del flags[name]
    if not is_local:
        with options.connect(settings) as client:
            yield client
        return
    from nearkin.client import saved
    from nearkin.client.recommender import Recommender

    if path is None:
        note("answering from this catalogue alone; add --from for ratings, or leave out --items to ask the services")
    with showing_progress() as progress:
        if saved.is_saved_model(path):
            changes = saved.model_settings(settings) | given | {"threads": settings.threads}
            recommender, path = Recommender.load(path, progress, **changes), None
        else:
            recommender = Recommender(settings, progress)
        note(*recommender.import_files(path, items_path, file_options, users_path))
        yield recommender
