from collections.abc import Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

from nearkin._native.campaigns import Placement
from nearkin._native.catalogue import ItemRecords, Mask, Selection
from nearkin._native.dataset import Dataset
from nearkin._native.lists import Lists, Similarity
from nearkin._native.module import Preference, Side, Signal
from nearkin._native.ranker import FeatureModels, Ranker

_T = TypeVar("_T")

class ItemNeighbours(Signal):
    def __init__(
        self, data: Dataset, lists: Lists, preference: Preference, distorted: Sequence[int], limit: int, /
    ) -> None: ...

class UserNeighbours(Signal):
    def __init__(self, data: Dataset, source: Lists | Similarity, preference: Preference, limit: int, /) -> None: ...

class Similar(Signal):
    def __init__(self, data: Dataset, lists: Lists, /) -> None: ...

class TrustedSimilar(Signal):
    def __init__(self, data: Dataset, lists: Lists, k: int, /) -> None: ...

class ForThinItems(Signal):
    def __init__(self, data: Dataset, signal: Signal, /) -> None: ...

class Trending(Signal):
    def __init__(self, data: Dataset, days: float, /) -> None: ...

class Mix(Enum):
    single = 0
    sum = 1
    fixed_blend = 2
    default_blend = 3

# The count, the excluded ids, the session, the business rules, and whether to explain.
_Request: TypeAlias = tuple[int, Sequence[str], Sequence[tuple[str, float | None]], Selection | None, bool]

class ResultWeights:
    def __init__(
        self,
        data: Dataset,
        records: ItemRecords,
        preference: Preference,
        models: FeatureModels,
        earlier: ResultWeights | None,
        /,
    ) -> None: ...
    @property
    def cold_items(self) -> Mask | None: ...

class Scorer:
    def __init__(
        self,
        data: Dataset,
        records: ItemRecords,
        signals: Sequence[tuple[str, Signal, float, Mask | None]],
        mix: Mix,
        similar: Side | None,
        preference: Preference,
        ranker: Ranker | None,
        weights: ResultWeights | None,
        threads: int,
        /,
    ) -> None: ...
    def rank_quickly(
        self, subject: str, request: _Request, placement: Placement | None, result_type: type[_T], /
    ) -> list[_T] | None: ...
    def rank_all(
        self, subjects: Sequence[str], request: _Request, placement: Placement | None, result_type: type[_T], /
    ) -> list[list[_T]]: ...
