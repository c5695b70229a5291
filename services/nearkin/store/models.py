"""Trained models in the cache. Each trainer has a blob store, whose last record is the current model."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from nearkin.data.dataset import Side
from nearkin.errors import DamagedDataError
from nearkin.models.training import TrainedModel, Trainer
from nearkin.store import codec
from nearkin.store.blobs import BlobStore, DroppedError, Record, drop_others, register
from nearkin.store.connection import Store
from nearkin.store.lease import Lease
from nearkin.store.log import LogState

_logger = logging.getLogger(__name__)
# The first release did not register its models.
_UNREGISTERED = ("auto", "rating-blend", "factors", "hybrid-alpha", "rules")


class ModelCache:
    """One process's copy of one trained model."""

    def __init__(self, store: Store, trainer: Trainer[Any], *, answers_queries: bool = True) -> None:
        self.trainer, self._answers_queries = trainer, answers_queries
        self.trained: TrainedModel[Any] | None = None
        self._blobs = BlobStore(store, f"fits:{_stored_name(store, trainer)}")
        self.key = self._blobs.key
        self.seen = ""  # the id of the last record read or written

    def publish(self, lease: Lease, trained: TrainedModel[Any], origin: str) -> None:
        record = self._blobs.put(lease, Record(origin=origin, position=trained.position), trained.parts())
        self._keep(trained)
        self.seen = record.id
        self._blobs.drop_before(lease, record.id)

    def is_intact(self) -> bool:
        """Whether Redis holds this model and no earlier one, and no reader has failed to read it."""
        records = self._blobs.records()
        is_whole = len(records) == 1 and records[0].id == self.seen and self._blobs.has_chunks(records[0])
        return is_whole and self._blobs.take_repair_request() != self.seen

    def follow(self, state_at: Callable[[int], LogState]) -> bool:
        """As Cache.follow. A model that cannot be read is skipped: it was replaced, or the worker will replace it."""
        records = self._blobs.records(after=self.seen)
        if not records:
            return False
        record, state = records[-1], state_at(records[-1].position)
        try:
            is_usable = state.data.renumberings[Side.item].position <= record.position <= state.data.position
            if record.origin == state.cursor.origin and is_usable:
                with codec.reading(f"the model {self.trainer.name} at position {record.position}"):
                    parts = self._blobs.parts(record)
                    self._keep(TrainedModel.from_parts(self.trainer, parts, record.position, state.data))
        except DroppedError:
            pass
        except DamagedDataError as error:
            _logger.warning("%s", error)
            self._blobs.request_repair(record.id)
        self.seen = record.id
        return True

    def _keep(self, trained: TrainedModel[Any]) -> None:
        """Drops the arrays, which are as large as the model made from them. Redis has a copy."""
        model = trained.model if self._answers_queries else self.trainer.for_retraining(trained.model)
        self.trained = replace(trained, arrays={}, model=model)


def has_replaced_model(store: Store, trainer: Trainer[Any]) -> bool:
    """Whether Redis holds an earlier model too, as it does if a worker died while publishing."""
    return len(BlobStore(store, f"fits:{_stored_name(store, trainer)}").records()) > 1


def register_models(store: Store, lease: Lease, trainers: Iterable[Trainer[Any]]) -> None:
    register(store, lease, "fits", [*_UNREGISTERED, *(_stored_name(store, trainer) for trainer in trainers)])


def drop_other_models(store: Store, lease: Lease, trainers: Iterable[Trainer[Any]]) -> None:
    """Drop the models that other releases or other roles left behind."""
    drop_others(store, lease, "fits", {_stored_name(store, trainer) for trainer in trainers})


def _stored_name(store: Store, trainer: Trainer[Any]) -> str:
    return trainer.name + store.event_types.suffix
