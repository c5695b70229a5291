"""The progress of a user's erasure."""

from typing import Any

from nearkin.data.dataset import Side
from nearkin.data.erasures import NEVER
from nearkin.errors import NotFoundError, quoted
from nearkin.models.snapshot import Snapshot
from nearkin.models.trainers import TRAINERS
from nearkin.models.training import Trainer
from nearkin.store.connection import Store
from nearkin.store.erasures import ErasureProgress
from nearkin.store.lease import Membership
from nearkin.store.models import has_replaced_model
from nearkin.v1 import people_pb2 as pb


def erasure(user: str, snapshot: Snapshot, origin: str, store: Store) -> pb.ErasureResponse:
    """Asks Redis, so it blocks."""
    data = snapshot.data
    if (cutoff := data.erasures.of(user).cutoff) == NEVER:
        raise NotFoundError(f"user {quoted(user)} has not been erased")
    progress = ErasureProgress.read(store, origin)
    position = data.erasures.last_named(cutoff)

    def has_old_model(trainer: Trainer[Any]) -> bool:
        if trainer.drift:
            return False
        if not (fit := snapshot.fits.get(trainer)):  # It may be in training, or in Redis with items' old indexes.
            return True
        return (fit.position < position and fit.may_hold_erased(data)) or has_replaced_model(store, trainer)

    response = pb.ErasureResponse(
        is_done=progress.position >= position and not any(map(has_old_model, TRAINERS.values())),
        time_micros=cutoff,
        has_returned=data.native.degree(Side.user, user) > 0,
    )
    if not response.is_done:
        response.problem = next(iter(Membership.read(store).problems()), progress.problem)
    return response
