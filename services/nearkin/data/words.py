"""Text in the form in which the native core finds its words: it knows ASCII, and takes all else for letters."""

import re
import unicodedata
from operator import add

# The scripts that put no spaces between words: Han, Thai, Lao, Myanmar, Khmer, hiragana and katakana.
_HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = re.compile(f"[{_HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u31f0-\u31ff]+")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
# Normalising sorts a run of combining marks in quadratic time. No word has one this long.
_MANY_MARKS = re.compile(r"[\W\uff9e\uff9f]{30}")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


class _Letters(dict[int, str]):
    """For str.translate: keeps letters, digits and marks, drops what is not seen, and makes spaces of the rest."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if (category == "Cf" and character != "\u200b") or "VARIATION SELECTOR" in unicodedata.name(character, ""):
            kept = ""
        else:
            kept = character if category[0] in "LMN" else " "
        return self.setdefault(code, kept)


_LETTERS = _Letters()


def folded(text: str) -> str:
    """In NFKC and without case. Where a script has no spaces, each ideograph and each pair of characters is a word."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", _MANY_MARKS.sub(r"\g<0> ", text))
    text = unicodedata.normalize("NFKC", text.casefold())  # casefolding may take a letter apart
    return _NOT_ASCII.sub(lambda run: _UNSPACED.sub(_pairs, run[0].translate(_LETTERS)), text)


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    words = [*map(add, run, run[1:]), *_IDEOGRAPH.findall(run)] if len(run) > 1 else [run]
    return f" {' '.join(words)} "


def label_key(label: str) -> str:
    """The form in which labels are compared: without case, space at the ends, or Unicode's ways to write one letter."""
    text = label if label.isascii() else unicodedata.normalize("NFD", label)
    return text.casefold().strip() or label
