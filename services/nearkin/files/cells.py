"""Cells as ids and as numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.files.column import Column, flags, matching, view

GAPS = " '\u2019\u00a0\u202f"  # between thousands
_DENSE_IDS = 2**20  # a table this long is cheap however few the rows
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def ids(column: Column) -> tuple[list[str], NDArray[np.uint32]]:
    """The distinct ids, and each row's index among them."""
    blocks = column.integers()
    if blocks is None or (size := max(int(block.max()) for block in blocks) + 1) > len(column) + _DENSE_IDS:
        encoded = column.texts.dictionary_encode()
        return encoded.dictionary.to_pylist(), column.spread(view(encoded.indices).view(np.uint32))

    # Small integers index a table, which is several times faster than hashing them.
    present = np.zeros(size, dtype=bool)
    for block in blocks:
        present[block.astype(np.intp)] = True
    ranks = np.cumsum(present, dtype=np.uint32) - np.uint32(1)
    indexes = column.join(np.uint32, lambda index: ranks.take(blocks[index]))
    return list(map(str, np.flatnonzero(present).tolist())), indexes


def blanks(column: Column, missing: str | None) -> NDArray[np.bool_]:
    """Which of the column's texts are empty or the `missing` value."""
    literal = "".join(f"\\x{{{ord(character):x}}}" for character in (missing or "").strip())
    return matching(column.texts, f"^({literal})?$")


def numbers(column: Column, decimal: str | None, point_is_usual: bool) -> NDArray[np.float64]:
    """The number in each of the column's texts, or NaN."""
    texts = pc.replace_substring_regex(column.texts, "^\u2212(.+)|^\\((.+)\\)$|^(.+)-$", r"-\1\2\3")  # as in accounts
    pointed, commaed = (pc.match_substring_regex(texts, _grammar(*marks)) for marks in (".,", ",."))
    if decimal is None:
        points, commas = (flags(pointed) & ~flags(commaed)).sum(), (flags(commaed) & ~flags(pointed)).sum()
        decimal = "comma" if commas > points else "point"
        if not points and not commas:
            unclear = matching(texts, _EITHER_MARK) & matching(texts, "," if point_is_usual else "[.,]")
            column.refuse(unclear, "may have a decimal mark or a thousands mark; give --decimal point or comma")

    valid, grouping = (commaed, ".") if decimal == "comma" else (pointed, ",")
    digits = pc.replace_substring_regex(texts.filter(valid), f"[{grouping}{GAPS}]", "")
    values = np.full(len(texts), np.nan)
    values[flags(valid)] = view(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    return values


def _grammar(decimal: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}{GAPS}]\d{{3}})+)"
    mark = re.escape(decimal)
    return rf"^[-+]?({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"
