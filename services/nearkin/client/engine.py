"""What the three services do, in one process: apply writes, keep lists and fits current, and answer queries."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from nearkin.client.indexing import Index, Indexing
from nearkin.cpu import thread_count
from nearkin.data import edits
from nearkin.data.catalogue import Catalogue
from nearkin.data.cleanups import due_cleanup
from nearkin.data.dataset import Dataset, Side
from nearkin.data.dropped import BEYOND_LIMITS
from nearkin.data.edits import Edit
from nearkin.data.events import Batch
from nearkin.data.vectors import checked_lengths
from nearkin.errors import DeadlineError, InvalidInputError
from nearkin.locks import ProcessLock
from nearkin.models.lists import Lists, ListSpec
from nearkin.models.live import ever_maintained, is_within_user_list_budget, maintained
from nearkin.models.snapshot import Snapshot
from nearkin.models.training import Fits, TrainedModel, Trainer
from nearkin.models.vector_index import VECTOR_INDEX
from nearkin.progress import Progress, silent
from nearkin.query.plan import Plan
from nearkin.query.queries import Query
from nearkin.scenarios.plans import planner_of
from nearkin.settings import Settings

# In units of one row of a whole build: what a call to compute rows on demand costs, and each row in it.
_COST_OF_CALL = 30
_COST_OF_ROW = 2
_CLEANUP_CHECK_SECONDS = 60
_ERASURE_REFIT_SECONDS = 600  # a query waits for a fit, so erasures cause at most one in this time


class _RenumberedError(Exception):
    """A clean-up has given the data new indexes while a query was being prepared."""


class Engine:
    """The state and the work of a Recommender.

    A kind of list is built once queries need it enough, and brought up to date by the first of them after a write.
    A slower model is fitted by the first query that uses it, and again after the data has drifted or a user is erased.
    """

    def __init__(self, settings: Settings | None = None, progress: Progress = silent, **changes: Any) -> None:
        """An empty recommender. Keywords such as `k` and `alpha` are settings."""
        self._settings = Settings.of(**{**(settings.as_dict() if settings else {}), **changes})
        ever_maintained(self._settings)  # raises if `maintain` is misspelt
        self._progress = progress
        # One each, so that nothing waits for work that it does not need. `_replacing` is the only one taken in another.
        self._replacing, self._fitting, self._listing = ProcessLock(), ProcessLock(), ProcessLock()
        empty = Dataset(event_types=self._settings.roles())
        self._snapshot = Snapshot(self._settings, thread_count(self._settings.threads or None), empty, is_lazy=True)
        # The latest of each that was made. After a write they trail the data, and are no part of the snapshot.
        self._lists: dict[ListSpec, Lists] = {}
        self._fits: dict[Trainer[Any], TrainedModel[Any]] = {}
        self._indexing = Indexing()
        self._indexed: Catalogue | None = None  # the last that was checked for a due vector index
        self._spent: Counter[ListSpec] = Counter()
        self._checked_at = time.monotonic()  # when it last looked for a due clean-up
        self._clock_offset = time.time() - time.monotonic()
        self._erasures_checked = 0  # no fit holds what was erased up to this position
        self._next_erasure_refit_at = 0.0

    def wait_for_index(self) -> None:
        """Wait until the index of the items' vectors is up to date. Queries start its build, and do not wait for it."""
        self._indexing.wait()
        self._start_index_if_due()
        self._indexing.wait()

    def _snapshot_after(self, position: int) -> Snapshot:
        if self._settings.retention_days and self._may_need_cleanup(self._snapshot.data):
            self._apply([])  # events expire even if nothing is written
        is_unchecked = self._snapshot.data.last_erasure > self._erasures_checked
        if is_unchecked and time.monotonic() >= self._next_erasure_refit_at:
            self._drop_fits_of_erased()
        if position > (snapshot := self._snapshot).data.position:
            raise DeadlineError(f"position {position} is beyond the last write, {snapshot.data.position}")
        return snapshot

    def _drop_fits_of_erased(self) -> None:
        """Drop those that may hold erased or expired events. The next query that needs one fits it again."""
        with self._replacing.held():
            current = self._snapshot
            self._erasures_checked = current.data.last_erasure
            if stale := [trainer for trainer, fit in list(self._fits.items()) if fit.may_hold_erased(current.data)]:
                for trainer in stale:
                    del self._fits[trainer]
                self._snapshot = replace(current, fits=self._index_for(current.data))
                self._next_erasure_refit_at = time.monotonic() + _ERASURE_REFIT_SECONDS

    def _apply(self, entries: Sequence[Batch | Edit]) -> int:
        with self._replacing.held():
            snapshot = self._snapshot
            entries = [*self._due_cleanups(snapshot.data), *entries]
            if not entries:
                return snapshot.data.position
            _check_vectors(entries, snapshot.data.catalogue)
            data = snapshot.data.applied(entries, snapshot.data.position + len(entries), snapshot.threads)
            if data.dropped is not snapshot.data.dropped:
                written = range(snapshot.data.position + 1, data.position + 1)
                if count := data.dropped.at(written).updates_over_limits:
                    raise InvalidInputError(f"{count:,} of the updates would take {BEYOND_LIMITS}, so none is stored")
            self._snapshot = replace(snapshot, data=data, lists={}, fits=self._index_for(data))
            if is_within_user_list_budget(snapshot.data) and not is_within_user_list_budget(data):
                self._drop_outgrown_lists(data)
            return data.position

    def _drop_outgrown_lists(self, data: Dataset) -> None:
        kept, lists = maintained(self._settings, data), self._lists.copy()
        self._lists = {spec: each for spec, each in lists.items() if spec.side == Side.item or spec in kept}
        self._spent.clear()

    def _may_need_cleanup(self, data: Dataset) -> bool:
        is_time = time.monotonic() > self._checked_at + _CLEANUP_CHECK_SECONDS
        return is_time or data.retention.days != self._settings.retention_days

    def _due_cleanups(self, data: Dataset) -> list[Edit]:
        if not self._may_need_cleanup(data):
            return []
        self._checked_at = time.monotonic()
        now = min(time.time(), self._checked_at + self._clock_offset)  # a clock that jumps ahead is not followed
        cleanup = due_cleanup(data, self._settings.retention_days, int(now * 10**6))
        return [cleanup] if cleanup else []

    def _ask(self, query: Query, convert: Callable[[Any], Any] | None = None) -> Any:
        try:
            return self._answer(query, convert)
        except _RenumberedError:
            return self._ask(query, convert)

    def _answer(self, query: Query, convert: Callable[[Any], Any] | None) -> Any:
        planner = planner_of(query)
        snapshot = self._snapshot_after(query.after or 0)
        if snapshot.data.catalogue is not self._indexed:
            self._start_index_if_due()
        plan = planner(query, snapshot)
        result = plan.run_quickly() if plan.is_quick else None
        if result is None:
            # A trained model may change what the plan needs, as the blend's weights do.
            while missing := [each for each in plan.needs.fits + plan.needs.optional_fits if each not in snapshot.fits]:
                snapshot = self._with_fit(snapshot, missing[0])
                plan = planner(query, snapshot)
            for spec in self._worth_building(plan, snapshot):
                snapshot = self._with_lists(snapshot, spec)
                plan = planner(query, snapshot)
            result = plan.run_quickly() if plan.is_quick else None
            result = plan.run() if result is None else result
        if getattr(query, "with_items", False):
            answers = list(result.values()) if isinstance(result, dict) else result
            for answer in answers if isinstance(answers, list) else [answers]:
                answer.decode_items()
        return convert(result) if convert else result

    def _start_index_if_due(self) -> None:
        if (catalogue := self._snapshot.data.catalogue).vector_columns:  # which may take a while, and needs no lock
            with self._replacing.held():
                self._indexing.start_if_due(self._snapshot, self._keep_index)
        self._indexed = catalogue

    def _keep_index(self, index: Index) -> None:
        with self._replacing.held():
            self._fits[VECTOR_INDEX], current = index, self._snapshot
            self._snapshot = replace(current, fits={**current.fits, **self._index_for(current.data)})
            self._indexed = None

    def _index_for(self, data: Dataset) -> Fits:
        """Unlike other fits, the vector index stays in the snapshot after a write."""
        index = self._fits.get(VECTOR_INDEX)
        return {VECTOR_INDEX: index} if index and index.has_indexes_of(data) else {}

    def _with_fit(self, snapshot: Snapshot, trainer: Trainer[Any]) -> Snapshot:
        fit = self._fits.get(trainer)
        if fit is None or fit.position > snapshot.data.position or fit.is_due(snapshot.data):
            with self._fitting.held():
                snapshot, fit = self._newest(snapshot), self._fits.get(trainer)
                if fit is None or fit.is_due(snapshot.data):
                    if VECTOR_INDEX in trainer.uses and not self._index_for(snapshot.data):
                        self.wait_for_index()
                    index = self._index_for(snapshot.data)
                    fit = TrainedModel.of(
                        trainer, snapshot.data, self._settings, snapshot.threads, self._progress, fit, index
                    )
                    with self._replacing.held():
                        self._fits[trainer] = fit
                        self._erasures_checked = min(self._erasures_checked, fit.position)  # one may have come since
        return self._shared(replace(snapshot, fits={**snapshot.fits, trainer: fit}))

    def _worth_building(self, plan: Plan, snapshot: Snapshot) -> list[ListSpec]:
        """Rows are left to be computed on demand until that has cost as much as building them all would."""
        specs = []
        for spec in dict.fromkeys(plan.needs.lists + plan.needs.rows):
            if spec in snapshot.lists:
                continue
            self._spent[spec] += _COST_OF_CALL + _COST_OF_ROW * plan.rows
            is_paid_for = self._spent[spec] >= snapshot.data.native.size(spec.side)
            if spec in plan.needs.lists or spec in self._lists or is_paid_for:
                specs.append(spec)
        return specs

    def _with_lists(self, snapshot: Snapshot, spec: ListSpec) -> Snapshot:
        with self._listing.held():
            snapshot = self._newest(snapshot)
            lists = self._lists.get(spec) or Lists.empty(spec)
            self._lists[spec] = lists = lists.refreshed(snapshot.data, snapshot.threads, self._progress)
        return self._shared(replace(snapshot, lists={**snapshot.lists, spec: lists}))

    def _newest(self, snapshot: Snapshot) -> Snapshot:
        """With the newest data, since no fit or list may be ahead of a snapshot's data. Its own may trail."""
        data = self._snapshot.data
        if any(each.position > snapshot.data.position for each in data.renumberings.values()):
            raise _RenumberedError
        return snapshot if snapshot.data is data else replace(snapshot, data=data)

    def _shared(self, snapshot: Snapshot) -> Snapshot:
        """Let later queries use the snapshot's fits, and its current lists, unless a write has come."""
        with self._replacing.held():
            current = self._snapshot
            if current.data is not snapshot.data:
                return snapshot
            lists = {spec: each for spec, each in snapshot.lists.items() if each.position == snapshot.data.position}
            kept = {trainer: fit for trainer, fit in snapshot.fits.items() if self._fits.get(trainer) is fit}
            fits = {**current.fits, **kept, **self._index_for(current.data)}
            self._snapshot = replace(current, lists={**current.lists, **lists}, fits=fits)
            is_all_shared = len(lists) == len(snapshot.lists) and snapshot.fits.keys() <= fits.keys()
            return self._snapshot if is_all_shared else snapshot


def _check_vectors(entries: Sequence[Batch | Edit], catalogue: Catalogue) -> None:
    if items := [item for entry in entries for item in edits.items_of(entry) if item.vectors]:
        checked_lengths(items, catalogue.vector_lengths())
