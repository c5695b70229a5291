"""Cells as vectors: lists of JSON, Parquet and data frames, or text as NumPy, pandas and databases print them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.errors import InvalidInputError, quoted
from nearkin.files.column import LIST_MARK, arrow, strings, view

_NAMES = re.compile(r"(?i)embed|(^|[^a-z])(vectors?|vecs?|embs?)([^a-z]|$)")
_MISSING = re.compile(r"(?i)(nan|null|none|n/a|\\n|\[\s*\]|\{\s*\})?")
_WRAPPED = re.compile(r"(?:array|tensor)?\(?[\[{(]([^\]})]*)[\]})](?:,\s*\w+=[^)]*)?\)?")
_NUMPY_SCALAR = re.compile(r"np\.float\d+\(([^)]*)\)")
_COMMA = strings([","])[0]
_SAMPLE = 50
_LEAST_GUESSED_LENGTH = 8  # a shorter list is more often a place or a size
_CHARACTERS_PER_STEP = 2**20


def _words(cell: str) -> list[str]:
    """A gap in a list is an empty word."""
    return _joined_words(cell).split(LIST_MARK)


def _joined_words(cell: str) -> str:
    """With LIST_MARK between them."""
    if cell.startswith(LIST_MARK):
        return cell[1:]
    if "np." in cell:
        cell = _NUMPY_SCALAR.sub(r"\1", cell)
    if wrapped := _WRAPPED.fullmatch(cell):
        cell = wrapped[1]
    for separator in ";|":
        if separator in cell:
            return cell.replace(",", ".").replace(separator, LIST_MARK)
    return cell.replace(",", LIST_MARK) if "," in cell else LIST_MARK.join(cell.split())


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def holds_vectors(name: str, column: list[str]) -> bool:
    """Whether most cells are lists of numbers, under a name such as `embedding`, or long and of one length."""
    filled = [cell for cell in column if len(cell) > 2 and not _MISSING.fullmatch(cell)]
    sample = list(map(_words, filled[:: len(filled) // _SAMPLE + 1]))
    lists = [words for words in sample if len(words) > 1 and 2 * sum(map(_is_number, words)) > len(words)]
    if 2 * len(lists) <= len(sample):
        return False
    ((length, count),) = Counter(map(len, lists)).most_common(1)
    has_fractions = any("." in word for words in lists for word in words)
    is_regular = length >= _LEAST_GUESSED_LENGTH and count >= 0.9 * len(lists) and has_fractions
    return is_regular or bool(_NAMES.search(name))


def vectors_in(cells: list[str], place: Callable[[int], str]) -> list[NDArray[np.float32] | None]:
    """None for a blank cell. Raises InvalidInputError for a value that is no finite number, or an odd length."""
    vectors: list[NDArray[np.float32] | None] = [None] * len(cells)
    rows = [row for row, cell in enumerate(cells) if not _MISSING.fullmatch(cell)]
    step = _CHARACTERS_PER_STEP // max(map(len, ["[]", *cells])) + 1
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        lists = pc.split_pattern(strings([_joined_words(cells[row]) for row in some]), LIST_MARK)
        values, offsets = _floats(lists.flatten()), view(lists.offsets).tolist()
        for wrong in np.flatnonzero(~np.isfinite(values))[:1].tolist():
            at = bisect_right(offsets, wrong) - 1
            raise _refusal(place(some[at]), _words(cells[some[at]]), wrong - offsets[at])
        for row, (first, end) in zip(some, pairwise(offsets), strict=True):
            vectors[row] = values[first:end]

    lengths = {row: len(vector) for row, vector in enumerate(vectors) if vector is not None}
    for usual, _ in Counter(lengths.values()).most_common(1):
        for row, length in lengths.items():
            if length != usual:
                raise InvalidInputError(f"{place(row)}: the vector has {length:,} values, and the others {usual:,}")
    return vectors


def json_list(floats: NDArray[np.float32]) -> msgspec.Raw:
    """Of finite values, each with the fewest digits that give it back."""
    texts = pa.Array.from_buffers(pa.float32(), len(floats), [None, pa.py_buffer(floats)]).cast(pa.string())
    one_list = pa.LargeListArray.from_arrays(arrow(np.array([0, len(floats)])), texts)
    return msgspec.Raw(f"[{pc.binary_join(one_list, _COMMA)[0].as_py()}]")


def _floats(words: pa.Array) -> NDArray[np.float32]:
    """NaN for a word that is no number."""
    try:
        return view(pc.utf8_trim_whitespace(words).cast(pa.float32()))
    except pa.ArrowInvalid:
        with np.errstate(over="ignore"):
            return np.array([float(word) if _is_number(word) else np.nan for word in words.to_pylist()], np.float32)


def _refusal(place: str, words: list[str], at: int) -> InvalidInputError:
    if (word := words[at].strip()) == "...":
        return InvalidInputError(
            f"{place}: the vector was printed with '...' for most of its values; save it as a list"
        )
    found = quoted(word, 24) if word else "NaN or missing"
    return InvalidInputError(f"{place}: value {at + 1:,} of the vector is {found}, and must be a finite number")
