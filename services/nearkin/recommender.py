"""The recommender inside one process, with no Redis and no services."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike

from nearkin.answers import Answer
from nearkin.api import Api
from nearkin.errors import DeadlineError
from nearkin.files.options import FileOptions
from nearkin.model.dataset import Dataset
from nearkin.model.events import Batch
from nearkin.model.lists import Lists, ListSpec
from nearkin.model.messages import batch_of_events
from nearkin.model.methods import Methods
from nearkin.model.model import Model
from nearkin.model.queries import Query, parse
from nearkin.progress import Progress, silent
from nearkin.settings import Settings
from nearkin.v1 import ingest_pb2, recommend_pb2

# In units of one row of a whole build: what a call to compute rows on demand costs, and each row in it.
_COST_OF_CALL = 30
_COST_OF_ROW = 2


class Recommender(Api[Answer, list[Answer], int]):
    """Gives the services' answers for the same data and settings. Safe to share between threads.

    A kind of list is built once queries need it enough, and brought up to date by the first of them after a write.
    """

    def __init__(self, settings: Settings | None = None, progress: Progress = silent, **changes: Any) -> None:
        """An empty recommender. Keywords such as `k` and `alpha` are settings."""
        self._settings = Settings.of(**{**(settings.as_dict() if settings else {}), **changes})
        self._progress = progress
        self._lock = threading.Lock()
        self._model = Model(Methods(self._settings, builds_any=True), Dataset(), {})
        self._outdated: dict[ListSpec, Lists] = {}
        self._spent: Counter[ListSpec] = Counter()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        """Keywords are settings, or the file options of docs/files.md."""
        from nearkin.files.ratings import read_ratings

        how = FileOptions.take_from(options)
        recommender = cls(**options)
        scale, progress = recommender._settings.declared_scale(), recommender._progress
        recommender.import_batch(read_ratings(path, how, scale, progress).batch)
        return recommender

    @classmethod
    def from_arrays(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        ratings: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        **settings: Any,
    ) -> Self:
        """One row for each place in the arrays: a rating, or without `ratings` an interaction. The last row wins."""
        from nearkin.files.arrays import read_arrays

        recommender = cls(**settings)
        recommender.import_batch(read_arrays(users, items, ratings, weights, recommender._settings.declared_scale()))
        return recommender

    def import_batch(self, batch: Batch) -> int:
        """Apply events that have been checked."""
        with self._lock:
            methods, data = self._model.methods, self._model.data
            data = data.applied([batch], data.position + 1, methods.threads)
            self._outdated |= self._model.lists
            self._model = Model(methods, data, {})
            return data.position

    def _call(self, rpc: str, request: Any, convert: Callable[[Any], Any]) -> Any:
        if rpc == "Write":
            position = self.import_batch(batch_of_events(request.events, self._settings.declared_scale()))
            return convert(ingest_pb2.WriteResponse(position=position))
        model = self._model
        if request.after > model.data.position:
            raise DeadlineError(f"position {request.after} is beyond the last write, {model.data.position}")
        if not model.is_quick(query := parse(request, model.methods, model.data)):
            with self._lock:
                query = parse(request, self._model.methods, self._model.data)
                model = self._model = self._with_lists(self._model, query)
        return convert(getattr(recommend_pb2, f"{rpc}Response").FromString(model.answer(query)))

    def _with_lists(self, model: Model, query: Query) -> Model:
        """Rows are left to be computed on demand until that has cost as much as building them all would."""
        lists = dict(model.lists)
        for term in query.method.terms:
            if (spec := term.spec) in lists or spec.k != self._settings.k:
                continue
            self._spent[spec] += _COST_OF_CALL + _COST_OF_ROW * len(query.subjects)
            if term.reads_many_rows or spec in self._outdated or self._spent[spec] >= model.data.native.size(spec.side):
                base = self._outdated.get(spec) or Lists.empty(spec)
                lists[spec] = base.refreshed(model.data, model.methods.threads, self._progress)
                self._outdated.pop(spec, None)
        return Model(model.methods, model.data, lists)
