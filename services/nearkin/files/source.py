"""From a path to bytes that can be read twice, and from bytes to text."""

import codecs
import gzip
import io
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, AnyStr, TextIO

from nearkin.errors import InvalidInputError, quoted

CHUNK_BYTES = 2**20
UNPACKED_BYTES = 2**26  # allowed from any file
UNPACKED_RATIO = 200  # allowed beyond that; ratings pack about 4 to 1, and a wide table of zeros about 50 to 1

# A table holds too little prose to tell code pages apart, so any but the commonest needs --encoding.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_LATIN_CODE_PAGES = ["cp1252", "cp1250", "cp1254", "cp1257"]  # Western, Central European, Turkish, Baltic
# Almost any bytes are valid Windows-1252, but Western text seldom has these.
_NOT_WESTERN = re.compile(
    rb"""[\x80-\xff]{3,}                                          # a word in another alphabet
    | [\xc2-\xc5][\x80-\xbf]                                      # a Latin letter in UTF-8
    | (?<=[a-zA-Z])[\xa3\xa5\xaf\xb3\xb9\xbc\xbe\xbf](?=[a-zA-Z])  # a sign inside a word: a Polish letter""",
    re.VERBOSE,
)


def opened(path: str, stack: ExitStack) -> IO[bytes]:
    """The file, or standard input for `-`. A pipe, and what gzip has packed, go to a temporary file."""
    try:
        file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
        if path == "-" or not file.seekable():
            file = spooled(_chunks(file), stack)
        return spooled(_unpacked(file), stack) if beginning(file).startswith(b"\x1f\x8b") else file
    except InvalidInputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InvalidInputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None


def spooled(chunks: Iterable[bytes], stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(tempfile.SpooledTemporaryFile(8 * CHUNK_BYTES))  # noqa: SIM115
    for chunk in chunks:
        file.write(chunk)
    file.seek(0)
    return file


def beginning(file: IO[AnyStr]) -> AnyStr:
    file.seek(0)
    start = file.read(4096)
    file.seek(0)
    return start


def size(file: IO[bytes]) -> int:
    """Leaves the file at its start."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    return end


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise InvalidInputError(
            f"unpacks to more than {UNPACKED_BYTES >> 20} MiB and {UNPACKED_RATIO} times its size, which is the limit; "
            "if you trust it, give it as plain text"
        )


def encoding_of(file: IO[bytes]) -> str | None:
    """Detected from the first part of the file that is more than plain ASCII. None if it is none of _ENCODINGS."""
    file.seek(0)
    if not (sample := next((chunk for chunk in _chunks(file) if not chunk.isascii() or b"\0" in chunk), b"")):
        return "utf-8"
    import chardet  # slow to import, and most files do without

    sample += b"" if b"\0" in sample else file.readline(CHUNK_BYTES)  # so that it ends with a whole character
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] if found["encoding"] != "cp1252" or _is_western(sample) else None


def _is_western(sample: bytes) -> bool:
    """Whether no other code page gives a clearly likelier text. Names from many languages fit all about equally."""
    import chardet

    beyond_ascii = len(sample) - len(sample.decode("ascii", "ignore"))
    if sum(map(len, _NOT_WESTERN.findall(sample))) > 0.2 * beyond_ascii:
        return False
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=len(sample), include_encodings=_LATIN_CODE_PAGES, compat_names=False
    )
    western = sample.decode("cp1252", "replace")
    agreeing = (each for each in guesses if sample.decode(each["encoding"] or "cp1252", "replace") == western)
    return 1.5 * max((each["confidence"] for each in agreeing), default=0) >= guesses[0]["confidence"]


@contextmanager
def decoded(file: IO[bytes], encoding: str) -> Iterator[TextIO]:
    """The text, without a byte-order mark. Its lines keep the ends that they have."""
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding, newline="")
    except LookupError:
        raise InvalidInputError(f"--encoding {quoted(encoding)} is unknown; it takes a name like cp1251") from None
    try:
        with text:
            yield text
    except UnicodeError as error:
        problem = f"is not {encoding} text"
        if isinstance(error, UnicodeDecodeError):
            around = error.object[max(error.start - 20, 0) : error.end + 10]
            problem += f" at {quoted(around.decode('utf-8', 'replace'))}"
        raise InvalidInputError(f"{problem}; correct that, or name its --encoding, such as cp1250 or cp1251") from None


def _chunks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def _unpacked(file: IO[bytes]) -> Iterator[bytes]:
    packed = size(file)
    with gzip.GzipFile(fileobj=file, mode="rb") as inner:
        for chunk in _chunks(inner):
            check_unpacked(inner.tell(), packed)
            yield chunk
