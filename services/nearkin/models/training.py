"""Fits: the slower models, which the worker makes again as the data drifts."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.data.dataset import Columns, Dataset, Side
from nearkin.progress import Progress
from nearkin.settings import Settings

Arrays: TypeAlias = Mapping[str, NDArray[Any]]  # flat, and of uint8, uint32, uint64, int64, float32 or float64
Fits: TypeAlias = Mapping["Trainer[Any]", "TrainedModel[Any]"]
T = TypeVar("T")

_DUE_GROWTH = 0.05
_DUE_SHARE_OF_USERS = 0.25
_VALUES_PER_PART = 250_000


@dataclass(frozen=True)
class Training(Generic[T]):
    """What a trainer works from."""

    data: Dataset  # with outliers clipped
    settings: Settings
    threads: int
    progress: Callable[[float], None]  # takes the share done; call it a few times a second, since it may cancel
    previous: T | None
    fits: "Fits" = field(default_factory=dict)  # of the trainers that this one uses, as far as there are any

    def part(self, start: float, end: float) -> Self:
        """For a step that takes the progress from `start` to `end`."""
        return replace(self, progress=lambda share: self.progress(start + share * (end - start)))


@dataclass(frozen=True, eq=False)
class Trainer(Generic[T]):
    """How one model is fitted, and how it is used. A fit holds no user's id or row, only what is summed over users.

    `fit` must be deterministic, bound its work by counts and not by the clock, and cope with any data, even none.
    `load` gets arrays that came through Redis, and data that may have grown. It raises ValueError if they are unsound.
    """

    name: str
    fit: Callable[[Training[T]], Arrays]
    load: Callable[[Arrays, Dataset], T]
    settings: tuple[str, ...] = ()  # those that change the fit
    uses: tuple["Trainer[Any]", ...] = ()  # whose fits it trains with
    # For a model that does not go by the events: 0 while it is good enough, and from 1 on it is outgrown.
    drift: Callable[[T, Dataset], float] | None = None
    # What a process that answers no queries keeps of a model, as the next training's `previous`.
    for_retraining: Callable[[T], T] = lambda model: model

    def settings_of(self, settings: Settings) -> str:
        return repr([getattr(settings, name) for name in self.settings])


@dataclass(frozen=True)
class TrainedModel(Generic[T]):
    trainer: Trainer[T]
    position: int
    sizes: tuple[int, ...]  # of the data at that position
    settings: str
    arrays: Arrays
    model: T
    digest: int  # of the arrays, since a fit may depend on the one before it

    @classmethod
    def of(
        cls,
        trainer: Trainer[T],
        data: Dataset,
        settings: Settings,
        threads: int,
        progress: Progress,
        previous: Self | None,
        others: Fits | None = None,
    ) -> Self:
        def note(share: float) -> None:
            progress(f"Fitting {trainer.name}", share)

        earlier = previous.model if previous and previous.has_indexes_of(data) else None
        used = {each: fit for each, fit in (others or {}).items() if each in trainer.uses and fit.has_indexes_of(data)}
        arrays = trainer.fit(Training(data.clipped, settings, threads, note, earlier, used))
        return cls(
            trainer,
            data.position,
            _sizes(data),
            trainer.settings_of(settings),
            arrays,
            trainer.load(arrays, data),
            _digest(arrays),
        )

    def has_indexes_of(self, data: Dataset) -> bool:
        """False once items were dropped from the data. The model would then mistake one item for another."""
        return self.position >= data.renumberings[Side.item].position

    def is_outgrown(self, data: Dataset) -> bool:
        """Whether there is now so much more or less data that a query had better wait for the next fit."""
        if not self.has_indexes_of(data):
            return True
        drift = self.trainer.drift
        return (drift(self.model, data) if drift else growth(self.sizes, data.sizes)) >= 1

    def may_hold_erased(self, data: Dataset) -> bool:
        """Whether it may have learned from events that have since been erased or have expired."""
        if self.trainer.drift or self.position >= data.last_erasure:
            return False
        return self.sizes != _sizes(data) or bool((data.user_stamps > self.position).any())

    def is_due(self, data: Dataset) -> bool:
        if not self.has_indexes_of(data):
            return True
        if self.trainer.drift:
            return self.trainer.drift(self.model, data) > 0
        # A kind of pair that is rare may move a little more freely. The third count is the catalogue's.
        slacks = [sum(self.sizes[:2]) * _DUE_GROWTH] * 2 + [0]
        if any(
            abs(old - new) > _DUE_GROWTH * (old + slack)
            for old, new, slack in zip(self.sizes, _sizes(data), slacks, strict=True)
        ):
            return True
        return data.native.share_changed(self.position) >= _DUE_SHARE_OF_USERS

    def parts(self) -> Iterator[Columns]:
        yield {"/sizes": np.array(self.sizes, "<u8"), "/settings": [self.settings]}
        for name, array in self.arrays.items():
            for start in range(0, max(len(array), 1), _VALUES_PER_PART):
                yield {name: array[start : start + _VALUES_PER_PART]}

    @classmethod
    def from_parts(cls, trainer: Trainer[T], parts: Iterable[Columns], position: int, data: Dataset) -> Self:
        """Undo `parts`. Raises ValueError, KeyError or TypeError if they are malformed."""
        pieces: dict[str, list[Any]] = {}
        for part in parts:
            for name, column in part.items():
                pieces.setdefault(name, []).append(column)
        (sizes,), ((settings,),) = pieces.pop("/sizes"), pieces.pop("/settings")
        if len(sizes) != len(data.sizes):
            raise ValueError("its sizes are wrong")
        arrays = {name: np.concatenate(each) for name, each in pieces.items()}
        return cls(
            trainer, position, tuple(sizes.tolist()), settings, arrays, trainer.load(arrays, data), _digest(arrays)
        )


def _sizes(data: Dataset) -> tuple[int, int, int]:
    """Vectors count like items, since they often come after them, and can change what a model should be."""
    ratings, interactions, items = data.sizes
    return ratings, interactions, items + sum(map(len, data.catalogue.vectors().values()))


def growth(before: tuple[int, ...], after: tuple[int, ...]) -> float:
    """The change in the number of pairs, as a share of the lesser."""
    old, new = sum(before[:2]), sum(after[:2])
    return abs(old - new) / max(min(old, new), 1)


def _digest(arrays: Arrays) -> int:
    return sum(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays.values()) % 2**16
