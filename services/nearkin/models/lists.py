"""Neighbour lists: for each user or each item, its k most similar others."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

from nearkin import _native
from nearkin.data.dataset import Columns, Dataset, Side
from nearkin.errors import InvalidInputError, quoted
from nearkin.progress import Progress, silent

MEASURES = _native.MEASURES
TOLERANCE = 1e-5

_ENTRIES_PER_PART = 150_000
_SETTING = re.compile(r"(user|item)-([^:]*)(?::([\d.e+-]+))?(?::overlap=(\d+))?")


@dataclass(frozen=True)
class Similarity:
    """A measure, times n / (n + shrinkage) for n shared ratings, and 0 for fewer than `min_overlap`."""

    measure: str
    shrinkage: float = 0
    min_overlap: int = 1

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise InvalidInputError(f"unknown measure {quoted(str(self.measure))}; there are {', '.join(MEASURES)}")
        if not 0 <= self.shrinkage <= 1e6:
            raise InvalidInputError(f"shrinkage must be from 0 to 1e6, not {self.shrinkage}")
        if not isinstance(self.min_overlap, Integral) or not 1 <= int(self.min_overlap) <= 10**6:
            raise InvalidInputError(f"min_overlap must be a whole number from 1 to 1,000,000, not {self.min_overlap}")

    @property
    def native(self) -> _native.Similarity:
        return _native.Similarity(self.measure, self.shrinkage, self.min_overlap)


@dataclass(frozen=True)
class ListSpec:
    """All that defines a kind of list."""

    side: Side
    similarity: Similarity
    k: int

    @classmethod
    def parse(cls, text: str, k: int) -> Self:
        """Undo `setting`."""
        parts = _SETTING.fullmatch(text)
        if not parts:
            raise InvalidInputError(
                f"setting maintain: {quoted(text)} is not item- or user- and a measure, with any shrinkage and minimum "
                "overlap, such as user-cosine, item-pearson:25, item-euclidean:overlap=3 or item-pearson:25:overlap=3"
            )
        side, measure, shrinkage, overlap = parts.groups()
        try:
            return cls(Side.__members__[side], Similarity(measure, float(shrinkage or 0), int(overlap or 1)), k)
        except ValueError as error:
            raise InvalidInputError(f"setting maintain: in {quoted(text)}, {error}") from None

    @property
    def signal(self) -> str:
        return f"{self.side.name}-{self.similarity.measure}"

    @property
    def setting(self) -> str:
        """How the `maintain` setting names it."""
        shrinkage, overlap = float(self.similarity.shrinkage), self.similarity.min_overlap
        shrunk = f":{shrinkage}".removesuffix(".0") if shrinkage else ""
        return self.signal + shrunk + (f":overlap={overlap}" if overlap > 1 else "")

    @property
    def name(self) -> str:
        return f"{self.setting}/k{self.k}"


@dataclass(frozen=True)
class Lists:
    """One version of one kind of list."""

    spec: ListSpec
    native: _native.Lists
    renumbered_at: int = 0  # the position of the last renumbering that was applied to them

    @classmethod
    def empty(cls, spec: ListSpec) -> Self:
        return cls(spec, _native.Lists(spec.side, spec.similarity.native, spec.k))

    @classmethod
    def of_rows(cls, spec: ListSpec, data: Dataset, ids: Sequence[str], threads: int) -> Self:
        """Lists with only the rows of `ids` built."""
        return cls(spec, cls.empty(spec).native.of_rows(data.native, ids, threads, lambda share: None))

    @property
    def position(self) -> int:
        return self.native.position

    @property
    def size(self) -> int:
        return self.native.size

    def refreshed(self, data: Dataset, threads: int, progress: Progress = silent) -> "Lists":
        """Equal to a rebuild from `data`, at the cost of what has changed since these lists' position."""
        lists = self.renumbered(data)
        return replace(lists, native=lists.native.refreshed(data.native, threads, self._poll(progress)))

    def renumbered(self, data: Dataset) -> "Lists":
        """With the indexes of `data`, which may have dropped rows since. Empty if it has done so more than once."""
        renumbering = data.renumberings[self.spec.side]
        numbered_at = max(self.position, self.renumbered_at)
        if numbered_at >= renumbering.position:
            return self
        is_usable = numbered_at >= renumbering.previous
        native = self.native.compacted(renumbering.is_kept) if is_usable else Lists.empty(self.spec).native
        return Lists(self.spec, native, renumbering.position)

    def parts_since(self, base: "Lists") -> Iterator[Columns]:
        """The difference from `base`, a little at a time."""
        row = 0
        while row < self.size:
            columns, row = self.native.patch_since(base.native, row, _ENTRIES_PER_PART)
            if len(columns["rows"]):
                yield columns

    def patched(self, parts: Iterable[Any], size: int, position: int) -> "Lists":
        """Undo `parts_since`. Raises ValueError, KeyError or TypeError if the parts are malformed."""
        return Lists(self.spec, self.native.patched(list(parts), size, position))

    def differing_ids(self, data: Dataset, threads: int, progress: Progress = silent) -> list[str]:
        """The rows in which these lists, once caught up with `data`, differ from a rebuild."""
        rebuilt = Lists.empty(self.spec).refreshed(data, threads, progress)
        rows = self.refreshed(data, threads, progress).native.differences(rebuilt.native, TOLERANCE)
        return [data.native.names(self.spec.side, row, row + 1)[0] for row in rows]

    def _poll(self, progress: Progress) -> Callable[[float], None]:
        return lambda share: progress(f"Finding {self.spec.signal} neighbours", share)
