"""From a path to UTF-8 text, without a copy where the file is that already."""

import codecs
import gzip
import mmap
import os
import re
import sys
import zlib
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from nearkin.errors import InvalidInputError

Text: TypeAlias = bytes | mmap.mmap

WHAT_IS_READ = "only delimited text with one rating or interaction a row is read"
_OTHER_FORMATS = {
    "a Parquet file": rb"PAR1",
    "a spreadsheet or a zip archive": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "compressed, but not with gzip": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "JSON": rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[\]{"])',
}


def load(path: str, encoding: str | None) -> tuple[Text, str]:
    """The text, in which every line ends in a line feed, and the encoding that the file was in."""
    try:
        data = sys.stdin.buffer.read() if path == "-" else _map(Path(path))
        if data[:2] == b"\x1f\x8b":
            data = gzip.decompress(data)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InvalidInputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    for name, start in _OTHER_FORMATS.items():
        if re.match(start, data[:4096]):
            raise InvalidInputError(f"is {name}; {WHAT_IS_READ}")

    found = "utf-8"
    if encoding or not _is_utf8(data):
        data, found = _decode(data, encoding)
    if re.search(rb"\r[^\r\n]", data[:4096]):
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, found


def _map(path: Path) -> Text:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size < 2**20:  # pipes have no size, and cannot be mapped
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _is_utf8(data: Text) -> bool:
    bounds = pa.py_buffer(np.array([0, len(data)], dtype=np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, bounds, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in data[:4]  # ASCII in UTF-16 is valid UTF-8 too


def _decode(data: Text, encoding: str | None) -> tuple[bytes, str]:
    import charset_normalizer  # slow to import, and most files do without

    # A table holds too little prose to tell one code page from another, so only the commonest is on offer.
    choices = [encoding] if encoding else ["utf_16", "utf_32", "cp1252"]
    match = charset_normalizer.from_bytes(
        data[:], cp_isolation=choices, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise InvalidInputError(f"is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text; name its --encoding")
    return str(match).encode(), codecs.lookup(match.encoding).name
