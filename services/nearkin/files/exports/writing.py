"""Writing an export, so that a file under its name is always a whole one."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from nearkin.errors import InvalidInputError
from nearkin.files.exports import backup, tables
from nearkin.files.exports.contents import Contents, catalogue_beside, users_beside
from nearkin.files.exports.scenarios import read_scenarios, scenarios_beside, scenarios_text
from nearkin.progress import Progress
from nearkin.v1.people_pb2 import ExportResponse
from nearkin.v1.scenarios_pb2 import Scenario

_OTHER_FORMATS = {".gz", ".json", ".jsonl", ".parquet", ".tsv", ".xls", ".xlsx", ".zip"}


@dataclass
class Written:
    files: list[Path]
    contents: Contents = field(default_factory=Contents)
    position: int = 0
    warning: str = ""  # set if the latest writes may be missing


def write(parts: Iterable[ExportResponse], path: Path, is_full: bool, progress: Progress) -> Written:
    """If `parts` raises, whatever was under these names stays as it is."""
    _check_name(path, is_full)
    written = Written([path])

    def counted() -> Iterator[ExportResponse]:
        rows = 0
        for part in parts:
            if part.HasField("summary"):
                written.position, written.warning = part.summary.position, part.summary.warning
                rows = (part.summary.events or part.summary.pairs) + part.summary.items
            written.contents.add(part)
            progress("Exporting", min(written.contents.total() / max(rows, 1), 1))
            yield part

    with ExitStack() as stack:
        file = stack.enter_context(replacing(path))
        if is_full:
            backup.write(counted(), file)
        else:
            scenarios: list[Scenario] = []
            written.files += _write_tables(counted(), file, path, stack, scenarios)
            written.files += _write_scenarios(scenarios, scenarios_beside(path), stack)
    return written


def _write_tables(
    parts: Iterable[ExportResponse], file: IO[bytes], path: Path, stack: ExitStack, scenarios: list[Scenario]
) -> list[Path]:
    """The catalogue and the labels each get a file if there are any, or if an earlier export's would be taken for it.

    The scenarios among the parts are added to `scenarios`.
    """
    paths = {tables.ITEMS: catalogue_beside(path), tables.USERS: users_beside(path)}
    headers = {tables.ITEMS: tables.ITEMS, tables.USERS: tables.USERS}  # the summary may add columns
    others: dict[bytes, IO[bytes]] = {}

    def table(first_line: bytes) -> IO[bytes]:
        if first_line not in others:
            if (beside := paths[first_line]).exists() and not is_earlier(first_line):
                raise InvalidInputError(f"the export would replace {beside}, which is no export; give another name")
            others[first_line] = stack.enter_context(replacing(beside))
            others[first_line].write(headers[first_line] + b"\n")
        return others[first_line]

    def is_earlier(first_line: bytes) -> bool:
        with paths[first_line].open("rb") as earlier:
            line = earlier.readline(100).rstrip()
        return first_line == (tables.ITEMS if line == tables.ALL_ITEMS else line)

    existing = [first_line for first_line, beside in paths.items() if beside.exists()]
    if tables.USERS in existing and not is_earlier(tables.USERS):
        existing.remove(tables.USERS)  # somebody's own file is in the way only if there are labels
    header = tables.EVENTS
    for part in parts:
        if part.HasField("summary"):  # the first part
            header = tables.events_header(part.summary)
            file.write(header + b"\n")
            if part.summary.has_dates_or_vectors:
                headers[tables.ITEMS] = tables.ALL_ITEMS
            for first_line in existing:
                table(first_line)
        elif part.HasField("events"):
            tables.write_events(part.events, file, header)
        elif part.HasField("restore"):
            scenarios += part.restore.scenarios
        elif part.HasField("users"):
            tables.write_users(part.users, table(tables.USERS))
        else:
            tables.write_items(part, table(tables.ITEMS), headers[tables.ITEMS])
    return [paths[first_line] for first_line in others]


def _write_scenarios(scenarios: list[Scenario], beside: Path, stack: ExitStack) -> list[Path]:
    """They get a file by the same rule as the catalogue."""
    if beside.exists():
        try:
            read_scenarios(beside)
        except InvalidInputError:
            raise InvalidInputError(
                f"the scenarios would replace {beside}, which holds none; give another name"
            ) from None
    elif not scenarios:
        return []
    stack.enter_context(replacing(beside)).write(scenarios_text(scenarios).encode())
    return [beside]


def _check_name(path: Path, is_full: bool) -> None:
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise InvalidInputError(f"an export goes to a file, which {path} is not")
    if (suffix := path.suffix.lower()) in _OTHER_FORMATS | ({".csv"} if is_full else set()):
        kind, example = ("a full export is a backup", "data.backup") if is_full else ("an export is CSV", "data.csv")
        raise InvalidInputError(f"{kind}, not {suffix}; give it a name such as {example}")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that takes the place of `path` once it is whole and on disk."""
    target = path.resolve()
    try:
        descriptor, name = tempfile.mkstemp(".partial", f".{target.name[:100]}.", target.parent)
    except OSError as error:
        raise InvalidInputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)
