"""The recommender inside one process, with no Redis and no services."""

import io
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from warnings import warn

from numpy.typing import ArrayLike

from nearkin.client import saved
from nearkin.client.api import BlockingApi
from nearkin.client.engine import Engine
from nearkin.client.scenarios import BlockingScenarioApi
from nearkin.data import edits
from nearkin.data.dropped import dropped_notes
from nearkin.data.edits import Edit
from nearkin.data.events import Batch
from nearkin.data.exporting import exported
from nearkin.data.messages import batch_of_import, entry_of_events, new_source
from nearkin.errors import InvalidInputError
from nearkin.files.options import FileOptions
from nearkin.progress import Progress, silent
from nearkin.scenarios.plans import check_can_store
from nearkin.settings.scale import Scale

if TYPE_CHECKING:
    from nearkin.client.recommend_all import Recommended
    from nearkin.files.exports.writing import Written


class Recommender(Engine, BlockingApi, BlockingScenarioApi):
    """Gives the services' answers for the same data, settings and fits. Safe to share between threads."""

    @classmethod
    def from_file(cls, path: Any, items: Any = None, users: Any = None, **options: Any) -> Self:
        """From ratings, a catalogue and users' labels, as paths or frames. Keywords are settings or file options."""
        how = FileOptions.take_from(options)
        if saved.is_saved_model(path):
            recommender, path = cls.load(path, **options), None
        else:
            recommender = cls(**options)
        for line in recommender.import_files(path, items, how, users):
            warn(line, stacklevel=2)
        return recommender

    @classmethod
    def from_arrays(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        ratings: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        times: ArrayLike | None = None,
        types: ArrayLike | None = None,
        orders: ArrayLike | None = None,
        **settings: Any,
    ) -> Self:
        """One row for each place in the arrays: a rating, or without `ratings` an interaction.

        `times` are datetimes, or seconds since 1970. Without them, the last row for a user, item and type wins.
        """
        from nearkin.files.arrays import read_arrays

        recommender = cls(**settings)
        scale = recommender._settings.declared_scale()
        recommender.import_batch(read_arrays(users, items, ratings, weights, scale, times, types, orders))
        return recommender

    @classmethod
    def load(cls, path: str | os.PathLike[str], progress: Progress = silent, **changes: Any) -> Self:
        """Undo `save`. It runs no code from the file. Keywords are settings, which replace the saved ones."""
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
        recommender = cls.__new__(cls)
        recommender._restore(saved.read(content, str(path), changes), progress)
        return recommender

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the data, the settings, the lists and the trained models to one file, which is whole or absent.

        The default method and any vector index are made first. Other methods are kept as far as they have been used.
        """
        from nearkin.files.exports.writing import replacing

        if Path(path).exists() and not Path(path).is_file():
            raise InvalidInputError(f"a model goes to a file, which {path} is not")
        with replacing(Path(path)) as file:
            self.wait_for_index()
            self._drop_fits_of_erased()
            self.recommend_batch([])
            saved.write(self._state(), file)

    def __getstate__(self) -> tuple[bytes, int]:
        """For pickle and copy: what `save` would write, with no training first."""
        self._drop_fits_of_erased()
        saved.write(self._state(), file := io.BytesIO())
        return file.getvalue(), self._settings.threads

    def __setstate__(self, state: tuple[bytes, int]) -> None:
        content, threads = state
        self._restore(saved.read(content, "the pickled model", {"threads": threads}), silent)

    def _state(self) -> saved.State:
        lists, fits = dict(self._lists), dict(self._fits)  # first, so that none is ahead of the snapshot's data
        return saved.State(self._snapshot, lists, fits)

    def _restore(self, state: saved.State, progress: Progress) -> None:
        Recommender.__init__(self, state.snapshot.settings, progress)
        self._snapshot, self._lists, self._fits = state.snapshot, dict(state.lists), dict(state.fits)
        if self._settings.retention_days:  # events may have expired since it was saved
            self._checked_at = -math.inf

    def afresh(self, progress: Progress = silent) -> Self:
        """Another recommender with the data that this has now, and none of its lists or fits."""
        other, data = type(self)(self._settings, progress), self._snapshot.data
        data.catalogue.prepare()
        other._snapshot = replace(other._snapshot, data=data)
        return other

    def import_files(self, ratings: Any, items: Any, how: FileOptions, users: Any = None) -> list[str]:
        """Add any of the files, and give the readers' warnings."""
        warnings, before = [], self._snapshot.data.position
        if ratings is not None and not self._import_export(ratings):
            from nearkin.files.ratings import read_ratings

            reading = read_ratings(ratings, how, self._settings.declared_scale(), self._progress)
            self.import_batch(reading.batch)
            warnings += reading.warnings
        if ratings is not None:
            from nearkin.files.report import ignored_types

            counts = {name: count for name, _, count in self._snapshot.data.types()}
            warnings += ignored_types(counts, self._settings.roles())
        if items is not None and not self._import_export(items, is_catalogue=True):
            from nearkin.client.stored_items import matched_to_stored
            from nearkin.files.catalogue import read_items

            catalogue = read_items(items, how, self._progress)
            matched, more_warnings = matched_to_stored(catalogue, self)
            self.update_items(matched.updates())
            warnings += catalogue.warnings + more_warnings
        if users is not None:
            from nearkin.files.users import read_users

            labels = read_users(users, how, self._progress, shares_options=True)
            self._store("UpdateUsers", labels.requests())
            warnings += labels.warnings
        data = self._snapshot.data
        return warnings + dropped_notes(data.dropped.at(range(before + 1, data.position + 1)))

    def import_batch(self, batch: Batch) -> int:
        """Apply events that have been checked. Those without a time win over all earlier ones without."""
        return self._apply(self._as_newest([batch]))

    def recommend_all(
        self, path: str | os.PathLike[str], n: int = 10, *, progress: Progress = silent, **options: Any
    ) -> "Recommended":
        """Write every user's top `n` to a CSV or Parquet file. The options are those of `recommend_batch`."""
        from nearkin.client.recommend_all import recommend_all

        return recommend_all(self, self._ask, Path(path), n, options, progress)

    def export(
        self, path: str | os.PathLike[str], *, full: bool = False, after: int = 0, progress: Progress = silent
    ) -> "Written":
        """Write all data as CSV, with the catalogue beside it, or with `full` as one backup."""
        from nearkin.files.exports.writing import write

        return write(exported(self._snapshot_after(after).data, full), Path(path), full, progress)

    def _import_export(self, given: Any, is_catalogue: bool = False) -> bool:
        """False if it is no export."""
        from nearkin.files.exports.reading import read_export

        if export := read_export(given, is_catalogue=is_catalogue):
            entries = [self._entry(rpc, request) for rpc, request, _ in export.calls()]
            self._apply(entries if export.is_backup else self._as_newest(entries))
        return export is not None

    def _as_newest(self, entries: Sequence[Batch | Edit]) -> list[Batch | Edit]:
        """The entries of one file. A source that is known would keep its old rank, so it gets a new name."""
        known, source = self._snapshot.data.sources, new_source()
        return [
            replace(entry, source=source) if isinstance(entry, Batch) and entry.source.hex() in known else entry
            for entry in entries
        ]

    def _declared_scale(self) -> Scale | None:
        return self._settings.declared_scale()

    def _store(self, rpc: str, requests: Sequence[Any]) -> int:
        return self._apply([self._entry(rpc, request) for request in requests])

    def _entry(self, rpc: str, request: Any) -> Batch | Edit:
        scale = self._settings.declared_scale()
        if rpc == "SetScenario":
            check_can_store(request.scenario, self._snapshot)
        if rpc == "Write":
            return entry_of_events(request.events, scale)
        return batch_of_import(request, scale) if rpc == "Import" else edits.checked(request)
