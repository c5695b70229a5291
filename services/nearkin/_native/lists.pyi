from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin._native.dataset import Dataset
from nearkin._native.module import Poll, Side

MEASURES: tuple[str, ...]

class Similarity:
    def __init__(self, measure: str, shrinkage: float, min_overlap: int, /) -> None: ...
    @property
    def is_centred(self) -> bool: ...

def neighbours(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32 | np.int64],
    values: NDArray[np.float32 | np.float64],
    width: int,
    transposed: bool,
    similarity: Similarity,
    k: int,
    threads: int,
    poll: Poll,
    /,
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int64]]: ...

class Lists:
    def __init__(self, side: Side, similarity: Similarity, k: int, /) -> None: ...
    @property
    def position(self) -> int: ...
    @property
    def size(self) -> int: ...
    def refreshed(self, data: Dataset, threads: int, poll: Poll, /) -> Lists: ...
    def of_rows(self, data: Dataset, names: Sequence[str], threads: int, poll: Poll, /) -> Lists: ...
    def compacted(self, is_kept: NDArray[np.uint8], /) -> Lists: ...
    def patch_since(self, base: Lists, first_row: int, limit: int, /) -> tuple[dict[str, NDArray[Any]], int]: ...
    def patched(self, parts: list[Mapping[str, NDArray[Any]]], size: int, position: int, /) -> Lists: ...
    def differences(self, rebuilt: Lists, tolerance: float, /) -> list[int]: ...
