"""The data set: a fold of the log. Worker, recommend and the library all get theirs from `Dataset.applied`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin import _native
from nearkin.model.events import COLUMN_TYPES, EARLIEST_TIME, ROW_BITS, Batch

Side: TypeAlias = _native.Side
Columns: TypeAlias = Mapping[str, NDArray[Any] | list[str]]

_IDS_PER_PART = 20_000
_EVENTS_PER_PART = 150_000


@dataclass(frozen=True)
class Dataset:
    """One version of the ratings and interactions. Any thread may read it, however many versions follow."""

    native: _native.Dataset = field(default_factory=_native.Dataset)
    sources: tuple[str, ...] = ()  # the digests of files without times, in the order of their first import

    @property
    def position(self) -> int:
        return self.native.position

    @cached_property
    def is_rated(self) -> bool:
        """Whether Pearson has something to work on: most pairs have a rating, and the ratings differ."""
        return self.native.ratings >= self.native.interactions and self.native.spread > 0

    def count(self, side: Side) -> int:
        """The users or items that have a rating or an interaction."""
        return int(np.count_nonzero(self.native.degrees(side)))

    def applied(self, batches: Iterable[Batch], position: int, threads: int) -> "Dataset":
        """The next version. It does not depend on how the log's entries are grouped into calls."""
        sources, ranked = list(self.sources), []
        for batch in batches:
            if (source := batch.source.hex()) and source not in sources:
                sources.append(source)
            if source and (rank := sources.index(source)):
                batch = replace(batch, times=batch.times + (batch.times < EARLIEST_TIME) * (rank << ROW_BITS))
            ranked.append(batch)
        return Dataset(self.native.applied(ranked, position, threads), tuple(sources))

    def parts(self) -> Iterator[Columns]:
        """Everything in the data set, tombstones too, a little at a time."""
        yield {"sources": list(self.sources)}
        for side in Side:
            stamps = self.native.stamps(side)
            for begin in range(0, len(stamps), _IDS_PER_PART):
                end = begin + _IDS_PER_PART
                yield {
                    f"{side.name}_ids": self.native.names(side, begin, end),
                    f"{side.name}_stamps": stamps[begin:end],
                }
        user = 0
        while user < self.native.size(Side.user):
            columns, user = self.native.events(user, _EVENTS_PER_PART)
            yield columns

    @classmethod
    def from_parts(cls, parts: Iterable[Columns], position: int, threads: int) -> Self:
        """Undo `parts`. Raises ValueError, KeyError or TypeError if they are malformed."""
        pieces: dict[str, list[Any]] = {}
        for part in parts:
            for name, column in part.items():
                pieces.setdefault(name, []).append(column)

        def texts(name: str) -> list[str]:
            return [text for piece in pieces.pop(name, []) for text in piece]

        def array(name: str, kind: str) -> NDArray[Any]:
            return np.concatenate([np.empty(0, kind), *pieces.pop(name, [])], dtype=kind, casting="no")

        columns: dict[str, Any] = {name: array(name, kind) for name, kind in COLUMN_TYPES.items()}
        native = _native.Dataset().applied([Batch(texts("user_ids"), texts("item_ids"), **columns)], position, threads)
        for side in Side:
            native = native.restamped(side, array(f"{side.name}_stamps", "<u8"))
        return cls(native, tuple(texts("sources")))
